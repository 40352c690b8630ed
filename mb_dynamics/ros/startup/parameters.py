"""Declares a node's parameters from a dataclass, and loads the robot that they name."""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass
from math import inf
from typing import Any, Generic, TypeVar, cast

from rcl_interfaces.msg import FloatingPointRange, ParameterDescriptor, SetParametersResult
from rclpy.node import Node
from std_msgs.msg import String

from mb_dynamics.core.errors import unknown_name
from mb_dynamics.core.parameters import parameter, rules_of
from mb_dynamics.description.loading import load
from mb_dynamics.ros.transport.endpoints import DESCRIPTION_QOS
from mb_dynamics.ros.transport.rclpy_internals import Inbox, overridden_parameters
from mb_dynamics.solver.robot import Robot
from mb_dynamics.trajectory.spline import SECOND

Values = TypeVar("Values")


class Parameters(Generic[Values]):
    """Declares the fields of `layout` on a node, and keeps `values` valid and up to date."""

    def __init__(self, node: Node, layout: type[Values]) -> None:
        #: While set, only live parameters may change.
        self.in_use = True
        #: This is called before each change, and refuses it by raising ValueError.
        self.on_change: Callable[[Values, Values], None] = lambda old, new: None
        self._rules = rules_of(layout)
        fields = dataclasses.fields(cast(Any, layout))
        self.values = layout(**{field.name: self._declare(node, field) for field in fields})
        node.add_on_set_parameters_callback(self._on_set)
        # rclpy silently ignores a misspelt name.
        for name in overridden_parameters(node):
            if not node.has_parameter(name) and not name.startswith("qos_overrides"):
                node.get_logger().warning(f"ignored {unknown_name('parameter', name, self._rules)}")

    def _declare(self, node: Node, field: "dataclasses.Field[Any]") -> Any:
        rule = self._rules[field.name]
        descriptor = ParameterDescriptor(
            description=rule.description, additional_constraints=str(rule), dynamic_typing=True
        )
        default = list(cast(Any, field.default)) if rule.is_list else field.default
        value = rule.parse(
            field.name, node.declare_parameter(field.name, default, descriptor).value
        )
        if rule.kind is float and rule.bounds and rule.bounds[1] < inf and not rule.is_list:
            low, high = map(float, rule.bounds)
            descriptor.floating_point_range = [FloatingPointRange(from_value=low, to_value=high)]
            node.set_descriptor(field.name, descriptor)
        return value

    def _on_set(self, changes: list[Any]) -> Any:
        try:
            parsed = {}
            for change in changes:
                rule = self._rules.get(change.name)
                if change.name == "use_sim_time" or (rule and self.in_use and not rule.live):
                    raise ValueError(f"parameter {change.name} cannot change while it is in use")
                if rule:
                    parsed[change.name] = rule.parse(change.name, change.value)
            values = dataclasses.replace(cast(Any, self.values), **parsed)
            self.on_change(self.values, values)
        except ValueError as error:
            return SetParametersResult(successful=False, reason=str(error))
        self.values = values
        return SetParametersResult(successful=True)


@dataclass(frozen=True)
class RobotParameters:
    robot: str = parameter(
        "", "A bundled robot's name, or the path of a URDF, xacro, MJCF or SDF file."
    )
    robot_description: str = parameter(
        "", "URDF text, if `robot` is empty. With neither, it is read from the topic of this name."
    )
    actuators: tuple[str, ...] = parameter(
        (), "The driven joints, in the order of every command. Overrides the file.", items=str
    )
    lock: tuple[str, ...] = parameter((), "Joints that stay at home, as if fixed.", items=str)
    trust: tuple[str, ...] = parameter(
        (), "What to accept although it looks mistaken, such as `inertia`.", items=str
    )
    task: str = parameter("", "The task, such as `platform:x,y,z`. Overrides the file.")

    def robot_from(self, source: str) -> Robot:
        return load(
            source,
            actuators=self.actuators or None,
            lock=self.lock,
            trust=self.trust,
            task=self.task or None,
        )


def load_robot(node: Node, parameters: RobotParameters, timeout: float | None = None) -> Robot:
    """Load the robot. If it comes from the topic, wait for `timeout` seconds, or for ever."""
    source = parameters.robot or parameters.robot_description or _from_topic(node, timeout)
    robot = parameters.robot_from(source)
    for warning in robot.warnings:
        node.get_logger().warning(warning)
    return robot


def _from_topic(node: Node, timeout: float | None) -> str:
    inbox = Inbox(node, String, "robot_description", DESCRIPTION_QOS)
    topic = inbox.subscription.topic_name
    node.get_logger().info(f"no parameter robot or robot_description; waiting for {topic}")
    waited = 0.0
    try:
        while (message := inbox.take()) is None:
            if timeout is not None and waited > timeout:
                raise ValueError(f"no robot: set the parameter robot, or publish {topic}")
            inbox.wait(SECOND // 10)
            waited += 0.1
    finally:
        inbox.close()
    return str(message.data)
