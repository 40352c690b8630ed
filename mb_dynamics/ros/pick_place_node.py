"""An example sender: it repeats the pick-and-place cycle, and watches the node's status."""

from dataclasses import dataclass
from math import inf
from threading import Event
from typing import Any
from uuid import uuid4

import numpy as np
from diagnostic_msgs.msg import DiagnosticStatus
from rclpy.executors import Executor
from rclpy.node import Node
from trajectory_msgs.msg import JointTrajectory

from mb_dynamics.core.parameters import parameter
from mb_dynamics.ros.startup.parameters import Parameters, RobotParameters, load_robot
from mb_dynamics.ros.startup.process import run_node
from mb_dynamics.ros.transport.conversions import trajectory_message, values_of
from mb_dynamics.ros.transport.endpoints import STATUS_QOS, leave_clock_topic
from mb_dynamics.trajectory.pick_place import STANDARD_HEIGHT, STANDARD_WIDTH, pick_and_place

NAME = "pick_place"

# In seconds of wall time.
_IDLE_WAIT = 0.1
_SIGNAL_DELAY = 0.5


@dataclass(frozen=True)
class PickPlaceParameters(RobotParameters):
    cycle_time: float = parameter(2.0, "The seconds for one cycle, there and back.", (0.01, 3600))
    width: float = parameter(STANDARD_WIDTH, "The travel along x, in metres.", (0, inf))
    height: float = parameter(STANDARD_HEIGHT, "The lift along z, in metres.", (0, inf))
    center: tuple[float, ...] = parameter(
        (), "The path's centre in the task coordinates; home if empty.", (-inf, inf), items=float
    )
    approach_time: float = parameter(2.0, "The seconds to reach the start.", (0.01, 3600))
    dwell_time: float = parameter(0.2, "Seconds at rest before each further cycle.", (0.01, 3600))
    cycles: int = parameter(0, "How many cycles to send before exiting; 0 for no limit.", (0, inf))


class PickPlaceNode(Node):  # type: ignore[misc]
    def __init__(self, **options: Any) -> None:
        super().__init__(NAME, **options)
        leave_clock_topic(self)
        self._options = Parameters(self, PickPlaceParameters)
        self._name, self._got_status = f"{NAME}-{uuid4().hex[:8]}", False
        self._state = self._reason = self._failure = ""
        self._sent = self._finished = 0

    def prepare(self) -> None:
        values = self._options.values
        robot = load_robot(self, values)
        center = np.array(values.center) if values.center else robot.home_coordinates
        path = (robot.coordinates, center, values.cycle_time, values.width, values.height)
        self._first = trajectory_message(pick_and_place(*path, values.approach_time), self._name)
        self._further = trajectory_message(pick_and_place(*path, values.dwell_time), self._name)
        self._publisher = self.create_publisher(JointTrajectory, "feedforward/trajectory", 10)
        self.create_subscription(
            DiagnosticStatus, "feedforward/status", self._on_status, STATUS_QOS
        )

    def run(self, executor: Executor, stopping: Event) -> None:
        cycles = self._options.values.cycles or inf
        while self._finished < cycles and not stopping.is_set():
            self._got_status = False
            executor.spin_once(timeout_sec=_IDLE_WAIT)
            # The status topic first replays old messages, so trust it only once it is quiet.
            if self._state == "fault" and not self._got_status and not self._failure:
                self._failure = f"the feedforward node has a fault: {self._reason}"
            if self._failure:
                # A Ctrl-C that ends both nodes may abort the cycle before it reaches this one.
                if not stopping.wait(_SIGNAL_DELAY):
                    raise RuntimeError(self._failure)
                return
            may_start = not self._got_status and self._publisher.get_subscription_count()
            if (
                self._state == "holding"
                and self._sent == self._finished < cycles
                and (self._sent or may_start)
            ):
                self._publisher.publish(self._further if self._sent else self._first)
                self._sent += 1

    def _on_status(self, message: Any) -> None:
        values = values_of(message)
        self._got_status, self._state, self._reason = True, values["state"], values["reason"]
        if values.get("request") == self._name:
            for outcome in ("refused", "aborted", "unverified"):
                if outcome in values:
                    self._failure = f"cycle {self._sent} was {outcome}: {self._reason}"
            self._finished += "finished" in values


def main() -> int:
    return run_node(NAME, PickPlaceNode)


if __name__ == "__main__":
    raise SystemExit(main())
