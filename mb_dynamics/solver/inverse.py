"""Inverse dynamics by the general solver: plain and dense, to check the generated cycle."""

import numpy as np

from mb_dynamics.arrays import Floats
from mb_dynamics.solver import closure, kinematics, newton_euler
from mb_dynamics.solver.system import Posture, least_squares

#: A joint that is this much slower than the mechanism is at rest but for rounding.
AT_REST = 1e-9


def row_curvatures(posture: Posture, velocities: Floats) -> Floats:
    """Ġ q̇, free of units: how the loops would open if no joint accelerated."""
    system = posture.system
    kinematics.move(system.tree, posture.bodies, velocities, np.zeros_like(velocities))
    rows = range(len(system.row_scale))
    bias = np.array([closure.curvature(system.constraints, posture.bodies, row) for row in rows])
    return np.asarray(bias / system.row_scale)


def closing_accelerations(posture: Posture, velocities: Floats) -> Floats:
    """The least joint accelerations that keep the loops closed at these velocities."""
    closing = least_squares(posture.jacobian, -row_curvatures(posture, velocities))
    return closing * posture.system.joint_scale


def tree_efforts(
    posture: Posture, velocities: Floats, accelerations: Floats, friction_velocity: float = 0.0
) -> Floats:
    """The effort at every joint, if the loops were cut."""
    tree = posture.system.tree
    efforts = np.empty_like(velocities)
    kinematics.move(tree, posture.bodies, velocities, accelerations)
    newton_euler.fill_body_efforts(tree, posture.bodies, np.empty((2, len(tree.mass), 3)), efforts)
    if friction_velocity:
        sliding = np.tanh(velocities / friction_velocity)
    else:
        speeds = np.abs(velocities) / posture.system.joint_scale
        sliding = np.sign(velocities) * (speeds > AT_REST * speeds.max())
    losses = tree.damping * velocities + tree.friction * sliding
    springs = tree.stiffness * (posture.positions - tree.rest_position)
    return np.asarray(efforts + tree.rotor_inertia * accelerations + losses + springs)


def actuator_efforts(posture: Posture, joint_efforts: Floats) -> Floats:
    """The least actuator efforts that do the same virtual work as `joint_efforts`."""
    motions = posture.tangents * posture.system.joint_scale[:, None]
    return least_squares(motions[posture.system.mechanism.actuated].T, joint_efforts @ motions)
