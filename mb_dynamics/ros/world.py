"""A simulated robot on its topics: commands in, states and time out."""

import time

import numpy as np
from rclpy.node import Node
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64MultiArray

from mb_dynamics.arrays import checked
from mb_dynamics.control.motion import SECOND
from mb_dynamics.errors import MechanismError
from mb_dynamics.jit import jit
from mb_dynamics.model.payload import Payload
from mb_dynamics.robot import Robot
from mb_dynamics.ros.cdr import names_of
from mb_dynamics.ros.endpoints import Inbox, cycle_input, cycle_output
from mb_dynamics.ros.messages import write_clock, write_joint_state, writer, written
from mb_dynamics.simulation.simulator import Simulator

_LONGEST_WAIT = SECOND // 100

_write_joint_state = jit(write_joint_state)


class World:
    def __init__(self, node: Node, robot: Robot, step: float, lockstep: bool) -> None:
        self._node, self._robot, self._lockstep = node, robot, lockstep
        self._time, self._step = 0, round(step * SECOND)
        self._payloads: dict[int, Payload] = {}
        self._simulator = Simulator(robot)
        self._names, self._stream = names_of(robot.joints), writer(robot.joints)
        self._rows = np.zeros((3, len(robot.joints)))
        self.reset()
        # A trial message, so that nothing is left to compile once time runs.
        self._serialize()

        self._commands = Inbox(
            node, Float64MultiArray, "effort_controller/commands", cycle_input(lockstep)
        )
        self._states = node.create_publisher(JointState, "joint_states", cycle_output(lockstep))
        self._clock = node.create_publisher(Clock, "/clock", cycle_output(False))
        self._started = self._answered = False
        self._waiting_since = time.monotonic()

    def reset(self) -> None:
        """Back to home, braked. Time runs on, as it does after Gazebo's reset_world."""
        self._simulator.reset()
        self._simulator.braked = True
        self._effort = np.zeros(len(self._robot.actuators))

    def schedule_payload(self, stamp: int, payload: Payload) -> None:
        self._payloads[max(stamp, self._time)] = payload

    def is_ready(self, timeout: float) -> bool:
        """Whether a step may follow. In lockstep, wait a moment for the controller."""
        if not self._started and (not self._lockstep or self._has_controller()):
            self._started = True
            self._publish()
        if not self._lockstep or self._answered:
            return True
        self._commands.wait(_LONGEST_WAIT)
        self._answered = self._take_commands() and self._started
        if not self._answered and time.monotonic() - self._waiting_since > timeout:
            missing = f"no answer to the state at {self._time / SECOND:g} s"
            raise TimeoutError(
                f"lockstep: {missing if self._started else 'no controller'} within {timeout:g} s. "
                f"One node must answer each message on {self._states.topic_name} with one on "
                f"{self._commands.subscription.topic_name}"
            )
        return self._answered

    def advance(self) -> None:
        self._take_commands()
        for stamp in sorted(stamp for stamp in self._payloads if stamp <= self._time):
            self._simulator.payload = self._payloads.pop(stamp)
        try:
            self._simulator.step(self._effort, self._step / SECOND)
        except MechanismError as error:
            raise type(error)(f"stopped at {self._time / SECOND:g} s: {error}") from None
        self._time += self._step
        self._publish()

    def repeat_state(self) -> None:
        """For whoever joins during a pause. In lockstep it would be answered twice."""
        if not self._lockstep:
            self._publish()

    def _has_controller(self) -> bool:
        """Whether a node both commands and listens, and everyone known is connected."""
        node, commands = self._node, self._commands.subscription.topic_name
        senders = node.get_publishers_info_by_topic(commands)
        listeners = node.get_subscriptions_info_by_topic(self._states.topic_name)
        sending, listening = (
            {(end.node_namespace, end.node_name) for end in ends} for ends in (senders, listeners)
        )
        known = {name for name in sending & listening if "UNKNOWN" not in name[1]}
        return bool(known) and self._states.get_subscription_count() >= len(listeners)

    def _take_commands(self) -> bool:
        """Hold the last good command; return whether any came."""
        came = False
        while (command := self._commands.take()) is not None:
            came = True
            try:
                self._effort = checked("the command", command.data, self._effort.shape)
            except ValueError as error:
                self._node.get_logger().error(
                    f"refused a command: {error}", throttle_duration_sec=5
                )
                continue
            if self._simulator.braked:
                self._simulator.braked = False
        return came

    def _serialize(self) -> tuple[bytes, bytes]:
        self._rows[0], self._rows[1] = self._simulator.positions, self._simulator.velocities
        self._rows[2, self._robot.mechanism.actuated] = self._effort
        _write_joint_state(self._stream, self._time, self._names, self._rows)
        state = written(self._stream)
        write_clock(self._stream, self._time)
        return state, written(self._stream)

    def _publish(self) -> None:
        # The state goes first, so that a cycle that the clock starts finds it there.
        state, clock = self._serialize()
        self._states.publish(state)
        self._clock.publish(clock)
        self._answered, self._waiting_since = False, time.monotonic()
