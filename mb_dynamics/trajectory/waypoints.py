"""Turns a user's waypoints into a motion that takes over from the present one without a jump."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from mb_dynamics.core.arrays import Floats, Integers
from mb_dynamics.trajectory.spline import (
    ACCELERATION,
    NEVER,
    POSITION,
    SECOND,
    TASK_SPACE,
    VELOCITY,
    Spline,
    knot_before,
    rest_time,
    sample_all,
    spline_through,
    without_links,
)

#: A small mismatch at the start of a trajectory fades out over this time.
BLEND_TIME = SECOND // 10

_FIELDS = ("positions", "velocities", "accelerations")
_AT_REST = 1e-6
# Between knots that are closer, rounding in the positions shows in the acceleration.
_SHORTEST_PIECE = SECOND // 100_000
# Times are rounded to nanoseconds, which shifts a point by v · 1 ns and the acceleration between
# points h apart by about 6 v · 1 ns / h². So denser points than this are thinned out.
_DENSEST = SECOND * 9 // 10_000
#: How far a point that is left out may lie from the motion, in metres or radians.
_MAX_DEVIATION = 1e-4


@dataclass(frozen=True, eq=False)
class Waypoints:
    """A trajectory as it is sent. Raises ValueError unless it is well formed."""

    names: Sequence[str]
    #: Nanoseconds from the start.
    times: Integers
    #: Shape (points, 3, names); zero where not given.
    points: Floats
    #: How many rows of each point are given: 1 for positions only, up to 3.
    given: int = 3

    def __post_init__(self) -> None:
        for index, order, axis in np.argwhere(~np.isfinite(self.points))[:1]:
            value = self.points[index, order, axis]
            raise ValueError(f"point {index}: {_FIELDS[order]} of {self.names[axis]} is {value}")
        if self.times[0] < 0:
            raise ValueError("point 0: time_from_start is negative")
        for index in np.flatnonzero(np.diff(self.times) <= 0)[:1] + 1:
            raise ValueError(f"point {index}: time_from_start is not later than the point before")
        for axis in np.flatnonzero(np.abs(self.points[-1, VELOCITY]) > _AT_REST)[:1]:
            raise ValueError(
                f"point {len(self.times) - 1}: the last point must be at rest, but "
                f"{self.names[axis]} has velocity {self.points[-1, VELOCITY, axis]:.6g}"
            )

    def at(self, times: Integers) -> Floats:
        """Return the points at these times, for a robot that starts at the first waypoint."""
        motion = interpolated(self.times, self.points, self.given, TASK_SPACE)
        return sampled(motion, times).knots

    def evenly(self, count: int) -> Floats:
        """Return `count` points, evenly spaced in time from the first waypoint to the last."""
        return self.at(np.linspace(self.times[0], self.times[-1], count).astype(np.int64))

    def lasting(self, duration: int) -> "Waypoints":
        """Return the same path, scaled in time so that its last point is at `duration`."""
        factor = duration / self.times[-1]
        times = np.rint(self.times * factor).astype(np.int64)
        return replace(self, times=times, points=self.points / factor ** np.arange(3)[:, None])

    def points_in(self, names: Sequence[str], width: int) -> Floats:
        """Return the points with their columns in the order of `names`, padded to `width`."""
        points = np.zeros((len(self.times), 3, width))
        points[:, :, : len(names)] = self.points[:, :, [self.names.index(name) for name in names]]
        points[-1, VELOCITY] = 0
        return points

    def place_of(self, time: int) -> str:
        """Name the waypoints around a time from the start."""
        after = int(np.searchsorted(self.times, time - 1))
        if after == len(self.times):
            return f"after point {after - 1}"
        if abs(self.times[after] - time) <= 1:
            return f"at point {after}"
        return f"between points {after - 1} and {after}" if after else "on the way to point 0"


def sampled(motion: Spline, times: Sequence[int] | Integers) -> Spline:
    """Return the motion with knots at these times only."""
    result = spline_through(np.asarray(times), np.zeros((len(times), *motion.knots.shape[1:])), 0)
    sample_all(motion, result.times, result.knots, result.spaces)
    return result


def interpolated(times: Integers, points: Floats, given: int, space: int, first: int = 0) -> Spline:
    """Return a motion through the points that ends at rest. The first must have all its rates.

    Raise ValueError if a dense point lies off the motion. Its message counts points from `first`.
    """
    kept = _thinned(times)
    motion = _through(times[kept], points[kept], given, space)
    errors = np.abs(sampled(motion, times[~kept]).knots - points[~kept])[:, POSITION]
    if errors.max(initial=0.0) > _MAX_DEVIATION:
        worst = np.flatnonzero(~kept)[errors.max(axis=1).argmax()]
        raise ValueError(
            f"point {first + worst}: it is {errors.max():.3g} off the smooth motion through its "
            "neighbours, which are less than a millisecond away"
        )
    return motion


def _thinned(times: Integers) -> NDArray[np.bool_]:
    """Mark the points to keep: the ends of each dense run, and a sparse choice between them."""
    kept, dense = np.ones(len(times), dtype=bool), np.diff(times) < _DENSEST
    kept[1:-1] = ~(dense[1:] & dense[:-1])
    for start, end in np.flatnonzero(np.diff(dense, prepend=False, append=False)).reshape(-1, 2):
        row = int(np.searchsorted(times, times[start] + _DENSEST))
        while row < end and times[end] - times[row] >= _DENSEST:
            kept[row], row = True, int(np.searchsorted(times, times[row] + _DENSEST))
    return kept


def _through(times: Integers, knots: Floats, given: int, space: int) -> Spline:
    seconds = (times - times[0]) / SECOND
    if given == 1:
        _add_least_jerk_rates(seconds, knots)
    elif given == 2:
        _add_cubic_accelerations(seconds, knots)
    rest = knots[-1:].copy()
    rest[0, VELOCITY:] = 0
    return spline_through(np.append(times, times[-1]), np.concatenate([knots, rest]), space)


def entered(motion: Spline, time: int, point: Floats, ramp: int) -> Spline:
    """Return the motion from `time` on, blended in from `point`.

    If that is moving, its acceleration is blended too, but within `ramp`, to stay near the path.
    """
    motion = _blended(motion, time, point, BLEND_TIME, slice(ACCELERATION))
    if point[VELOCITY:].any():
        motion = _blended(motion, time, point, ramp, slice(ACCELERATION, None))
    return motion


def _blended(motion: Spline, time: int, point: Floats, duration: int, orders: slice) -> Spline:
    blend_end = time + duration
    for close in motion.times[np.abs(motion.times - blend_end) < _SHORTEST_PIECE][:1]:
        blend_end = close
    own = sampled(motion, [time, blend_end])
    during = (motion.times > time + _SHORTEST_PIECE) & (motion.times <= blend_end)
    after = motion.times > blend_end
    times = np.concatenate([[time], motion.times[during], [blend_end], motion.times[after]])
    knots = np.vstack([own.knots[:1], motion.knots[during], own.knots[1:], motion.knots[after]])
    mismatch = np.zeros_like(own.knots)
    mismatch[0, orders] = (point - own.knots[0])[orders]
    knots += sampled(spline_through(own.times, mismatch, 0), times).knots
    return spline_through(times, knots, int(motion.spaces[0]))


def spliced(old: Spline, new: Spline, now: int, step: int) -> Spline:
    """Return a motion that follows `old` from `now` until `new` starts, and then `new`.

    It has the links of `new`, which must include any that `old` needs.
    """
    start = int(new.times[0])
    rest = rest_time(old)
    if rest <= now:
        before = sampled(old, [now, start])
    elif old.timing.stop_start != NEVER:
        # A stop is no quintic, so it is followed in short steps.
        end = min(rest, start)
        before = sampled(old, np.unique([*range(now, end, step), end, start]))
        if len(set(before.spaces)) > 1:
            raise ValueError("the robot is braking through a change of coordinates; send it again")
    else:
        kept = slice(knot_before(old, now), knot_before(old, start) + 1)
        passed = spline_through(old.times[kept], old.knots[kept], old.spaces[kept])
        before = _joined(passed, sampled(without_links(old), [start]))
    return _joined(before, new)._replace(links=new.links, travels=new.travels)


def _joined(first: Spline, second: Spline) -> Spline:
    times, spaces = np.append(first.times, second.times), np.append(first.spaces, second.spaces)
    return spline_through(times, np.concatenate([first.knots, second.knots]), spaces)


def _add_least_jerk_rates(seconds: Floats, knots: Floats) -> None:
    """Fill in the rates of the minimum-jerk spline. It comes to rest at a repeated position."""
    from scipy.interpolate import make_interp_spline  # slow to import

    repeats = np.flatnonzero((knots[1:, POSITION] == knots[:-1, POSITION]).all(axis=1))
    rests = np.unique([0, *repeats, *(repeats + 1), len(knots) - 1])
    for first, last in pairwise(rests):
        if last - first > 1:
            ends = [[(order, knots[end, order]) for order in (1, 2)] for end in (first, last)]
            leg, inner = slice(first, last + 1), slice(first + 1, last)
            spline = make_interp_spline(seconds[leg], knots[leg, POSITION], k=5, bc_type=ends)
            knots[inner, VELOCITY] = spline(seconds[inner], 1)
            knots[inner, ACCELERATION] = spline(seconds[inner], 2)


def _add_cubic_accelerations(seconds: Floats, knots: Floats) -> None:
    """Fill in a weighted mean of the adjacent cubics' accelerations, or 0 beside a standstill."""
    durations = np.diff(seconds)[:, None]
    slopes = np.diff(knots[:, POSITION], axis=0) / durations
    first, last = knots[:-1, VELOCITY], knots[1:, VELOCITY]
    leaving = ((6 * slopes - 4 * first - 2 * last) / durations)[1:]
    arriving = ((2 * first + 4 * last - 6 * slopes) / durations)[:-1]
    weight = durations[1:] / (durations[1:] + durations[:-1])
    still = (slopes == 0) & (first == 0) & (last == 0)
    blend = weight * arriving + (1 - weight) * leaving
    knots[1:-1, ACCELERATION] = np.where(still[1:] | still[:-1], 0.0, blend)
