"""`shortest_duration`: how quickly the motors' limits let a robot go along a path."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from mb_dynamics.compiler.kernel import Kernel
from mb_dynamics.compiler.quantities.efforts import ACTUATOR_PORTS
from mb_dynamics.core.arrays import Floats, Integers, checked
from mb_dynamics.core.errors import (
    DescriptionError,
    UnreachableError,
    listing,
    located,
)
from mb_dynamics.dynamics.feedforward import efforts_kernel
from mb_dynamics.dynamics.passive_joints import PassiveJoints
from mb_dynamics.dynamics.set_points import ActuatorMotion, Payloads, as_set_points
from mb_dynamics.solver.robot import Robot
from mb_dynamics.trajectory.paths import path_through
from mb_dynamics.trajectory.time_parameterization import UNLIMITED, Efforts, fill_speeds

_LIMITS = ("effort", "velocity")
_ROUNDING = 1e-9
# Of the way. It leaves room for few rows, and for rounded ones.
_DISAGREEMENT = 0.4
# A motor that is within this share of its limit goes on counting as the one that binds.
_STILL_BINDS = 0.98


class Bottleneck(NamedTuple):
    #: Or a passive joint, if its velocity limit binds.
    actuator: str
    #: "effort" or "velocity".
    limit: str
    #: From when to when it binds, in the shortest motion, and which of the given rows that passes.
    start: float
    end: float
    rows: range


class Timing(NamedTuple):
    duration: float
    bottlenecks: list[Bottleneck]
    #: The shortest motion, from the time 0, and the actuators' efforts in it.
    times: Floats
    x: Floats
    v: Floats
    a: Floats
    efforts: Floats


def shortest_duration(
    robot: Robot,
    x: ArrayLike,
    v: ArrayLike | None = None,
    a: ArrayLike | None = None,
    times: ArrayLike | None = None,
    *,
    wrench: ArrayLike | None = None,
    payload: Payloads | None = None,
    coordinates: Sequence[str] | None = None,
) -> Timing:
    """The quickest motion through the rows of `x` within the joints' limits.

    With `x` alone it goes from rest to rest, at the best pace everywhere. With `v`, `a` and `times`
    it is that motion, sped up or slowed down as a whole. The rest is as in `Feedforward.along`.
    """
    if len({part is None for part in (v, a, times)}) > 1:
        raise ValueError("give v, a and times to keep a motion's shape, or else none of them")
    kernel = efforts_kernel(robot, coordinates)
    robot.issue_warnings()
    rates = (x, x) if v is None or a is None else (v, a)
    given = as_set_points(len(kernel.coordinates.names), x, *rates, wrench, payload)
    x, v, a = (checked(name, part, given.x.shape) for name, part in zip("xva", given, strict=False))
    motors = _Actuators(kernel, given.loads)
    if times is None:
        return _at_best_pace(motors, x)
    times = checked("times", times, (len(x),))
    if len(times) < 2 or (np.diff(times) <= 0).any():
        raise ValueError("times must be two or more, each later than the one before")
    _require_agreement(times, *(part / motors.scale for part in (x, v, a)))
    return _scaled(motors, times - times[0], x, v, a)


def _require_agreement(times: Floats, x: Floats, v: Floats, a: Floats) -> None:
    """Efforts come from the rates, and the duration from the times: both must be of one motion."""
    steps = np.diff(times)[:, None]
    by_rates = steps * (v[:-1] + v[1:]) / 2 + steps**2 * (a[:-1] - a[1:]) / 12
    ways = np.diff(x, axis=0)
    if np.abs(by_rates - ways).sum() > _DISAGREEMENT * np.abs(ways).sum() and (v.any() or a.any()):
        raise ValueError(
            "v and a are not the rates of x at these times; check their units, or give more rows"
        )


class _Actuators:
    """What motions along the given rows ask of the joints, under those rows' loads."""

    def __init__(self, kernel: Kernel, loads: Floats) -> None:
        self._kernel, self._loads, self._robot = kernel, loads, kernel.robot
        self.scale, self._limits = kernel.coordinates.scale, kernel.robot.joint_limits
        self.effort_limits = self._limits.effort[: len(kernel.robot.actuators)]

    def along(self, rows: Integers, x: Floats, v: Floats, a: Floats) -> ActuatorMotion:
        kernel, loads = self._kernel, self._loads[rows] if len(self._loads) > 1 else self._loads
        outputs, row, status = kernel.along(kernel.new_state(), x, v, a, loads, only=ACTUATOR_PORTS)
        if status:
            raise located(kernel.error(status, x[row]), row=int(rows[row]))
        return ActuatorMotion(*outputs.values())

    def usage(self, rows: Integers, x: Floats, v: Floats, a: Floats) -> tuple[Floats, Floats]:
        """The efforts, and the fraction used of each limit, as (rows, `_LIMITS`, joints).

        No timing helps against a position limit, so a path that passes one is refused.
        """
        motion, coordinates = self.along(rows, x, v, a), self._kernel.coordinates
        demand = PassiveJoints(self._robot, coordinates.names).demand(x, v, motion)
        for joint, kind, row, value, limit in self._limits.violations(demand):
            if kind == "position":
                cause = (
                    f"at {coordinates.describe(x[row])}, the position of '{joint}' is {value:.4g}, "
                    f"beyond its limit of {limit:.4g}; change the path, or that <limit>"
                )
                raise located(UnreachableError(cause), row=int(rows[row]))
        return motion.efforts, np.stack(self._limits.usage(demand)[::-1], axis=1)

    def scaling(self, rows: Integers, x: Floats, v: Floats, a: Floats) -> tuple[Floats, Floats]:
        """At k times the speed: each row's greatest k by the velocity limits, and the efforts'
        coefficients of k², k and 1."""
        once, usage = self.usage(rows, x, v, a)
        twice, thrice = (self.along(rows, x, k * v, k * k * a).efforts for k in (2.0, 3.0))
        quadratic = (thrice - 2 * twice + once) / 2
        linear = twice - once - 3 * quadratic
        with np.errstate(divide="ignore"):
            fastest = np.minimum(1 / usage[:, _LIMITS.index("velocity")].max(axis=1), UNLIMITED)
        return fastest, np.array([quadratic, linear, once - quadratic - linear])

    def bottleneck(self, column: int, times: Floats, rows: Integers) -> Bottleneck:
        """`column` is an index into a row of `usage`, flattened."""
        limit, joint = divmod(int(column), len(self._limits.names))
        span = float(times[0]), float(times[-1]), range(rows[0], rows[-1] + 1)
        return Bottleneck(self._limits.names[joint], _LIMITS[limit], *span)

    def too_weak(self, actuator: int, effort: float, row: int, x: Floats) -> Exception:
        cause = (
            f"at {self._kernel.coordinates.describe(x)}, '{self._limits.names[actuator]}' needs an "
            f"effort of {abs(effort):.4g} even to creep, and its limit is "
            f"{self.effort_limits[actuator]:.4g}"
        )
        return located(UnreachableError(cause), row=int(row))

    def unlimited(self) -> Exception:
        return DescriptionError(
            f"no effort or velocity limit of {listing(self._limits.names)} bounds this motion's "
            "speed; give them a <limit>"
        )


