"""Inverse dynamics: loop closure, RNEA on the tree, and virtual work for the actuators."""

from math import inf

import numpy as np

from mb_dynamics.compiler.signature import Status
from mb_dynamics.compiler.symbolic.actuation import Actuation
from mb_dynamics.compiler.symbolic.dynamics import Dynamics
from mb_dynamics.compiler.symbolic.motion import Motion
from mb_dynamics.compiler.symbolic.program import Check, Program, finite
from mb_dynamics.solver.coordinates import Coordinates
from mb_dynamics.solver.robot import Robot

#: The outputs that have one entry for each actuator.
ACTUATOR_PORTS = ("actuator_positions", "actuator_velocities", "actuator_accelerations", "efforts")


def trace_efforts(
    robot: Robot,
    coordinates: Coordinates,
    friction_velocity: float,
    strict: bool,
    cross_singularities: bool = False,
    idle_travel: float = inf,
) -> Program:
    """Trace the efforts. Unless `strict`, redundant coordinates are fitted where they disagree."""
    motion = Motion(robot, coordinates)
    program, dynamics = motion.program, Dynamics(motion, friction_velocity)
    dynamics.take_load()
    motion.require_travel_within(idle_travel)

    tree_efforts = dynamics.tree_efforts(robot.mechanism.gravity)
    actuation = Actuation(motion, cross_singularities)
    efforts = actuation.efforts_for(actuation.forces_of(tree_efforts))

    program.checks.append(actuation.held)
    if strict:
        motion.require_agreement()
    results = (value for s in efforts for value in (efforts[s], motion.accelerations[s]))
    program.checks.append(Check(Status.OVERFLOW, [*map(finite, results)]))

    by_segment = motion.positions, motion.velocities, motion.accelerations, efforts
    for name, values in zip(ACTUATOR_PORTS, by_segment, strict=True):
        program.output(name, motion.of_joints(robot.actuators, values))
    program.output("margin", actuation.margin)
    program.output("iterations", motion.graph.symbol("iterations", None, 1.0))
    if len(robot.actuators) > robot.freedoms.driven:
        columns = [motion.of_joints(robot.actuators, column) for column in actuation.columns]
        program.output("jacobian_transposed", np.array(columns))
    return program
