"""The loops that a position or a velocity drive closes itself. Times are in nanoseconds."""

import numpy as np

from mb_dynamics.core.arrays import Floats
from mb_dynamics.core.errors import MechanismError
from mb_dynamics.core.parameters import for_each
from mb_dynamics.ros.simulator.parameters import SimulatorParameters
from mb_dynamics.solver.robot import Robot
from mb_dynamics.trajectory.spline import SECOND
from mb_dynamics.trajectory.tuning import critically_damped_gains

#: ω T, the default loops' natural frequency times their period. They are unstable from about 1, so
#: the inertia may fall to a fifth of its value at home. A slider-crank's falls to a quarter.
_FREQUENCY_PER_RATE = 0.2
#: In rad/s. With this bound, a finer physics step such as Gazebo's simulates the same drive.
_HIGHEST_FREQUENCY = 200.0
#: ω times the default integral time. It is stable up to about 20 times the inertia at home.
_INTEGRAL_TIME = 10.0
#: A longer interval between two commands is treated as this long.
_LONGEST_CYCLE = SECOND // 10


class VelocityServo:
    """A PI velocity loop, which is run at least once in each `period`, in seconds."""

    def __init__(
        self, robot: Robot, parameters: SimulatorParameters, period: float, limits: Floats
    ) -> None:
        self._frequency = min(_FREQUENCY_PER_RATE / period, _HIGHEST_FREQUENCY)
        self._limits = limits
        gains = parameters.drive_velocity_gain or _velocity_gains(robot, self._frequency)
        self._gain = for_each(robot.actuators, "drive_velocity_gain", gains)
        given = parameters.drive_integral_time or (_INTEGRAL_TIME / self._frequency,)
        times = for_each(robot.actuators, "drive_integral_time", given)
        self._integral_gain = self._gain / np.where(times > 0, times, np.inf)
        #: How often the effort was clipped.
        self.saturated = 0
        self.reset()

    def reset(self) -> None:
        self._command = np.zeros_like(self._gain)
        self.release()

    def release(self) -> None:
        """Clear the integral, as a drive does when it is switched off."""
        self._integral = np.zeros_like(self._gain)

    def set_target(self, command: Floats, now: int) -> None:
        self._command = command

    def effort(
        self, positions: Floats, velocities: Floats, offset: Floats, now: int, until: int
    ) -> Floats:
        error = self._velocity_demand(positions, now) - velocities
        unclipped = self._gain * error + self._integral + offset
        effort: Floats = np.minimum(np.maximum(unclipped, -self._limits), self._limits)
        if (excess := unclipped - effort).any():
            self.saturated += 1
            # Anti-windup: the integral does not push further into the limit.
            error[excess * error > 0] = 0.0
        self._integral += self._integral_gain * error * ((until - now) / SECOND)
        return effort

    def _velocity_demand(self, positions: Floats, now: int) -> Floats:
        return self._command


class PositionServo(VelocityServo):
    """A proportional position loop around the velocity loop, with a velocity feedforward.

    The target moves along the line through the last two commands for the time that lay between
    them, and then stays at the last command. It passes that command one `step` before the time is
    over, so that commands which arrive with each step are followed without lag.
    """

    def __init__(
        self, robot: Robot, parameters: SimulatorParameters, period: float, limits: Floats
    ) -> None:
        super().__init__(robot, parameters, period, limits)
        gains = parameters.drive_position_gain or (self._frequency / 2,)
        self._position_gain = for_each(robot.actuators, "drive_position_gain", gains)
        self._step = round(parameters.step * SECOND)
        speeds = np.array([robot.limits[name].velocity for name in robot.actuators])
        self._speeds = np.where(speeds > 0, speeds, np.inf)

    def reset(self) -> None:
        super().reset()
        self._command_time: int | None = None
        self._slope, self._cycle_end = np.zeros_like(self._gain), 0

    def set_target(self, command: Floats, now: int) -> None:
        if self._command_time is not None:
            cycle = min(now - self._command_time, _LONGEST_CYCLE)
            self._slope, self._cycle_end = (command - self._command) * (SECOND / cycle), now + cycle
        self._command, self._command_time = command, now

    def _velocity_demand(self, positions: Floats, now: int) -> Floats:
        slope = self._slope if now < self._cycle_end else 0.0
        target = self._command + slope * ((now + self._step - self._cycle_end) / SECOND)
        # Without the velocity limit, a distant target would be approached too fast to stop.
        correction = self._position_gain * (target - positions)
        demand: Floats = slope + np.minimum(np.maximum(correction, -self._speeds), self._speeds)
        return demand


def _velocity_gains(robot: Robot, frequency: float) -> list[float]:
    try:
        return list(critically_damped_gains(robot, frequency)[1])
    except MechanismError as error:
        raise ValueError(
            f"parameter drive_velocity_gain has no default for this robot, so set it: {error}"
        ) from None
