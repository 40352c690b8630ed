"""Rotations, poses and inertias."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from mb_dynamics.core.arrays import Floats, frozen

X_AXIS, Y_AXIS, Z_AXIS = frozen(np.eye(3))


def skew(vector: ArrayLike) -> Floats:
    """Return the matrix S for which S x = vector × x."""
    x, y, z = np.asarray(vector, dtype=np.float64)
    return np.array([[0.0, -z, y], [z, 0.0, -x], [-y, x, 0.0]])


def unit(vector: Floats) -> Floats:
    return vector / float(np.linalg.norm(vector))


def rotation_about(axis: Floats, angle: float) -> Floats:
    cross = skew(axis)
    return np.asarray(np.eye(3) + np.sin(angle) * cross + (1 - np.cos(angle)) * cross @ cross)


def rotation_from_rpy(rpy: ArrayLike) -> Floats:
    """Return Rz(yaw) Ry(pitch) Rx(roll), which is URDF's convention; or one for each row."""
    angles = np.asarray(rpy, dtype=np.float64).T
    (cr, cp, cy), (sr, sp, sy) = np.cos(angles), np.sin(angles)
    columns = [
        [cy * cp, sy * cp, -sp],
        [cy * sp * sr - sy * cr, sy * sp * sr + cy * cr, cp * sr],
        [cy * sp * cr + sy * sr, sy * sp * cr - cy * sr, cp * cr],
    ]
    return np.array(columns).T.copy()


def rpy_from_rotation(rotation: Floats) -> Floats:
    """Return roll and yaw in (-π, π] and pitch in [-π/2, π/2]. At ±π/2, the yaw is 0."""
    cos_pitch = np.hypot(rotation[0, 0], rotation[1, 0])
    yaw = np.arctan2(rotation[1, 0], rotation[0, 0]) if cos_pitch > 1e-12 else 0.0
    without_yaw = rotation_about(Z_AXIS, -yaw) @ rotation
    pitch = np.arctan2(-without_yaw[2, 0], without_yaw[0, 0])
    angles = np.array([np.arctan2(-without_yaw[1, 2], without_yaw[1, 1]), pitch, yaw])
    # Rounding must not decide between -π and π for a tool that points down.
    return np.where(angles < 1e-9 - np.pi, angles + 2 * np.pi, angles)


def rotation_from_quaternion(quaternion: Floats) -> Floats:
    """The order is x, y, z, w, as in ROS, and the length does not matter."""
    *vector, w = unit(quaternion / np.abs(quaternion).max())
    return np.asarray(np.eye(3) + 2 * skew(vector) @ (w * np.eye(3) + skew(vector)))


def quaternion_of(rotation: Floats) -> Floats:
    from scipy.spatial.transform import Rotation  # slow to import

    quaternion = Rotation.from_matrix(rotation).as_quat()
    return np.asarray(quaternion if quaternion[3] >= 0 else -quaternion)


def frame_along(z_axis: Floats, *x_hints: Floats) -> Floats:
    """Return a rotation with this z axis, and x towards the first hint that is not along z."""
    for hint in (*x_hints, np.eye(3)[np.argmin(np.abs(z_axis))]):
        y_axis = skew(z_axis) @ hint
        if np.linalg.norm(y_axis) > 1e-3 * np.linalg.norm(hint) + 1e-9:
            break
    y_axis = unit(y_axis)
    return np.column_stack([skew(y_axis) @ z_axis, y_axis, z_axis])


@dataclass(frozen=True, eq=False)
class Pose:
    """A rigid transform, which takes a point `p` to `rotation @ p + position`."""

    rotation: Floats = field(default_factory=lambda: np.eye(3))
    position: Floats = field(default_factory=lambda: np.zeros(3))

    def __matmul__(self, inner: Pose) -> Pose:
        return Pose(self.rotation @ inner.rotation, self.apply(inner.position))

    def apply(self, point: Floats) -> Floats:
        return self.rotation @ point + self.position

    def inverse(self) -> Pose:
        return Pose(self.rotation.T, -self.rotation.T @ self.position)


@dataclass(frozen=True, eq=False)
class Inertia:
    """A rigid body's mass, its centre of mass, and its rotational inertia about that centre."""

    mass: float = 0.0
    center: Floats = field(default_factory=lambda: np.zeros(3))
    rotational: Floats = field(default_factory=lambda: np.zeros((3, 3)))

    def __add__(self, other: Inertia) -> Inertia:
        mass = self.mass + other.mass
        moment = self.mass * self.center + other.mass * other.center
        center = moment / mass if mass else np.zeros(3)
        return Inertia(mass, center, self.about(center) + other.about(center))

    def scaled(self, factor: float) -> Inertia:
        return Inertia(self.mass * factor, self.center, self.rotational * factor)

    def about(self, point: Floats) -> Floats:
        """Return the rotational inertia about `point`, by the parallel-axis theorem."""
        lever = skew(self.center - point)
        return self.rotational - self.mass * lever @ lever

    def moved(self, pose: Pose) -> Inertia:
        """Return the same body, expressed in the frame that `pose` is given in."""
        rotational = pose.rotation @ self.rotational @ pose.rotation.T
        return Inertia(self.mass, pose.apply(self.center), rotational)

    @property
    def is_zero(self) -> bool:
        return not self.mass and not self.rotational.any()
