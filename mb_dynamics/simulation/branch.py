"""One branch of the closed configurations, through a change point where another crosses it.

There the loop equations lose a rank: near it they amplify rounding without bound, and cannot
tell the branches apart. Each branch itself is smooth. So it is solved at regular configurations on
both sides, and interpolated between them.
"""

from __future__ import annotations

from statistics import median
from typing import NamedTuple

import numpy as np

from mb_dynamics.core.arrays import Floats
from mb_dynamics.model.spatial import unit
from mb_dynamics.solver.freedoms import SINGULAR
from mb_dynamics.solver.inverse import constraint_biases
from mb_dynamics.solver.manifold import close
from mb_dynamics.solver.robot import Robot
from mb_dynamics.solver.system import CLOSED, Configuration, System, singular_values

# Between the nodes, in unit-free travel. Wider ones amplify less, but suit only gentler branches.
_SPACINGS = (0.02, 0.01, 0.005, 0.0025)
_NODES = np.array([-6.0, -5, -4, -3, -2, -1, 1, 2, 3, 4, 5, 6])
_FEWEST_NODES = 9
# In spacings: how near a crossing is at the start, and how far from it a point may be asked for.
_NEAR, _RANGE = 2.0, 4.5
_CHECKED = (-2.5, 0.0, 0.5, 2.5)
# A node that has strayed onto another branch misses the others' curve by far more.
_KINK = 1e-7
# How much more than the median node one may amplify rounding. Next to a lone crossing it is 3.5.
_MOST_GAIN = 8.0
_NUDGE = 1e-6


class Point(NamedTuple):
    """Unit-free, and as functions of the branch's own coordinates."""

    positions: Floats
    tangents: Floats  # (joints, mobility)
    #: The joints' accelerations while those coordinates have none.
    drift: Floats


class _Node(NamedTuple):
    configuration: Configuration
    positions: Floats
    tangents: Floats
    #: From residuals to the change of the joints that causes them.
    inverse: Floats


def rank_of(robot: Robot) -> int:
    return len(robot.joints) - robot.mobility


def weakest_row(configuration: Configuration, rank: int) -> float:
    """The least singular value that the loops should have."""
    return float(singular_values(configuration.jacobian)[:rank].min(initial=np.inf))


def is_singular(configuration: Configuration, rank: int) -> bool:
    return weakest_row(configuration, rank) < SINGULAR


def ways_to_singularities(configuration: Configuration, rank: int) -> list[Floats]:
    """To first order, the unit-free steps on which each weak row would vanish; shortest first."""
    left, values, right = np.linalg.svd(configuration.jacobian, full_matrices=False)
    ways = []
    for row in range(max(0, rank - 6), rank):
        slope = left[:, row] @ jacobian_slope(configuration, right[row])
        slope -= right[:rank].T @ (right[:rank] @ slope)
        ways.append(-values[row] * slope / (slope @ slope) if slope.any() else slope + np.inf)
    return sorted(ways, key=np.linalg.norm)


def jacobian_slope(configuration: Configuration, direction: Floats) -> Floats:
    before, after = (configuration.stepped(way * direction).jacobian for way in (-_NUDGE, _NUDGE))
    return np.asarray((after - before) / (2 * _NUDGE))


def branch_near(robot: Robot, configuration: Configuration, heading: Floats) -> Branch | None:
    """The branch of `configuration`, if it has a change point close by.

    From the change point itself, that is the one nearest the unit-free `heading`, or else home.
    """
    rank = rank_of(robot)
    if not is_singular(configuration, rank):
        return Branch.through(configuration, rank)
    _, values, right = np.linalg.svd(configuration.jacobian)
    free = right[int((values > SINGULAR).sum()) :]
    for way in (
        heading,
        *map(configuration.step_to, (robot.home, robot.freedoms.configuration.positions)),
    ):
        if np.linalg.norm(free @ way) > 1e-9:
            beside = close(configuration.stepped(_SPACINGS[1] * unit(free.T @ (free @ way))))
            if beside.is_closed and not is_singular(beside, rank):
                return Branch.through(beside, rank)
    return None


