"""Poses and joint constraints. Arrays may be complex, and may have leading axes."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mb_dynamics.core.arrays import Floats
from mb_dynamics.model.mechanism import JointKind, LinkFrame, Loop, LoopKind, Mechanism
from mb_dynamics.model.spatial import frame_along, skew

Array = NDArray[Any]

#: The h of f(x + i h d) = f(x) + i h f'(x) d, which holds when h² is negligible.
COMPLEX_STEP = 1e-30


class ComplexPose(NamedTuple):
    rotation: Array
    position: Array

    def point(self, lever: Floats) -> Array:
        return np.asarray(self.position + self.rotation @ lever)


LinkPoses = dict[str, ComplexPose]


def link_poses(mechanism: Mechanism, positions: Array) -> LinkPoses:
    leading = positions.shape[:-1]
    identity = np.broadcast_to(np.eye(3, dtype=complex), (*leading, 3, 3))
    poses = {mechanism.root: ComplexPose(identity, np.zeros((*leading, 3), dtype=complex))}
    for joint in mechanism.outward_joints:
        rotation, position = frame_pose(poses, LinkFrame(joint.parent, joint.origin))
        if joint.kind is not JointKind.FIXED:
            travel = positions[..., mechanism.joint_index[joint.name], None]
            if joint.kind is JointKind.SLIDER:
                position = position + rotation @ joint.axis * travel
            else:
                turn, angle = skew(joint.axis), travel[..., None]
                rodrigues = np.eye(3) + np.sin(angle) * turn + (1 - np.cos(angle)) * (turn @ turn)
                rotation = rotation @ rodrigues
        poses[joint.child] = ComplexPose(rotation, position)
    return poses


def frame_pose(poses: LinkPoses, frame: LinkFrame) -> ComplexPose:
    link = poses[frame.link]
    return ComplexPose(link.rotation @ frame.origin.rotation, link.point(frame.origin.position))


def constraint_wrenches(loop: Loop, poses: LinkPoses) -> Array:
    """Return a basis (..., count, 6) of a joint's constraint wrenches, about its successor."""
    first, second = frame_pose(poses, loop.predecessor), frame_pose(poses, loop.successor)
    axes = (first.rotation @ frame_along(loop.axis)).swapaxes(-1, -2)
    across, along = axes[..., :2, :], axes[..., 2:, :]
    forces = {LoopKind.PRISMATIC: across, LoopKind.PLANAR: along}.get(loop.kind, axes)
    if loop.kind is LoopKind.UNIVERSAL:
        moments = cross(along, (second.rotation @ loop.axis2)[..., None, :])
    else:
        counts = {LoopKind.REVOLUTE: 2, LoopKind.PLANAR: 2, LoopKind.SPHERICAL: 0}
        moments = axes[..., : counts.get(loop.kind, 3), :]
    rows = np.concatenate([forces, 0 * forces], -1), np.concatenate([0 * moments, moments], -1)
    return np.concatenate(rows, -2)


def cross(a: Array, b: Array) -> Array:
    """Compute `np.cross`, at a fifth of its cost for small arrays."""
    first, second = [1, 2, 0], [2, 0, 1]
    return np.asarray(a[..., first] * b[..., second] - a[..., second] * b[..., first])


def coupling_weights(mechanism: Mechanism) -> Floats:
    joints = mechanism.joint_index
    rows = [[each.weights.get(name, 0.0) for name in joints] for each in mechanism.couplings]
    return np.array(rows).reshape(-1, len(joints))


def rotor_inertias(mechanism: Mechanism) -> Floats:
    return np.array([mechanism.reflected_inertias.get(name, 0.0) for name in mechanism.joint_index])


def solve_kkt(mass: Floats, force: Floats, rows: Floats, target: Floats, mobility: int) -> Floats:
    """Solve the KKT system `mass a = force + rowsᵀ λ`, `rows a = target`, and return `a`."""
    # Off the constraint manifold redundant rows look independent, so the rank is prescribed.
    rank = len(force) - mobility
    independent = np.linalg.svd(rows, full_matrices=False)[0][:, :rank].T
    weight = np.abs(mass).max()
    rows, target = weight * independent @ rows, weight * independent @ target
    system = np.block([[mass, rows.T], [rows, np.zeros((rank, rank))]])
    # Use least squares, since an idle degree of freedom may have no mass.
    solution = np.linalg.lstsq(system, np.concatenate([force, target]), rcond=1e-15)[0]
    return np.asarray(solution[: len(force)])
