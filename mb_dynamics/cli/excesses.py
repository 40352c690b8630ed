"""Warnings of where a motion passes the limits of its robot's joints."""

from collections.abc import Sequence

import numpy as np

from mb_dynamics.cli.output import warn
from mb_dynamics.core.arrays import Floats
from mb_dynamics.dynamics.passive_joints import PassiveJoints
from mb_dynamics.dynamics.set_points import ActuatorMotion
from mb_dynamics.solver.robot import Robot


class Excesses:
    """Keeps the worst excess over each limit of each joint."""

    def __init__(self, robot: Robot, coordinates: Sequence[str]) -> None:
        self._passive = PassiveJoints(robot, coordinates)
        self._limits = {name: robot.limits[name] for name in robot.actuators} | self._passive.limits
        self._worst: dict[tuple[str, str], tuple[float, str]] = {}

    def watch(self, times: Floats, x: Floats, v: Floats, motion: ActuatorMotion) -> None:
        passive = self._passive.along(x, v)
        positions, velocities, efforts = (
            np.hstack(parts).T
            for parts in zip((*motion[:2], motion.efforts), (*passive, 0 * passive[0]), strict=True)
        )
        for index, (name, limits) in enumerate(self._limits.items()):
            for what, values, lower, upper in (
                ("position", positions[index], limits.lower, limits.upper),
                ("velocity", velocities[index], -limits.velocity, limits.velocity),
                ("effort", efforts[index], -limits.effort, limits.effort),
            ):
                excess = np.fmax(np.fmax(values - upper, lower - values), 0.0)
                row = excess.argmax()
                if excess[row] > self._worst.get((name, what), (0.0, ""))[0]:
                    limit = upper if values[row] > upper else lower
                    message = (
                        f"the {what} of '{name}' reaches {values[row]:.4g} at t={times[row]:g}, "
                        f"beyond its limit of {limit:.4g}"
                    )
                    self._worst[name, what] = excess[row], message

    def report(self) -> None:
        for _, message in self._worst.values():
            warn(message)
