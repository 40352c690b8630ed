"""The simulator as a node that stands in for a robot and its effort controller."""

import time
from dataclasses import dataclass
from math import inf
from threading import Event
from typing import Any

from geometry_msgs.msg import InertiaStamped
from rclpy.executors import Executor
from rclpy.node import Node
from std_msgs.msg import String
from std_srvs.srv import Empty, Trigger

from mb_dynamics.ros.endpoints import DESCRIPTION_QOS, leave_clock_topic
from mb_dynamics.ros.parameters import Parameters, parameter
from mb_dynamics.ros.payloads import read_payload, stamp_of
from mb_dynamics.ros.process import run_node
from mb_dynamics.ros.robot_source import RobotParameters, load_robot
from mb_dynamics.ros.world import World

NAME = "simulator"

# In seconds of wall time.
_SERVICE_PERIOD = 0.01
_PAUSED_PERIOD = 0.1


@dataclass(frozen=True)
class SimulatorParameters(RobotParameters):
    step: float = parameter(0.001, "Seconds of simulated time between states.", (1e-6, 0.1))
    real_time_factor: float = parameter(
        1.0, "Simulated seconds per second; 0 for as fast as possible.", (0, inf), live=True
    )
    paused: bool = parameter(False, "Start paused.")
    physics: str = parameter(
        "builtin", "Only `builtin` is available so far.", choices=("builtin", "gazebo")
    )
    lockstep: bool = parameter(False, "Wait for the controller's answer to each state.")
    lockstep_timeout: float = parameter(
        120.0,
        "Seconds of wall time to wait for the controller, or for an answer, before failing.",
        (0.01, inf),
        live=True,
    )

    def __post_init__(self) -> None:
        if self.physics != "builtin":
            raise ValueError(f"physics '{self.physics}' is not available yet; use 'builtin'")


class SimulatorNode(Node):  # type: ignore[misc]
    """Physics and services take turns on one thread."""

    def __init__(self, **options: Any) -> None:
        super().__init__(NAME, **options)
        leave_clock_topic(self)
        self._options = Parameters(self, SimulatorParameters)
        self._paused = self._options.values.paused
        self._stopping = Event()

    def prepare(self) -> None:
        values = self._options.values
        self._robot = load_robot(self, values)
        description = self.create_publisher(String, "robot_description", DESCRIPTION_QOS)
        description.publish(String(data=self._robot.urdf))
        self._world = World(self, self._robot, values.step, values.lockstep)
        self.create_subscription(InertiaStamped, "~/payload", self._on_payload, 100)
        self.create_service(Empty, "pause_physics", self._on_pause)
        self.create_service(Empty, "unpause_physics", self._on_unpause)
        self.create_service(Empty, "reset_world", self._on_reset)
        self.create_service(Trigger, "~/step", self._on_step)
        self.get_logger().info(f"{self._robot.name} is braked at home until the first command")

    def run(self, executor: Executor, stopping: Event) -> None:
        self._stopping = stopping
        due = served = time.monotonic()
        while not stopping.is_set():
            if time.monotonic() - served > _SERVICE_PERIOD:
                executor.spin_once(timeout_sec=0)
                served = time.monotonic()
            values = self._options.values
            if not self._world.is_ready(values.lockstep_timeout):
                continue
            if self._paused:
                self._world.repeat_state()
                executor.spin_once(timeout_sec=_PAUSED_PERIOD)
                continue
            period = values.step / values.real_time_factor if values.real_time_factor else 0.0
            if (early := due - time.monotonic()) > 0:
                time.sleep(min(early, _SERVICE_PERIOD))
                if early > _SERVICE_PERIOD:
                    continue
            # Lost time is not made up, since a burst of steps would outrun the controller.
            due = max(due + period, time.monotonic() + period / 2)
            self._world.advance()

    def _on_pause(self, request: Any, response: Any) -> Any:
        self._paused = True
        return response

    def _on_unpause(self, request: Any, response: Any) -> Any:
        self._paused = False
        return response

    def _on_reset(self, request: Any, response: Any) -> Any:
        self._world.reset()
        return response

    def _on_step(self, request: Any, response: Any) -> Any:
        if not self._paused:
            response.message = "the simulation is running; call pause_physics first"
        elif self._wait_until_ready():
            self._world.advance()
            response.success = self._wait_until_ready()
        return response

    def _wait_until_ready(self) -> bool:
        while not self._stopping.is_set():
            if self._world.is_ready(self._options.values.lockstep_timeout):
                return True
        return False

    def _on_payload(self, message: Any) -> None:
        try:
            self._world.schedule_payload(stamp_of(message), read_payload(message, self._robot))
        except ValueError as error:
            self.get_logger().warning(f"refused a payload: {error}")


def main() -> int:
    return run_node(NAME, SimulatorNode)


if __name__ == "__main__":
    raise SystemExit(main())
