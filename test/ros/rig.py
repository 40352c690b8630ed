"""A test in the place of the robot: it sends a feedforward node one measurement at a time."""

from time import monotonic
from typing import NamedTuple

import numpy as np
from builtin_interfaces.msg import Duration, Time
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from geometry_msgs.msg import InertiaStamped, WrenchStamped
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState
from rclpy.qos import QoSProfile
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import Imu, JointState
from std_msgs.msg import Float64MultiArray, Header
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

import mb_dynamics as mb
from mb_dynamics.ros.transport.conversions import stamp_of, values_of
from mb_dynamics.ros.transport.endpoints import STATUS_QOS
from mb_dynamics.ros.transport.rclpy_internals import Inbox

SECOND, MILLISECOND = 10**9, 10**6
XYZ, MOTORS = ["x", "y", "z"], ["motor1", "motor2", "motor3"]
HOME, REST, AWAY = np.array([0, 0, -0.75]), np.zeros(3), np.array([0.15, -0.05, 0.03])
KP, KD = 1000.0, 20.0
TUNING = {
    "kp": [KP],
    "kd": [KD],
    "state_timeout": 0.1,
    "feedforward_scale": 1.0,
    "lead": -1.0,
    "max_tracking_error": 0.0,
    "exit_effort": "gravity",
    "min_singularity_margin": 0.01,
}


def header(time, frame=""):
    sec, nanosec = divmod(int(time), SECOND)
    return Header(stamp=Time(sec=sec, nanosec=nanosec), frame_id=frame)


def floats(values):
    return [float(value) for value in values]


def trajectory(names, *points, stamp=0):
    """Each point is its time in seconds, its positions, and perhaps its rates."""
    message = JointTrajectory(header=header(stamp), joint_names=list(names))
    for seconds, *rows in points:
        sec, nanosec = divmod(round(seconds * SECOND), SECOND)
        fields = dict(
            zip(("positions", "velocities", "accelerations"), map(floats, rows), strict=False)
        )
        after = Duration(sec=sec, nanosec=nanosec)
        message.points.append(JointTrajectoryPoint(time_from_start=after, **fields))
    return message


class Run(NamedTuple):
    """What the node published, with a row for each cycle."""

    times: np.ndarray
    positions: np.ndarray
    velocities: np.ndarray
    efforts: np.ndarray
    commands: np.ndarray

    def __add__(self, later):
        return Run(*map(np.concatenate, zip(self, later, strict=True)))

    def assert_smooth(self, acceleration):
        """No jump in position or velocity, beyond what this acceleration explains."""
        mean = (self.velocities[1:] + self.velocities[:-1]) / 2
        assert np.abs(np.diff(self.velocities, axis=0)).max() < acceleration * 1e-3
        assert np.abs(np.diff(self.positions, axis=0) - mean * 1e-3).max() < acceleration * 1e-6 / 4


