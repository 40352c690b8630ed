"""A connection to a running feedforward node: its status, and its replies to named requests."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any
from uuid import uuid4

import rclpy
from diagnostic_msgs.msg import DiagnosticStatus
from rcl_interfaces.srv import GetParameters
from rclpy.context import Context
from rclpy.executors import Executor, SingleThreadedExecutor
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions

from mb_dynamics.ros.startup.environment import udp_only
from mb_dynamics.ros.transport.conversions import values_of
from mb_dynamics.ros.transport.endpoints import EVERY_STATUS_QOS
from mb_dynamics.ros.transport.rclpy_internals import take_all

#: The keys of the replies that end a request.
_OUTCOMES = (
    *("refused", "finished", "aborted", "stopped", "unverified"),
    *("payload_accepted", "payload_refused"),
)
# In seconds of wall time.
_POLL_PERIOD, _QUIET_POLLS = 0.05, 6

#: The replies to a request so far, by their keys, each with all its values.
Replies = dict[str, dict[str, str]]


def outcome_of(replies: Replies) -> str:
    """Return the key of the reply that has ended a request, or "" while there is none."""
    return next((key for key in _OUTCOMES if key in replies), "")


@contextmanager
def own_node(name: str, context: Context | None = None) -> Iterator[tuple[Node, Executor]]:
    """Yield a node and its executor, by default in a context of their own."""
    with ExitStack() as stack:
        if context is None:
            os.environ.update(udp_only())
            context = Context()
            # rclpy's own handlers would shut the context down before the robot is braked.
            rclpy.init(args=[], context=context, signal_handler_options=SignalHandlerOptions.NO)
            stack.callback(context.shutdown)
        node = Node(name, context=context, start_parameter_services=False)
        stack.callback(node.destroy_node)
        executor = SingleThreadedExecutor(context=context)
        stack.callback(executor.shutdown)
        executor.add_node(node)
        yield node, executor


class Connection:
    """`timeout` is the seconds of wall time that the feedforward node `name` has for an answer.

    In lockstep, `advance` lets about so many seconds pass, or none for None, and returns the time.
    """

    def __init__(
        self,
        node: Node,
        executor: Executor,
        name: str,
        timeout: float,
        advance: Callable[[float | None], float] | None = None,
    ) -> None:
        self.advance = advance
        self.node, self.name, self.timeout, self._executor = node, name, timeout, executor
        #: The values of the last status, its summary, and the last cause of a stop.
        self.status: dict[str, str] = {}
        self.summary, self.cause, self._statuses = "", "", 0
        self._replies: dict[str, Replies] = {}
        try:
            self._subscription = node.create_subscription(
                DiagnosticStatus, f"{name}/status", self._on_status, EVERY_STATUS_QOS
            )
        except Exception:  # rclpy has several exception classes for a bad name.
            raise ValueError(f"'{name}' is no name of a node") from None

    @property
    def state(self) -> str:
        return self.status.get("state", "")

    def publisher(self, kind: Any, topic: str, depth: int = 10) -> Any:
        """Return a publisher to one of the node's topics, once it listens and has a status."""
        publisher = self.node.create_publisher(kind, f"{self.name}/{topic}", depth)
        self.wait_for(
            lambda: self.status and publisher.get_subscription_count(),
            f"no configured node {self.name} was found; check its name and ROS_DOMAIN_ID",
        )
        return publisher

    def send(self, publisher: Any, message: Any) -> Replies:
        """Name and publish a request. Return its replies, which fill in as the node is served."""
        name = f"{self.node.get_name()}-{uuid4().hex[:8]}"
        message.header.frame_id += f"#{name}"
        replies = self._replies[name] = {}
        publisher.publish(message)
        return replies

    def spin(self, seconds: float = _POLL_PERIOD) -> None:
        """Handle one message, if it comes in this time."""
        self._executor.spin_once(timeout_sec=seconds)

    def catch_up(self) -> None:
        """Take the statuses that are waiting."""
        for status, _ in take_all(self._subscription):
            self._on_status(status)

    def wait_for(self, is_done: Callable[[], object], failure: str, timeout: float = 0.0) -> None:
        """Spin until `is_done`. At the timeout, raise TimeoutError if `failure` is not empty."""
        end = time.monotonic() + (timeout or self.timeout)
        while not is_done() and time.monotonic() < end:
            self.spin()
        if failure and not is_done():
            raise TimeoutError(f"after {self.timeout:g} s, {failure}")

    def drain(self) -> None:
        """Spin until the status topic is quiet, since it first replays old messages."""
        end, quiet_from = time.monotonic() + self.timeout, time.monotonic()
        while time.monotonic() < min(end, quiet_from + _QUIET_POLLS * _POLL_PERIOD):
            before = self._statuses
            self.spin()
            quiet_from = quiet_from if self._statuses == before else time.monotonic()

    def parameters(self, *names: str) -> list[Any]:
        """Return the node's ParameterValues. It has then handled all that it had received."""
        service = f"{self.name}/get_parameters"
        clients = (client for client in self.node.clients if client.srv_name == service)
        client = next(clients, None) or self.node.create_client(GetParameters, service)
        answers: list[Any] = []
        asked_at = 0.0

        # A request is lost if discovery is not yet complete, so it is repeated.
        def is_answered() -> bool:
            nonlocal asked_at
            if client.service_is_ready() and time.monotonic() - asked_at > _POLL_PERIOD:
                answers.append(client.call_async(GetParameters.Request(names=list(names))))
                asked_at = time.monotonic()
            return any(answer.done() for answer in answers)

        self.wait_for(is_answered, f"{self.name} did not report its parameters")
        return list(next(answer for answer in answers if answer.done()).result().values)

    def _on_status(self, message: Any) -> None:
        self.status = values_of(message)
        self.summary = message.message
        self._statuses = self._statuses + 1
        if "request" not in self.status:
            self.cause = self.status["reason"] or self.cause
        if (name := self.status.get("request", "")) in self._replies:
            for key in self.status.keys() & {"accepted", *_OUTCOMES}:
                self._replies[name][key] = self.status
            if outcome_of(self._replies[name]):
                del self._replies[name]
