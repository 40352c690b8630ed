"""Delivers a message, and knows when its receiver has dealt with it."""

from collections.abc import Callable
from typing import Any

from diagnostic_msgs.msg import DiagnosticStatus
from rcl_interfaces.srv import GetParameters

from mb_dynamics.ros.endpoints import STATUS_QOS
from mb_dynamics.ros.key_values import values_of
from mb_dynamics.ros.session import Session

#: For each topic whose messages our nodes answer: the node, and its keys for yes and for no.
_ANSWERS = {
    "/feedforward/trajectory": ("feedforward", "accepted", "refused"),
    "/feedforward/payload": ("feedforward", "payload_accepted", "payload_refused"),
    "/simulator/payload": ("simulator", "payload_accepted", "payload_refused"),
}
#: Seconds for the subscription of a node that is already running to be discovered.
_DISCOVERY_PATIENCE = 20.0


class Courier:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._publishers: dict[str, Any] = {}
        #: All that each of our nodes has said on its status topic.
        self.statuses = {name: self._listen(name) for name in ("feedforward", "simulator")}

    def deliver(self, topic: str, message: Any, controller: str) -> None:
        """Raises ValueError if the message is refused."""
        session = self._session
        topic = session.node.resolve_topic_name(topic)
        if topic not in self._publishers:
            # With a full queue Fast DDS asks for an acknowledgement at once, not within 3 s.
            self._publishers[topic] = session.node.create_publisher(type(message), topic, 1)
        publisher = self._publishers[topic]
        session.wait_for(
            lambda: 0 < session.node.count_subscribers(topic) <= publisher.get_subscription_count(),
            f"a subscriber to {topic} of type {type(message).__name__}",
            _DISCOVERY_PATIENCE,
        )
        if topic in _ANSWERS and self.statuses[_ANSWERS[topic][0]]:
            self.await_answer(topic, lambda: publisher.publish(message))
            return
        if not session.is_reliable(topic):
            raise ValueError(f"a best-effort subscriber to {topic} would make runs differ")
        publisher.publish(message)
        session.wait_until_received(publisher)
        # An executor that finds this request finds the message too, before any later state.
        session.call(GetParameters, f"{controller}/get_parameters")

    def await_answer(self, topic: str, send: Callable[[], object]) -> None:
        """Call `send`, and wait until one of our nodes has accepted a message on `topic`."""
        name, accepted, refused = _ANSWERS[topic]
        statuses, since = self.statuses[name], len(self.statuses[name])

        def answers() -> list[dict[str, str]]:
            return [status for status in statuses[since:] if status.keys() & {accepted, refused}]

        send()
        self._session.wait_for(answers, f"{name} to accept a message on {topic}")
        if refused in (answer := answers()[0]):
            raise ValueError(f"{name} refused the {topic.rpartition('/')[2]}: {answer['reason']}")

    def _listen(self, name: str) -> list[dict[str, str]]:
        statuses: list[dict[str, str]] = []
        self._session.node.create_subscription(
            DiagnosticStatus,
            f"{name}/status",
            lambda status: statuses.append(values_of(status)),
            STATUS_QOS,
        )
        return statuses
