"""A reference in time: quintics between knots, and a stop that stays on their path.

Times are whole nanoseconds, so that a motion is as exact after a year as after a second.
A *point* is an array of three rows: position, velocity and acceleration.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mb_dynamics.core.arrays import Floats, Integers
from mb_dynamics.core.jit import inner, jit
from mb_dynamics.core.records import record, records

SECOND = 1_000_000_000
NEVER = 2**62
#: A time that is not known yet.
UNKNOWN = -NEVER

_LONGEST_WAIT = 3600 * SECOND

POSITION, VELOCITY, ACCELERATION = range(3)
#: What a point's columns are: the actuators, or the task coordinates.
ACTUATOR_SPACE, TASK_SPACE = range(2)


class SplineTiming:
    #: How many of the knots are in use.
    count: int
    #: How much later than their times the knots are passed.
    delay: int
    #: When, in the knots' time, progress along the path starts to slow down; else NEVER.
    stop_start: int
    stop_duration: int


class FrameLink:
    """A moving frame that a motion follows. Its travel is a spline of three knots."""

    #: The time of the first knot, and the interval between knots, which is 0 for an unused link.
    start: int
    interval: int
    #: Which measured frame keeps it up to date, or NO_SOURCE, and until when the motion needs that.
    source: int
    until: int


NO_SOURCE = -1


class Spline(NamedTuple):
    """Two knots may share a time, where the acceleration or the space changes.

    After the last knot the motion keeps that knot's velocity. With `links`, the last columns of the
    knots are their weights: each link's travel times its weight adds to the motion.
    """

    times: Integers
    spaces: Integers
    knots: Floats
    timing: SplineTiming
    links: Sequence[FrameLink]
    #: The knots of each link's travel, as (links, 3, 3, coordinates).
    travels: Floats


_NO_LINKS = records(FrameLink, 0), np.zeros((0, 3, 3, 0))


def without_links(motion: Spline) -> Spline:
    """Return the motion relative to its frames, whose weights are then plain columns."""
    return Spline(*motion[:4], *_NO_LINKS)


def require_near(stamp: int, now: int) -> None:
    """Refuse a stamp far in the future. It comes from another clock, and would never be reached."""
    if now != UNKNOWN and stamp - now > _LONGEST_WAIT:
        raise ValueError(
            f"it is stamped {(stamp - now) / SECOND:.6g} s ahead, more than an hour; "
            "check the clocks and use_sim_time"
        )


def spline_through(times: Integers, knots: Floats, spaces: Integers | int) -> Spline:
    return Spline(
        np.array(times, dtype=np.int64),
        np.full(len(times), spaces, dtype=np.int64),
        np.array(knots, dtype=np.float64, order="C"),
        record(SplineTiming, count=len(times), stop_start=NEVER),
        *_NO_LINKS,
    )


@inner
def progress_at(timing: SplineTiming, time: int) -> tuple[int, float, float]:
    """Return the knots' time that a motion has reached, and its first two derivatives."""
    time -= timing.delay
    if time <= timing.stop_start:
        return time, 1.0, 0.0
    u = min((time - timing.stop_start) / timing.stop_duration, 1.0)
    return (
        timing.stop_start + int(timing.stop_duration * (u - u**3 + u**4 / 2)),
        1 - u**2 * (3 - 2 * u),
        -6 * u * (1 - u) * SECOND / timing.stop_duration,
    )


@inner
def reached_at(timing: SplineTiming, time: int) -> int:
    """Return when the motion would have been where it is at `time`, had it not slowed down."""
    return progress_at(timing, time)[0] + timing.delay


@inner
def sample(motion: Spline, time: int, point: Floats) -> int:
    """Write the motion's point at `time`, with as many columns as it has. Return its space."""
    time, rate, rate_change = progress_at(motion.timing, time)
    time = max(time, motion.times[0])
    knot = knot_before(motion, time)
    for axis in range(point.shape[1]):
        x, v, a = column_at(motion, knot, time, axis)
        point[POSITION, axis], point[VELOCITY, axis], point[ACCELERATION, axis] = x, v, a
    for index in range(len(motion.links)):
        if motion.links[index].interval:
            _add_travel(motion, knot, time, index, point)
    for axis in range(point.shape[1]):
        velocity = point[VELOCITY, axis]
        point[VELOCITY, axis] = velocity * rate
        point[ACCELERATION, axis] = point[ACCELERATION, axis] * rate**2 + velocity * rate_change
    return int(motion.spaces[knot])


@inner
def column_at(motion: Spline, knot: int, time: int, column: int) -> tuple[float, float, float]:
    """Return one column's value and rates, at a time of the knots that follows this knot."""
    duration = motion.times[knot + 1] - motion.times[knot] if knot + 1 < motion.timing.count else 0
    return _interpolate(motion.knots, knot, column, duration, time - motion.times[knot])


