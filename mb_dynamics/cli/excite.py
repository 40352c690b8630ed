"""Write a motion from whose recording `identify` learns much."""

import argparse

import numpy as np

from mb_dynamics.cli.columns import RATES
from mb_dynamics.cli.output import add_output_argument, say, whole_or_nothing
from mb_dynamics.identification.excitation import DURATION, EVERY, SHARE, excite
from mb_dynamics.solver.robot import Robot
from mb_dynamics.tables.writing import write_header, write_rows


def add_arguments(parser: argparse.ArgumentParser) -> None:
    for flag, default, metavar, meaning in (
        ("--duration", DURATION, "S", "seconds"),
        ("--every", EVERY, "S", "seconds between rows"),
        ("--share", SHARE, "F", "the share of the velocity and effort limits to use"),
    ):
        parser.add_argument(
            flag, type=float, default=default, metavar=metavar, help=f"{meaning} (%(default)g)"
        )
    parser.add_argument(
        "--bounds",
        type=_bounds,
        action="extend",
        default=[],
        metavar="C=LOW:HIGH,...",
        help="keep coordinates or joints within these, such as z=-0.9:-0.6; an end may be empty",
    )
    parser.add_argument("--seed", type=int, default=0, metavar="N", help="for another motion")
    add_output_argument(parser)


def run(robot: Robot, arguments: argparse.Namespace) -> None:
    with whole_or_nothing(arguments.output, str(robot.path or "")) as file:
        motion = excite(
            robot,
            duration=arguments.duration,
            every=arguments.every,
            share=arguments.share,
            bounds=dict(arguments.bounds),
            seed=arguments.seed,
        )
        points = np.stack([motion.x, motion.v, motion.a], axis=2)
        write_header(file, ["t", *(name + rate for name in motion.coordinates for rate in RATES)])
        write_rows(file, np.column_stack([motion.times, points.reshape(len(points), -1)]))
    say("The motion knows of no obstacles. Check that the robot is clear of them within:")
    for name, (x, v, a) in zip(motion.coordinates, points.transpose(1, 2, 0), strict=True):
        say(
            f"  {name} from {x.min():.3g} to {x.max():.3g}, at a speed of up to "
            f"{np.abs(v).max():.3g} and an acceleration of up to {np.abs(a).max():.3g}"
        )


def _bounds(text: str) -> list[tuple[str, tuple[float, float]]]:
    bounds = []
    for item in text.split(","):
        name, _, ends = item.rpartition("=")
        try:
            lower, upper = ends.split(":")
            bounds.append((name.strip(), (float(lower or "-inf"), float(upper or "inf"))))
        except ValueError:
            raise argparse.ArgumentTypeError(f"'{item}' is not NAME=LOW:HIGH") from None
    return bounds
