"""One branch of the constraint manifold through a change point (bifurcation).

Where two branches cross, the constraint Jacobian G loses rank. Near that point the loop equations
amplify rounding without bound, and cannot tell the branches apart. Each branch is smooth, however.
So it is solved at regular configurations (nodes) on both sides, and interpolated between them.

Positions and displacements here are dimensionless, in units of `System.joint_scale`.
"""

from __future__ import annotations

from statistics import median
from typing import NamedTuple

import numpy as np

from mb_dynamics.core.arrays import Floats
from mb_dynamics.model.spatial import unit
from mb_dynamics.solver.freedoms import SINGULAR
from mb_dynamics.solver.inverse import constraint_biases
from mb_dynamics.solver.manifold import close_loops
from mb_dynamics.solver.robot import Robot
from mb_dynamics.solver.system import CLOSED, Configuration, System

# The node spacings to try. Wider ones amplify rounding less, but need a less curved branch.
_SPACINGS = (0.02, 0.01, 0.005, 0.0025)
_NODES = np.array([-6.0, -5, -4, -3, -2, -1, 1, 2, 3, 4, 5, 6])
_MIN_NODES = 9
# In spacings: the largest distance of a change point from the start, and from a requested point.
_NEAR, _RANGE = 2.0, 4.5
_CHECK_POINTS = (-2.5, 0.0, 0.5, 2.5)
# A node on another branch is much farther than this from the curve through the other nodes.
_MAX_DEVIATION = 1e-7
# The most that a node may amplify rounding, relative to the median. One crossing causes 3.5.
_MAX_GAIN = 8.0
_DELTA = 1e-6


class BranchPoint(NamedTuple):
    """A point of a branch, with derivatives by the branch's own coordinates."""

    positions: Floats
    tangents: Floats  # (joints, mobility)
    #: The joint accelerations when the accelerations of those coordinates are zero.
    bias: Floats


class _BranchSample(NamedTuple):
    configuration: Configuration
    positions: Floats
    tangents: Floats
    #: A generalized inverse of G, which takes residuals to joint displacements.
    inverse: Floats


def is_singular(configuration: Configuration, rank: int) -> bool:
    return configuration.least_singular_value(rank) < SINGULAR


def steps_to_singularities(configuration: Configuration, rank: int) -> list[Floats]:
    """Return the first-order steps that make each small singular value zero, shortest first."""
    left, values, right = np.linalg.svd(configuration.jacobian, full_matrices=False)
    steps = []
    for row in range(max(0, rank - 6), rank):
        gradient = left[:, row] @ jacobian_derivative(configuration, right[row])
        gradient -= right[:rank].T @ (right[:rank] @ gradient)
        step = -values[row] * gradient
        steps.append(step / (gradient @ gradient) if gradient.any() else step + np.inf)
    return sorted(steps, key=np.linalg.norm)


def acceleration_rounding(configuration: Configuration, rank: int) -> float:
    """Estimate the rounding error of the loops' accelerations, at unit joint rates."""
    if (least := configuration.least_singular_value(rank)) < SINGULAR:
        return np.inf
    nearest = steps_to_singularities(configuration, rank)[0]
    return float(np.finfo(float).eps / (least * (nearest @ nearest)))


def jacobian_derivative(configuration: Configuration, direction: Floats) -> Floats:
    before, after = (configuration.stepped(h * direction).jacobian for h in (-_DELTA, _DELTA))
    return np.asarray((after - before) / (2 * _DELTA))


def branch_near(robot: Robot, configuration: Configuration, heading: Floats) -> Branch | None:
    """Return the branch of `configuration`, or None if no change point is close by.

    At the change point itself, take the branch nearest to `heading`, or else the one towards home.
    """
    rank = robot.freedoms.rank
    if not is_singular(configuration, rank):
        return Branch.through(configuration, rank)
    _, values, right = np.linalg.svd(configuration.jacobian)
    free = right[int((values > SINGULAR).sum()) :]
    regular = robot.freedoms.configuration.positions
    for step in (heading, configuration.step_to(robot.home), configuration.step_to(regular)):
        if np.linalg.norm(free @ step) > 1e-9:
            nearby = close_loops(configuration.stepped(_SPACINGS[1] * unit(free.T @ (free @ step))))
            if nearby.is_closed and not is_singular(nearby, rank):
                return Branch.through(nearby, rank)
    return None


