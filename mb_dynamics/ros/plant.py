"""The robot as its controller meets it: drives that lag and saturate, and sensors that err."""

from collections import deque
from math import inf
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from mb_dynamics.arrays import Floats
from mb_dynamics.control.motion import POSITION, SECOND, VELOCITY, require_near
from mb_dynamics.control.parameters import for_each
from mb_dynamics.errors import MechanismError, SingularityError
from mb_dynamics.model.payload import Payload
from mb_dynamics.robot import Robot
from mb_dynamics.ros.simulator_parameters import SimulatorParameters
from mb_dynamics.simulation.simulator import Simulator

#: The row of a state that follows the positions and velocities.
EFFORT = 2

# In seconds.
_PHYSICS_STEPS = {"builtin": 0.001, "gazebo": 0.00025}
_FINEST_STEP = 1e-6
#: An actuator that goes so many radians or metres in one physics step has run away.
_RUNAWAY = 1.0


class Physics(Protocol):
    """A step that diverges raises MechanismError."""

    braked: bool
    payload: Payload

    @property
    def positions(self) -> Floats: ...

    @property
    def velocities(self) -> Floats: ...

    def reset(self) -> None: ...

    def step(self, effort: ArrayLike, dt: float) -> None: ...


class Plant:
    """Times are in nanoseconds. Raises ValueError for parameters that do not fit the robot."""

    def __init__(self, robot: Robot, parameters: SimulatorParameters) -> None:
        def each(name: str) -> Floats:
            return for_each(robot.actuators, name, getattr(parameters, name))

        self.time = 0
        #: The positions, velocities and efforts of all joints: as they are, and as measured.
        self.truth, self.measured = np.zeros((2, 3, len(robot.joints)))
        #: How many commands were clipped.
        self.saturated = 0
        self._actuators = robot.actuators
        self._actuated = np.array(robot.mechanism.actuated, dtype=np.int64)
        self._step = round(parameters.step * SECOND)
        self._delay = round(parameters.command_delay * SECOND)
        physics_step = parameters.physics_step or _PHYSICS_STEPS[parameters.physics]
        if physics_step < _FINEST_STEP:
            raise ValueError(f"parameter physics_step must be 0, or at least {_FINEST_STEP:g}")
        self._fastest = _RUNAWAY / min(physics_step, parameters.step)
        # Gazebo divides a step itself, and can stop only at the end of one of its own.
        own_step, is_gazebo = round(physics_step * SECOND), parameters.physics == "gazebo"
        self._longest, self._grain = (self._step, own_step) if is_gazebo else (own_step, 1)
        described = np.array([robot.limits[name].effort for name in robot.actuators])
        limits = each("effort_limit") if parameters.effort_limit else described
        self._limits = np.where(limits > 0, limits, inf)
        self._noise = np.array([each(f"{row}_noise") for row in ("position", "velocity", "effort")])
        self._is_noisy = bool(self._noise.any())
        self._random = np.random.default_rng(parameters.seed)
        resolutions = each("encoder_resolution")
        self._encoded, self._counts = self._actuated[resolutions > 0], resolutions[resolutions > 0]
        self._commands: deque[tuple[int, Floats]] = deque()
        self._payloads: dict[int, Payload] = {}
        if parameters.payload_mass:
            if not robot.mechanism.task:
                raise ValueError("parameter payload_mass needs a task link to carry it; set task")
            self.carry(Payload(parameters.payload_mass), 0)
        self._physics = _gazebo(robot, parameters, physics_step) if is_gazebo else Simulator(robot)
        self.reset()

    def reset(self) -> None:
        """Back to home, braked. Time runs on, as it does after Gazebo's reset_world."""
        self._physics.reset()
        self._physics.braked = True
        self._commands.clear()
        self._effort = np.zeros(len(self._actuated))
        self._measure(self._effort)

    def command(self, effort: Floats) -> None:
        """Hold these efforts from when the delay has passed."""
        if (np.abs(effort) > self._limits).any():
            effort = np.clip(effort, -self._limits, self._limits)
            self.saturated += 1
        due = self.time + self._delay
        if self._commands and self._commands[-1][0] == due:
            self._commands.pop()
        self._commands.append((due, effort))

    def carry(self, payload: Payload, stamp: int) -> None:
        """From `stamp` on, or from now if that has passed."""
        require_near(stamp, self.time)
        self._payloads[max(stamp + -stamp % self._grain, self.time)] = payload

    def advance(self) -> None:
        """One step, in pieces if it is long, or if a command or a payload takes over within it."""
        commands, payloads, end = self._commands, self._payloads, self.time + self._step
        mean = self._effort
        while self.time < end:
            if self.time in payloads:
                self._physics.payload = payloads.pop(self.time)
            if commands and commands[0][0] == self.time:
                effort, share = commands.popleft()[1], (end - self.time) / self._step
                # In this form, the mean of equal efforts is exactly that effort.
                mean = effort if share == 1 else mean + share * (effort - self._effort)
                self._effort = effort
                if self._physics.braked:
                    self._physics.braked = False
            until = min(
                end, self.time + self._longest, commands[0][0] if commands else end, *payloads
            )
            try:
                self._physics.step(self._effort, (until - self.time) / SECOND)
            except MechanismError as error:
                raise type(error)(f"stopped at {self.time / SECOND:g} s: {error}") from None
            self.time = until
        self._measure(mean)
        speeds = list(map(abs, self.truth[VELOCITY, self._actuated].tolist()))
        # The physics would go on, ever less exactly.
        if (speed := max(speeds, default=0.0)) > self._fastest:
            raise SingularityError(
                f"stopped at {self.time / SECOND:g} s: the motion diverges, with "
                f"'{self._actuators[speeds.index(speed)]}' at {speed:.4g} per second. "
                "If it is meant to be so fast, lower physics_step"
            )

    def _measure(self, effort: Floats) -> None:
        truth, measured = self.truth, self.measured
        truth[POSITION], truth[VELOCITY] = self._physics.positions, self._physics.velocities
        truth[EFFORT, self._actuated] = effort
        measured[:] = truth
        if self._is_noisy:
            measured[:, self._actuated] += self._noise * self._random.normal(size=self._noise.shape)
        if len(self._encoded):
            counts = np.rint(measured[POSITION, self._encoded] / self._counts)
            measured[POSITION, self._encoded] = counts * self._counts


def _gazebo(robot: Robot, parameters: SimulatorParameters, physics_step: float) -> Physics:
    for name in ("step", "command_delay"):
        if round(getattr(parameters, name) * SECOND) % round(physics_step * SECOND):
            raise ValueError(
                f"parameter {name} must be a multiple of physics_step, {physics_step:g}"
            )
    from mb_dynamics.gazebo.physics import GazeboPhysics  # needs Gazebo

    return GazeboPhysics(robot, physics_step)
