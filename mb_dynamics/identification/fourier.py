"""Finite Fourier series `x = center + Σ aₖ cos(ωₖ t) + bₖ sin(ωₖ t)`, scaled up to the limits."""

from itertools import compress
from math import inf
from typing import NamedTuple

import numpy as np

from mb_dynamics.core.arrays import Floats
from mb_dynamics.core.errors import UnreachableError, listing
from mb_dynamics.dynamics.effort_facets import Facets, effort_facets
from mb_dynamics.identification.feasible_region import FeasibleRegion
from mb_dynamics.identification.force_distribution import JointMotion
from mb_dynamics.identification.regressor import Regressor
from mb_dynamics.solver.robot import Robot

HIGHEST_FREQUENCY = 3.0  # Hz; friction and the loops add overtones, which must not excite vibration
_HARMONICS, _FEWEST_HARMONICS = 10, 4
_SAMPLES_PER_SHORTEST_PERIOD = 10
_UNLIMITED_SPEED = 4.0  # radians or robot sizes per second, for an actuator without a limit
_TRIES = 12


class PeriodicMotion(NamedTuple):
    coefficients: Floats  # a and b, as (2, harmonics, coordinates)
    matrix: Floats  # the regressor at evenly spaced times of one period
    efforts: Floats  # at the same times


class FourierSeries:
    """The series that start at the region's centre with zero velocity and acceleration."""

    def __init__(
        self, region: FeasibleRegion, regressor: Regressor, period: float, fraction: float
    ) -> None:
        self.region, self._regressor, self._period = region, regressor, period
        highest = max(HIGHEST_FREQUENCY * period, _FEWEST_HARMONICS)
        self._orders = np.unique(np.round(np.geomspace(1, highest, _HARMONICS)))
        self._frequencies = 2 * np.pi / period * self._orders
        self.samples = int(_SAMPLES_PER_SHORTEST_PERIOD * self._orders[-1])
        self._shape = 2, len(self._orders), len(region.center)

        robot, limits = regressor.robot, regressor.robot.joint_limits
        count, self._limited = len(robot.actuators), limits.joints
        self._speeds = fraction * limits.velocity
        fallback = fraction * _UNLIMITED_SPEED * robot.system.joint_scale[robot.mechanism.actuated]
        np.copyto(self._speeds[:count], fallback, where=limits.velocity[:count] == inf)
        _, at_center = self._sample(np.zeros(self._shape), 1)
        self._holding = self._effort_usage(at_center, regressor(at_center)[0] @ regressor.described)
        self._headroom = fraction * (1 - self._holding)
        if self._holding.max() >= 1:
            normal = _facets(robot, at_center).normals[0, self._holding.argmax()]
            weak = listing(f"'{name}'" for name in compress(robot.actuators, normal))
            raise UnreachableError(f"{weak} cannot hold the robot within the effort limits")

    def random(self, random: np.random.Generator, slope: float) -> Floats:
        """Draw coefficients whose amplitudes fall as frequency^-slope."""
        sizes = self._orders[:, None] ** -slope
        coefficients = random.normal(size=self._shape) * sizes
        # Starting at rest requires Σ k² aₖ = 0 and Σ k bₖ = 0.
        for part, order in zip(coefficients, (2, 1), strict=True):
            effect = self._orders[:, None] ** order
            part -= sizes**2 * effect * (effect * part).sum(axis=0) / ((sizes * effect) ** 2).sum()
        # With Σ aₖ = 0 as well, the motion starts at its mean.
        cosines, squares = coefficients[0], self._orders[:2] ** 2
        cosines[:2] -= np.outer([squares[1], -squares[0]] / np.diff(squares), cosines.sum(axis=0))
        coefficients /= np.linalg.norm(coefficients, axis=(0, 1))
        return np.asarray(coefficients * self.region.half_range / 2)

    def at(self, coefficients: Floats, times: Floats) -> tuple[Floats, Floats, Floats]:
        """Return positions, velocities and accelerations."""
        phases = np.outer(times % self._period, self._frequencies)
        # Subtracting 1 changes nothing, as the sums above vanish, but makes the start exact.
        cosines, sines, omega = np.cos(phases) - 1, np.sin(phases), self._frequencies
        a, b = coefficients
        return (
            self.region.center + cosines @ a + sines @ b,
            (cosines * omega) @ b - (sines * omega) @ a,
            -(cosines * omega**2) @ a - (sines * omega**2) @ b,
        )

    def largest(
        self, coefficients: Floats, samples: int, slack: float = 0.05
    ) -> PeriodicMotion | None:
        """Scale `coefficients` until the sampled motion is within `slack` of a limit."""
        found, feasible, infeasible, scale = None, 0.0, inf, 1.0
        for _ in range(_TRIES):
            motion, used = self._evaluate(scale * coefficients, samples)
            if used <= 1:
                found, feasible = motion, scale
            else:
                infeasible = scale
            if 1 - slack <= used <= 1 or infeasible < (1 + slack) * feasible:
                break
            scale *= (1 - slack / 2) / used
            if not feasible < scale < infeasible:
                scale = (feasible + infeasible) / 2
        return found

    def cut_off_singularities(self, coefficients: Floats, samples: int) -> bool:
        """Cut the nearly singular samples off the region, and return whether there were any."""
        return self.region.cut_off_singularities(*self._sample(coefficients, samples))

    def _sample(self, coefficients: Floats, samples: int) -> tuple[Floats, JointMotion]:
        x, v, a = self.at(coefficients, np.arange(samples) * self._period / samples)
        return x, self.region.solver.from_home(x, v, a)

    def _evaluate(self, coefficients: Floats, samples: int) -> tuple[PeriodicMotion, float]:
        """Return the motion, and the largest fraction of any limit that it uses."""
        x, joints = self._sample(coefficients, samples)
        matrix, _ = self._regressor(joints)
        efforts = matrix @ self._regressor.described
        return PeriodicMotion(coefficients, matrix, efforts), max(
            self.region.usage(x, joints),
            (np.abs(joints.velocities[:, self._limited]) / self._speeds).max(initial=0.0),
            ((self._effort_usage(joints, efforts) - self._holding) / self._headroom).max(
                initial=0.0
            ),
        )

    def _effort_usage(self, joints: JointMotion, efforts: Floats) -> Floats:
        facets = _facets(self._regressor.robot, joints)
        velocities = joints.velocities[:, self._regressor.robot.mechanism.actuated]
        return facets.usage(facets.of(efforts, velocities))


def _facets(robot: Robot, joints: JointMotion) -> Facets:
    # The distribution of the actuators' own efforts has the same range as J.
    return effort_facets(robot, joints.distribution[:, :, robot.mechanism.actuated])
