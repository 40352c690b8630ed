"""The entry point: parses the command line, loads the robot, and reports refusals."""

import argparse
import os
import signal
import sys
from collections.abc import Sequence
from importlib.metadata import version
from types import ModuleType
from warnings import catch_warnings, simplefilter

from mb_dynamics.cli import (
    check,
    compile,
    demo,
    excite,
    export,
    identify,
    play,
    report,
    simulate,
    torques,
)
from mb_dynamics.cli.output import say, warn
from mb_dynamics.core.errors import DescriptionWarning, MechanismError
from mb_dynamics.description.loading import load
from mb_dynamics.description.source import bundled_robots

_COMMANDS: dict[str, ModuleType] = {
    "demo": demo,
    "check": check,
    "torques": torques,
    "simulate": simulate,
    "report": report,
    "compile": compile,
    "excite": excite,
    "play": play,
    "identify": identify,
    "export": export,
}


def main(argv: Sequence[str] | None = None) -> int:
    arguments = _parser().parse_args(argv)
    command, warnings, refusal = _COMMANDS[arguments.command], [], ""
    try:
        with catch_warnings():
            simplefilter("ignore", DescriptionWarning)  # said below, in plain words
            if command is play:  # which asks the running node for its robot
                command.run(arguments)
            else:
                robot = load(
                    arguments.robot,
                    actuators=arguments.actuators,
                    task=arguments.task,
                    arguments=dict(arguments.arg),
                )
                warnings = [] if command is check else robot.warnings
                command.run(robot, arguments)
        sys.stdout.flush()
    except BrokenPipeError:
        # The reader has seen enough. Python would complain again when it flushes at exit.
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
        prog="mb-dynamics", description="Exact dynamics of closed-loop mechanisms, from URDF."
    )
    parser.add_argument("--version", action="version", version=version("mb_dynamics"))
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, module in _COMMANDS.items():
        summary = (module.__doc__ or "").partition("\n")[0]
        command = commands.add_parser(name, help=summary, description=summary)
        if module is not play:
            command.add_argument(
                "robot",
                metavar="ROBOT",
                help=f"a URDF or xacro file, or one of: {', '.join(bundled_robots())}",
                **({"nargs": "?", "default": "delta"} if module is demo else {}),  # type: ignore[arg-type]
            )
        module.add_arguments(command)
        command.add_argument(
            "--actuators",
            metavar="A,B",
            type=lambda text: text.replace(",", " ").split(),
            help="the driven joints, in this order, instead of the description's",
        )
        command.add_argument(
            "--task",
            metavar="LINK:x,y,z",
            help="the task link and its coordinates, instead of the description's",
        )
        command.add_argument(
            "--arg",
            metavar="NAME=VALUE",
            type=_xacro_argument,
            action="append",
            default=[],
            help="a xacro argument; may be repeated",
        )
    return parser


def _xacro_argument(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not (name and equals):
        raise argparse.ArgumentTypeError(f"'{text}' is not NAME=VALUE")
    return name.removesuffix(":"), value
