"""Inverse dynamics by the general solver: plain and dense, to check the generated cycle."""

import numpy as np

from mb_dynamics.core.arrays import Floats
from mb_dynamics.model.friction import friction_effort, sliding_directions, spring_effort
from mb_dynamics.solver import closure, kinematics, newton_euler
from mb_dynamics.solver.system import Configuration, least_squares


def constraint_biases(configuration: Configuration, velocities: Floats) -> Floats:
    """Ġ q̇, free of units: how the loops would open if no joint accelerated."""
    system = configuration.system
    kinematics.propagate_rates(
        system.tree, configuration.bodies, velocities, np.zeros_like(velocities)
    )
    rows = range(len(system.row_scale))
    bias = np.array(
        [closure.constraint_bias(system.constraints, configuration.bodies, row) for row in rows]
    )
    return np.asarray(bias / system.row_scale)


def closing_accelerations(configuration: Configuration, velocities: Floats) -> Floats:
    """The least joint accelerations that keep the loops closed at these velocities."""
    closing = least_squares(configuration.jacobian, -constraint_biases(configuration, velocities))
    return closing * configuration.system.joint_scale


def tree_efforts(
    configuration: Configuration,
    velocities: Floats,
    accelerations: Floats,
    friction_velocity: float = 0.0,
) -> Floats:
    """The effort at every joint, if the loops were cut."""
    tree = configuration.system.tree
    efforts = np.empty_like(velocities)
    kinematics.propagate_rates(tree, configuration.bodies, velocities, accelerations)
    newton_euler.fill_body_efforts(
        tree, configuration.bodies, np.empty((2, len(tree.mass), 3)), efforts
    )
    directions = sliding_directions(velocities, configuration.system.joint_scale, friction_velocity)
    losses = friction_effort(tree.damping, tree.friction, velocities, directions)
    springs = spring_effort(tree.stiffness, tree.rest_position, configuration.positions)
    return np.asarray(efforts + tree.rotor_inertia * accelerations + losses + springs)


def actuator_efforts(configuration: Configuration, joint_efforts: Floats) -> Floats:
    """The least actuator efforts that do the same virtual work as `joint_efforts`."""
    motions = configuration.tangents * configuration.system.joint_scale[:, None]
    return least_squares(
        motions[configuration.system.mechanism.actuated].T, joint_efforts @ motions
    )
