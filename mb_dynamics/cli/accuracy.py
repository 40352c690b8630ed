"""Finds how far the errors of differentiated rates may move the efforts."""

from copy import copy

import numpy as np

from mb_dynamics.core.arrays import Floats
from mb_dynamics.dynamics.feedforward import Feedforward
from mb_dynamics.tables.rates import AT_END, ERROR, NOISE
from mb_dynamics.tables.reading import Chunk
from mb_dynamics.tables.smoothing import NARROWEST_WINDOW

#: The first and last rows have neighbours on one side only, and may be this much less accurate.
_AT_ENDS = 5
#: From this percentage on, the peak is itself an error, and the percentage bounds nothing.
_MEANINGLESS = 100


class EffortError:
    def __init__(self, path: str, coordinates: list[str]) -> None:
        self._path, self._names = path, coordinates
        self._peak = self._noise = 0.0
        self._rows = 0
        # The largest error with its line, away from the ends and at them.
        self._worst = [(0.0, 0), (0.0, 0)]
        self._spike = 0.0, 0  # the largest effort, with its line

    def add(
        self, start: Feedforward, chunk: Chunk, set_points: tuple[Floats, ...], efforts: Floats
    ) -> None:
        """`start` is in the state from which `set_points` gave the `efforts`."""
        x, v, a, wrench, payload = set_points
        squares = np.zeros_like(efforts)
        for unit, name in zip(np.eye(len(self._names)), self._names, strict=True):
            dv, da = (
                np.outer(chunk.columns.get(ERROR + name + rate, 0.0), unit)
                for rate in ("_vel", "_acc")
            )
            if dv.any() or da.any():
                # The velocity keeps its sign, and so does dry friction.
                rates = v + np.sign(v) * dv, a + da
                others = copy(start).along(x, *rates, wrench=wrench, payload=payload)
                squares += (others - efforts) ** 2
        errors, at_end = np.sqrt(squares.max(axis=1)), chunk.columns[AT_END] > 0
        for index, own in enumerate((errors * ~at_end, errors * at_end)):
            self._worst[index] = max(self._worst[index], (own.max(), chunk.lines[own.argmax()]))
        sizes = np.abs(efforts).max(axis=1)
        self._peak = max(self._peak, (sizes - errors * at_end).max())
        self._spike = max(self._spike, (sizes.max(), chunk.lines[sizes.argmax()]))
        noises = (each.max() for name, each in chunk.columns.items() if name.startswith(NOISE))
        self._noise = max(self._noise, *noises)
        self._rows += len(efforts)

    def require(self, accuracy: float) -> None:
        """`accuracy` is the error that is allowed, in percent of the peak effort."""
        middle, ends = self._percentages()
        if not (needed := max(middle, ends / _AT_ENDS)) <= accuracy:
            percent, (_, line) = (
                (middle, self._worst[0]) if middle > accuracy else (ends, self._worst[1])
            )
            cause = (
                f"the values are rounded or noisy by about {self._noise:.1g} (SI), and smoothing "
                "does not make up for that. Give more digits or rows"
                if self._noise
                else "the rows are too few or too rough to be differentiated. Give more rows"
            )
            if percent >= _MEANINGLESS:
                raise ValueError(
                    f"{self._path}:{self._spike[1]}: the efforts are uncertain by more than their "
                    f"peak: {cause}, or the columns C_vel and C_acc; or correct a wrong value near "
                    "this line"
                )
            raise ValueError(
                f"{self._path}:{line}: the efforts are uncertain by {np.ceil(percent):.0f} % of "
                f"their peak: {cause}, or the columns C_vel and C_acc; or accept the error with "
                f"--accuracy {np.ceil(needed):.0f}"
            )

    def summary(self) -> str:
        middle, ends = self._percentages()
        bounds = (
            f". The efforts are uncertain by {middle:.2g} % of their peak, and by {ends:.0f} % in "
            "the first and last rows"
        )
        is_smoothed = bool(self._noise) and self._rows >= NARROWEST_WINDOW
        return " after smoothing" * is_smoothed + bounds * (max(middle, ends) >= 1)

    def _percentages(self) -> list[float]:
        return [float(error and 100 * error / max(self._peak, 1e-12)) for error, _ in self._worst]
