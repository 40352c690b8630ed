"""Sends one motion to a running feedforward node, and follows what becomes of it."""

import signal
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import fields
from threading import current_thread, main_thread
from typing import Any

import numpy as np
from rclpy.parameter import parameter_value_to_python
from sensor_msgs.msg import JointState
from std_msgs.msg import String
from trajectory_msgs.msg import JointTrajectory

from mb_dynamics.core.arrays import Floats
from mb_dynamics.core.errors import DescriptionError
from mb_dynamics.core.parameters import values_from
from mb_dynamics.identification.approach import with_approach
from mb_dynamics.ros.connection import Connection, Replies, outcome_of, own_node
from mb_dynamics.ros.startup.parameters import RobotParameters
from mb_dynamics.ros.transport.conversions import trajectory_message
from mb_dynamics.ros.transport.endpoints import DESCRIPTION_QOS
from mb_dynamics.solver.robot import Robot
from mb_dynamics.trajectory.spline import SECOND

# In seconds of wall time.
_SHORT_TIMEOUT, _BRAKING_TIMEOUT = 2.0, 5.0
_READY = ("holding", "waiting")
_ADVICE = {
    "unconfigured": "configure and activate it with `ros2 lifecycle set`",
    "inactive": "activate it with `ros2 lifecycle set`",
    "unpowered": "give the drives power",
    "paused": "call its resume service, or raise its speed scaling",
    "fault": "call its reset_fault service to clear that",
}


@contextmanager
def connected(name: str, timeout: float) -> Iterator["Player"]:
    """Connect to a node. If the block ends early, even by a signal, the sent motion is braked."""
    with ExitStack() as stack:
        node, executor = stack.enter_context(own_node("play"))
        for number in (signal.SIGTERM, signal.SIGHUP) if current_thread() is main_thread() else ():
            stack.callback(signal.signal, number, signal.signal(number, signal.default_int_handler))
        player = Player(Connection(node, executor, "/" + name.strip("/"), timeout))
        stack.callback(player.brake)
        yield player


class Player:
    def __init__(self, connection: Connection) -> None:
        self._connection, self._name = connection, connection.name
        #: The node's replies to the motion, if one has been sent.
        self._replies: Replies | None = None
        self._publisher = connection.publisher(JointTrajectory, "trajectory")
        self._await_readiness()
        self.robot = self._robot()

    def send(self, names: Sequence[str], times: Floats, points: Floats) -> float:
        """Wait until the node has accepted the motion, and return the seconds until it starts."""
        waypoints, first = with_approach(self.robot, self._pose(), names, times, points)
        self._await_readiness()
        self._replies = {}  # so that a signal from here on brakes the robot
        replies = self._replies = self._connection.send(
            self._publisher, trajectory_message(waypoints)
        )
        self._connection.wait_for(lambda: replies, f"{self._name} did not answer")
        if "refused" in replies:
            raise RuntimeError(
                f"{self._name} refused the motion, whose first row is point {first}: "
                f"{replies['refused']['reason']}"
            )
        return float(waypoints.times[first] / SECOND)

    def wait(self, advance: Callable[[float], None]) -> str:
        """Wait for the motion's outcome and return it. Call `advance` with the elapsed seconds."""
        began, connection, replies = time.monotonic(), self._connection, self._replies
        assert replies
        while not outcome_of(replies):
            connection.spin()
            advance(time.monotonic() - began)
            if not self._publisher.get_subscription_count():
                connection.drain()  # It may have reported an outcome before it ended.
                if not outcome_of(replies):
                    replies["aborted"] = {"reason": f"{self._name} has gone"}
        outcome = outcome_of(replies)
        reason = replies[outcome]["reason"]
        if outcome == "aborted":
            fault = f"; {self._name} has a fault: {_ADVICE['fault']}" * (
                connection.state == "fault"
            )
            raise RuntimeError(f"the motion was aborted: {reason}{fault}")
        return f"{outcome}: {reason}" if reason else outcome

    def brake(self) -> None:
        if self._replies is not None and not outcome_of(self._replies):
            connection = self._connection
            replies = connection.send(self._publisher, JointTrajectory())
            connection.wait_for(
                lambda: replies and connection.state != "moving", "", _BRAKING_TIMEOUT
            )

    def _await_readiness(self) -> None:
        connection = self._connection
        connection.drain()
        # A node that starts by itself is inactive for a moment.
        connection.wait_for(lambda: connection.state != "inactive", "", _SHORT_TIMEOUT)
        if connection.state not in _READY:
            advice = _ADVICE.get(connection.state, "wait for that to end, or stop its sender")
            raise RuntimeError(f"{self._name} is not ready ({connection.summary}); {advice}")

    def _robot(self) -> Robot:
        """Load the robot from the node's parameters or, failing that, the description's topic."""
        names = [field.name for field in fields(RobotParameters)]
        values = map(parameter_value_to_python, self._connection.parameters(*names))
        given = values_from(RobotParameters, dict(zip(names, values, strict=True)))
        with suppress(DescriptionError):
            if source := given.robot or given.robot_description:
                return given.robot_from(source)
        topic = f"{self._name.rpartition('/')[0]}/robot_description"
        cause = f"the node's robot '{given.robot}' cannot be read here, and " if source else ""
        description = self._next(String, topic, DESCRIPTION_QOS, f"{cause}nothing came on {topic}")
        return given.robot_from(description.data)

    def _pose(self) -> Floats:
        topic = f"{self._name}/joint_states"
        if (
            self._connection.state == "waiting"
        ):  # Nothing is measured, and there may be no reference yet.
            state = self._next(JointState, topic, 1, "", _SHORT_TIMEOUT)
        else:
            state = self._next(JointState, topic, 1, f"{self._name} did not report its pose")
        if state and list(state.name) != self.robot.joints:
            raise RuntimeError(f"{self._name} has other joints than the description that it names")
        return np.array(state.position) if state else self.robot.home

    def _next(self, kind: Any, topic: str, qos: Any, failure: str, timeout: float = 0.0) -> Any:
        messages: list[Any] = []
        subscription = self._connection.node.create_subscription(kind, topic, messages.append, qos)
        self._connection.wait_for(lambda: messages, failure, timeout)
        self._connection.node.destroy_subscription(subscription)
        return messages[0] if messages else None
