"""Differentiates values by finite differences, at even or uneven steps, and estimates the error."""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from mb_dynamics.core.arrays import Floats

#: The derivatives at a row are those of the polynomial through this many rows around it.
_STENCIL = 5
# A wider stencil measures the truncation error, which is up to this factor above the difference.
_WIDER_STENCIL, _TRUNCATION = 7, 2.5
_DEVIATIONS = 3.0
# A shorter table is too short to tell corners from a coarse motion, or to spare its ends.
_ENOUGH_ROWS, _ENDS = 2 * _WIDER_STENCIL, [0, 1, -2, -1]
# In a smooth motion, the error at an end is at most this many times that of the rows nearby.
_END_TO_MIDDLE = 200


class Derivatives(NamedTuple):
    values: Floats  # (3, rows): the values, and their first and second derivative
    error: Floats  # of the highest derivative that was asked for
    at_end: NDArray[np.bool_]  # whether the row's neighbours are mostly on one side


class FiniteDifferences:
    def __init__(self, times: Floats) -> None:
        count = len(times)
        self._own = _Stencils(times, min(_STENCIL, count))
        other = min(_WIDER_STENCIL, count) if count > _STENCIL else count - 1
        self._other = _Stencils(times, other)
        weights = self._own.weights
        #: The standard deviations of the two derivatives, for that of the values at 1.
        self.gains = np.sqrt((weights**2).sum(axis=1) + weights.sum(axis=1) ** 2)

    def of(self, values: Floats, noise: float, order: int) -> Derivatives:
        count, found = len(values), self._own.derivatives(values)
        truncation = np.abs(found - self._other.derivatives(values))[order - 1]
        at_end = np.zeros(count, dtype=bool)
        if count >= _ENOUGH_ROWS:
            at_end[_ENDS] = True
            truncation = _without_corners(truncation)
        elif count == 3:
            # This is the derivative's whole size. Mid-table, the error falls with the step squared.
            at_end[[0, -1]] = True
            truncation[1] *= (np.diff(values, 2)[0] / (np.abs(np.diff(values)).max() or 1)) ** 2 / 4
        if count > _STENCIL:
            truncation[2:-2] *= _TRUNCATION
        error = np.maximum(truncation, _DEVIATIONS * noise * self.gains[order - 1])
        return Derivatives(np.vstack([values, found]), error, at_end)


def _without_corners(errors: Floats) -> Floats:
    """Keep the errors that last longer than those of a corner, whose rows have no right value."""
    padded = np.pad(errors, _WIDER_STENCIL - 1, mode="reflect")
    around = np.sort(sliding_window_view(padded, 2 * _WIDER_STENCIL - 1), axis=1)
    typical = around[:, _WIDER_STENCIL - 1]
    typical[_ENDS] = np.minimum(errors[_ENDS], _END_TO_MIDDLE * typical[_ENDS])
    return typical


class _Stencils:
    """The derivatives of the Lagrange polynomials through the `width` rows around each row."""

    def __init__(self, times: Floats, width: int) -> None:
        rows = np.arange(len(times))
        others = np.clip(rows - width // 2, 0, len(times) - width) + np.arange(width - 1)[:, None]
        self._others = others + (others >= rows)
        offsets = times[self._others] - times
        first = 1 / offsets
        for index, node in enumerate(offsets):
            for other in np.delete(offsets, index, axis=0):
                first[index] *= other / (other - node)
        self.weights = np.array([first, 2 * first * (1 / offsets - (1 / offsets).sum(axis=0))])

    def derivatives(self, values: Floats) -> Floats:
        # Subtracting the row's own value gives a constant column a rate of exactly 0.
        return np.asarray((self.weights * (values[self._others] - values)).sum(axis=1))
