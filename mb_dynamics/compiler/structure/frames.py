"""Chooses link frames in which many constants are zero, whatever frames the description uses."""

from dataclasses import replace

import numpy as np

from mb_dynamics.core.arrays import Floats
from mb_dynamics.model.mechanism import LinkFrame, LoopKind, Mechanism
from mb_dynamics.model.spatial import Z_AXIS, Pose, frame_along


def with_own_frames(flat: Mechanism) -> Mechanism:
    """Give each link its own frame, in a mechanism whose geometry is all in the root's frame.

    A link's z is its joint's axis. Its x is the common normal to the next axis, as in the
    Denavit-Hartenberg convention, or else points at what the link carries.
    """
    axes: dict[str, list[Floats]] = {link: [] for link in flat.links}
    points: dict[str, list[Floats]] = {link: [] for link in flat.links}
    for joint in flat.joints:
        axes[joint.parent].append(joint.axis)
        points[joint.parent].append(joint.origin.position)
    for loop in flat.loops:
        for end in (loop.predecessor, loop.successor):
            points[end.link].append(end.origin.position)
            if loop.kind is not LoopKind.SPHERICAL:
                axes[end.link].append(loop.axis)

    poses = {flat.root: Pose()}
    for joint in flat.outward_joints:
        link, origin, inertia = joint.child, joint.origin.position, flat.links[joint.child]
        normals = [np.cross(joint.axis, axis) for axis in axes[link]]
        carried = [*points[link], inertia.center] if inertia.mass else points[link]
        levers = [point - origin for point in carried]
        inherited = poses[joint.parent].rotation[:, 0]
        poses[link] = Pose(frame_along(joint.axis, *normals, *levers, inherited), origin)
    local = {link: pose.inverse() for link, pose in poses.items()}

    loops = []
    for loop in flat.loops:
        ends = (loop.predecessor, loop.successor)
        rotation = frame_along(loop.axis, *(poses[end.link].rotation[:, 0] for end in ends))
        pose = Pose(rotation, loop.successor.origin.position)
        first, second = (LinkFrame(end.link, local[end.link] @ pose) for end in ends)
        loops.append(replace(loop, predecessor=first, successor=second, axis=Z_AXIS))
    links = {link: inertia.moved(local[link]) for link, inertia in flat.links.items()}
    joints = [replace(j, origin=local[j.parent] @ poses[j.child], axis=Z_AXIS) for j in flat.joints]
    return replace(flat, links=links, joints=tuple(joints), loops=tuple(loops))
