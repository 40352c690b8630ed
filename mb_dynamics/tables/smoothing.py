"""Differentiates noisy values by local least-squares polynomials, over windows of many widths.

Each row takes the window with the least estimated error, among those whose polynomial stays
within the noise of the values.
"""

from collections.abc import Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.polynomial import polynomial

from mb_dynamics.core.arrays import Floats
from mb_dynamics.tables.differences import Derivatives

WIDEST_WINDOW = 2000
_NARROWEST_WINDOW, _GROWTH = 11, 1.35
# A quintic is fitted. The further terms measure what it leaves out.
_QUINTIC, _CUBIC, _ALL_TERMS = 6, 4, 10
# The error is this many standard deviations, and this many times the terms left out. The factors
# cover a corner that the noise hides.
_DEVIATIONS, _BIAS = 5.0, 10.0
# The largest residual and the RMS residual that a window may have, in standard deviations.
_LARGEST_RESIDUAL, _RMS_RESIDUAL = 4.0, 1.2


def smooth(times: Floats, values: Floats, noise: float, order: int, best: Derivatives) -> None:
    """Overwrite the rows of `best` whose derivative of this order a window gives more closely."""
    steps = np.diff(times)
    is_even, count, misses = np.ptp(steps) < 1e-6 * steps[0], len(times), 0
    fits, chosen = [], np.full(count, -1)
    for width, terms in _windows(count):
        fit = _WindowFits(times, values, width, terms, is_even)
        error = fit.error(noise, order)
        chosen[error < best.error] = len(fits)
        np.fmin(best.error, error, out=best.error)
        fits.append((fit.window, fit.centres, fit.radii, fit.polynomials))
        best.at_end[chosen == len(fits) - 1] = fit.at_end[chosen == len(fits) - 1]
        if (misses := 0 if np.isfinite(error).any() else misses + 1) > 1:
            break
    for index, (window, centres, radii, polynomials) in enumerate(fits):
        rows = np.flatnonzero(chosen == index)
        own, radius = polynomials[window[rows]].T, radii[window[rows]]
        place = (times[rows] - centres[window[rows]]) / radius
        for k in range(3):
            derivative = polynomial.polyder(own, k)
            best.values[k, rows] = polynomial.polyval(place, derivative, tensor=False) / radius**k
        # Dry friction takes the velocity's sign, which must not be that of the noise.
        is_at_rest = np.abs(best.values[1, rows]) * radius < noise
        best.values[1, rows[is_at_rest & (order == 2)]] = 0.0


def _windows(count: int) -> Iterator[tuple[int, int]]:
    """Yield each width with its number of terms."""
    width, widest = _NARROWEST_WINDOW, min(count, WIDEST_WINDOW)
    while width < widest:
        yield width, _QUINTIC
        width = round(width * _GROWTH)
    if widest >= _NARROWEST_WINDOW:
        yield widest, _QUINTIC
        yield widest, _CUBIC  # With no more rows to take in, only a lower degree smooths more.


class _WindowFits:
    """Overlapping windows of one width. Each serves the rows that are nearest to its centre."""

    def __init__(
        self, times: Floats, values: Floats, width: int, terms: int, is_even: bool
    ) -> None:
        last, stride, rows = len(times) - width, width // 4, np.arange(len(times))
        starts = np.append(np.arange(0, last, stride), last)
        borders = (starts[1:] + starts[:-1] + width) // 2
        self.window = np.repeat(np.arange(len(starts)), np.diff([0, *borders, len(times)]))
        self._place = rows - starts[self.window]
        self.at_end = np.minimum(rows, rows[::-1]) < min(width / 5, 3 + len(times) / 20)
        self.radii = (times[starts + width - 1] - times[starts]) / 2
        self.centres = times[starts] + self.radii

        # At even steps, all windows have the same orthonormal polynomials.
        distinct = slice(1 if is_even else None)
        offsets = sliding_window_view(times, width)[starts[distinct]] - self.centres[distinct, None]
        powers = polynomial.polyvander(offsets / self.radii[distinct, None], _ALL_TERMS - 1)
        basis, triangle = np.linalg.qr(powers)
        self._powers = powers[..., :terms]
        self._to_powers = np.linalg.inv(triangle[:, :terms, :terms])

        samples = sliding_window_view(values, width)[starts] - values[starts, None]
        coefficients = _products(samples, basis)
        self._left_out = coefficients[:, terms:]
        squares = (samples - _products(coefficients, basis.swapaxes(1, 2))) ** 2
        self._residual = np.sqrt(
            np.maximum(
                squares.max(axis=1) / _LARGEST_RESIDUAL**2, squares.mean(axis=1) / _RMS_RESIDUAL**2
            )
        )
        self.polynomials = _products(coefficients[:, :terms], self._to_powers.swapaxes(1, 2))
        self.polynomials[:, 0] += values[starts]

    def error(self, noise: float, order: int) -> Floats:
        """Return each row's error in the derivative of this order; infinite if the fit is poor."""
        derivatives = polynomial.polyder(self._to_powers, order, axis=1)
        gains = np.linalg.norm(self._powers[..., :-order] @ derivatives, axis=2)
        bias = np.sqrt(np.maximum((self._left_out**2 - noise**2).sum(axis=1), 0))
        sizes = (_DEVIATIONS * noise + _BIAS * bias) / self.radii**order
        sizes[self._residual > noise] = np.inf
        gain = gains[0, self._place] if len(gains) == 1 else gains[self.window, self._place]
        return np.asarray(sizes[self.window] * gain)


def _products(rows: Floats, matrices: Floats) -> Floats:
    """Multiply each row by its matrix, or by the only one."""
    return rows @ matrices[0] if len(matrices) == 1 else (rows[:, None] @ matrices)[:, 0]