class Branch:
    """Its coordinates are the joints' travel along `along`; `across` leads over the crossing."""

    @staticmethod
    def through(start: Configuration, rank: int) -> Branch | None:
        """None unless `start`, which is regular, is near a singularity, and leads through it."""
        ways = ways_to_singularities(start, rank)
        for spacing in _SPACINGS:
            if not _within(ways, _NEAR * spacing):
                break
            if (branch := Branch(start, rank, ways, spacing))._solve_nodes(start):
                return branch
        return None

    def __init__(self, start: Configuration, rank: int, ways: list[Floats], spacing: float) -> None:
        self.system: System = start.system
        self.rank, self.spacing = rank, spacing
        self.normal, self.along = np.split(np.linalg.svd(start.jacobian)[2].T, [rank], axis=1)
        near = _within(ways, _NEAR * spacing)
        directions, distances = [unit(way) for way in near], np.linalg.norm(near, axis=1)
        to_all = np.linalg.lstsq(directions, distances, rcond=0.3)[0]
        self.center = start.positions / self.system.joint_scale + to_all
        # A line of nodes that ran along another loop's crossing could slip onto its other branch.
        self.across = _across_all(_within(ways, (_NEAR + _RANGE + 1) * spacing))
        self._nodes: dict[int, _Node] = {}

    def offsets(self, positions: Floats) -> tuple[float, float]:
        """From `center`, in spacings: across the crossing, and along it."""
        way = self.along.T @ (positions - self.center) / self.spacing
        across = float(way @ self.along.T @ self.across)
        return across, float(np.linalg.norm(way - across * self.along.T @ self.across))

    def at(self, positions: Floats, velocities: Floats | None = None) -> Point | None:
        """The point with the coordinates of these unit-free joints; None if they are too far."""
        across, along = self.offsets(positions)
        if abs(across) > _RANGE or along > _RANGE:
            return None
        aims = positions + np.outer(_NODES - across, self.spacing * self.across)
        if not (nodes := self._nodes_at(aims)):
            return None
        self._nodes, found = nodes, list(nodes.values())
        weights = _interpolation_weights(_NODES[list(nodes)], across)
        drifts = np.zeros((len(found), len(positions)))
        if velocities is not None:
            drifts[:] = [self._drift(node, self.along.T @ velocities) for node in found]
        return Point(
            self.center + weights @ [node.positions - self.center for node in found],
            np.tensordot(weights, [node.tangents for node in found], 1),
            weights @ drifts,
        )

    def configuration(self, positions: Floats) -> Configuration:
        return self.system.at(positions * self.system.joint_scale)

    def beside(self) -> Configuration:
        """A regular configuration just past the crossing, level with the point last asked for."""
        return self._nodes[min(self._nodes, key=lambda index: abs(_NODES[index] - 1))].configuration

    def onward(self, positions: Floats) -> Branch | None:
        """The same branch around these unit-free joints, if a crossing is still close by."""
        shifts = np.outer((-0.6, -0.3, 0.0, 0.3, 0.6), self.spacing * self.across)
        starts = [
            self.configuration(point.positions)
            for point in map(self.at, positions + shifts)
            if point
        ]
        start = max(
            starts, key=lambda configuration: weakest_row(configuration, self.rank), default=None
        )
        return Branch.through(start, self.rank) if start else None

    def _solve_nodes(self, start: Configuration) -> bool:
        """Whether they exist, and the loops close between them too."""
        first = start.positions / self.system.joint_scale
        offset, _ = self.offsets(first)
        known, solved = {offset: first}, {}
        for index in np.argsort(np.abs(_NODES - offset)).tolist():
            place = _NODES[index]
            guess = first + (place - offset) * self.spacing * self.across
            if len(known) > 2:
                nearest = sorted(known, key=lambda other: abs(other - place))[:3]
                weights = _interpolation_weights(np.array(nearest), place)
                guess = first + weights @ [known[other] - first for other in nearest]
            if node := self._closed(guess):
                solved[index] = node
                known |= {place: node.positions} if abs(place - offset) > 0.1 else {}
        self._nodes = _firm(solved)
        points = (self.at(first + (s - offset) * self.spacing * self.across) for s in _CHECKED)
        return all(
            point and self.configuration(point.positions).residual_norm < CLOSED for point in points
        )

    def _nodes_at(self, aims: Floats) -> dict[int, _Node]:
        """Empty unless enough are found, and all on one branch."""
        moved = {index: self._moved(node, aims[index]) for index, node in self._nodes.items()}
        nodes = {index: node for index, node in moved.items() if node}
        if len(nodes) < _FEWEST_NODES:
            return {}
        places = _NODES[list(nodes)]
        offsets = np.array([node.positions - self.center for node in nodes.values()])
        middle = len(places) // 2
        weights = _interpolation_weights(np.delete(places, middle), places[middle])
        if np.abs(weights @ np.delete(offsets, middle, 0) - offsets[middle]).max() > _KINK:
            return {}
        for index in set(range(len(_NODES))) - set(nodes):
            guess = self.center + _interpolation_weights(places, _NODES[index]) @ offsets
            nodes |= {index: node} if (node := self._closed(guess)) else {}
        return _firm(nodes)

    def _moved(self, node: _Node, aim: Floats) -> _Node | None:
        way = self.along.T @ (aim - node.positions)
        if np.abs(way).max() < 1e-15 * (4 + np.abs(aim).max()):
            return node
        return self._closed(node.positions + node.tangents @ way)

    def _closed(self, positions: Floats) -> _Node | None:
        """By Newton's method at fixed coordinates, with one more step once it has converged."""
        last = np.inf
        for _ in range(12):
            configuration = self.configuration(positions)
            inverse = self.normal @ np.linalg.pinv(configuration.jacobian @ self.normal)
            if last < 1e-9:
                tangents = self.along - inverse @ (configuration.jacobian @ self.along)
                return (
                    _Node(configuration, positions, tangents, inverse)
                    if configuration.is_closed
                    else None
                )
            step = inverse @ configuration.residual
            positions, last = positions - step, np.abs(step).max()
            if not last < self.spacing:
                break
        return None

    def _drift(self, node: _Node, rates: Floats) -> Floats:
        velocities = node.tangents @ rates * self.system.joint_scale
        return np.asarray(-node.inverse @ constraint_biases(node.configuration, velocities))


def _within(ways: list[Floats], distance: float) -> list[Floats]:
    return [way for way in ways if np.linalg.norm(way) <= distance]


def _across_all(ways: list[Floats]) -> Floats:
    """A direction that has a good part of each of these, forwards or backwards."""
    total = np.zeros_like(ways[0])
    for direction in map(unit, ways):
        total += np.copysign(1, direction @ total) * direction
    return unit(total)


def _firm(nodes: dict[int, _Node]) -> dict[int, _Node]:
    """Without those that lie close to a further singularity, such as another loop's."""
    gains = {index: np.abs(node.inverse).max() for index, node in nodes.items()}
    most = _MOST_GAIN * median(gains.values()) if gains else 0.0
    return {index: nodes[index] for index in sorted(nodes) if gains[index] < most}


def _interpolation_weights(nodes: Floats, place: float) -> Floats:
    """Lagrange's polynomials at `place`."""
    is_own = np.eye(len(nodes), dtype=bool)
    factors = (place - nodes) / np.where(is_own, 1.0, nodes[:, None] - nodes)
    return np.asarray(np.where(is_own, 1.0, factors).prod(axis=1))
