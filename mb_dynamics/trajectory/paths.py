"""Fits a smooth path through rows of coordinates, and samples it for time parameterization.

Between close rows, rounding errors would look like curvature and slow the robot down. So the spline
has only as many knots as it needs to pass every row within the rounding.
"""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mb_dynamics.core.arrays import Floats, Integers

_STEPS = 4000
_LEAST_STEPS_OF_A_LEG = 200
# Rows that are closer than this fraction of the path's size count as one.
_CLOSEST = 1e-4
_RIGHT_ANGLE = 1e-9
# The spline may always deviate from a chord by this fraction of the chord's length.
_ALLOWED_DEVIATION = 0.05
# Fewer rows than this are taken as chosen waypoints, which are exact however few their digits.
_LEAST_ROUNDED_ROWS = 50
# These are dimensionless. The finest is about that of single precision.
_FINEST_ROUNDING, _COARSEST_ROUNDING = 1e-7, 2e-4


class Path(NamedTuple):
    """Samples over a path parameter s. A stop has two: one ends a leg, and one begins the next."""

    x: Floats
    #: dx/ds and d²x/ds².
    tangents: Floats
    curvatures: Floats
    #: The step in s to the next sample. It is 0 at the end of a leg.
    steps: Floats
    #: The last of the given rows that each has passed.
    rows: Integers


def path_through(x: Floats, scale: Floats) -> Path:
    """Fit cubic splines over the chord length, between stops. `scale` makes `x` dimensionless.

    A row is a stop if it is repeated, or if the path turns by a right angle or more there.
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
        lengths = np.append(0.0, _chords(points[own]).cumsum())
        spline = _spline(lengths, points[own], rounding)
        _refuse_overshoot(spline, lengths, points[own], own)
        counts = np.ceil(np.diff(spline.x) / min(step, lengths[-1] / _LEAST_STEPS_OF_A_LEG))
        s = np.interp(np.arange(counts.sum() + 1), np.append(0, counts.cumsum()), spline.x)
        passed = own[np.searchsorted(lengths, s, side="right") - 1]
        derivatives = (spline(s, order) * scale for order in range(3))
        legs.append((*derivatives, np.append(np.diff(s), 0.0), passed))
    return Path(*map(np.concatenate, zip(*legs, strict=True)))


def _refuse_overshoot(spline: Any, lengths: Floats, points: Floats, rows: Integers) -> None:
    """Raise if the spline overshoots, as it does where a tight bend adjoins a long chord."""
    chords, fractions = np.diff(lengths), np.array([0.25, 0.5, 0.75])[:, None]
    straight = points[:-1] + fractions[..., None] * np.diff(points, axis=0)
    deviation = np.linalg.norm(spline(lengths[:-1] + fractions * chords) - straight, axis=2).max(
        axis=0
    )
    beside = np.minimum(np.append(np.inf, chords[:-1]), np.append(chords[1:], np.inf))
    for chord in np.flatnonzero(deviation > np.maximum(beside, _ALLOWED_DEVIATION * chords))[:1]:
        raise ValueError(
            f"between rows {rows[chord]} and {rows[chord + 1]} a smooth path swings out by "
            f"{deviation[chord] / chords[chord]:.0%} of their distance, since the rows beside them "
            "are much closer; give rows in between, or repeat a row to stop there"
        )


def _chords(points: Floats) -> Floats:
    return np.asarray(np.linalg.norm(np.diff(points, axis=0), axis=1))


def _last_digit(x: Floats) -> float:
    """Return the unit of the last decimal that most values have, or 0 if they are not rounded."""
    values = x[1:][x[1:] != x[:-1]]
    for decimals in range(12):
        if (np.round(values, decimals) == values).mean() > 0.75:
            return 10.0**-decimals
    return 0.0


def _distinct_rows(points: Floats, rounding: float) -> tuple[Integers, NDArray[np.bool_]]:
    """Return the rows that are far enough apart to show a direction, and a mask of the stops."""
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
    tangents = np.diff(points[rows], axis=0) / _chords(points[rows])[:, None]
    is_stop = np.array(stops)
    is_stop[1:-1] |= (tangents[1:] * tangents[:-1]).sum(axis=1) < _RIGHT_ANGLE
    return np.array(rows), is_stop


def _rests(chords: Floats, rounding: float) -> NDArray[np.bool_]:
    """Mark the last row, and the last of each pause. Slow rows repeat by rounding, but briefly."""
    rests = np.append(np.zeros(len(chords), dtype=bool), True)
    around = np.concatenate([[np.inf], chords, [np.inf]])
    firsts, lasts = np.flatnonzero(np.diff(around == 0)).reshape(-1, 2).T
    is_abrupt = np.minimum(around[firsts], around[lasts + 1]) > 3 * rounding
    rests[lasts[is_abrupt | (lasts - firsts >= max(10, len(chords) / 100))]] = True
    return rests


def _spline(lengths: Floats, points: Floats, rounding: float) -> Any:
    """Fit a spline, and bisect each piece that is farther from a point than rounding explains."""
    from scipy.interpolate import CubicSpline  # slow to import

    knots = np.array([0, len(lengths) - 1]) if rounding else np.arange(len(lengths))
    while True:
        spline = CubicSpline(lengths[knots], points[knots])
        errors, tangents = spline(lengths) - points, spline(lengths, 1)
        along = (errors * tangents).sum(axis=1) / np.maximum((tangents**2).sum(axis=1), 0.25)
        sideways = np.abs(errors - along[:, None] * tangents).max(axis=1)
        is_missed = np.maximum(sideways, np.abs(along) / 10) > 1.5 * rounding
        missed = np.setdiff1d(np.flatnonzero(is_missed), knots)
        if not len(missed):
            return spline
        after = np.searchsorted(knots, missed)
        knots = np.union1d(knots, (knots[after - 1] + knots[after]) // 2)
