"""`Feedforward`: a robot's inverse dynamics, one control cycle at a time."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy import ndarray
from numpy.typing import ArrayLike

from mb_dynamics.compiler.build import kernel_for
from mb_dynamics.compiler.kernel import Kernel
from mb_dynamics.compiler.quantities.derivatives import (
    trace_acceleration_derivatives,
    trace_effort_derivatives,
)
from mb_dynamics.compiler.quantities.efforts import ACTUATOR_PORTS, trace_efforts
from mb_dynamics.compiler.requirements import drivable_coordinates, require_independent
from mb_dynamics.compiler.signature import BASE
from mb_dynamics.compiler.symbolic.program import Program
from mb_dynamics.core.arrays import Floats, checked
from mb_dynamics.core.jit import WRONG_TYPES
from mb_dynamics.dynamics.batch import follow_all
from mb_dynamics.dynamics.crossings import drives_coordinates, require_no_crossing
from mb_dynamics.dynamics.cycle import Cycle, one_cycle
from mb_dynamics.dynamics.derivatives import (
    AccelerationDerivatives,
    Differentiator,
    EffortDerivatives,
)
from mb_dynamics.dynamics.set_points import ActuatorMotion, as_set_points, base_rates, set_load
from mb_dynamics.model.base_motion import BaseMotion
from mb_dynamics.model.friction import checked_friction_velocity
from mb_dynamics.model.payload import Payload, Payloads
from mb_dynamics.solver.coordinates import as_names
from mb_dynamics.solver.idle_error import idle_travel
from mb_dynamics.solver.robot import Robot


def efforts_kernel(
    robot: Robot,
    names: Sequence[str] | None = None,
    friction_velocity: float = 0.0,
    strict: bool = True,
    cross_singularities: bool = False,
    moving_base: bool = False,
    trace: Callable[..., Program] = trace_efforts,
) -> Kernel:
    """Return a kernel of `Efforts` for these coordinates, by default the robot's own."""
    coordinates = drivable_coordinates(robot, names)
    return kernel_for(
        trace,
        robot,
        coordinates,
        friction_velocity=checked_friction_velocity(friction_velocity),
        strict=strict or len(coordinates.names) == robot.freedoms.driven,
        cross_singularities=bool(cross_singularities),
        idle_travel=idle_travel(robot),
        moving_base=bool(moving_base),
    )


