"""Reads a motion from a table, for every command that takes one."""

import argparse
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from copy import copy
from itertools import pairwise

import numpy as np

from mb_dynamics.cli.accuracy import EffortError
from mb_dynamics.cli.columns import PAYLOAD, RATES, WRENCH, add_columns_option
from mb_dynamics.core.arrays import Floats
from mb_dynamics.core.errors import MechanismError, listing
from mb_dynamics.dynamics.feedforward import Feedforward
from mb_dynamics.dynamics.set_points import ActuatorMotion
from mb_dynamics.model.mechanism import POSE_COORDINATES
from mb_dynamics.solver.robot import Robot
from mb_dynamics.tables.agreement import checked_rates
from mb_dynamics.tables.angles import unwrapped
from mb_dynamics.tables.rates import with_rates
from mb_dynamics.tables.reading import Chunk, Table, joined
from mb_dynamics.tables.time_unit import checked_motion_time

ACCURACY = 5.0  # percent of the peak effort


def add_motion_options(parser: argparse.ArgumentParser) -> None:
    add_columns_option(parser)
    error = "the error that computed rates may cause, in percent of the peak effort (%(default)g)"
    parser.add_argument("--accuracy", type=_percent, default=ACCURACY, metavar="P", help=error)


def _percent(text: str) -> float:
    with suppress(ValueError):
        if (percent := float(text.removesuffix("%"))) > 0:
            return percent
    raise argparse.ArgumentTypeError(f"'{text}' is not a positive number of percent")


class MotionReader:
    """Reads a table that was opened with `known_columns(robot)`."""

    def __init__(self, robot: Robot, table: Table, accuracy: float = ACCURACY) -> None:
        self._table, self._accuracy = table, accuracy
        self.coordinates = names = coordinates_in(table.header, robot)
        self._derived = _rates_to_derive(table.header, names)
        given = (name + rate for name in names for rate in RATES)
        loads = (name for name in (*WRENCH, PAYLOAD) if name in table.header)
        self._wanted = ["t", *(name for name in given if name not in self._derived), *loads]
        self._error = EffortError(table.path, names)
        self._last_row: list[Chunk] = []

    def chunks(self) -> Iterator[Chunk]:
        """Yield chunks with `t`, each coordinate and its two rates, and the table's loads."""
        table, names, derived = self._table, self.coordinates, self._derived
        chunks = unwrapped(table, table.chunks(self._wanted), names)
        chunks = with_rates(table, chunks, derived) if derived else chunks
        given = (
            {name + rate: name + source for name in names if name + rate not in derived}
            for source, rate in pairwise(RATES)
        )
        return checked_motion_time(table, checked_rates(table, chunks, names, *given), names)

    def follow(self, feedforward: Feedforward, chunk: Chunk) -> ActuatorMotion:
        """Return the actuators' motion and efforts. An error names its line of the file."""
        path, start = self._table.path, copy(feedforward)
        x, v, a, wrench, payload = points = set_points(chunk, feedforward.coordinates)
        if (payload < 0).any():
            raise ValueError(f"{path}:{chunk.lines[(payload < 0).argmax()]}: {PAYLOAD} is negative")
        rows, self._last_row = joined([*self._last_row, chunk]), [chunk.part(slice(-1, None))]
        with _naming_lines(path, rows):
            feedforward.check_between_rows(rows.times, *set_points(rows, self.coordinates)[:3])
        with _naming_lines(path, chunk):
            motion = feedforward.actuators_along(x, v, a, wrench=wrench, payload=payload)
            if self._derived:
                self._error.add(start, chunk, points, motion.efforts)
        return motion

    def finish(self) -> list[str]:
        """After the last chunk, refuse efforts that are too uncertain, and return the warnings."""
        self._error.require(self._accuracy)
        table, warnings = self._table, list(self._table.warnings())
        if self._derived:
            warnings.append(
                f"{table.path} has no {listing(self._derived)}, so they were found by "
                f"differentiation{self._error.summary()}"
            )
        if ignored := [name for name in table.header if name and name not in self._wanted]:
            warnings.append(f"{table.path}: ignored the columns {listing(ignored)}")
        return warnings


@contextmanager
def _naming_lines(path: str, chunk: Chunk) -> Iterator[None]:
    try:
        yield
    except (MechanismError, ValueError) as error:
        row, reason = vars(error)["row"], vars(error)["reason"]
        time = chunk.columns["t"][row]
        raise type(error)(f"{path}:{chunk.lines[row]} (t={time:g}): {reason}") from None


def set_points(chunk: Chunk, names: list[str]) -> tuple[Floats, Floats, Floats, Floats, Floats]:
    """Return x, v, a, the wrench and the payload's mass. A load that has no column is 0."""
    x, v, a = (chunk.stack([name + rate for name in names]) for rate in RATES)
    zeros = np.zeros(len(chunk.lines))
    wrench = np.column_stack([chunk.columns.get(name, zeros) for name in WRENCH])
    return x, v, a, wrench, chunk.columns.get(PAYLOAD, zeros)


def coordinates_in(header: list[str], robot: Robot) -> list[str]:
    """Choose the robot's coordinates, else its actuators, else any joints and pose coordinates."""
    for names in (robot.coordinates, robot.actuators):
        if set(names) <= set(header):
            return names
    candidates = dict.fromkeys([*(POSE_COORDINATES if robot.mechanism.task else ()), *robot.joints])
    found = [name for name in candidates if name in header]
    return found if len(found) >= robot.freedoms.driven else robot.coordinates


def _rates_to_derive(header: list[str], names: list[str]) -> dict[str, tuple[str, int]]:
    """Map each missing rate to its source column and the order of the derivative.

    A rate that only some coordinates lack is a mistake, so it is left for the reader to refuse.
    """
    _, has_velocity, has_acceleration = (
        any(name + rate in header for name in names) for rate in RATES
    )
    derived = {} if has_velocity else {f"{name}_vel": (name, 1) for name in names}
    for name in () if has_acceleration else names:
        derived[f"{name}_acc"] = (f"{name}_vel", 1) if has_velocity else (name, 2)
    return derived
