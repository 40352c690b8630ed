"""MuJoCo's convention for poses."""

import numpy as np
from numpy.typing import ArrayLike

from mb_dynamics.model.spatial import Pose, rotation_from_quaternion


def pose_of(position: ArrayLike, quaternion: ArrayLike = (1, 0, 0, 0)) -> Pose:
    """The quaternion's order is w, x, y, z."""
    rotation = rotation_from_quaternion(np.roll(np.array(quaternion, float), -1))
    return Pose(rotation, np.array(position, float))
