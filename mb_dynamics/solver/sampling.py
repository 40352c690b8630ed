"""Samples the motions that a mechanism would have if G had a given, lower rank."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from mb_dynamics.core.arrays import Floats
from mb_dynamics.model.mechanism import Mechanism
from mb_dynamics.solver.system import Configuration, System, singular_values

#: A residual norm or a singular value below the first has no noticeable effect.
EXACT, NOISE = 2e-12, 2e-14
#: The longest step of a joint from one sample to the next.
STEP = 0.25
_STEPS_PER_WALK = 4


class Samples(NamedTuple):
    """Configurations that satisfy the `rank` most independent combinations of constraints."""

    configurations: list[Configuration]
    rank: int

    @staticmethod
    def starting_at(configuration: Configuration, rank: int) -> Samples:
        return Samples([_projected(configuration, rank)], rank)

    @property
    def system(self) -> System:
        return self.configurations[0].system

    @property
    def mobility(self) -> int:
        return self.system.joint_count - self.rank

    @property
    def have_moved(self) -> bool:
        return len(self.configurations) > 1 or not self.mobility

    @property
    def residual(self) -> float:
        worst = max(sample.residual_norm for sample in self.configurations)
        return worst / noise_gain(self.configurations[0])

    def with_walk(self, random: np.random.Generator) -> Samples:
        """Add the steps of a random walk from one of the samples."""
        start = self.configurations[random.integers(len(self.configurations))]
        return Samples(self.configurations + _random_walk(start, self.rank, random), self.rank)

    def moved(self, mechanism: Mechanism, steps: Floats) -> Samples:
        """Return the samples, each after its step, in a slightly different mechanism."""
        system, scale = System(mechanism, oriented=True), self.system.joint_scale
        pairs = zip(self.configurations, steps, strict=True)
        return Samples([system.at(at.positions + step * scale) for at, step in pairs], self.rank)


def noise_gain(configuration: Configuration) -> float:
    """Return the amplification of floating-point errors: 1, or more for a long chain."""
    return max(1.0, float(np.linalg.norm(configuration.jacobian)) / 200)


def _random_walk(
    configuration: Configuration, rank: int, random: np.random.Generator
) -> list[Configuration]:
    """Take a random walk along the motions of this rank, keeping clear of singularities."""
    direction = np.zeros(configuration.system.joint_count)
    values = np.r_[1.0, singular_values(configuration.jacobian), 0.0]
    least, spurious = values[rank : rank + 2]
    clearance, length = max(0.5 * least, (least * spurious) ** 0.5), STEP
    walk: list[Configuration] = []
    for _ in range(3 * _STEPS_PER_WALK * (rank < len(direction))):
        motions = np.linalg.svd(configuration.jacobian)[2][rank:]
        direction = motions.T @ (motions @ (direction + random.normal(0.0, 0.3, len(direction))))
        direction /= np.abs(direction).max()
        predicted = configuration.stepped(direction * length * random.uniform(0.7, 1.0))
        reached = _projected(predicted, rank)
        left, values, _ = np.linalg.svd(reached.jacobian, full_matrices=False)
        is_solved = np.linalg.norm(reached.residual @ left[:, :rank]) < EXACT * noise_gain(reached)
        # A large correction may have ended on another branch.
        is_near = np.abs(predicted.step_to(reached.positions)).max() < 0.3 * length
        if is_solved and is_near and values[:rank].min(initial=1.0) > clearance:
            walk.append(configuration := reached)
            if len(walk) == _STEPS_PER_WALK:
                break
        else:
            direction, length = -direction, 0.7 * length
    return walk


def _projected(configuration: Configuration, rank: int) -> Configuration:
    """Solve the `rank` most independent combinations of constraints by Newton's method."""
    for _ in range(12):
        left, values, right = np.linalg.svd(configuration.jacobian, full_matrices=False)
        step = -(configuration.residual @ left[:, :rank]) / (values[:rank] + NOISE) @ right[:rank]
        longest = np.abs(step).max()
        configuration = configuration.stepped(step / max(1.0, longest / STEP))
        if longest < 1e-13:
            break
    return configuration
