"""The controller against `Simulator`, in one process and without ROS."""

from collections import deque
from functools import cache
from typing import NamedTuple

import numpy as np
from lxml import etree

import mb_dynamics as mb
from mb_dynamics.controller import modes
from mb_dynamics.controller.realtime.cycle import poll
from mb_dynamics.controller.realtime.measurement import take_state
from mb_dynamics.controller.realtime.scheduling import set_clocks
from mb_dynamics.controller.realtime.streaming import take_reference
from mb_dynamics.controller.realtime.wrench import take_wrench
from mb_dynamics.controller.supervision import allocation
from mb_dynamics.controller.supervision.admission import Admission
from mb_dynamics.controller.supervision.parameters import ControllerParameters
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
    """A joint state on its way."""

    stamp: int
    positions: np.ndarray
    velocities: np.ndarray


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


_compiled = {}


def call(function, *arguments):
    if function not in _compiled:
        _compiled[function] = compiled_for(function, *arguments)
    return _compiled[function](*arguments)


class Cell:
    """A robot, its drives and its controller, which holds it at home.

    `link` turns each true `State` into those that the controller gets. `body` is what is
    simulated, if it differs from the model. Without `brakes`, nothing heeds the heartbeat.
    """

    def __init__(self, robot, body=None, brakes=True, servo=False, delay=0, link=None, **tuning):
        self.robot = robot = robot_named(robot) if isinstance(robot, str) else robot
        self.actuated, self.has_brakes, self.delay = robot.mechanism.actuated, brakes, delay
        self.limits = [robot.limits[name] for name in robot.actuators]
        self.simulator, self.link = mb.Simulator(body or robot), link or (lambda state: [state])
        kp, kd = gains_of(robot)
        self.servo_gains = np.array([kp, kd]) if servo else None
        gains = {"drive_mode": "position"} if servo else {"kp": kp, "kd": kd}
        defaults = {"trigger": "joint_states", "max_points": 30_000, **gains}
        self.parameters = ControllerParameters(**defaults | tuning)
        kernels = kernels_of(robot)
        self.controller = allocation.new_controller(robot, kernels, self.parameters)
        self.mailbox = allocation.new_mailbox(self.controller)
        self.supervisor = Supervisor(self.controller, self.mailbox, kernels.joints, self._idle)
        self.admission = Admission(self.supervisor, kernels)

        self.time, self.clock_offset, self.steady = 10 * SECOND, 0, True
        self.is_running = self.has_power = True
        self.brakes_without_power, self.tells_power = True, False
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
        return self.supervisor.fault_in(self.supervisor.snapshot())

    @property
    def positions(self):
        return self.simulator.positions[self.actuated]

    @property
    def velocities(self):
        return self.simulator.velocities[self.actuated]

    def recorded(self, since=0):
        """The true positions and velocities, the efforts, and the commanded positions."""
        return np.swapaxes(self.rows[since:], 0, 1)

    def report(self, kind):
        return self.supervisor.explain(self.controller.reports[kind])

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
        point = np.zeros_like(self.controller.stream.point)
        point[:2, : len(names)] = position, velocity
        space = ACTUATOR_SPACE if names == self.robot.actuators else TASK_SPACE
        call(take_reference, self.controller, space, self.now, point, 2)

    def announce(self, wrench):
        call(take_wrench, self.controller, 0, np.array(wrench, dtype=float), False)

    @property
    def now(self):
        return int(self.controller.state.now)

    def run(self, seconds, before_each=lambda: None):
        for _ in range(round(seconds * 1000)):
            before_each()
            state = State(self.time + self.clock_offset, self.positions, self.velocities)
            arrivals = self.link(state)
            if self.is_running:
                self._serve(arrivals)
            self._drive()

    def _serve(self, arrivals):
        clock = self.time + self.clock_offset
        call(set_clocks, self.controller, clock, self.time if self.steady else clock)
        if self.tells_power:
            self.controller.drives.have_power = self.has_power
        for stamp, positions, velocities in arrivals:
            point = np.array([positions, velocities])
            call(take_state, self.controller, int(stamp), point, self._columns, 2)
            self._poll(False)
        self._idle()

    def _idle(self):
        self._poll(True)

    def _poll(self, is_idle):
        call(poll, self.controller, self.mailbox, is_idle)
        output = self.controller.output
        if output.fresh.efforts or output.fresh.motion:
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
        efforts, commanded = np.zeros_like(positions), positions
        if self._acting is not None:
            commanded = self._acting[0]
        if self.has_power and not is_off:
            efforts = self._acting[2]
            if self.servo_gains is not None:
                errors = self._acting[:2] - [positions, velocities]
                efforts = efforts + (self.servo_gains * errors).sum(axis=0)
            most = np.array([limits.effort for limits in self.limits])
            efforts = np.clip(efforts, -most, most)
        if is_braked != self.simulator.braked:
            self.simulator.braked = is_braked
        # A braked robot stands, and stepping that is slow.
        if not is_braked:
            self.simulator.step(efforts + self.disturbance(positions, velocities), 1e-3)
        self.time += MS
        self.rows.append((self.positions, self.velocities, efforts, commanded))


def off_path(positions, path):
    """The furthest that any actuator is from the nearest point of a path."""
    return np.abs(positions[:, None] - path[None]).max(axis=2).min(axis=1).max()
