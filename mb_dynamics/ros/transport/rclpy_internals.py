"""Every use of rclpy's private or undocumented names. These work on Jazzy and on Kilted."""

import time
from collections.abc import Iterator
from typing import Any

from rclpy.callback_groups import CallbackGroup
from rclpy.impl.implementation_singleton import rclpy_implementation
from rclpy.node import Node
from rclpy.qos import QoSProfile

_REPLY_TIME = 0.05


class _NeverExecuted(CallbackGroup):  # type: ignore[misc]
    def can_execute(self, entity: object) -> bool:
        return False

    beginning_execution = can_execute

    def ending_execution(self, entity: object) -> None:
        pass


class Inbox:
    """A subscription that its owner polls instead of an executor. Close it only when unused."""

    def __init__(self, node: Node, kind: Any, topic: str, qos: QoSProfile) -> None:
        self._node, self.kind = node, kind
        self.subscription = node.create_subscription(
            kind, topic, lambda message: None, qos, callback_group=_NeverExecuted()
        )
        self._wait_set = rclpy_implementation.WaitSet(1, 0, 0, 0, 0, 0, node.context.handle)

    @property
    def addresses(self) -> tuple[int, int]:
        """The addresses of its `rcl_wait_set_t` and its `rcl_subscription_t`."""
        return self._wait_set.pointer, address_of(self.subscription)

    def wait(self, timeout: int) -> bool:
        """Return whether a message is available within `timeout` nanoseconds."""
        self._wait_set.clear_entities()
        self._wait_set.add_subscription(self.subscription.handle)
        self._wait_set.wait(timeout)
        return bool(self._wait_set.get_ready_entities("subscription"))

    def take(self, raw: bool = False) -> Any:
        """Return the oldest message, serialized if `raw`, or None if there is none."""
        taken = self.subscription.handle.take_message(self.kind, raw)
        return None if taken is None else taken[0]

    def close(self) -> None:
        self._wait_set.destroy_when_not_in_use()
        self._node.destroy_subscription(self.subscription)


def take_all(subscription: Any) -> Iterator[tuple[Any, int]]:
    """Yield each queued message, with the `time.time_ns()` at which it was published."""
    while taken := subscription.handle.take_message(subscription.msg_type, False):
        yield taken[0], taken[1]["source_timestamp"]


def await_reply(node: Node, kind: Any, service: str, timeout: float) -> None:
    """Repeat an empty request until it is answered, or for `timeout` s. No executor runs."""
    client = node.create_client(kind, service, callback_group=_NeverExecuted())
    deadline = time.monotonic() + timeout
    while time.monotonic() < deadline:
        client.handle.send_request(kind.Request())
        time.sleep(_REPLY_TIME)
        if client.handle.take_response(kind.Response)[0] is not None:
            break
    node.destroy_client(client)


def address_of(endpoint: Any) -> int:
    """Return the address of the rcl object behind a publisher or a subscription."""
    return int(endpoint.handle.pointer)


def overridden_parameters(node: Node) -> list[str]:
    """Return the names of all parameters that the node was started with, declared or not."""
    return list(getattr(node, "_parameter_overrides", ()))
