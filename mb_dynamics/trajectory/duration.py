"""`shortest_duration`: how quickly the motors' limits let a robot go along a path."""

from collections.abc import Sequence
from copy import copy
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from mb_dynamics.core.arrays import Floats, Integers, checked
from mb_dynamics.core.errors import (
    DescriptionError,
    MechanismError,
    UnreachableError,
    listing,
    located,
)
from mb_dynamics.dynamics.feedforward import Feedforward
from mb_dynamics.dynamics.set_points import ActuatorMotion, Payloads, as_set_points
from mb_dynamics.model.payload import Payload
from mb_dynamics.solver.coordinates import Coordinates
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
    """The quickest motion through the rows of `x` within the actuators' effort and speed limits.

    With `x` alone it goes from rest to rest, at the best pace everywhere. With `v`, `a` and `times`
    it is that motion, sped up or slowed down as a whole. The rest is as in `Feedforward.along`.
    """
    if len({part is None for part in (v, a, times)}) > 1:
        raise ValueError("give v, a and times to keep a motion's shape, or else none of them")
    feedforward = Feedforward(robot, coordinates=coordinates)
    rates = (x, x) if v is None or a is None else (v, a)
    given = as_set_points(len(feedforward.coordinates), x, *rates, wrench, payload)
    x, v, a = (checked(name, part, given.x.shape) for name, part in zip("xva", given, strict=False))
    motors = _Motors(feedforward, wrench, payload)
    if times is None:
        return _at_best_pace(motors, x)
    times = checked("times", times, (len(x),))
    if len(times) < 2 or (np.diff(times) <= 0).any():
        raise ValueError("times must be two or more, each later than the one before")
    _require_agreement(times, *(part / motors.measure.scale for part in (x, v, a)))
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


class _Motors:
    """The actuators' limits, and what motions ask of them under the given rows' loads."""

    def __init__(
        self, feedforward: Feedforward, wrench: ArrayLike | None, payload: Payloads | None
    ) -> None:
        self._feedforward, self._wrench, self._payload = feedforward, wrench, payload
        robot = feedforward.robot
        self.names = robot.actuators
        self.measure = Coordinates(robot.home_configuration, feedforward.coordinates)
        limits = [robot.limits[name] for name in self.names]
        self.efforts, self.speeds = np.array([(m.effort, m.velocity) for m in limits]).T.copy()

    def along(self, rows: Integers, x: Floats, v: Floats, a: Floats) -> ActuatorMotion:
        wrench, payload = self._wrench, self._payload
        if wrench is not None and np.ndim(wrench) > 1:
            wrench = np.asarray(wrench)[rows]
        if isinstance(payload, Sequence) or (isinstance(payload, np.ndarray) and payload.ndim):
            by_row: list[Payload | float] = [payload[row] for row in rows]
            payload = by_row
        try:
            return copy(self._feedforward).actuators_along(x, v, a, wrench=wrench, payload=payload)
        except (MechanismError, ValueError) as error:
            place = vars(error)
            raise located(type(error)(place["reason"]), row=int(rows[place["row"]])) from None

    def by_pace(self, rows: Integers, x: Floats, v: Floats, a: Floats) -> tuple[Floats, Floats]:
        """The velocities, and the efforts' coefficients of k², k and 1 at k times the pace."""
        once, twice, thrice = (self.along(rows, x, k * v, k * k * a) for k in (1.0, 2.0, 3.0))
        quadratic = (thrice.efforts - 2 * twice.efforts + once.efforts) / 2
        linear = twice.efforts - once.efforts - 3 * quadratic
        return once.velocities, np.array([quadratic, linear, once.efforts - quadratic - linear])

    def usage(self, motion: ActuatorMotion) -> Floats:
        """(rows, 2 actuators): the share that is used of each effort limit, then of each speed."""
        shares = motion.efforts / self.efforts, motion.velocities / self.speeds
        return np.asarray(np.abs(np.hstack(shares)))

    def bottleneck(self, column: int, times: Floats, rows: Integers) -> Bottleneck:
        limit, actuator = divmod(int(column), len(self.names))
        span = float(times[0]), float(times[-1]), range(rows[0], rows[-1] + 1)
        return Bottleneck(self.names[actuator], _LIMITS[limit], *span)

    def too_weak(self, actuator: int, effort: float, row: int, x: Floats) -> Exception:
        cause = (
            f"at {self.measure.describe(x)}, '{self.names[actuator]}' needs an effort of "
            f"{abs(effort):.4g} even to creep, and its limit is {self.efforts[actuator]:.4g}"
        )
        return located(UnreachableError(cause), row=int(row))

    def unlimited(self) -> Exception:
        return DescriptionError(
            f"no effort or velocity limit of {listing(self.names)} bounds this motion's speed; "
            "give them a <limit>"
        )


