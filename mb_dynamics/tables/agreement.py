"""Checks that the velocity and acceleration columns of a table match their source columns."""

from collections.abc import Iterator, Mapping

import numpy as np

from mb_dynamics.core.arrays import Floats
from mb_dynamics.tables.reading import ELAPSED, Chunk

_FEWEST_STEPS = 4
_TOLERANCE = 0.05
# A column that changes by less than this fraction of another's change counts as constant.
_AT_REST = 0.01


class RateCheck:
    """Fits `Δx = slope · ∫ rate dt` to all steps, by the trapezoidal rule. The slope should be 1.

    The tolerance grows with the slope's standard error and with the integration error, so noise
    and long steps cause no false alarm.
    """

    def __init__(self, sources: Mapping[str, str]) -> None:
        """`sources` maps each rate column to the column that it is the derivative of."""
        self._sources = sources
        self._last: Floats = np.empty((0, 1 + 2 * len(sources)))
        self._steps = 0
        self._sums = np.zeros((4, len(sources)))

    def add(self, chunk: Chunk) -> None:
        time = ELAPSED if ELAPSED in chunk.columns else "t"
        rows = np.vstack([self._last, chunk.stack([time, *self._sources, *self._sources.values()])])
        self._last = rows[-1:]
        with np.errstate(all="ignore"):
            forward = np.diff(rows[:, 0]) > 0
            before, after = rows[:-1][forward], rows[1:][forward]
            dt, rate_change, step = np.split(after - before, [1, 1 + len(self._sources)], axis=1)
            predicted = dt * (before[:, 1 : 1 + len(self._sources)] + rate_change / 2)
            error_bound = dt * np.abs(rate_change) / 2
            terms = predicted**2, predicted * step, step**2, np.abs(predicted) * error_bound
            self._sums += np.sum(terms, axis=1)
        self._steps += len(step)

    def disagreements(self) -> Iterator[str]:
        if self._steps < _FEWEST_STEPS or not self._sources:
            return
        predicted, product, actual, error_bound = self._sums
        with np.errstate(all="ignore"):
            slopes = product / predicted
            variance = np.abs(actual - slopes * product) / (self._steps - 1) / predicted
            tolerance = _TOLERANCE + 4 * np.sqrt(variance) + error_bound / predicted
            noise_floor = _AT_REST**2 * np.minimum(predicted, actual).max() + 1e-18
            moves = np.maximum(predicted, actual) > noise_floor
        for index, (rate, source) in enumerate(self._sources.items()):
            if moves[index] and not predicted[index]:
                yield f"{source} changes although {rate} is 0"
            elif moves[index] and abs(slopes[index] - 1) > tolerance[index]:
                yield f"{source} changes {slopes[index] + 0.0:.3g} times as fast as {rate} says"
