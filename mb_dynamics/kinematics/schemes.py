"""The nested and the compound Newton schemes for inverse kinematics, with iteration counts.

An outer step treats the limbs as serial chains: it moves their driving joints, and the dependent
joints follow through the loop map H. An inner step corrects the dependent joints by -G_y⁻¹ g, to
close the loops inside the limbs. The nested scheme repeats it to convergence; the compound scheme
takes one. Poses are products of exponentials from home, which include the cut joints.
"""

from typing import NamedTuple

import numpy as np

from mb_dynamics.core.arrays import Floats, Integers
from mb_dynamics.core.errors import SingularityError, unknown_name
from mb_dynamics.kinematics.analytic_jacobian import BatchCoordinates
from mb_dynamics.kinematics.batch import RowError
from mb_dynamics.kinematics.driving import LimbMaps
from mb_dynamics.kinematics.screws import centroid
from mb_dynamics.model.mechanism import LoopKind
from mb_dynamics.model.spatial import Pose, skew
from mb_dynamics.solver.angles import rpy_axes
from mb_dynamics.solver.system import CLOSED

_MAX_ITERATIONS = 30
_CORRECTIONS = {"nested": _MAX_ITERATIONS, "compound": 1}
# The longest dimensionless step of the coordinates. Short steps preserve the assembly mode.
_MAX_STEP = 0.2
_SAME_POSE = 1e-4


class _Linearization(NamedTuple):
    residual: Floats
    jacobian: Floats

    @property
    def are_satisfied(self) -> bool:
        return bool(np.abs(self.residual).max(initial=0.0) < CLOSED)


