"""Differentiates noisy values by local least-squares polynomials, over windows of many widths.

Each row takes the window with the least estimated error, among those whose polynomial stays
within the noise of the values.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.polynomial import polynomial

from mb_dynamics.core.arrays import Floats
from mb_dynamics.tables.differences import Derivatives

NARROWEST_WINDOW, WIDEST_WINDOW = 11, 2000
_GROWTH = 1.35
# A quintic is fitted. The further terms measure what it leaves out.
_QUINTIC, _CUBIC, _ALL_TERMS = 6, 4, 10
# The error is this many standard deviations, and this many times the terms left out. The factors
# cover a corner that the noise hides.
_DEVIATIONS, _BIAS = 5.0, 10.0
# The largest residual and the RMS residual that a window may have, in standard deviations.
_LARGEST_RESIDUAL, _RMS_RESIDUAL = 4.0, 1.2


class NoisyColumn(NamedTuple):
    values: Floats
    noise: float
    #: The order of the derivative whose error decides.
    order: int
    #: The best derivatives so far, which `smooth` overwrites.
    best: Derivatives


def smooth(times: Floats, columns: Sequence[NoisyColumn]) -> None:
    steps = np.diff(times)
    is_even, misses = np.ptp(steps) < 1e-6 * steps[0], [0] * len(columns)
    for width, terms in _sizes(len(times)):
        # After two widths without a good fit, a wider window is of no use.
        if not (remaining := [index for index, count in enumerate(misses) if count < 2]):
            break
        windows = _Windows(times, width, terms, is_even)
        for index in remaining:
            misses[index] = 0 if windows.improve(columns[index]) else misses[index] + 1


def _sizes(count: int) -> Iterator[tuple[int, int]]:
    """Yield each width with its number of terms."""
    width, widest = NARROWEST_WINDOW, min(count, WIDEST_WINDOW)
    while width < widest:
        yield width, _QUINTIC
        width = round(width * _GROWTH)
    if widest >= NARROWEST_WINDOW:
        yield widest, _QUINTIC
        yield widest, _CUBIC  # With no more rows to take in, only a lower degree smooths more.


class _Windows:
    """Overlapping windows of one width. Each serves the rows that are nearest to its centre."""

    def __init__(self, times: Floats, width: int, terms: int, is_even: bool) -> None:
        last, rows = len(times) - width, np.arange(len(times))
        self._starts = starts = np.append(np.arange(0, last, width // 4), last)
        borders = np.r_[0, (starts[1:] + starts[:-1] + width) // 2, len(times)]
        self._window = np.repeat(np.arange(len(starts)), np.diff(borders))
        self._at_end = np.minimum(rows, rows[::-1]) < min(width / 5, 3 + len(times) / 20)
        self._width, self._terms = width, terms

        # At even steps, all windows have the same orthonormal polynomials.
        own = sliding_window_view(times, width)[starts[: 1 if is_even else None]]
        radii = (own[:, -1:] - own[:, :1]) / 2
        powers = polynomial.polyvander((own - own[:, :1]) / radii - 1, _ALL_TERMS - 1)
        self._basis, triangle = np.linalg.qr(powers)
        to_powers = np.linalg.inv(triangle[:, :terms, :terms])
        # The polynomials and their derivatives as (3, places, terms), and each row's place there.
        offsets = rows - starts[self._window]
        self._place = offsets if is_even else rows
        kind, place = (np.zeros(width, int), rows[:width]) if is_even else (self._window, offsets)
        self._radii = np.broadcast_to(radii[:, 0], starts.shape)
        self._derivatives = np.array(
            [
                (powers[..., : terms - k] @ polynomial.polyder(to_powers, k, axis=1))[kind, place]
                / radii[kind] ** k
                for k in range(3)
            ]
        )
        self._gains = np.linalg.norm(self._derivatives, axis=2)

    def improve(self, column: NoisyColumn) -> bool:
        """Overwrite the rows that these windows give better. Return whether any window fits."""
        values, noise, order, best = column
        origins = values[self._starts]
        samples = sliding_window_view(values, self._width)[self._starts] - origins[:, None]
        coefficients = _products(samples, self._basis)
        squares = (samples - _products(coefficients, self._basis.swapaxes(1, 2))) ** 2
        fits = squares.max(axis=1) < (_LARGEST_RESIDUAL * noise) ** 2
        fits &= squares.mean(axis=1) < (_RMS_RESIDUAL * noise) ** 2
        left_out = np.maximum((coefficients[:, self._terms :] ** 2 - noise**2).sum(axis=1), 0)
        sizes = np.where(fits, _DEVIATIONS * noise + _BIAS * np.sqrt(left_out), np.inf)
        errors = sizes[self._window] * self._gains[order, self._place]

        rows = np.flatnonzero(errors < best.error)
        window = self._window[rows]
        own = coefficients[:, : self._terms].take(window, axis=0)
        found = np.einsum("krt,rt->kr", self._derivatives.take(self._place[rows], axis=1), own)
        found[0] += origins[window]
        if order == 2:  # Dry friction takes the velocity's sign, which must not be the noise's.
            found[1] *= np.abs(found[1]) * self._radii[window] > noise
        best.values[:, rows], best.error[rows] = found, errors[rows]
        best.at_end[rows] = self._at_end[rows]
        return bool(fits.any())


def _products(rows: Floats, matrices: Floats) -> Floats:
    """Multiply each row by its matrix, or by the only one."""
    return rows @ matrices[0] if len(matrices) == 1 else (rows[:, None] @ matrices)[:, 0]
