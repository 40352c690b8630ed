"""The topics of the control cycle, and the two loops that can serve them."""

import time
from collections.abc import Callable

import numpy as np
from geometry_msgs.msg import WrenchStamped
from nav_msgs.msg import Odometry
from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import Imu, JointState
from std_msgs.msg import Bool, Float64MultiArray
from trajectory_msgs.msg import JointTrajectory

from mb_dynamics.ros.feedforward.compiled_loop import ALL_TOPICS, NO_DATA, WITHOUT_RCL, Handles
from mb_dynamics.ros.feedforward.exchange import (
    BASE_IMU,
    CLOCK,
    DRIVES_ENABLED,
    FRAMES,
    JOINT_STATES,
    NO_MESSAGE,
    REFERENCE,
    WRENCH,
    Exchange,
    max_takes,
    record_duration,
    store_clocks,
)
from mb_dynamics.ros.transport import rcl
from mb_dynamics.ros.transport.endpoints import cycle_input, cycle_output
from mb_dynamics.ros.transport.rclpy_internals import Inbox, address_of
from mb_dynamics.trajectory.spline import SECOND


class Topics:
    """The publishers and subscriptions, indexed by the constants of `exchange`."""

    def __init__(
        self, node: Node, on_measurement: bool, use_sim_time: bool, lockstep: bool
    ) -> None:
        self._node, self.on_measurement = node, on_measurement
        self.publishers = [
            node.create_publisher(kind, topic, cycle_output(lockstep))
            for kind, topic in (
                (Bool, "enable_drives"),
                (Float64MultiArray, "position_controller/commands"),
                (Float64MultiArray, "velocity_controller/commands"),
                (Float64MultiArray, "effort_controller/commands"),
                (JointState, "~/effort"),
                (WrenchStamped, "~/external_wrench"),
                (Float64MultiArray, "~/progress"),
                (JointTrajectory, "~/joint_trajectory"),
            )
        ]
        self.inboxes = {}
        if use_sim_time:
            latest = QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)
            self.inboxes[CLOCK] = Inbox(node, Clock, "/clock", latest)
        self.inboxes[DRIVES_ENABLED] = Inbox(node, Bool, "drives_enabled", cycle_input(False))
        self.inboxes[BASE_IMU] = Inbox(node, Imu, "~/base_imu", cycle_input(lockstep))
        self.inboxes[WRENCH] = Inbox(node, WrenchStamped, "~/wrench", cycle_input(lockstep))
        self.inboxes[FRAMES] = Inbox(node, Odometry, "~/frames", cycle_input(lockstep))
        self.inboxes[REFERENCE] = Inbox(node, JointTrajectory, "~/reference", cycle_input(lockstep))
        self.inboxes[JOINT_STATES] = Inbox(node, JointState, "joint_states", cycle_input(lockstep))
        #: The input that wakes the loop, or None if the loop sleeps until its timer is due.
        self.trigger = self.inboxes.get(JOINT_STATES if on_measurement else CLOCK)

    def close(self) -> None:
        for inbox in self.inboxes.values():
            inbox.close()
        for publisher in self.publishers:
            self._node.destroy_publisher(publisher)


class PlainTransport:
    """The loop on rclpy. It needs the interpreter lock, so other work can delay a cycle."""

    name = "rclpy"

    def __init__(self, topics: Topics) -> None:
        self._topics = topics

    def run(self, serve: Callable[..., int], exchange: Exchange) -> None:
        """Serve the topics until `exchange.loop.running` is cleared."""
        topics, loop = self._topics, exchange.loop

        def answer(topic: int, message: bytes) -> int:
            while not loop.use_sim_time and not store_clocks(
                loop, time.monotonic_ns(), time.time_ns(), time.monotonic_ns()
            ):
                pass
            timeout = serve(*WITHOUT_RCL, topic, np.frombuffer(bytearray(message), np.uint8))
            for index, publisher in enumerate(topics.publishers):
                if (size := exchange.output_cursors[index].offset) and exchange.subscribed[index]:
                    publisher.publish(exchange.outputs[index, :size].tobytes())
            record_duration(loop, exchange.durations, time.monotonic_ns())
            return timeout

        timeout = 0
        while loop.running:
            triggered = topics.trigger is not None and topics.trigger.wait(timeout)
            if not topics.trigger:
                time.sleep(max(loop.steady + timeout - time.monotonic_ns(), 0) / SECOND)
            loop.woke = time.monotonic_ns()
            exchange.subscribed[:] = [each.get_subscription_count() for each in topics.publishers]
            for topic, inbox in topics.inboxes.items():
                for _ in range(max_takes(topic, topics.on_measurement, triggered)):
                    if (message := inbox.take(raw=True)) is None:
                        break
                    answer(topic, message)
            timeout = answer(NO_MESSAGE, b"")

    def close(self) -> None:
        self._topics.close()


class CompiledTransport:
    """The loop on librcl. Raises OSError or AttributeError if that does not work as expected."""

    name = "compiled"

    def __init__(self, topics: Topics) -> None:
        self._topics = topics
        subscriptions = np.zeros(NO_MESSAGE, dtype=np.int64)
        for topic, inbox in topics.inboxes.items():
            subscriptions[topic] = address_of(inbox.subscription)
        publishers = np.array([address_of(publisher) for publisher in topics.publishers])
        trigger = topics.trigger.addresses if topics.trigger else (0, 0)
        self._handles = Handles(subscriptions, publishers, *trigger)
        self._library = rcl.open_library()
        wait_set, subscription = topics.inboxes[WRENCH].addresses
        status = rcl.wait(self._library, wait_set, subscription, 0)
        if status in (rcl.OK, rcl.TIMEOUT):
            status = rcl.take(self._library, subscription)
        if status not in (rcl.OK, rcl.NOTHING_TO_TAKE):
            rcl.close_library(self._library)
            raise OSError(f"a trial call of librcl returned {status}")

    def run(self, serve: Callable[..., int], exchange: Exchange) -> None:
        if (status := serve(self._library, self._handles, ALL_TOPICS, NO_DATA)) != rcl.OK:
            raise RuntimeError(f"librcl returned error {status}")

    def close(self) -> None:
        rcl.close_library(self._library)
        self._topics.close()


def open_transport(node: Node, topics: Topics, wanted: str) -> PlainTransport | CompiledTransport:
    """Open the transport that the parameter asks for. If that fails, close the topics."""
    if wanted == "rclpy":
        return PlainTransport(topics)
    try:
        return CompiledTransport(topics)
    except (OSError, AttributeError) as error:
        problem = f"the compiled loop does not work on this ROS ({error})"
        if wanted == "compiled":
            topics.close()
            raise OSError(problem) from None
        node.get_logger().warning(f"{problem}; using rclpy, whose timing is worse")
        return PlainTransport(topics)
