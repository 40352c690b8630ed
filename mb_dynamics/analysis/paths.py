"""A smooth path through rows of coordinates, sampled finely enough to be timed."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mb_dynamics.arrays import Floats, Integers

_STEPS = 4000
_LEAST_STEPS_OF_A_LEG = 200
# As a share of the whole length. Between rows that are closer, rounding would pass for curvature.
_CLOSEST = 1e-4
_RIGHT_ANGLE = 1e-9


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
    from scipy.interpolate import CubicSpline  # slow to import

    chords = np.linalg.norm(np.diff(x, axis=0) / scale, axis=1)
    if not chords.any():
        raise ValueError("the path has no length: x must have at least two different rows")
    rows, is_stop = _knots(x / scale, chords)
    step = chords.sum() / _STEPS
    legs = []
    for first, last in pairwise(np.flatnonzero(is_stop)):
        own = rows[first : last + 1]
        lengths = np.linalg.norm(np.diff(x[own], axis=0) / scale, axis=1)
        knots = np.append(0.0, lengths.cumsum())
        counts = np.ceil(lengths / min(step, knots[-1] / _LEAST_STEPS_OF_A_LEG)).astype(int)
        places = np.append(0, counts.cumsum())
        s = np.interp(np.arange(places[-1] + 1), places, knots)
        spline = CubicSpline(knots, x[own])
        passed = np.append(np.repeat(own[:-1], counts), own[-1])
        legs.append((spline(s), spline(s, 1), spline(s, 2), np.append(np.diff(s), 0.0), passed))
    return Path(*map(np.concatenate, zip(*legs, strict=True)))


def _knots(x: Floats, chords: Floats) -> tuple[Integers, NDArray[np.bool_]]:
    """The rows that the splines go through, and which of them are stops."""
    closest = _CLOSEST * min(chords.sum(), 10 * np.linalg.norm(np.ptp(x, axis=0)))
    rests = np.concatenate([[True], chords[:-1] == 0, [True]])
    rows, stops = [0], [True]
    for row in range(1, len(x)):
        if np.linalg.norm(x[row] - x[rows[-1]]) >= closest:
            rows.append(row)
            stops.append(rests[row])
        elif rests[row] and (len(rows) > 1 or (x[row] == x[0]).all()):
            # So a leg starts from the last row of a pause, and has that row's load.
            rows[-1], stops[-1] = row, True
    ways = np.diff(x[rows], axis=0)
    ways /= np.linalg.norm(ways, axis=1, keepdims=True)
    is_stop = np.array(stops)
    is_stop[1:-1] |= (ways[1:] * ways[:-1]).sum(axis=1) < _RIGHT_ANGLE
    return np.array(rows), is_stop
