"""The simulated robot with its drives, command delay and sensor errors."""

from collections.abc import Callable
from functools import partial
from heapq import heappop, heappush
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from mb_dynamics.core.arrays import Floats
from mb_dynamics.core.errors import MechanismError, SingularityError
from mb_dynamics.core.parameters import for_each
from mb_dynamics.model.payload import Payload
from mb_dynamics.ros.simulator.drives import Drives
from mb_dynamics.ros.simulator.parameters import SimulatorParameters
from mb_dynamics.simulation.simulator import Simulator
from mb_dynamics.solver.robot import Robot
from mb_dynamics.trajectory.spline import POSITION, SECOND, VELOCITY, require_near

#: The row of a state that follows the positions and velocities.
EFFORT = 2

# In seconds.
_PHYSICS_STEPS = {"builtin": 0.001, "gazebo": 0.00025}
_FINEST_STEP = 1e-6
#: An actuator that travels this many radians or metres in one physics step has diverged.
_DIVERGENT_TRAVEL = 1.0


class Physics(Protocol):
    """A physics engine. A step that diverges raises MechanismError."""

    braked: bool
    payload: Payload

    @property
    def positions(self) -> Floats: ...

    @property
    def velocities(self) -> Floats: ...

    def reset(self) -> None: ...

    def step(self, effort: ArrayLike, dt: float) -> None: ...

    def set_wrench(
        self, link: str, wrench: ArrayLike | None, *, turns_with_link: bool = False
    ) -> None: ...


