"""The entry point: parses the command line, loads the robot, and reports errors."""

import argparse
import os
import signal
import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.metadata import version
from warnings import catch_warnings, simplefilter

from mb_dynamics.cli.output import say, warn
from mb_dynamics.cli.signals import unwinding_on_signals
from mb_dynamics.core.errors import DescriptionWarning, MechanismError
from mb_dynamics.core.files import add_inputs, recording_inputs
from mb_dynamics.description.document import SUBJECTS
from mb_dynamics.description.loading import load
from mb_dynamics.description.mesh_paths import mesh_files
from mb_dynamics.description.source import bundled_robots
from mb_dynamics.solver.coordinates import as_names

# Each command is a module of this package. These are the shared options that it takes.
_COMMANDS = {
    "demo": (),
    "check": ("output",),
    "plan": ("output",),
    "torques": ("friction", "crossing", "output"),
    "simulate": ("output",),
    "report": ("friction", "crossing"),
    "compile": ("friction",),
    "excite": ("output",),
    "play": (),
    "identify": ("friction", "output"),
    "export": ("friction", "crossing"),
}


@unwinding_on_signals()
@recording_inputs()
def main(argv: Sequence[str] | None = None) -> int:
    arguments = _parser().parse_args(argv)
    command, warnings, refusal = arguments.command, [], ""
    try:
        with catch_warnings():
            simplefilter("ignore", DescriptionWarning)  # printed below, without a source line
            if command == "play":  # it asks the running node for the robot
                arguments.run(arguments)
            else:
                robot = load(
                    arguments.robot,
                    actuators=arguments.actuators,
                    task=arguments.task,
                    lock=arguments.lock,
                    trust=arguments.trust,
                    arguments=dict(arguments.arg),
                )
                if command != "check":
                    warnings = robot.warnings
                    robot.refuse_likely_mistakes()
                add_inputs(mesh_files(robot))
                arguments.run(robot, arguments)
        sys.stdout.flush()
    except BrokenPipeError:
        # The reader closed the pipe. Python would report that again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except OSError as error:
        refusal = f"{error.filename}: {error.strerror}" if error.filename else str(error)
    except (MechanismError, ValueError, ImportError, RuntimeError) as error:
        refusal = str(error) or type(error).__name__
    for warning in warnings:
        if warning not in refusal:
            warn(warning)
    if refusal:
        say(f"error: {refusal}")
    return 1 if refusal else 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="mb-dynamics", description="Exact dynamics of closed-loop mechanisms."
    )
    parser.add_argument("--version", action="version", version=version("mb_dynamics"))
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, shared in _COMMANDS.items():
        module = import_module(f"mb_dynamics.cli.{name}")
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        command.set_defaults(run=module.run)
        add = command.add_argument
        robots = f"a URDF, xacro, MJCF or SDF file, or one of: {', '.join(bundled_robots())}"
        if name == "demo":
            add("robot", metavar="ROBOT", nargs="?", default="delta", help=robots)
        elif name != "play":
            add("robot", metavar="ROBOT", help=robots)
        if name != "compile":
            module.add_arguments(command)
        if "friction" in shared:
            smoothing = "smooth dry friction from sign(v) to tanh(v / V)"
            add("--friction-velocity", type=float, default=0.0, metavar="V", help=smoothing)
        if "crossing" in shared:
            crossing = "let a motion pass a type II singularity, into another assembly mode"
            add("--cross-singularities", action="store_true", help=crossing)
        if "output" in shared:
            add("-o", "--output", metavar="FILE", help="write here instead of to standard output")
        add(
            "--actuators",
            metavar="A,B",
            type=as_names,
            help="override the actuated joints and their order",
        )
        locking = "keep these joints at home, as if fixed; may be repeated"
        add("--lock", metavar="A,B", type=as_names, action="extend", help=locking)
        trusting = f"accept what looks mistaken in the description: {', '.join(SUBJECTS)}"
        add("--trust", metavar="WHAT", type=as_names, action="extend", help=trusting)
        add("--task", metavar="LINK:x,y,z", help="override the task link and its coordinates")
        add(
            "--arg",
            metavar="NAME=VALUE",
            type=_xacro_argument,
            action="append",
            default=[],
            help="set a xacro argument; may be repeated",
        )
    return parser


def _xacro_argument(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not (name and equals):
        raise argparse.ArgumentTypeError(f"'{text}' is not NAME=VALUE")
    return name.removesuffix(":"), value
