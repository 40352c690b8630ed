"""How well and how fast `identify` fits simulated recordings."""

import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from identification import recordings

import mb_dynamics as mb
from benchmarks.measuring import print_table
from benchmarks.start_up import run_process
from support import robot_named

ROBOTS, SEEDS = ("delta", "irsbot2"), range(3)


def run() -> None:
    print_table(("Robot", "Encoder", "Error as described", "Error as fitted"), _accuracy_rows())
    print()
    print_table(("Robot", "Log at 1 kHz", "Time", "Peak memory"), _cost_rows())


def _accuracy_rows() -> Iterator[list[str]]:
    """Yield the largest error of any actuator and seed, on a motion that was not fitted."""
    for name in ROBOTS:
        robot, motion = robot_named(name), recordings.excitation(name, 30.0)
        truths = [recordings.real(name, seed=seed) for seed in SEEDS]
        logs = [recordings.controlled_log(truth, motion, robot) for truth in truths]
        before = max(recordings.feedforward_error(robot.urdf, truth) for truth in truths)
        for bits in (17, 14, 12):
            fits = (
                mb.identify(robot, recordings.measured(log, seed, 2 * np.pi / 2**bits)).urdf
                for seed, log in enumerate(logs)
            )
            after = max(map(recordings.feedforward_error, fits, truths))
            yield [f"`{name}`", f"{bits} bits", f"{100 * before:.0f} %", f"{100 * after:.2f} %"]


def _cost_rows() -> Iterator[list[str]]:
    """Yield the time and memory of the whole command, plot included, with a warm cache."""
    for name in ROBOTS:
        robot = robot_named(name)
        _, *period = recordings.exact_log(recordings.real(name), recordings.excitation(name))
        for minutes in (1, 10):
            positions, efforts = (np.tile(part[:-1], (6 * minutes, 1)) for part in period)
            log = recordings.measured((np.arange(len(efforts)) / 1000, positions, efforts))
            with tempfile.TemporaryDirectory() as directory:
                messages = ((t, robot.actuators, *row) for t, *row in zip(*log, strict=True))
                paths = {
                    "CSV": recordings.write_csv(Path(directory, "log.csv"), robot.actuators, log),
                    "MCAP": recordings.write_bag(Path(directory, "bag"), messages),
                }
                output = str(Path(directory, "fitted.urdf"))
                for form, path in paths.items():
                    command = "-m", "mb_dynamics.cli", "identify", name, str(path), "-o", output
                    yield [
                        f"`{name}`",
                        f"{minutes} min, {form}",
                        *run_process([sys.executable, *command]),
                    ]
