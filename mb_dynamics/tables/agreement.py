"""Compares the rates that a table gives with the changes of what they are the rates of."""

from collections.abc import Iterator, Mapping

import numpy as np

from mb_dynamics.core.arrays import Floats
from mb_dynamics.tables.reading import ELAPSED, Chunk

_FEWEST_STEPS = 4
_TOLERATED = 0.05
# A column that changes by less than this share of another's change is at rest, but for noise.
_AT_REST = 0.01


class Agreement:
    """Fits each step of a column as a multiple of the step that its rate gives, which should be 1.

    Noise and long steps widen the doubt about that multiple, so they raise no alarm.
    """

    def __init__(self, sources: Mapping[str, str]) -> None:
        """`sources` names, for each rate, the column that it is the derivative of."""
        self._sources = sources
        self._last: Floats = np.empty((0, 1 + 2 * len(sources)))
        self._steps = 0
        self._sums = np.zeros((4, len(sources)))

    def watch(self, chunk: Chunk) -> None:
        time = ELAPSED if ELAPSED in chunk.columns else "t"
        rows = np.vstack([self._last, chunk.stack([time, *self._sources, *self._sources.values()])])
        self._last = rows[-1:]
        with np.errstate(all="ignore"):
            forward = np.diff(rows[:, 0]) > 0
            before, after = rows[:-1][forward], rows[1:][forward]
            span, speedup, step = np.split(after - before, [1, 1 + len(self._sources)], axis=1)
            given = span * (before[:, 1 : 1 + len(self._sources)] + speedup / 2)
            leeway = span * np.abs(speedup) / 2
            self._sums += np.sum([given**2, given * step, step**2, np.abs(given) * leeway], axis=1)
        self._steps += len(step)

    def disagreements(self) -> Iterator[str]:
        if self._steps < _FEWEST_STEPS or not self._sources:
            return
        given, both, step, leeway = self._sums
        with np.errstate(all="ignore"):
            multiples = both / given
            scatter = np.sqrt(np.abs(step - multiples * both) / (self._steps - 1) / given)
            is_off = np.abs(multiples - 1) > _TOLERATED + 4 * scatter + leeway / given
            moves = np.maximum(given, step) > _AT_REST**2 * np.minimum(given, step).max() + 1e-18
        for index, (rate, source) in enumerate(self._sources.items()):
            if moves[index] and not given[index]:
                yield f"{source} changes although {rate} is 0"
            elif moves[index] and is_off[index]:
                yield f"{source} changes {multiples[index] + 0.0:.3g} times as fast as {rate} says"
