"""The simulator as a node that stands in for a robot and its drives."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event
from typing import Any

from geometry_msgs.msg import InertiaStamped, WrenchStamped
from rclpy.executors import Executor
from rclpy.node import Node
from std_msgs.msg import String
from std_srvs.srv import Empty, SetBool, Trigger

from mb_dynamics.description.writing import standalone_urdf
from mb_dynamics.ros.simulator.parameters import SimulatorParameters
from mb_dynamics.ros.simulator.status import SimulatorStatus
from mb_dynamics.ros.simulator.topics import PlantTopics
from mb_dynamics.ros.startup.parameters import Parameters, load_robot
from mb_dynamics.ros.startup.process import REFUSALS, run_node
from mb_dynamics.ros.transport.conversions import read_payload, read_task_wrench, stamp_of
from mb_dynamics.ros.transport.endpoints import DESCRIPTION_QOS, leave_clock_topic
from mb_dynamics.ros.transport.rclpy_internals import take_all

NAME = "simulator"

# In seconds of wall time.
_SERVICE_PERIOD = 0.01
_PAUSED_PERIOD = 0.1
_MAX_CATCH_UP = 0.1


class SimulatorNode(Node):  # type: ignore[misc]
    """Physics and services take turns on one thread."""

    def __init__(self, **options: Any) -> None:
        super().__init__(NAME, **options)
        leave_clock_topic(self)
        self._options = Parameters(self, SimulatorParameters)
        self._stopping = Event()

    def prepare(self) -> None:
        values = self._options.values
        self._robot = load_robot(self, values)
        description = self.create_publisher(String, "robot_description", DESCRIPTION_QOS)
        urdf = self._robot.urdf
        if values.actuators or values.lock or values.trust or values.task:
            # Otherwise a controller that reads it would send its commands in the file's order.
            # Some readers refuse text that declares an encoding.
            urdf = standalone_urdf(urdf, self._robot.mechanism).partition("?>\n")[2]
        description.publish(String(data=urdf))
        self._topics = PlantTopics(self, self._robot, values, self._refuse_command)
        state = "paused" if values.paused else "running"
        self._status = SimulatorStatus(self, self._robot.name, state)
        payloads = self.create_subscription(InertiaStamped, "~/payload", self._on_payload, 100)
        wrenches = self.create_subscription(WrenchStamped, "~/wrench", self._on_wrench, 100)
        self._loads = (payloads, self._on_payload), (wrenches, self._on_wrench)
        self.create_service(Empty, "pause_physics", self._on_pause)
        self.create_service(Empty, "unpause_physics", self._on_unpause)
        self.create_service(Empty, "reset_world", self._on_reset)
        self.create_service(SetBool, "~/set_drive_power", self._on_set_drive_power)
        self.create_service(Trigger, "~/step", self._on_step)
        self.get_logger().info(f"{self._robot.name} is braked at home until the first command")

    def run(self, executor: Executor, stopping: Event) -> None:
        self._stopping = stopping
        try:
            self._simulate(executor)
        except REFUSALS as error:
            self._status.enter("stopped", str(error))
            raise

    def _simulate(self, executor: Executor) -> None:
        due = stepped = served = time.monotonic()
        while not self._stopping.is_set():
            if time.monotonic() - served > _SERVICE_PERIOD:
                executor.spin_once(timeout_sec=0)
                self._status.diagnose_if_due(self._topics.plant)
                served = time.monotonic()
            values = self._options.values
            if not self._topics.is_ready(values.lockstep_timeout):
                continue
            if self._status.state == "paused":
                self._topics.idle()
                executor.spin_once(timeout_sec=_PAUSED_PERIOD)
                due = stepped = time.monotonic()
                continue
            period = values.step / values.real_time_factor if values.real_time_factor else 0.0
            due = min(due, stepped + period)  # the factor may have been raised
            # Lost time is made up at twice the rate, since a burst would outrun the controller.
            if (early := max(due, stepped + period / 2) - time.monotonic()) > 0:
                time.sleep(min(early, _SERVICE_PERIOD))
                if early > _SERVICE_PERIOD:
                    continue
            stepped = time.monotonic()
            due = max(due + period, stepped - _MAX_CATCH_UP)
            self._advance()

    def _advance(self) -> None:
        # The executor would not deliver a payload or wrench until a call of ~/step has ended.
        for subscription, callback in self._loads:
            for message, _ in take_all(subscription):
                callback(message)
        self._topics.advance()

    def _on_pause(self, request: Any, response: Any) -> Any:
        self._status.enter("paused")
        return response

    def _on_unpause(self, request: Any, response: Any) -> Any:
        self._status.enter("running")
        return response

    def _on_reset(self, request: Any, response: Any) -> Any:
        self._topics.reset()
        return response

    def _on_set_drive_power(self, request: Any, response: Any) -> Any:
        self._topics.plant.drives.has_power = request.data
        response.success = True
        return response

    def _on_step(self, request: Any, response: Any) -> Any:
        if self._status.state != "paused":
            response.message = "the simulation is running; call pause_physics first"
            return response
        for _ in range(self._options.values.steps_per_call):
            if not self._wait_until_ready():
                break
            self._advance()
        response.success = self._wait_until_ready()
        response.message = self._status.take_refusal() if response.success else "shutting down"
        return response

    def _wait_until_ready(self) -> bool:
        while not self._stopping.is_set():
            if self._topics.is_ready(self._options.values.lockstep_timeout):
                return True
        return False

    def _on_payload(self, message: Any) -> None:
        with self._replying("payload", stamp := stamp_of(message)):
            self._topics.plant.carry(read_payload(message, self._robot), stamp)

    def _on_wrench(self, message: Any) -> None:
        with self._replying("wrench", stamp := stamp_of(message)):
            self._topics.plant.push(*read_task_wrench(message, self._robot), stamp)

    @contextmanager
    def _replying(self, what: str, stamp: int) -> Iterator[None]:
        try:
            yield
        except ValueError as error:
            self._status.refuse(what, stamp, str(error))
        else:
            self._status.accept(what, stamp, self._topics.plant.time)

    def _refuse_command(self, reason: str) -> None:
        self._status.refuse("command", self._topics.plant.time, reason)


def main() -> int:
    return run_node(NAME, SimulatorNode)


if __name__ == "__main__":
    raise SystemExit(main())
