"""The efforts, and how they change with the payload's mass and with an external wrench."""

import numpy as np

from mb_dynamics.compiler.symbolic.actuation import Actuation
from mb_dynamics.compiler.symbolic.dynamics import Dynamics
from mb_dynamics.compiler.symbolic.expressions import Expr
from mb_dynamics.compiler.symbolic.load_friction import LoadFriction
from mb_dynamics.compiler.symbolic.motion import Motion
from mb_dynamics.compiler.symbolic.newton_euler import Wrench, joint_efforts, motions_of
from mb_dynamics.compiler.symbolic.program import Program
from mb_dynamics.solver.coordinates import Coordinates
from mb_dynamics.solver.robot import Robot


def trace_load_regressor(
    robot: Robot, coordinates: Coordinates, friction_velocity: float, moving_base: bool = False
) -> Program:
    """The added mass is a point at the payload's centre. The wrench has the task's components."""
    motion = Motion(robot, coordinates)
    program, graph = motion.program, motion.graph
    dynamics, actuation = Dynamics(motion, friction_velocity, moving_base), Actuation(motion, True)
    dynamics.take_load()
    program.checks.append(actuation.held)
    task, carrier = robot.mechanism.task, dynamics.carrier
    assert task
    assert carrier

    load_friction = LoadFriction(robot, motion, dynamics)
    tree_efforts = dynamics.tree_efforts(motion.rates, dynamics.resisting_wrenches())
    efforts = actuation.efforts_for(motion.forces_of(tree_efforts))

    def efforts_for(wrench: Wrench) -> list[Expr]:
        wrenches = {s: Wrench(*np.full((2, 3), graph.zero)) for s in motion.segments.outward}
        forces = motion.forces_of(joint_efforts(graph, wrenches | {carrier: wrench}))
        change = load_friction.added_to_change(actuation.efforts_for(forces), efforts)
        return motion.of_joints(robot.actuators, change)

    kilogram = np.array([graph.one, *dynamics.payload[1:4], *[graph.zero] * 6])
    carried = motions_of(dynamics.root, motion.rates)[carrier]
    units = np.where(np.eye(6)[task.wrench_components], graph.one, graph.zero)  # type: ignore[call-overload]
    columns = [efforts_for(dynamics.resisting(unit, graph.zero)) for unit in units]
    program.output("efforts", motion.of_joints(robot.actuators, load_friction.added_to(efforts)))
    program.output("efforts_per_mass", efforts_for(carried.wrench_for(dynamics.carried(kilogram))))
    program.output("efforts_per_wrench", np.array(columns))
    program.output("margin", actuation.margin)
    return program
