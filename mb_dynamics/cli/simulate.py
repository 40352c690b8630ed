"""Simulate the mechanism, under gravity and the efforts of a file."""

import argparse
from collections.abc import Iterator
from decimal import Decimal
from itertools import pairwise
from math import ceil, inf

import numpy as np

from mb_dynamics.arrays import Floats
from mb_dynamics.cli.columns import known_columns
from mb_dynamics.cli.output import add_output_argument, progress_bar, warn, whole_or_nothing
from mb_dynamics.robot import Robot
from mb_dynamics.simulation.simulator import Simulator
from mb_dynamics.tables.reading import Table
from mb_dynamics.tables.writing import write_header, write_rows

_FIXED_STEP = 1e-3


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--duration", type=_seconds, required=True, metavar="S")
    parser.add_argument(
        "--every", type=_seconds, default=0.01, metavar="S", help="between rows (default: 0.01)"
    )
    parser.add_argument(
        "--tolerance",
        type=float,
        metavar="T",
        help="integrate adaptively to this error per step, not in fixed steps of 1 ms",
    )
    parser.add_argument(
        "--efforts",
        metavar="F.csv",
        help="columns t, and A_effort for each actuator A; linear between rows",
    )
    parser.add_argument(
        "--initial",
        type=_assignments,
        default={},
        metavar="J=V,...",
        help="starting values of joints or coordinates J, and of their rates J_vel",
    )
    add_output_argument(parser)


def run(robot: Robot, arguments: argparse.Namespace) -> None:
    schedule = _Schedule(robot, arguments.efforts, arguments.duration)
    simulator = Simulator(robot, tolerance=arguments.tolerance)
    given: dict[str, float] = arguments.initial
    rates = [name for name in given if name.endswith("_vel") and name not in robot.joints]
    simulator.reset(
        {name: value for name, value in given.items() if name not in rates},
        {name.removesuffix("_vel"): given[name] for name in rates},
    )
    longest_step = _FIXED_STEP if arguments.tolerance is None else inf
    with (
        whole_or_nothing(arguments.output, arguments.efforts, arguments.robot) as file,
        progress_bar("simulating") as advance,
    ):
        joint_columns = (joint + end for joint in robot.joints for end in ("", "_vel"))
        write_header(file, ["t", *joint_columns, "energy", "loop_gap"])
        now = 0.0
        for time in _row_times(arguments.duration, arguments.every):
            for start, end in schedule.steps(now, time, longest_step):
                simulator.step(schedule.at(start), end - start, final_effort=schedule.at(end))
            state = np.column_stack([simulator.positions, simulator.velocities]).ravel()
            write_rows(file, np.array([[time, *state, simulator.energy, simulator.loop_gap]]))
            advance((now := time) / arguments.duration)


class _Schedule:
    """The efforts over time: linear between a file's rows, and held beyond them."""

    def __init__(self, robot: Robot, path: str | None, duration: float) -> None:
        self._times, self._efforts = np.zeros(1), np.zeros((1, len(robot.actuators)))
        if path is None:
            return
        if not robot.actuators:
            raise ValueError(f"{robot.name} has no actuators to take the efforts of {path}")
        names = ["t", *(f"{actuator}_effort" for actuator in robot.actuators)]
        with Table(path, known_columns(robot)) as table:
            chunks = list(table.chunks(names))
        rows = np.vstack([chunk.stack(names) for chunk in chunks])
        self._times, self._efforts = rows[:, 0].copy(), rows[:, 1:]
        if len(backward := np.flatnonzero(np.diff(self._times) <= 0)):
            line = np.concatenate([chunk.lines for chunk in chunks])[backward[0] + 1]
            raise ValueError(f"{path}:{line}: t does not increase")
        first, last = self._times[[0, -1]]
        if len(rows) > 1 and (first > 0 or last < duration):
            warn(f"{path} covers t={first:g} to {last:g}; beyond that its efforts are held")

    def at(self, time: float) -> Floats:
        after = int(np.searchsorted(self._times, time))
        if after in (0, len(self._times)):
            return np.asarray(self._efforts[max(after - 1, 0)])
        (start, end), (first, last) = (
            self._times[after - 1 : after + 1],
            self._efforts[after - 1 : after + 1],
        )
        return np.asarray(first + (last - first) * ((time - start) / (end - start)))

    def steps(self, start: float, end: float, longest: float) -> Iterator[tuple[float, float]]:
        """Intervals from `start` to `end`, none of which has a row of the file inside it."""
        first, last = np.searchsorted(self._times, (start + 1e-12, end - 1e-12))
        for low, high in pairwise([start, *self._times[first:last], end] if end > start else []):
            count = max(1, ceil((high - low) / longest - 1e-6))
            yield from pairwise(np.linspace(low, high, count + 1).tolist())


def _row_times(duration: float, every: float) -> Iterator[float]:
    # In decimal, so that the third row of 0.1 is 0.3 and not 0.30000000000000004.
    interval = Decimal(repr(every))
    yield from (float(row * interval) for row in range(max(1, ceil(duration / every - 1e-6))))
    yield duration


def _seconds(text: str) -> float:
    try:
        if 1e-9 <= float(text) < inf:
            return float(text)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"'{text}' is not a positive number of seconds")


def _assignments(text: str) -> dict[str, float]:
    values = {}
    for pair in text.split(","):
        name, _, value = (part.strip() for part in pair.rpartition("="))
        if not name or name in values:
            raise argparse.ArgumentTypeError(f"'{pair}' is not NAME=VALUE with a new name")
        try:
            values[name] = float(value)
        except ValueError:
            raise argparse.ArgumentTypeError(f"'{pair}' gives no number") from None
    return values
