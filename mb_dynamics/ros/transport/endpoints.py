"""The quality of service of the topics, and queries of the ROS graph."""

import time
from collections.abc import Iterable
from typing import Any

from rcl_interfaces.srv import GetParameters
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

from mb_dynamics.ros.transport.rclpy_internals import await_reply

#: This holds every message of a stall that is shorter than the default state_timeout.
_CYCLE_DEPTH = 100
#: A run in lockstep may be faster than its recorder.
_LOCKSTEP_DEPTH = 2000
#: The seconds that discovery takes as a rule, and when packets are lost.
_USUAL_DISCOVERY, _LONGEST_DISCOVERY = 0.25, 10.0


DESCRIPTION_QOS = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
#: The same as Gazebo Classic's.
CLOCK_QOS = QoSProfile(depth=10, durability=DurabilityPolicy.TRANSIENT_LOCAL)
STATUS_QOS = QoSProfile(depth=20, durability=DurabilityPolicy.TRANSIENT_LOCAL)
#: For a subscriber that takes statuses only now and then, and must miss none.
EVERY_STATUS_QOS = QoSProfile(depth=2000, durability=DurabilityPolicy.TRANSIENT_LOCAL)


def cycle_output(lockstep: bool) -> QoSProfile:
    """Return a QoS that is reliable, to match any subscriber, but resends few old messages."""
    return QoSProfile(depth=_LOCKSTEP_DEPTH if lockstep else 10)


def cycle_input(lockstep: bool) -> QoSProfile:
    """Return a QoS that is best effort, to match any publisher, except in lockstep."""
    reliability = ReliabilityPolicy.RELIABLE if lockstep else ReliabilityPolicy.BEST_EFFORT
    return QoSProfile(depth=_CYCLE_DEPTH, reliability=reliability)


def latest_input(lockstep: bool) -> QoSProfile:
    """The same for a topic on which only the last message counts."""
    return QoSProfile(depth=1, reliability=cycle_input(lockstep).reliability)


def node_names(endpoints: Iterable[Any]) -> set[str]:
    """Return the full names of the nodes that own these endpoints of a topic."""
    return {f"{end.node_namespace.rstrip('/')}/{end.node_name}" for end in endpoints}


def controllers_on(node: Node, commands: str, states: str) -> list[str]:
    """Return the full names of the nodes that publish `commands` and subscribe to `states`."""
    sending = node_names(node.get_publishers_info_by_topic(commands))
    listening = node_names(node.get_subscriptions_info_by_topic(states))
    return sorted(name for name in sending & listening if "_UNKNOWN_" not in name)


def wait_until_known_to(node: Node, others: Iterable[str]) -> None:
    """Wait for nodes that we have discovered to discover us. Until then, they send us nothing.

    Publishers are announced in order, and so are subscriptions. So a node that replies to a new
    client knows all of ours. A node without parameter services can only be given time.
    """
    time.sleep(_USUAL_DISCOVERY)
    services = dict(node.get_service_names_and_types())
    for other in others:
        if (service := f"{other}/get_parameters") in services:
            await_reply(node, GetParameters, service, _LONGEST_DISCOVERY)


def leave_clock_topic(node: Node) -> None:
    """Unsubscribe from /clock to save a callback per message. The node's own clock then stops."""
    for subscription in list(node.subscriptions):
        if subscription.topic == "/clock":
            node.destroy_subscription(subscription)
