"""Publishes a message, and waits until its receiver has handled it."""

from collections.abc import Callable
from typing import Any

from diagnostic_msgs.msg import DiagnosticStatus
from rcl_interfaces.srv import GetParameters

from mb_dynamics.ros.startup.session import Session
from mb_dynamics.ros.transport.conversions import values_of
from mb_dynamics.ros.transport.endpoints import EVERY_STATUS_QOS, node_names
from mb_dynamics.ros.transport.rclpy_internals import Inbox, take_all

#: For each topic whose messages our nodes answer: the node, and its keys to accept and refuse.
_ANSWERS = {
    "/feedforward/trajectory": ("feedforward", "accepted", "refused"),
    "/feedforward/move": ("feedforward", "accepted", "refused"),
    "/feedforward/goal_pose": ("feedforward", "accepted", "refused"),
    "/feedforward/payload": ("feedforward", "payload_accepted", "payload_refused"),
    "/simulator/payload": ("simulator", "payload_accepted", "payload_refused"),
    "/simulator/wrench": ("simulator", "wrench_accepted", "wrench_refused"),
}
#: Seconds for an endpoint of a node that is already running to be discovered.
_DISCOVERY_TIMEOUT = 20.0

_Answers = dict[str, list[tuple[dict[str, str], int]]]


class AcknowledgedPublisher:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._publishers: dict[str, Any] = {}
        self._inboxes = {
            name: Inbox(session.node, DiagnosticStatus, f"{name}/status", EVERY_STATUS_QOS)
            for name in ("feedforward", "simulator")
        }
        self._with_status: set[str] = set()
        #: The answers on each topic that are not yet examined, each with the time it was sent.
        self._answers: _Answers = {topic: [] for topic in _ANSWERS}

    def has_status(self, name: str) -> bool:
        """Return whether a status has come from this node of ours."""
        self._take_answers()
        return name in self._with_status

    def connect(self, topic: str, kind: type, advice: str = "") -> Any:
        """Return the topic's publisher, once it has a subscriber."""
        node = self._session.node
        topic = node.resolve_topic_name(topic)
        if topic not in self._publishers:
            # With a full queue Fast DDS asks for an acknowledgement at once, not within 3 s.
            self._publishers[topic] = node.create_publisher(kind, topic, 1)
        publisher = self._publishers[topic]
        self._session.wait_for(
            lambda: 0 < node.count_subscribers(topic) <= publisher.get_subscription_count(),
            f"a subscriber to {topic} of type {kind.__name__}{advice}",
            _DISCOVERY_TIMEOUT,
        )
        return publisher

    def deliver(self, topic: str, message: Any) -> None:
        """Publish a message and wait until it is handled. Raise ValueError if it is refused."""
        session, publisher = self._session, self.connect(topic, type(message))
        topic = publisher.topic_name
        if topic in _ANSWERS and self.has_status(_ANSWERS[topic][0]):
            self.await_answer(topic, lambda: publisher.publish(message))
            return
        if not session.is_reliable(topic):
            raise ValueError(f"a best-effort subscriber to {topic} would make runs differ")
        offered = session.node.get_service_names_and_types
        session.wait_for(
            lambda: self._subscriber_services(topic) <= dict(offered()).keys(),
            f"the parameter services of the subscribers to {topic}",
            _DISCOVERY_TIMEOUT,
        )
        publisher.publish(message)
        session.wait_until_received(publisher)
        # An executor that finds this request finds the message too, before any later state.
        for service in self._subscriber_services(topic):
            session.call(GetParameters, service)

    def await_answer(self, topic: str, send: Callable[[], object]) -> None:
        """Call `send`, and wait until one of our nodes has accepted a message on `topic`."""
        name, _, refused = _ANSWERS[topic]
        self._take_answers()[topic].clear()
        send()
        self._session.wait_for(
            lambda: self._take_answers()[topic], f"{name} to accept a message on {topic}"
        )
        if refused in (answer := self._answers[topic][0][0]):
            raise ValueError(f"{name} refused the {topic.rpartition('/')[2]}: {answer['reason']}")

    def require_repeatable(self, began: int, ended: int) -> None:
        """Raise RuntimeError if a message was refused or took effect in this span of wall time."""
        for topic, answers in self._take_answers().items():
            name, _, refused = _ANSWERS[topic]
            during = [answer for answer, sent in answers if began < sent < ended]
            answers.clear()
            what = topic.rpartition("/")[2]
            for answer in during:
                if refused in answer:
                    raise RuntimeError(f"{name} refused a {what}: {answer['reason']}")
                # The simulator gives a reason for a payload that does not count from its stamp.
                if name != "simulator" or answer["reason"]:
                    advice = ", or stamp it ahead" if name == "simulator" else ""
                    raise RuntimeError(
                        f"{name} took a {what} while time ran, so runs would differ; "
                        f"send it between two runs{advice}"
                    )

    def _take_answers(self) -> _Answers:
        for name, inbox in self._inboxes.items():
            for status, sent in take_all(inbox.subscription):
                self._with_status.add(name)
                values = values_of(status)
                for topic, (node, *keys) in _ANSWERS.items():
                    if node == name and values.keys() & keys:
                        self._answers[topic].append((values, sent))
        return self._answers

    def _subscriber_services(self, topic: str) -> set[str]:
        """Return a parameter service of each other node that subscribes to the topic."""
        node = self._session.node
        names = node_names(node.get_subscriptions_info_by_topic(topic))
        return {f"{name}/get_parameters" for name in names - {node.get_fully_qualified_name()}}
