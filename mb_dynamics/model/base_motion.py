"""The given motion of a robot's root link, such as a gantry's or a ship's."""

import numpy as np
from numpy.typing import ArrayLike

from mb_dynamics.core.arrays import Floats, checked, frozen
from mb_dynamics.model.spatial import rotation_from_rpy

# A rotation matrix may be rounded to about six digits.
_ROUNDING = 1e-5
_ZERO = (0.0, 0.0, 0.0)


class BaseMotion:
    """The root link's motion at one instant, in the axes of a world frame that does not accelerate.

    The description's gravity is given in those axes too. `orientation` is the matrix whose columns
    are the root's axes, or roll, pitch and yaw as in URDF. `acceleration` is that of the root's
    origin, without gravity.
    """

    def __init__(
        self,
        *,
        orientation: ArrayLike = _ZERO,
        angular_velocity: ArrayLike = _ZERO,
        angular_acceleration: ArrayLike = _ZERO,
        acceleration: ArrayLike = _ZERO,
    ) -> None:
        rates = (
            checked("the base's angular_velocity", angular_velocity, (3,)),
            checked("the base's angular_acceleration", angular_acceleration, (3,)),
            checked("the base's acceleration", acceleration, (3,)),
        )
        #: (6, 3) the rotation matrix, followed by the three rates.
        self.parameters = frozen([*_as_rotation(orientation), *rates])

    def __repr__(self) -> str:
        names = "orientation", "angular_velocity", "angular_acceleration", "acceleration"
        return f"BaseMotion({', '.join(f'{n}={getattr(self, n).tolist()}' for n in names)})"

    @property
    def orientation(self) -> Floats:
        return self.parameters[:3]

    @property
    def angular_velocity(self) -> Floats:
        return self.parameters[3, :]

    @property
    def angular_acceleration(self) -> Floats:
        return self.parameters[4, :]

    @property
    def acceleration(self) -> Floats:
        return self.parameters[5, :]


def as_base(base: object) -> BaseMotion:
    if not isinstance(base, BaseMotion):
        raise TypeError(f"the base must be a BaseMotion, not {type(base).__name__}")
    return base


def root_rates(parameters: Floats, gravity: Floats) -> Floats:
    """Return ω, α and a in the root's axes, as rows, for one or many `BaseMotion.parameters`.

    a includes the tilt of gravity: a − g is what an accelerometer at the root's origin reads. All
    three are zero for a fixed base.
    """
    rates = parameters[..., 3:, :].copy()
    rates[..., 2, :] -= gravity
    rates = rates @ parameters[..., :3, :]
    rates[..., 2, :] += gravity
    return rates


def _as_rotation(orientation: ArrayLike) -> Floats:
    name = "the base's orientation"
    if np.ndim(orientation) < 2:
        return rotation_from_rpy(checked(f"{name}, as roll, pitch and yaw,", orientation, (3,)))
    matrix = checked(name, orientation, (3, 3))
    error = matrix.T @ matrix - np.eye(3)
    if np.abs(error).max() > _ROUNDING or np.linalg.det(matrix) < 0:
        raise ValueError(f"{name} is not a rotation matrix")
    return np.asarray(matrix - 0.5 * matrix @ error)
