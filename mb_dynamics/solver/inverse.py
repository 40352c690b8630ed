"""Inverse dynamics by the general solver. It is plain and dense, and checks the kernels."""

import numpy as np

from mb_dynamics.core.arrays import Floats
from mb_dynamics.model.friction import friction_effort, sliding_directions, spring_effort
from mb_dynamics.solver import closure, kinematics, newton_euler
from mb_dynamics.solver.system import Configuration, least_squares


def constraint_biases(configuration: Configuration, velocities: Floats) -> Floats:
    """Return the dimensionless constraint bias Ġ q̇, which is g̈ when no joint accelerates."""
    system, bodies = configuration.system, configuration.bodies
    kinematics.propagate_rates(system.tree, bodies, velocities, np.zeros_like(velocities))
    rows = range(len(system.row_scale))
    bias = np.array([closure.constraint_bias(system.constraints, bodies, row) for row in rows])
    return np.asarray(bias / system.row_scale)


def closing_accelerations(configuration: Configuration, velocities: Floats) -> Floats:
    """Return the joint accelerations of least norm that satisfy G q̈ + Ġ q̇ = 0."""
    closing = least_squares(configuration.jacobian, -constraint_biases(configuration, velocities))
    return closing * configuration.system.joint_scale


def tree_efforts(
    configuration: Configuration,
    velocities: Floats,
    accelerations: Floats,
    friction_velocity: float = 0.0,
    root_rates: Floats | None = None,
) -> Floats:
    """Return the effort at every joint with the loops cut: RNEA, rotors, friction and springs."""
    tree, bodies = configuration.system.tree, configuration.bodies
    if root_rates is not None:
        bodies = kinematics.Bodies(*map(np.copy, bodies))
        kinematics.set_root_rates(bodies, root_rates)
    efforts = np.empty_like(velocities)
    kinematics.propagate_rates(tree, bodies, velocities, accelerations)
    newton_euler.fill_body_efforts(tree, bodies, np.empty((2, len(tree.mass), 3)), efforts)
    directions = sliding_directions(velocities, configuration.system.joint_scale, friction_velocity)
    losses = friction_effort(tree.friction_law, velocities, directions)
    springs = spring_effort(tree.stiffness, tree.rest_position, configuration.positions)
    return np.asarray(efforts + tree.rotor_inertia * accelerations + losses + springs)


def actuator_efforts(configuration: Configuration, joint_efforts: Floats) -> Floats:
    """Return the efforts of least norm that do the same virtual work as `joint_efforts`."""
    motions = configuration.tangents * configuration.system.joint_scale[:, None]
    actuated = configuration.system.mechanism.actuated
    return least_squares(motions[actuated].T, joint_efforts @ motions)


def random_rates(
    configuration: Configuration, random: np.random.Generator
) -> tuple[Floats, Floats]:
    """Return random joint velocities and accelerations that keep the loops closed."""
    motions = configuration.tangents * configuration.system.joint_scale[:, None]
    velocities, accelerations = random.normal(size=(2, motions.shape[1])) @ motions.T
    return velocities, accelerations + closing_accelerations(configuration, velocities)