def _scaled(motors: _Actuators, times: Floats, x: Floats, v: Floats, a: Floats) -> Timing:
    """The greatest pace that breaks no limit, even if some slower one does, as in a swing."""
    if not (v.any() or a.any()):
        raise ValueError("the motion stands still: v and a are zero throughout")
    # At unit speed the efforts' terms are of like size, however slow the given motion is.
    unit = max(np.abs(v / motors.scale).max(), np.abs(a / motors.scale).max() ** 0.5)
    rows, times, v, a = np.arange(len(x)), times * unit, v / unit, a / unit**2
    fastest, (quadratic, linear, constant) = motors.scaling(rows, x, v, a)
    pace = fastest.min()
    with np.errstate(all="ignore"):
        # The paces at which an effort meets its upper or its lower limit, without cancellation.
        rest = np.array([constant - motors.effort_limits, constant + motors.effort_limits])
        half = -(linear + np.copysign(np.sqrt(linear**2 - 4 * quadratic * rest), linear)) / 2
        roots = np.nan_to_num(np.concatenate([half / quadratic, rest / half]), posinf=0.0)
    while (
        broken := np.abs((quadratic * pace + linear) * pace + constant)
        > motors.effort_limits * (1 + _ROUNDING)
    ).any():
        below = np.where(broken, np.where(roots < pace, roots, 0.0).max(axis=0), np.inf)
        row, actuator = divmod(int(below.argmin()), below.shape[1])
        if (pace := below.min()) <= 0:
            raise motors.too_weak(actuator, constant[row, actuator], row, x[row])
    if pace == UNLIMITED:
        raise motors.unlimited()
    times, v, a = times / pace, v * pace, a * pace**2
    efforts, usage = motors.usage(rows, x, v, a)
    row, column = divmod(int(usage.argmax()), usage[0].size)
    bottleneck = motors.bottleneck(column, times[[row]], rows[[row]])
    return Timing(float(times[-1]), [bottleneck], times, x, v, a, efforts)


