"""How the cost grows with the limbs of a Delta, with the rows of a table, and with the cores."""

import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import mb_dynamics as mb
from benchmarks.measuring import compare, micros, print_table
from benchmarks.motions import ROWS, STEP, brisk_motion
from benchmarks.start_up import run_process
from support.families import delta


def run() -> None:
    print_table(("Limbs", "Cycle", "Per limb, over that of 3 limbs"), _limb_rows())
    print()
    print_table(("Rows", "`torques`", "Peak memory", "`report`", "Peak memory"), _table_rows())
    robot = mb.load("delta")
    feedforward = mb.Feedforward(robot)
    motions = [np.tile(part, (40, 1, 1)) for part in brisk_motion(robot, 0.1)]
    cores = compare(
        lambda: feedforward.batch(*motions), lambda: feedforward.batch(*motions, threads=1), 1
    )
    print(f"\n`batch` on all cores takes {cores.ratios[1]:.2f} of its time on one.")


def _limb_rows() -> Iterator[list[object]]:
    three = mb.Feedforward(mb.load(delta().urdf()))
    motion = brisk_motion(three.robot, 0.1)
    for limbs in (3, 4, 8, 16, 30):
        many = mb.Feedforward(mb.load(delta((0.35,) * limbs).urdf()))
        comparison = compare(lambda f=many: f.along(*motion), lambda: three.along(*motion), ROWS)
        yield [limbs, micros(comparison.ours), f"{comparison.ratios[1] * 3 / limbs:.2f}"]


def _table_rows() -> Iterator[list[str]]:
    robot = mb.load("delta")
    header = ",".join(["t", *(name + rate for rate in ("", "_vel", "_acc") for name in "xyz")])
    with tempfile.TemporaryDirectory() as directory:
        motion, output = Path(directory, "motion.csv"), Path(directory, "output")
        torques, report = (
            [sys.executable, "-m", "mb_dynamics.cli", name, "delta", str(motion), "-o", str(output)]
            for name in ("torques", "report")
        )
        for rows in (100_000, 1_000_000):
            table = np.column_stack([np.arange(rows) * STEP, *brisk_motion(robot, 0.05, rows)])
            np.savetxt(motion, table, "%.17g", ",", header=header, comments="")
            if not output.exists():
                run_process(report)  # fills the cache
            yield [f"{rows:,}", *run_process(torques), *run_process(report)]
