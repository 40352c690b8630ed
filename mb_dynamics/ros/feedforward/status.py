"""What the feedforward node tells: its status topic, diagnostics and log."""

import time
from collections import Counter
from itertools import count
from typing import Any, NamedTuple

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from rclpy.node import Node

from mb_dynamics.controller.model import MARGIN
from mb_dynamics.controller.modes import AT_FAULT, COMMANDS, Mode
from mb_dynamics.controller.problems import Problem
from mb_dynamics.controller.realtime.goals import Outcome
from mb_dynamics.controller.realtime.requests import NO_GOAL
from mb_dynamics.controller.state import (
    BAD_REFERENCE,
    BAD_STATE,
    BAD_WRENCH,
    CLIPPED,
    ESCALATION,
    FAULT,
    INTERRUPTION,
)
from mb_dynamics.controller.supervision.supervisor import Snapshot
from mb_dynamics.ros.feedforward.control_loop import ControlLoop
from mb_dynamics.ros.transport.endpoints import STATUS_QOS
from mb_dynamics.ros.transport.key_values import (
    DIAGNOSTICS_PERIOD,
    WARNING_LASTS,
    pairs_of,
    seconds,
)
from mb_dynamics.trajectory.spline import SECOND

#: For each kind of report: its counter in the diagnostics, and how its warning starts.
_WARNINGS = {
    BAD_STATE: ("ignored_states", "ignored a joint state"),
    BAD_REFERENCE: ("refused_references", "refused a streamed reference"),
    BAD_WRENCH: ("ignored_wrenches", "ignored a wrench"),
    CLIPPED: ("saturated_commands", "saturated a command"),
}
_REFUSALS = {
    "trajectory": ("refused", "refused_trajectories"),
    "payload": ("payload_refused", "refused_payloads"),
}
_COUNTERS = (*(name for _, name in _REFUSALS.values()), *(name for name, _ in _WARNINGS.values()))
_FAILURES = ("refused", "payload_refused", "aborted", "unverified")
_UNMEASURED = "its reference has ended, but no joint state came to show that the robot arrived"


class NamedRequest(NamedTuple):
    stamp: int
    #: The sender's, or else a serial number.
    name: str


class _Answer(NamedTuple):
    key: str
    request: NamedRequest
    reason: str


