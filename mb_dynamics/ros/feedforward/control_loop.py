"""A controller for one robot, running on a thread of its own."""

import time
from collections.abc import Callable
from math import inf
from threading import Thread

import numpy as np
from rclpy.duration import Duration
from rclpy.node import Node

from mb_dynamics.controller.modes import Event, Mode
from mb_dynamics.controller.problems import Problem
from mb_dynamics.controller.supervision import allocation
from mb_dynamics.controller.supervision.commander import Commander
from mb_dynamics.controller.supervision.supervisor import Snapshot, Supervisor
from mb_dynamics.ros.feedforward.compiled_loop import compile_serving
from mb_dynamics.ros.feedforward.exchange import EFFORT_COMMAND, new_exchange
from mb_dynamics.ros.feedforward.parameters import FeedforwardParameters
from mb_dynamics.ros.feedforward.threads import request_realtime, shorten_time_slice
from mb_dynamics.ros.feedforward.transports import Topics, open_transport
from mb_dynamics.solver.robot import Robot
from mb_dynamics.trajectory.spline import SECOND, UNKNOWN

_POLL_PERIOD = 0.0002
#: Seconds of wall time after which a clock that does not advance counts as paused.
_PAUSED_AFTER = 0.25
_POWER_TIMEOUT = 1.0
_LAST_COMMAND_DELAY = 0.1
#: Fast DDS asks for acknowledgements every 3 s, and `ros2 launch` allows 5 s to exit.
_LAST_COMMAND_TIMEOUT = Duration(seconds=4)


class ControlLoop:
    def __init__(self, node: Node, robot: Robot, parameters: FeedforwardParameters) -> None:
        self.robot = robot
        self._kernels = kernels = allocation.compile_kernels(robot, parameters.friction_velocity)
        controller = allocation.new_controller(robot, kernels, parameters)
        use_sim_time = bool(node.get_parameter("use_sim_time").value)
        lockstep, is_auto = parameters.lockstep, parameters.drive_mode == "auto"
        self.exchange = new_exchange(
            robot, controller, use_sim_time=use_sim_time, lockstep=lockstep, detects_drives=is_auto
        )
        mailbox = allocation.new_mailbox(controller)
        self.supervisor = Supervisor(controller, mailbox, kernels.joints, self.pause)
        self.commander = Commander(self.supervisor, kernels)
        self.commander.compile()
        # Compile here, since the loop's thread may get a real-time priority.
        self._serve = compile_serving(controller, mailbox, self.exchange)

        on_measurement = controller.checker.settings.on_measurement
        self.topics = Topics(node, on_measurement, use_sim_time, lockstep)
        self.transport = open_transport(node, self.topics, parameters.transport)
        self.exchange.loop.running = True
        self._failure: Exception | None = None
        self._thread = Thread(target=self._run, name="control", daemon=True)
        self._thread.start()
        shorten_time_slice(self._thread.native_id or 0)
        for warning in request_realtime(self._thread.native_id or 0, parameters):
            node.get_logger().warning(warning)

    def pause(self) -> None:
        """Wait a moment for the loop."""
        self.require_alive()
        time.sleep(_POLL_PERIOD)

    def require_alive(self) -> None:
        if not self._thread.is_alive():
            raise RuntimeError(f"the control loop has ended: {self._failure}")

    def wait_while(self, condition: Callable[[Snapshot], bool], longest: float = inf) -> None:
        """Wait for at most `longest` seconds of the node's time. Give up if its clock is paused."""
        present, since = self.supervisor.snapshot(), time.monotonic()
        now, end = present.now, present.now + longest * SECOND
        settings = self.supervisor.controller.checker.settings
        timeout = max(_PAUSED_AFTER, settings.state_timeout / SECOND if longest == inf else 0.0)
        while condition(present) and now <= end and time.monotonic() - since < timeout:
            self.pause()
            if (present := self.supervisor.snapshot()).now != now:
                now, since = present.now, time.monotonic()

    def wait_for_power(self) -> None:
        """Wait for the drives to answer the heartbeat, since a trajectory may follow at once."""
        if not self.supervisor.controller.checker.settings.on_measurement:
            before = self.supervisor.snapshot().now
            self.wait_while(lambda present: present.now == before != UNKNOWN, _POWER_TIMEOUT)
        self.wait_while(lambda present: present.mode == Mode.UNPOWERED, _POWER_TIMEOUT)

    def release(self) -> None:
        """Wait while the robot brakes, then give the last command."""
        self.wait_while(lambda present: present.is_stopping)
        self.supervisor.fire(Event.RELEASE, Problem.DEACTIVATED)

    def cycle_times(self) -> dict[str, float]:
        """Return statistics of the recent cycles' durations, in seconds."""
        durations = self.exchange.durations[: max(self.exchange.loop.cycles, 1)]
        values = np.percentile(durations, [50, 99, 100]) / SECOND
        return dict(zip(("median", "p99", "max"), values.tolist(), strict=True))

    def close(self) -> None:
        self.exchange.loop.running = False
        self._thread.join()
        # Only now has the last command surely been sent. A receiver drops it if it first learns
        # that the publisher is gone, and a best-effort receiver never acknowledges it.
        commands = self.topics.publishers[EFFORT_COMMAND]
        if self.exchange.loop.cycles and commands.get_subscription_count():
            time.sleep(_LAST_COMMAND_DELAY)
            commands.wait_for_all_acked(_LAST_COMMAND_TIMEOUT)
        self.transport.close()

    def _run(self) -> None:
        try:
            self.transport.run(self._serve, self.exchange)
        except Exception as error:
            self._failure = error
