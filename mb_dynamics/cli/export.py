"""Write the model for another program."""

import argparse
import re
from contextlib import ExitStack
from pathlib import Path

from mb_dynamics.cli.directory import write_directory
from mb_dynamics.cli.output import is_stream, say, warn, whole_or_nothing
from mb_dynamics.compiler.c_export import c_files
from mb_dynamics.description.mesh_paths import relocated_urdf
from mb_dynamics.description.writing import standalone_urdf
from mb_dynamics.gazebo.export import STEP, sdf_world
from mb_dynamics.ros2_control.package import EDITABLE, package_files
from mb_dynamics.solver.robot import Robot

_FORMATS_OF_OPTION = {
    "name": ("c", "ros2_control"),
    "friction_velocity": ("c", "ros2_control"),
    "cross_singularities": ("c",),
    "moving_base": ("c",),
    "ros2_control": ("sdf",),
    "step": ("sdf",),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--to",
        required=True,
        choices=_FORMATS,
        help="c: the control cycle as NAME.h and NAME.c; ros2_control: a package with the "
        "robot's controller; sdf: a world for Gazebo; "
        "urdf: plain URDF with <loop> and <mb_dynamics> tags",
    )
    add(
        "-o",
        "--output",
        metavar="PATH",
        help="a file; for c, a directory (default: .); "
        "for ros2_control, the package's (default: NAME)",
    )
    add(
        "--name",
        help="for c, the name of the files and functions (default: the robot's); "
        "for ros2_control, of the package and the controller (default: ROBOT_controller)",
    )
    add(
        "--ros2-control",
        metavar="CONTROLLERS.yaml",
        help="for sdf, add the gz_ros2_control plugin with this parameter file",
    )
    add("--moving-base", action="store_true", help="for c, add the root's motion to the load")
    add("--step", type=float, metavar="S", help=f"for sdf, the physics step (default: {STEP:g})")


def run(robot: Robot, arguments: argparse.Namespace) -> None:
    for option, formats in _FORMATS_OF_OPTION.items():
        if getattr(arguments, option) and arguments.to not in formats:
            to = " or ".join(formats)
            raise ValueError(f"--{option.replace('_', '-')} is only for --to {to}")
    _FORMATS[arguments.to](robot, arguments)


def _export_c(robot: Robot, arguments: argparse.Namespace) -> None:
    name = re.sub(r"[^A-Za-z0-9]", "_", robot.name) if arguments.name is None else arguments.name
    options = arguments.friction_velocity, arguments.cross_singularities
    files = c_files(robot, name, *options, moving_base=arguments.moving_base)
    directory = Path(arguments.output or ".")
    directory.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        for file_name, text in files.items():
            path = str(directory / file_name)
            stack.enter_context(whole_or_nothing(path)).write(text)
    say(f"wrote {' and '.join(str(directory / file_name) for file_name in files)}")


def _export_ros2_control(robot: Robot, arguments: argparse.Namespace) -> None:
    own = re.sub(r"[^a-z0-9]+", "_", f"{robot.name.lower()}_controller").lstrip("_0123456789")
    name = own if arguments.name is None else arguments.name
    directory = Path(arguments.output or name)
    if other := next(directory.glob("*/package.xml"), None):
        raise ValueError(
            f"a package in {directory} would hide {other.parent} from colcon; "
            f"give it a directory of its own, such as {directory / name}"
        )
    files = package_files(robot, name, arguments.friction_velocity)
    for kept in write_directory(directory, files, editable=EDITABLE):
        warn(f"kept your changes in {kept}; to renew its defaults, remove it and export again")
    say(f"wrote the package {name} to {directory}; build it with colcon")


def _export_sdf(robot: Robot, arguments: argparse.Namespace) -> None:
    controllers = arguments.ros2_control
    if controllers is not None and not Path(controllers).is_file():
        raise ValueError(f"--ros2-control: there is no file '{controllers}'")
    step = STEP if arguments.step is None else arguments.step
    text, warnings = sdf_world(robot, Path(controllers).absolute() if controllers else None, step)
    with whole_or_nothing(arguments.output, controllers) as file:
        file.write(text)
    for warning in warnings:
        warn(warning)


def _export_urdf(robot: Robot, arguments: argparse.Namespace) -> None:
    output = arguments.output
    # A stream may end anywhere, and a link's file is read from two directories.
    has_directory = output and not is_stream(output) and not Path(output).is_symlink()
    urdf = relocated_urdf(robot, Path(output).parent if has_directory else None)
    with whole_or_nothing(output) as file:
        file.write(standalone_urdf(urdf, robot.mechanism))


_FORMATS = {
    "c": _export_c,
    "ros2_control": _export_ros2_control,
    "sdf": _export_sdf,
    "urdf": _export_urdf,
}
