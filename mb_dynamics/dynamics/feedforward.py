"""`Feedforward`: a robot's inverse dynamics, one control cycle at a time."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numba import types
from numpy import ndarray
from numpy.typing import ArrayLike

from mb_dynamics.compiler.build import kernel_for
from mb_dynamics.compiler.continuation import run_cycle
from mb_dynamics.compiler.kernel import Kernel
from mb_dynamics.compiler.quantities.efforts import ACTUATOR_PORTS, trace_efforts
from mb_dynamics.compiler.redistribution import redistribute_outputs
from mb_dynamics.compiler.requirements import drivable_coordinates
from mb_dynamics.compiler.signature import LOAD, SUCCESS, port
from mb_dynamics.core.arrays import Floats, checked
from mb_dynamics.core.errors import located
from mb_dynamics.core.in_place import copy_into
from mb_dynamics.core.jit import WRONG_TYPES, jit, only_for
from mb_dynamics.dynamics.batch import follow_all
from mb_dynamics.dynamics.crossings import drives_coordinates, require_no_crossing
from mb_dynamics.dynamics.set_points import ActuatorMotion, as_set_points, set_load
from mb_dynamics.model.friction import checked_friction_velocity
from mb_dynamics.model.payload import Payload, Payloads
from mb_dynamics.solver.coordinates import as_names
from mb_dynamics.solver.idle_error import idle_travel
from mb_dynamics.solver.robot import Robot

# Each array that Python passes to numba costs time, so an object keeps all in one: a header of
# integers, the given load, a zero load, the kernel's outputs, its state, and any workspace for
# redundant actuators.
_ADDRESS, _WIDTH, _STATE_START, _STATE_STOP, _EFFORTS_SPAN, _HEADER = 0, 1, 2, 3, slice(4, 6), 6
_LOAD = slice(_HEADER, _HEADER + LOAD.size)
_NO_LOAD = slice(_LOAD.stop, _LOAD.stop + LOAD.size)
_OUTPUTS_START = _NO_LOAD.stop
_MISSHAPEN = -1


def efforts_kernel(
    robot: Robot,
    names: Sequence[str] | None = None,
    friction_velocity: float = 0.0,
    strict: bool = True,
    cross_singularities: bool = False,
) -> Kernel:
    """Return the kernel of `trace_efforts` for these coordinates, by default the robot's own."""
    coordinates = drivable_coordinates(robot, names)
    smoothing = checked_friction_velocity(friction_velocity)
    strict = strict or len(coordinates.names) == robot.freedoms.driven
    return kernel_for(
        trace_efforts,
        robot,
        coordinates,
        friction_velocity=smoothing,
        strict=strict,
        cross_singularities=bool(cross_singularities),
        idle_travel=idle_travel(robot),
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
    """

    def __init__(
        self,
        robot: Robot,
        *,
        coordinates: Sequence[str] | None = None,
        friction_velocity: float = 0.0,
        cross_singularities: bool = False,
    ) -> None:
        self.robot = robot
        names = None if coordinates is None else as_names(coordinates)
        self._options = names, friction_velocity, True, cross_singularities
        self._load_kernel()
        robot.issue_warnings()

    def __getstate__(self) -> tuple[object, ...]:
        """Leave out the machine code, which may not suit the machine that unpickles."""
        return self.robot, self._options, self._outputs, self._state

    def __setstate__(self, pickled: tuple[Any, ...]) -> None:
        self.robot, self._options, outputs, state = pickled
        self._load_kernel()
        self._outputs[:], self._state[:] = outputs, state

    def __copy__(self) -> "Feedforward":
        """Return an independent object that continues from the same cycle, with the same code."""
        duplicate = object.__new__(type(self))
        vars(duplicate).update(vars(self))
        duplicate._use_memory(self._memory.copy())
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
        out: Floats | None = None,
    ) -> Floats:
        """The actuators' efforts for these positions, velocities and accelerations.

        `wrench` is a force and a moment on the robot, at the task frame's origin, in the root's
        axes. `payload` is in kg at that origin, or a `Payload`. Both hold for this call alone.
        """
        efforts = np.empty(self._actuator_count) if out is None else out
        is_loaded = wrench is not None or payload is not None
        if is_loaded:
            set_load(self._load, wrench, payload)
        status = _MISSHAPEN
        # The usual call goes straight to compiled code, which checks lengths and values itself.
        if type(x) is type(v) is type(a) is type(efforts) is ndarray:
            try:  # noqa: SIM105 (`suppress` would cost as much as the cycle)
                status = self._one_cycle(self._memory, x, v, a, efforts, is_loaded)
            except WRONG_TYPES:
                pass
        if status:
            self._convert_and_retry(x, v, a, efforts, is_loaded)
        return efforts

    def along(
        self,
        x: ArrayLike,
        v: ArrayLike,
        a: ArrayLike,
        *,
        wrench: ArrayLike | None = None,
        payload: Payloads | None = None,
    ) -> Floats:
        """The efforts for each row of `x`, `v` and `a` in turn, as (rows, actuators).

        `wrench` and `payload` are as in a single cycle, or have one entry per row. An error about
        one row has its index as the attribute `row`.
        """
        return self._follow(["efforts"], x, v, a, wrench, payload)["efforts"]

    def actuators_along(
        self,
        x: ArrayLike,
        v: ArrayLike,
        a: ArrayLike,
        *,
        wrench: ArrayLike | None = None,
        payload: Payloads | None = None,
    ) -> ActuatorMotion:
        """As `along`, with the actuators' positions, velocities and accelerations too."""
        return ActuatorMotion(*self._follow(ACTUATOR_PORTS, x, v, a, wrench, payload).values())

    def check_between_rows(
        self, times: ArrayLike, x: ArrayLike, v: ArrayLike, a: ArrayLike
    ) -> None:
        """Raise `SingularityError` if the smooth motion through these rows meets a singularity.

        `along` has no times, so it checks only straight lines. The object stays as it is.
        """
        x, v, a, _ = as_set_points(self._width, x, v, a, None, None)
        times, may_cross = checked("times", times, (len(x),)), self._options[-1]
        if drives_coordinates(self._kernel) or not may_cross:
            require_no_crossing(self._kernel, self._state, times, x, v, a)

    def batch(
        self,
        x: ArrayLike,
        v: ArrayLike,
        a: ArrayLike,
        *,
        wrench: ArrayLike | None = None,
        payload: Payload | float | Floats | None = None,
        threads: int | None = None,
    ) -> Floats:
        """`along` for many motions, given as (motions, rows, coordinates), on all cores.

        Each motion starts from this object's last cycle, which stays as it is. `wrench` and
        `payload` are as in a single cycle, or have one entry per motion and row. An error about one
        row has the attributes `motion` and `row`.
        """
        return follow_all(self._kernel, self._state, (x, v, a), wrench, payload, threads)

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

    def _load_kernel(self) -> None:
        robot = self.robot
        self._kernel = kernel = efforts_kernel(robot, *self._options)
        self._width, self._actuator_count = len(kernel.coordinates.names), len(robot.actuators)
        outputs = kernel.outputs.pack(actuator_positions=robot.home[robot.mechanism.actuated])
        parts = [LOAD.pack(), LOAD.pack(), outputs, kernel.new_state()]
        start = _OUTPUTS_START + len(outputs)
        header = kernel.address, self._width, start, start + len(parts[-1])
        words = np.append(header, kernel.outputs.spans("efforts")).view(np.float64)
        cycle = _one_cycle
        if (workspace := kernel.new_redistribution()) is not None:
            cycle, parts = _one_redundant_cycle, [*parts, workspace]
        self._use_memory(np.concatenate([words, *parts]))
        self._one_cycle = only_for(cycle, *[types.float64[::1]] * 5, types.boolean)

    def _use_memory(self, memory: Floats) -> None:
        self._memory, self._load = memory, memory[_LOAD]
        ends = memory[_STATE_START : _STATE_STOP + 1].view(np.int64)
        _, self._outputs, self._state, rest = np.split(memory, [_OUTPUTS_START, *ends])
        self._redistribution = rest if len(rest) else None

    def _convert_and_retry(
        self, x: ArrayLike, v: ArrayLike, a: ArrayLike, out: Floats, is_loaded: bool
    ) -> None:
        shape, count = (self._width,), self._actuator_count
        x, v, a = (np.array(checked(n, each, shape)) for n, each in (("x", x), ("v", v), ("a", a)))
        fits = isinstance(out, ndarray) and out.shape == (count,) and out.dtype == float
        if not (fits and out.flags.writeable):
            raise ValueError(f"out must be a writable array of {count} float64 numbers")
        efforts = np.empty(count)
        if status := self._one_cycle(self._memory, x, v, a, efforts, is_loaded):
            raise self._kernel.error(status, x)
        out[:] = efforts

    def _follow(self, ports: Sequence[str], *motion: Any) -> dict[str, Floats]:
        set_points = as_set_points(self._width, *motion)
        state, last = self._state.copy(), self._outputs.copy()
        outputs, row, status = self._kernel.along(
            state, *set_points, only=ports, last=last, redistribution=self._redistribution
        )
        if status:
            raise located(self._kernel.error(status, set_points.x[row]), row=row)
        self._state[:], self._outputs[:] = state, last
        return outputs


@jit
def _one_cycle(
    memory: Floats, x: Floats, v: Floats, a: Floats, out: Floats, is_loaded: bool
) -> int:
    header = memory[:_HEADER].view(np.int64)
    outputs, state = (
        memory[_OUTPUTS_START : header[_STATE_START]],
        memory[header[_STATE_START] : header[_STATE_STOP]],
    )
    efforts = port(outputs, header[_EFFORTS_SPAN])
    if not (len(x) == len(v) == len(a) == header[_WIDTH] and len(out) == len(efforts)):
        return _MISSHAPEN
    load = memory[_LOAD] if is_loaded else memory[_NO_LOAD]
    status = run_cycle(header[_ADDRESS], state, x, v, a, load, outputs)
    if status == SUCCESS:
        copy_into(out, efforts)
    return status


@jit
def _one_redundant_cycle(
    memory: Floats, x: Floats, v: Floats, a: Floats, out: Floats, is_loaded: bool
) -> int:
    """This is a function of its own, so that other robots need not compile it."""
    status = _one_cycle(memory, x, v, a, out, is_loaded)
    if status == SUCCESS:
        header, outputs = memory[:_HEADER].view(np.int64), memory[_OUTPUTS_START:]
        redistribute_outputs(outputs, memory[header[_STATE_STOP] :])
        copy_into(out, port(outputs, header[_EFFORTS_SPAN]))
    return status