def _at_best_pace(motors: _Actuators, given: Floats) -> Timing:
    x, tangents, curvatures, steps, rows = path_through(given, motors.scale)
    speeds, terms = motors.scaling(rows, x, tangents, curvatures)
    pushed, held = (motors.along(rows, x, 0 * x, a).efforts for a in (tangents, 0 * x))
    efforts = Efforts(pushed - held, *terms)
    shares = np.abs(efforts.constant) / motors.effort_limits
    if shares.max() >= 1:
        sample, actuator = divmod(int(shares.argmax()), shares.shape[1])
        needed = efforts.constant[sample, actuator]
        raise motors.too_weak(actuator, needed, rows[sample], x[sample])

    speeds[(steps == 0) | np.roll(steps == 0, 1)] = 0.0
    fill_speeds(efforts, motors.effort_limits, steps, speeds)
    if speeds.max() > UNLIMITED / 2:
        raise motors.unlimited()

    # Of a stop's two samples the second is kept. The last one stays, at rest.
    moving = np.flatnonzero(steps)
    durations = 2 * steps[moving] / (speeds[moving] + speeds[moving + 1])
    kept, times = np.append(moving, len(x) - 1), np.append(0.0, durations.cumsum())
    pace = speeds[kept, None]
    push = np.append((speeds[moving + 1] - speeds[moving]) / durations, 0.0)[:, None]
    v, a = tangents[kept] * pace, tangents[kept] * push + curvatures[kept] * pace**2
    needed, usage = motors.usage(rows[kept], x[kept], v, a)
    bottlenecks = _bottlenecks(motors, usage.reshape(len(kept), -1), times, rows[kept])
    return Timing(float(times[-1]), bottlenecks, times, x[kept], v, a, needed)


def _bottlenecks(
    motors: _Actuators, usage: Floats, times: Floats, rows: Integers
) -> list[Bottleneck]:
    """One after the other. A step in which a limit hands over to another goes to the first."""
    starts, columns = [0], [usage[0].argmax()]
    for sample in np.flatnonzero(usage[:-1].max(axis=1) > _STILL_BINDS):
        if usage[sample, columns[-1]] < _STILL_BINDS:
            starts.append(int(sample))
            columns.append(usage[sample].argmax())
    return [
        motors.bottleneck(column, times[start : end + 1], rows[start : end + 1])
        for column, start, end in zip(columns, starts, [*starts[1:], len(times) - 1], strict=True)
    ]
