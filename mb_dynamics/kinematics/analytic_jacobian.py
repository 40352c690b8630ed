"""The coordinates x(q) and their analytic Jacobian ∂x/∂q, for a batch of configurations.

Roll, pitch and yaw stay continuous along a motion. In gimbal lock (pitch = ±π/2), roll and yaw
share an axis, and can be separated only if one of them is constant, as in a planar mechanism.
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from mb_dynamics.core.arrays import Floats
from mb_dynamics.core.errors import SingularityError
from mb_dynamics.kinematics.batch import Configurations, RowError, in_chunks, matvec
from mb_dynamics.model.mechanism import LinkFrame
from mb_dynamics.model.spatial import rotation_from_rpy
from mb_dynamics.solver.angles import (
    LOCKED,
    NEAR_LOCK,
    PITCH,
    ROLL,
    YAW,
    AngleOrigin,
    nearest_rpy,
    rpy_axes,
    wrapped,
)
from mb_dynamics.solver.coordinates import Coordinates
from mb_dynamics.solver.robot import Robot
from mb_dynamics.solver.system import RANK_TOLERANCE, least_squares

_ANGLE_SLOTS = (3, 4, 5)
# A cos(pitch) that is only rounding.
_AT_LOCK = 1e-9
_CONSTANT_RATE = 1e-9
# Dimensionless joint steps between the configurations at which the angles are sampled.
_MAX_STEP, _MIN_STEP = 0.5, 1e-4
_MAX_STEPS = 1e4


class ContinuousRpy:
    """The roll, pitch and yaw of `origin.frame`, unwrapped from their values at home."""

    def __init__(self, robot: Robot, origin: AngleOrigin) -> None:
        self._home, self._frame = robot.home_configuration, origin.frame
        self.at_home, link = origin.at_home, origin.frame.link
        configuration = robot.freedoms.configuration
        self._regular = nearest_rpy(configuration.pose(self._frame).rotation, self.at_home)
        angular_jacobian = configuration.link_jacobians(link)[1] @ configuration.tangents
        rates = np.linalg.norm(least_squares(rpy_axes(self._regular), angular_jacobian), axis=1)
        #: ROLL or YAW, if that angle has its value of `_regular` in every configuration.
        self._constant = next((i for i in (ROLL, YAW) if rates[i] < _CONSTANT_RATE), None)

    def near(self, rotation: Floats, previous: Floats) -> Floats:
        """Return the roll, pitch and yaw of `rotation` that are nearest to `previous`."""
        cosine = _pitch_cosines(rotation)
        if self._constant is not None and cosine < NEAR_LOCK:
            angles = _with_one_known(rotation, self._constant, self._regular[self._constant])
        elif cosine < _AT_LOCK:
            angles = _with_one_known(rotation, YAW, previous[YAW])
        else:
            return nearest_rpy(rotation, previous)
        return previous + wrapped(angles - previous)

    def along(self, positions: Floats) -> Floats:
        """Return (rows, 3) angles, continued from home to the first row and then row by row."""
        found, scale = np.empty((len(positions), 3)), self._home.system.joint_scale
        start, angles = self._home.positions, self.at_home
        for row, end in enumerate(positions):
            steps = min(np.abs((end - start) / scale).max() / _MAX_STEP, _MAX_STEPS)
            for remaining in range(int(steps) + 1, 0, -1):
                waypoint = end + (start - end) * (1 - 1 / remaining)
                start, angles = waypoint, self._continue(start, waypoint, angles)
            found[row] = angles
        return found

    def axes(self, rotations: Floats, is_overturned: NDArray[np.bool_]) -> Floats:
        """Return E in ω = E d(rpy)/dt, (rows, 3, 3). `is_overturned` means cos(pitch) < 0.

        Near gimbal lock, the column of a constant angle is zero.
        """
        x_axis = rotations[:, :, 0]
        yaw = np.arctan2(x_axis[:, 1], x_axis[:, 0]) + np.pi * is_overturned
        is_near = _pitch_cosines(rotations) < NEAR_LOCK
        axes = np.stack([x_axis, 0 * x_axis, 0 * x_axis + [0.0, 0.0, 1.0]], axis=2)
        if self._constant is not None:
            yaw[is_near] = [self.near(each, self._regular)[YAW] for each in rotations[is_near]]
            axes[is_near, :, self._constant] = 0.0
        axes[:, :2, PITCH] = np.column_stack([-np.sin(yaw), np.cos(yaw)])
        return axes

    def are_locked(self, rotations: Floats) -> NDArray[np.bool_]:
        """Return the rows in which the angular velocity does not determine the angles' rates."""
        return np.asarray((_pitch_cosines(rotations) < LOCKED) & (self._constant is None))

    def _continue(self, start: Floats, end: Floats, previous: Floats) -> Floats:
        """Continue the angles to `end`. Bisect an apparent gimbal lock, as most are near misses."""
        system = self._home.system
        angles = self.near(system.at(end).pose(self._frame).rotation, previous)
        overturns = np.cos(angles[PITCH]) * np.cos(previous[PITCH]) < 0
        if overturns and np.abs((end - start) / system.joint_scale).max() > _MIN_STEP:
            center = (start + end) / 2
            return self._continue(center, end, self._continue(start, center, previous))
        return angles


def _pitch_cosines(rotations: Floats) -> Floats:
    return np.asarray(np.hypot(rotations[..., 0, 0], rotations[..., 1, 0]))


