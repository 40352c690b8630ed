"""Write the quickest smooth motion through some points, for `torques`, `report` and `play`."""

import argparse
from collections.abc import Iterator
from itertools import pairwise
from math import ceil

import numpy as np

from mb_dynamics.cli.columns import PAYLOAD, RATES, add_columns_option, known_columns
from mb_dynamics.cli.motions import coordinates_in
from mb_dynamics.cli.output import say, warn, whole_or_nothing
from mb_dynamics.core.arrays import Floats
from mb_dynamics.core.errors import MechanismError, listing
from mb_dynamics.planning.planner import Move, Planner
from mb_dynamics.planning.route import MOST_POINTS
from mb_dynamics.planning.search import EFFORT_SHARE, RISE_TIME, SPEED_SHARE
from mb_dynamics.solver.robot import Robot
from mb_dynamics.tables.reading import Chunk, Table, joined
from mb_dynamics.tables.writing import write_header, write_rows

_ROWS_PER_SECOND = 1000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    columns = f"a row for each point, with a column for each coordinate; optionally {PAYLOAD}"
    add("points", metavar="POINTS.csv", help=columns)
    shape = parser.add_mutually_exclusive_group().add_argument
    shape("--blend", type=float, default=0.0, metavar="D", help="pass corners within this distance")
    shape("--lift", type=float, metavar="M", help="go from point to point in arches of this height")
    for flag, default, metavar, meaning in (
        ("--effort-share", EFFORT_SHARE, "F", "the fraction of the effort limits to use"),
        ("--speed-share", SPEED_SHARE, "F", "the fraction of the velocity limits to use"),
        ("--rise-time", RISE_TIME, "S", "seconds in which an effort may change by its limit"),
    ):
        add(flag, type=float, default=default, metavar=metavar, help=f"{meaning} (%(default)g)")
    add_columns_option(parser)


def run(robot: Robot, arguments: argparse.Namespace) -> None:
    with whole_or_nothing(arguments.output) as file:
        names, rows = _read_points(robot, arguments.points, arguments.columns)
        shares = arguments.effort_share, arguments.speed_share, arguments.rise_time
        planner = Planner(robot, *shares, coordinates=names)
        loads = [PAYLOAD] * (PAYLOAD in rows.columns)
        write_header(file, ["t", *(name + rate for name in names for rate in RATES), *loads])
        first = 0
        for move, payload, is_last in _moves(planner, rows, arguments):
            # The next move starts at the first row at which this one is at rest.
            steps = np.arange(ceil(move.duration * _ROWS_PER_SECOND) + is_last)
            points = np.stack(move.at(steps / _ROWS_PER_SECOND), axis=2).reshape(len(steps), -1)
            masses = np.full((len(steps), len(loads)), payload)
            write_rows(file, np.column_stack([(first + steps) / _ROWS_PER_SECOND, points, masses]))
            first += len(steps)
    say(f"The motion takes {(first - 1) / _ROWS_PER_SECOND:g} s. It does not avoid obstacles.")


def _read_points(robot: Robot, path: str, columns: str) -> tuple[list[str], Chunk]:
    with Table(path, known_columns(robot), columns) as table:
        names, chunks = coordinates_in(table.header, robot), []
        wanted = [*names, *[PAYLOAD] * (PAYLOAD in table.header)]
        for chunk in table.chunks(wanted):
            chunks.append(chunk)
            if sum(len(each.lines) for each in chunks) > MOST_POINTS:
                raise ValueError(f"{path} has more than {MOST_POINTS} points")
        if table.cut_line:
            raise ValueError(
                f"{path}:{table.cut_line}: the last row looks cut off. Remove it or, if it is a "
                "whole point, end it with a line break"
            )
        if ignored := [name for name in table.header if name and name not in wanted]:
            warn(f"{path}: ignored the columns {listing(ignored)}")
    rows = joined(chunks)
    if len(rows.lines) < 2:
        raise ValueError(f"{path} needs at least two points: the start and the goal")
    return names, rows


def _moves(
    planner: Planner, rows: Chunk, arguments: argparse.Namespace
) -> Iterator[tuple[Move, float, bool]]:
    """Yield each move, its payload, and whether it is the last. A new payload needs a stop."""
    points, count = rows.stack(planner.coordinates), len(rows.lines)
    masses: Floats = rows.columns.get(PAYLOAD, np.zeros(count))
    stops = np.flatnonzero((np.diff(masses[:-1]) != 0) | (arguments.lift is not None)) + 1
    for first, last in pairwise([0, *stops, count - 1]):
        start, *via, goal = points[first : last + 1]
        payload = float(masses[first])
        try:
            if arguments.lift is None:
                move = planner.move(start, goal, via=via, blend=arguments.blend, payload=payload)
            else:
                move = planner.pick_place(start, goal, arguments.lift, payload)
        except (MechanismError, ValueError) as error:
            lines = f"lines {rows.lines[first]} to {rows.lines[last]}"
            raise type(error)(f"{arguments.points}, {lines}: {error}") from None
        yield move, payload, last == count - 1
