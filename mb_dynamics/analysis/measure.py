"""Coordinates and their derivatives, for many rows of joint positions at once."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from mb_dynamics.analysis.postures import Postures
from mb_dynamics.arrays import Floats
from mb_dynamics.model.mechanism import Frame
from mb_dynamics.robot import Robot
from mb_dynamics.solver.coordinates import Coordinates
from mb_dynamics.solver.system import RANK_TOLERANCE

_PITCH = 4


class Measure(Coordinates):
    """`Coordinates`, for many rows at once and in SI units."""

    def __init__(self, robot: Robot, names: Sequence[str]) -> None:
        super().__init__(robot.home_posture, names)
        self.has_angles = any(3 <= slot < 6 for slot in self.slots)

    def values(self, postures: Postures) -> Floats:
        if self.has_angles:
            rows = [self.at(postures.system.at(row)) for row in postures.positions]
            return np.reshape(rows, (-1, len(self.slots)))
        origin = postures.of(Frame(self._link)).position
        return np.hstack([origin, 0 * origin, postures.positions])[:, self.slots]


class Gradients:
    """The derivatives of a `Measure` at some postures, where its values are `x`.

    With `of_spin`, the angular velocity stands for the rates of roll, pitch and yaw if all three
    are there. It has no poles, so it suits measures of the mechanism itself. Then `x` is not
    needed, and a lone pitch's sign is arbitrary.
    """

    def __init__(
        self, measure: Measure, postures: Postures, x: Floats | None = None, of_spin: bool = False
    ) -> None:
        self._measure, self._postures = measure, postures
        self._of_angles = measure.has_angles and not (of_spin and {3, 4, 5} <= set(measure.slots))
        #: Past a pole, the pitch turns the other way about the same link's axes.
        self._is_overturned = np.zeros(len(postures.positions))
        if _PITCH in measure.slots and not of_spin:
            x = measure.values(postures) if x is None else x
            self._is_overturned[np.cos(x[:, measure.slots.index(_PITCH)]) < 0] = 1.0
        task = postures.system.mechanism.task
        self._link = task.link if task else postures.system.mechanism.root

    @cached_property
    def jacobian(self) -> Floats:
        """∂x/∂q on the cut tree: (rows, coordinates, joints)."""
        return self.stacked(*self._postures.link_twists(self._link))

    @property
    def origin(self) -> Floats:
        """Of the task link: (rows, 3)."""
        return self._postures.of(Frame(self._link)).position

    def stacked(self, linear: Floats, angular: Floats) -> Floats:
        """The coordinates' Jacobian from the task link's, whose first columns are the joints."""
        rows, _, count = linear.shape
        if self._of_angles:
            angular = self._angle_rates @ angular
        joints = np.broadcast_to(np.eye(count), (rows, count, count))
        return np.concatenate([linear, angular, joints], axis=1)[:, self._measure.slots]

    def drift(self, coasting: Postures) -> Floats:
        """The coordinates' accelerations, in a motion in which no joint accelerates."""
        link = coasting.of(Frame(self._link))
        spin, spin_rate = link.angular_velocity, link.angular_acceleration
        if self._of_angles:
            rates = times(self._angle_rates, spin)
            roll, pitch, yaw = np.moveaxis(self._angle_axes * rates[:, None], 2, 0)
            swept = np.cross(yaw, pitch) + np.cross(yaw + pitch, roll)
            spin_rate = times(self._angle_rates, spin_rate - swept)
        every = np.hstack([link.acceleration, spin_rate, 0 * coasting.positions])
        return every[:, self._measure.slots]

    @cached_property
    def _angle_axes(self) -> Floats:
        """(rows, 3, 3): the axes of roll, pitch and yaw, as columns."""
        ahead = self._postures.of(Frame(self._link)).rotation[:, :, 0]
        yaw = np.arctan2(ahead[:, 1], ahead[:, 0]) + np.pi * self._is_overturned
        # At a pole the yaw is 0, as in `rpy_from_rotation`.
        yaw[np.hypot(ahead[:, 0], ahead[:, 1]) <= 1e-12] = 0.0
        across = np.column_stack([-np.sin(yaw), np.cos(yaw), 0 * yaw])
        return np.stack([ahead, across, np.broadcast_to([0.0, 0.0, 1.0], ahead.shape)], axis=2)

    @cached_property
    def _angle_rates(self) -> Floats:
        return np.asarray(np.linalg.pinv(self._angle_axes, RANK_TOLERANCE))


def times(matrices: Floats, vectors: Floats) -> Floats:
    """Each row's matrix times its vector."""
    return np.asarray((matrices @ vectors[..., None])[..., 0])


def as_names(names: Sequence[str]) -> list[str]:
    """One string lists several, as on the command line."""
    return names.replace(",", " ").split() if isinstance(names, str) else list(names)
