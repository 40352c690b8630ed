"""Simulate the mechanism, under gravity and the efforts of a file."""

import argparse
from collections.abc import Iterator
from contextlib import suppress
from decimal import Decimal
from math import ceil, inf

import numpy as np

from mb_dynamics.cli.columns import add_columns_option
from mb_dynamics.cli.output import progress_bar, say, whole_or_nothing
from mb_dynamics.cli.schedule import Schedule
from mb_dynamics.simulation.simulator import FORMULATIONS, Simulator
from mb_dynamics.solver.robot import Robot
from mb_dynamics.tables.writing import write_header, write_rows

_FIXED_STEP = 1e-3


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--duration", type=_seconds, required=True, metavar="S", help="seconds to simulate")
    add("--every", type=_seconds, default=0.01, metavar="S", help="seconds between rows (0.01)")
    adaptive = "integrate adaptively to this error per step (default: fixed steps of 1 ms)"
    add("--tolerance", type=float, metavar="T", help=adaptive)
    equations = "the equations of motion (default: the fastest that suit the robot)"
    add("--formulation", choices=FORMULATIONS, help=equations)
    loads = "any of payload_mass, LINK_force_x ... LINK_moment_z"
    add("--efforts", metavar="F.csv", help=f"columns t, A_effort for each actuator A, and {loads}")
    add_columns_option(parser)
    add(
        "--initial",
        type=_assignments,
        action="extend",
        default=[],
        metavar="J=V,...",
        help="starting values of joints or coordinates J, and of their rates J_vel",
    )


def run(robot: Robot, arguments: argparse.Namespace) -> None:
    if arguments.columns and not arguments.efforts:
        raise ValueError("--columns goes with a table; name that with --efforts")
    schedule = Schedule(robot, arguments.efforts, arguments.duration, arguments.columns)
    simulator = Simulator(robot, tolerance=arguments.tolerance, formulation=arguments.formulation)
    schedule.attach(simulator)
    given: dict[str, float] = {}
    for name, value in arguments.initial:
        if name in given:
            raise ValueError(f"--initial gives {name} twice")
        given[name] = value
    rates = [name for name in given if name.endswith("_vel") and name not in robot.joints]
    simulator.reset(
        {name: value for name, value in given.items() if name not in rates},
        {name.removesuffix("_vel"): given[name] for name in rates},
    )
    longest_step = _FIXED_STEP if arguments.tolerance is None else inf
    with (
        whole_or_nothing(arguments.output) as file,
        progress_bar("simulating") as advance,
    ):
        joint_columns = (joint + end for joint in robot.joints for end in ("", "_vel"))
        write_header(file, ["t", *joint_columns, "energy", "loop_gap"])
        now = 0.0
        for time in _row_times(arguments.duration, arguments.every):
            schedule.advance(simulator, now, time, longest_step)
            state = np.column_stack([simulator.positions, simulator.velocities]).ravel()
            write_rows(file, np.array([[time, *state, simulator.energy, simulator.loop_gap]]))
            advance((now := time) / arguments.duration)
    for change_point in simulator.change_points:
        say(str(change_point))


def _row_times(duration: float, every: float) -> Iterator[float]:
    # In decimal, so that the third row of 0.1 is 0.3 and not 0.30000000000000004.
    interval = Decimal(repr(every))
    rows = max(1, ceil(Decimal(repr(duration)) / interval - Decimal("1e-6")))
    yield from (float(row * interval) for row in range(rows))
    yield duration


def _seconds(text: str) -> float:
    with suppress(ValueError):
        if 1e-9 <= float(text) < inf:
            return float(text)
    raise argparse.ArgumentTypeError(f"'{text}' is not a positive number of seconds")


def _assignments(text: str) -> list[tuple[str, float]]:
    values = []
    for pair in text.split(","):
        name, _, value = (part.strip() for part in pair.rpartition("="))
        if not name:
            raise argparse.ArgumentTypeError(f"'{pair}' is not NAME=VALUE")
        try:
            values.append((name, float(value)))
        except ValueError:
            raise argparse.ArgumentTypeError(f"'{pair}' gives no number") from None
    return values
