"""The controller against `Simulator`, in one process and without ROS."""

from collections import deque
from functools import cache
from typing import NamedTuple

import numpy as np
from lxml import etree
from scipy.spatial import KDTree

import mb_dynamics as mb
from mb_dynamics.controller import modes
from mb_dynamics.controller.realtime.base import take_imu
from mb_dynamics.controller.realtime.cycle import poll
from mb_dynamics.controller.realtime.frames import take_frame
from mb_dynamics.controller.realtime.measurement import take_state
from mb_dynamics.controller.realtime.scheduling import set_clocks
from mb_dynamics.controller.realtime.streaming import take_reference
from mb_dynamics.controller.realtime.wrench import take_wrench
from mb_dynamics.controller.supervision import allocation
from mb_dynamics.controller.supervision.commander import Commander
from mb_dynamics.controller.supervision.links import measured_frame
from mb_dynamics.controller.supervision.moves import MoveRequest
from mb_dynamics.controller.supervision.parameters import ControllerParameters
from mb_dynamics.controller.supervision.payloads import admit_payload
from mb_dynamics.controller.supervision.supervisor import Supervisor
from mb_dynamics.core.jit import compiled_for
from mb_dynamics.dynamics.gains import critically_damped_gains
from mb_dynamics.trajectory.spline import ACTUATOR_SPACE, TASK_SPACE
from mb_dynamics.trajectory.waypoints import Waypoints
from support import robot_named

SECOND, MS = 10**9, 10**6
DRIVEN = ["delta", "irsbot2", "delta4", "four_bar", "slider_crank"]
#: How long the brakes wait for a heartbeat.
WATCHDOG = 50 * MS


class State(NamedTuple):
    """A joint state in transit."""

    stamp: int
    positions: np.ndarray
    velocities: np.ndarray
    #: The mean over the step before the stamp.
    efforts: np.ndarray


@cache
def kernels_of(robot):
    return allocation.compile_kernels(robot, 0.0)


@cache
def gains_of(robot):
    return tuple(map(tuple, critically_damped_gains(robot, 100.0)))


@cache
def scaled(name, factor):
    """The robot with all of its masses and inertias times `factor`."""
    tree = etree.fromstring(robot_named(name).urdf.encode())
    for element in tree.iter("mass", "inertia", "actuator"):
        for key in set(element.attrib) - {"joint", "gear_ratio"}:
            element.set(key, repr(float(element.get(key)) * factor))
    return mb.load(etree.tostring(tree).decode())


@cache
def simulator_of(body):
    """Building a simulator takes longer than many tests, so each cell resets the body's one."""
    return mb.Simulator(body)


def without_attributes(shared):
    """The same memory with `np.void` for each `np.record`, which is far slower to pass to numba."""
    if isinstance(shared, tuple):
        return type(shared)(*map(without_attributes, shared))
    if isinstance(shared, np.record):
        (plain,) = shared.base.view(np.dtype(dict(shared.dtype.fields), align=True))
        return plain
    return shared


_compiled = {}


def call(function, *arguments):
    if function not in _compiled:
        _compiled[function] = compiled_for(function, *arguments)
    return _compiled[function](*arguments)


