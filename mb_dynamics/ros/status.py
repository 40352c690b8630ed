"""What the feedforward node tells: its status topic, diagnostics and log."""

import time
from collections import Counter
from typing import Any, NamedTuple

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from rclpy.node import Node

from mb_dynamics.control.motion import SECOND
from mb_dynamics.control.tracking.controller import (
    BAD_REFERENCE,
    BAD_STATE,
    BAD_WRENCH,
    CUT,
    FAULT,
    SATURATION,
)
from mb_dynamics.control.tracking.findings import Problem, explain
from mb_dynamics.control.tracking.planner import Span
from mb_dynamics.control.tracking.spaces import MARGIN
from mb_dynamics.control.tracking.supervisor import Snapshot
from mb_dynamics.ros.control_loop import ControlLoop
from mb_dynamics.ros.endpoints import STATUS_QOS
from mb_dynamics.ros.key_values import DIAGNOSTICS_PERIOD, WARNING_LASTS, pairs_of, seconds

#: For each kind of finding: its counter in the diagnostics, and how its warning starts.
_WARNINGS = {
    BAD_STATE: ("ignored_states", "ignored a joint state"),
    BAD_REFERENCE: ("refused_references", "refused a streamed reference"),
    BAD_WRENCH: ("ignored_wrenches", "ignored a wrench"),
    SATURATION: ("saturated_commands", "saturated a command"),
}
_COUNTERS = ("refused_trajectories", "refused_payloads", *(name for name, _ in _WARNINGS.values()))


class _Running(NamedTuple):
    stamp: int
    span: Span


