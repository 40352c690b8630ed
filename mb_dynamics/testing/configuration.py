"""The parameters that a `Simulation` gives its nodes."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any

from mb_dynamics.errors import unknown_name
from mb_dynamics.robot import Robot

#: What keeps a run the same every time, and so is not the user's to choose.
_IN_LOCKSTEP = {"lockstep": True, "paused": True, "trigger": "joint_states", "autostart": True}


def description_of(robot: Robot) -> dict[str, object]:
    """The parameters from which a node loads this very robot."""
    description: dict[str, object] = {"robot_description": robot.urdf}
    if robot.actuators:
        description["actuators"] = robot.actuators
    if task := robot.mechanism.task:
        description["task"] = f"{task.link}:{','.join(task.coordinates)}".rstrip(":")
    return description


def node_parameters(layout: Any, robot: Robot, given: Mapping[str, object]) -> dict[str, object]:
    """A node only warns of a misspelt name, and a test must not pass without its parameter."""
    names = [field.name for field in fields(layout)]
    for name in given:
        if name not in names:
            raise ValueError(unknown_name("parameter", name, names))
    fixed = {name: value for name, value in _IN_LOCKSTEP.items() if name in names}
    given = dict(given)
    if isinstance(own := given.get("robot"), Robot):
        robot = own
        del given["robot"]
    return {**description_of(robot), **given, **fixed, "use_sim_time": True}
