"""`Simulation`: the simulator and a controller as processes, whose time advances in `run`."""

import os
import shlex
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from math import inf
from typing import Any, TypeAlias
from uuid import uuid4

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import WrenchStamped
from nav_msgs.msg import Odometry
from numpy.typing import ArrayLike
from std_srvs.srv import SetBool, Trigger

from mb_dynamics.core.arrays import checked
from mb_dynamics.description.loading import load
from mb_dynamics.model.payload import Payload, as_payload
from mb_dynamics.ros.client import Client
from mb_dynamics.ros.connection import Connection, own_node
from mb_dynamics.ros.feedforward.parameters import FeedforwardParameters
from mb_dynamics.ros.simulator.parameters import SimulatorParameters
from mb_dynamics.ros.simulator.topics import topics_for
from mb_dynamics.ros.startup.session import WAIT_TIMEOUT, NodeProcess, private_session
from mb_dynamics.ros.transport.conversions import (
    payload_message,
    stamped,
    trajectory_message,
    values_of,
)
from mb_dynamics.ros.transport.endpoints import controllers_on
from mb_dynamics.solver.robot import Robot
from mb_dynamics.testing.acknowledged_publisher import AcknowledgedPublisher
from mb_dynamics.testing.configuration import ROBOT_PARAMETERS, node_parameters
from mb_dynamics.testing.recording import Recorder, Recording
from mb_dynamics.trajectory.spline import SECOND
from mb_dynamics.trajectory.waypoints import Waypoints

Command: TypeAlias = str | Sequence[str | os.PathLike[str]]

#: Seconds of wall time for which a controller must stay silent while time is paused.
_SILENCE = 0.25


