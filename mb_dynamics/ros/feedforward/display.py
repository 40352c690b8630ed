"""Publishes all joints for display: at the measured pose, or else at the reference."""

from rclpy.node import Node
from sensor_msgs.msg import JointState

from mb_dynamics.core.errors import MechanismError
from mb_dynamics.ros.feedforward.control_loop import ControlLoop
from mb_dynamics.trajectory.spline import ACTUATOR_SPACE, POSITION, SECOND, UNKNOWN


class Display:
    def __init__(self, node: Node, loop: ControlLoop) -> None:
        self._node, self._loop, self._pose = node, loop, loop.robot.home
        self._publisher = node.create_publisher(JointState, "~/joint_states", 10)

    @property
    def has_subscriber(self) -> bool:
        return bool(self._publisher.get_subscription_count())

    def publish(self) -> None:
        if not self.has_subscriber:
            return
        robot, controller = self._loop.robot, self._loop.supervisor.controller
        present = self._loop.supervisor.snapshot()
        measured = all(state.time != UNKNOWN for state in controller.observer.accepted)
        if not (measured or present.track.exists):
            return
        work = controller.observer.pose if measured else controller.reference.pose
        space = ACTUATOR_SPACE if measured else present.track.space
        positions = self._loop.supervisor.read(work.outcomes[space, POSITION].copy)
        try:
            self._pose = robot.positions_at(robot.actuators, positions, near=self._pose)
        except MechanismError:
            # The straight path from the last pose shown may leave the workspace.
            self._pose = robot.home
            return
        message = JointState(name=robot.joints, position=self._pose.tolist())
        message.header.stamp.sec, message.header.stamp.nanosec = divmod(max(present.now, 0), SECOND)
        self._publisher.publish(message)

    def close(self) -> None:
        self._node.destroy_publisher(self._publisher)
