"""A robot's cycle as a C99 header and source file, from the graph that numba's kernel has."""

import re
import textwrap
from collections.abc import Iterable
from importlib.metadata import version
from pathlib import Path
from string import Template

from mb_dynamics.compiler.build import build_kernel, traced
from mb_dynamics.compiler.continuation import LONGEST_DETOUR, MOST_WAYPOINTS, SHORTEST_STEP
from mb_dynamics.compiler.emit.c import to_c
from mb_dynamics.compiler.requirements import require_drivable
from mb_dynamics.compiler.signature import LOAD_SIZE, MEANINGS, Options
from mb_dynamics.solver.coordinates import Coordinates
from mb_dynamics.solver.robot import Robot

_TEMPLATES = Path(__file__).parent / "emit"


def c_files(robot: Robot, name: str, options: Options) -> dict[str, str]:
    """The text of `name`.h and `name`.c, by file name."""
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", name):
        raise ValueError(f"the name '{name}' must be a letter, then letters, digits or underscores")
    require_drivable(robot, Coordinates(robot.home_configuration, options.coordinates))
    structure, program = traced(robot, options)
    kernel = build_kernel(robot, options, structure, program)  # which verifies the graph
    statuses = (
        f"    /* {meaning} */\n    {name}_{status.name} = {status:d}"
        for status, meaning in MEANINGS.items()
    )
    fields = {
        "name": name,
        "robot": _literals([robot.name]),
        "version": version("mb_dynamics"),
        "operations": kernel.operations["scalar"],
        "coordinate_count": len(options.coordinates),
        "coordinate_names": _literals(options.coordinates),
        "home_coordinates": _numbers(program.state[: len(options.coordinates)]),
        "actuator_count": len(robot.actuators),
        "actuator_names": _literals(robot.actuators),
        "statuses": ",\n".join(statuses),
        "state_size": len(program.state),
        "home_state": textwrap.indent(textwrap.fill(_numbers(program.state), 90), " " * 8),
        "load_size": LOAD_SIZE,
        "result_size": kernel.result_size,
        "longest_detour": LONGEST_DETOUR,
        "most_waypoints": MOST_WAYPOINTS,
        "shortest_step": SHORTEST_STEP,
        "body": to_c(program, f"{name}_"),
    }
    return {
        name + suffix: Template((_TEMPLATES / f"template{suffix}").read_text()).substitute(fields)
        for suffix in (".h", ".c")
    }


def _numbers(values: Iterable[float]) -> str:
    return ", ".join(map(repr, values))


def _literals(texts: Iterable[str]) -> str:
    """C strings that are harmless inside a comment or a macro too."""

    def escaped(match: re.Match[str]) -> str:
        return "".join(f"\\{byte:03o}" for byte in match[0].encode())

    return ", ".join('"' + re.sub(r"[^A-Za-z0-9_. -]", escaped, text) + '"' for text in texts)
