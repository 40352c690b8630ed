"""Finds the points of a grid that a robot can get to from home, a step at a time.

A step must keep every joint within its limits and cross no singularity. The kernel refuses to
cross one of the coordinates. One of the actuators, or a fold that frees something, shows in the
loops' equations with the actuators locked: on the way from one side to the other, they lose rank.
A fold that other limbs carry a loop through does not, and is passed.
"""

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

# Of the coordinates, free of units, on the way from home to the grid.
_STRIDE = 0.1
_MOST_STRIDES = 100
_MOST_SEEDS = 200


class Flooded(NamedTuple):
    """The points that were reached, in that order."""

    #: Indices into the flattened grid.
    cells: Integers
    #: The cell that each was reached from, or `HOME`.
    parents: Integers
    positions: Floats


class _Walkers(NamedTuple):
    """Robots at regular poses, one in each row."""

    states: Floats
    positions: Floats
    #: The locked equations A, factored so that `left @ A @ right` is the identity.
    left: Floats
    right: Floats

    def taken(self, rows: Integers | NDArray[np.bool_]) -> "_Walkers":
        return _Walkers(*(part[rows] for part in self))


class Flood:
    def __init__(self, robot: Robot, solver: JointSolver, gauge: SingularityMetric) -> None:
        self._kernel, self._limits, self._gauge = solver.kernel, robot.joint_limits, gauge
        self.home = solver.measure.at(robot.home_configuration)
        for joint in np.array(self._limits.joints)[~self._limits.admit(robot.home)][:1]:
            raise DescriptionError(
                f"at home '{robot.joints[joint]}' is at {robot.home[joint]:.6g}, outside its "
                "limits; give <home> positions within them"
            )
        home = robot.home[None]
        self._start, is_held = self._factored(
            self._kernel.new_state()[None], home, *gauge.locked_equations(home)
        )
        if not is_held.all():
            raise SingularityError(
                "home is a singular pose, in which the actuators do not hold the mechanism, so it "
                "is in no assembly mode; give <home> positions that are clear of it"
            )

    def over(self, grid: Floats) -> Flooded:
        """`grid` has the coordinates along its last axis, and neighbours along the others."""
        shape, x = grid.shape[:-1], grid.reshape(-1, grid.shape[-1])
        cells, walkers = self._seeds(x, 2 ** len(shape))
        layers = [Flooded(cells, np.full(len(cells), HOME), walkers.positions)]
        is_reached = np.zeros(len(x), dtype=bool)
        is_reached[cells] = True
        while len(cells):
            fronts = []
            for axis, step in ((axis, step) for axis in range(len(shape)) for step in (1, -1)):
                index = np.unravel_index(cells, shape)[axis] + step
                rows = np.flatnonzero((index >= 0) & (index < shape[axis]))
                targets = cells[rows] + step * int(np.prod(shape[axis + 1 :]))
                rows, targets = rows[~is_reached[targets]], targets[~is_reached[targets]]
                moved, arrived = self._step(walkers.taken(rows), x[targets])
                is_reached[targets[arrived]] = True
                layers.append(Flooded(targets[arrived], cells[rows[arrived]], moved.positions))
                fronts.append((targets[arrived], *moved))
            if not fronts:
                break
            cells, *parts = map(np.concatenate, zip(*fronts, strict=True))
            walkers = _Walkers(*parts)
        return Flooded(*map(np.concatenate, zip(*layers, strict=True)))

    def _seeds(self, x: Floats, corners: int) -> tuple[Integers, _Walkers]:
        """Go straight to the cells around home or, if it is off the grid, to some all over."""
        ways = np.abs((x - self.home) / self._kernel.coordinates.scale)
        cells = np.argsort(np.linalg.norm(ways, axis=1), kind="stable")[:corners]
        if ((self.home < x.min(axis=0)) | (self.home > x.max(axis=0))).any():
            scattered = np.random.default_rng(0).permutation(len(x))[:_MOST_SEEDS]
            cells = np.union1d(cells, scattered)
        walkers = self._start.taken(np.zeros(len(cells), dtype=np.int64))
        strides = 1 + int(min(ways[cells].max() / _STRIDE, _MOST_STRIDES))
        for left in np.linspace(1.0, 0.0, strides + 1)[1:]:
            walkers, arrived = self._step(walkers, x[cells] + left * (self.home - x[cells]))
            cells = cells[arrived]
        return cells, walkers

    def _step(self, walkers: _Walkers, x: Floats) -> tuple[_Walkers, Integers]:
        """Those that get to their row of `x`, and which they are. Their states are used up."""
        still = np.zeros_like(x)
        reached = self._kernel.along(walkers.states, x, still, still, skip_failures=True)
        positions = reached.outputs["positions"]
        rows = np.flatnonzero(self._limits.admit(positions).all(axis=1))
        equations, count = self._gauge.locked_equations(positions[rows])
        # The equations lose rank between two poses if the second, over the first, has a negative
        # eigenvalue. A determinant's sign would miss two limbs that get there together.
        ratios = np.linalg.eigvals(walkers.left[rows] @ equations @ walkers.right[rows])
        stays = (ratios.real > -np.abs(ratios.imag)).all(axis=1)
        rows = rows[stays]
        moved, is_held = self._factored(
            walkers.states[rows], positions[rows], equations[stays], count
        )
        return moved.taken(is_held), rows[is_held]

    @staticmethod
    def _factored(
        states: Floats, positions: Floats, equations: Floats, count: int
    ) -> tuple[_Walkers, NDArray[np.bool_]]:
        left, values, right = np.linalg.svd(equations, full_matrices=False)
        values = values[:, :count]
        left = left[:, :, :count] / np.maximum(values, SINGULAR)[:, None]
        walkers = _Walkers(states, positions, left.swapaxes(1, 2), right[:, :count].swapaxes(1, 2))
        return walkers, np.asarray((values > SINGULAR).all(axis=1))
