"""Compute the actuators' efforts along a motion."""

import argparse
from operator import itemgetter

import numpy as np

from mb_dynamics.cli.columns import RATES, known_columns, motor_columns
from mb_dynamics.cli.motions import MotionReader, add_motion_options
from mb_dynamics.cli.output import progress_bar, warn, whole_or_nothing
from mb_dynamics.core.arrays import Floats
from mb_dynamics.dynamics.feedforward import Feedforward
from mb_dynamics.dynamics.passive_joints import PassiveJoints
from mb_dynamics.model.limits import Violation
from mb_dynamics.solver.robot import Robot
from mb_dynamics.tables.reading import Table
from mb_dynamics.tables.writing import write_header, write_rows

_RESULTS = (*RATES, "_effort")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    loads = "payload_mass and force_x ... moment_z"
    columns = f"columns t, and C for each coordinate C; optionally C_vel, C_acc, {loads}"
    parser.add_argument("motion", metavar="MOTION.csv", help=columns)
    add_motion_options(parser)


def run(robot: Robot, arguments: argparse.Namespace) -> None:
    worst: dict[tuple[str, str], tuple[float, str]] = {}
    with (
        Table(arguments.motion, known_columns(robot), arguments.columns) as table,
        whole_or_nothing(arguments.output) as file,
    ):
        reader = MotionReader(robot, table, arguments.accuracy)
        names = reader.coordinates
        feedforward = Feedforward(
            robot,
            coordinates=names,
            friction_velocity=arguments.friction_velocity,
            cross_singularities=arguments.cross_singularities,
        )
        passive = PassiveJoints(robot, names)
        headings = [name + end for name in robot.actuators for end in _RESULTS]
        write_header(file, ["t", *headings, *motor_columns(robot)])
        with progress_bar("torques") as advance:
            for chunk in reader.chunks():
                motion = reader.follow(feedforward, chunk)
                by_actuator = np.stack(motion, axis=2).reshape(len(chunk.lines), -1)
                motors = robot.gearboxes.motor_efforts(motion.efforts).values()
                write_rows(file, np.column_stack([chunk.columns["t"], by_actuator, *motors]))
                x, v = (chunk.stack([name + rate for name in names]) for rate in RATES[:2])
                for each in robot.joint_limits.violations(passive.demand(x, v, motion)):
                    found = abs(each.value - each.limit), _describe(each, chunk.columns["t"])
                    worst[each[:2]] = max(worst.get(each[:2], found), found, key=itemgetter(0))
                advance(table.fraction_read)
        for warning in reader.finish():
            warn(warning)
    for _, message in worst.values():
        warn(message)


def _describe(violation: Violation, times: Floats) -> str:
    joint, kind, row, value, limit = violation
    return (
        f"the {kind} of '{joint}' reaches {value:.4g} at t={times[row]:g}, "
        f"beyond its limit of {limit:.4g}"
    )
