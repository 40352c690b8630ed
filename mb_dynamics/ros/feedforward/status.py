"""The feedforward node's status topic, diagnostics and log."""

import time
from collections import Counter
from collections.abc import Callable, Mapping
from itertools import count
from math import isnan, nan
from typing import Any, NamedTuple

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from rclpy.node import Node

from mb_dynamics.controller.model import MARGIN
from mb_dynamics.controller.modes import AT_FAULT, COMMANDS, Mode
from mb_dynamics.controller.problems import Problem
from mb_dynamics.controller.realtime.goals import MAX_GOALS, Outcome
from mb_dynamics.controller.realtime.requests import NO_GOAL
from mb_dynamics.controller.state import (
    BAD_FRAME,
    BAD_IMU,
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
from mb_dynamics.ros.transport.conversions import (
    DIAGNOSTICS_PERIOD,
    WARNING_DURATION,
    seconds,
    stamped,
    status_message,
)
from mb_dynamics.ros.transport.endpoints import STATUS_QOS
from mb_dynamics.trajectory.spline import SECOND

#: For each kind of report: its counter in the diagnostics, and how its warning starts.
_WARNINGS = {
    BAD_STATE: ("ignored_states", "ignored a joint state"),
    BAD_REFERENCE: ("refused_references", "refused a streamed reference"),
    BAD_WRENCH: ("ignored_wrenches", "ignored a wrench"),
    BAD_FRAME: ("ignored_frames", "ignored a moving frame"),
    BAD_IMU: ("ignored_imu", "could not take the base's motion"),
    CLIPPED: ("saturated_commands", "saturated a command"),
}
_REFUSALS = {
    "trajectory": ("refused", "refused_trajectories"),
    "move": ("refused", "refused_moves"),
    "payload": ("payload_refused", "refused_payloads"),
}
_COUNTERS = (
    *(name for _, name in _REFUSALS.values()),
    *(name for name, _ in _WARNINGS.values()),
    "refused_twists",
    "refused_scalings",
)
_FAILURES = ("refused", "payload_refused", "aborted", "unverified")
_LOGGED_INTERRUPTIONS = (
    Problem.STALE_REFERENCE,
    Problem.CANNOT_STOP,
    Problem.NO_POWER,
    Problem.FRAME_LOST,
    Problem.FRAME_JUMP,
    Problem.FRAME_TOO_FAST,
    Problem.PAYLOAD_MISSING,
    Problem.PAYLOAD_DROPPED,
    Problem.PAYLOAD_HEAVY,
)
_UNMEASURED = "its reference has ended, but no joint state came to show that the robot arrived"

#: It is called with the key and the reason of each reply to a request.
Listener = Callable[[str, str], None]


class NamedRequest(NamedTuple):
    stamp: int
    #: The name that the sender gave it, or else a serial number.
    name: str
    listener: Listener | None


class _Reply(NamedTuple):
    key: str
    request: NamedRequest
    reason: str
    details: Mapping[str, object] = {}


class StatusPublisher:
    def __init__(self, node: Node) -> None:
        self._node, self._log = node, node.get_logger()
        self._status = node.create_publisher(DiagnosticStatus, "~/status", STATUS_QOS)
        self._diagnostics = node.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self._state, self._serial = "", count(1)
        self.watch(None)

    def watch(self, loop: ControlLoop | None) -> None:
        self._loop, self._mode = loop, Mode.INACTIVE
        #: The accepted requests that have no outcome yet, by the number of their goal.
        self._pending: dict[int, NamedRequest] = {}
        self._counts: Counter[str] = Counter()
        #: How many reports of each kind have been published.
        self._reported = dict.fromkeys((FAULT, ESCALATION, INTERRUPTION, *_WARNINGS), 0)
        self._fault = self._warning = self._refusal = ""
        self._warned: dict[object, float] = {}
        self._diagnosed = 0.0
        self.update()

    def new_request(self, stamp: int, name: str, listener: Listener | None) -> NamedRequest:
        return NamedRequest(stamp, name or f"#{next(self._serial)}", listener)

    def expects_outcome(self, within: float) -> bool:
        """Return whether a request's motion ends within these seconds. Any thread may call this."""
        if not (loop := self._loop) or not (pending := list(self._pending)):
            return False
        controller = loop.supervisor.controller
        end = controller.goals.goals[pending[0] % MAX_GOALS].end
        return bool(abs(end - controller.state.now) < within * SECOND)

    def accept(self, request: NamedRequest, goal: int, remark: str = "") -> None:
        """Report an accepted trajectory. NO_GOAL is for a stop with nothing left to brake."""
        for what in ("trajectory", "move"):
            self._warned.pop(what, None)
        replies = [_Reply("accepted", request, remark, {"goal": goal})]
        if goal == NO_GOAL and self._loop:
            is_at_fault = self._loop.supervisor.snapshot().has(AT_FAULT)
            outcome = ("aborted", "the node is at fault") if is_at_fault else ("stopped", "")
            replies.append(_Reply(outcome[0], request, outcome[1]))
        self.update(*replies)
        if goal != NO_GOAL:
            self._pending[goal] = request

    def accept_payload(self, request: NamedRequest) -> None:
        self._warned.pop("payload", None)
        self.update(_Reply("payload_accepted", request, ""))

    def refuse(self, what: str, request: NamedRequest, reason: str) -> None:
        """Count, log and report a refusal. `what` is a key of `_REFUSALS`."""
        key, counter = _REFUSALS[what]
        self._counts[counter] += 1
        stamp = seconds(request.stamp)
        self._refusal = self._warning = f"refused the {what} stamped {stamp}: {reason}"
        self._warned[what] = time.monotonic()
        self._log.warning(self._refusal)
        self.update(_Reply(key, request, reason))

    def warn(self, counter: str, warning: str) -> None:
        """Count and log a problem with a message that gets no reply. Repeats are logged rarely."""
        self._counts[counter] += 1
        self._warning = warning
        if not self._is_recent(counter):
            self._warned[counter] = time.monotonic()
            self._log.warning(warning)

    def update(self, *replies: _Reply) -> None:
        """Publish the outcomes of goals, then these replies, then any other change."""
        present, reason, warned = None, "", False
        if self._loop:
            # The outcomes are read first, so that the state sent with one is not older than it.
            replies = (*self._outcomes(self._loop), *replies)
            present = self._loop.supervisor.snapshot()
            reason, warned = self._new_cause(self._loop, present), self._warn(self._loop, present)
        state, mode = (present.state, present.mode) if present else ("unconfigured", Mode.INACTIVE)
        changed = (state, mode) != (self._state, self._mode) or bool(reason)
        self._state, self._mode = state, mode
        for key, request, why, details in replies:
            values = {
                key: seconds(request.stamp),
                "request": request.name,
                "reason": why,
                **details,
            }
            self._status.publish(self._message(f"{key}: {why}" * (key in _FAILURES), values))
            if request.listener:
                request.listener(key, why)
        if changed and (reason or not replies):
            reason = self._fault if state == "fault" else reason
            self._status.publish(self._message("", {"reason": reason}))
        if changed or warned or replies or self._diagnostics_due:
            self._publish_diagnostics(present)

    def is_outdated(self) -> bool:
        """Return whether `update` would publish anything. Any thread may call this."""
        if self._diagnostics_due or not (loop := self._loop):
            return self._diagnostics_due
        present = loop.supervisor.snapshot()
        return (
            (present.state, present.mode) != (self._state, self._mode)
            or any(
                present.diagnostics[kind].count != reported
                for kind, reported in self._reported.items()
            )
            or any(loop.supervisor.outcome(goal)[0] for goal in list(self._pending))
        )

    @property
    def _diagnostics_due(self) -> bool:
        return time.monotonic() - self._diagnosed > DIAGNOSTICS_PERIOD

    def _is_new(self, present: Snapshot, kind: int) -> bool:
        reported, self._reported[kind] = self._reported[kind], int(present.diagnostics[kind].count)
        return reported != self._reported[kind]

    def _new_cause(self, loop: ControlLoop, present: Snapshot) -> str:
        """Log and return the cause of any fault or interruption since the last update."""
        fault, escalation = self._is_new(present, FAULT), self._is_new(present, ESCALATION)
        interrupted = self._is_new(present, INTERRUPTION)
        if fault or escalation:
            self._fault = loop.supervisor.describe_fault(present)
            self._log.error(f"fault: {self._fault}. Call ~/reset_fault to clear it")
            return self._fault
        cause = present.diagnostics[INTERRUPTION]
        explanation = loop.supervisor.explain(cause) * interrupted
        if interrupted and cause.problem in _LOGGED_INTERRUPTIONS:
            self._log.warning(f"stopping: {explanation}")
        return explanation

    def _warn(self, loop: ControlLoop, present: Snapshot) -> bool:
        """Count new warnings, and return whether any was logged. Repeats are logged rarely."""
        warned = False
        for kind, (counter, prefix) in _WARNINGS.items():
            if self._is_new(present, kind):
                report = present.diagnostics[kind]
                self._counts[counter] = self._reported[kind]
                self._warning = f"{prefix}: {loop.supervisor.explain(report)}"
                if not self._is_recent(topic := (kind, report.problem)):
                    self._warned[topic], warned = time.monotonic(), True
                    self._log.warning(f"{self._warning} ({report.count} so far)")
        return warned

    def _is_recent(self, topic: object) -> bool:
        return topic in self._warned and time.monotonic() - self._warned[topic] < WARNING_DURATION

    def _outcomes(self, loop: ControlLoop) -> list[_Reply]:
        outcomes = []
        for goal in list(self._pending):
            outcome, reason = loop.supervisor.outcome(goal)
            if outcome != Outcome.PENDING:
                reason = _UNMEASURED if outcome == Outcome.UNVERIFIED else reason
                mass = loop.supervisor.payload_mass(goal) if outcome == Outcome.FINISHED else nan
                details = {} if isnan(mass) else {"payload_mass": f"{mass:.6g}"}
                outcomes.append(
                    _Reply(outcome.name.lower(), self._pending.pop(goal), reason, details)
                )
        return outcomes

    def _message(self, warning: str, values: dict[str, Any]) -> Any:
        level, message = DiagnosticStatus.OK, self._state
        if self._state == "fault":
            level, message = DiagnosticStatus.ERROR, f"fault: {self._fault}"
        elif warning:
            level, message = DiagnosticStatus.WARN, f"{self._state}; {warning}"
        elif self._state == "unpowered":
            level = DiagnosticStatus.WARN
        robot = self._loop.robot.name if self._loop else ""
        values = {"state": self._state, "mode": self._mode.name.lower(), **values}
        return status_message(self._node, robot, level, message, **values)

    def _publish_diagnostics(self, present: Snapshot | None) -> None:
        self._diagnosed = time.monotonic()
        array, values = DiagnosticArray(), dict[str, object]()
        if (loop := self._loop) and present:
            stamped(array, present.now)
            controller = loop.supervisor.controller
            margin = controller.reference.memory.outputs[present.active.space, MARGIN, 0]
            values = {
                "commanding": str(present.has(COMMANDS)).lower(),
                "transport": loop.transport.name,
                "cycles": loop.exchange.loop.cycles,
                "missed_cycles": controller.schedule.missed,
                **{f"cycle_time_{key}": f"{each:.3g}" for key, each in loop.cycle_times().items()},
                "singularity_margin": f"{margin:.3g}",
                **{counter: self._counts[counter] for counter in _COUNTERS},
                "last_refusal": self._refusal,
                "last_warning": self._warning,
                "last_fault": self._fault,
            }
        warning = self._warning if any(map(self._is_recent, self._warned)) else ""
        array.status = [self._message(warning, values)]
        self._diagnostics.publish(array)
