"""Subscriptions that a thread of ours serves instead of rclpy's executor, and their QoS."""

from typing import Any

from rclpy.callback_groups import CallbackGroup
from rclpy.impl.implementation_singleton import rclpy_implementation
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

#: Enough for every message of a stall that is shorter than the default state_timeout.
_CYCLE_DEPTH = 100
#: A run in lockstep may outpace whoever records it.
_LOCKSTEP_DEPTH = 2000


DESCRIPTION_QOS = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
#: As Gazebo Classic offers it.
CLOCK_QOS = QoSProfile(depth=10, durability=DurabilityPolicy.TRANSIENT_LOCAL)
STATUS_QOS = QoSProfile(depth=20, durability=DurabilityPolicy.TRANSIENT_LOCAL)


def cycle_output(lockstep: bool) -> QoSProfile:
    """Reliable, to match any subscriber, but with few old messages to send again."""
    return QoSProfile(depth=_LOCKSTEP_DEPTH if lockstep else 10)


def cycle_input(lockstep: bool) -> QoSProfile:
    """Best effort, to match any publisher, unless no message may be lost."""
    reliability = ReliabilityPolicy.RELIABLE if lockstep else ReliabilityPolicy.BEST_EFFORT
    return QoSProfile(depth=_CYCLE_DEPTH, reliability=reliability)


class _NeverExecuted(CallbackGroup):  # type: ignore[misc]
    def can_execute(self, entity: object) -> bool:
        return False

    def beginning_execution(self, entity: object) -> bool:
        return False

    def ending_execution(self, entity: object) -> None:
        pass


class Inbox:
    """A subscription with a wait set of its own. Close it only once no thread uses it."""

    def __init__(self, node: Node, kind: Any, topic: str, qos: QoSProfile) -> None:
        self._node = node
        self.subscription = node.create_subscription(
            kind, topic, lambda message: None, qos, callback_group=_NeverExecuted()
        )
        self.wait_set = rclpy_implementation.WaitSet(1, 0, 0, 0, 0, 0, node.context.handle)

    def wait(self, timeout: int) -> bool:
        """Whether there is a message within `timeout` nanoseconds."""
        self.wait_set.clear_entities()
        self.wait_set.add_subscription(self.subscription.handle)
        self.wait_set.wait(timeout)
        return bool(self.wait_set.get_ready_entities("subscription"))

    def take(self, raw: bool = False) -> Any:
        """The oldest message, or None."""
        taken = self.subscription.handle.take_message(self.subscription.msg_type, raw)
        return None if taken is None else taken[0]

    def close(self) -> None:
        self.wait_set.destroy_when_not_in_use()
        self._node.destroy_subscription(self.subscription)


def controllers_on(node: Node, commands: str, states: str) -> list[str]:
    """The full names of the nodes that publish on the one topic and listen to the other."""
    sending, listening = (
        {f"{end.node_namespace.rstrip('/')}/{end.node_name}" for end in ends}
        for ends in (
            node.get_publishers_info_by_topic(commands),
            node.get_subscriptions_info_by_topic(states),
        )
    )
    return sorted(name for name in sending & listening if "_UNKNOWN_" not in name)


def leave_clock_topic(node: Node) -> None:
    """Spare the executor a callback for each /clock message. The node's own clock then stands."""
    for subscription in list(node.subscriptions):
        if subscription.topic == "/clock":
            node.destroy_subscription(subscription)
