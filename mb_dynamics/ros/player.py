"""Sends one motion to a running feedforward node, and follows what becomes of it."""

import os
import signal
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import fields
from threading import current_thread, main_thread
from typing import Any
from uuid import uuid4

import numpy as np
import rclpy
from diagnostic_msgs.msg import DiagnosticStatus
from rcl_interfaces.srv import GetParameters
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.parameter import parameter_value_to_python
from rclpy.signals import SignalHandlerOptions
from sensor_msgs.msg import JointState
from std_msgs.msg import String
from trajectory_msgs.msg import JointTrajectory

from mb_dynamics.core.arrays import Floats
from mb_dynamics.core.errors import DescriptionError
from mb_dynamics.core.parameters import values_from
from mb_dynamics.identification.approach import with_approach
from mb_dynamics.ros.startup.environment import udp_only
from mb_dynamics.ros.startup.parameters import RobotParameters
from mb_dynamics.ros.transport.conversions import trajectory_message, values_of
from mb_dynamics.ros.transport.endpoints import DESCRIPTION_QOS, STATUS_QOS
from mb_dynamics.solver.robot import Robot
from mb_dynamics.trajectory.spline import SECOND

# In seconds of wall time.
_POLL_PERIOD, _SHORT_TIMEOUT, _BRAKING_TIMEOUT = 0.05, 2.0, 5.0
_QUIET_POLLS = 6
_READY = ("holding", "waiting")
_FINAL = ("aborted", "finished", "unverified")
_ADVICE = {
    "unconfigured": "configure and activate it with `ros2 lifecycle set`",
    "inactive": "activate it with `ros2 lifecycle set`",
    "unpowered": "give the drives power",
    "fault": "call its reset_fault service to clear that",
}


@contextmanager
def connected(name: str, timeout: float) -> Iterator["Player"]:
    """Connect to a node. If the block ends early, even by a signal, the sent motion is braked."""
    os.environ.update(udp_only())
    context = rclpy.Context()
    # rclpy's own handlers would shut the context down before the robot is braked.
    rclpy.init(args=[], context=context, signal_handler_options=SignalHandlerOptions.NO)
    with ExitStack() as stack:
        stack.callback(context.shutdown)
        for number in (signal.SIGTERM, signal.SIGHUP) if current_thread() is main_thread() else ():
            stack.callback(signal.signal, number, signal.signal(number, signal.default_int_handler))
        node = Node("play", context=context, start_parameter_services=False)
        stack.callback(node.destroy_node)
        player = Player(node, "/" + name.strip("/"), timeout)
        stack.callback(player.brake)
        yield player


