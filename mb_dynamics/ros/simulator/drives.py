"""Simulated drives: from commands, power and a heartbeat to efforts and brakes."""

from collections import deque
from collections.abc import Callable
from math import inf

import numpy as np

from mb_dynamics.core.arrays import Floats
from mb_dynamics.core.parameters import for_each
from mb_dynamics.ros.simulator.parameters import SimulatorParameters
from mb_dynamics.ros.simulator.servo import PositionServo, VelocityServo
from mb_dynamics.solver.robot import Robot
from mb_dynamics.trajectory.spline import SECOND

_SERVOS = {"position": PositionServo, "velocity": VelocityServo}
#: A heartbeat that comes with each state may be late by a step or two.
_MIN_TIMEOUT_STEPS = 3


class Drives:
    """Times are in nanoseconds. A drive's own loops run at least once every `period` seconds.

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
        described = [robot.limits[name].effort for name in robot.actuators]
        limits = for_each(robot.actuators, "effort_limit", parameters.effort_limit or described)
        self._limits, self._zero = np.where(limits > 0, limits, inf), np.zeros_like(limits)
        servo = _SERVOS.get(self.quantity)
        self.servo = servo(robot, parameters, period, self._limits) if servo else None
        self._clipped = 0
        self.reset()

    def reset(self) -> None:
        """Forget the commands and the heartbeat. The power stays as it is."""
        self._is_permitted, self._was_stopped, self._deadline = True, False, inf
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
        return self.servo.saturated if self.servo else self._clipped

    def take_heartbeat(self, enable: bool, now: int) -> None:
        if self._is_permitted and not enable:
            self._clear_commands()
            self._was_stopped = True
        self._is_permitted, self._deadline = enable, now + self._timeout

    def check_timeout(self, now: int) -> None:
        """Treat a missing heartbeat as one that is false."""
        if now > self._deadline:
            self.take_heartbeat(False, now)

    def command(self, values: Floats, quantity: str = "effort") -> None:
        """Apply these values after the delay. With a servo, efforts are added to its output."""
        if not self.servo and (np.abs(values) > self._limits).any():
            values = np.clip(values, -self._limits, self._limits)
            self._clipped += 1
        self._incoming[quantity] = values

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
            self._incoming = {}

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
        return self.servo.effort(*state(), effort, now, until) if self.servo else effort

    def _clear_commands(self) -> None:
        self._delayed: deque[tuple[int, dict[str, Floats]]] = deque()
        self._active: dict[str, Floats] = {}
        if self.servo:
            self.servo.reset()
