"""Coordinates and their derivatives, for many rows of joint positions at once."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from mb_dynamics.core.arrays import Floats
from mb_dynamics.core.errors import SingularityError
from mb_dynamics.kinematics.angles import PITCH, Angles, swept
from mb_dynamics.kinematics.configurations import Configurations
from mb_dynamics.kinematics.rows import RowError, in_chunks
from mb_dynamics.model.mechanism import LinkFrame
from mb_dynamics.solver.coordinates import Coordinates
from mb_dynamics.solver.robot import Robot
from mb_dynamics.solver.system import RANK_TOLERANCE

_ANGLE_SLOTS = (3, 4, 5)


class Measure(Coordinates):
    """`Coordinates`, for many rows at once and in SI units."""

    def __init__(self, robot: Robot, names: Sequence[str]) -> None:
        super().__init__(robot.home_configuration, names)
        #: The task link's, or else the root's.
        self.frame = LinkFrame(self._link)
        self.angles = Angles(robot, self._link)
        #: Where roll, pitch and yaw stand among the coordinates, as far as they do.
        self.angle_columns = [self.slots.index(slot) for slot in _ANGLE_SLOTS if slot in self.slots]

    def along(self, positions: Floats) -> Floats:
        """The values in each row. The angles go on from those of the row before."""
        system = self._home.system
        origins = in_chunks(
            system, lambda q: Configurations(system, q).of(self.frame).position, positions
        )
        angles = self.angles.along(positions) if self.angle_columns else 0 * origins
        return np.hstack([origins, angles, positions])[:, self.slots]


class Gradients:
    """The derivatives of a `Measure` at some configurations, where its values are `x`.

    With `of_spin`, the angular velocity stands for the rates of roll, pitch and yaw if all three
    are there. It has no poles. Without `x`, the sign of the pitch's rate is arbitrary.
    """

    def __init__(
        self,
        measure: Measure,
        configurations: Configurations,
        x: Floats | None = None,
        of_spin: bool = False,
    ) -> None:
        self._measure, self._configurations = measure, configurations
        count = len(measure.angle_columns)
        self._of_angles = count > 0 and not (of_spin and count == len(_ANGLE_SLOTS))
        self._task = configurations.of(measure.frame)
        self._is_overturned = np.zeros(len(configurations.positions), dtype=bool)
        if x is not None and _ANGLE_SLOTS[PITCH] in measure.slots:
            self._is_overturned = np.cos(x[:, measure.slots.index(_ANGLE_SLOTS[PITCH])]) < 0

    def require_rates(self, in_rows: NDArray[np.bool_] | bool = True) -> None:
        if self._of_angles:
            for row in np.flatnonzero(
                self._measure.angles.are_locked(self._task.rotation) & in_rows
            ):
                cause = (
                    "the task link's pitch is ±π/2, where the rates of roll and yaw cannot be told "
                    "apart; fix a link to it with another x axis, and make that the task link"
                )
                raise RowError(SingularityError(cause), int(row))

    @cached_property
    def jacobian(self) -> Floats:
        """∂x/∂q on the cut tree: (rows, coordinates, joints)."""
        return self.stacked(*self._configurations.link_jacobians(self._measure.frame.link))

    @property
    def origin(self) -> Floats:
        """Of the task link: (rows, 3)."""
        return self._task.position

    def stacked(self, linear: Floats, angular: Floats) -> Floats:
        """The coordinates' Jacobian from the task link's, whose first columns are the joints."""
        rows, _, count = linear.shape
        if self._of_angles:
            angular = self._angle_rates @ angular
        joints = np.broadcast_to(np.eye(count), (rows, count, count))
        return np.concatenate([linear, angular, joints], axis=1)[:, self._measure.slots]

    def drift(self, coasting: Configurations) -> Floats:
        """The coordinates' accelerations, in a motion in which no joint accelerates."""
        link = coasting.of(self._measure.frame)
        spin, spin_rate = link.angular_velocity, link.angular_acceleration
        if self._of_angles:
            rates = times(self._angle_rates, spin)
            spin_rate = times(self._angle_rates, spin_rate - swept(self._angle_axes, rates))
        every = np.hstack([link.acceleration, spin_rate, 0 * coasting.positions])
        return every[:, self._measure.slots]

    @cached_property
    def _angle_axes(self) -> Floats:
        return self._measure.angles.axes(self._task.rotation, self._is_overturned)

    @cached_property
    def _angle_rates(self) -> Floats:
        return np.asarray(np.linalg.pinv(self._angle_axes, RANK_TOLERANCE))


def times(matrices: Floats, vectors: Floats) -> Floats:
    """Each row's matrix times its vector."""
    return np.asarray((matrices @ vectors[..., None])[..., 0])
