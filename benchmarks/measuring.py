"""Timing against a peer, and tables of the results."""

from collections.abc import Callable, Iterable, Sequence
from time import perf_counter
from typing import NamedTuple

import numpy as np

ROUNDS = 41


class Comparison(NamedTuple):
    """Median seconds, and the quartiles of the rounds' ratios."""

    ours: float
    peer: float
    ratios: tuple[float, float, float]

    def cells(self, target: float) -> list[str]:
        low, median, high = self.ratios
        ratio = f"{median:.3f} ({low:.3f} to {high:.3f})"
        verdict = f"{target:g}" + ("" if median <= target else " MISSED")
        return [micros(self.ours), micros(self.peer), ratio, verdict]


def seconds(work: Callable[[], object]) -> float:
    start = perf_counter()
    work()
    return perf_counter() - start


def compare(
    ours: Callable[[], object],
    peer: Callable[[], object],
    calls: int,
    restart: Callable[[], object] = lambda: None,
    rounds: int = ROUNDS,
) -> Comparison:
    """The two take turns, so that both meet the same moods of the machine. Each does `calls`."""
    laps = []
    for _ in range(rounds + 1):
        restart()
        laps.append((seconds(ours), seconds(peer)))
    times = np.array(laps)[1:] / calls
    low, median, high = np.percentile(times[:, 0] / times[:, 1], (25, 50, 75))
    return Comparison(*np.median(times, axis=0), (low, median, high))


def micros(duration: float) -> str:
    return f"{duration * 1e6:.2f} µs"


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """As Markdown, a row at a time."""
    print(f"| {' | '.join(header)} |\n{'|---' * len(header)}|")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
