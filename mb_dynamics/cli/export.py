"""Write the model for another program."""

import argparse
import re
from contextlib import ExitStack
from pathlib import Path

from mb_dynamics.cli.output import say, whole_or_nothing
from mb_dynamics.cli.torques import add_friction_argument
from mb_dynamics.compiler.c_export import c_files
from mb_dynamics.compiler.signature import Options
from mb_dynamics.description.writing import standalone_urdf
from mb_dynamics.robot import Robot


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--to",
        required=True,
        choices=_FORMATS,
        help="c: the control cycle as NAME.h and NAME.c; urdf: the description, in our own tags",
    )
    parser.add_argument(
        "-o", "--output", metavar="PATH", help="a file; for c, a directory (default: .)"
    )
    parser.add_argument("--name", help="for c, of the files and functions (default: the robot's)")
    add_friction_argument(parser)


def run(robot: Robot, arguments: argparse.Namespace) -> None:
    _FORMATS[arguments.to](robot, arguments)


def _export_c(robot: Robot, arguments: argparse.Namespace) -> None:
    name = re.sub(r"[^A-Za-z0-9]", "_", robot.name) if arguments.name is None else arguments.name
    files = c_files(robot, name, Options(tuple(robot.coordinates), arguments.friction_velocity))
    directory = Path(arguments.output or ".")
    directory.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        for file_name, text in files.items():
            path = str(directory / file_name)
            stack.enter_context(whole_or_nothing(path, arguments.robot)).write(text)
    say(f"wrote {' and '.join(str(directory / file_name) for file_name in files)}")


def _export_urdf(robot: Robot, arguments: argparse.Namespace) -> None:
    with whole_or_nothing(arguments.output, arguments.robot) as file:
        file.write(standalone_urdf(robot.urdf, robot.mechanism))


_FORMATS = {"c": _export_c, "urdf": _export_urdf}
