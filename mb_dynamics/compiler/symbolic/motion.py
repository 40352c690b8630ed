"""The first part of every trace: the mechanism at a set-point, with its loops closed."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from math import inf

import numpy as np

from mb_dynamics.compiler.signature import Status
from mb_dynamics.compiler.structure.blocks import Block, find_structure
from mb_dynamics.compiler.symbolic.closure import Closure
from mb_dynamics.compiler.symbolic.derivatives import gradients
from mb_dynamics.compiler.symbolic.expressions import Expr, Exprs
from mb_dynamics.compiler.symbolic.newton_euler import Rates
from mb_dynamics.compiler.symbolic.normal_equations import Sparse, accumulate
from mb_dynamics.compiler.symbolic.program import AtMost, Check, Program
from mb_dynamics.compiler.symbolic.segments import Segment, Segments
from mb_dynamics.compiler.symbolic.set_point import SetPoint
from mb_dynamics.solver.coordinates import Coordinates
from mb_dynamics.solver.robot import Robot


class Motion:
    """Starts a program. With `keep_joints`, every joint of the description is in some segment."""

    def __init__(self, robot: Robot, coordinates: Coordinates, keep_joints: bool = False) -> None:
        self.structure = structure = find_structure(robot, coordinates, keep_joints)
        self.system = structure.recut.home.system
        self.program = program = Program(lanes=tuple(block.lanes for block in structure.limbs))
        self.graph = program.graph
        self.set_point = SetPoint(program, structure.recut)
        self.segments = Segments(self.graph, structure, self.set_point)
        self.closure = Closure(program, structure, self.segments, self.set_point)
        self.set_point.renew_normals(self.closure.loop_map)
        #: The rates of the coordinates and of the unknowns, and then those of the joints.
        self.symbol_velocities = self.closure.velocities()
        self.velocities = self.segments.rates(self.symbol_velocities)
        inward, symbols = (
            self.segments.outward[::-1],
            [*self.closure.loop_map, *self.set_point.positions],
        )
        travels = gradients([segment.travel for segment in inward], symbols)
        self._gradients = dict(zip(inward, travels, strict=True))

    @cached_property
    def symbol_accelerations(self) -> Sparse:
        return self.accelerations_for(self.set_point.accelerations)

    def accelerations_for(self, of_coordinates: Sequence[Expr]) -> Sparse:
        """Return the accelerations of all symbols, given those of the coordinates."""
        return self.closure.accelerations(self.symbol_velocities, of_coordinates)

    @cached_property
    def accelerations(self) -> dict[Segment, Expr]:
        return self.segments.rates(self.symbol_accelerations)

    @property
    def positions(self) -> dict[Segment, Expr]:
        offsets = self.structure.recut.offsets
        return {s: s.travel + s.constant(offsets) for s in self.segments.outward}

    @property
    def rates(self) -> dict[Segment, Rates]:
        return self.rates_at(self.symbol_accelerations)

    def rates_at(self, symbol_accelerations: Sparse) -> dict[Segment, Rates]:
        accelerations = self.segments.rates(symbol_accelerations)
        return {s: Rates(self.velocities[s], accelerations[s]) for s in self.segments.outward}

    @cached_property
    def loop_map(self) -> dict[Segment, Sparse]:
        """The derivative of each segment's travel by the coordinates."""
        return {s: self.closure.by_coordinates(row) for s, row in self._gradients.items()}

    def symbol_forces(self, joint_efforts: Mapping[Segment, Expr]) -> list[Sparse]:
        """Return each block's force on the symbols that does the efforts' work, lane by lane."""
        forces: dict[Block, Sparse] = {block: {} for block in self.structure.blocks}
        for segment, effort in joint_efforts.items():
            accumulate(forces[segment.block], self._gradients[segment], effort)
        return list(forces.values())

    def forces_of(self, joint_efforts: Mapping[Segment, Expr]) -> list[Sparse]:
        """Return the same for the coordinates alone: each block's part of Q = Hᵀ τ."""
        return [*map(self.closure.by_coordinates, self.symbol_forces(joint_efforts))]

    def total(self, forces: Sequence[Sparse]) -> Exprs:
        """Sum the result of `forces_of` over all blocks and lanes."""
        graph, parts = self.graph, list(zip(forces, self.structure.blocks, strict=True))
        totals = (
            graph.sum(graph.total(force[x], block.lanes) for force, block in parts if x in force)
            for x in self.set_point.positions
        )
        return np.array([*totals], dtype=object)

    @property
    def margin(self) -> Expr:
        """The distance from a type I or a loop singularity."""
        return self.graph.apply("sqrt", self.closure.squared_margin())

    def of_joints(self, names: Sequence[str], values: Mapping[Segment, Expr]) -> list[Expr]:
        """Return the lane of `values` that belongs to each of these joints."""
        lanes = {joint: (s, lane) for s in values for lane, joint in enumerate(s.joints)}
        places = (lanes[self.system.mechanism.joint_index[name]] for name in names)
        return [self.graph.lane(values[segment], lane) for segment, lane in places]

    def by_segment(self, values: Mapping[str, Expr]) -> dict[Segment, Expr]:
        """Do the reverse of `of_joints`, for joints that fill all lanes of their segments."""
        names = list(self.system.mechanism.joint_index)
        segments = (s for s in self.segments.outward if names[s.joints[0]] in values)
        return {s: self.graph.pack([values[names[j]] for j in s.joints]) for s in segments}

    def require_agreement(self) -> None:
        """Refuse redundant coordinates that contradict each other."""
        agreement = self.set_point.agreement(self.symbol_velocities, self.symbol_accelerations)
        self.program.checks.append(Check(Status.INCONSISTENT, agreement))

    def require_travel_within(self, travel: float) -> None:
        """Refuse actuators that are farther from home than this, in units of their scale."""
        scales, actuated = self.system.joint_scale, self.system.mechanism.actuated
        segments = [s for s in self.segments.outward if s.joints[0] in actuated and travel < inf]
        conditions = [AtMost(abs(s.travel), s.constant(travel * scales)) for s in segments]
        self.program.checks.append(Check(Status.IDLE_ERROR, conditions))