class NewtonScheme:
    """Solves one motion. Lengths are measured from the centroid, in units of `Screws.length`."""

    def __init__(self, name: str, maps: LimbMaps, coordinates: BatchCoordinates) -> None:
        if name not in _CORRECTIONS:
            raise ValueError(unknown_name("scheme", str(name), _CORRECTIONS))
        self._name, self._coordinates, self._screws = name, coordinates, maps.screws
        screws, topology = maps.screws, maps.screws.topology
        partitions = maps.partitions.values()
        self._driving = [column for split in partitions for column in split.driving]
        self._dependent = [column for split in partitions for column in split.dependent]
        self._inner_loops = [screws.steps(c.path) for c in topology.circuits if c.limb is not None]
        self._outer_loops = [screws.steps(c.path) for c in topology.circuits if c.limb is None]
        self._inner_rows = np.vstack([split.couplings for split in partitions])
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
        task = screws.home.of(coordinates.frame)
        self._center = centroid(screws.landmarks(screws.home))[0][0, 0]
        self._task = Pose(task.rotation[0], (task.position[0] - self._center) / screws.length)
        self._units = np.concatenate([[screws.length] * 3, np.ones(3), screws.scale])[
            coordinates.slots
        ]

        #: The state: each DOF's displacement θ from home, and its transform exp(ξ θ).
        self._offsets = np.zeros(len(self._twists))
        self._transforms = np.tile(np.eye(4), (len(self._twists), 1, 1))
        self._angles = coordinates.angles.at_home

    def follow(self, x: Floats, expected: Floats) -> tuple[Floats, Integers, Integers]:
        """Return the joint positions, and the numbers of outer and inner steps, for each row.

        The schemes do not track assembly modes, so each row is checked against `expected`.
        """
        positions, counts = np.empty(expected.shape), np.zeros((2, len(x)), np.int64)
        last = self._coordinates.along(self._screws.home.positions)[0]
        scale = self._screws.system.joint_scale
        for row, target in enumerate(x):
            step_count = 1 + int(np.abs((target - last) / self._units).max() / _MAX_STEP)
            is_solved = all(
                self._solve(waypoint, counts[:, row])
                for waypoint in np.linspace(last, target, step_count + 1)[1:]
            )
            positions[row], last = self._positions(), target
            error = np.abs((positions[row] - expected[row]) / scale).max()
            if not (is_solved and error < _SAME_POSE):
                point = self._coordinates.describe(target)
                cause = (
                    f"the {self._name} scheme does not converge to {point}; "
                    "give more closely spaced rows, or other joints as limb_driving"
                )
                raise RowError(SingularityError(cause), row)
        return positions, counts[0], counts[1]

    def _solve(self, target: Floats, counts: Integers) -> bool:
        inner = self._closure(self._inner_loops, self._inner_rows)
        dependent = self._dependent
        for _ in range(_MAX_ITERATIONS):
            outer = self._outer(target)
            if outer.are_satisfied and inner.are_satisfied:
                return True
            # The last column corrects the inner loops' residual. Without it, the outer loops of an
            # overconstrained mechanism would never close.
            moves = np.pad(np.eye(len(self._offsets))[:, self._driving], [(0, 0), (0, 1)])
            right_sides = np.column_stack([inner.jacobian[:, self._driving], inner.residual])
            moves[dependent] = -_solve_linear(inner.jacobian[:, dependent], right_sides)
            loop_map, closing = moves[:, :-1], moves[:, -1]
            error = outer.residual + outer.jacobian @ closing
            self._move(closing - loop_map @ _solve_linear(outer.jacobian @ loop_map, error))
            counts[0] += 1
            inner = self._closure(self._inner_loops, self._inner_rows)
            for _ in range(_CORRECTIONS[self._name]):
                if inner.are_satisfied:
                    break
                step = np.zeros(len(self._offsets))
                step[dependent] = -_solve_linear(inner.jacobian[:, dependent], inner.residual)
                self._move(step)
                counts[1] += 1
                inner = self._closure(self._inner_loops, self._inner_rows)
        return False

    def _positions(self) -> Floats:
        home = self._screws.home.positions[0]
        return np.asarray(home + (self._offsets * self._screws.scale)[: len(home)])

    def _move(self, step: Floats) -> None:
        self._offsets += step
        first = np.where(self._screws.slides, step, np.sin(step))[:, None, None]
        second = (1 - np.cos(step))[:, None, None]
        self._transforms = self._transforms @ (
            np.eye(4) + first * self._generators + second * self._squares
        )
        # A ball joint accumulates its whole rotation in its first DOF, which avoids gimbal lock.
        for columns in self._balls:
            whole = np.linalg.multi_dot(self._transforms[columns])
            self._transforms[columns] = whole, np.eye(4), np.eye(4)

    def _product(self, steps: list[tuple[int, int]]) -> tuple[Floats, Floats]:
        """Return the transform at the end of a path, and its spatial Jacobian, (6, columns)."""
        product, frames = np.eye(4), np.zeros((len(self._offsets), 4, 4))
        for column, sign in steps:
            if sign > 0:
                frames[column] = product = product @ self._transforms[column]
            else:
                frames[column] = product
                product = product @ np.linalg.inv(self._transforms[column])
        parts = frames[:, :3, :3] @ self._twists.reshape(-1, 2, 3).swapaxes(1, 2)
        linear, angular = parts[..., 0], parts[..., 1]
        twists = np.hstack([linear + np.cross(frames[:, :3, 3], angular), angular])
        twists[[column for column, sign in steps if sign < 0]] *= -1
        return product, twists.T

    def _closure(self, loops: list[list[tuple[int, int]]], rows: Floats) -> _Linearization:
        residuals, jacobians = [rows @ self._offsets], [rows]
        for product, twists in map(self._product, loops):
            residuals += [product[:3, 3], (product - product.T)[[2, 0, 1], [1, 2, 0]] / 2]
            jacobians.append(twists)
        return _Linearization(np.concatenate(residuals), np.vstack(jacobians))

    def _outer(self, target: Floats) -> _Linearization:
        product, twists = self._product(self._to_task)
        pose = Pose(product[:3, :3], product[:3, 3]) @ self._task
        linear, angular = twists[:3] - skew(pose.position) @ twists[3:], twists[3:]
        if self._coordinates.angle_count:
            rotation = pose.rotation @ self._coordinates.angle_origin.frame.origin.rotation
            self._angles = self._coordinates.angles.near(rotation, self._angles)
            angular = _solve_linear(rpy_axes(self._angles), angular)
        origin = self._center + pose.position * self._screws.length
        angles = self._angles + self._coordinates.angle_origin.offset
        values = np.concatenate([origin, angles, self._positions()])[self._coordinates.slots]
        jacobian = np.vstack([linear, angular, np.eye(len(self._offsets))])[self._coordinates.slots]
        loops = self._closure(self._outer_loops, self._outer_rows)
        return _Linearization(
            np.concatenate([(values - target) / self._units, loops.residual]),
            np.vstack([jacobian, loops.jacobian]),
        )


def _solve_linear(matrix: Floats, target: Floats) -> Floats:
    """Solve by least squares. Redundant rows make the matrix tall, but its rank stays full."""
    return np.asarray(np.linalg.lstsq(matrix, target, rcond=None)[0], dtype=np.float64)
