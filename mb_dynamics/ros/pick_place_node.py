"""An example sender: it plans the pick-and-place cycle, and repeats it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import count, islice
from math import inf
from threading import Event
from typing import Any

import numpy as np
from rclpy.executors import Executor
from rclpy.node import Node
from trajectory_msgs.msg import JointTrajectory

from mb_dynamics.core.parameters import parameter
from mb_dynamics.planning.cycle import quickest_cycle, timed_cycle
from mb_dynamics.ros.connection import Connection, outcome_of
from mb_dynamics.ros.startup.parameters import Parameters, RobotParameters, load_robot
from mb_dynamics.ros.startup.process import run_node
from mb_dynamics.ros.transport.conversions import trajectory_message
from mb_dynamics.ros.transport.endpoints import leave_clock_topic
from mb_dynamics.trajectory.pick_place import STANDARD_HEIGHT, STANDARD_WIDTH

NAME = "pick_place"

# In seconds of wall time.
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

    def prepare(self) -> None:
        values = self._options.values
        robot = load_robot(self, values)
        center = np.array(values.center) if values.center else robot.home_coordinates
        quickest = quickest_cycle(robot, center, values.width, values.height)
        self._first = timed_cycle(quickest, values.cycle_time, values.approach_time)
        self._further = timed_cycle(quickest, values.cycle_time, values.dwell_time)

    def run(self, executor: Executor, stopping: Event) -> None:
        connection = Connection(self, executor, "feedforward", inf)
        publisher = self.create_publisher(JointTrajectory, "feedforward/trajectory", 10)

        def wait_for(is_done: Callable[[], object]) -> bool:
            connection.wait_for(lambda: stopping.is_set() or is_done(), "")
            return not stopping.is_set()

        wait_for(lambda: connection.status and publisher.get_subscription_count())
        connection.drain()
        for number in islice(count(1), self._options.values.cycles or None):
            if not wait_for(lambda: connection.state in ("holding", "fault")):
                return
            failure = f"the feedforward node has a {connection.summary}"
            if connection.state == "holding":
                cycle = self._first if number == 1 else self._further
                replies = connection.send(publisher, trajectory_message(cycle))
                wait_for(partial(outcome_of, replies))
                if (outcome := outcome_of(replies)) in ("", "finished"):
                    continue
                failure = f"cycle {number} was {outcome}: {replies[outcome]['reason']}"
            # A Ctrl-C that ends both nodes may abort the cycle before it reaches this one.
            if not stopping.wait(_SIGNAL_DELAY):
                raise RuntimeError(failure)


def main() -> int:
    return run_node(NAME, PickPlaceNode)


if __name__ == "__main__":
    raise SystemExit(main())
