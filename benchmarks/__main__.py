"""Runs the benchmarks that are named on the command line, or all that need no ROS."""

import argparse
import platform
from importlib.metadata import version
from pathlib import Path

from benchmarks import (
    chains,
    controller,
    cycles,
    growth,
    identification,
    inverse_kinematics,
    observer,
    planning,
    python_calls,
    reports,
    rollouts,
    start_up,
    steps,
    task_space,
)

SUITES = {
    "cycles": cycles,
    "python": python_calls,
    "steps": steps,
    "rollouts": rollouts,
    "controller": controller,
    "growth": growth,
    "chains": chains,
    "kinematics": inverse_kinematics,
    "task-space": task_space,
    "planning": planning,
    "observer": observer,
    "report": reports,
    "identification": identification,
    "start-up": start_up,
}

parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
parser.add_argument("suites", nargs="*", metavar="SUITE", help=", ".join(SUITES))
names = parser.parse_args().suites or list(SUITES)
if not set(names) <= set(SUITES):
    parser.error(f"the suites are: {', '.join(SUITES)}")

cpu_info = Path("/proc/cpuinfo").read_text().splitlines()
cpu = next((line.split(": ")[1] for line in cpu_info if "model name" in line), platform.machine())
libraries = ", ".join(f"{name} {version(name)}" for name in ("numba", "pin", "mujoco"))
print(f"{cpu}; Python {platform.python_version()}, {libraries}")
for name in names:
    print(f"\n{SUITES[name].__doc__}\n")
    SUITES[name].run()
