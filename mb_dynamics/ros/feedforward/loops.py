"""The per-cycle topics, and the two loops that can serve them: compiled, or on plain rclpy."""

import time
from typing import Any, Protocol

import numpy as np
from geometry_msgs.msg import WrenchStamped
from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import JointState
from std_msgs.msg import Bool, Float64MultiArray
from trajectory_msgs.msg import JointTrajectory

from mb_dynamics.controller.realtime.requests import Mailbox
from mb_dynamics.controller.state import Controller
from mb_dynamics.core.jit import compiled_for
from mb_dynamics.ros.feedforward.compiled_loop import Handles, run_compiled
from mb_dynamics.ros.feedforward.exchange import (
    CLOCK,
    DRIVES_ENABLED,
    JOINT_STATES,
    NO_MESSAGE,
    REFERENCE,
    WRENCH,
    Exchange,
    most_takes,
    record_duration,
    tell_clocks,
)
from mb_dynamics.ros.feedforward.serving import serve
from mb_dynamics.ros.transport import rcl
from mb_dynamics.ros.transport.endpoints import Inbox, cycle_input, cycle_output
from mb_dynamics.trajectory.spline import SECOND


class Topics:
    """In the order of the inputs and outputs of `exchange`."""

    def __init__(
        self, node: Node, on_measurement: bool, use_sim_time: bool, lockstep: bool
    ) -> None:
        self._node = node
        self.publishers = [
            node.create_publisher(kind, topic, cycle_output(lockstep))
            for kind, topic in (
                (Bool, "enable_drives"),
                (Float64MultiArray, "position_controller/commands"),
                (Float64MultiArray, "velocity_controller/commands"),
                (Float64MultiArray, "effort_controller/commands"),
                (JointState, "~/effort"),
                (JointTrajectory, "~/joint_trajectory"),
            )
        ]
        self.inboxes = {}
        if use_sim_time:
            latest = QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)
            self.inboxes[CLOCK] = Inbox(node, Clock, "/clock", latest)
        self.inboxes[DRIVES_ENABLED] = Inbox(node, Bool, "drives_enabled", cycle_input(False))
        self.inboxes[WRENCH] = Inbox(node, WrenchStamped, "~/wrench", cycle_input(lockstep))
        self.inboxes[REFERENCE] = Inbox(node, JointTrajectory, "~/reference", cycle_input(lockstep))
        self.inboxes[JOINT_STATES] = Inbox(node, JointState, "joint_states", cycle_input(lockstep))
        #: What wakes the loop; None if it sleeps until its timer is due.
        self.trigger = self.inboxes.get(JOINT_STATES if on_measurement else CLOCK)

    def close(self) -> None:
        for inbox in self.inboxes.values():
            inbox.close()
        for publisher in self.publishers:
            self._node.destroy_publisher(publisher)


class Transport(Protocol):
    name: str

    def run(self, controller: Controller, mailbox: Mailbox, exchange: Exchange) -> None:
        """Serve the topics until `exchange.loop.running` is cleared."""

    def close(self) -> None: ...


class PlainTransport:
    """Needs the interpreter lock, so any other work in the node can delay a cycle."""

    name = "rclpy"

    def __init__(self, topics: Topics) -> None:
        self._topics = topics

    def run(self, controller: Controller, mailbox: Mailbox, exchange: Exchange) -> None:
        topics, loop = self._topics, exchange.loop
        on_measurement, nothing = controller.checker.settings.on_measurement, np.zeros(0, np.uint8)
        # This compiles, and does so before the loop counts as running.
        serve_message = compiled_for(serve, controller, mailbox, exchange, NO_MESSAGE, nothing)

        def answer(topic: int, message: bytes) -> int:
            while not loop.use_sim_time and not tell_clocks(
                loop, time.monotonic_ns(), time.time_ns(), time.monotonic_ns()
            ):
                pass
            data = np.frombuffer(bytearray(message), np.uint8)
            patience = serve_message(controller, mailbox, exchange, topic, data)
            for index, publisher in enumerate(topics.publishers):
                if (size := exchange.output_cursors[index].offset) and exchange.heard[index]:
                    publisher.publish(exchange.outputs[index, :size].tobytes())
            record_duration(loop, exchange.durations, time.monotonic_ns())
            return patience

        patience = 0
        while loop.running:
            triggered = topics.trigger is not None and topics.trigger.wait(patience)
            if not topics.trigger:
                time.sleep(max(loop.steady + patience - time.monotonic_ns(), 0) / SECOND)
            loop.woke = time.monotonic_ns()
            exchange.heard[:] = [each.get_subscription_count() for each in topics.publishers]
            for topic, inbox in topics.inboxes.items():
                for _ in range(most_takes(topic, on_measurement, triggered)):
                    if (message := inbox.take(raw=True)) is None:
                        break
                    answer(topic, message)
            patience = answer(NO_MESSAGE, b"")

    def close(self) -> None:
        self._topics.close()


class CompiledTransport:
    """Raises OSError or AttributeError on a ROS whose librcl does not work as expected."""

    name = "compiled"

    def __init__(self, topics: Topics) -> None:
        self._topics = topics
        subscriptions = np.zeros(NO_MESSAGE, dtype=np.int64)
        for topic, inbox in topics.inboxes.items():
            subscriptions[topic] = inbox.subscription.handle.pointer
        publishers = np.array([publisher.handle.pointer for publisher in topics.publishers])
        trigger = _waiting_on(topics.trigger) if topics.trigger else (0, 0)
        self._handles = Handles(subscriptions, publishers, *trigger)
        self._library = rcl.open_library()
        subscription, wait_set = _waiting_on(topics.inboxes[WRENCH])
        status = rcl.wait(self._library, wait_set, subscription, 0)
        if status in (rcl.OK, rcl.TIMEOUT):
            status = rcl.take(self._library, subscription)
        if status not in (rcl.OK, rcl.NOTHING_TO_TAKE):
            rcl.close_library(self._library)
            raise OSError(f"a trial call of librcl returned {status}")

    def run(self, controller: Controller, mailbox: Mailbox, exchange: Exchange) -> None:
        status = run_compiled(controller, mailbox, exchange, self._library, self._handles)
        if status != rcl.OK:
            raise RuntimeError(f"librcl returned error {status}")

    def close(self) -> None:
        rcl.close_library(self._library)
        self._topics.close()


def _waiting_on(inbox: Inbox) -> tuple[Any, Any]:
    return inbox.subscription.handle.pointer, inbox.wait_set.pointer
