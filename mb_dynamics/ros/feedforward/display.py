"""What the feedforward node publishes at the rate of a display: joints, pose and payload."""

import time
from math import isfinite
from typing import Any

from geometry_msgs.msg import InertiaStamped, PoseStamped
from rclpy.node import Node
from sensor_msgs.msg import JointState

from mb_dynamics.controller.realtime.momentum_observer import payload_mass
from mb_dynamics.core.errors import MechanismError
from mb_dynamics.model.mechanism import LinkFrame
from mb_dynamics.ros.feedforward.control_loop import ControlLoop
from mb_dynamics.ros.transport.conversions import pose_message, stamped
from mb_dynamics.trajectory.spline import POSITION, UNKNOWN

#: In seconds of wall time.
DISPLAY_PERIOD = 1 / 30


class Display:
    def __init__(self, node: Node, loop: ControlLoop) -> None:
        self._node, self._loop, self._positions, self._shown = node, loop, loop.robot.home, 0.0
        self._publishers = self._joints, self._pose, self._payload = [
            node.create_publisher(kind, topic, 10)
            for kind, topic in (
                (JointState, "~/joint_states"),
                (PoseStamped, "~/pose"),
                (InertiaStamped, "~/payload_estimate"),
            )
        ]

    @property
    def is_due(self) -> bool:
        is_time = time.monotonic() - self._shown > 0.9 * DISPLAY_PERIOD
        return is_time and any(each.get_subscription_count() for each in self._publishers)

    def publish(self) -> None:
        if not self.is_due:
            return
        self._shown, supervisor = time.monotonic(), self._loop.supervisor
        controller, task = supervisor.controller, self._loop.robot.mechanism.task
        now, mass = supervisor.read(lambda: (int(controller.state.now), payload_mass(controller)))
        if task and isfinite(mass):
            message = stamped(InertiaStamped(), now, task.link)
            message.inertia.m = float(mass)
            self._payload.publish(message)
        if self._joints.get_subscription_count() or self._pose.get_subscription_count():
            self._publish_configuration()

    def close(self) -> None:
        for publisher in self._publishers:
            self._node.destroy_publisher(publisher)

    def _publish_configuration(self) -> None:
        """Until there is a measurement, the joints are at the reference, and there is no pose."""
        robot = self._loop.robot
        (now, measured_at, actuators) = self._loop.supervisor.read(self._copy)
        if actuators is None:
            return
        try:
            self._positions = robot.positions_at(robot.actuators, actuators, near=self._positions)
        except MechanismError:
            # The straight path from the last pose shown may leave the workspace.
            self._positions = robot.home
            return
        joints = JointState(name=robot.joints, position=self._positions.tolist())
        self._joints.publish(stamped(joints, now))
        if (task := robot.mechanism.task) and measured_at != UNKNOWN:
            pose = robot.system.at(self._positions).pose(LinkFrame(task.link))
            self._pose.publish(stamped(pose_message(pose), measured_at, robot.mechanism.root))

    def _copy(self) -> tuple[int, int, Any]:
        controller = self._loop.supervisor.controller
        now = int(controller.state.now)
        accepted = controller.observer.accepted
        reference = controller.reference
        measured_at = min(int(state.time) for state in accepted)
        if measured_at != UNKNOWN:
            return now, measured_at, [float(state.position) for state in accepted]
        positions = reference.memory.outputs[reference.active.space, POSITION]
        return now, UNKNOWN, positions.copy() if reference.active.exists else None
