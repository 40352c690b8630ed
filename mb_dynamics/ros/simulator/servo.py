"""The loops that a position or a velocity drive closes itself. Times are in nanoseconds."""

import numpy as np

from mb_dynamics.core.arrays import Floats
from mb_dynamics.core.errors import MechanismError
from mb_dynamics.core.parameters import for_each
from mb_dynamics.dynamics.gains import critically_damped_gains
from mb_dynamics.ros.simulator.parameters import SimulatorParameters
from mb_dynamics.solver.robot import Robot
from mb_dynamics.trajectory.spline import SECOND

#: The default loops' natural frequency times their period. They are unstable from about 1, so the
#: inertia may fall to a fifth of that at home. A slider-crank's falls to a quarter.
_FREQUENCY_PER_RATE = 0.2
#: In rad/s. So a finer physics step, as in Gazebo, simulates the same drive.
_HIGHEST_FREQUENCY = 200.0
#: The default integral time, times that frequency. It bears about 20 times the inertia at home.
_INTEGRAL_TIME = 10.0
#: Commands that are further apart are no cycle.
_LONGEST_CYCLE = SECOND // 10


class VelocityServo:
    """A PI velocity loop, which is run at least once in each `period`, in seconds."""

    def __init__(
        self, robot: Robot, parameters: SimulatorParameters, period: float, limits: Floats
    ) -> None:
        self._frequency = min(_FREQUENCY_PER_RATE / period, _HIGHEST_FREQUENCY)
        self._limits = limits
        self._gain = for_each(
            robot.actuators,
            "drive_velocity_gain",
            parameters.drive_velocity_gain or _velocity_gains(robot, self._frequency),
        )
        times = for_each(
            robot.actuators,
            "drive_integral_time",
            parameters.drive_integral_time or (_INTEGRAL_TIME / self._frequency,),
        )
        self._integral_gain = self._gain / np.where(times > 0, times, np.inf)
        #: How often the effort was clipped.
        self.saturated = 0
        self.forget()

    def forget(self) -> None:
        self._command = np.zeros_like(self._gain)
        self.release()

    def release(self) -> None:
        """Clear the integral, as a drive does that is switched off."""
        self._integral = np.zeros_like(self._gain)

    def aim(self, command: Floats, now: int) -> None:
        self._command = command

    def effort(
        self, positions: Floats, velocities: Floats, offset: Floats, now: int, until: int
    ) -> Floats:
        error = self._demand(positions, now) - velocities
        wanted = self._gain * error + self._integral + offset
        effort: Floats = np.minimum(np.maximum(wanted, -self._limits), self._limits)
        if (excess := wanted - effort).any():
            self.saturated += 1
            # Anti-windup: the integral does not push further into the limit.
            error[excess * error > 0] = 0.0
        self._integral += self._integral_gain * error * ((until - now) / SECOND)
        return effort

    def _demand(self, positions: Floats, now: int) -> Floats:
        return self._command


class PositionServo(VelocityServo):
    """A proportional position loop around the velocity loop, with a velocity feedforward.

    The target follows the line through the last two commands, for as long as they were apart.
    It passes the last one a `step` before that time is over, so that commands which come with
    each step are followed without lag. Then it stands at the last one.
    """

    def __init__(
        self, robot: Robot, parameters: SimulatorParameters, period: float, limits: Floats
    ) -> None:
        super().__init__(robot, parameters, period, limits)
        self._position_gain = for_each(
            robot.actuators,
            "drive_position_gain",
            parameters.drive_position_gain or (self._frequency / 2,),
        )
        self._step = round(parameters.step * SECOND)
        speeds = np.array([robot.limits[name].velocity for name in robot.actuators])
        self._speeds = np.where(speeds > 0, speeds, np.inf)

    def forget(self) -> None:
        super().forget()
        self._aimed: int | None = None
        self._slope, self._cycle_end = np.zeros_like(self._gain), 0

    def aim(self, command: Floats, now: int) -> None:
        if self._aimed is not None:
            cycle = min(now - self._aimed, _LONGEST_CYCLE)
            self._slope, self._cycle_end = (command - self._command) * (SECOND / cycle), now + cycle
        self._command, self._aimed = command, now

    def _demand(self, positions: Floats, now: int) -> Floats:
        slope = self._slope if now < self._cycle_end else 0.0
        target = self._command + slope * ((now + self._step - self._cycle_end) / SECOND)
        # Else a distant target would be approached too fast to stop there.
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
