"""The simulator on chains: how the cost of a step grows, and a long run to a fine tolerance."""

from collections.abc import Iterator

import numpy as np

import mb_dynamics as mb
from benchmarks.measuring import compare, micros, print_table, seconds

_STEP, _STEPS = 1e-4, 20
_NO_EFFORT = np.zeros(0)


def run() -> None:
    header = "Links", "Hanging", "Per link, over that of 50", "Fixed at both ends", "The same"
    print_table(header, _growth_rows())
    print()
    print_table(("10 s of", "Tolerance", "Time", "Energy drift", "Loop gap"), _long_runs())


def _chain(links: int, both_ends: bool) -> mb.Robot:
    return mb.load("chain", arguments={"links": links, "both_ends": both_ends})


def _steps(simulator: mb.Simulator) -> None:
    for _ in range(_STEPS):
        simulator.step(_NO_EFFORT, _STEP)


def _growth_rows() -> Iterator[list[object]]:
    for links in (50, 100, 200, 500, 1000):
        row: list[object] = [links]
        for both_ends in (False, True):
            long, short = (mb.Simulator(_chain(count, both_ends)) for count in (links, 50))
            times = compare(lambda s=long: _steps(s), lambda s=short: _steps(s), _STEPS)
            row += [micros(times.ours), f"{times.ratios[1] * 50 / links:.2f}"]
        yield row


def _long_runs() -> Iterator[list[object]]:
    crossing = mb.load("four_bar", arguments={"coupler": 0.9, "rocker": 0.5})
    for name, robot, rates, tolerance in (
        ("`triple_pendulum`", mb.load("triple_pendulum"), {}, 1e-13),
        ("`four_bar`", mb.load("four_bar"), {}, 1e-13),
        ("`slider_crank`", mb.load("slider_crank"), {}, 1e-13),
        ("a four-bar through its change point", crossing, {"crank_pin": 9.0}, 1e-13),
        ("`chain` of 50, both ends fixed", _chain(50, True), {}, 1e-12),
    ):
        simulator = mb.Simulator(robot, tolerance=tolerance)
        simulator.reset(velocities=rates)
        effort, start = np.zeros(len(robot.actuators)), simulator.energy
        taken = drift = gap = 0.0
        for _ in range(100):
            taken += seconds(lambda s=simulator, e=effort: s.step(e, 0.1))
            drift, gap = max(drift, abs(simulator.energy - start)), max(gap, simulator.loop_gap)
        name += f", {len(passed)} times" if (passed := simulator.change_points) else ""
        yield [name, f"{tolerance:g}", f"{taken:.2f} s", f"{drift:.0e} J", f"{gap:.0e} m"]