class Plant:
    """Times are in nanoseconds. Raises ValueError for parameters that do not fit the robot."""

    def __init__(self, robot: Robot, parameters: SimulatorParameters) -> None:
        def each(name: str) -> Floats:
            return for_each(robot.actuators, name, getattr(parameters, name))

        self.time = 0
        #: The positions, velocities and efforts of all joints, true and measured.
        self.truth, self.measured = np.zeros((2, 3, len(robot.joints)))
        self._actuators, self._task = robot.actuators, robot.mechanism.task
        self._actuated = np.array(robot.mechanism.actuated, dtype=np.int64)
        self._no_effort = np.zeros(len(self._actuated))
        self._step = round(parameters.step * SECOND)
        physics_step = parameters.physics_step or _PHYSICS_STEPS[parameters.physics]
        if physics_step < _FINEST_STEP:
            raise ValueError(f"parameter physics_step must be 0, or at least {_FINEST_STEP:g}")
        period = min(physics_step, parameters.step)
        self._max_speed = _DIVERGENT_TRAVEL / period
        self.drives = Drives(robot, parameters, period)
        # Gazebo divides a step itself, and can stop only at the end of one of its own.
        own_step, is_gazebo = round(physics_step * SECOND), parameters.physics == "gazebo"
        self._max_substep = self._step if is_gazebo and not self.drives.servo else own_step
        self._time_resolution = own_step if is_gazebo else 1
        self._noise = np.array([each(f"{row}_noise") for row in ("position", "velocity", "effort")])
        self._is_noisy = bool(self._noise.any())
        self._random = np.random.default_rng(parameters.seed)
        resolutions = each("encoder_resolution")
        self._encoded = self._actuated[resolutions > 0]
        self._resolutions = resolutions[resolutions > 0]
        #: The scheduled payloads and wrenches, by time and by kind, and a heap of those times.
        self._loads: dict[int, dict[str, Callable[[], None]]] = {}
        self._load_times: list[int] = []
        if parameters.payload_mass:
            if not self._task:
                raise ValueError("parameter payload_mass needs a task link to carry it; set task")
            self.carry(Payload(parameters.payload_mass), 0)
        self._physics = _gazebo(robot, parameters, physics_step) if is_gazebo else Simulator(robot)
        self.reset()

    def reset(self) -> None:
        """Return to home, braked. Time keeps running, as it does after Gazebo's reset_world."""
        self._physics.reset()
        self._physics.braked = True
        self.drives.reset()
        self._measure(self._no_effort)

    def command(self, values: Floats, quantity: str = "effort") -> None:
        """Apply these values once the command delay has passed."""
        self.drives.command(values, quantity)

    def latest(self, quantity: str) -> Floats:
        """Return the last command of this quantity, or else the present positions or zeros."""
        if (latest := self.drives.latest(quantity)) is not None:
            return latest
        positions: Floats = self.truth[POSITION, self._actuated]
        return positions if quantity == "position" else np.zeros_like(positions)

    def take_heartbeat(self, enable: bool) -> None:
        """Take a heartbeat."""
        self.drives.take_heartbeat(enable, self.time)

    def carry(self, payload: Payload, stamp: int) -> None:
        """Carry a payload from the time `stamp`, or from now if that has passed."""
        self._schedule("payload", stamp, lambda: setattr(self._physics, "payload", payload))

    def push(self, wrench: Floats, turns_with_link: bool, stamp: int) -> None:
        """Like `carry`, for a wrench at the task frame's origin, in its axes or the root's."""
        assert self._task
        # Without a wrench, the physics is faster.
        link, given = self._task.link, wrench if wrench.any() else None
        change = partial(self._physics.set_wrench, link, given, turns_with_link=turns_with_link)
        self._schedule("wrench", stamp, change)

    def advance(self) -> None:
        """Take one step, split if it is long or if a command or a load changes within it."""
        drives, load_times = self.drives, self._load_times
        start, end = self.time, self.time + self._step
        drives.begin_step(start)
        mean = last = self._no_effort
        while self.time < end:
            if load_times and load_times[0] == self.time:
                for change in self._loads.pop(heappop(load_times)).values():
                    change()
            limit = min(end, self.time + self._max_substep, *load_times[:1])
            until = drives.take_due(self.time, limit)
            if drives.braked != self._physics.braked:
                self._physics.braked = drives.braked
            effort = drives.effort(self._actuator_state, self.time, until)
            if self.time == start:
                mean = effort
            elif effort is not last:
                # In this form, the mean of equal efforts is exactly that effort.
                mean = mean + (end - self.time) / self._step * (effort - last)
            last = effort
            try:
                self._physics.step(effort, (until - self.time) / SECOND)
            except MechanismError as error:
                raise type(error)(f"stopped at {self.time / SECOND:g} s: {error}") from None
            self.time = until
        drives.check_timeout(end)
        self._measure(mean)
        speeds = list(map(abs, self.truth[VELOCITY, self._actuated].tolist()))
        # The physics would carry on, with a growing error.
        if (speed := max(speeds, default=0.0)) > self._max_speed:
            raise SingularityError(
                f"stopped at {self.time / SECOND:g} s: the motion diverges, with "
                f"'{self._actuators[speeds.index(speed)]}' at {speed:.4g} per second. "
                "If it is meant to be so fast, lower physics_step"
            )

    def _schedule(self, kind: str, stamp: int, change: Callable[[], None]) -> None:
        require_near(stamp, self.time)
        due = max(stamp + -stamp % self._time_resolution, self.time)
        if due not in self._loads:
            heappush(self._load_times, due)
        self._loads.setdefault(due, {})[kind] = change

    def _actuator_state(self) -> tuple[Floats, Floats]:
        return self._physics.positions[self._actuated], self._physics.velocities[self._actuated]

    def _measure(self, effort: Floats) -> None:
        truth, measured = self.truth, self.measured
        truth[POSITION], truth[VELOCITY] = self._physics.positions, self._physics.velocities
        truth[EFFORT, self._actuated] = effort
        measured[:] = truth
        if self._is_noisy:
            measured[:, self._actuated] += self._noise * self._random.normal(size=self._noise.shape)
        if len(self._encoded):
            counts = np.rint(measured[POSITION, self._encoded] / self._resolutions)
            measured[POSITION, self._encoded] = counts * self._resolutions


def _gazebo(robot: Robot, parameters: SimulatorParameters, physics_step: float) -> Physics:
    for name in ("step", "command_delay"):
        if round(getattr(parameters, name) * SECOND) % round(physics_step * SECOND):
            raise ValueError(
                f"parameter {name} must be a multiple of physics_step, {physics_step:g}"
            )
    from mb_dynamics.gazebo.physics import GazeboPhysics  # needs Gazebo

    return GazeboPhysics(robot, physics_step)