class Player:
    def __init__(self, node: Node, name: str, timeout: float) -> None:
        self._node, self._name, self._timeout = node, name, timeout
        self._executor = SingleThreadedExecutor(context=node.context)
        self._executor.add_node(node)
        self._status: Any = None
        self._statuses = 0
        #: The name of our last request, and the node's replies to it, each with its reason.
        self._request = ""
        self._outcomes: list[tuple[str, str]] = []
        self._is_running = False
        topic = f"{name}/status"
        try:
            node.create_subscription(DiagnosticStatus, topic, self._on_status, STATUS_QOS)
        except Exception:  # rclpy has several exception classes for a bad name.
            raise ValueError(f"'{name}' is no name of a node") from None
        self._publisher = node.create_publisher(JointTrajectory, f"{name}/trajectory", 10)
        self._await(
            lambda: self._status and self._publisher.get_subscription_count(),
            f"no configured node {name} was found; check --node and ROS_DOMAIN_ID",
        )
        self._await_readiness()
        self.robot = self._robot()

    def send(self, names: Sequence[str], times: Floats, points: Floats) -> float:
        """Wait until the node has accepted the motion, and return the seconds until it starts."""
        waypoints, first = with_approach(self.robot, self._pose(), names, times, points)
        self._await_readiness()
        message = trajectory_message(waypoints, self._new_request())
        self._is_running = True
        self._publisher.publish(message)
        self._await(lambda: self._outcomes, f"{self._name} did not answer")
        outcome, reason = self._outcomes.pop(0)
        if outcome != "accepted":
            self._is_running = False
            raise RuntimeError(
                f"{self._name} refused the motion, whose first row is point {first}: {reason}"
            )
        return float(waypoints.times[first] / SECOND)

    def wait(self, advance: Callable[[float], None]) -> str:
        """Wait for the motion's outcome and return it. Call `advance` with the elapsed seconds."""
        began = time.monotonic()
        while not (endings := [each for each in self._outcomes if each[0] in _FINAL]):
            self._executor.spin_once(timeout_sec=_POLL_PERIOD)
            advance(time.monotonic() - began)
            if not self._publisher.get_subscription_count():
                self._drain_statuses()  # It may have reported an outcome before it ended.
                self._outcomes.append(("aborted", f"{self._name} has gone"))
        self._is_running = False
        outcome, reason = endings[0]
        if outcome == "aborted":
            fault = f"; {self._name} has a fault: {_ADVICE['fault']}" * (self._state == "fault")
            raise RuntimeError(f"the motion was aborted: {reason}{fault}")
        return f"{outcome}: {reason}" if reason else outcome

    def brake(self) -> None:
        if self._is_running:
            stop = JointTrajectory()
            stop.header.frame_id = f"#{self._new_request()}"
            self._publisher.publish(stop)
            self._await(lambda: self._outcomes and self._state != "moving", "", _BRAKING_TIMEOUT)

    def _new_request(self) -> str:
        self._request, self._outcomes = f"play-{uuid4().hex[:8]}", []
        return self._request

    @property
    def _state(self) -> str:
        return values_of(self._status)["state"]

    def _on_status(self, message: Any) -> None:
        values = values_of(message)
        self._status, self._statuses = message, self._statuses + 1
        if values.get("request") == self._request:
            keys = ("accepted", "refused", *_FINAL)
            self._outcomes += [(key, values["reason"]) for key in keys if key in values]

    def _await(self, is_done: Callable[[], object], failure: str, timeout: float = 0.0) -> None:
        """Spin until `is_done`. At the timeout, raise TimeoutError if `failure` is not empty."""
        end = time.monotonic() + (timeout or self._timeout)
        while not is_done() and time.monotonic() < end:
            self._executor.spin_once(timeout_sec=_POLL_PERIOD)
        if failure and not is_done():
            raise TimeoutError(f"after {self._timeout:g} s, {failure}")

    def _drain_statuses(self) -> None:
        """Spin until the status topic is quiet, since it first replays old messages."""
        end, quiet = time.monotonic() + self._timeout, 0
        while quiet < _QUIET_POLLS and time.monotonic() < end:
            before = self._statuses
            self._executor.spin_once(timeout_sec=_POLL_PERIOD)
            quiet = quiet + 1 if self._statuses == before else 0

    def _await_readiness(self) -> None:
        self._drain_statuses()
        # A node that starts by itself is inactive for a moment.
        self._await(lambda: self._state != "inactive", "", _SHORT_TIMEOUT)
        if self._state not in _READY:
            advice = _ADVICE.get(self._state, "wait for that to end, or stop its sender")
            raise RuntimeError(f"{self._name} is not ready ({self._status.message}); {advice}")

    def _robot(self) -> Robot:
        """Load the robot from the node's parameters or, failing that, the description's topic."""
        client = self._node.create_client(GetParameters, f"{self._name}/get_parameters")
        request = GetParameters.Request(names=[field.name for field in fields(RobotParameters)])
        answers: list[Any] = []

        # A request is lost if discovery is not yet complete, so it is repeated.
        def is_answered() -> bool:
            if client.service_is_ready() and not any(answer.done() for answer in answers):
                answers.append(client.call_async(request))
            return any(answer.done() for answer in answers)

        self._await(is_answered, f"{self._name} did not report its parameters")
        response = next(answer for answer in answers if answer.done()).result()
        values = map(parameter_value_to_python, response.values)
        given = values_from(RobotParameters, dict(zip(request.names, values, strict=True)))
        with suppress(DescriptionError):
            if source := given.robot or given.robot_description:
                return given.robot_from(source)
        topic = f"{self._name.rpartition('/')[0]}/robot_description"
        cause = f"the node's robot '{given.robot}' cannot be read here, and " if source else ""
        description = self._next(String, topic, DESCRIPTION_QOS, f"{cause}nothing came on {topic}")
        return given.robot_from(description.data)

    def _pose(self) -> Floats:
        topic = f"{self._name}/joint_states"
        if self._state == "waiting":  # Nothing is measured, and there may be no reference yet.
            state = self._next(JointState, topic, 1, "", _SHORT_TIMEOUT)
        else:
            state = self._next(JointState, topic, 1, f"{self._name} did not report its pose")
        if state and list(state.name) != self.robot.joints:
            raise RuntimeError(f"{self._name} has other joints than the description that it names")
        return np.array(state.position) if state else self.robot.home

    def _next(self, kind: Any, topic: str, qos: Any, failure: str, timeout: float = 0.0) -> Any:
        messages: list[Any] = []
        subscription = self._node.create_subscription(kind, topic, messages.append, qos)
        self._await(lambda: messages, failure, timeout)
        self._node.destroy_subscription(subscription)
        return messages[0] if messages else None