class Simulation:
    """Starts the simulator and a controller in lockstep on a private ROS domain, at time 0.

    `controller` is the parameters of the feedforward node, or the command that starts another
    controller. The keywords are the simulator's parameters. Use it in `with`, or call `close`.
    """

    def __init__(
        self,
        robot: Robot | str | os.PathLike[str],
        controller: Mapping[str, object] | Command,
        **simulator: Any,
    ) -> None:
        self.robot = robot if isinstance(robot, Robot) else load(robot)
        for name in simulator.keys() & ROBOT_PARAMETERS:
            raise ValueError(f"{name} belongs to the robot; give it to mb_dynamics.load")
        step = float(checked("step", simulator.get("step", SimulatorParameters.step), ()))
        self._time, self._step = 0, round(step * SECOND)
        #: The functions of `every`, each with its period in nanoseconds and the time that it began.
        self._periodic: list[tuple[Callable[[], object], int, int]] = []
        if self._step <= 0:
            raise ValueError(f"step is {step:g}; it must be a positive number of seconds")
        simulator = node_parameters(
            SimulatorParameters, self.robot, {"lockstep_timeout": WAIT_TIMEOUT, **simulator}
        )
        if isinstance(controller, Mapping):
            if simulator.get("ros2_control"):
                raise ValueError("the feedforward node does not speak the topics of ros2_control")
            drive_mode = simulator.get("drive_mode", SimulatorParameters.drive_mode)
            tuning = {"rate": 1 / step, "drive_mode": drive_mode, **controller}
            controller = node_parameters(FeedforwardParameters, self.robot, tuning)
        with ExitStack() as cleanup:
            self._session = cleanup.enter_context(private_session())
            #: An rclpy node on the private domain, which is served during the calls below.
            self.node = self._session.node
            self._start(simulator, controller)
            self._cleanup = cleanup.pop_all()

    def __enter__(self) -> "Simulation":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """End every process."""
        self._cleanup.close()

    @property
    def time(self) -> float:
        return self._time / SECOND

    @property
    def log(self) -> str:
        """What the processes have printed."""
        return self._session.log

    def send(
        self,
        times: ArrayLike,
        positions: ArrayLike,
        velocities: ArrayLike | None = None,
        accelerations: ArrayLike | None = None,
        *,
        names: Sequence[str] | None = None,
    ) -> None:
        """Give the controller a trajectory, with a row for each time in seconds from now.

        The columns are `names`, by default `robot.coordinates`. A refusal raises ValueError.
        """
        names = self.robot.coordinates if names is None else names
        seconds = checked("times", times, (np.size(times) or 1,))
        if velocities is None and accelerations is not None:
            raise ValueError("accelerations need velocities")
        rows = {"positions": positions, "velocities": velocities, "accelerations": accelerations}
        given = [(name, values) for name, values in rows.items() if values is not None]
        points = np.zeros((len(seconds), 3, len(names)))
        for order, (name, values) in enumerate(given):
            points[:, order] = checked(name, values, (len(seconds), len(names)))
        waypoints = Waypoints(names, np.rint(seconds * SECOND).astype(np.int64), points, len(given))
        self.publish(f"{self._controller}/trajectory", trajectory_message(waypoints))

    def carry(
        self, payload: Payload | float, *, after: float = 0.0, tell_controller: bool = True
    ) -> None:
        """Let the robot carry this payload, from `after` seconds from now."""
        message = payload_message(as_payload(payload), self._time + _nanoseconds("after", after))
        topic = f"{self._controller}/payload"
        if tell_controller:
            advice = "; without one, pass tell_controller=False"
            self._publisher.connect(topic, type(message), advice)
        self.publish("simulator/payload", message)
        if tell_controller:
            self.publish(topic, message)

    def push(self, wrench: ArrayLike) -> None:
        """From now on, let a force and a moment act on the task link, unknown to the controller."""
        message = WrenchStamped()
        force, moment = message.wrench.force, message.wrench.torque
        values = checked("wrench", wrench, (6,)).tolist()
        force.x, force.y, force.z, moment.x, moment.y, moment.z = values
        self.publish("simulator/wrench", message)

    def move_frame(self, name: str, position: ArrayLike, velocity: ArrayLike) -> None:
        """Tell the feedforward node where a moving frame is now, in the root's axes."""
        message = stamped(Odometry(child_frame_id=name), self._time)
        at, rate = message.pose.pose.position, message.twist.twist.linear
        at.x, at.y, at.z = checked("position", position, (3,)).tolist()
        rate.x, rate.y, rate.z = checked("velocity", velocity, (3,)).tolist()
        self.publish("feedforward/frames", message)

    def every(self, period: float, function: Callable[[], object]) -> None:
        """Call a function now, and then between two steps whenever `period` seconds have passed."""
        steps = max(round(_nanoseconds("period", period) / self._step), 1)
        self._periodic.append((function, steps * self._step, self._time))
        function()

    def client(self) -> Client:
        """Return a client of the feedforward node. Time advances while it waits."""
        self._require_feedforward("client")
        name, context = f"client_{uuid4().hex[:8]}", self.node.context
        node, executor = self._cleanup.enter_context(own_node(name, context))
        return Client(
            Connection(node, executor, self._controller, WAIT_TIMEOUT, self._advance_for_client)
        )

    def set_drive_power(self, on: bool) -> None:
        """Cut the drives' power, as a guard door does, or restore it."""
        self._session.call(SetBool, "simulator/set_drive_power", data=bool(on))

    def reset_fault(self) -> None:
        """Clear the feedforward node's fault. Raises RuntimeError if it will not."""
        self._require_feedforward("reset_fault")
        response = self._session.call(Trigger, "feedforward/reset_fault")
        if not response.success:
            raise RuntimeError(response.message)
        self._recorder.is_enabled = True

    def publish(self, topic: str, message: Any) -> None:
        """Publish any message, and wait until it has been dealt with."""
        self._publisher.deliver(topic, message)

    def start_sender(self, command: Command) -> NodeProcess:
        """Start a program, and wait until the feedforward node has accepted its trajectory."""
        self._require_feedforward("start_sender")
        start = partial(self._session.run, "the sender", _command_line(command))
        self._publisher.await_answer("/feedforward/trajectory", start)
        return self._session.watched[-1]

    def run(self, duration: float) -> Recording:
        """Advance by at least `duration` seconds, and return all that has happened since time 0."""
        steps = -(-_nanoseconds("duration", duration) // self._step)
        was_enabled = self._recorder.is_enabled
        self._advance(steps)
        has_released = self._is_feedforward and was_enabled and not self._recorder.is_enabled
        if has_released and (node := self.diagnostics())["state"] == "fault":
            raise RuntimeError(f"the feedforward node has released the robot: {node['last_fault']}")
        times = range(self._step, self._time + 1, self._step)
        return self._recorder.recording(times, self._is_feedforward)

    def diagnostics(self) -> dict[str, str]:
        """What the feedforward node reports on `/diagnostics` about the present instant."""
        self._require_feedforward("diagnostics")
        received: list[dict[str, str]] = []

        def keep(array: Any) -> None:
            received.extend(values_of(each) for each in array.status if each.name == "/feedforward")

        # A new subscription has nothing old in its queue.
        listener = self.node.create_subscription(DiagnosticArray, "/diagnostics", keep, 10)
        self._session.wait_for(lambda: received, "the diagnostics")
        self.node.destroy_subscription(listener)
        return received[-1]

    def _start(
        self, simulator: Mapping[str, object], controller: Mapping[str, object] | Command
    ) -> None:
        session = self._session
        commands, states = topics_for(bool(simulator.get("ros2_control")))
        self._recorder = Recorder(session, self.robot, states)
        self._publisher = AcknowledgedPublisher(session)
        if isinstance(controller, Mapping):
            session.start("feedforward", controller).is_needed = True
        else:
            session.run("the controller", _command_line(controller)).is_needed = True
        # It starts last and ends first, so the controller need not wait for its acknowledgement.
        session.start("simulator", simulator).is_needed = True
        # A call for zero steps returns when the first state is answered.
        self._take_steps(0)
        session.wait_for(lambda: controllers_on(self.node, commands, states), "the controller")
        self._controller, *_ = controllers_on(self.node, commands, states)
        self._is_feedforward = self._controller == "/feedforward" and (
            isinstance(controller, Mapping) or self.node.count_publishers("feedforward/status") > 0
        )
        if self._is_feedforward:
            session.wait_for(lambda: self._publisher.has_status("feedforward"), "the node's status")
            # Discovery is in order, so an answer proves that the node knows of the recorder.
            session.set_parameters("feedforward")
        else:
            # Detect a controller on a timer now. Later, each tick would pass for an answer.
            time.sleep(_SILENCE)
            self._take_steps(0)

    def _advance(self, steps: int) -> None:
        """Take these steps, and stop on the way for the periodic functions."""
        end = self._time + steps * self._step
        while self._time < end:
            waits = (period - (self._time - since) % period for _, period, since in self._periodic)
            wait = min(end - self._time, *waits, Recorder.MAX_STEPS * self._step)
            began = time.time_ns()
            self._take_steps(wait // self._step)
            self._publisher.require_repeatable(began, self._recorder.last_sent)
            for function, period, since in list(self._periodic):
                if (self._time - since) % period == 0:
                    function()

    def _advance_for_client(self, seconds: float | None) -> float:
        if seconds is not None:
            self._advance(max(round(seconds * SECOND) // self._step, 1))
        return self.time

    def _take_steps(self, count: int) -> None:
        session = self._session
        session.wait_for(lambda: self._publisher.has_status("simulator"), "the simulator")
        session.set_parameters("simulator", steps_per_call=count)
        response = session.request(Trigger, "simulator/step")
        # The simulator has its own timeout, which is for each answer.
        session.wait_for(response.done, "the steps", inf)
        if count:
            self._time += count * self._step
            self._recorder.catch_up(self._time, self._is_feedforward)
        if message := response.result().message:
            raise RuntimeError(f"simulator: {message}")

    def _require_feedforward(self, method: str) -> None:
        if not self._is_feedforward:
            raise ValueError(f"{method} needs the feedforward node, not {self._controller}")


def _command_line(command: Command) -> list[str]:
    words = shlex.split(command) if isinstance(command, str) else command
    # Otherwise what a Python program prints would reach the log only when it exits.
    return ["env", "PYTHONUNBUFFERED=1", *(os.fspath(word) for word in words)]


def _nanoseconds(name: str, seconds: float) -> int:
    if not 0 <= seconds < inf:
        raise ValueError(f"{name} is {seconds}; it must be a number of seconds, 0 or more")
    return round(seconds * SECOND)
