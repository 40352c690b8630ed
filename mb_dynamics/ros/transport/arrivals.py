"""The messages that wait in a subscription, taken without an executor."""

from collections.abc import Iterator
from typing import Any

from rclpy.qos import QoSProfile

from mb_dynamics.ros.transport.endpoints import STATUS_QOS

#: For one who takes statuses only now and then, and must miss none.
EVERY_STATUS_QOS = QoSProfile(depth=2000, durability=STATUS_QOS.durability)


def arrivals(subscription: Any) -> Iterator[tuple[Any, int]]:
    """Each message, with the `time.time_ns()` of its publication."""
    while taken := subscription.handle.take_message(subscription.msg_type, False):
        yield taken[0], taken[1]["source_timestamp"]
