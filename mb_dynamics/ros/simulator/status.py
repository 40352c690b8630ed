"""The simulator node's status topic, diagnostics and log."""

import time
from collections import Counter
from math import inf
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from rclpy.node import Node

from mb_dynamics.ros.simulator.plant import Plant
from mb_dynamics.ros.transport.conversions import (
    DIAGNOSTICS_PERIOD,
    WARNING_DURATION,
    seconds,
    status_message,
)
from mb_dynamics.ros.transport.endpoints import STATUS_QOS
from mb_dynamics.trajectory.spline import SECOND


class SimulatorStatus:
    def __init__(self, node: Node, robot_name: str, state: str) -> None:
        self._node, self._robot = node, robot_name
        self._status = node.create_publisher(DiagnosticStatus, "~/status", STATUS_QOS)
        self._diagnostics = node.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self._refused: Counter[str] = Counter()
        self._last_refusal = self._unreported = ""
        self._warned = dict.fromkeys(("command", "payload", "wrench"), -inf)
        #: The wall time and the simulated time of the last diagnostics.
        self._diagnosed = time.monotonic(), 0
        self.enter(state)

    def enter(self, state: str, reason: str = "") -> None:
        self.state = state
        self._status.publish(self._message(reason=reason))

    def accept(self, what: str, stamp: int, now: int) -> None:
        """Report that a "payload" or a "wrench" is accepted."""
        reason = f"it counts from {now / SECOND:g} s, when it came" if stamp < now else ""
        self._status.publish(self._message(**{f"{what}_accepted": seconds(stamp)}, reason=reason))

    def refuse(self, what: str, stamp: int, reason: str) -> None:
        """Report that a "payload", "wrench" or "command" is refused.

        Commands and wrenches are too frequent to log each. Nobody awaits a reply to a command.
        """
        self._refused[what] += 1
        self._last_refusal = f"refused a {what} at {stamp / SECOND:g} s: {reason}"
        if what == "command":
            self._unreported = self._unreported or self._last_refusal
        is_logged = what == "payload" or time.monotonic() - self._warned[what] > WARNING_DURATION
        if is_logged:
            self._warned[what] = time.monotonic()
            self._node.get_logger().warning(f"{self._last_refusal} ({self._refused[what]} so far)")
        if is_logged or what != "command":
            outcome = {f"{what}_refused": seconds(stamp)}
            self._status.publish(self._message(**outcome, reason=reason))

    def take_refusal(self) -> str:
        """Return the first refusal of a command since the last call, if there was one."""
        refusal, self._unreported = self._unreported, ""
        return refusal

    def diagnose_if_due(self, plant: Plant) -> None:
        (before, simulated), now = self._diagnosed, time.monotonic()
        if now - before < DIAGNOSTICS_PERIOD:
            return
        self._diagnosed = now, plant.time
        status = self._message(
            real_time_factor=f"{(plant.time - simulated) / SECOND / (now - before):.3f}",
            saturated_commands=plant.drives.saturated,
            refused_commands=self._refused["command"],
            refused_payloads=self._refused["payload"],
            refused_wrenches=self._refused["wrench"],
            last_refusal=self._last_refusal,
        )
        array = DiagnosticArray(status=[status])
        array.header.stamp.sec, array.header.stamp.nanosec = divmod(plant.time, SECOND)
        self._diagnostics.publish(array)

    def _message(self, **values: object) -> Any:
        level, message = DiagnosticStatus.OK, self.state
        if self.state == "stopped":
            level = DiagnosticStatus.ERROR
        elif time.monotonic() - max(self._warned.values()) < WARNING_DURATION:
            level, message = DiagnosticStatus.WARN, f"{self.state}; {self._last_refusal}"
        return status_message(self._node, self._robot, level, message, state=self.state, **values)
