"""Periodic motions that are as large as a robot's room and a share of its limits allow."""

from math import inf
from typing import NamedTuple

import numpy as np

from mb_dynamics.core.arrays import Floats
from mb_dynamics.core.errors import UnreachableError
from mb_dynamics.identification.feasible_region import Room
from mb_dynamics.identification.linkage import JointMotion
from mb_dynamics.identification.regressor import Regressor

# In hertz. Friction and the closed loops add overtones, and a real robot must still be rigid.
HIGHEST_FREQUENCY = 3.0
_HARMONICS, _FEWEST_HARMONICS = 10, 4
_SAMPLES_PER_SHORTEST_WAVE = 10
# In radians or the robot's size per second, for an actuator that has no velocity limit.
_UNLIMITED_SPEED = 4.0
_TRIES = 12


class Wave(NamedTuple):
    #: (2, harmonics, coordinates): of the cosines and the sines.
    coefficients: Floats
    #: At instants spread over a period: the regressor, and the efforts.
    matrix: Floats
    efforts: Floats


class Waves:
    """Fourier series that set out from the room's centre, with no velocity and no acceleration."""

    def __init__(self, room: Room, regressor: Regressor, period: float, share: float) -> None:
        self.room, self._regressor, self._period = room, regressor, period
        highest = max(HIGHEST_FREQUENCY * period, _FEWEST_HARMONICS)
        self._orders = np.unique(np.round(np.geomspace(1, highest, _HARMONICS)))
        self._rates = 2 * np.pi / period * self._orders
        self.samples = int(_SAMPLES_PER_SHORTEST_WAVE * self._orders[-1])

        robot, limits = regressor.robot, regressor.robot.joint_limits
        count, self._limited = len(robot.actuators), limits.joints
        self._speeds = share * limits.velocity
        fallback = share * _UNLIMITED_SPEED * robot.system.joint_scale[robot.mechanism.actuated]
        np.copyto(self._speeds[:count], fallback, where=limits.velocity[:count] == inf)
        self._holding = self._along(np.zeros(self.shape), 1)[2].efforts[0]
        self._spare = share * (limits.effort[:count] - np.abs(self._holding))
        for name, spare in zip(robot.actuators, self._spare, strict=True):
            if spare <= 0:
                raise UnreachableError(f"'{name}' cannot hold the robot within its effort limit")

    @property
    def shape(self) -> tuple[int, int, int]:
        return 2, len(self._orders), len(self.room.center)

    def random(self, random: np.random.Generator, slope: float) -> Floats:
        """Coefficients that fall as this power of the frequency."""
        sizes = self._orders[:, None] ** -slope
        coefficients = random.normal(size=self.shape) * sizes
        # The cosines must cancel in the acceleration at the start, and the sines in the velocity.
        for part, order in zip(coefficients, (2, 1), strict=True):
            effect = self._orders[:, None] ** order
            part -= sizes**2 * effect * (effect * part).sum(axis=0) / ((sizes * effect) ** 2).sum()
        # So must the cosines in the mean, lest the motion keep to one side of the centre.
        cosines, squares = coefficients[0], self._orders[:2] ** 2
        cosines[:2] -= np.outer([squares[1], -squares[0]] / np.diff(squares), cosines.sum(axis=0))
        return np.asarray(
            coefficients / np.linalg.norm(coefficients, axis=(0, 1)) * self.room.spread / 2
        )

    def at(self, coefficients: Floats, times: Floats) -> tuple[Floats, Floats, Floats]:
        """Positions, velocities and accelerations."""
        phases = np.outer(times % self._period, self._rates)
        # Less 1, which changes nothing but that the start is exact.
        cosines, sines, rates = np.cos(phases) - 1, np.sin(phases), self._rates
        a, b = coefficients
        return (
            self.room.center + cosines @ a + sines @ b,
            (cosines * rates) @ b - (sines * rates) @ a,
            -(cosines * rates**2) @ a - (sines * rates**2) @ b,
        )

    def joints(self, x: Floats, v: Floats, a: Floats) -> JointMotion:
        self.room.linkage.go_home()
        return self.room.linkage.along(x, v, a)

    def largest(self, coefficients: Floats, samples: int, slack: float = 0.05) -> Wave | None:
        """The multiple of `coefficients` that all but reaches a limit, at so many instants."""
        found, fitting, excessive, scale = None, 0.0, inf, 1.0
        for _ in range(_TRIES):
            used = self._share_used(*(trial := self._along(scale * coefficients, samples)))
            if used <= 1:
                found, fitting = trial[2], scale
            else:
                excessive = scale
            if 1 - slack <= used <= 1 or excessive < (1 + slack) * fitting:
                break
            scale *= (1 - slack / 2) / used
            if not fitting < scale < excessive:
                scale = (fitting + excessive) / 2
        return found

    def wall_off_singularities(self, coefficients: Floats, samples: int) -> bool:
        """As the room's, at so many instants."""
        x, v, a = self._over_a_period(coefficients, samples)
        return self.room.wall_off_singularities(x, self.joints(x, v, a))

    def _over_a_period(self, coefficients: Floats, samples: int) -> tuple[Floats, Floats, Floats]:
        return self.at(coefficients, np.arange(samples) * self._period / samples)

    def _along(self, coefficients: Floats, samples: int) -> tuple[Floats, JointMotion, Wave]:
        x, v, a = self._over_a_period(coefficients, samples)
        joints = self.joints(x, v, a)
        matrix, _ = self._regressor(joints)
        return x, joints, Wave(coefficients, matrix, matrix @ self._regressor.described)

    def _share_used(self, x: Floats, joints: JointMotion, wave: Wave) -> float:
        return max(
            self.room.share_used(x, joints),
            (np.abs(joints.velocities[:, self._limited]) / self._speeds).max(initial=0.0),
            ((np.abs(wave.efforts) - np.abs(self._holding)) / self._spare).max(initial=0.0),
        )
