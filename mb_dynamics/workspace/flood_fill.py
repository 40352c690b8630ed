"""Finds the grid points that a robot can reach from home by a flood fill, and sizes the grid.

A step must keep all joints within limits and cross no singularity. The kernel refuses to cross a
type I singularity. At a type II singularity, or a loop singularity that frees the mechanism, the
loop equations with locked actuators lose rank. Any other loop singularity is crossed.
"""

from collections.abc import Mapping, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mb_dynamics.core.arrays import Floats, Integers, checked
from mb_dynamics.core.errors import DescriptionError, SingularityError, unknown_name
from mb_dynamics.kinematics.joint_motion import JointSolver
from mb_dynamics.kinematics.singularities import SingularityMetric
from mb_dynamics.solver.freedoms import SINGULAR
from mb_dynamics.solver.robot import Robot

HOME = -1

# The dimensionless step of the coordinates on the path from home to the grid.
_STEP = 0.1
_MAX_STEPS, _MAX_SEEDS = 100, 200
_DEFAULT_AXES = 3
#: Points per axis, indexed by the number of axes: for the map, and for the search of its extent.
_POINTS, _SEARCH_POINTS = (1, 201, 61, 21, 9, 7, 5, 3), (1, 21, 13, 7, 5, 5, 3, 3)
_MAX_POINTS, _MAX_SEARCHES = 2_000_000, 12
# Distances from home, in `units`: the first bounds tried, and the farthest bound for a length.
_FIRST_BOUND, _FARTHEST = 1.5, 200.0


class ReachedCells(NamedTuple):
    """The grid points that were reached, in the order of the fill."""

    #: Indices into the flattened grid.
    cells: Integers
    #: The cell that each was reached from, or `HOME`.
    parents: Integers
    positions: Floats


class _Frontier(NamedTuple):
    """The frontier of the fill: one regular configuration and its kernel state in each row."""

    states: Floats
    positions: Floats
    #: Factors of the locked loop equations A, such that `left @ A @ right` is the identity.
    left: Floats
    right: Floats

    def select(self, rows: Integers | NDArray[np.bool_]) -> "_Frontier":
        return _Frontier(*(part[rows] for part in self))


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
        self._start, is_regular = self._factored(state, home, equations, count)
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
                moved, arrived = self._step(frontier.select(rows), x[targets])
                is_reached[targets[arrived]] = True
                layers.append(ReachedCells(targets[arrived], cells[rows[arrived]], moved.positions))
                fronts.append((targets[arrived], *moved))
            cells, *parts = map(np.concatenate, zip(*fronts, strict=True))
            frontier = _Frontier(*parts)
        return ReachedCells(*map(np.concatenate, zip(*layers, strict=True)))

    def _seeds(self, x: Floats, corners: int) -> tuple[Integers, _Frontier]:
        """Move straight to the cells around home and, if home is off the grid, to random ones."""
        offsets = np.abs((x - self.home) / self._kernel.coordinates.scale)
        cells = np.argsort(np.linalg.norm(offsets, axis=1), kind="stable")[:corners]
        if ((self.home < x.min(axis=0)) | (self.home > x.max(axis=0))).any():
            scattered = np.random.default_rng(0).permutation(len(x))[:_MAX_SEEDS]
            cells = np.union1d(cells, scattered)
        frontier = self._start.select(np.zeros(len(cells), dtype=np.int64))
        steps = 1 + int(min(offsets[cells].max() / _STEP, _MAX_STEPS))
        for remaining in np.linspace(1.0, 0.0, steps + 1)[1:]:
            frontier, arrived = self._step(frontier, x[cells] + remaining * (self.home - x[cells]))
            cells = cells[arrived]
        return cells, frontier

    def _step(self, frontier: _Frontier, x: Floats) -> tuple[_Frontier, Integers]:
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
    ) -> tuple[_Frontier, NDArray[np.bool_]]:
        left, values, right = np.linalg.svd(equations, full_matrices=False)
        values = values[:, :count]
        left = left[:, :, :count] / np.maximum(values, SINGULAR)[:, None]
        frontier = _Frontier(
            states, positions, left.swapaxes(1, 2), right[:, :count].swapaxes(1, 2)
        )
        return frontier, np.asarray((values > SINGULAR).all(axis=1))


class Grid(NamedTuple):
    axes: dict[str, Floats]
    x: Floats
    reached: ReachedCells