@inner
def travel_at(motion: Spline, index: int, time: int, axis: int) -> tuple[float, float, float]:
    """Return how far a linked frame has travelled along one axis, and the rates of that."""
    link = motion.links[index]
    knot = min(max((time - link.start) // link.interval, 0), 2)
    elapsed = time - link.start - knot * link.interval
    duration = link.interval if knot < 2 and elapsed >= 0 else 0
    return _interpolate(motion.travels[index], knot, axis, duration, elapsed)


@inner
def _add_travel(motion: Spline, knot: int, time: int, index: int, point: Floats) -> None:
    column = motion.knots.shape[2] - len(motion.links) + index
    weight, slope, bend = column_at(motion, knot, time, column)
    for axis in range(motion.travels.shape[3]):
        x, v, a = travel_at(motion, index, time, axis)
        point[POSITION, axis] += weight * x
        point[VELOCITY, axis] += weight * v + slope * x
        point[ACCELERATION, axis] += weight * a + 2 * slope * v + bend * x
    for order in range(3 if column < point.shape[1] else 0):
        point[order, column] = 0.0


@jit
def sample_all(motion: Spline, times: Integers, points: Floats, spaces: Integers) -> None:
    for row in range(len(times)):
        spaces[row] = sample(motion, times[row], points[row])


@inner
def knot_before(motion: Spline, time: int) -> int:
    """Return the last knot at or before `time`, or else the first, by binary search."""
    low, high = 0, motion.timing.count
    while high - low > 1:
        middle = (low + high) // 2
        if motion.times[middle] <= time:
            low = middle
        else:
            high = middle
    return low


@inner
def _interpolate(
    knots: Floats, knot: int, axis: int, span: int, since: int
) -> tuple[float, float, float]:
    """Evaluate the quintic to the next knot, `span` later. If that is 0, keep the velocity."""
    position, velocity = knots[knot, POSITION, axis], knots[knot, VELOCITY, axis]
    duration, elapsed = span / SECOND, since / SECOND
    if not span:
        return position + velocity * elapsed, velocity, 0.0
    u = elapsed / duration
    c1 = velocity * duration
    c2 = knots[knot, ACCELERATION, axis] * duration**2 / 2
    # The differences, at the end, from the parabola through the start.
    dx = knots[knot + 1, POSITION, axis] - position - c1 - c2
    dv = knots[knot + 1, VELOCITY, axis] * duration - c1 - 2 * c2
    da = knots[knot + 1, ACCELERATION, axis] * duration**2 - 2 * c2
    c3 = 10 * dx - 4 * dv + da / 2
    c4 = -15 * dx + 7 * dv - da
    c5 = 6 * dx - 3 * dv + da / 2
    travel = u * (c1 + u * (c2 + u * (c3 + u * (c4 + u * c5))))
    slope = c1 + u * (2 * c2 + u * (3 * c3 + u * (4 * c4 + u * 5 * c5)))
    curvature = 2 * c2 + u * (6 * c3 + u * (12 * c4 + u * 20 * c5))
    return position + travel, slope / duration, curvature / duration**2


@inner
def extrapolate(start: Floats, elapsed: float, point: Floats) -> None:
    """Write the point `elapsed` seconds after `start`, at constant acceleration."""
    for axis in range(min(start.shape[1], point.shape[1])):
        velocity, acceleration = start[VELOCITY, axis], start[ACCELERATION, axis]
        travel = elapsed * (velocity + elapsed * acceleration / 2)
        point[POSITION, axis] = start[POSITION, axis] + travel
        point[VELOCITY, axis] = velocity + elapsed * acceleration
        point[ACCELERATION, axis] = acceleration


@inner
def coast(start: Floats, seconds: float, point: Floats) -> None:
    """Write the point after `start` at which its acceleration has fallen linearly to zero."""
    for axis in range(point.shape[1]):
        velocity, gain = start[VELOCITY, axis], start[ACCELERATION, axis] * seconds
        point[POSITION, axis] = start[POSITION, axis] + (velocity + gain / 3) * seconds
        point[VELOCITY, axis], point[ACCELERATION, axis] = velocity + gain / 2, 0.0


@inner
def rest_time(motion: Spline) -> int:
    """Return the time from which the motion stands still."""
    timing = motion.timing
    last = timing.count - 1
    rest = int(motion.times[last]) if last else -NEVER
    for velocity in motion.knots[last, VELOCITY]:
        if velocity != 0:
            rest = NEVER
    for link in motion.links:
        if link.until == NEVER:
            rest = NEVER
    if timing.stop_start < rest:
        rest = timing.stop_start + timing.stop_duration
    return int(rest + timing.delay)


@inner
def restart(motion: Spline, count: int) -> None:
    """Use the first `count` knots, on time and without a stop."""
    timing = motion.timing
    timing.count = count
    timing.delay = 0
    timing.stop_start = NEVER
    timing.stop_duration = 0


@inner
def hold(motion: Spline, space: int, position: Floats) -> None:
    """Make the motion stand at `position` for ever."""
    for axis in range(len(position)):
        motion.knots[0, POSITION, axis] = position[axis]
    for axis in range(motion.knots.shape[2]):
        motion.knots[0, VELOCITY, axis] = motion.knots[0, ACCELERATION, axis] = 0.0
    motion.times[0] = 0
    motion.spaces[0] = space
    restart(motion, 1)
