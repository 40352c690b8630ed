"""Delivers a message, and knows when its receiver has dealt with it."""

from collections.abc import Callable
from typing import Any

from diagnostic_msgs.msg import DiagnosticStatus
from rcl_interfaces.srv import GetParameters

from mb_dynamics.ros.startup.session import Session
from mb_dynamics.ros.transport.arrivals import EVERY_STATUS_QOS, arrivals
from mb_dynamics.ros.transport.endpoints import Inbox
from mb_dynamics.ros.transport.key_values import values_of

#: For each topic whose messages our nodes answer: the node, and its keys for yes and for no.
_ANSWERS = {
    "/feedforward/trajectory": ("feedforward", "accepted", "refused"),
    "/feedforward/payload": ("feedforward", "payload_accepted", "payload_refused"),
    "/simulator/payload": ("simulator", "payload_accepted", "payload_refused"),
    "/simulator/wrench": ("simulator", "wrench_accepted", "wrench_refused"),
}
#: Seconds for an endpoint of a node that is already running to be discovered.
_DISCOVERY_PATIENCE = 20.0


class Courier:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._publishers: dict[str, Any] = {}
        self._inboxes = {
            name: Inbox(session.node, DiagnosticStatus, f"{name}/status", EVERY_STATUS_QOS)
            for name in ("feedforward", "simulator")
        }
        self._heard: set[str] = set()
        #: The answers on each topic that are yet to be looked at, and when they were given.
        self._answers: dict[str, list[tuple[dict[str, str], int]]] = {
            topic: [] for topic in _ANSWERS
        }

    def has_heard(self, name: str) -> bool:
        """Whether this node of ours has told its status."""
        self._listen()
        return name in self._heard

    def connect(self, topic: str, kind: type, advice: str = "") -> Any:
        """The publisher, once it has a subscriber."""
        node = self._session.node
        topic = node.resolve_topic_name(topic)
        if topic not in self._publishers:
            # With a full queue Fast DDS asks for an acknowledgement at once, not within 3 s.
            self._publishers[topic] = node.create_publisher(kind, topic, 1)
        publisher = self._publishers[topic]
        self._session.wait_for(
            lambda: 0 < node.count_subscribers(topic) <= publisher.get_subscription_count(),
            f"a subscriber to {topic} of type {kind.__name__}{advice}",
            _DISCOVERY_PATIENCE,
        )
        return publisher

    def deliver(self, topic: str, message: Any) -> None:
        """Raises ValueError if the message is refused."""
        session, publisher = self._session, self.connect(topic, type(message))
        topic = publisher.topic_name
        if topic in _ANSWERS and self.has_heard(_ANSWERS[topic][0]):
            self.await_answer(topic, lambda: publisher.publish(message))
            return
        if not session.is_reliable(topic):
            raise ValueError(f"a best-effort subscriber to {topic} would make runs differ")
        offered = session.node.get_service_names_and_types
        session.wait_for(
            lambda: self._services_behind(topic) <= dict(offered()).keys(),
            f"the parameter services of the subscribers to {topic}",
            _DISCOVERY_PATIENCE,
        )
        publisher.publish(message)
        session.wait_until_received(publisher)
        # An executor that finds this request finds the message too, before any later state.
        for service in self._services_behind(topic):
            session.call(GetParameters, service)

    def await_answer(self, topic: str, send: Callable[[], object]) -> None:
        """Call `send`, and wait until one of our nodes has accepted a message on `topic`."""
        name, _, refused = _ANSWERS[topic]
        self._listen()[topic].clear()
        send()
        self._session.wait_for(
            lambda: self._listen()[topic], f"{name} to accept a message on {topic}"
        )
        if refused in (answer := self._answers[topic][0][0]):
            raise ValueError(f"{name} refused the {topic.rpartition('/')[2]}: {answer['reason']}")

    def require_undisturbed(self, began: int, ended: int) -> None:
        """Raises RuntimeError if, in this span of wall time, a message took effect by chance."""
        for topic, answers in self._listen().items():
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

    def _listen(self) -> dict[str, list[tuple[dict[str, str], int]]]:
        for name, inbox in self._inboxes.items():
            for status, sent in arrivals(inbox.subscription):
                self._heard.add(name)
                values = values_of(status)
                for topic, (node, *keys) in _ANSWERS.items():
                    if node == name and values.keys() & keys:
                        self._answers[topic].append((values, sent))
        return self._answers

    def _services_behind(self, topic: str) -> set[str]:
        """A parameter service of each other node that subscribes."""
        node = self._session.node
        ends = node.get_subscriptions_info_by_topic(topic)
        names = {f"{end.node_namespace.rstrip('/')}/{end.node_name}" for end in ends}
        return {f"{name}/get_parameters" for name in names - {node.get_fully_qualified_name()}}