class Rig:
    def __init__(self, session, robot, namespace, prefix=(), **parameters):
        self.session, self.robot, self.namespace = session, robot, namespace
        self.feedforward = mb.Feedforward(robot)
        self.home = robot.home[robot.mechanism.actuated]
        self.time, self.position, self.velocity = SECOND, self.home, 0 * self.home
        self.statuses, self.diagnostics, self.forwarded = [], {}, []
        self.has_reference = False
        self.on_timer = parameters.get("trigger") == "timer"
        node, qos, name = session.node, QoSProfile(depth=1000), f"{namespace}/feedforward"
        self.publishers = {
            topic: node.create_publisher(kind, f"{namespace}/{full or 'feedforward/' + topic}", qos)
            for kind, topic, full in (
                (JointState, "states", "joint_states"),
                (Clock, "clock", "clock"),
                (JointTrajectory, "trajectory", ""),
                (JointTrajectory, "reference", ""),
                (WrenchStamped, "wrench", ""),
                (Imu, "base_imu", ""),
                (InertiaStamped, "payload", ""),
            )
        }
        self.reports = Inbox(node, JointState, f"{name}/effort", qos)
        self.commands = Inbox(
            node, Float64MultiArray, f"{namespace}/effort_controller/commands", qos
        )
        self.positions = Inbox(
            node, Float64MultiArray, f"{namespace}/position_controller/commands", qos
        )
        node.create_subscription(DiagnosticStatus, f"{name}/status", self._on_status, STATUS_QOS)
        node.create_subscription(DiagnosticArray, "/diagnostics", self._on_diagnostics, qos)
        # They stay serialized, since they are long and only one test reads them.
        topic = f"{name}/joint_trajectory"
        node.create_subscription(JointTrajectory, topic, self._on_preview, qos, raw=True)
        defaults = {
            "robot_description": robot.urdf,
            "trigger": "joint_states",
            "use_sim_time": True,
        }
        self.process = session.start(
            "feedforward",
            {**defaults, **TUNING, **parameters},
            ["-r", f"__ns:={namespace}", "-r", f"/clock:={namespace}/clock"],
            prefix,
        )
        if not parameters.get("use_sim_time", True):
            del self.publishers["clock"]
        self.wait_for_state("waiting")
        self._connect()

    def _connect(self):
        """Wait until the node knows of each endpoint here, which it must before it hears one."""
        node = self.session.node
        inboxes = (self.reports, self.commands, self.positions)
        self.session.wait_for(
            lambda: (
                all(publisher.get_subscription_count() for publisher in self.publishers.values())
                and all(node.count_publishers(inbox.subscription.topic_name) for inbox in inboxes)
            ),
            "discovery",
        )
        # Discovery is reliable and in order, so a service that was made last proves the rest.
        assert self.set(**TUNING).successful

    def _on_status(self, message):
        self.statuses.append({**values_of(message), "level": message.level})

    def _on_preview(self, data):
        self.forwarded.append(data)

    def _on_diagnostics(self, message):
        if message.status[0].name == f"{self.namespace}/feedforward":
            self.diagnostics = values_of(message.status[0])
            self.diagnostics.update(level=message.status[0].level, stamp=stamp_of(message))

    def start_afresh(self):
        self.transition("deactivate")
        assert self.set(**TUNING).successful
        if self.robot.mechanism.task:
            self.carry(0.0)
        # Long enough for a wrench and a stream to lapse, and to put the robot back at home.
        for _ in range(10):
            self.time += SECOND // 10
            self.measure(self.time, self.home, 0 * self.home)
        if self.has_reference:
            self.answer(commanded=False)
        else:
            self.session.wait_for(lambda: self.diagnostics.get("stamp") == self.time, "the states")
        while self.commands.take() or self.positions.take():
            pass
        assert self.transition("activate")
        self.answer()
        self.has_reference = True
        self.wait_for_state("holding")
        self.session.wait_for(lambda: self.diagnostics.get("stamp") == self.time, "diagnostics")
        self.statuses[:-1], self.forwarded[:] = [], []

    def stop(self):
        """Return the node's exit status, without making it wait for our acknowledgement."""
        self.commands.close()
        return self.process.stop()

    def transition(self, label):
        service = f"{self.namespace}/feedforward/change_state"
        return self.session.call(ChangeState, service, transition=Transition(label=label)).success

    def set(self, **values):
        return self.session.set_parameters(f"{self.namespace}/feedforward", **values)

    def wait_for_status(self, *keys, since=0):
        def found():
            return [status for status in self.statuses[since:] if status.keys() & set(keys)]

        self.session.wait_for(found, f"a status with {keys}")
        return found()[0]

    def wait_for_state(self, state):
        self.session.wait_for(lambda: self.statuses and self.statuses[-1]["state"] == state, state)
        return self.statuses[-1]

    def wait_for_warning(self, text):
        self.session.wait_for(lambda: text in self.diagnostics.get("last_warning", ""), text)

    def send(self, message):
        """Send a trajectory, and return the status that accepts or refuses it."""
        since = len(self.statuses)
        self.publishers["trajectory"].publish(message)
        return self.wait_for_status("accepted", "refused", since=since)

    def move(self, offset, seconds, stamp=0):
        """Go straight to an offset from home, in the task coordinates."""
        point = (seconds, self.robot.home_coordinates + offset)
        status = self.send(trajectory(self.robot.coordinates, point, stamp=stamp))
        assert "accepted" in status, status

    def carry(self, mass, stamp=0, frame="", **fields):
        message, since = InertiaStamped(header=header(stamp, frame)), len(self.statuses)
        message.inertia.m = mass
        for name, value in fields.items():
            setattr(message.inertia, name, value)
        self.publishers["payload"].publish(message)
        return self.wait_for_status("payload_accepted", "payload_refused", since=since)

    def push(self, wrench, frame="", stamp=None):
        message = WrenchStamped(header=header(self.time if stamp is None else stamp, frame))
        force, torque = message.wrench.force, message.wrench.torque
        force.x, force.y, force.z, torque.x, torque.y, torque.z = floats(wrench)
        self.publishers["wrench"].publish(message)

    def measure(self, time, positions, velocities=(), names=None):
        names = self.robot.actuators if names is None else names
        self.publishers["states"].publish(
            JointState(
                header=header(time),
                name=names,
                position=floats(positions),
                velocity=floats(velocities),
            )
        )

    def tell_time(self, time):
        self.publishers["clock"].publish(Clock(clock=header(time).stamp))

    def receive(self, inbox):
        deadline = monotonic() + 120
        while (message := inbox.take()) is None:
            assert monotonic() < deadline, (
                f"nothing on {inbox.subscription.topic}\n{self.process.log}"
            )
            inbox.wait(SECOND // 10)
        return message

    def next_command(self):
        return np.array(self.receive(self.commands).data)

    def answer(self, commanded=True):
        """The report and the command for the present time."""
        while stamp_of(report := self.receive(self.reports)) != self.time:
            pass
        self.position, self.velocity = np.array(report.position), np.array(report.velocity)
        command = self.next_command() if commanded else np.full(len(self.home), np.nan)
        return self.time, self.position, self.velocity, np.array(report.effort), command

    def run(self, cycles, commanded=True, error=0.0, before_each=lambda: None):
        """Be a robot that follows the reference closely, but for `error`."""
        rows = []
        for _ in range(cycles):
            before_each()
            self.time += MILLISECOND
            self.measure(self.time, self.position + 1e-3 * self.velocity - error, self.velocity)
            if self.on_timer:
                self.tell_time(self.time)
            rows.append(self.answer(commanded))
        return Run(*map(np.array, zip(*rows, strict=True)))

    def assert_silent(self):
        self.run(20, commanded=False)
        assert self.commands.take() is None

    def coordinates_at(self, positions):
        return self.robot.coordinates_at(self.robot.positions_at(self.robot.actuators, positions))

    def at_rest(self, offset=0.0, **load):
        """The actuators' positions and efforts, standing at an offset from home."""
        x = self.robot.home_coordinates + offset
        effort = self.feedforward(x, 0 * x, 0 * x, **load).copy()
        return self.feedforward.positions.copy(), effort
