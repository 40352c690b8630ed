"""Finds the grid points that a robot can reach from home by a flood fill.

A step must keep all joints within limits and cross no singularity. The kernel refuses to cross a
type I singularity. At a type II singularity, or a loop singularity that frees the mechanism, the
loop equations with locked actuators lose rank. Any other loop singularity is crossed.
"""

from collections.abc import Iterable
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mb_dynamics.core.arrays import Floats, Integers
from mb_dynamics.core.errors import DescriptionError, SingularityError
from mb_dynamics.kinematics.joint_motion import JointSolver
from mb_dynamics.kinematics.singularities import SingularityMetric
from mb_dynamics.solver.freedoms import SINGULAR
from mb_dynamics.solver.robot import Robot

HOME = -1

# The dimensionless step of the coordinates on the path from home to the grid.
_STEP = 0.1
_MAX_STEPS, _MAX_SEEDS = 100, 200


class ReachedCells(NamedTuple):
    """The grid points that were reached, in the order of the fill."""

    #: Indices into the flattened grid.
    cells: Integers
    #: The cell that each was reached from, or `HOME`.
    parents: Integers
    positions: Floats


class Frontier(NamedTuple):
    """The frontier of the fill: one regular configuration and its kernel state in each row."""

    states: Floats
    positions: Floats
    #: Factors of the locked loop equations A, such that `left @ A @ right` is the identity.
    left: Floats
    right: Floats

    def select(self, rows: Integers | NDArray[np.bool_]) -> "Frontier":
        return Frontier(*(part[rows] for part in self))

    @staticmethod
    def joined(frontiers: Iterable["Frontier"]) -> "Frontier":
        return Frontier(*map(np.concatenate, zip(*frontiers, strict=True)))


class FloodFill:
    def __init__(self, robot: Robot, solver: JointSolver, metric: SingularityMetric) -> None:
        self._kernel, self._limits, self._metric = solver.kernel, robot.joint_limits, metric
        self.home = solver.coordinates.at(robot.home_configuration)
        for joint in np.array(self._limits.joints)[~self._limits.admit(robot.home)][:1]:
            raise DescriptionError(
                f"at home '{robot.joints[joint]}' is at {robot.home[joint]:.6g}, outside its "
                "limits; give <home> positions within them"
            )
        home = robot.home[None]
        state, (equations, count) = self._kernel.new_state()[None], metric.locked_equations(home)
        self.start, is_regular = self._factored(state, home, equations, count)
        if not is_regular.all():
            raise SingularityError(
                "home is a type II singularity: the mechanism can move with its actuators locked, "
                "so its assembly mode is undefined; give <home> positions away from it"
            )

    def over(self, grid: Floats) -> ReachedCells:
        """Fill `grid`, which has the coordinates along its last axis."""
        shape, x = grid.shape[:-1], grid.reshape(-1, grid.shape[-1])
        cells, frontier = self._seeds(x, 2 ** len(shape))
        layers = [ReachedCells(cells, np.full(len(cells), HOME), frontier.positions)]
        is_reached = np.zeros(len(x), dtype=bool)
        is_reached[cells] = True
        while len(cells) and shape:
            fronts = []
            for axis, step in product(range(len(shape)), (1, -1)):
                index = np.unravel_index(cells, shape)[axis] + step
                rows = np.flatnonzero((index >= 0) & (index < shape[axis]))
                targets = cells[rows] + step * int(np.prod(shape[axis + 1 :]))
                rows, targets = rows[~is_reached[targets]], targets[~is_reached[targets]]
                moved, arrived = self.step(frontier.select(rows), x[targets])
                is_reached[targets[arrived]] = True
                layers.append(ReachedCells(targets[arrived], cells[rows[arrived]], moved.positions))
                fronts.append((targets[arrived], *moved))
            cells, *parts = map(np.concatenate, zip(*fronts, strict=True))
            frontier = Frontier(*parts)
        return ReachedCells(*map(np.concatenate, zip(*layers, strict=True)))

    def _seeds(self, x: Floats, corners: int) -> tuple[Integers, Frontier]:
        """Move straight to the cells around home and, if home is off the grid, to random ones."""
        offsets = np.abs((x - self.home) / self._kernel.coordinates.scale)
        cells = np.argsort(np.linalg.norm(offsets, axis=1), kind="stable")[:corners]
        if ((self.home < x.min(axis=0)) | (self.home > x.max(axis=0))).any():
            scattered = np.random.default_rng(0).permutation(len(x))[:_MAX_SEEDS]
            cells = np.union1d(cells, scattered)
        frontier = self.start.select(np.zeros(len(cells), dtype=np.int64))
        steps = 1 + int(min(offsets[cells].max() / _STEP, _MAX_STEPS))
        for remaining in np.linspace(1.0, 0.0, steps + 1)[1:]:
            frontier, arrived = self.step(frontier, x[cells] + remaining * (self.home - x[cells]))
            cells = cells[arrived]
        return cells, frontier

    def step(self, frontier: Frontier, x: Floats) -> tuple[Frontier, Integers]:
        """Move each row to its `x`, overwriting its state. Return those that arrive, and which."""
        zeros = np.zeros_like(x)
        reached = self._kernel.along(frontier.states, x, zeros, zeros, skip_failures=True)
        positions = reached.outputs["positions"]
        rows = np.flatnonzero(self._limits.admit(positions).all(axis=1))
        equations, count = self._metric.locked_equations(positions[rows])
        # The equations lose rank between A₀ and A₁ if A₀⁺ A₁ has a negative eigenvalue. The sign of
        # a determinant would miss two limbs that become singular in the same step.
        ratios = np.linalg.eigvals(frontier.left[rows] @ equations @ frontier.right[rows])
        keeps_rank = (ratios.real > -np.abs(ratios.imag)).all(axis=1)
        rows = rows[keeps_rank]
        states, positions = frontier.states[rows], positions[rows]
        moved, is_regular = self._factored(states, positions, equations[keeps_rank], count)
        return moved.select(is_regular), rows[is_regular]

    @staticmethod
    def _factored(
        states: Floats, positions: Floats, equations: Floats, count: int
    ) -> tuple[Frontier, NDArray[np.bool_]]:
        left, values, right = np.linalg.svd(equations, full_matrices=False)
        values = values[:, :count]
        left = left[:, :, :count] / np.maximum(values, SINGULAR)[:, None]
        frontier = Frontier(states, positions, left.swapaxes(1, 2), right[:, :count].swapaxes(1, 2))
        return frontier, np.asarray((values > SINGULAR).all(axis=1))
