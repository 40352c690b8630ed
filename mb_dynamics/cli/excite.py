"""Write an excitation motion, to be recorded for `identify`."""

import argparse

import numpy as np

from mb_dynamics.cli.columns import RATES
from mb_dynamics.cli.output import say, whole_or_nothing
from mb_dynamics.identification.excitation import DURATION, EVERY, SHARE, excite
from mb_dynamics.solver.robot import Robot
from mb_dynamics.tables.writing import write_header, write_rows


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    for flag, default, metavar, meaning in (
        ("--duration", DURATION, "S", "the motion's length in seconds"),
        ("--every", EVERY, "S", "seconds between rows"),
        ("--share", SHARE, "F", "the fraction of the velocity and effort limits to use"),
    ):
        add(flag, type=float, default=default, metavar=metavar, help=f"{meaning} (%(default)g)")
    add(
        "--bounds",
        type=_bounds,
        action="extend",
        default=[],
        metavar="C=LOW:HIGH,...",
        help="bound coordinates or joints, as in z=-0.9:-0.6; either end may be empty",
    )
    add("--seed", type=int, default=0, metavar="N", help="another seed gives another motion")


def run(robot: Robot, arguments: argparse.Namespace) -> None:
    with whole_or_nothing(arguments.output) as file:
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
    say("The motion does not avoid obstacles. Check that the robot is clear of them within:")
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