class Branch:
    """A branch with coordinates `tangent`ᵀ q. Its nodes lie in the direction `across`."""

    @staticmethod
    def through(start: Configuration, rank: int) -> Branch | None:
        """Return the branch from a regular `start` through a nearby singularity, if it has one."""
        steps = steps_to_singularities(start, rank)
        for spacing in _SPACINGS:
            if not _within(steps, _NEAR * spacing):
                break
            if (branch := Branch(start, rank, steps, spacing))._solve_nodes(start):
                return branch
        return None

    def __init__(
        self, start: Configuration, rank: int, steps: list[Floats], spacing: float
    ) -> None:
        self.system: System = start.system
        self.rank, self.spacing = rank, spacing
        self.normal, self.tangent = np.split(np.linalg.svd(start.jacobian)[2].T, [rank], axis=1)
        near = _within(steps, _NEAR * spacing)
        directions, distances = [unit(step) for step in near], np.linalg.norm(near, axis=1)
        to_all = np.linalg.lstsq(directions, distances, rcond=0.3)[0]
        self.center = start.positions / self.system.joint_scale + to_all
        # Cross every nearby singularity: nodes that ran along one could slip to its other branch.
        self.across = _across_all(_within(steps, (_NEAR + _RANGE + 1) * spacing))
        self._nodes: dict[int, _BranchSample] = {}

    def offsets(self, positions: Floats) -> tuple[float, float]:
        """Return the distances from `center` across and along the singularity, in spacings."""
        step = self.tangent.T @ (positions - self.center) / self.spacing
        across = float(step @ self.tangent.T @ self.across)
        return across, float(np.linalg.norm(step - across * self.tangent.T @ self.across))

    def at(self, positions: Floats, velocities: Floats | None = None) -> BranchPoint | None:
        """Return the point with the same coordinates as `positions`; None if out of range."""
        across, along = self.offsets(positions)
        if abs(across) > _RANGE or along > _RANGE:
            return None
        targets = positions + np.outer(_NODES - across, self.spacing * self.across)
        if not (nodes := self._nodes_at(targets)):
            return None
        self._nodes, found = nodes, list(nodes.values())
        weights = _interpolation_weights(_NODES[list(nodes)], across)
        biases = np.zeros((len(found), len(positions)))
        if velocities is not None:
            for bias, node in zip(biases, found, strict=True):
                rates = node.tangents @ (self.tangent.T @ velocities) * self.system.joint_scale
                bias[:] = -node.inverse @ constraint_biases(node.configuration, rates)
        return BranchPoint(
            self.center + weights @ [node.positions - self.center for node in found],
            np.tensordot(weights, [node.tangents for node in found], 1),
            weights @ biases,
        )

    def configuration(self, positions: Floats) -> Configuration:
        return self.system.at(positions * self.system.joint_scale)

    def node_past_center(self) -> Configuration:
        """Return the node just past the change point, as placed by the last call of `at`."""
        return self._nodes[min(self._nodes, key=lambda index: abs(_NODES[index] - 1))].configuration

    def recentered(self, positions: Floats) -> Branch | None:
        """Return this branch recentred at `positions`, if a change point is still close by."""
        shifts = np.outer((-0.6, -0.3, 0.0, 0.3, 0.6), self.spacing * self.across)
        points = filter(None, map(self.at, positions + shifts))
        starts = [self.configuration(point.positions) for point in points]
        start = max(starts, key=lambda start: start.least_singular_value(self.rank), default=None)
        return Branch.through(start, self.rank) if start else None

    def _solve_nodes(self, start: Configuration) -> bool:
        """Solve the nodes by continuation. Return whether the loops also close between them."""
        first = start.positions / self.system.joint_scale
        offset, _ = self.offsets(first)
        known, solved = {offset: first}, {}
        for index in np.argsort(np.abs(_NODES - offset)).tolist():
            abscissa = _NODES[index]
            guess = first + (abscissa - offset) * self.spacing * self.across
            if len(known) > 2:
                nearest = sorted(known, key=lambda other: abs(other - abscissa))[:3]
                weights = _interpolation_weights(np.array(nearest), abscissa)
                guess = first + weights @ [known[other] - first for other in nearest]
            if node := self._solve_node(guess):
                solved[index] = node
                known |= {abscissa: node.positions} if abs(abscissa - offset) > 0.1 else {}
        self._nodes = _well_conditioned(solved)
        points = (self.at(first + (s - offset) * self.spacing * self.across) for s in _CHECK_POINTS)
        return all(p and self.configuration(p.positions).residual_norm < CLOSED for p in points)

    def _nodes_at(self, targets: Floats) -> dict[int, _BranchSample]:
        """Move the nodes to `targets`. Return none unless enough are found, all on one branch."""
        moved = {index: self._moved(node, targets[index]) for index, node in self._nodes.items()}
        nodes = {index: node for index, node in moved.items() if node}
        if len(nodes) < _MIN_NODES:
            return {}
        abscissae = _NODES[list(nodes)]
        offsets = np.array([node.positions - self.center for node in nodes.values()])
        middle = len(abscissae) // 2
        weights = _interpolation_weights(np.delete(abscissae, middle), abscissae[middle])
        if np.abs(weights @ np.delete(offsets, middle, 0) - offsets[middle]).max() > _MAX_DEVIATION:
            return {}
        for index in set(range(len(_NODES))) - set(nodes):
            guess = self.center + _interpolation_weights(abscissae, _NODES[index]) @ offsets
            nodes |= {index: node} if (node := self._solve_node(guess)) else {}
        return _well_conditioned(nodes)

    def _moved(self, node: _BranchSample, target: Floats) -> _BranchSample | None:
        step = self.tangent.T @ (target - node.positions)
        if np.abs(step).max() < 1e-15 * (4 + np.abs(target).max()):
            return node
        return self._solve_node(node.positions + node.tangents @ step)

    def _solve_node(self, positions: Floats) -> _BranchSample | None:
        """Solve a node by Newton's method at fixed coordinates, plus one step after convergence."""
        last = np.inf
        for _ in range(12):
            configuration = self.configuration(positions)
            inverse = self.normal @ np.linalg.pinv(configuration.jacobian @ self.normal)
            if last < 1e-9:
                tangents = self.tangent - inverse @ (configuration.jacobian @ self.tangent)
                node = _BranchSample(configuration, positions, tangents, inverse)
                return node if configuration.is_closed else None
            step = inverse @ configuration.residual
            positions, last = positions - step, np.abs(step).max()
            if not last < self.spacing:
                break
        return None


def _within(steps: list[Floats], distance: float) -> list[Floats]:
    return [step for step in steps if np.linalg.norm(step) <= distance]


def _across_all(steps: list[Floats]) -> Floats:
    """Return a unit vector with a large component along each step, of either sign."""
    total = np.zeros_like(steps[0])
    for direction in map(unit, steps):
        total += np.copysign(1, direction @ total) * direction
    return unit(total)


def _well_conditioned(nodes: dict[int, _BranchSample]) -> dict[int, _BranchSample]:
    """Drop the nodes that lie close to another singularity, such as a second loop's."""
    gains = {index: np.abs(node.inverse).max() for index, node in nodes.items()}
    limit = _MAX_GAIN * median(gains.values()) if gains else 0.0
    return {index: nodes[index] for index in sorted(nodes) if gains[index] < limit}


def _interpolation_weights(nodes: Floats, abscissa: float) -> Floats:
    """Return the Lagrange basis polynomials of `nodes`, evaluated at `abscissa`."""
    is_own = np.eye(len(nodes), dtype=bool)
    factors = (abscissa - nodes) / np.where(is_own, 1.0, nodes[:, None] - nodes)
    return np.asarray(np.where(is_own, 1.0, factors).prod(axis=1))
