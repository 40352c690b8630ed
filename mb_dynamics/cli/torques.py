"""Compute the actuators' efforts along a motion."""

import argparse

import numpy as np

from mb_dynamics.cli.columns import PAYLOAD, RATES, WRENCH, known_columns
from mb_dynamics.cli.excesses import Excesses
from mb_dynamics.cli.output import add_output_argument, progress_bar, warn, whole_or_nothing
from mb_dynamics.control.along import ActuatorMotion
from mb_dynamics.control.feedforward import Feedforward
from mb_dynamics.errors import MechanismError, listing
from mb_dynamics.model.mechanism import POSE_COORDINATES
from mb_dynamics.robot import Robot
from mb_dynamics.tables.rates import with_rates
from mb_dynamics.tables.reading import Chunk, Table
from mb_dynamics.tables.writing import write_header, write_rows

_RESULTS = (*RATES, "_effort")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "motion",
        metavar="MOTION.csv",
        help="columns t, and C for each coordinate C; "
        "optionally C_vel, C_acc, payload_mass and force_x ... moment_z",
    )
    add_friction_argument(parser)
    add_output_argument(parser)


def add_friction_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--friction-velocity",
        type=float,
        default=0.0,
        metavar="V",
        help="smooth dry friction to tanh(v / V)",
    )


def run(robot: Robot, arguments: argparse.Namespace) -> None:
    with (
        Table(arguments.motion, known_columns(robot)) as table,
        whole_or_nothing(arguments.output, arguments.motion, arguments.robot) as file,
    ):
        names = _coordinates_in(table.header, robot)
        feedforward = Feedforward(
            robot, coordinates=names, friction_velocity=arguments.friction_velocity
        )
        loads = [name for name in (*WRENCH, PAYLOAD) if name in table.header]
        derived = _rates_to_derive(table.header, names)
        motion_columns = (name + rate for name in names for rate in RATES)
        wanted = ["t", *(column for column in motion_columns if column not in derived), *loads]
        chunks = table.chunks(wanted)
        excesses = Excesses(robot, names)
        write_header(file, ["t", *(name + end for name in robot.actuators for end in _RESULTS)])
        with progress_bar("torques") as advance:
            for chunk in with_rates(table, chunks, derived) if derived else chunks:
                motion = _follow(feedforward, chunk, table.path)
                by_actuator = np.stack(motion, axis=2).reshape(len(chunk.lines), -1)
                write_rows(file, np.column_stack([chunk.columns["t"], by_actuator]))
                x, v = (chunk.stack([name + rate for name in names]) for rate in RATES[:2])
                excesses.watch(chunk.columns["t"], x, v, motion)
                advance(table.share_read)
        if derived:
            warn(
                f"{table.path} has no {listing(derived)}, so they were found by differentiation, "
                "which magnifies noise and rounding"
            )
        if ignored := [name for name in table.header if name and name not in wanted]:
            warn(f"{table.path}: ignored the columns {listing(ignored)}")
    excesses.report()


def _coordinates_in(header: list[str], robot: Robot) -> list[str]:
    """The robot's own coordinates if all are there, else whichever have their rates beside them."""
    for names in (robot.coordinates, robot.actuators):
        if set(names) <= set(header):
            return names
    candidates = dict.fromkeys([*(POSE_COORDINATES if robot.mechanism.task else ()), *robot.joints])
    found = [name for name in candidates if name in header]
    return found if len(found) >= robot.freedoms.driven else robot.coordinates


def _rates_to_derive(header: list[str], names: list[str]) -> dict[str, tuple[str, int]]:
    """Each with its source and order. A rate that only some coordinates lack is a mistake."""
    _, has_velocity, has_acceleration = (
        any(name + rate in header for name in names) for rate in RATES
    )
    derived = {} if has_velocity else {f"{name}_vel": (name, 1) for name in names}
    for name in () if has_acceleration else names:
        derived[f"{name}_acc"] = (f"{name}_vel", 1) if has_velocity else (name, 2)
    return derived


def _follow(feedforward: Feedforward, chunk: Chunk, path: str) -> ActuatorMotion:
    x, v, a = (chunk.stack([name + rate for name in feedforward.coordinates]) for rate in RATES)
    nothing = np.zeros(len(chunk.lines))
    wrench = np.column_stack([chunk.columns.get(name, nothing) for name in WRENCH])
    payload = chunk.columns.get(PAYLOAD, nothing)
    if (payload < 0).any():
        raise ValueError(f"{path}:{chunk.lines[(payload < 0).argmax()]}: {PAYLOAD} is negative")
    try:
        return feedforward.actuators_along(x, v, a, wrench=wrench, payload=payload)
    except (MechanismError, ValueError) as error:
        row, reason = vars(error)["row"], vars(error)["reason"]
        time = chunk.columns["t"][row]
        raise type(error)(f"{path}:{chunk.lines[row]} (t={time:g}): {reason}") from None
