"""The first part of every trace: the mechanism at a set-point, with its loops closed."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from math import inf

from mb_dynamics.compiler.signature import Status
from mb_dynamics.compiler.structure.blocks import find_structure
from mb_dynamics.compiler.symbolic.closure import Closure
from mb_dynamics.compiler.symbolic.expressions import Expr
from mb_dynamics.compiler.symbolic.newton_euler import Rates
from mb_dynamics.compiler.symbolic.normal_equations import Sparse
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

    @cached_property
    def symbol_accelerations(self) -> Sparse:
        return self.closure.accelerations(self.symbol_velocities, self.set_point.accelerations)

    @cached_property
    def accelerations(self) -> dict[Segment, Expr]:
        return self.segments.rates(self.symbol_accelerations)

    @property
    def positions(self) -> dict[Segment, Expr]:
        offsets = self.structure.recut.offsets
        return {s: s.travel + s.constant(offsets) for s in self.segments.outward}

    @property
    def rates(self) -> dict[Segment, Rates]:
        return {s: Rates(self.velocities[s], self.accelerations[s]) for s in self.segments.outward}

    @property
    def margin(self) -> Expr:
        """The distance from a type I or a loop singularity."""
        return self.graph.apply("sqrt", self.closure.squared_margin())

    def of_joints(self, names: Sequence[str], values: Mapping[Segment, Expr]) -> list[Expr]:
        """Return the lane of `values` that belongs to each of these joints."""
        lanes = {joint: (s, lane) for s in values for lane, joint in enumerate(s.joints)}
        places = (lanes[self.system.mechanism.joint_index[name]] for name in names)
        return [self.graph.lane(values[segment], lane) for segment, lane in places]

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