class GridSearch:
    """Widens the bounds that `ranges` leaves open to fit the workspace; angles by at most ±π."""

    def __init__(
        self,
        flood: FloodFill,
        names: Sequence[str],
        ranges: Mapping[str, ArrayLike | None],
        units: Floats,
        is_length: NDArray[np.bool_],
    ) -> None:
        self._flood, self._names = flood, names
        for name in ranges:
            if name not in names:
                raise DescriptionError(unknown_name("coordinate", name, names))
        sides = np.array([-1.0, 1.0])
        #: The initial bounds, (coordinates, 2). `_farthest` has the same shape.
        self._first = flood.home[:, None] + _FIRST_BOUND * np.outer(units, sides)
        reach = np.where(is_length, _FARTHEST * units, np.pi)
        self._farthest = flood.home[:, None] + np.outer(reach, sides)
        self._open = np.zeros(len(names), dtype=bool)
        for index, name in enumerate(names):
            given = ranges.get(name, None if index < _DEFAULT_AXES else flood.home[index])
            if given is None:
                self._open[index] = True
            else:
                self._first[index] = _bounds(name, given)
        self._varying = [index for index, (low, high) in enumerate(self._first) if low < high]

    def mapped(self, points: int | None) -> Grid:
        count = min(len(self._varying), len(_POINTS) - 1)
        points = int(points or _POINTS[count])
        if points ** len(self._varying) > _MAX_POINTS:
            raise ValueError(
                f"{points} points along each of {len(self._varying)} coordinates are over "
                f"{_MAX_POINTS:,} in all; take fewer, or fix some coordinates"
            )
        bounds = self._search(_SEARCH_POINTS[count]) if self._open.any() else self._first
        for _ in range(_MAX_SEARCHES):
            # The coarse search may have missed a thin part of the workspace.
            grid = self._fill(bounds, points)
            if not (touched := self._touched(bounds, grid)).any():
                break
            bounds = self._widened(bounds, touched, 0.2)
        return grid

    def _search(self, points: int) -> Floats:
        """Return bounds that lie one step of a coarse grid beyond all of its reachable points."""
        bounds = self._first
        for attempt in range(_MAX_SEARCHES):
            grid = self._fill(bounds, points)
            if not len(grid.reached.cells):
                if attempt > 1:
                    return bounds if attempt > 2 else self._first
                bounds = self._widened(bounds, self._open[:, None], 0.5)
            elif (touched := self._touched(bounds, grid)).any():
                bounds = self._widened(bounds, touched, 0.5)
            else:
                widths = np.diff(bounds)
                tight = self._extent(grid) + widths / (points - 1) * [-1.0, 1.0]
                tight = np.clip(tight, *np.hsplit(bounds, 2))
                bounds = np.where(self._open[:, None], tight, bounds)
                if (np.diff(bounds) >= 0.6 * widths).all():
                    break
        return bounds

    def _fill(self, bounds: Floats, points: int) -> Grid:
        values = [np.linspace(low, high, points if low < high else 1) for low, high in bounds]
        x = np.stack(np.meshgrid(*values, indexing="ij"), axis=-1)
        x = x.reshape(*[points] * len(self._varying), len(bounds))
        axes = {self._names[index]: values[index] for index in self._varying}
        return Grid(axes, x, self._flood.over(x))

    def _extent(self, grid: Grid) -> Floats:
        reached = grid.x.reshape(-1, len(self._names))[grid.reached.cells]
        return np.column_stack([reached.min(0, initial=np.inf), reached.max(0, initial=-np.inf)])

    def _touched(self, bounds: Floats, grid: Grid) -> NDArray[np.bool_]:
        """Return which of the movable bounds the robot reaches."""
        may_move = self._open[:, None] & (bounds != self._farthest)
        return np.asarray(may_move & (self._extent(grid) == bounds))

    def _widened(self, bounds: Floats, sides: NDArray[np.bool_], fraction: float) -> Floats:
        wider = np.clip(
            bounds + fraction * np.diff(bounds) * [-1, 1], *np.hsplit(self._farthest, 2)
        )
        return np.where(sides, wider, bounds)


def _bounds(name: str, given: ArrayLike) -> Floats:
    bounds = checked(f"the range of '{name}'", given, (2,) if np.ndim(given) else ())
    if bounds.ndim and bounds[0] >= bounds[1]:
        raise ValueError(f"the range of '{name}' is {bounds.tolist()}; it must be increasing")
    return bounds