class Feedforward:
    """The efforts that make a robot follow set-points of its coordinates.

    Creating one compiles the robot's kernel, or reads it from the cache. Each set-point is reached
    continuously from the last, so an object serves one motion, and one thread, at a time. A call
    that raises leaves the object unchanged.

    `coordinates` replaces the robot's own, and may name pose coordinates of the task link and
    joints. With a `friction_velocity`, Coulomb friction follows tanh(v / friction_velocity), not
    sign(v). A motion through a type II singularity is refused, unless `cross_singularities`.
    Redundant actuators get the efforts of least norm within their limits, if there are any.
    `base` is the root's motion in all calls that give none.
    """

    def __init__(
        self,
        robot: Robot,
        *,
        coordinates: Sequence[str] | None = None,
        friction_velocity: float = 0.0,
        cross_singularities: bool = False,
        base: BaseMotion | None = None,
    ) -> None:
        self.robot = robot
        names = None if coordinates is None else as_names(coordinates)
        self._options = names, friction_velocity, True, cross_singularities
        lasting = 0.0 if base is None else base_rates(robot, base)
        self._load_kernel(base is not None)
        self._cycle.memory.loads[:, BASE] = lasting
        robot.issue_warnings()

    def __getstate__(self) -> tuple[object, ...]:
        """Leave out the machine code, which may not suit the machine that unpickles."""
        return self.robot, self._options, self._base_moves, self._cycle.progress

    def __setstate__(self, pickled: tuple[Any, ...]) -> None:
        self.robot, self._options, base_moves, progress = pickled
        self._load_kernel(base_moves)
        self._cycle.continue_from(*progress)

    def __copy__(self) -> "Feedforward":
        """Return an independent object that continues from the same cycle, with the same code."""
        duplicate = object.__new__(type(self))
        vars(duplicate).update(vars(self))
        duplicate._use(Cycle(self._kernel))
        duplicate._cycle.continue_from(*self._cycle.progress)
        return duplicate

    def __deepcopy__(self, memo: object) -> "Feedforward":
        return self.__copy__()

    def __call__(
        self,
        x: ArrayLike,
        v: ArrayLike,
        a: ArrayLike,
        *,
        wrench: ArrayLike | None = None,
        payload: Payload | float | None = None,
        base: BaseMotion | None = None,
        out: Floats | None = None,
    ) -> Floats:
        """The actuators' efforts for these positions, velocities and accelerations.

        `wrench` is a force and a moment on the robot, at the task frame's origin, in the root's
        axes. `payload` is in kg at that origin, or a `Payload`. Both hold for this call alone, as
        does `base`. The set-point is relative to the root, however that moves.
        """
        efforts = np.empty(self._actuator_count) if out is None else out
        is_loaded = wrench is not None or payload is not None or base is not None
        if is_loaded:
            self._set_load(wrench, payload, base)
        # The usual call goes straight to compiled code, which checks lengths and values itself.
        if type(x) is type(v) is type(a) is type(efforts) is ndarray:
            try:
                if not one_cycle(self._address, self._redistribution, x, v, a, efforts, is_loaded):
                    return efforts
            except WRONG_TYPES:
                pass
        self._cycle.convert_and_run(x, v, a, efforts, is_loaded)
        return efforts

    def derivatives(
        self,
        x: ArrayLike,
        v: ArrayLike,
        a: ArrayLike,
        *,
        wrench: ArrayLike | None = None,
        payload: Payload | float | None = None,
        base: BaseMotion | None = None,
    ) -> EffortDerivatives:
        """The derivatives of the efforts by `x`, `v` and `a`. The call counts as a cycle."""
        is_loaded = wrench is not None or payload is not None or base is not None
        if is_loaded:
            self._set_load(wrench, payload, base)
        trace = trace_effort_derivatives
        own = self._differentiators.get(trace) or self._differentiator(trace)
        return own.of_efforts(x, v, a, is_loaded)

    def acceleration_derivatives(
        self,
        x: ArrayLike,
        v: ArrayLike,
        efforts: ArrayLike,
        *,
        wrench: ArrayLike | None = None,
        payload: Payload | float | None = None,
        base: BaseMotion | None = None,
    ) -> AccelerationDerivatives:
        """The accelerations that these efforts cause, and their derivatives by all three."""
        is_loaded = wrench is not None or payload is not None or base is not None
        if is_loaded:
            self._set_load(wrench, payload, base)
        trace = trace_acceleration_derivatives
        own = self._differentiators.get(trace) or self._differentiator(trace)
        return own.of_accelerations(x, v, efforts, is_loaded)

    def along(
        self,
        x: ArrayLike,
        v: ArrayLike,
        a: ArrayLike,
        *,
        wrench: ArrayLike | None = None,
        payload: Payloads | None = None,
        base: BaseMotion | None = None,
    ) -> Floats:
        """The efforts for each row of `x`, `v` and `a` in turn, as (rows, actuators).

        `wrench`, `payload` and `base` are as in a single cycle, or have one entry per row. An error
        about one row has its index as the attribute `row`.
        """
        rates = None if base is None else self._base_rates(base, np.shape(x)[:1])
        return self._cycle.follow(self._effort_columns, x, v, a, wrench, payload, rates)

    def actuators_along(
        self,
        x: ArrayLike,
        v: ArrayLike,
        a: ArrayLike,
        *,
        wrench: ArrayLike | None = None,
        payload: Payloads | None = None,
        base: BaseMotion | None = None,
    ) -> ActuatorMotion:
        """As `along`, with the actuators' positions, velocities and accelerations too."""
        rates = None if base is None else self._base_rates(base, np.shape(x)[:1])
        table = self._cycle.follow(self._actuator_columns, x, v, a, wrench, payload, rates)
        return ActuatorMotion(*table.reshape(-1, 4, self._actuator_count).swapaxes(0, 1))

    def check_between_rows(
        self, times: ArrayLike, x: ArrayLike, v: ArrayLike, a: ArrayLike
    ) -> None:
        """Raise `SingularityError` if the smooth motion through these rows meets a singularity.

        `along` has no times, so it checks only straight lines. The object stays as it is.
        """
        x, v, a, _ = as_set_points(self._width, x, v, a, None, None)
        times, may_cross = checked("times", times, (len(x),)), self._options[-1]
        if drives_coordinates(self._kernel) or not may_cross:
            require_no_crossing(self._kernel, self._cycle.memory.state, times, x, v, a)

    def batch(
        self,
        x: ArrayLike,
        v: ArrayLike,
        a: ArrayLike,
        *,
        wrench: ArrayLike | None = None,
        payload: Payload | float | Floats | None = None,
        base: BaseMotion | None = None,
        threads: int | None = None,
    ) -> Floats:
        """`along` for many motions, given as (motions, rows, coordinates), on all cores.

        Each motion starts from this object's last cycle, which stays as it is. `wrench`, `payload`
        and `base` are as in a single cycle, or have one entry per motion and row. An error about
        one row has the attributes `motion` and `row`.
        """
        loads = wrench, payload, self._base_rates(base, np.shape(x)[:2])
        return follow_all(self._kernel, self._cycle.memory.state, (x, v, a), *loads, threads)

    @property
    def coordinates(self) -> list[str]:
        """The names of the entries of `x`, `v` and `a`."""
        return list(self._kernel.coordinates.names)

    @property
    def positions(self) -> Floats:
        """The actuators' positions in the last cycle."""
        return self._outputs[self._kernel.outputs["actuator_positions"]].copy()

    @property
    def velocities(self) -> Floats:
        """The actuators' velocities in the last cycle."""
        return self._outputs[self._kernel.outputs["actuator_velocities"]].copy()

    @property
    def accelerations(self) -> Floats:
        """The actuators' accelerations in the last cycle."""
        return self._outputs[self._kernel.outputs["actuator_accelerations"]].copy()

    def _load_kernel(self, base_moves: bool) -> None:
        self._kernel = kernel = efforts_kernel(self.robot, *self._options, base_moves)
        self._base_moves = base_moves
        self._width, self._actuator_count = len(kernel.coordinates.names), len(self.robot.actuators)
        self._effort_columns = kernel.outputs.select("efforts")[1]
        self._actuator_columns = kernel.outputs.select(*ACTUATOR_PORTS)[1]
        #: By their traced function; compiled when first needed, and shared with copies.
        self._derivative_kernels: dict[Callable[..., Program], Kernel] = {}
        self._use(Cycle(kernel))
        self._cycle.compile()

    def _use(self, cycle: Cycle) -> None:
        self._cycle, self._address, self._redistribution = (
            cycle,
            cycle.address,
            cycle.redistribution,
        )
        self._outputs, self._load = cycle.memory.outputs, cycle.memory.loads[1]
        self._differentiators: dict[Callable[..., Program], Differentiator] = {}

    def _base_rates(self, base: BaseMotion | None, rows: tuple[int, ...] = ()) -> Floats:
        """Return the kernel's input. The first base replaces the kernel by one that reads it."""
        if base is None:
            return self._cycle.memory.loads[0, BASE]
        rates = base_rates(self.robot, base, rows)
        if not self._base_moves:
            progress = self._cycle.progress
            self._load_kernel(True)
            self._cycle.continue_from(*progress)
        return rates

    def _set_load(
        self, wrench: ArrayLike | None, payload: Payload | float | None, base: BaseMotion | None
    ) -> None:
        if base is not None or self._base_moves:
            rates = self._base_rates(base)
            self._load[BASE] = rates
        set_load(self._load, wrench, payload)

    def _differentiator(self, trace: Callable[..., Program]) -> Differentiator:
        if trace not in self._derivative_kernels:
            require_independent(self.robot, self._kernel.coordinates, "derivatives need")
            kernel = efforts_kernel(self.robot, *self._options, self._base_moves, trace)
            self._derivative_kernels[trace] = kernel
        self._differentiators[trace] = Differentiator(self._derivative_kernels[trace], self._cycle)
        return self._differentiators[trace]
