"""The moving average that turns a time-optimal motion into one whose efforts ramp.

The motion is sampled every `step`. The means of `count` samples are the control points of a cubic
B-spline. Each of its velocities and accelerations is thus a weighted mean of the motion's own, and
the acceleration takes `count` steps for any jump.
"""

from math import ceil
from typing import NamedTuple

import numpy as np

from mb_dynamics.core.arrays import Floats, Integers
from mb_dynamics.core.jit import jit
from mb_dynamics.planning.polyline import Polyline
from mb_dynamics.trajectory.spline import (
    ACCELERATION,
    POSITION,
    SECOND,
    TASK_SPACE,
    VELOCITY,
    Spline,
    spline_through,
)

# A moving goal is reached this many steps after the last whole step, give or take a half.
_LAST_STEP = 1.0


class Window(NamedTuple):
    #: In nanoseconds.
    step: int
    count: int  # type: ignore[assignment]

    @classmethod
    def of(cls, ramp: float, longest_step: float) -> "Window":
        """Return the window that spreads a jump over at least `ramp` seconds."""
        count = ceil(ramp / longest_step)
        return cls(ceil((ramp / count if count > 1 else longest_step) * SECOND), count)

    @property
    def seconds(self) -> float:
        return self.step / SECOND

    @property
    def width(self) -> float:
        """The seconds of the motion on which one knot depends. The result lags by half of it."""
        return (self.count + 1) * self.seconds

    def before(self, start: Floats) -> Floats:
        """Return the state in which the motion must start, so that the result starts in `start`."""
        lag, variance = self.width / 2, self.seconds**2 * (self.count**2 + 3) / 12
        return np.asarray(
            np.array([[1, lag, (lag**2 - variance) / 2], [0, 1, lag], [0, 0, 1]]) @ start
        )

    def ending(self, goal: Floats, velocity: Floats) -> Floats:
        """Return where the motion must end, so that the result has time to reach this velocity."""
        return goal - velocity * (self.width / 2 + (_LAST_STEP + 0.5) * self.seconds)


@jit
def flatten_peaks(steps: Floats, speeds: Floats, seconds: float) -> None:
    """Cruise for this long at each peak of the speed. That halves the jump that must be spread."""
    for peak in range(1, len(speeds) - 1):
        first, last, length, level = peak, peak, 0.0, speeds[peak]
        while length < level * seconds and first > 0 and last < len(speeds) - 1:
            before, after = speeds[first - 1], speeds[last + 1]
            if not 0 < max(before, after) <= level:
                break
            if before > after:
                first, length, level = first - 1, length + steps[first - 1], before
            else:
                last, length, level = last + 1, length + steps[last], after
        speeds[first : last + 1] = level


def arrival_times(path: Polyline, speeds: Floats, window: Window) -> Floats:
    """Return each sample's time. The motion waits at a stop, or the average would cut it."""
    times = np.empty(len(speeds))
    _fill_times(path.steps, speeds, path.stops, window.width + window.seconds, times)
    return times


def smoothed(
    path: Polyline, speeds: Floats, times: Floats, window: Window, start: Floats, end: Floats
) -> Spline:
    """Return the average of the motion along `path`, from the point `start` to the point `end`."""
    step, count, is_moving = window.seconds, window.count, bool(end[VELOCITY].any())
    steps = ceil(times[-1] / step)
    samples = np.empty((steps + 2 * count + 3, start.shape[1]))
    knots = np.empty((steps + count + 2 + is_moving, *start.shape))
    outside = window.before(start), window.ending(end[POSITION], end[VELOCITY]), end[VELOCITY]
    _fill_samples(*path[:3], speeds, times, *outside, step, count + 1, samples)
    _fill_knots(samples, step, count, knots[: steps + count + 2])
    knots[0], knots[-1] = start, end
    instants = np.arange(len(knots)) * window.step
    if is_moving:
        instants[-1] += round((times[-1] - (steps + 0.5 - _LAST_STEP) * step) * SECOND)
    return spline_through(instants, knots, TASK_SPACE)


@jit
def _fill_times(
    steps: Floats, speeds: Floats, stops: Integers, dwell: float, times: Floats
) -> None:
    times[0], passed = 0.0, 0
    for sample in range(len(steps) - 1):
        duration = 2 * steps[sample] / (speeds[sample] + speeds[sample + 1]) if steps[sample] else 0
        if passed < len(stops) and stops[passed] == sample:
            duration, passed = dwell, passed + 1
        times[sample + 1] = times[sample] + duration


@jit
def _fill_samples(
    x: Floats,
    tangents: Floats,
    curvatures: Floats,
    speeds: Floats,
    times: Floats,
    start: Floats,
    end: Floats,
    end_velocity: Floats,
    step: float,
    earlier: int,
    samples: Floats,
) -> None:
    """Sample the motion from `earlier` steps before its start. Outside, it is extrapolated."""
    at = 0
    for row in range(len(samples)):
        time = (row - earlier) * step
        while at + 2 < len(times) and times[at + 1] <= time:
            at += 1
        elapsed = time - times[at]
        gain = (speeds[at + 1] - speeds[at]) / (times[at + 1] - times[at])
        s = elapsed * (speeds[at] + gain * elapsed / 2)
        for column in range(samples.shape[1]):
            if time <= 0:
                rate = start[VELOCITY, column] + time * start[ACCELERATION, column] / 2
                value = start[POSITION, column] + time * rate
            elif time >= times[-1]:
                value = end[column] + (time - times[-1]) * end_velocity[column]
            else:
                value = x[at, column] + s * (tangents[at, column] + s * curvatures[at, column] / 2)
            samples[row, column] = value


@jit
def _fill_knots(samples: Floats, step: float, count: int, knots: Floats) -> None:
    for row in range(len(knots)):
        for column in range(samples.shape[1]):
            z = samples[row : row + count + 2, column]
            # Differences keep a constant exact.
            total, leaving, entering = 0.0, z[1] - z[0], z[count + 1] - z[count]
            for index in range(2, count + 1):
                total += z[index] - z[1]
            change = entering - leaving
            knots[row, POSITION, column] = z[1] + (total + change / 6) / count
            travel = z[count] - z[1] + (entering + leaving) / 2
            knots[row, VELOCITY, column] = travel / (count * step)
            knots[row, ACCELERATION, column] = change / (count * step**2)
