"""Simulated drives, with their servo loops, heartbeat and brakes. Times are in nanoseconds."""

from collections import deque
from collections.abc import Callable
from dataclasses import replace
from math import inf

import numpy as np

from mb_dynamics.core.arrays import Floats
from mb_dynamics.core.errors import MechanismError
from mb_dynamics.core.parameters import for_each
from mb_dynamics.dynamics.gains import critically_damped_gains
from mb_dynamics.model.limits import saturate
from mb_dynamics.ros.simulator.parameters import SimulatorParameters
from mb_dynamics.solver.robot import Robot
from mb_dynamics.trajectory.spline import SECOND

#: ω T, the default loops' natural frequency times their period. They are unstable from about 1, so
#: the inertia may fall to a fifth of its value at home. A slider-crank's falls to a quarter.
_FREQUENCY_PER_RATE = 0.2
#: In rad/s. With this bound, a finer physics step such as Gazebo's simulates the same drive.
_HIGHEST_FREQUENCY = 200.0
#: ω times the default integral time. It is stable up to about 20 times the inertia at home.
_INTEGRAL_TIME = 10.0
#: A longer interval between two commands is treated as this long.
_LONGEST_CYCLE = SECOND // 10
#: A heartbeat that comes with each state may be late by a step or two.
_MIN_TIMEOUT_STEPS = 3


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
        effort: Floats = np.minimum(np.maximum(unclipped, self._limits[0]), self._limits[1])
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


class Drives:
    """All drives of a robot. Their own loops run at least once every `period` seconds.

    All messages between two steps count as simultaneous, since topics have no common order.
    """

    def __init__(self, robot: Robot, parameters: SimulatorParameters, period: float) -> None:
        #: What the drives follow, named as in a JointState: "effort", "position" or "velocity".
        self.quantity = "effort" if parameters.drive_mode == "torque" else parameters.drive_mode
        self.has_power = True
        self._delay = round(parameters.command_delay * SECOND)
        self._timeout = max(
            round(parameters.enable_timeout * SECOND),
            _MIN_TIMEOUT_STEPS * round(parameters.step * SECOND),
        )
        self._command_timeout = round(parameters.command_timeout * SECOND) or inf
        described = [robot.limits[name].effort for name in robot.actuators]
        limits = for_each(robot.actuators, "effort_limit", parameters.effort_limit or described)
        upper, self._zero = np.where(limits > 0, limits, inf), np.zeros_like(limits)
        pairs = zip(robot.actuators, upper, strict=True)
        #: The least and the greatest effort of each drive.
        self._limits = (
            np.array([replace(robot.limits[n], effort=e).effort_range for n, e in pairs])
            .reshape(-1, 2)
            .T
        )
        servo = {"position": PositionServo, "velocity": VelocityServo}.get(self.quantity)
        self.servo = servo(robot, parameters, period, self._limits) if servo else None
        self._clipped, self._motor_limits = 0, robot.joint_limits.motor_limits
        self.reset()

    def reset(self) -> None:
        """Forget the commands and the heartbeat. The power stays as it is."""
        self._is_permitted, self._was_stopped, self._deadline = True, False, inf
        self._command_deadline: float = inf
        #: By quantity, the commands that came since the last step began.
        self._incoming: dict[str, Floats] = {}
        self._clear_commands()

    @property
    def enabled(self) -> bool:
        """Whether they have power and the heartbeat enables them, with or without a command."""
        return self.has_power and self._is_permitted

    @property
    def braked(self) -> bool:
        return not (self.has_power and self._is_permitted and self.quantity in self._active)

    @property
    def saturated(self) -> int:
        """How many efforts were clipped: commanded ones, or those of the drives' own loops."""
        return self._clipped + (self.servo.saturated if self.servo else 0)

    def take_heartbeat(self, enable: bool, now: int) -> None:
        if self._is_permitted and not enable:
            self._clear_commands()
            self._was_stopped = True
        self._is_permitted, self._deadline = enable, now + self._timeout

    def check_timeout(self, now: int) -> None:
        """Treat a missing heartbeat as one that is false, and drop commands that have expired."""
        if now > self._deadline:
            self.take_heartbeat(False, now)
        if now >= self._command_deadline:
            self._clear_commands()

    def command(self, values: Floats, quantity: str = "effort") -> None:
        """Apply these values after the delay. With a servo, efforts are added to its output."""
        self._incoming[quantity] = values if self.servo else self._saturated(values)

    def _saturated(self, wanted: Floats) -> Floats:
        lower, upper = self._limits
        if not self._motor_limits.size and ((lower <= wanted) & (wanted <= upper)).all():
            return wanted
        efforts = wanted.copy()
        saturate(efforts, self._limits, self._motor_limits)
        self._clipped += bool((efforts != wanted).any())
        return efforts

    def latest(self, quantity: str) -> Floats | None:
        """Return the last command, which may still be delayed, or None after a stop."""
        known = (
            self._incoming,
            *(commands for _, commands in reversed(self._delayed)),
            self._active,
        )
        return next((commands[quantity] for commands in known if quantity in commands), None)

    def begin_step(self, now: int) -> None:
        # Commands that arrived together with a stop count only if the stop has been lifted.
        if self._was_stopped and not self._is_permitted:
            self._incoming = {}
        self._was_stopped = False
        if self._incoming:
            self._delayed.append((now + self._delay, self._incoming))
            self._incoming, self._command_deadline = {}, now + self._command_timeout

    def take_due(self, now: int, until: int) -> int:
        """Activate the commands that are due. Return when the next are, but at most `until`."""
        delayed = self._delayed
        if delayed and delayed[0][0] == now:
            commands = delayed.popleft()[1]
            self._active.update(commands)
            if self.servo and self.quantity in commands:
                self.servo.set_target(commands[self.quantity], now)
        return min(until, delayed[0][0]) if delayed else until

    def effort(self, state: Callable[[], tuple[Floats, Floats]], now: int, until: int) -> Floats:
        """Return the efforts for this interval. `state` gives the positions and velocities."""
        if self.braked:
            if self.servo:
                self.servo.release()
            return self._zero
        effort = self._active.get("effort", self._zero)
        if not self.servo:
            return effort
        return self._saturated(self.servo.effort(*state(), effort, now, until))

    def _clear_commands(self) -> None:
        self._delayed: deque[tuple[int, dict[str, Floats]]] = deque()
        self._active: dict[str, Floats] = {}
        if self.servo:
            self.servo.reset()
