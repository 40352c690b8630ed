"""The spanning tree of a mechanism, as arrays.

Body `i` is the child link of moving joint `i`, together with every link that is fixed to it. Its
frame is at the joint, with z along the axis. The root is the last body.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from mb_dynamics.core.arrays import Floats, Integers
from mb_dynamics.model.mechanism import JointKind, LinkFrame, Mechanism
from mb_dynamics.model.spatial import Inertia, Pose, frame_along


class Tree(NamedTuple):
    order: Integers  # (joints,) parents before their children
    parent: Integers  # (joints,) the body that carries each joint
    slides: Integers  # (joints,) 1 for a slider, 0 for a hinge
    mount_rotation: Floats  # (joints, 3, 3) each body's frame in its parent's, at q = 0
    mount_position: Floats  # (joints, 3)
    mass: Floats  # (bodies,)
    center: Floats  # (bodies, 3) the centre of mass, in the body's frame
    inertia: Floats  # (bodies, 3, 3) about the centre of mass, in the body
    rotor_inertia: Floats  # (joints,) reflected through the gear
    friction_law: Floats  # (4, joints) as `friction_effort` takes it
    damping: Floats  # (joints,) its first row
    friction: Floats  # (joints,) its second row
    stiffness: Floats  # (joints,)
    rest_position: Floats  # (joints,) of the spring
    gravity: Floats  # (1, 3)


class Site(NamedTuple):
    """A frame fixed in a body."""

    body: int
    pose: Pose


class Sites:
    """Finds the body that a link belongs to, and its pose in that body."""

    def __init__(self, mechanism: Mechanism) -> None:
        self._root = len(mechanism.moving_joints)
        self._links = {mechanism.root: Site(self._root, Pose())}
        for joint in mechanism.outward_joints:
            if joint.kind is JointKind.FIXED:
                site = self.of(LinkFrame(joint.parent, joint.origin))
            else:
                site = Site(mechanism.joint_index[joint.name], Pose(frame_along(joint.axis).T))
            self._links[joint.child] = site

    def of(self, frame: LinkFrame) -> Site:
        body, pose = self._links[frame.link]
        return Site(body, pose @ frame.origin)

    def bodies_of(self, links: Mapping[str, Inertia]) -> list[Inertia]:
        """Sum these inertias, each in its link's frame, into those of the bodies."""
        bodies = [Inertia()] * (self._root + 1)
        for link, inertia in links.items():
            body, pose = self.of(LinkFrame(link))
            bodies[body] += inertia.moved(pose)
        return bodies


def inertias_of(tree: Tree) -> list[Inertia]:
    return list(map(Inertia, tree.mass, tree.center, tree.inertia))


def with_inertias(tree: Tree, bodies: Sequence[Inertia]) -> Tree:
    return tree._replace(
        mass=np.array([body.mass for body in bodies], dtype=float),
        center=np.array([body.center for body in bodies]),
        inertia=np.array([body.rotational for body in bodies]),
    )


def build_tree(mechanism: Mechanism, sites: Sites) -> Tree:
    joints, inertias = mechanism.moving_joints, sites.bodies_of(mechanism.links)
    mounts = [sites.of(LinkFrame(j.parent, j.origin @ Pose(frame_along(j.axis)))) for j in joints]
    index = mechanism.joint_index
    law = np.array([joint.friction_law for joint in joints], dtype=float).T.copy()
    return Tree(
        order=np.array([index[j.name] for j in mechanism.outward_joints if j.name in index]),
        parent=np.array([mount.body for mount in mounts]),
        slides=np.array([int(joint.kind is JointKind.SLIDER) for joint in joints]),
        mount_rotation=np.array([mount.pose.rotation for mount in mounts]),
        mount_position=np.array([mount.pose.position for mount in mounts]),
        mass=np.array([inertia.mass for inertia in inertias], dtype=float),
        center=np.array([inertia.center for inertia in inertias]),
        inertia=np.array([inertia.rotational for inertia in inertias]),
        rotor_inertia=np.array([mechanism.reflected_inertias.get(j.name, 0.0) for j in joints]),
        friction_law=law,
        damping=law[0],
        friction=law[1],
        stiffness=np.array([joint.stiffness for joint in joints], dtype=float),
        rest_position=np.array([joint.rest_position for joint in joints], dtype=float),
        gravity=np.array([mechanism.gravity], dtype=float),
    )
