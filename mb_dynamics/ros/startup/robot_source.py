"""Where a node gets its robot from: a name or path, a description, or the description's topic."""

from dataclasses import dataclass

from rclpy.node import Node
from std_msgs.msg import String

from mb_dynamics.core.parameters import parameter
from mb_dynamics.description.loading import load
from mb_dynamics.ros.transport.endpoints import DESCRIPTION_QOS, Inbox
from mb_dynamics.solver.robot import Robot
from mb_dynamics.trajectory.spline import SECOND


@dataclass(frozen=True)
class RobotParameters:
    robot: str = parameter("", "A bundled robot's name, or the path of a URDF or xacro file.")
    robot_description: str = parameter(
        "", "URDF text, if `robot` is empty. With neither, the topic of this name gives it."
    )
    actuators: tuple[str, ...] = parameter(
        (), "The driven joints, in the order of every command. Overrides the file.", items=str
    )
    task: str = parameter("", "Such as `platform:x,y,z`. Overrides the file.")

    def robot_from(self, source: str) -> Robot:
        return load(source, actuators=self.actuators or None, task=self.task or None)


def load_robot(node: Node, parameters: RobotParameters, patience: float | None = None) -> Robot:
    """Waits for the topic for ever, or for `patience` seconds."""
    source = parameters.robot or parameters.robot_description or _from_topic(node, patience)
    robot = parameters.robot_from(source)
    for warning in robot.warnings:
        node.get_logger().warning(warning)
    return robot


def _from_topic(node: Node, patience: float | None) -> str:
    inbox = Inbox(node, String, "robot_description", DESCRIPTION_QOS)
    topic = inbox.subscription.topic_name
    node.get_logger().info(f"no parameter robot or robot_description; waiting for {topic}")
    waited = 0.0
    try:
        while (message := inbox.take()) is None:
            if patience is not None and waited > patience:
                raise ValueError(f"no robot: set the parameter robot, or publish {topic}")
            inbox.wait(SECOND // 10)
            waited += 0.1
    finally:
        inbox.close()
    return str(message.data)
