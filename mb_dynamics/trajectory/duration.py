"""`shortest_duration`: the time-optimal motion along a path, within the joints' limits."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from mb_dynamics.compiler.kernel import Kernel
from mb_dynamics.compiler.quantities.efforts import ACTUATOR_PORTS
from mb_dynamics.core.arrays import Floats, Integers, checked
from mb_dynamics.core.errors import DescriptionError, UnreachableError, listing, located
from mb_dynamics.dynamics.feedforward import efforts_kernel
from mb_dynamics.dynamics.passive_joints import PassiveJoints
from mb_dynamics.dynamics.set_points import ActuatorMotion, Payloads, as_set_points
from mb_dynamics.solver.robot import Robot
from mb_dynamics.trajectory.paths import path_through
from mb_dynamics.trajectory.time_parameterization import UNLIMITED, PathProblem, fill_speeds

_LIMITS = ("effort", "velocity")
_ROUNDING = 1e-9
# The rates may be off by this fraction of the path's length, which allows for few or rounded rows.
_DISAGREEMENT = 0.4
# A limit goes on counting as the bottleneck while this fraction of it is used.
_STILL_BINDS = 0.98


class Bottleneck(NamedTuple):
    #: The actuator's name, or that of a passive joint whose velocity limit binds.
    actuator: str
    #: "effort" or "velocity".
    limit: str
    #: The times between which it binds in the shortest motion, and the given rows between them.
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

    With `x` alone it goes from rest to rest, and is time-optimal. With `v`, `a` and `times`
    it is that motion, sped up or slowed down as a whole. The rest is as in `Feedforward.along`.
    """
    if len({part is None for part in (v, a, times)}) > 1:
        raise ValueError("give v, a and times to keep a motion's shape, or else none of them")
    kernel = efforts_kernel(robot, coordinates)
    robot.issue_warnings()
    rates = (x, x) if v is None or a is None else (v, a)
    given = as_set_points(len(kernel.coordinates.names), x, *rates, wrench, payload)
    x, v, a = (checked(name, part, given.x.shape) for name, part in zip("xva", given, strict=False))
    joints = _JointDemands(kernel, given.loads)
    if times is None:
        return _time_optimal(joints, x)
    times = checked("times", times, (len(x),))
    if len(times) < 2 or (np.diff(times) <= 0).any():
        raise ValueError("times must be two or more, each later than the one before")
    _require_agreement(times, *(part / joints.scale for part in (x, v, a)))
    return _uniformly_scaled(joints, times - times[0], x, v, a)


def _require_agreement(times: Floats, x: Floats, v: Floats, a: Floats) -> None:
    """Check that v and a, which give the efforts, are the derivatives of x at these times."""
    steps = np.diff(times)[:, None]
    by_rates = steps * (v[:-1] + v[1:]) / 2 + steps**2 * (a[:-1] - a[1:]) / 12
    displacements = np.diff(x, axis=0)
    if np.abs(by_rates - displacements).sum() > _DISAGREEMENT * np.abs(displacements).sum() and (
        v.any() or a.any()
    ):
        raise ValueError(
            "v and a are not the rates of x at these times; check their units, or give more rows"
        )