def _with_one_known(rotation: Floats, angle: int, value: float) -> Floats:
    """Return the roll, pitch and yaw of `rotation`, given that `angle` (ROLL or YAW) is `value`."""
    if angle == ROLL:
        rest = rotation @ rotation_from_rpy([-value, 0.0, 0.0])
        pitch, yaw = np.arctan2([-rest[2, 0], -rest[0, 1]], [rest[2, 2], rest[1, 1]])
        return np.array([value, pitch, yaw])
    rest = rotation_from_rpy([0.0, 0.0, -value]) @ rotation
    roll, pitch = np.arctan2([-rest[1, 2], -rest[2, 0]], [rest[1, 1], rest[0, 0]])
    return np.array([roll, pitch, value])


class BatchCoordinates(Coordinates):
    """`Coordinates` that can be evaluated for many rows at once, in SI units."""

    def __init__(self, robot: Robot, names: Sequence[str]) -> None:
        super().__init__(robot.home_configuration, names)
        #: The task frame, or the root link's frame if there is no task.
        self.frame = LinkFrame(self._link)
        self.angles = ContinuousRpy(robot, self.angle_origin)
        self.angle_count = sum(slot in self.slots for slot in _ANGLE_SLOTS)

    def along(self, positions: Floats) -> Floats:
        """Return the coordinates in each row. Angles continue from those of the previous row."""
        system, task = self._home.system, self.frame
        points = in_chunks(system, lambda q: Configurations(system, q).of(task).position, positions)
        angles = self.angles.along(positions) if self.angle_count else 0 * points
        angles += self.angle_origin.offset
        return np.hstack([points, angles, positions])[:, self.slots]


class AnalyticJacobian:
    """The Jacobian J = ∂x/∂q of the cut tree, at configurations whose coordinates are `x`.

    If `geometric` and roll, pitch and yaw are all coordinates, their rows are the geometric
    Jacobian's, which has no gimbal lock. Without `x`, the sign of the pitch rate is arbitrary.
    """

    def __init__(
        self,
        coordinates: BatchCoordinates,
        configurations: Configurations,
        x: Floats | None = None,
        geometric: bool = False,
    ) -> None:
        self._coordinates, self._configurations = coordinates, configurations
        self._uses_rpy = coordinates.angle_count not in ((0, 3) if geometric else (0,))
        self.task = configurations.of(coordinates.frame)
        self._rotations = self.task.rotation @ coordinates.angle_origin.frame.origin.rotation
        self._is_overturned = np.zeros(len(configurations.positions), dtype=bool)
        if x is not None and _ANGLE_SLOTS[PITCH] in coordinates.slots:
            pitches = x[:, coordinates.slots.index(_ANGLE_SLOTS[PITCH])]
            self._is_overturned = np.cos(pitches - coordinates.angle_origin.offset[PITCH]) < 0

    def require_rates(self, in_rows: NDArray[np.bool_] | bool = True) -> None:
        """Raise an error if one of these rows is in gimbal lock."""
        is_locked = self._coordinates.angles.are_locked(self._rotations) & in_rows
        if self._uses_rpy and is_locked.any():
            cause = (
                "the task link's pitch is ±π/2 (gimbal lock), so the rates of roll and yaw cannot "
                "be told apart; fix a link to it with another x axis, and make that the task link"
            )
            raise RowError(SingularityError(cause), int(is_locked.argmax()))

    @cached_property
    def matrix(self) -> Floats:
        """J, as (rows, coordinates, joints)."""
        link = self._coordinates.frame.link
        return self.from_geometric(*self._configurations.link_jacobians(link))

    def from_geometric(self, linear: Floats, angular: Floats) -> Floats:
        """Return J from the task link's geometric Jacobian, whose first columns are the joints."""
        rows, _, count = linear.shape
        if self._uses_rpy:
            angular = self._angle_rates @ angular
        joints = np.broadcast_to(np.eye(count), (rows, count, count))
        return np.concatenate([linear, angular, joints], axis=1)[:, self._coordinates.slots]

    def rates(self, velocities: Floats, accelerations: Floats) -> tuple[Floats, Floats]:
        """Return v = J q̇ and a = J q̈ + J̇ q̇. The configurations must have this q̇, and q̈ = 0."""
        self.require_rates(np.asarray(np.hstack([velocities, accelerations]).any(axis=1)))
        task, angular = self.task, self.task.angular_acceleration
        if self._uses_rpy:
            # ω̇ = E d²(rpy)/dt² + Ė d(rpy)/dt, and each axis of E turns with the angles before it.
            rates = matvec(self._angle_rates, task.angular_velocity)
            roll, pitch, yaw = np.moveaxis(self._angle_axes * rates[:, None], 2, 0)
            bias = np.cross(yaw, pitch) + np.cross(yaw + pitch, roll)
            angular = matvec(self._angle_rates, angular - bias)
        bias = np.hstack([task.acceleration, angular, 0 * velocities])[:, self._coordinates.slots]
        return matvec(self.matrix, velocities), matvec(self.matrix, accelerations) + bias

    @cached_property
    def _angle_axes(self) -> Floats:
        return self._coordinates.angles.axes(self._rotations, self._is_overturned)

    @cached_property
    def _angle_rates(self) -> Floats:
        return np.asarray(np.linalg.pinv(self._angle_axes, RANK_TOLERANCE))
