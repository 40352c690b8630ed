"""A reference in time: quintics between knots, and a stop that stays on their path.

Times are whole nanoseconds, so that a motion is as exact after a year as after a second.
A *point* is an array of three rows: position, velocity and acceleration.
"""

from typing import NamedTuple

import numpy as np

from mb_dynamics.core.arrays import Floats, Integers
from mb_dynamics.core.jit import inner, jit
from mb_dynamics.core.records import record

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


class Spline(NamedTuple):
    """Two knots may share a time, where the acceleration or the space changes.

    After the last knot the motion keeps that knot's velocity.
    """

    times: Integers
    spaces: Integers
    knots: Floats
    timing: SplineTiming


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
def sample(motion: Spline, time: int, point: Floats) -> int:
    """Write the motion's point at `time`, and return its space."""
    time, rate, rate_change = progress_at(motion.timing, time)
    time = max(time, motion.times[0])
    knot = knot_before(motion, time)
    elapsed = (time - motion.times[knot]) / SECOND
    start = motion.knots[knot]
    if knot + 1 < motion.timing.count:
        duration = (motion.times[knot + 1] - motion.times[knot]) / SECOND
        quintic(start, motion.knots[knot + 1], duration, elapsed, point)
    else:
        for axis in range(point.shape[1]):
            point[POSITION, axis] = start[POSITION, axis] + start[VELOCITY, axis] * elapsed
            point[VELOCITY, axis] = start[VELOCITY, axis]
            point[ACCELERATION, axis] = 0.0

    for axis in range(point.shape[1]):
        velocity = point[VELOCITY, axis]
        point[VELOCITY, axis] = velocity * rate
        point[ACCELERATION, axis] = point[ACCELERATION, axis] * rate**2 + velocity * rate_change
    return int(motion.spaces[knot])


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
def quintic(start: Floats, end: Floats, duration: float, elapsed: float, point: Floats) -> None:
    """Write a point of the quintic that joins two points."""
    u = elapsed / duration
    for axis in range(point.shape[1]):
        c1 = start[VELOCITY, axis] * duration
        c2 = start[ACCELERATION, axis] * duration**2 / 2
        # The differences, at the end, from the parabola through the start.
        dx = end[POSITION, axis] - start[POSITION, axis] - c1 - c2
        dv = end[VELOCITY, axis] * duration - c1 - 2 * c2
        da = end[ACCELERATION, axis] * duration**2 - 2 * c2
        c3 = 10 * dx - 4 * dv + da / 2
        c4 = -15 * dx + 7 * dv - da
        c5 = 6 * dx - 3 * dv + da / 2
        travel = u * (c1 + u * (c2 + u * (c3 + u * (c4 + u * c5))))
        slope = c1 + u * (2 * c2 + u * (3 * c3 + u * (4 * c4 + u * 5 * c5)))
        curvature = 2 * c2 + u * (6 * c3 + u * (12 * c4 + u * 20 * c5))
        point[POSITION, axis] = start[POSITION, axis] + travel
        point[VELOCITY, axis] = slope / duration
        point[ACCELERATION, axis] = curvature / duration**2


@inner
def extrapolate(start: Floats, elapsed: float, point: Floats) -> None:
    """Write the point `elapsed` seconds after `start`, at constant acceleration."""
    for axis in range(point.shape[1]):
        velocity, acceleration = start[VELOCITY, axis], start[ACCELERATION, axis]
        travel = elapsed * (velocity + elapsed * acceleration / 2)
        point[POSITION, axis] = start[POSITION, axis] + travel
        point[VELOCITY, axis] = velocity + elapsed * acceleration
        point[ACCELERATION, axis] = acceleration


@inner
def rest_time(motion: Spline) -> int:
    """Return the time from which the motion stands still."""
    timing = motion.timing
    last = timing.count - 1
    rest = int(motion.times[last]) if last else -NEVER
    for velocity in motion.knots[last, VELOCITY]:
        if velocity != 0:
            rest = NEVER
    if timing.stop_start < rest:
        rest = timing.stop_start + timing.stop_duration
    return rest + timing.delay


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
