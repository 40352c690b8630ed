"""Roll, pitch and yaw as coordinates: their rates, their continuity, and their values at home."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from mb_dynamics.core.arrays import Floats
from mb_dynamics.model.mechanism import LinkFrame
from mb_dynamics.model.spatial import Y_AXIS, Z_AXIS, Pose, rotation_from_rpy, rpy_from_rotation
from mb_dynamics.solver.system import Configuration

ROLL, PITCH, YAW = range(3)
#: Thresholds on cos(pitch). The rounding error of an angle's acceleration grows as 1 / cos².
NEAR_LOCK, LOCKED = 1e-2, 1e-4
# Angles that differ by less are equal, since π may be written as 3.14.
_ROUNDED = 1e-2


class AngleOrigin(NamedTuple):
    """The angle coordinates are those of `frame`, continued from `at_home`, plus `offset`."""

    frame: LinkFrame
    at_home: Floats
    offset: Floats


def angle_origin(home: Configuration, link: str, coordinates: Collection[str]) -> AngleOrigin:
    rotation = home.pose(LinkFrame(link)).rotation
    rpy = rpy_from_rotation(rotation)
    if np.cos(rpy[PITCH]) < NEAR_LOCK and _only_yaws(home, link):
        # Roll and pitch are constant, so take them out: the frame that remains is level.
        # Only the y axis shows its yaw. The x axis leans wherever rounding has put it.
        yaw = np.arctan2(-rotation[0, 1], rotation[1, 1])
        rpy = _principal(np.array([0.0, rpy[PITCH], yaw]))
        level = rpy * Z_AXIS
        frame = LinkFrame(link, Pose(rotation.T @ rotation_from_rpy(level)))
        return AngleOrigin(frame, level, rpy - level)
    at_zero = rpy_from_rotation(home.system.mechanism.poses_at_zero[link].rotation)
    if "pitch" in coordinates and _is_overturned(rpy, at_zero, coordinates):
        rpy = _principal(_second_set(rpy))
    return AngleOrigin(LinkFrame(link), rpy, np.zeros(3))


def _only_yaws(home: Configuration, link: str) -> bool:
    *tilt, turn = np.linalg.norm(home.link_jacobians(link)[1] @ home.tangents, axis=1)
    return bool(max(tilt) < _ROUNDED * turn)


def _is_overturned(rpy: Floats, at_zero: Floats, coordinates: Collection[str]) -> bool:
    """Return whether the pitch is meant to be beyond ±π/2, though `rpy` has it within.

    The sign is a half turn in the angles that are no coordinates: since the joints were at zero
    or, if pitch is the only one, since the root's frame.
    """
    others = [angle for angle, name in ((ROLL, "roll"), (YAW, "yaw")) if name not in coordinates]
    if not others or (YAW in others and abs(rpy[YAW]) < np.pi / 2 + _ROUNDED):
        return False
    by_joints = (np.abs(wrapped(rpy - at_zero))[others] > np.pi - _ROUNDED).all()
    return bool(by_joints or (len(others) == 2 and abs(rpy[ROLL]) > np.pi / 2 - _ROUNDED))


def rpy_axes(rpy: Floats) -> Floats:
    """Return E in ω = E ṙ, whose columns are the axes of the roll, pitch and yaw rates."""
    pitch_axis = rotation_from_rpy([0.0, 0.0, rpy[YAW]]) @ Y_AXIS
    return np.column_stack([rotation_from_rpy(rpy)[:, 0], pitch_axis, Z_AXIS])


def nearest_rpy(rotation: Floats, previous: Floats) -> Floats:
    """Return the roll, pitch and yaw of this rotation that are nearest to `previous`."""
    rpy = rpy_from_rotation(rotation)
    changes = wrapped([rpy, _second_set(rpy)] - previous)
    return np.asarray(previous + changes[np.abs(changes).sum(axis=1).argmin()])


def _second_set(rpy: Floats) -> Floats:
    """Return the other angles of the same rotation."""
    return np.pi + rpy * [1, -1, 1]


def _principal(angles: Floats) -> Floats:
    """Wrap to (-π, π]. Rounding must not decide between -π and π."""
    angles = wrapped(angles)
    return np.where(angles < 1e-9 - np.pi, angles + 2 * np.pi, angles)


def wrapped(angles: Floats) -> Floats:
    return (angles + np.pi) % (2 * np.pi) - np.pi
