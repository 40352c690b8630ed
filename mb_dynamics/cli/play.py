"""Send a motion to the running feedforward node, after a gentle move to its start."""

import argparse

import numpy as np

from mb_dynamics.cli.columns import PAYLOAD, RATES, WRENCH, known_columns
from mb_dynamics.cli.motions import MotionReader
from mb_dynamics.cli.output import progress_bar, say, warn
from mb_dynamics.core.arrays import Floats
from mb_dynamics.core.errors import listing
from mb_dynamics.solver.robot import Robot
from mb_dynamics.tables.reading import ELAPSED, Table


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "motion",
        metavar="MOTION.csv",
        help="columns t, and C for each coordinate or each actuator C; optionally C_vel and C_acc",
    )
    parser.add_argument(
        "--node",
        default="/feedforward",
        metavar="NAME",
        help="the feedforward node, with its namespace (%(default)s)",
    )
    parser.add_argument(
        "--timeout",
        type=float,
        default=30.0,
        metavar="S",
        help="seconds to wait for the node to be ready, or to answer (%(default)g)",
    )


def run(arguments: argparse.Namespace) -> None:
    for flag in ("actuators", "task", "arg"):
        if getattr(arguments, flag):
            raise ValueError(f"play takes the robot from the node, so --{flag} has no effect here")
    if not arguments.timeout > 0:
        raise ValueError(f"the timeout is {arguments.timeout:g}; it must be positive")
    open(arguments.motion, "rb").close()  # before any waiting
    try:
        from mb_dynamics.ros.player import connected
    except ImportError as error:
        raise ImportError(
            f"play needs ROS 2 ({error}): source it, or pip install 'mb_dynamics[ros]'"
        ) from None

    with connected(arguments.node, arguments.timeout) as player:
        names, times, points = _read_motion(arguments.motion, player.robot)
        approach = player.send(names, times, points)
        say(
            f"accepted: {player.robot.name} goes to the start in {approach:.3g} s, then moves for "
            f"{times[-1]:.3g} s. Ctrl-C brakes it"
        )
        with progress_bar("play") as advance:
            ending = player.wait(lambda seconds: advance(seconds / (approach + times[-1])))
    say(ending)


def _read_motion(path: str, robot: Robot) -> tuple[list[str], Floats, Floats]:
    """The names, the times from 0, and the points: (rows, 3, names)."""
    with Table(path, known_columns(robot)) as table:
        reader = MotionReader(robot, table)
        chunks, names = list(reader.chunks()), reader.coordinates
        for warning in reader.warnings():
            warn(warning)
        if loads := [name for name in (*WRENCH, PAYLOAD) if name in table.header]:
            warn(f"{path}: {listing(loads)} are not sent; the node has topics for loads")
    times = np.concatenate([chunk.columns.get(ELAPSED, chunk.columns["t"]) for chunk in chunks])
    lines = [line for chunk in chunks for line in chunk.lines]
    for row in np.flatnonzero(np.diff(times) < 1e-9)[:1]:
        raise ValueError(f"{path}:{lines[row + 1]}: t does not increase")
    columns = [name + rate for rate in RATES for name in names]
    points = np.vstack([chunk.stack(columns) for chunk in chunks])
    return names, times - times[0], points.reshape(len(times), len(RATES), len(names))
