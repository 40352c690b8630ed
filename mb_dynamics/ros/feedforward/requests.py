"""The feedforward node's slow topics: trajectories and payloads."""

from typing import Any

from geometry_msgs.msg import InertiaStamped
from rclpy.node import Node
from trajectory_msgs.msg import JointTrajectory

from mb_dynamics.controller.modes import Event
from mb_dynamics.controller.problems import Problem
from mb_dynamics.controller.realtime.goals import MOST_GOALS
from mb_dynamics.controller.supervision.payloads import carry
from mb_dynamics.model.payload import Payload
from mb_dynamics.ros.feedforward.control_loop import ControlLoop
from mb_dynamics.ros.feedforward.status import StatusPublisher
from mb_dynamics.ros.transport.conversions import (
    frame_and_name,
    read_payload,
    read_text,
    read_waypoints,
    stamp_of,
)
from mb_dynamics.ros.transport.messages import read_stamp, reader


class Requests:
    def __init__(self, node: Node, loop: ControlLoop, status: StatusPublisher) -> None:
        self._node, self._loop, self._status = node, loop, status
        self._subscriptions = [
            node.create_subscription(
                JointTrajectory, "~/trajectory", self._on_trajectory, MOST_GOALS, raw=True
            ),
            node.create_subscription(InertiaStamped, "~/payload", self._on_payload, 100),
        ]

    def carry(self, payload: Payload, stamp: int) -> None:
        """Set a payload that the robot can hold, and brake if the trajectory cannot go on."""
        carry(self._loop.supervisor, payload, stamp)
        try:
            self._loop.admission.recheck()
        except ValueError as error:
            self._loop.supervisor.fire(Event.STOP, Problem.PAYLOAD_CHANGED)
            self._node.get_logger().warning(f"braking: with the new payload, {error}")

    def close(self) -> None:
        for subscription in self._subscriptions:
            self._node.destroy_subscription(subscription)

    def _on_trajectory(self, message: bytes) -> None:
        self._status.update()
        stream, root = reader(message), self._loop.robot.mechanism.root
        stamp = read_stamp(stream)
        frame, name = frame_and_name(read_text(stream))
        request = self._status.new_request(stamp, name)
        try:
            if not (waypoints := read_waypoints(stream)):
                self._status.accept(request, self._loop.supervisor.stop())
            elif frame in ("", root):
                self._status.accept(request, *self._loop.admission.submit(waypoints, stamp))
            else:
                raise ValueError(
                    f"its frame_id is '{frame}', and the node knows only the root link, '{root}'. "
                    "Give the points in that frame, and name it or none"
                )
        except ValueError as error:
            self._status.refuse("trajectory", request, str(error))

    def _on_payload(self, message: Any) -> None:
        _, name = frame_and_name(message.header.frame_id)
        request = self._status.new_request(stamp_of(message), name)
        try:
            self.carry(read_payload(message, self._loop.robot), request.stamp)
        except ValueError as error:
            self._status.refuse("payload", request, str(error))
        else:
            self._status.accept_payload(request)
