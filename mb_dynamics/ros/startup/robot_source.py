"""Loads a node's robot from a name, a path, a description, or the description's topic."""

from dataclasses import dataclass

from rclpy.node import Node
from std_msgs.msg import String

from mb_dynamics.core.parameters import parameter
from mb_dynamics.description.loading import load
from mb_dynamics.ros.transport.endpoints import DESCRIPTION_QOS
from mb_dynamics.ros.transport.rclpy_internals import Inbox
from mb_dynamics.solver.robot import Robot
from mb_dynamics.trajectory.spline import SECOND


@dataclass(frozen=True)
class RobotParameters:
    robot: str = parameter("", "A bundled robot's name, or the path of a URDF or xacro file.")
    robot_description: str = parameter(
        "", "URDF text, if `robot` is empty. With neither, it is read from the topic of this name."
    )
    actuators: tuple[str, ...] = parameter(
        (), "The driven joints, in the order of every command. Overrides the file.", items=str
    )
    task: str = parameter("", "The task, such as `platform:x,y,z`. Overrides the file.")

    def robot_from(self, source: str) -> Robot:
        return load(source, actuators=self.actuators or None, task=self.task or None)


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
