"""The simulator node at 1 kHz beside the feedforward node and the sender, all on two cores.

The robot repeats its shipped pick-and-place cycle, with and without delay and sensor
errors. The figures come from the nodes' own diagnostics, so nothing else listens at 1 kHz.
"""

import os
import time
from argparse import ArgumentParser
from pathlib import Path

import numpy as np
import yaml
from diagnostic_msgs.msg import DiagnosticArray
from rich.console import Console
from rich.table import Table

from benchmarks.node import cpu_seconds
from mb_dynamics.ros.startup.session import private_session
from mb_dynamics.ros.transport.conversions import values_of
from mb_dynamics.testing import Simulation

CONFIG = Path(__file__).parent.parent / "config"
FLAWS = {"encoder_resolution": 1e-5, "velocity_noise": 1e-3, "command_delay": 0.0005}


def shipped(robot, node):
    return yaml.safe_load((CONFIG / f"{robot}.yaml").read_text())[f"/**/{node}"]["ros__parameters"]


def in_real_time(robot, flaws, seconds):
    """The real-time factor of each second, the fraction of states answered, and two CPU loads."""
    reports = {"/simulator": [], "/feedforward": []}

    def keep(array):
        reports[array.status[0].name].append(values_of(array.status[0]))

    with private_session() as session:
        session.node.create_subscription(DiagnosticArray, "/diagnostics", keep, 10)
        common = {"robot": robot, "use_sim_time": True}
        nodes = [
            session.start(name, {**shipped(robot, name), **common, **own}).process
            for name, own in (("simulator", flaws), ("feedforward", {}), ("pick_place", {}))
        ]

        def sample():
            cpu = [cpu_seconds(f"/proc/{node.pid}/stat") for node in nodes[:2]]
            counts = [int(controller[-1][name]) for name in ("cycles", "missed_cycles")]
            return np.array([time.monotonic(), *counts, *cpu])

        simulator, controller = reports.values()
        session.wait_for(lambda: controller and controller[-1]["state"] == "moving", "a motion")
        simulator.clear()
        before = sample()
        session.wait_for(lambda: len(simulator) > seconds, "the end", timeout=60 + 2 * seconds)
        wall, cycles, missed, *cpu = sample() - before
    factors = [float(report["real_time_factor"]) for report in simulator[1:]]
    return factors, cycles / (cycles + missed), np.array(cpu) / wall


def in_lockstep(robot, flaws, seconds):
    """The real-time factor of the test helper, recording included."""
    with Simulation(robot, shipped(robot, "feedforward"), **flaws) as simulation:
        simulation.send([seconds], [simulation.robot.home_coordinates + 0.02])
        start = time.monotonic()
        simulation.run(seconds)
        return seconds / (time.monotonic() - start)


def main(argv=None):
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=20, help="of each run")
    parser.add_argument("--robots", nargs="+", default=["delta", "irsbot2"])
    arguments, cores = parser.parse_args(argv), os.sched_getaffinity(0)

    headings = "real time", "worst second", "answered", "simulator", "feedforward", "lockstep"
    table = Table("At 1 kHz", *headings, box=None)
    os.sched_setaffinity(0, sorted(cores)[:2])
    try:
        for robot in arguments.robots:
            for label, flaws in ((robot, {}), (f"{robot}, flawed", FLAWS)):
                factors, answered, loads = in_real_time(robot, flaws, arguments.seconds)
                table.add_row(
                    label,
                    f"{np.mean(factors):.3f}",
                    f"{min(factors):.3f}",
                    f"{answered:.2%}",
                    *(f"{load:.0%} CPU" for load in loads),
                    f"{in_lockstep(robot, flaws, arguments.seconds / 4):.2f}",
                )
    finally:
        os.sched_setaffinity(0, cores)
    Console(width=100).print(table)


if __name__ == "__main__":
    main()