class Cell:
    """A robot, its drives and its controller, which starts by holding it at home.

    `link` turns each true `State` into those that the controller receives. `body` is the simulated
    robot, if it differs from the model. Without `brakes`, the heartbeat is ignored. A new cell
    takes over the simulator of any earlier cell with the same body.
    """

    def __init__(self, robot, body=None, brakes=True, servo=False, delay=0, link=None, **tuning):
        self.robot = robot = robot_named(robot) if isinstance(robot, str) else robot
        self.actuated, self.has_brakes, self.delay = robot.mechanism.actuated, brakes, delay
        self.limits = [robot.limits[name] for name in robot.actuators]
        self._least, self._most = robot.joint_limits.effort_range
        self.simulator, self.link = simulator_of(body or robot), link or (lambda state: [state])
        self.simulator.braked, self.simulator.base = False, None
        self.simulator.reset()
        if robot.mechanism.task:
            self.simulator.payload = mb.Payload(0.0)
            self.push([0])
        self._measure()
        self.efforts = np.zeros(len(self.actuated))
        kp, kd = gains_of(robot)
        self.servo_gains = np.array([kp, kd]) if servo else None
        gains = {"drive_mode": "position"} if servo else {"kp": kp, "kd": kd}
        defaults = {"trigger": "joint_states", "max_points": 30_000, **gains}
        self.parameters = ControllerParameters(**defaults | tuning)
        kernels = kernels_of(robot)
        self.controller = allocation.new_controller(robot, kernels, self.parameters)
        self.mailbox = allocation.new_mailbox(self.controller)
        self._shared = without_attributes(self.controller)
        self._shared_mailbox = without_attributes(self.mailbox)
        self.supervisor = Supervisor(self.controller, self.mailbox, kernels.joints, self._idle)
        self.commander = Commander(self.supervisor, kernels)
        self.admission = self.commander.trajectories

        self.time, self.clock_offset, self.steady = 10 * SECOND, 0, True
        self.is_running = self.has_power = True
        self.brakes_without_power, self.reports_power = True, False
        self.disturbance = lambda positions, velocities: 0.0
        self.enabled_at, self.rows = None, []
        self._on_the_way, self._acting = deque(), None
        self._columns = np.arange(len(self.actuated))
        self.supervisor.fire(modes.Event.ACTIVATE)
        self.run(0.02)

    @property
    def state(self):
        return self.supervisor.snapshot().state

    @property
    def mode(self):
        return self.supervisor.snapshot().mode

    @property
    def fault(self):
        return self.supervisor.describe_fault(self.supervisor.snapshot())

    def recorded(self, since=0):
        """The true positions and velocities, the efforts, and the commanded positions."""
        return np.swapaxes(self.rows[since:], 0, 1)

    def report(self, kind):
        return self.supervisor.explain(self.controller.diagnostics[kind])

    def outcome(self, goal):
        outcome, reason = self.supervisor.outcome(goal)
        return outcome.name.lower() + (reason and f": {reason}")

    def send(self, names, *points, stamp=0):
        """Each point is its time in seconds, its positions, and perhaps its rates."""
        times = np.array([round(point[0] * SECOND) for point in points])
        given = np.array([point[1:] for point in points], dtype=float)
        whole = np.pad(given, [(0, 0), (0, 3 - given.shape[1]), (0, 0)])
        return self.admission.submit(Waypoints(names, times, whole, given.shape[1]), stamp).goal

    def move(self, travel, seconds, stamp=0):
        """Move the actuators that far from home."""
        goal = self.robot.home[self.actuated] + travel
        return self.send(self.robot.actuators, (seconds, goal), stamp=stamp)

    def stream(self, names, position, velocity):
        point = np.zeros_like(self.controller.set_point)
        point[:2, : len(names)] = position, velocity
        space = ACTUATOR_SPACE if names == self.robot.actuators else TASK_SPACE
        call(take_reference, self._shared, space, self.now, point, 2)

    def move_to(self, *points, names=None, frame=None, **options):
        """`frame` is the row of a moving frame."""
        frame = None if frame is None else measured_frame(self.supervisor, frame)
        names = self.robot.coordinates if names is None else names
        request = MoveRequest(names, np.array(points, dtype=float), frame=frame, **options)
        return self.commander.moves.submit(request)

    def finish(self, goal, before_each=lambda: None):
        """Run until the goal has an outcome, and return that."""
        for _ in range(10_000):
            if self.outcome(goal) != "pending":
                break
            self.run(0.001, before_each)
        return self.outcome(goal)

    def send_frame(self, row, position, velocity, orientation=(0, 0, 0, 1), spin=0.0):
        measured = np.array([*position, *orientation, *velocity, 0, 0, spin], dtype=float)
        call(take_frame, self._shared, row, self.time, measured)

    def send_imu(self, angular_velocity, specific_force, frame=0, stamp=None):
        measured = np.array([*angular_velocity, *specific_force], dtype=float)
        call(take_imu, self._shared, frame, self.time if stamp is None else stamp, measured)

    def carry(self, mass, announced=None):
        self.simulator.payload = mb.Payload(mass)
        admit_payload(self.supervisor, mb.Payload(mass if announced is None else announced), 0)

    def push(self, force):
        wrench = np.pad(force, (0, 6 - len(force))) if np.any(force) else None
        self.simulator.set_wrench(self.robot.mechanism.task.link, wrench)

    @property
    def coordinates(self):
        return self.robot.coordinates_at(self.simulator.positions)

    def send_wrench(self, wrench):
        call(take_wrench, self._shared, 0, np.array(wrench, dtype=float), False)

    @property
    def now(self):
        return int(self.controller.state.now)

    def run(self, seconds, before_each=lambda: None):
        for _ in range(round(seconds * 1000)):
            before_each()
            state = State(
                self.time + self.clock_offset, self.positions, self.velocities, self.efforts
            )
            arrivals = self.link(state)
            if self.is_running:
                self._serve(arrivals)
            self._drive()

    def _measure(self):
        self.positions = self.simulator.positions[self.actuated]
        self.velocities = self.simulator.velocities[self.actuated]

    def _serve(self, arrivals):
        clock = self.time + self.clock_offset
        call(set_clocks, self._shared, clock, self.time if self.steady else clock)
        if self.reports_power:
            self.controller.drives.have_power = self.has_power
        for stamp, *rows in arrivals:
            point = np.array(rows)
            call(take_state, self._shared, int(stamp), point, self._columns, 2)
            self._poll(False)
        self._idle()

    def _idle(self):
        self._poll(True)

    def _poll(self, is_idle):
        call(poll, self._shared, self._shared_mailbox, is_idle)
        output = self.controller.output
        if output.flags.efforts or output.flags.motion:
            self._on_the_way.append((self.time + self.delay * MS, output.command.copy()))
        is_enabled = modes.has_trait(self.controller.state.mode, modes.ENABLES)
        self.enabled_at = self.time if is_enabled else None

    def _drive(self):
        while self._on_the_way and self._on_the_way[0][0] <= self.time:
            self._acting = self._on_the_way.popleft()[1]
        is_enabled = self.enabled_at is not None and self.time - self.enabled_at <= WATCHDOG
        is_off = self._acting is None or (self.has_brakes and not is_enabled)
        is_braked = is_off or (self.brakes_without_power and not self.has_power)
        positions, velocities = self.positions, self.velocities
        efforts, commanded = np.zeros(len(positions)), positions
        if self._acting is not None:
            commanded = self._acting[0]
        if self.has_power and not is_off:
            efforts = self._acting[2]
            if self.servo_gains is not None:
                errors = self._acting[:2] - [positions, velocities]
                efforts = efforts + (self.servo_gains * errors).sum(axis=0)
            efforts = np.minimum(np.maximum(efforts, self._least), self._most)
        if is_braked != self.simulator.braked:
            self.simulator.braked = is_braked
        self.simulator.step(efforts + self.disturbance(positions, velocities), 1e-3)
        self._measure()
        self.time, self.efforts = self.time + MS, efforts
        self.rows.append((self.positions, self.velocities, efforts, commanded))


def off_path(positions, path):
    """The largest distance of any position from a path, in the maximum norm."""
    return KDTree(path).query(positions, p=np.inf)[0].max()


def assert_smooth(cell, since=0, rate=1.0):
    """The efforts change by at most `rate` times their limits in 10 ms, and there is no fault.

    Under feedback, a jump of the reference's position or velocity would be one of the efforts too.
    """
    efforts = cell.recorded(since)[2] / [limits.effort for limits in cell.limits]
    assert np.abs(np.diff(efforts, axis=0)).max() < 0.1 * rate * 1.05
    assert not cell.fault
