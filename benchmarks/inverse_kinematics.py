"""The nested and the compound inverse kinematics of the IRSBot-2: their iterations and cost.

Published for it: 1 to 3 outer iterations at 1 ms steps, nearly always 3 at 10 ms, and about equal
cost. That was for the prototype's dimensions and another motion, neither of which we have.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np

import mb_dynamics as mb
from benchmarks.measuring import compare, micros, print_table
from mb_dynamics.trajectory.pick_place import pick_and_place

PUBLISHED = {1e-3: "1 to 3", 1e-2: "nearly always 3"}
CYCLE_TIME = 1.0
# Of the rows that are timed, from the middle of the first stroke.
_TIMED_ROWS = 40


def run() -> None:
    header = ("Step", "Scheme", "Published", "Outer iterations", "Inner corrections", "Time a row")
    print_table((*header, "Over the other's", "Over the kernel's"), _rows())


def _rows() -> Iterator[list[str]]:
    robot = mb.load("irsbot2")
    kinematics = mb.Kinematics(robot)
    cycle = pick_and_place(robot.coordinates, robot.home_coordinates, CYCLE_TIME)
    for step, published in PUBLISHED.items():
        x = cycle.evenly(round(CYCLE_TIME / step) + 1)[:, 0]
        first = len(x) // 4 - _TIMED_ROWS // 2
        solve = partial(kinematics.inverse, x[first : first + _TIMED_ROWS])
        for scheme, other in (("nested", "compound"), ("compound", "nested")):
            # The first row comes from home.
            state = kinematics.inverse(x, scheme=scheme)
            ours = partial(solve, scheme=scheme)
            against_other = compare(ours, partial(solve, scheme=other), _TIMED_ROWS)
            against_kernel = compare(ours, solve, _TIMED_ROWS)
            yield [
                f"{step * 1e3:g} ms",
                scheme,
                published,
                _shares(state.iterations[1:]),
                f"{state.corrections[1:].mean():.2f}",
                micros(against_other.ours),
                f"{against_other.ratios[1]:.2f}",
                f"{against_kernel.ratios[1]:.0f}",
            ]


def _shares(counts: np.ndarray) -> str:
    shares = np.bincount(counts) / len(counts)
    return ", ".join(f"{count}: {share:.0%}" for count, share in enumerate(shares) if share)
