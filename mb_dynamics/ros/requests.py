"""The feedforward node's slow topics: trajectories and payloads in, joint trajectories out."""

from typing import Any

import numpy as np
from geometry_msgs.msg import InertiaStamped
from rclpy.node import Node
from trajectory_msgs.msg import JointTrajectory

from mb_dynamics.control.motion import SECOND
from mb_dynamics.control.tracking.controller import CUT, FAULT
from mb_dynamics.control.tracking.findings import Problem
from mb_dynamics.control.tracking.supervisor import Snapshot
from mb_dynamics.model.payload import Payload
from mb_dynamics.ros.control_loop import ControlLoop
from mb_dynamics.ros.messages import joint_trajectory, read_stamp, reader
from mb_dynamics.ros.payloads import read_payload, stamp_of
from mb_dynamics.ros.status import Status
from mb_dynamics.ros.waypoints import read_waypoints


class Requests:
    def __init__(self, node: Node, loop: ControlLoop, status: Status) -> None:
        self._node, self._loop, self._status = node, loop, status
        self._interruptions = 0
        self._publisher = node.create_publisher(JointTrajectory, "~/joint_trajectory", 10)
        self._subscriptions = [
            node.create_subscription(
                JointTrajectory, "~/trajectory", self._on_trajectory, 10, raw=True
            ),
            node.create_subscription(InertiaStamped, "~/payload", self._on_payload, 100),
        ]

    def carry(self, payload: Payload, stamp: int) -> None:
        """A payload is a fact, so it counts even if the trajectory has to stop for it."""
        self._loop.supervisor.set_payload(payload.parameters, stamp)
        try:
            self._loop.planner.recheck()
        except ValueError as error:
            self._loop.planner.stop(Problem.PAYLOAD_CHANGED)
            self._node.get_logger().warning(f"braking: with the new payload, {error}")
        self.forward_interruption(even_without=True)

    def forward_interruption(self, even_without: bool = False) -> None:
        """After a stop or a fault, replace what a joint_trajectory_controller is following."""
        present = self._loop.supervisor.snapshot()
        if self.is_outdated(present) or (even_without and present.progress.active):
            self._interruptions = _interruptions(present)
            self._forward(0, is_replacement=True)

    def is_outdated(self, present: Snapshot) -> bool:
        return _interruptions(present) != self._interruptions

    def close(self) -> None:
        for subscription in self._subscriptions:
            self._node.destroy_subscription(subscription)
        self._node.destroy_publisher(self._publisher)

    def _on_trajectory(self, message: bytes) -> None:
        self._status.update()
        self.forward_interruption()
        stream, planner = reader(message), self._loop.planner
        stamp, was_moving = read_stamp(stream), self._loop.supervisor.snapshot().is_moving
        try:
            waypoints = read_waypoints(stream)
            span = (
                planner.submit(waypoints, stamp)
                if waypoints
                else planner.stop(Problem.STOP_REQUESTED)
            )
        except ValueError as error:
            self._status.refuse("trajectory", stamp, str(error))
            return
        if waypoints:
            self._forward(0 if was_moving else span.start, is_replacement=False)
        else:
            self.forward_interruption(even_without=True)
            self._status.update()
        self._status.accept(stamp, span)

    def _on_payload(self, message: Any) -> None:
        stamp = stamp_of(message)
        try:
            self.carry(read_payload(message, self._loop.robot), stamp)
        except ValueError as error:
            self._status.refuse("payload", stamp, str(error))
        else:
            self._status.update(("payload_accepted", stamp, ""))

    def _forward(self, start: int, is_replacement: bool) -> None:
        if self._publisher.get_subscription_count() and (table := self._loop.planner.table(start)):
            times, rows = table
            if is_replacement:
                # That controller refuses a trajectory that has ended by the time it arrives.
                times, rows = (
                    np.append(times, times[-1] + SECOND),
                    np.concatenate([rows, rows[-1:]]),
                )
            self._publisher.publish(
                joint_trajectory(self._loop.robot.actuators, times[0], times, rows)
            )


def _interruptions(present: Snapshot) -> int:
    return present.findings[CUT].count + present.findings[FAULT].count
