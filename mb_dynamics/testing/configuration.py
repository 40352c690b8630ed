"""The parameters that a `Simulation` gives its nodes."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any

from mb_dynamics.core.errors import listing, unknown_name
from mb_dynamics.description.loading import load
from mb_dynamics.description.writing import standalone_urdf
from mb_dynamics.ros.startup.parameters import RobotParameters
from mb_dynamics.solver.robot import Robot

#: These make a run repeatable, so the user cannot change them.
_IN_LOCKSTEP = {"lockstep": True, "paused": True, "trigger": "joint_states", "autostart": True}
#: The parameters that say which robot a node has.
ROBOT_PARAMETERS = frozenset(field.name for field in fields(RobotParameters))


def description_of(robot: Robot) -> dict[str, object]:
    """Return the parameters from which a node loads exactly this robot."""
    return {"robot_description": standalone_urdf(robot.urdf, robot.mechanism)}


def node_parameters(layout: Any, robot: Robot, given: Mapping[str, object]) -> dict[str, object]:
    """Return a node's parameters. Refuse an unknown name, of which the node would only warn."""
    names = [field.name for field in fields(layout)]
    for name in given:
        if name not in names:
            raise ValueError(unknown_name("parameter", name, names))
    fixed = {name: value for name, value in _IN_LOCKSTEP.items() if name in names}
    model = _model_of(robot, given) if ROBOT_PARAMETERS & given.keys() else robot
    if model.actuators != robot.actuators:
        raise ValueError(
            f"the controller would command {listing(model.actuators)}, but the simulated robot "
            f"takes {listing(robot.actuators)}, in this order; load both with the same actuators"
        )
    others = {name: value for name, value in given.items() if name not in ROBOT_PARAMETERS}
    return {**description_of(model), **others, **fixed, "use_sim_time": True}


def _model_of(robot: Robot, given: Mapping[str, Any]) -> Robot:
    """Load the controller's model. A path or a text takes the overrides of `robot`."""
    source = given.get("robot") or given.get("robot_description") or robot
    if isinstance(source, Robot):
        robot, source = source, source.urdf
    task = robot.mechanism.task
    own_task = f"{task.link}:{','.join(task.coordinates)}" if task else None
    return load(
        source,
        actuators=given.get("actuators") or (None if robot.mechanism.presumed else robot.actuators),
        lock=given.get("lock") or robot.mechanism.locked,
        trust=given.get("trust") or robot.mechanism.trusted,
        task=given.get("task") or own_task,
    )
