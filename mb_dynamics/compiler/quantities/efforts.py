"""Inverse dynamics: loop closure, RNEA on the tree, and virtual work for the actuators."""

from collections.abc import Sequence
from math import inf

import numpy as np

from mb_dynamics.compiler.signature import Status
from mb_dynamics.compiler.symbolic.actuation import Actuation
from mb_dynamics.compiler.symbolic.dynamics import Dynamics
from mb_dynamics.compiler.symbolic.expressions import Expr
from mb_dynamics.compiler.symbolic.load_friction import LoadFriction
from mb_dynamics.compiler.symbolic.motion import Motion
from mb_dynamics.compiler.symbolic.normal_equations import Sparse
from mb_dynamics.compiler.symbolic.program import Check, Program, finite
from mb_dynamics.compiler.symbolic.segments import Segment
from mb_dynamics.solver.coordinates import Coordinates
from mb_dynamics.solver.robot import Robot

#: The outputs that have one entry for each actuator.
ACTUATOR_PORTS = ("actuator_positions", "actuator_velocities", "actuator_accelerations", "efforts")


def trace_efforts(robot: Robot, coordinates: Coordinates, **options: float) -> Program:
    """Trace one control cycle, with the options of `Efforts`."""
    traced = Efforts(robot, coordinates, **options)
    accelerations = traced.motion.symbol_accelerations
    forces = traced.motion.forces_of(traced.tree_efforts(accelerations))
    efforts = traced.load_friction.added_to(traced.actuation.efforts_for(forces))
    return traced.finish(accelerations, efforts)


class Efforts:
    """The state, load, checks and outputs of a cycle, which the kernels of its derivatives share.

    Unless `strict`, redundant coordinates are fitted where they disagree.
    """

    def __init__(
        self,
        robot: Robot,
        coordinates: Coordinates,
        friction_velocity: float,
        strict: float,
        cross_singularities: float = False,
        idle_travel: float = inf,
        moving_base: float = False,
    ) -> None:
        self._robot, self.motion = robot, Motion(robot, coordinates)
        self.program = self.motion.program
        self.dynamics = Dynamics(self.motion, friction_velocity, bool(moving_base))
        self.dynamics.take_load()
        self.motion.require_travel_within(idle_travel)
        self.actuation = Actuation(self.motion, bool(cross_singularities))
        self.program.checks.append(self.actuation.held)
        self.load_friction = LoadFriction(robot, self.motion, self.dynamics)
        if strict:
            self.motion.require_agreement()

    def tree_efforts(self, accelerations: Sparse) -> dict[Segment, Expr]:
        rates = self.motion.rates_at(accelerations)
        return self.dynamics.tree_efforts(rates, self.dynamics.resisting_wrenches())

    def finish(
        self, accelerations: Sparse, efforts: dict[Segment, Expr], others: Sequence[Expr] = ()
    ) -> Program:
        """Add the actuators' outputs, and check that they and these `others` are finite."""
        robot, motion, program = self._robot, self.motion, self.program
        of_joints = motion.segments.rates(accelerations)
        results = [value for s in efforts for value in (efforts[s], of_joints[s])]
        results += [motion.graph.sum_in_pairs(others)] if others else []
        program.checks.append(Check(Status.OVERFLOW, [*map(finite, results)]))

        by_segment = motion.positions, motion.velocities, of_joints, efforts
        for name, values in zip(ACTUATOR_PORTS, by_segment, strict=True):
            program.output(name, motion.of_joints(robot.actuators, values))
        program.output("margin", self.actuation.margin)
        program.output("iterations", motion.graph.symbol("iterations", None, 1.0))
        if len(robot.actuators) > robot.freedoms.driven:
            columns = [motion.of_joints(robot.actuators, c) for c in self.actuation.columns]
            program.output("jacobian_transposed", np.array(columns))
        return program
