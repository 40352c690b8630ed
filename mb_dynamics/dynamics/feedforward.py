"""`Feedforward`: a robot's inverse dynamics, one control cycle at a time."""

import warnings
from collections.abc import Sequence

import numpy as np
from numpy import ndarray
from numpy.typing import ArrayLike

from mb_dynamics.compiler import signature
from mb_dynamics.core.arrays import Floats, checked
from mb_dynamics.core.errors import DescriptionWarning, located
from mb_dynamics.core.jit import WRONG_TYPES
from mb_dynamics.dynamics import entry_points
from mb_dynamics.dynamics.batch import follow_all
from mb_dynamics.dynamics.cycle import Cycle, set_load
from mb_dynamics.dynamics.set_points import ActuatorMotion, Payloads, SetPoints, as_set_points
from mb_dynamics.model.payload import Payload
from mb_dynamics.solver.robot import Robot


class Feedforward:
    """The efforts that make a robot follow set-points of its coordinates.

    Creating one compiles the robot's cycle, or reads it from the cache. Each set-point is reached
    continuously from the last, so an object serves one motion, and one thread, at a time.
    After an error it is as it was before the call.

    `coordinates` names others than the robot's own: of the task link's pose, of joints, or both.
    With a `friction_velocity`, dry friction goes as tanh(v / friction_velocity), not as sign(v).
    """

    def __init__(
        self,
        robot: Robot,
        *,
        coordinates: Sequence[str] | None = None,
        friction_velocity: float = 0.0,
    ) -> None:
        self.robot = robot
        self._cycle = Cycle(robot, coordinates, friction_velocity)
        for warning in robot.warnings:
            warnings.warn(warning, DescriptionWarning, stacklevel=2)
        self._actuator_count = len(robot.actuators)
        self._adopt(entry_points.new_memory(self._cycle, self._actuator_count))
        self._rows[signature.POSITIONS] = robot.home[robot.mechanism.actuated]
        self._one_cycle = entry_points.compiled_cycle()

    def __copy__(self) -> "Feedforward":
        """An object that goes on from the same cycle, on its own. It shares the compiled code."""
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        twin._adopt(self._memory.copy())
        return twin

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
        status = entry_points.MISSHAPEN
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
        motion = as_set_points(len(self._cycle.coordinates), x, v, a, wrench, payload)
        return self._follow(motion, signature.EFFORTS)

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
        motion = as_set_points(len(self._cycle.coordinates), x, v, a, wrench, payload)
        return ActuatorMotion(*np.hsplit(self._follow(motion, 0), signature.RESULT_ROWS))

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
        start = self._cycle, self._memory, self._actuator_count
        return follow_all(*start, (x, v, a), wrench, payload, threads)

    @property
    def coordinates(self) -> list[str]:
        """The names of the entries of `x`, `v` and `a`."""
        return list(self._cycle.coordinates)

    @property
    def positions(self) -> Floats:
        """Of the actuators, in the last cycle."""
        return np.array(self._rows[signature.POSITIONS])

    @property
    def velocities(self) -> Floats:
        """Of the actuators, in the last cycle."""
        return np.array(self._rows[signature.VELOCITIES])

    @property
    def accelerations(self) -> Floats:
        """Of the actuators, in the last cycle."""
        return np.array(self._rows[signature.ACCELERATIONS])

    def _adopt(self, memory: Floats) -> None:
        self._memory = memory
        self._load, self._result = entry_points.load_and_result(memory)
        self._rows = self._result[: -signature.RESULT_EXTRAS].reshape(signature.RESULT_ROWS, -1)

    def _convert_and_retry(
        self, x: ArrayLike, v: ArrayLike, a: ArrayLike, out: Floats, is_loaded: bool
    ) -> None:
        shape, count = (len(self._cycle.coordinates),), self._actuator_count
        set_point = [
            np.array(checked(n, given, shape)) for n, given in zip("xva", (x, v, a), strict=True)
        ]
        fits = isinstance(out, ndarray) and out.shape == (count,) and out.dtype == float
        if not (fits and out.flags.writeable):
            raise ValueError(f"out must be a writable array of {count} float64 numbers")
        efforts = np.empty(count)
        if status := self._one_cycle(self._memory, *set_point, efforts, is_loaded):
            raise self._cycle.error(status, set_point[0])
        out[:] = efforts

    def _follow(self, motion: SetPoints, first_row: int) -> Floats:
        """The rows of the result from `first_row` to the efforts, side by side, for each cycle."""
        memory = self._memory.copy()
        table = np.empty(
            (len(motion.x), (signature.RESULT_ROWS - first_row) * self._actuator_count)
        )
        row, status = entry_points.many_cycles(memory, *motion, table)
        if status:
            raise located(self._cycle.error(status, motion.x[row]), row=row)
        self._memory[:] = memory
        return table
