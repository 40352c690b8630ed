"""Send a motion to the running feedforward node, after a slow move to its start."""

import argparse

import numpy as np

from mb_dynamics.cli.columns import PAYLOAD, WRENCH, known_columns
from mb_dynamics.cli.motions import ACCURACY, MotionReader, add_motion_options, set_points
from mb_dynamics.cli.output import progress_bar, say, warn
from mb_dynamics.core.arrays import Floats
from mb_dynamics.core.errors import listing
from mb_dynamics.dynamics.feedforward import Feedforward
from mb_dynamics.solver.robot import Robot
from mb_dynamics.tables.consistency import as_one_curve
from mb_dynamics.tables.rates import ERROR, NOISE, SAMPLED
from mb_dynamics.tables.reading import Table, joined


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    columns = "columns t, and C for each coordinate or each actuator C; optionally C_vel and C_acc"
    add("motion", metavar="MOTION.csv", help=columns)
    add("--node", default="/feedforward", metavar="NAME", help="the node's full name (%(default)s)")
    waiting = "seconds to wait for the node to be ready, or to answer (%(default)g)"
    add("--timeout", type=float, default=30.0, metavar="S", help=waiting)
    add_motion_options(parser)


def run(arguments: argparse.Namespace) -> None:
    for flag in ("actuators", "lock", "trust", "task", "arg"):
        if getattr(arguments, flag):
            raise ValueError(f"play takes the robot from the node, so --{flag} has no effect here")
    if not arguments.timeout > 0:
        raise ValueError(f"the timeout is {arguments.timeout:g}; it must be positive")
    open(arguments.motion, "rb").close()  # report a missing file before waiting for the node
    try:
        from mb_dynamics.ros.player import connected
    except ImportError as error:
        advice = "source it, or pip install 'mb_dynamics[ros]'"
        raise ImportError(f"play needs ROS 2 ({error}): {advice}") from None

    with connected(arguments.node, arguments.timeout) as player:
        names, times, points = _read_motion(
            arguments.motion, player.robot, arguments.columns, arguments.accuracy
        )
        approach = player.send(names, times, points)
        say(
            f"accepted: {player.robot.name} goes to the start in {approach:.3g} s, then moves for "
            f"{times[-1]:.3g} s. Ctrl-C brakes it"
        )
        with progress_bar("play") as advance:
            ending = player.wait(lambda seconds: advance(seconds / (approach + times[-1])))
    say(ending)


def _read_motion(
    path: str, robot: Robot, columns: str = "", accuracy: float = ACCURACY
) -> tuple[list[str], Floats, Floats]:
    """Return the names, the times from 0, and the points as (rows, 3, names)."""
    with Table(path, known_columns(robot), columns) as table:
        reader = MotionReader(robot, table, accuracy)
        rows, names = joined(reader.chunks()), reader.coordinates
        if loads := [name for name in (*WRENCH, PAYLOAD) if np.any(rows.columns.get(name, 0))]:
            raise ValueError(
                f"{path}: play cannot send {listing(loads)}, so the efforts would lack that load; "
                f"publish it on the node's topics, and give {table.omit_option(loads)}"
            )
        if any(each.any() for name, each in rows.columns.items() if name.startswith(ERROR)):
            reader.follow(Feedforward(robot, coordinates=names), rows)
        for warning in reader.finish():
            warn(warning)
    times = rows.columns.get(SAMPLED, rows.times)
    for row in np.flatnonzero(np.diff(times) < 1e-9)[:1]:
        raise ValueError(f"{path}:{rows.lines[row + 1]}: t does not increase")
    points = np.stack(set_points(rows, names)[:3], axis=1)
    for index, name in enumerate(names):
        if f"{ERROR}{name}_acc" in rows.columns and np.any(rows.columns.get(NOISE + name, 0)):
            points[:, :, index] = as_one_curve(rows, name).T
    return names, times - times[0], points
