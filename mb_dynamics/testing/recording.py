"""What happened in a simulation, step by step."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from sensor_msgs.msg import JointState
from std_msgs.msg import Bool

from mb_dynamics.core.arrays import Floats
from mb_dynamics.ros.simulator.plant import EFFORT
from mb_dynamics.ros.startup.session import Session
from mb_dynamics.ros.transport.conversions import stamp_of
from mb_dynamics.ros.transport.endpoints import cycle_output
from mb_dynamics.ros.transport.rclpy_internals import Inbox, take_all
from mb_dynamics.solver.robot import Robot
from mb_dynamics.trajectory.spline import POSITION, SECOND, VELOCITY


@dataclass(frozen=True, eq=False)
class Recording:
    """The states of a simulation. Each array has a row for the end of each step."""

    robot: Robot
    #: In seconds.
    times: Floats
    #: The true state of all joints, in the order of `robot.joints`.
    positions: Floats
    velocities: Floats
    #: What the actuators applied during the step, in the order of `robot.actuators`.
    efforts: Floats
    #: The actuators' measured state, which the controller received.
    measured_positions: Floats
    measured_velocities: Floats
    measured_efforts: Floats
    #: The feedforward node's reference positions; None under another controller.
    reference: Floats | None

    @cached_property
    def coordinates(self) -> Floats:
        """The true values of `robot.coordinates`."""
        rows = [self.robot.coordinates_at(pose) for pose in self.positions]
        return np.reshape(rows, (len(rows), len(self.robot.coordinates)))

    @property
    def tracking_errors(self) -> Floats:
        """The actuators' true positions minus the reference."""
        if self.reference is None:
            raise ValueError("only the feedforward node tells its reference")
        return self.positions[:, self.robot.mechanism.actuated] - self.reference


class Recorder:
    """Collects the states in `catch_up`, which must be called at least every `MAX_STEPS`."""

    MAX_STEPS = cycle_output(lockstep=True).depth // 2

    def __init__(self, session: Session, robot: Robot, states: str) -> None:
        self._session, self._robot = session, robot
        topics = ("simulator/ground_truth", states, "feedforward/effort")
        qos = cycle_output(lockstep=True)
        self._inboxes = [Inbox(session.node, JointState, topic, qos) for topic in topics]
        self._rows: list[dict[int, Floats]] = [{} for _ in topics]
        self._heartbeats = Inbox(session.node, Bool, "enable_drives", qos)
        #: The controller's last message on `enable_drives`.
        self.is_enabled = True
        #: The `time.time_ns()` at which the simulator sent its last true state.
        self.last_sent = 0

    def catch_up(self, time: int, with_reference: bool) -> None:
        """Take the messages up to that of `time`."""

        def has_all() -> bool:
            for inbox, rows in zip(self._inboxes, self._rows, strict=True):
                for state, sent in take_all(inbox.subscription):
                    rows[stamp_of(state)] = np.array([state.position, state.velocity, state.effort])
                    if inbox is self._inboxes[0]:
                        self.last_sent = sent
            return all(time in rows for rows in self._rows[: 2 + with_reference])

        self._session.wait_for(has_all, f"the states at {time / SECOND:g} s")
        for heartbeat, _ in take_all(self._heartbeats.subscription):
            self.is_enabled = heartbeat.data

    def recording(self, times: range, with_reference: bool) -> Recording:
        def table(rows: dict[int, Floats], width: int) -> Floats:
            columns = np.reshape([rows[time] for time in times], (len(times), 3, width))
            return columns.transpose(1, 0, 2)

        robot, actuated = self._robot, self._robot.mechanism.actuated
        truth, measured = (table(rows, len(robot.joints)) for rows in self._rows[:2])
        return Recording(
            robot,
            np.array(times) / SECOND,
            truth[POSITION],
            truth[VELOCITY],
            truth[EFFORT][:, actuated],
            measured[POSITION][:, actuated],
            measured[VELOCITY][:, actuated],
            measured[EFFORT][:, actuated],
            table(self._rows[2], len(actuated))[POSITION] if with_reference else None,
        )
