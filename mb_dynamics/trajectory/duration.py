"""`shortest_duration`: the time-optimal motion along a path, within the joints' limits."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from mb_dynamics.compiler.kernel import Kernel
from mb_dynamics.core.arrays import Floats, Integers, checked
from mb_dynamics.dynamics.crossings import require_no_crossing
from mb_dynamics.dynamics.feedforward import efforts_kernel
from mb_dynamics.dynamics.set_points import as_set_points
from mb_dynamics.model.payload import Payloads
from mb_dynamics.solver.robot import Robot
from mb_dynamics.trajectory.demands import LIMITS, PathDemands
from mb_dynamics.trajectory.paths import path_through
from mb_dynamics.trajectory.time_parameterization import UNLIMITED, PathProblem, fill_speeds
from mb_dynamics.trajectory.uniform_scaling import greatest_scaling

_SCANS, _BISECTIONS = 32, 45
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
    if times is None:
        return _time_optimal(kernel, given.loads, x)
    times = checked("times", times, (len(x),))
    require_no_crossing(kernel, kernel.new_state(), times, x, v, a)
    loads = np.broadcast_to(given.loads, (len(x), given.loads.shape[1]))
    factor, row, column = greatest_scaling(kernel, loads.__getitem__, times, x, v, a)
    times, v, a = (times - times[0]) / factor, v * factor, a * factor**2
    options: dict[str, Any] = {"only": ["efforts"], "redistribution": kernel.new_redistribution()}
    efforts = kernel.along(kernel.new_state(), x, v, a, given.loads, **options).outputs["efforts"]
    bottleneck = bottleneck_at(robot, column, times[[row]], np.array([row]))
    return Timing(float(times[-1]), [bottleneck], times, x, v, a, efforts)


def _time_optimal(kernel: Kernel, loads: Floats, given: Floats) -> Timing:
    x, tangents, curvatures, steps, rows = path_through(given, kernel.coordinates.scale)
    path = PathDemands(kernel, loads[rows] if len(loads) > 1 else loads, rows, x)
    speeds, terms = path.scaling(tangents, curvatures)
    inertia = path.powers(0 * x, tangents) - path.powers(0 * x, 0 * x)
    facets, constant = path.facets, terms[-1]
    fractions = facets.usage(constant)
    if fractions.max() >= 1:
        sample, facet = divmod(int(fractions.argmax()), fractions.shape[1])
        raise path.too_weak(sample, facet, constant[sample, facet])

    speeds[(steps == 0) | np.roll(steps == 0, 1)] = 0.0
    fill_speeds(
        PathProblem(steps, speeds, facets.lower, facets.upper, inertia, *terms), _SCANS, _BISECTIONS
    )
    if speeds.max() > UNLIMITED / 2:
        raise path.unlimited()

    # Of the two samples at a stop, keep the second. Keep the last sample too, which is at rest.
    moving = np.flatnonzero(steps)
    durations = 2 * steps[moving] / (speeds[moving] + speeds[moving + 1])
    kept, times = np.append(moving, len(x) - 1), np.append(0.0, durations.cumsum())
    s_dot, s_ddot = speeds[:, None], np.zeros((len(x), 1))
    s_ddot[moving, 0] = (speeds[moving + 1] - speeds[moving]) / durations
    v, a = tangents * s_dot, tangents * s_ddot + curvatures * s_dot**2
    needed, usage = (each[kept] for each in path.usage(v, a))
    bottlenecks = _bottlenecks(kernel.robot, usage.reshape(len(kept), -1), times, rows[kept])
    return Timing(float(times[-1]), bottlenecks, times, x[kept], v[kept], a[kept], needed)


def _bottlenecks(robot: Robot, usage: Floats, times: Floats, rows: Integers) -> list[Bottleneck]:
    """List the limits that bind, in order. A step between two limits counts for the first."""
    starts, columns = [0], [usage[0].argmax()]
    for sample in np.flatnonzero(usage[:-1].max(axis=1) > _STILL_BINDS):
        if usage[sample, columns[-1]] < _STILL_BINDS:
            starts.append(int(sample))
            columns.append(usage[sample].argmax())
    return [
        bottleneck_at(robot, column, times[start : end + 1], rows[start : end + 1])
        for column, start, end in zip(columns, starts, [*starts[1:], len(times) - 1], strict=True)
    ]


def bottleneck_at(robot: Robot, column: int, times: Floats, rows: Integers) -> Bottleneck:
    """Describe a limit that binds. `column` indexes a flattened row of `PathDemands.usage`."""
    names = robot.joint_limits.names
    limit, joint = divmod(int(column), len(names))
    span = float(times[0]), float(times[-1]), range(rows[0], rows[-1] + 1)
    return Bottleneck(names[joint], LIMITS[limit], *span)
