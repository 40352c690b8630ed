"""The robot as its controller meets it: drives that lag and saturate, and sensors that err."""

from collections import deque
from math import inf
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from mb_dynamics.arrays import Floats
from mb_dynamics.control.motion import POSITION, SECOND, VELOCITY
from mb_dynamics.control.tracking.supervisor import require_near
from mb_dynamics.errors import MechanismError
from mb_dynamics.model.payload import Payload
from mb_dynamics.robot import Robot
from mb_dynamics.ros.parameters import for_each
from mb_dynamics.ros.simulator_parameters import SimulatorParameters
from mb_dynamics.simulation.simulator import Simulator

#: The row of a state that follows the positions and velocities.
EFFORT = 2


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
        self._actuated = np.array(robot.mechanism.actuated, dtype=np.int64)
        self._step = round(parameters.step * SECOND)
        self._delay = round(parameters.command_delay * SECOND)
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
        self._physics = _open_physics(robot, parameters)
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
        """From the first step that starts at or after `stamp`."""
        require_near(stamp, self.time)
        self._payloads[max(stamp, self.time)] = payload

    def advance(self) -> None:
        """One step, in two pieces if a delayed command takes over within it."""
        for stamp in sorted(stamp for stamp in self._payloads if stamp <= self.time):
            self._physics.payload = self._payloads.pop(stamp)
        commands, end = self._commands, self.time + self._step
        pieces = []
        while self.time < end:
            if commands and commands[0][0] <= self.time:
                self._effort = commands.popleft()[1]
                if self._physics.braked:
                    self._physics.braked = False
            duration = min(commands[0][0] if commands else end, end) - self.time
            try:
                self._physics.step(self._effort, duration / SECOND)
            except MechanismError as error:
                raise type(error)(f"stopped at {self.time / SECOND:g} s: {error}") from None
            pieces.append(duration / self._step * self._effort)
            self.time += duration
        self._measure(sum(pieces[1:], pieces[0]))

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


def _open_physics(robot: Robot, parameters: SimulatorParameters) -> Physics:
    if parameters.physics == "builtin":
        return Simulator(robot)
    for name in ("step", "command_delay"):
        if round(getattr(parameters, name) * SECOND) % round(parameters.physics_step * SECOND):
            raise ValueError(
                f"parameter {name} must be a multiple of physics_step, {parameters.physics_step:g}"
            )
    from mb_dynamics.gazebo.physics import GazeboPhysics  # needs Gazebo

    return GazeboPhysics(robot, parameters.physics_step)