class _JointDemands:
    """Evaluates what motions along the given rows demand of the joints, under those rows' loads."""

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
        """Return the efforts, and the fraction used of each limit, as (rows, `_LIMITS`, joints).

        No timing helps against a position limit, so a path that violates one is refused.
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
        """At k times the speed, return each row's greatest k within the velocity limits, and the
        coefficients of k², k and 1 in the efforts."""
        once, usage = self.usage(rows, x, v, a)
        twice, thrice = (self.along(rows, x, k * v, k * k * a).efforts for k in (2.0, 3.0))
        quadratic = (thrice - 2 * twice + once) / 2
        linear = twice - once - 3 * quadratic
        with np.errstate(divide="ignore"):
            fastest = np.minimum(1 / usage[:, _LIMITS.index("velocity")].max(axis=1), UNLIMITED)
        return fastest, np.array([quadratic, linear, once - quadratic - linear])

    def bottleneck(self, column: int, times: Floats, rows: Integers) -> Bottleneck:
        """Describe a limit that binds. `column` indexes a flattened row of `usage`."""
        limit, joint = divmod(int(column), len(self._limits.names))
        span = float(times[0]), float(times[-1]), range(rows[0], rows[-1] + 1)
        return Bottleneck(self._limits.names[joint], _LIMITS[limit], *span)

    def too_weak(self, actuator: int, effort: float, row: int, x: Floats) -> Exception:
        cause = (
            f"at {self._kernel.coordinates.describe(x)}, '{self._limits.names[actuator]}' needs an "
            f"effort of {abs(effort):.4g} even at the lowest speed, and its limit is "
            f"{self.effort_limits[actuator]:.4g}"
        )
        return located(UnreachableError(cause), row=int(row))

    def unlimited(self) -> Exception:
        return DescriptionError(
            f"no effort or velocity limit of {listing(self._limits.names)} bounds this motion's "
            "speed; give them a <limit>"
        )


def _uniformly_scaled(
    joints: _JointDemands, times: Floats, x: Floats, v: Floats, a: Floats
) -> Timing:
    """Scale time by the greatest feasible speed factor, even if a slower one is infeasible."""
    if not (v.any() or a.any()):
        raise ValueError("the motion stands still: v and a are zero throughout")
    # At unit speed the efforts' terms are of similar size, however slow the given motion is.
    unit = max(np.abs(v / joints.scale).max(), np.abs(a / joints.scale).max() ** 0.5)
    rows, times, v, a = np.arange(len(x)), times * unit, v / unit, a / unit**2
    fastest, (quadratic, linear, constant) = joints.scaling(rows, x, v, a)
    factor = fastest.min()
    with np.errstate(all="ignore"):
        # The factors at which an effort meets a limit: a quadratic's roots, without cancellation.
        offsets = np.array([constant - joints.effort_limits, constant + joints.effort_limits])
        half = -(linear + np.copysign(np.sqrt(linear**2 - 4 * quadratic * offsets), linear)) / 2
        roots = np.nan_to_num(np.concatenate([half / quadratic, offsets / half]), posinf=0.0)
    while (
        broken := np.abs((quadratic * factor + linear) * factor + constant)
        > joints.effort_limits * (1 + _ROUNDING)
    ).any():
        below = np.where(broken, np.where(roots < factor, roots, 0.0).max(axis=0), np.inf)
        row, actuator = divmod(int(below.argmin()), below.shape[1])
        if (factor := below.min()) <= 0:
            raise joints.too_weak(actuator, constant[row, actuator], row, x[row])
    if factor == UNLIMITED:
        raise joints.unlimited()
    times, v, a = times / factor, v * factor, a * factor**2
    efforts, usage = joints.usage(rows, x, v, a)
    row, column = divmod(int(usage.argmax()), usage[0].size)
    bottleneck = joints.bottleneck(column, times[[row]], rows[[row]])
    return Timing(float(times[-1]), [bottleneck], times, x, v, a, efforts)


def _time_optimal(joints: _JointDemands, given: Floats) -> Timing:
    x, tangents, curvatures, steps, rows = path_through(given, joints.scale)
    speeds, terms = joints.scaling(rows, x, tangents, curvatures)
    accelerated, static = (joints.along(rows, x, 0 * x, a).efforts for a in (tangents, 0 * x))
    constant = terms[-1]
    fractions = np.abs(constant) / joints.effort_limits
    if fractions.max() >= 1:
        sample, actuator = divmod(int(fractions.argmax()), fractions.shape[1])
        raise joints.too_weak(actuator, constant[sample, actuator], rows[sample], x[sample])

    speeds[(steps == 0) | np.roll(steps == 0, 1)] = 0.0
    fill_speeds(PathProblem(joints.effort_limits, steps, speeds, accelerated - static, *terms))
    if speeds.max() > UNLIMITED / 2:
        raise joints.unlimited()

    # Of the two samples at a stop, keep the second. Keep the last sample too, which is at rest.
    moving = np.flatnonzero(steps)
    durations = 2 * steps[moving] / (speeds[moving] + speeds[moving + 1])
    kept, times = np.append(moving, len(x) - 1), np.append(0.0, durations.cumsum())
    s_dot = speeds[kept, None]
    s_ddot = np.append((speeds[moving + 1] - speeds[moving]) / durations, 0.0)[:, None]
    v, a = tangents[kept] * s_dot, tangents[kept] * s_ddot + curvatures[kept] * s_dot**2
    needed, usage = joints.usage(rows[kept], x[kept], v, a)
    bottlenecks = _bottlenecks(joints, usage.reshape(len(kept), -1), times, rows[kept])
    return Timing(float(times[-1]), bottlenecks, times, x[kept], v, a, needed)


def _bottlenecks(
    joints: _JointDemands, usage: Floats, times: Floats, rows: Integers
) -> list[Bottleneck]:
    """List the limits that bind, in order. A step between two limits counts for the first."""
    starts, columns = [0], [usage[0].argmax()]
    for sample in np.flatnonzero(usage[:-1].max(axis=1) > _STILL_BINDS):
        if usage[sample, columns[-1]] < _STILL_BINDS:
            starts.append(int(sample))
            columns.append(usage[sample].argmax())
    return [
        joints.bottleneck(column, times[start : end + 1], rows[start : end + 1])
        for column, start, end in zip(columns, starts, [*starts[1:], len(times) - 1], strict=True)
    ]
