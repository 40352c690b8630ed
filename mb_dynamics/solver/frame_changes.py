"""Small changes of a mechanism's joint and loop frames, and their effect on the constraints.

A change is an array (frames, 6): a translation and a rotation vector, in the axes of the frame's
link. The frames are those of the moving joints, followed by the two of each loop.
"""

from dataclasses import replace

import numpy as np

from mb_dynamics.core.arrays import Floats
from mb_dynamics.model.mechanism import LinkFrame, Mechanism
from mb_dynamics.model.spatial import Pose, rotation_about
from mb_dynamics.solver.system import Configuration, System


def frames_of(mechanism: Mechanism) -> list[LinkFrame]:
    ends = (end for loop in mechanism.loops for end in (loop.predecessor, loop.successor))
    return [*(LinkFrame(joint.parent, joint.origin) for joint in mechanism.moving_joints), *ends]


def changed(mechanism: Mechanism, changes: Floats) -> Mechanism:
    frames = map(_displaced, frames_of(mechanism), changes)
    origins = {joint: next(frames).origin for joint in mechanism.moving_joints}
    joints = [replace(j, origin=origins.get(j, j.origin)) for j in mechanism.joints]
    loops = [replace(k, predecessor=next(frames), successor=next(frames)) for k in mechanism.loops]
    return replace(mechanism, joints=tuple(joints), loops=tuple(loops))


def _displaced(frame: LinkFrame, change: Floats) -> LinkFrame:
    angle = float(np.linalg.norm(change[3:]))
    turn = rotation_about(change[3:] / angle, angle) if angle else np.eye(3)
    origin = Pose(turn @ frame.origin.rotation, frame.origin.position + change[:3])
    return LinkFrame(frame.link, origin)


class FrameJacobian:
    """∂g/∂frames, (rows, 6 × frames): the wrench of each row's unit force on each frame."""

    def __init__(self, system: System) -> None:
        frames, rows = frames_of(system.mechanism), system.constraints
        links = [system.sites.of(LinkFrame(frame.link)) for frame in frames]
        self._bodies = np.array([link.body for link in links])
        self._axes = np.array([link.pose.rotation for link in links])
        self._origins = np.array([system.sites.of(frame).pose.position for frame in frames])
        in_loop = np.eye(len(system.mechanism.loops))[rows.owner[: len(rows.first)]]
        own_ends = np.kron(in_loop, [-1.0, 1.0])
        sides = np.hstack([system.supports[rows.second] - system.supports[rows.first], own_ends])
        #: The pairs of a row and a frame in its loop, and the side of the loop (±1) of each.
        self._rows, self._frames = np.nonzero(sides)
        self._sides = sides[self._rows, self._frames]

    def at(self, configuration: Configuration) -> Floats:
        system, bodies = configuration.system, configuration.bodies
        rows = system.constraints
        row, frame, rotations = self._rows, self._frames, bodies.rotation[self._bodies]
        origins = bodies.position[self._bodies] + np.einsum("fij,fj->fi", rotations, self._origins)
        direction = np.einsum("rij,rj->ri", bodies.rotation[rows.first], rows.direction)[row]
        measured = np.einsum("rij,rj->ri", bodies.rotation[rows.second], rows.measured)[row]
        is_offset = rows.is_offset[row, None]
        lever = measured + is_offset * (bodies.position[rows.second[row]] - origins[frame])
        wrenches = np.stack([is_offset * direction, np.cross(lever, direction)], axis=1)
        weights = (self._sides / system.row_scale[row])[:, None, None]
        jacobian = np.zeros((len(system.row_scale), len(self._bodies), 2, 3))
        jacobian[row, frame] = weights * wrenches @ (rotations @ self._axes)[frame]
        return jacobian.reshape(len(jacobian), -1)