def _scaled(motors: _Motors, times: Floats, x: Floats, v: Floats, a: Floats) -> Timing:
    """The greatest pace that breaks no limit, even if some slower one does, as in a swing."""
    if not (v.any() or a.any()):
        raise ValueError("the motion stands still: v and a are zero throughout")
    # At unit speed the efforts' terms are of like size, however slow the given motion is.
    unit = max(
        np.abs(v / motors.measure.scale).max(), np.abs(a / motors.measure.scale).max() ** 0.5
    )
    rows, times, v, a = np.arange(len(x)), times * unit, v / unit, a / unit**2
    velocities, (quadratic, linear, constant) = motors.by_pace(rows, x, v, a)
    with np.errstate(all="ignore"):
        pace = min((motors.speeds / np.abs(velocities)).min(), UNLIMITED)
        # The paces at which an effort meets its upper or its lower limit, without cancellation.
        rest = np.array([constant - motors.efforts, constant + motors.efforts])
        half = -(linear + np.copysign(np.sqrt(linear**2 - 4 * quadratic * rest), linear)) / 2
        roots = np.nan_to_num(np.concatenate([half / quadratic, rest / half]), posinf=0.0)
    while (
        broken := np.abs((quadratic * pace + linear) * pace + constant)
        > motors.efforts * (1 + _ROUNDING)
    ).any():
        below = np.where(broken, np.where(roots < pace, roots, 0.0).max(axis=0), np.inf)
        row, actuator = divmod(int(below.argmin()), below.shape[1])
        if (pace := below.min()) <= 0:
            raise motors.too_weak(actuator, constant[row, actuator], row, x[row])
    if pace == UNLIMITED:
        raise motors.unlimited()
    times, v, a = times / pace, v * pace, a * pace**2
    motion = motors.along(rows, x, v, a)
    usage = motors.usage(motion)
    row, column = divmod(int(usage.argmax()), usage.shape[1])
    bottleneck = motors.bottleneck(column, times[[row]], rows[[row]])
    return Timing(float(times[-1]), [bottleneck], times, x, v, a, motion.efforts)


def _at_best_pace(motors: _Motors, given: Floats) -> Timing:
    x, tangents, curvatures, steps, rows = path_through(given, motors.measure.scale)
    velocities, terms = motors.by_pace(rows, x, tangents, curvatures)
    pushed, held = (motors.along(rows, x, 0 * x, a).efforts for a in (tangents, 0 * x))
    efforts = Efforts(pushed - held, *terms)
    shares = np.abs(efforts.constant) / motors.efforts
    if shares.max() >= 1:
        sample, actuator = divmod(int(shares.argmax()), shares.shape[1])
        needed = efforts.constant[sample, actuator]
        raise motors.too_weak(actuator, needed, rows[sample], x[sample])

    with np.errstate(divide="ignore"):
        speeds = np.minimum((motors.speeds / np.abs(velocities)).min(axis=1), UNLIMITED)
    speeds[(steps == 0) | np.roll(steps == 0, 1)] = 0.0
    fill_speeds(efforts, motors.efforts, steps, speeds)
    if speeds.max() > UNLIMITED / 2:
        raise motors.unlimited()

    # Of a stop's two samples the second is kept. The last one stays, at rest.
    moving = np.flatnonzero(steps)
    durations = 2 * steps[moving] / (speeds[moving] + speeds[moving + 1])
    kept, times = np.append(moving, len(x) - 1), np.append(0.0, durations.cumsum())
    pace = speeds[kept, None]
    push = np.append((speeds[moving + 1] - speeds[moving]) / durations, 0.0)[:, None]
    v, a = tangents[kept] * pace, tangents[kept] * push + curvatures[kept] * pace**2
    motion = motors.along(rows[kept], x[kept], v, a)
    bottlenecks = _bottlenecks(motors, motors.usage(motion), times, rows[kept])
    return Timing(float(times[-1]), bottlenecks, times, x[kept], v, a, motion.efforts)


def _bottlenecks(motors: _Motors, usage: Floats, times: Floats, rows: Integers) -> list[Bottleneck]:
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
