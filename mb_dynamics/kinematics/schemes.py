"""The nested and the compound inverse kinematics, which count their steps.

An outer step is Newton's on the limbs as serial chains. It moves their driving joints, and the
others along through H. An inner step corrects those others by -G_y⁻¹ g, to close the loops inside
the limbs again. The nested scheme repeats that until they are closed; the compound one takes one.
Poses are products of exponentials from home, in which a cut joint has positions as any other.
"""

from typing import NamedTuple

import numpy as np

from mb_dynamics.core.arrays import Floats, Integers
from mb_dynamics.core.errors import SingularityError, unknown_name
from mb_dynamics.kinematics.coordinate_rates import Measure
from mb_dynamics.kinematics.limb_maps import LimbMaps
from mb_dynamics.kinematics.rows import RowError
from mb_dynamics.kinematics.screws import spread
from mb_dynamics.model.mechanism import LoopKind
from mb_dynamics.model.spatial import Pose, skew
from mb_dynamics.solver.coordinates import rpy_axes
from mb_dynamics.solver.system import CLOSED

_MOST_STEPS = 30
_CORRECTIONS = {"nested": _MOST_STEPS, "compound": 1}
# Of the coordinates, free of units. A longer way is divided, to stay in the assembly mode.
_LONGEST_STRIDE = 0.2
_SAME_POSE = 1e-4


class _LimbEquations(NamedTuple):
    residual: Floats
    jacobian: Floats

    @property
    def hold(self) -> bool:
        return bool(np.abs(self.residual).max(initial=0.0) < CLOSED)


