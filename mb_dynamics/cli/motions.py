"""Reads a motion from a table, for every command that takes one."""

from collections.abc import Iterable, Iterator
from itertools import pairwise

import numpy as np

from mb_dynamics.cli.columns import PAYLOAD, RATES, WRENCH
from mb_dynamics.core.arrays import Floats
from mb_dynamics.core.errors import MechanismError, listing
from mb_dynamics.dynamics.feedforward import Feedforward
from mb_dynamics.dynamics.set_points import ActuatorMotion
from mb_dynamics.model.mechanism import POSE_COORDINATES
from mb_dynamics.solver.robot import Robot
from mb_dynamics.tables.agreement import RateCheck
from mb_dynamics.tables.rates import with_rates
from mb_dynamics.tables.reading import Chunk, Table


class MotionReader:
    """Reads a table that was opened with `known_columns(robot)`."""

    def __init__(self, robot: Robot, table: Table) -> None:
        self._table = table
        self.coordinates = names = _coordinates_in(table.header, robot)
        self._derived = _rates_to_derive(table.header, names)
        given = (name + rate for name in names for rate in RATES)
        loads = (name for name in (*WRENCH, PAYLOAD) if name in table.header)
        self._wanted = ["t", *(name for name in given if name not in self._derived), *loads]
        self._rate_checks = [
            RateCheck({n + rate: n + source for n in names if n + rate not in self._derived})
            for source, rate in pairwise(RATES)
        ]

    def chunks(self) -> Iterator[Chunk]:
        """Yield chunks with `t`, each coordinate and its two rates, and the table's loads."""
        chunks = self._table.chunks(self._wanted)
        for chunk in with_rates(self._table, chunks, self._derived) if self._derived else chunks:
            for rate_check in self._rate_checks:
                rate_check.add(chunk)
            yield chunk

    def warnings(self) -> Iterator[str]:
        """Yield the warnings about the table. Call this after reading all chunks."""
        table = self._table
        if self._derived:
            yield (
                f"{table.path} has no {listing(self._derived)}, so they were found by "
                "differentiation, which magnifies noise and rounding"
            )
        if found := [text for each in self._rate_checks for text in each.disagreements()]:
            yield (
                f"{table.path}: {listing(found)}. The rates were taken as given; check their "
                "signs and units, and the unit of t"
            )
        if ignored := [name for name in table.header if name and name not in self._wanted]:
            yield f"{table.path}: ignored the columns {listing(ignored)}"


def joined(chunks: Iterable[Chunk]) -> Chunk:
    every = list(chunks)
    columns = {name: np.concatenate([c.columns[name] for c in every]) for name in every[0].columns}
    return Chunk([line for chunk in every for line in chunk.lines], columns)


def set_points(chunk: Chunk, names: list[str]) -> tuple[Floats, Floats, Floats, Floats, Floats]:
    """Return x, v, a, the wrench and the payload's mass. A load that has no column is 0."""
    x, v, a = (chunk.stack([name + rate for name in names]) for rate in RATES)
    zeros = np.zeros(len(chunk.lines))
    wrench = np.column_stack([chunk.columns.get(name, zeros) for name in WRENCH])
    return x, v, a, wrench, chunk.columns.get(PAYLOAD, zeros)


def follow(feedforward: Feedforward, chunk: Chunk, path: str) -> ActuatorMotion:
    """Return the actuators' motion and efforts. An error names its line of the file."""
    x, v, a, wrench, payload = set_points(chunk, feedforward.coordinates)
    if (payload < 0).any():
        raise ValueError(f"{path}:{chunk.lines[(payload < 0).argmax()]}: {PAYLOAD} is negative")
    try:
        return feedforward.actuators_along(x, v, a, wrench=wrench, payload=payload)
    except (MechanismError, ValueError) as error:
        row, reason = vars(error)["row"], vars(error)["reason"]
        time = chunk.columns["t"][row]
        raise type(error)(f"{path}:{chunk.lines[row]} (t={time:g}): {reason}") from None


def _coordinates_in(header: list[str], robot: Robot) -> list[str]:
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