class StatusPublisher:
    def __init__(self, node: Node) -> None:
        self._node, self._log = node, node.get_logger()
        self._status = node.create_publisher(DiagnosticStatus, "~/status", STATUS_QOS)
        self._diagnostics = node.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self._state, self._serial = "", count(1)
        self.watch(None)

    def watch(self, loop: ControlLoop | None) -> None:
        self._loop, self._mode = loop, Mode.INACTIVE
        #: The accepted requests that have no outcome yet, by their goals.
        self._pending: dict[int, NamedRequest] = {}
        self._counts: Counter[str] = Counter()
        #: How many reports of each kind have been told.
        self._told = dict.fromkeys((FAULT, ESCALATION, INTERRUPTION, *_WARNINGS), 0)
        self._fault = self._warning = self._refusal = ""
        self._warned: dict[object, float] = {}
        self._diagnosed = 0.0
        self.update()

    def new_request(self, stamp: int, name: str) -> NamedRequest:
        return NamedRequest(stamp, name or f"#{next(self._serial)}")

    def accept(self, request: NamedRequest, goal: int, remark: str = "") -> None:
        """Without a goal, it is a stop with nothing left to brake."""
        self._warned.pop("trajectory", None)
        answers = [_Answer("accepted", request, remark)]
        if goal == NO_GOAL and self._loop:
            is_at_fault = self._loop.supervisor.snapshot().has(AT_FAULT)
            ending = ("aborted", "the node is at fault") if is_at_fault else ("stopped", "")
            answers.append(_Answer(ending[0], request, ending[1]))
        self.update(*answers)
        if goal != NO_GOAL:
            self._pending[goal] = request

    def accept_payload(self, request: NamedRequest) -> None:
        self._warned.pop("payload", None)
        self.update(_Answer("payload_accepted", request, ""))

    def refuse(self, what: str, request: NamedRequest, reason: str) -> None:
        """`what` is "trajectory" or "payload"."""
        key, counter = _REFUSALS[what]
        self._counts[counter] += 1
        stamp = seconds(request.stamp)
        self._refusal = self._warning = f"refused the {what} stamped {stamp}: {reason}"
        self._warned[what] = time.monotonic()
        self._log.warning(self._refusal)
        self.update(_Answer(key, request, reason))

    def update(self, *answers: _Answer) -> None:
        """Tell what has ended, then these answers, and whatever else has changed."""
        present, reason, warned = None, "", False
        if self._loop:
            # Read first, so that the state told with an ending is no older than that.
            answers = (*self._endings(self._loop), *answers)
            present = self._loop.supervisor.snapshot()
            reason, warned = self._news(self._loop, present), self._warn(self._loop, present)
        state, mode = (present.state, present.mode) if present else ("unconfigured", Mode.INACTIVE)
        changed, has_moved_on = state != self._state or bool(reason), mode != self._mode
        self._state, self._mode = state, mode
        for key, request, why in answers:
            values = {key: seconds(request.stamp), "request": request.name, "reason": why}
            self._status.publish(self._message(f"{key}: {why}" * (key in _FAILURES), values))
        if changed and (reason or not answers):
            reason = self._fault if state == "fault" else reason
            self._status.publish(self._message("", {"reason": reason}))
        if changed or has_moved_on or warned or answers or self._diagnosis_is_due:
            self._diagnose(present)

    def is_outdated(self) -> bool:
        """Whether `update` would have anything to tell. Any thread may ask."""
        if self._diagnosis_is_due or not (loop := self._loop):
            return self._diagnosis_is_due
        present = loop.supervisor.snapshot()
        return (
            present.mode != self._mode
            or any(present.reports[kind].count != told for kind, told in self._told.items())
            or any(loop.supervisor.outcome(goal)[0] for goal in list(self._pending))
        )

    @property
    def _diagnosis_is_due(self) -> bool:
        return time.monotonic() - self._diagnosed > DIAGNOSTICS_PERIOD

    def _is_new(self, present: Snapshot, kind: int) -> bool:
        told, self._told[kind] = self._told[kind], int(present.reports[kind].count)
        return told != self._told[kind]

    def _news(self, loop: ControlLoop, present: Snapshot) -> str:
        """Why the node has faulted or cut a motion short since the last update, if it has."""
        fault, escalation, cut = (
            self._is_new(present, k) for k in (FAULT, ESCALATION, INTERRUPTION)
        )
        if fault or escalation:
            self._fault = loop.supervisor.fault_in(present)
            self._log.error(f"fault: {self._fault}. Call ~/reset_fault to clear it")
            return self._fault
        cause = present.reports[INTERRUPTION]
        news = loop.supervisor.explain(cause) * cut
        if cut and cause.problem in (
            Problem.STALE_REFERENCE,
            Problem.CANNOT_STOP,
            Problem.NO_POWER,
        ):
            self._log.warning(f"stopping: {news}")
        return news

    def _warn(self, loop: ControlLoop, present: Snapshot) -> bool:
        """A warning that repeats is logged now and then, and counted."""
        warned = False
        for kind, (counter, opening) in _WARNINGS.items():
            if self._is_new(present, kind):
                report = present.reports[kind]
                self._counts[counter] = self._told[kind]
                self._warning = f"{opening}: {loop.supervisor.explain(report)}"
                if not self._is_recent(topic := (kind, report.problem)):
                    self._warned[topic], warned = time.monotonic(), True
                    self._log.warning(f"{self._warning} ({report.count} so far)")
        return warned

    def _is_recent(self, topic: object) -> bool:
        return topic in self._warned and time.monotonic() - self._warned[topic] < WARNING_LASTS

    def _endings(self, loop: ControlLoop) -> list[_Answer]:
        endings = []
        for goal in list(self._pending):
            outcome, reason = loop.supervisor.outcome(goal)
            if outcome != Outcome.PENDING:
                reason = _UNMEASURED if outcome == Outcome.UNVERIFIED else reason
                endings.append(_Answer(outcome.name.lower(), self._pending.pop(goal), reason))
        return endings

    def _message(self, warning: str, values: dict[str, Any]) -> Any:
        level, message = DiagnosticStatus.OK, self._state
        if self._state == "fault":
            level, message = DiagnosticStatus.ERROR, f"fault: {self._fault}"
        elif warning:
            level, message = DiagnosticStatus.WARN, f"{self._state}; {warning}"
        elif self._state == "unpowered":
            level = DiagnosticStatus.WARN
        return DiagnosticStatus(
            level=level,
            name=self._node.get_fully_qualified_name(),
            message=message,
            hardware_id=self._loop.robot.name if self._loop else "",
            values=pairs_of({"state": self._state, **values}),
        )

    def _diagnose(self, present: Snapshot | None) -> None:
        self._diagnosed = time.monotonic()
        array, values = DiagnosticArray(), dict[str, object]()
        if (loop := self._loop) and present:
            array.header.stamp.sec, array.header.stamp.nanosec = divmod(max(present.now, 0), SECOND)
            controller = loop.supervisor.controller
            margin = controller.reference.pose.outcomes[present.track.space, MARGIN, 0]
            values = {
                "mode": present.mode.name.lower(),
                "commanding": str(present.has(COMMANDS)).lower(),
                "transport": loop.transport.name,
                "cycles": loop.exchange.loop.cycles,
                "missed_cycles": controller.schedule.missed,
                **{
                    f"cycle_time_{name}": f"{each:.3g}" for name, each in loop.cycle_times().items()
                },
                "singularity_margin": f"{margin:.3g}",
                **{counter: self._counts[counter] for counter in _COUNTERS},
                "last_refusal": self._refusal,
                "last_warning": self._warning,
                "last_fault": self._fault,
            }
        array.status = [
            self._message(self._warning * any(map(self._is_recent, self._warned)), values)
        ]
        self._diagnostics.publish(array)