class Scheme:
    """Serves one motion. Lengths are counted from the mechanism's middle, in `Screws.length`."""

    def __init__(self, name: str, maps: LimbMaps, measure: Measure) -> None:
        if name not in _CORRECTIONS:
            raise ValueError(unknown_name("scheme", str(name), _CORRECTIONS))
        self._name, self._measure, self._screws = name, measure, maps.screws
        screws, topology = maps.screws, maps.screws.topology
        splits = maps.splits.values()
        self._driving = [column for split in splits for column in split.driving]
        self._dependent = [column for split in splits for column in split.dependent]
        self._inner_loops = [screws.steps(c.path) for c in topology.circuits if c.limb is not None]
        self._outer_loops = [screws.steps(c.path) for c in topology.circuits if c.limb is None]
        self._inner_rows = np.vstack([split.couplings for split in splits])
        self._outer_rows = np.vstack([screws.couplings, np.eye(len(screws.names))[maps.idle]])
        self._to_task = screws.steps(topology.path_to_task)
        self._balls = [
            columns
            for columns, pair in zip(screws.columns, topology.pairs, strict=True)
            if pair.cut and pair.cut.kind is LoopKind.SPHERICAL
        ]

        self._twists = screws.twists(screws.home)[0].T
        self._generators = np.zeros((len(self._twists), 4, 4))
        for generator, twist in zip(self._generators, self._twists, strict=True):
            generator[:3] = np.column_stack([skew(twist[3:]), twist[:3]])
        self._squares = self._generators @ self._generators
        task = screws.home.of(measure.frame)
        self._middle = spread(screws.landmarks(screws.home))[0][0, 0]
        self._task = Pose(task.rotation[0], (task.position[0] - self._middle) / screws.length)
        self._units = np.concatenate([[screws.length] * 3, np.ones(3), screws.scale])[measure.slots]

        #: The state: how far each freedom is from home, and the displacement that this makes.
        self._travels = np.zeros(len(self._twists))
        self._displacements = np.tile(np.eye(4), (len(self._twists), 1, 1))
        self._angles = measure.angles.at_home

    def follow(self, x: Floats, expected: Floats) -> tuple[Floats, Integers, Integers]:
        """The joints' positions in each row, and the outer and inner steps that it took.

        No scheme knows of assembly modes, so each row must end where `expected` has it.
        """
        positions, counts = np.empty(expected.shape), np.zeros((2, len(x)), np.int64)
        last = self._measure.along(self._screws.home.positions)[0]
        scale = self._screws.system.joint_scale
        for row, target in enumerate(x):
            strides = 1 + int(np.abs((target - last) / self._units).max() / _LONGEST_STRIDE)
            is_solved = all(
                self._solve(waypoint, counts[:, row])
                for waypoint in np.linspace(last, target, strides + 1)[1:]
            )
            positions[row], last = self._positions(), target
            if not (
                is_solved and np.abs((positions[row] - expected[row]) / scale).max() < _SAME_POSE
            ):
                cause = (
                    f"the {self._name} scheme does not get to {self._measure.describe(target)}; "
                    "give closer rows, or other joints as limb_driving"
                )
                raise RowError(SingularityError(cause), row)
        return positions, counts[0], counts[1]

    def _solve(self, target: Floats, counts: Integers) -> bool:
        inner = self._closure(self._inner_loops, self._inner_rows)
        for _ in range(_MOST_STEPS):
            outer = self._outer(target)
            if outer.hold and inner.hold:
                return True
            # The last column takes up what the inner loops are still open by. Left out, it would
            # keep an overconstrained mechanism's outer loops from ever closing.
            moves = np.pad(np.eye(len(self._travels))[:, self._driving], [(0, 0), (0, 1)])
            causes = np.column_stack([inner.jacobian[:, self._driving], inner.residual])
            moves[self._dependent] = -self._by_dependent(inner, causes)
            loop_map, closing = moves[:, :-1], moves[:, -1]
            miss = outer.residual + outer.jacobian @ closing
            self._move(closing - loop_map @ _solution(outer.jacobian @ loop_map, miss))
            counts[0] += 1
            inner = self._closure(self._inner_loops, self._inner_rows)
            for _ in range(_CORRECTIONS[self._name]):
                if inner.hold:
                    break
                step = np.zeros(len(self._travels))
                step[self._dependent] = -self._by_dependent(inner, inner.residual)
                self._move(step)
                counts[1] += 1
                inner = self._closure(self._inner_loops, self._inner_rows)
        return False

    def _by_dependent(self, inner: _LimbEquations, target: Floats) -> Floats:
        return _solution(inner.jacobian[:, self._dependent], target)

    def _positions(self) -> Floats:
        home = self._screws.home.positions[0]
        return np.asarray(home + (self._travels * self._screws.scale)[: len(home)])

    def _move(self, step: Floats) -> None:
        self._travels += step
        first = np.where(self._screws.slides, step, np.sin(step))[:, None, None]
        second = (1 - np.cos(step))[:, None, None]
        self._displacements = self._displacements @ (
            np.eye(4) + first * self._generators + second * self._squares
        )
        # A ball keeps its whole turn in its first freedom, so its axes never lock.
        for columns in self._balls:
            whole = np.linalg.multi_dot(self._displacements[columns])
            self._displacements[columns] = whole, np.eye(4), np.eye(4)

    def _product(self, steps: list[tuple[int, int]]) -> tuple[Floats, Floats]:
        """The displacement at the end of a path, and its twists: (6, columns)."""
        product, frames = np.eye(4), np.zeros((len(self._travels), 4, 4))
        for column, sign in steps:
            if sign > 0:
                frames[column] = product = product @ self._displacements[column]
            else:
                frames[column] = product
                product = product @ _inverse(self._displacements[column])
        parts = frames[:, :3, :3] @ self._twists.reshape(-1, 2, 3).swapaxes(1, 2)
        linear, angular = parts[..., 0], parts[..., 1]
        twists = np.hstack([linear + np.cross(frames[:, :3, 3], angular), angular])
        twists[[column for column, sign in steps if sign < 0]] *= -1
        return product, twists.T

    def _closure(self, loops: list[list[tuple[int, int]]], rows: Floats) -> _LimbEquations:
        residuals, jacobians = [rows @ self._travels], [rows]
        for product, twists in map(self._product, loops):
            residuals += [product[:3, 3], (product - product.T)[[2, 0, 1], [1, 2, 0]] / 2]
            jacobians.append(twists)
        return _LimbEquations(np.concatenate(residuals), np.vstack(jacobians))

    def _outer(self, target: Floats) -> _LimbEquations:
        product, twists = self._product(self._to_task)
        pose = Pose(product[:3, :3], product[:3, 3]) @ self._task
        linear, angular = twists[:3] - skew(pose.position) @ twists[3:], twists[3:]
        if self._measure.angle_columns:
            self._angles = self._measure.angles.near(pose.rotation, self._angles)
            angular = _solution(rpy_axes(self._angles), angular)
        origin = self._middle + pose.position * self._screws.length
        values = np.concatenate([origin, self._angles, self._positions()])[self._measure.slots]
        gradients = np.vstack([linear, angular, np.eye(len(self._travels))])[self._measure.slots]
        loops = self._closure(self._outer_loops, self._outer_rows)
        return _LimbEquations(
            np.concatenate([(values - target) / self._units, loops.residual]),
            np.vstack([gradients, loops.jacobian]),
        )


def _solution(matrix: Floats, target: Floats) -> Floats:
    """Redundant rows make the matrix tall, but leave it of full rank."""
    if not matrix.size:
        return np.zeros(matrix.shape[1:] + target.shape[1:])
    return np.asarray(np.linalg.lstsq(matrix, target, rcond=None)[0], dtype=np.float64)


def _inverse(displacement: Floats) -> Floats:
    inverse = np.eye(4)
    inverse[:3, :3] = displacement[:3, :3].T
    inverse[:3, 3] = -displacement[:3, 3] @ displacement[:3, :3]
    return inverse