class Status:
    def __init__(self, node: Node) -> None:
        self._node, self._log = node, node.get_logger()
        self._status = node.create_publisher(DiagnosticStatus, "~/status", STATUS_QOS)
        self._diagnostics = node.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self._state = ""
        self.watch(None)

    def watch(self, loop: ControlLoop | None) -> None:
        self._loop = loop
        self._running: list[_Running] = []
        self._counts: Counter[str] = Counter()
        self._cuts = self._faults = 0
        self._fault = self._warning = self._refusal = ""
        self._warned: dict[str, float] = {}
        self._diagnosed = 0.0
        self.update()

    def accept(self, stamp: int, span: Span) -> None:
        replaced = [old for old in self._running if old.span.end > span.start]
        self._running = [old for old in self._running if old not in replaced]
        outcomes = [("aborted", old.stamp, "another trajectory replaced it") for old in replaced]
        self._running.append(_Running(stamp, span))
        self.update(*outcomes, ("accepted", stamp, ""))

    def refuse(self, what: str, stamp: int, reason: str) -> None:
        """`what` is "trajectory" or "payload"."""
        self._counts["refused_trajectories" if what == "trajectory" else "refused_payloads"] += 1
        self._refusal = self._warning = f"refused the {what} stamped {seconds(stamp)}: {reason}"
        self._warned[what] = time.monotonic()
        self._log.warning(self._refusal)
        self.update(("refused" if what == "trajectory" else "payload_refused", stamp, reason))

    def update(self, *outcomes: tuple[str, int, str]) -> None:
        """Tell these outcomes, each with its stamp and reason, and whatever else has changed."""
        present = self._loop.supervisor.snapshot() if self._loop else None
        state, reason, warned = present.state if present else "unconfigured", "", False
        if present:
            reason, warned = self._news(present), self._warn(present)
            outcomes += tuple(self._endings(present))
        changed, self._state = state != self._state or bool(reason), state
        for outcome, stamp, why in outcomes:
            self._status.publish(self._message(**{outcome: seconds(stamp)}, reason=why))
        if changed and (reason or not outcomes):
            self._status.publish(self._message(reason=self._fault if state == "fault" else reason))
        if changed or warned or outcomes or self._diagnosis_is_due:
            self._diagnose(present)

    def is_outdated(self, present: Snapshot | None) -> bool:
        """Whether `update` would have anything to tell. Any thread may ask."""
        if self._diagnosis_is_due or not present:
            return self._diagnosis_is_due
        told = {kind: self._counts[counter] for kind, (counter, _) in _WARNINGS.items()}
        told |= {FAULT: self._faults, CUT: self._cuts}
        return (
            present.state != self._state
            or any(present.findings[kind].count != count for kind, count in told.items())
            or any(present.now >= span.end or not present.is_moving for _, span in self._running)
        )

    @property
    def _diagnosis_is_due(self) -> bool:
        return time.monotonic() - self._diagnosed > DIAGNOSTICS_PERIOD

    def _explain(self, present: Snapshot, kind: int) -> str:
        return explain(present.findings[kind], self._loop.robot.actuators if self._loop else [])

    def _news(self, present: Snapshot) -> str:
        """Why the node has faulted or cut a motion short since the last update, if it has."""
        news, fault, cut = "", present.findings[FAULT], present.findings[CUT]
        if fault.count != self._faults:
            news = self._fault = self._explain(present, FAULT)
            self._log.error(f"fault: {news}. Deactivate and activate the node to clear it")
        elif cut.count != self._cuts:
            news = self._explain(present, CUT)
            if cut.problem in (Problem.STALE_REFERENCE, Problem.CANNOT_STOP):
                self._log.warning(f"braking: {news}")
        self._faults, self._cuts = fault.count, cut.count
        return news

    def _warn(self, present: Snapshot) -> bool:
        """A warning that repeats is logged now and then, and counted."""
        warned = False
        for kind, (counter, opening) in _WARNINGS.items():
            count = int(present.findings[kind].count)
            if count != self._counts[counter]:
                self._counts[counter] = count
                self._warning = f"{opening}: {self._explain(present, kind)}"
                topic = f"{counter} {present.findings[kind].problem}"
                if not self._is_recent(topic):
                    self._warned[topic], warned = time.monotonic(), True
                    self._log.warning(f"{self._warning} ({count} so far)")
        return warned

    def _is_recent(self, topic: str) -> bool:
        return topic in self._warned and time.monotonic() - self._warned[topic] < WARNING_LASTS

    def _endings(self, present: Snapshot) -> list[tuple[str, int, str]]:
        endings, cut = [], present.findings[CUT]
        for running in list(self._running):
            if cut.count > running.span.cuts and cut.time < running.span.end:
                endings.append(("aborted", running.stamp, self._explain(present, CUT)))
            elif present.now >= running.span.end or not present.is_moving:
                endings.append(("finished", running.stamp, ""))
            else:
                continue
            self._running.remove(running)
        return endings

    def _message(self, **values: object) -> Any:
        level, message = DiagnosticStatus.OK, self._state
        if self._state == "fault":
            level, message = DiagnosticStatus.ERROR, f"fault: {self._fault}"
        elif any(map(self._is_recent, self._warned)):
            level, message = DiagnosticStatus.WARN, f"{self._state}; {self._warning}"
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
        if self._loop and present:
            array.header.stamp.sec, array.header.stamp.nanosec = divmod(max(present.now, 0), SECOND)
            pace, reference = self._loop.exchange.pace, self._loop.supervisor.controller.reference
            values["commanding"] = str(bool(present.progress.commanding)).lower()
            values.update(
                transport=self._loop.transport.name, cycles=pace.cycles, missed_cycles=pace.missed
            )
            for name, duration in zip(
                ("median", "p99", "max"), self._loop.cycle_times(), strict=True
            ):
                values[f"cycle_time_{name}"] = f"{duration:.3g}"
            values["singularity_margin"] = (
                f"{reference.outcomes[present.progress.space, MARGIN, 0]:.3g}"
            )
            values.update({counter: self._counts[counter] for counter in _COUNTERS})
            values.update(
                last_refusal=self._refusal, last_warning=self._warning, last_fault=self._fault
            )
        array.status = [self._message(**values)]
        self._diagnostics.publish(array)
