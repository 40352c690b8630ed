"""The task link's roll, pitch and yaw, continuous along a motion and through their poles.

At a pole the pitch is ±π/2, and roll and yaw turn about one line. They can be told apart there
only if the mechanism keeps one of them still, as a planar one or a pan-tilt head does.
"""

import numpy as np
from numpy.typing import NDArray

from mb_dynamics.core.arrays import Floats
from mb_dynamics.model.mechanism import LinkFrame
from mb_dynamics.model.spatial import rotation_from_rpy, rpy_from_rotation
from mb_dynamics.solver.coordinates import nearest_rpy, rpy_axes, wrapped
from mb_dynamics.solver.robot import Robot
from mb_dynamics.solver.system import least_squares

ROLL, PITCH, YAW = range(3)

# Cosines of the pitch. Rounding in an angle's acceleration grows as their inverse square.
_NEAR_POLE, _LOCKED, _AT_POLE = 1e-2, 1e-4, 1e-9
_STILL = 1e-9
# Of the joints, free of units, between the poses at which the angles are read.
_LONGEST_STRIDE, _SHORTEST_STRIDE = 0.5, 1e-4
_MOST_STRIDES = 1e4


class Angles:
    def __init__(self, robot: Robot, link: str) -> None:
        self._home, self._frame = robot.home_configuration, LinkFrame(link)
        self.at_home = rpy_from_rotation(self._home.pose(self._frame).rotation)
        configuration = robot.freedoms.configuration
        self._regular = nearest_rpy(configuration.pose(self._frame).rotation, self.at_home)
        spins = configuration.link_jacobians(link)[1] @ configuration.tangents
        rates = np.linalg.norm(least_squares(rpy_axes(self._regular), spins), axis=1)
        #: The one that keeps its value in `_regular` wherever the robot goes, if any.
        self._still = next((angle for angle in (ROLL, YAW) if rates[angle] < _STILL), None)

    def near(self, rotation: Floats, previous: Floats) -> Floats:
        """Of all the angles that give this orientation, those nearest `previous`."""
        cosine = _pitch_cosines(rotation)
        if self._still is not None and cosine < _NEAR_POLE:
            angles = _with_one_known(rotation, self._still, self._regular[self._still])
        elif cosine < _AT_POLE:
            angles = _with_one_known(rotation, YAW, previous[YAW])
        else:
            return nearest_rpy(rotation, previous)
        return previous + wrapped(angles - previous)

    def along(self, positions: Floats) -> Floats:
        """(rows, 3): the first row is reached from home, and each further one from the last."""
        found, scale = np.empty((len(positions), 3)), self._home.system.joint_scale
        start, angles = self._home.positions, self.at_home
        for row, end in enumerate(positions):
            strides = min(np.abs((end - start) / scale).max() / _LONGEST_STRIDE, _MOST_STRIDES)
            for left in range(int(strides) + 1, 0, -1):
                waypoint = end + (start - end) * (1 - 1 / left)
                start, angles = waypoint, self._after(start, waypoint, angles)
            found[row] = angles
        return found

    def axes(self, rotations: Floats, is_overturned: NDArray[np.bool_]) -> Floats:
        """(rows, 3, 3): of the three rates, as columns. Near a pole, a still angle's is zero.

        Past a pole, where the link `is_overturned`, the pitch turns the other way about its axes.
        """
        ahead = rotations[:, :, 0]
        yaw = np.arctan2(ahead[:, 1], ahead[:, 0]) + np.pi * is_overturned
        is_near = _pitch_cosines(rotations) < _NEAR_POLE
        axes = np.stack([ahead, 0 * ahead, 0 * ahead + [0.0, 0.0, 1.0]], axis=2)
        if self._still is not None:
            yaw[is_near] = [self.near(each, self._regular)[YAW] for each in rotations[is_near]]
            axes[is_near, :, self._still] = 0.0
        axes[:, :2, PITCH] = np.column_stack([-np.sin(yaw), np.cos(yaw)])
        return axes

    def are_locked(self, rotations: Floats) -> NDArray[np.bool_]:
        """In which rows the link's spin does not tell the angles' rates."""
        return np.asarray((_pitch_cosines(rotations) < _LOCKED) & (self._still is None))

    def _after(self, start: Floats, end: Floats, previous: Floats) -> Floats:
        """A way that seems to go through a pole is halved, since most only pass close to it."""
        system = self._home.system
        angles = self.near(system.at(end).pose(self._frame).rotation, previous)
        overturns = np.cos(angles[PITCH]) * np.cos(previous[PITCH]) < 0
        if overturns and np.abs((end - start) / system.joint_scale).max() > _SHORTEST_STRIDE:
            middle = (start + end) / 2
            return self._after(middle, end, self._after(start, middle, previous))
        return angles


def swept(axes: Floats, rates: Floats) -> Floats:
    """The link's angular acceleration while the angles keep their rates: (rows, 3)."""
    roll, pitch, yaw = np.moveaxis(axes * rates[:, None], 2, 0)
    return np.asarray(np.cross(yaw, pitch) + np.cross(yaw + pitch, roll))


def _pitch_cosines(rotations: Floats) -> Floats:
    return np.asarray(np.hypot(rotations[..., 0, 0], rotations[..., 1, 0]))


def _with_one_known(rotation: Floats, angle: int, value: float) -> Floats:
    if angle == ROLL:
        rest = rotation @ rotation_from_rpy([-value, 0.0, 0.0])
        pitch, yaw = np.arctan2([-rest[2, 0], -rest[0, 1]], [rest[2, 2], rest[1, 1]])
        return np.array([value, pitch, yaw])
    rest = rotation_from_rpy([0.0, 0.0, -value]) @ rotation
    roll, pitch = np.arctan2([-rest[1, 2], -rest[2, 0]], [rest[1, 1], rest[0, 0]])
    return np.array([roll, pitch, value])
