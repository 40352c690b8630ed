"""Exports the efforts kernel as a C99 header and source file, from the same expression graph."""

import re
import textwrap
from collections.abc import Iterable
from importlib.metadata import version
from pathlib import Path
from string import Template

from mb_dynamics.compiler.build import build_kernel
from mb_dynamics.compiler.continuation import LONGEST_DETOUR, MOST_WAYPOINTS, SHORTEST_STEP
from mb_dynamics.compiler.emit.c import to_c
from mb_dynamics.compiler.quantities.efforts import trace_efforts
from mb_dynamics.compiler.requirements import drivable_coordinates
from mb_dynamics.compiler.signature import Status
from mb_dynamics.model.friction import checked_friction_velocity
from mb_dynamics.solver.robot import Robot

_TEMPLATES = Path(__file__).parent / "emit"
_MEANINGS = {
    Status.SUCCESS: "The result is valid.",
    Status.NOT_FINITE: "An input is NaN or infinite.",
    Status.NOT_REACHED: "The set-point is out of reach, or at or beyond a singular pose.",
    Status.NOT_HELD: "The pose is singular: the actuators cannot hold the mechanism there.",
    Status.INCONSISTENT: "There are more coordinates than freedoms, and their values disagree.",
    Status.OVERFLOW: "The rates or the load are too large to compute with.",
    Status.NO_TASK: "There is a load, but no task link for it to act on.",
    Status.NEGATIVE_PAYLOAD: "The payload's mass, or a moment of its inertia, is negative.",
}


def c_files(robot: Robot, name: str, friction_velocity: float) -> dict[str, str]:
    """Return the text of `name`.h and `name`.c, by file name."""
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", name):
        raise ValueError(f"the name '{name}' must be a letter, then letters, digits or underscores")
    coordinates = drivable_coordinates(robot)
    smoothing = checked_friction_velocity(friction_velocity)
    program = trace_efforts(robot, coordinates, smoothing, strict=True)
    kernel = build_kernel(program, robot, coordinates, smoothing)  # which verifies the graph
    statuses = (
        f"    /* {meaning} */\n    {name}_{status.name} = {status:d}"
        for status, meaning in _MEANINGS.items()
    )
    fields = {
        "name": name,
        "robot": _literals([robot.name]),
        "version": version("mb_dynamics"),
        "operations": kernel.code.operations["scalar"],
        "coordinate_count": len(coordinates.names),
        "coordinate_names": _literals(coordinates.names),
        "home_coordinates": _numbers(program.state[: len(coordinates.names)]),
        "actuator_count": len(robot.actuators),
        "actuator_names": _literals(robot.actuators),
        "statuses": ",\n".join(statuses),
        "state_size": len(program.state),
        "home_state": textwrap.indent(textwrap.fill(_numbers(program.state), 90), " " * 8),
        "load_size": kernel.inputs.size,
        "result_size": kernel.outputs.size,
        "longest_detour": LONGEST_DETOUR,
        "most_waypoints": MOST_WAYPOINTS,
        "shortest_step": SHORTEST_STEP,
        "body": to_c(program, f"{name}_"),
    }
    for ports in (kernel.inputs, kernel.outputs):
        fields |= {port: ports[port].start for port in ports.shapes}
    return {
        name + suffix: Template((_TEMPLATES / f"template{suffix}").read_text()).substitute(fields)
        for suffix in (".h", ".c")
    }


def _numbers(values: Iterable[float]) -> str:
    return ", ".join(map(repr, values))


def _literals(texts: Iterable[str]) -> str:
    """Return C string literals that are also safe inside a comment or a macro."""

    def escaped(match: re.Match[str]) -> str:
        return "".join(f"\\{byte:03o}" for byte in match[0].encode())

    return ", ".join('"' + re.sub(r"[^A-Za-z0-9_. -]", escaped, text) + '"' for text in texts)
