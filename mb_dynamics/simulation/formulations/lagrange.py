"""Lagrange's equations in the joints: d/dt ∂L/∂q̇ - ∂L/∂q = τ + Gᵀλ, with L = ½ q̇ᵀ M q̇ - V."""

import numpy as np

from mb_dynamics.core.arrays import Floats
from mb_dynamics.model.mechanism import JointKind, Mechanism
from mb_dynamics.simulation.formulations import geometry
from mb_dynamics.simulation.formulations.geometry import COMPLEX_STEP, Array, LinkPoses


def accelerations(
    mechanism: Mechanism, mobility: int, positions: Floats, velocities: Floats, efforts: Floats
) -> Floats:
    # One complex step along each joint gives every partial derivative.
    poses = geometry.link_poses(mechanism, positions + 1j * COMPLEX_STEP * np.eye(len(positions)))
    mass, potential = _energies(mechanism, poses)
    rows = _constraint_rows(mechanism, poses)
    mass_partials, row_partials = mass.imag / COMPLEX_STEP, rows.imag / COMPLEX_STEP

    by_position = 0.5 * mass_partials @ velocities @ velocities - potential.imag / COMPLEX_STEP
    momentum_change = velocities @ (mass_partials @ velocities)
    force = efforts + by_position - momentum_change
    target = -velocities @ (row_partials @ velocities)
    return geometry.solve_kkt(mass[0].real, force, rows[0].real, target, mobility)


def _energies(mechanism: Mechanism, poses: LinkPoses) -> tuple[Array, Array]:
    """Return the mass matrix M and the potential energy V."""
    mass: Array = np.diag(geometry.rotor_inertias(mechanism))
    potential: Array = np.zeros(1)
    for link, inertia in mechanism.links.items():
        rotation, center = poses[link].rotation, poses[link].point(inertia.center)
        linear, angular = np.split(_jacobian(mechanism, poses, link, center), 2, axis=1)
        angular = rotation.swapaxes(1, 2) @ angular
        mass = mass + inertia.mass * linear.swapaxes(1, 2) @ linear
        mass = mass + angular.swapaxes(1, 2) @ inertia.rotational @ angular
        potential = potential - inertia.mass * center @ mechanism.gravity
    return mass, potential


def _constraint_rows(mechanism: Mechanism, poses: LinkPoses) -> Array:
    """Return G. A loop's constraint wrenches do no work on the relative motion of its ends."""
    weights = geometry.coupling_weights(mechanism)
    rows = [np.broadcast_to(weights + 0j, (weights.shape[1], *weights.shape))]
    for loop in mechanism.loops:
        point = geometry.frame_pose(poses, loop.successor).position
        first = _jacobian(mechanism, poses, loop.predecessor.link, point)
        second = _jacobian(mechanism, poses, loop.successor.link, point)
        rows.append(geometry.constraint_wrenches(loop, poses) @ (second - first))
    return np.concatenate(rows, axis=1)


def _jacobian(mechanism: Mechanism, poses: LinkPoses, link: str, point: Array) -> Array:
    """Return the Jacobian of the velocity of a link's point, and of its angular velocity."""
    jacobian = np.zeros((len(point), 6, len(mechanism.joint_index)), dtype=complex)
    for joint in mechanism.joints_above(link):
        rotation, origin = poses[joint.child]
        axis, column = rotation @ joint.axis, mechanism.joint_index.get(joint.name)
        if joint.kind is JointKind.SLIDER:
            jacobian[:, :3, column] = axis
        elif joint.kind is JointKind.HINGE:
            jacobian[:, :3, column] = geometry.cross(axis, point - origin)
            jacobian[:, 3:, column] = axis
    return jacobian
