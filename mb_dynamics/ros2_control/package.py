"""Fills the template of the ament_cmake package with one robot's dynamics, limits and defaults."""

import json
import re
from collections.abc import Iterable
from importlib.metadata import version
from pathlib import Path

import numpy as np

from mb_dynamics.compiler.c_export import c_files, c_literals, c_numbers
from mb_dynamics.controller.realtime.stuck_sensor import UNMODELLED_FRICTION
from mb_dynamics.controller.supervision.parameters import (
    ControllerParameters,
    actuator_units,
    require_limits,
)
from mb_dynamics.core.arrays import Floats
from mb_dynamics.description.loading import document_of
from mb_dynamics.description.mesh_paths import relocated_urdf
from mb_dynamics.description.writing import standalone_urdf
from mb_dynamics.dynamics.gains import actuator_inertias, critically_damped_gains
from mb_dynamics.model.limits import half_range
from mb_dynamics.solver.robot import Robot

#: The files that are the user's to change.
EDITABLE = ("config/controllers.yaml", "launch/controller.launch.py", "package.xml")

_TEMPLATE = Path(__file__).parent / "template"
# In rad/s. The default gains keep a phase margin of 45° with 5 ms of delay.
_BANDWIDTH = 50.0
# The fraction of the full speed that counts as having stopped.
_STOPPED = 0.05
# In radians, or robot sizes, per second. A higher velocity limit may be a placeholder, so what
# counts as slow is a fraction of this.
_FULL_SPEED = 20.0
# The parameters that have a default for each actuator.
_DEFAULTS = ("kp", "kd", "max_feedback", "max_tracking_error", "stiction")
# The fields of `Actuator` in robot.hpp, from the third on.
_FIELDS = (
    *("lower", "upper", "max_velocity", "min_effort", "max_effort", "full_effort", "full_speed"),
    *("inertia", "inertia_per_kilogram", "max_position_jump"),
    *_DEFAULTS,
)


def package_files(robot: Robot, name: str, friction_velocity: float) -> dict[str, str]:
    """Return the text of each file, by its path in the package."""
    _require_package_name(name)
    require_limits(robot)
    _refuse_motor_limits(robot)
    dynamics = c_files(robot, "dynamics", friction_velocity, of_actuators=True)
    columns, task = _actuator_columns(robot), robot.mechanism.task
    urdf = standalone_urdf(relocated_urdf(robot, None), robot.mechanism)
    joints = document_of(robot).named("joint")
    continuous = {joint for joint, tag in joints.items() if tag.get("type") == "continuous"}
    rows = zip(robot.actuators, *(columns[field] for field in _FIELDS), strict=True)
    paths, goals = (map(_yaml_number, columns[n]) for n in ("max_tracking_error", "goal_tolerance"))
    fields = {
        "name": name,
        "version": version("mb_dynamics"),
        "actuators": "\n".join(
            f"    {{{c_literals([n])}, {json.dumps(n in continuous)}, {c_numbers(row)}}},"
            for n, *row in rows
        ),
        "task_link": c_literals([task.link if task else ""]),
        "joints": _yaml(robot.actuators),
        "command_joints": _yaml([f"{name}/{joint}" for joint in robot.actuators]),
        "bandwidth": f"{_BANDWIDTH:g}",
        "stopped_velocity": _yaml_number(_STOPPED * columns["full_speed"].min()),
        "tolerances": "\n".join(
            f"      {_yaml(joint)}: {{trajectory: {path}, goal: {goal}}}"
            for joint, path, goal in zip(robot.actuators, paths, goals, strict=True)
        ),
    }
    fields |= {key: f"[{', '.join(map(_yaml_number, columns[key]))}]" for key in _DEFAULTS}
    # Under its own name, colcon would take the template for a package.
    files = {
        path.relative_to(_TEMPLATE).as_posix().removesuffix(".in"): re.sub(
            r"@(\w+)@", lambda match: fields[match[1]], path.read_text(encoding="utf-8")
        )
        for path in sorted(_TEMPLATE.rglob("*.*"))
        if path.suffix != ".pyc"
    }
    files |= {f"src/{file}": text for file, text in dynamics.items()}
    files["src/descriptions.inc"] = "".join(map(_raw_literal, (urdf, robot.urdf)))
    files["urdf/robot.urdf"] = urdf
    return files


def _require_package_name(name: str) -> None:
    if not re.fullmatch(r"[a-z][a-z0-9]*(_[a-z0-9]+)*", name):
        raise ValueError(
            f"the name '{name}' is no ROS package's: use lower-case letters and digits, joined by "
            "single underscores, and begin with a letter"
        )
    dependencies = re.findall(r"depend>(\w+)<", (_TEMPLATE / "package.xml.in").read_text())
    if name in (*dependencies, "mb_dynamics", "feedforward", "simulator"):
        raise ValueError(f"the name '{name}' is taken by a package or a node that it works with")


def _refuse_motor_limits(robot: Robot) -> None:
    """The controller knows only the joints' limits, so these must imply the coupled motors'."""
    limits, count = robot.joint_limits, len(robot.actuators)
    usages = np.abs(limits.shaft_speeds) @ limits.velocity[:count] / limits.velocity[count:]
    efforts = np.abs(limits.motor_limits[0]) @ np.abs(limits.effort_range).max(axis=0)
    usages[: len(efforts)] = np.maximum(usages[: len(efforts)], efforts)
    for shaft, usage in zip(limits.names[count:], usages, strict=True):
        if usage > 1 + 1e-9:
            raise ValueError(
                f"within the limits of its joints, the motor at '{shaft}' can reach {usage:.3g} "
                "times its own, which this controller cannot check; lower the <limit> of those "
                "joints, or use the feedforward node"
            )


def _actuator_columns(robot: Robot) -> dict[str, Floats]:
    """Return each actuator's limits and defaults. Those that the node has too are the node's."""
    tunings = np.asarray(ControllerParameters().tunings_for(robot))
    columns = {name: tunings[name] for name in tunings.dtype.names or ()}
    limits, count = robot.joint_limits, len(robot.actuators)
    least, greatest = limits.effort_range
    kp, kd = critically_damped_gains(robot, _BANDWIDTH)
    masses = 0.0, float(robot.mechanism.task is not None)
    empty, loaded = (np.diag(actuator_inertias(robot, mass)) for mass in masses)
    columns |= {
        "kp": kp,
        "kd": kd,
        "stiction": np.maximum(
            columns["stiction"], UNMODELLED_FRICTION * np.maximum(greatest, -least)
        ),
        "full_speed": np.minimum(limits.velocity[:count], _FULL_SPEED * actuator_units(robot)),
        "inertia": empty,
        "inertia_per_kilogram": loaded - empty,
    }
    rounded = {name: _rounded(values) for name, values in columns.items()}
    return rounded | {
        "lower": limits.lower[:count],
        "upper": limits.upper[:count],
        "max_velocity": limits.velocity[:count],
        "min_effort": least,
        "max_effort": greatest,
        "full_effort": np.array(list(map(half_range, least, greatest))),
    }


def _rounded(values: Iterable[float]) -> Floats:
    return np.array([float(f"{value:.3g}") for value in values])


def _yaml(names: str | list[str]) -> str:
    return json.dumps(names, ensure_ascii=False)


def _yaml_number(value: float) -> str:
    return np.format_float_positional(value, 3, fractional=False, trim="0")


def _raw_literal(text: str) -> str:
    delimiter = next(word for n in range(len(text)) if (word := f"urdf{n}") not in text)
    return f'R"{delimiter}({text}){delimiter}",\n'
