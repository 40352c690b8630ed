"""The parameters that a `Simulation` gives its nodes."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any

from mb_dynamics.core.errors import listing, unknown_name
from mb_dynamics.description.loading import load
from mb_dynamics.description.writing import standalone_urdf
from mb_dynamics.ros.startup.robot_source import RobotParameters
from mb_dynamics.solver.robot import Robot

#: What keeps a run the same every time, and so is not the user's to choose.
_IN_LOCKSTEP = {"lockstep": True, "paused": True, "trigger": "joint_states", "autostart": True}
#: The parameters that say which robot a node has.
OF_THE_ROBOT = frozenset(field.name for field in fields(RobotParameters))


def description_of(robot: Robot) -> dict[str, object]:
    """The parameters from which a node loads this very robot."""
    return {"robot_description": standalone_urdf(robot.urdf, robot.mechanism)}


def node_parameters(layout: Any, robot: Robot, given: Mapping[str, object]) -> dict[str, object]:
    """A node only warns of a misspelt name, and a test must not pass without its parameter."""
    names = [field.name for field in fields(layout)]
    for name in given:
        if name not in names:
            raise ValueError(unknown_name("parameter", name, names))
    fixed = {name: value for name, value in _IN_LOCKSTEP.items() if name in names}
    model = _model_of(robot, given) if OF_THE_ROBOT & given.keys() else robot
    if model.actuators != robot.actuators:
        raise ValueError(
            f"the controller would command {listing(model.actuators)}, but the simulated robot "
            f"takes {listing(robot.actuators)}, in this order; load both with the same actuators"
        )
    others = {name: value for name, value in given.items() if name not in OF_THE_ROBOT}
    return {**description_of(model), **others, **fixed, "use_sim_time": True}


def _model_of(robot: Robot, given: Mapping[str, Any]) -> Robot:
    """The controller's model. One that is no `Robot` has the actuators and task of `robot`."""
    source = given.get("robot") or given.get("robot_description") or robot
    if isinstance(source, Robot):
        robot, source = source, source.urdf
    task = robot.mechanism.task
    own_task = f"{task.link}:{','.join(task.coordinates)}" if task else None
    return load(
        source,
        actuators=given.get("actuators") or robot.actuators,
        task=given.get("task") or own_task,
    )
