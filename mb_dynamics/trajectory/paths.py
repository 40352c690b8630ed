"""A smooth path through rows of coordinates, sampled finely enough to be timed.

Between close rows, rounding would pass for curvature and slow the robot down. So a spline goes
through only as many rows as bring it within their rounding of all.
"""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mb_dynamics.core.arrays import Floats, Integers

_STEPS = 4000
_LEAST_STEPS_OF_A_LEG = 200
# Rows that are closer, as a share of the path's size, count as one.
_CLOSEST = 1e-4
_RIGHT_ANGLE = 1e-9
# Of the way between two rows: so far the spline may always bend away from it.
_HARMLESS_BULGE = 0.05
# Fewer rows are waypoints that somebody chose, and exact however few their digits.
_LEAST_ROUNDED_ROWS = 50
# Free of units. The finest is about that of single precision.
_FINEST_ROUNDING, _COARSEST_ROUNDING = 1e-7, 2e-4


class Path(NamedTuple):
    """Samples over a parameter s. At a stop there are two: one ends a leg, one begins the next."""

    x: Floats
    #: dx/ds and d²x/ds².
    tangents: Floats
    curvatures: Floats
    #: To the next sample; 0 at the end of a leg.
    steps: Floats
    #: The last of the given rows that each has passed.
    rows: Integers


def path_through(x: Floats, scale: Floats) -> Path:
    """Cubic splines over the chord length, between stops. `scale` frees `x` of units.

    A row is a stop if it is repeated, or if the rows turn by a right angle or more there.
    """
    points = x / scale
    if not np.diff(points, axis=0).any():
        raise ValueError("the path has no length: x must have at least two different rows")
    rounding = 0.0
    if len(x) >= _LEAST_ROUNDED_ROWS:
        rounding = np.clip(_last_digit(x) / scale.min(), _FINEST_ROUNDING, _COARSEST_ROUNDING)
    rows, is_stop = _distinct_rows(points, rounding)
    step = _chords(points[rows]).sum() / _STEPS
    legs = []
    for first, last in pairwise(np.flatnonzero(is_stop)):
        own = rows[first : last + 1]
        places = np.append(0.0, _chords(points[own]).cumsum())
        spline = _spline(places, points[own], rounding)
        _refuse_detours(spline, places, points[own], own)
        counts = np.ceil(np.diff(spline.x) / min(step, places[-1] / _LEAST_STEPS_OF_A_LEG))
        s = np.interp(np.arange(counts.sum() + 1), np.append(0, counts.cumsum()), spline.x)
        passed = own[np.searchsorted(places, s, side="right") - 1]
        derivatives = (spline(s, order) * scale for order in range(3))
        legs.append((*derivatives, np.append(np.diff(s), 0.0), passed))
    return Path(*map(np.concatenate, zip(*legs, strict=True)))


def _refuse_detours(spline: Any, places: Floats, points: Floats, rows: Integers) -> None:
    """A tight bend beside a long way makes a spline swing out, along a path that nobody meant."""
    chords, shares = np.diff(places), np.array([0.25, 0.5, 0.75])[:, None]
    straight = points[:-1] + shares[..., None] * np.diff(points, axis=0)
    bulges = np.linalg.norm(spline(places[:-1] + shares * chords) - straight, axis=2).max(axis=0)
    beside = np.minimum(np.append(np.inf, chords[:-1]), np.append(chords[1:], np.inf))
    for way in np.flatnonzero(bulges > np.maximum(beside, _HARMLESS_BULGE * chords))[:1]:
        raise ValueError(
            f"between rows {rows[way]} and {rows[way + 1]} a smooth path swings out by "
            f"{bulges[way] / chords[way]:.0%} of their distance, since the rows beside them are "
            "much closer; give rows in between, or repeat a row to stop there"
        )


def _chords(points: Floats) -> Floats:
    return np.asarray(np.linalg.norm(np.diff(points, axis=0), axis=1))


def _last_digit(x: Floats) -> float:
    """The worth of the last decimal that most values have; 0 if they have all digits."""
    values = x[1:][x[1:] != x[:-1]]
    for decimals in range(12):
        if (np.round(values, decimals) == values).mean() > 0.75:
            return 10.0**-decimals
    return 0.0


def _distinct_rows(points: Floats, rounding: float) -> tuple[Integers, NDArray[np.bool_]]:
    """The rows that are far enough apart to show a direction, and which of them are stops."""
    chords, extent = _chords(points), float(np.linalg.norm(np.ptp(points, axis=0)))
    closest = min(max(_CLOSEST * min(chords.sum(), 10 * extent), 10 * rounding), extent / 100)
    rests = _rests(chords, rounding)
    rows, stops = [0], [True]
    for row in range(1, len(points)):
        if np.linalg.norm(points[row] - points[rows[-1]]) >= closest:
            rows.append(row)
            stops.append(rests[row])
        elif rests[row] and (len(rows) > 1 or (points[row] == points[0]).all()):
            # So a leg starts from the last row of a pause, and has that row's load.
            rows[-1], stops[-1] = row, True
    ways = np.diff(points[rows], axis=0) / _chords(points[rows])[:, None]
    is_stop = np.array(stops)
    is_stop[1:-1] |= (ways[1:] * ways[:-1]).sum(axis=1) < _RIGHT_ANGLE
    return np.array(rows), is_stop


def _rests(chords: Floats, rounding: float) -> NDArray[np.bool_]:
    """The last row, and that of each pause. Rows that creep repeat by rounding, but briefly."""
    rests = np.append(np.zeros(len(chords), dtype=bool), True)
    around = np.concatenate([[np.inf], chords, [np.inf]])
    firsts, lasts = np.flatnonzero(np.diff(around == 0)).reshape(-1, 2).T
    is_abrupt = np.minimum(around[firsts], around[lasts + 1]) > 3 * rounding
    rests[lasts[is_abrupt | (lasts - firsts >= max(10, len(chords) / 100))]] = True
    return rests


def _spline(places: Floats, points: Floats, rounding: float) -> Any:
    """A piece is halved while it misses one of its points, sideways, by more than rounding can."""
    from scipy.interpolate import CubicSpline  # slow to import

    knots = np.array([0, len(places) - 1]) if rounding else np.arange(len(places))
    while True:
        spline = CubicSpline(places[knots], points[knots])
        misses, ways = spline(places) - points, spline(places, 1)
        along = (misses * ways).sum(axis=1) / np.maximum((ways**2).sum(axis=1), 0.25)
        sideways = np.abs(misses - along[:, None] * ways).max(axis=1)
        is_missed = np.maximum(sideways, np.abs(along) / 10) > 1.5 * rounding
        missed = np.setdiff1d(np.flatnonzero(is_missed), knots)
        if not len(missed):
            return spline
        after = np.searchsorted(knots, missed)
        knots = np.union1d(knots, (knots[after - 1] + knots[after]) // 2)
