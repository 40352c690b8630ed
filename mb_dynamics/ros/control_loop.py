"""A controller for one robot, running on a thread of its own."""

import time
from threading import Thread

import numpy as np
from rclpy.duration import Duration
from rclpy.node import Node

from mb_dynamics.control.motion import SECOND
from mb_dynamics.control.records import record
from mb_dynamics.control.tracking.assembly import compile_cycles, new_controller, new_mailbox
from mb_dynamics.control.tracking.orders import Request
from mb_dynamics.control.tracking.planner import Planner
from mb_dynamics.control.tracking.settings import Settings
from mb_dynamics.control.tracking.supervisor import Supervisor
from mb_dynamics.robot import Robot
from mb_dynamics.ros.exchange import EFFORT_COMMAND, new_exchange
from mb_dynamics.ros.feedforward_parameters import FeedforwardParameters
from mb_dynamics.ros.realtime import favour_over_this_thread, request_realtime
from mb_dynamics.ros.transport import CompiledTransport, PlainTransport, Topics, Transport

_POLL = 0.0002
#: Seconds of wall time after which a clock that stands is taken to be paused.
_PAUSED_AFTER = 0.25
_LAST_COMMAND_HEAD_START = 0.1
#: Fast DDS asks for acknowledgements every 3 s, and `ros2 launch` allows 5 s to exit.
_LAST_COMMAND_PATIENCE = Duration(seconds=4)


class ControlLoop:
    def __init__(self, node: Node, robot: Robot, parameters: FeedforwardParameters) -> None:
        self.robot = robot
        settings = record(Settings)
        parameters.write_to(settings)
        cycles = compile_cycles(robot, parameters.friction_velocity)
        controller = new_controller(robot, cycles, settings, parameters.max_points)
        use_sim_time = bool(node.get_parameter("use_sim_time").value)
        self.exchange = new_exchange(robot, use_sim_time, parameters.lockstep)
        self._shared = (controller, new_mailbox(controller), self.exchange)
        self.supervisor = Supervisor(*self._shared[:2], self.pause)
        self.planner = Planner(self.supervisor, cycles, robot)
        self.planner.compile()

        self.topics = Topics(node, settings.on_measurement, use_sim_time, parameters.lockstep)
        try:
            self.transport = _open_transport(node, self.topics, parameters.transport)
        except OSError:
            self.topics.close()
            raise
        # A run that ends at once compiles the loop, before its thread can outrank all others.
        self.transport.run(*self._shared)
        self.exchange.pace.running = True
        self._failure: Exception | None = None
        self._thread = Thread(target=self._run, name="control", daemon=True)
        self._thread.start()
        favour_over_this_thread(self._thread.native_id or 0)
        for warning in request_realtime(self._thread.native_id or 0, parameters):
            node.get_logger().warning(warning)

    def pause(self) -> None:
        """Wait a moment for the loop."""
        self.require_alive()
        time.sleep(_POLL)

    def require_alive(self) -> None:
        if not self._thread.is_alive():
            raise RuntimeError(f"the control loop has ended: {self._failure}")

    def let_go(self) -> None:
        """Once deactivated: wait while the robot brakes, then give the last command."""
        now, since = None, time.monotonic()
        settings = self.supervisor.controller.checker.settings
        patience = max(_PAUSED_AFTER, settings.state_timeout / SECOND)
        while (present := self.supervisor.snapshot()).progress.commanding and present.is_moving:
            if present.now != now:
                now, since = present.now, time.monotonic()
            elif time.monotonic() - since > patience:
                break
            self.pause()
        self.supervisor.order(Request.RELEASE)

    def cycle_times(self) -> list[float]:
        """The median, 99th percentile and maximum of the recent cycles, in seconds."""
        durations = self.exchange.durations[: max(self.exchange.pace.cycles, 1)]
        return [float(value) * 1e-9 for value in np.percentile(durations, [50, 99, 100])]

    def close(self) -> None:
        self.exchange.pace.running = False
        self._thread.join()
        # Only now is the last command sure to be out. A receiver drops it if it learns first that
        # the publisher is gone, and one that is best effort never says that it has it.
        commands = self.topics.publishers[EFFORT_COMMAND]
        if self.exchange.pace.cycles and commands.get_subscription_count():
            time.sleep(_LAST_COMMAND_HEAD_START)
            commands.wait_for_all_acked(_LAST_COMMAND_PATIENCE)
        self.transport.close()

    def _run(self) -> None:
        try:
            self.transport.run(*self._shared)
        except Exception as error:
            self._failure = error


def _open_transport(node: Node, topics: Topics, wanted: str) -> Transport:
    if wanted == "rclpy":
        return PlainTransport(topics)
    try:
        return CompiledTransport(topics)
    except (OSError, AttributeError) as error:
        problem = f"the compiled loop does not work on this ROS ({error})"
        if wanted == "compiled":
            raise OSError(problem) from None
        node.get_logger().warning(f"{problem}; using rclpy, whose timing is worse")
        return PlainTransport(topics)
