"""Exports the efforts kernel as a C99 header and source file, from the same expression graph."""

import re
import textwrap
from collections.abc import Iterable, Mapping
from importlib.metadata import version
from pathlib import Path
from string import Template

from mb_dynamics.compiler.build import build_kernel
from mb_dynamics.compiler.continuation import LONGEST_DETOUR, MOST_WAYPOINTS, SHORTEST_STEP
from mb_dynamics.compiler.emit.c import to_c
from mb_dynamics.compiler.emit.trigonometry import SMALL_ANGLE
from mb_dynamics.compiler.quantities.efforts import trace_efforts
from mb_dynamics.compiler.redistribution import MOST_STEPS, NEGLIGIBLE_PIVOT, NEGLIGIBLE_VIOLATION
from mb_dynamics.compiler.requirements import drivable_coordinates
from mb_dynamics.compiler.signature import Status
from mb_dynamics.model.friction import checked_friction_velocity
from mb_dynamics.model.limits import half_range
from mb_dynamics.solver.idle_error import idle_travel
from mb_dynamics.solver.robot import Robot

_TEMPLATES = Path(__file__).parent / "emit"
_MEANINGS = {
    Status.SUCCESS: "The result is valid.",
    Status.NOT_FINITE: "An input is NaN or infinite.",
    Status.NOT_REACHED: "The set-point is out of reach, or at or beyond a singular pose.",
    Status.NOT_HELD: "The set-point is at or beyond a pose that the actuators cannot hold.",
    Status.INCONSISTENT: "There are more coordinates than freedoms, and their values disagree.",
    Status.OVERFLOW: "The rates or the load are too large to compute with.",
    Status.NO_TASK: "There is a load, but no task link for it to act on.",
    Status.NEGATIVE_PAYLOAD: "The payload's mass, or a moment of its inertia, is negative.",
    Status.IDLE_ERROR: "So far from home, a freely spinning rod makes the efforts inexact.",
}
_BASE_FIELDS = """\
    /* The root's roll, pitch and yaw, and its rates in the world's axes, without gravity. */
    double base_orientation[3];
    double base_angular_velocity[3];
    double base_angular_acceleration[3];
    double base_acceleration[3];
"""


def c_files(
    robot: Robot,
    name: str,
    friction_velocity: float,
    cross_singularities: bool = False,
    *,
    of_actuators: bool = False,
    moving_base: bool = False,
) -> dict[str, str]:
    """Return the text of `name`.h and `name`.c, by file name.

    With `of_actuators`, these are the coordinates, and redundant ones are fitted if they disagree.
    """
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", name):
        raise ValueError(f"the name '{name}' must be a letter, then letters, digits or underscores")
    coordinates = drivable_coordinates(robot, robot.actuators if of_actuators else None)
    options = {
        "friction_velocity": checked_friction_velocity(friction_velocity),
        "strict": not of_actuators,
        "cross_singularities": cross_singularities,
        "idle_travel": idle_travel(robot),
        "moving_base": moving_base,
    }
    program = trace_efforts(robot, coordinates, **options)
    kernel = build_kernel(program, robot, coordinates, options)  # which verifies the graph
    statuses = (
        f"    /* {meaning} */\n    {name}_{status.name} = {status:d}"
        for status, meaning in _MEANINGS.items()
    )
    fields = {
        "name": name,
        "robot": c_literals([robot.name]),
        "version": version("mb_dynamics"),
        "operations": kernel.code.operations["scalar"],
        "coordinate_count": len(coordinates.names),
        "coordinate_names": c_literals(coordinates.names),
        "home_coordinates": c_numbers(program.state[: len(coordinates.names)]),
        "actuator_count": len(robot.actuators),
        "actuator_names": c_literals(robot.actuators),
        "statuses": ",\n".join(statuses),
        "state_size": len(program.state),
        "home_state": textwrap.indent(textwrap.fill(c_numbers(kernel.code.home), 90), " " * 8),
        "load_size": kernel.inputs.size,
        "result_size": kernel.outputs.size,
        "longest_detour": LONGEST_DETOUR,
        "most_waypoints": MOST_WAYPOINTS,
        "shortest_step": SHORTEST_STEP,
        "small_angle": SMALL_ANGLE,
        "body": to_c(program, f"{name}_"),
    }
    for ports in (kernel.inputs, kernel.outputs):
        fields |= {port: ports[port].start for port in ports.shapes}
    fields |= dict.fromkeys(("redistribution", "jacobian_field", "store_jacobian"), "")
    fields["distribute"] = "(void)solution, (void)efforts"
    fields |= dict.fromkeys(("root_rates", "store_base", "base_fields"), "")
    if moving_base:
        gravity = c_numbers(robot.mechanism.gravity)
        fields["root_rates"] = _filled("moving_base.c", {"name": name, "gravity": gravity})
        fields["store_base"] = f"        {name}_root_rates(load, loads + {fields['base']});\n"
        fields["base_fields"] = _BASE_FIELDS
    if "jacobian_transposed" in fields:
        size = len(coordinates.names) * len(robot.actuators)
        entry = f"solution->jacobian[i] = rows[{fields['jacobian_transposed']} + i]"
        fields["jacobian_field"] = f"    double jacobian[{size}];\n"
        fields["store_jacobian"] = f"    for (int i = 0; i < {size}; ++i) {entry};\n"
        fields["distribute"] = f"{name}_redistribute(efforts, solution->jacobian)"
        fields["redistribution"] = _redistribution(robot, name)
    return {name + suffix: _filled(f"template{suffix}", fields) for suffix in (".h", ".c")}


def _redistribution(robot: Robot, name: str) -> str:
    lower, upper = robot.joint_limits.effort_range
    fields = {
        "name": name,
        "lower_efforts": c_numbers(lower),
        "upper_efforts": c_numbers(upper),
        "half_ranges": c_numbers(map(half_range, lower, upper)),
        "rank": robot.freedoms.driven,
        "most_steps": MOST_STEPS,
        "negligible_pivot": NEGLIGIBLE_PIVOT,
        "negligible_violation": NEGLIGIBLE_VIOLATION,
    }
    return _filled("redistribution.c", fields)


def _filled(template: str, fields: Mapping[str, object]) -> str:
    return Template((_TEMPLATES / template).read_text()).substitute(fields)


def c_numbers(values: Iterable[float]) -> str:
    return ", ".join(repr(float(value)).replace("inf", "HUGE_VAL") for value in values)


def c_literals(texts: Iterable[str]) -> str:
    """Return C string literals that are also safe inside a comment or a macro."""

    def escaped(match: re.Match[str]) -> str:
        return "".join(f"\\{byte:03o}" for byte in match[0].encode())

    return ", ".join('"' + re.sub(r"[^A-Za-z0-9_. -]", escaped, text) + '"' for text in texts)
