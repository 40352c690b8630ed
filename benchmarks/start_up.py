"""From the start of a process to its first torque, beside a process that only loads numba."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from time import perf_counter

from benchmarks.measuring import print_table

_FIRST_TORQUE = """
import mb_dynamics as mb
robot = mb.load({!r})
mb.Feedforward(robot)(robot.home_coordinates, *[0 * robot.home_coordinates] * 2)
"""
_NUMBA_ALONE = "import numba; numba.njit(lambda: 0)()"
# A child's peak memory starts at its parent's, so a small process in between takes the reading.
_MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stderr=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def run() -> None:
    print_table(("Process", "Time", "Peak memory"), _rows())


def run_process(command: list[str], **variables: str) -> list[str]:
    """Its duration and its peak memory."""
    start, environment = perf_counter(), os.environ | variables
    kibibytes = int(
        subprocess.check_output([sys.executable, "-S", "-c", _MEASURE, *command], env=environment)
    )
    return [f"{perf_counter() - start:.1f} s", f"{kibibytes * 1024 / 1e6:.0f} MB"]


def _rows() -> Iterator[list[str]]:
    yield ["numba compiling an empty function", *run_process([sys.executable, "-c", _NUMBA_ALONE])]
    for robot in ("delta", "irsbot2"):
        with tempfile.TemporaryDirectory() as cache:
            for state in ("no cache", "warm cache"):
                command = [sys.executable, "-c", _FIRST_TORQUE.format(robot)]
                yield [f"`{robot}`, {state}", *run_process(command, MB_DYNAMICS_CACHE=cache)]
