"""The given motion of a robot's root link, such as a gantry's or a ship's."""

import numpy as np
from numpy.typing import ArrayLike

from mb_dynamics.core.arrays import Floats, checked, frozen
from mb_dynamics.model.spatial import rotation_from_rpy

# A rotation matrix may be rounded to about six digits.
_ROUNDING = 1e-5
_ZERO = (0.0, 0.0, 0.0)
_FIELDS = "orientation", "angular_velocity", "angular_acceleration", "acceleration"


class BaseMotion:
    """The root link's motion at one instant, in the axes of a world frame that does not accelerate.

    The description's gravity is given in those axes too. `orientation` is the matrix whose columns
    are the root's axes, or roll, pitch and yaw as in URDF. `acceleration` is that of the root's
    origin, without gravity. For a motion, any of them may have one value for each row.
    """

    def __init__(
        self,
        *,
        orientation: ArrayLike = _ZERO,
        angular_velocity: ArrayLike = _ZERO,
        angular_acceleration: ArrayLike = _ZERO,
        acceleration: ArrayLike = _ZERO,
    ) -> None:
        rotation = _as_rotation(orientation)
        given = angular_velocity, angular_acceleration, acceleration
        rates = [_vectors(name, value) for name, value in zip(_FIELDS[1:], given, strict=True)]
        try:
            rows = np.broadcast_arrays(*np.moveaxis(rotation, -2, 0), *rates)
        except ValueError:
            raise ValueError("the base's values must have the same number of rows") from None
        #: (..., 6, 3) the rotation matrix, followed by the three rates.
        self.parameters = frozen(np.stack(rows, axis=-2))

    def __repr__(self) -> str:
        return f"BaseMotion({', '.join(f'{n}={getattr(self, n).tolist()}' for n in _FIELDS)})"

    @property
    def orientation(self) -> Floats:
        return self.parameters[..., :3, :]

    @property
    def angular_velocity(self) -> Floats:
        return self.parameters[..., 3, :]

    @property
    def angular_acceleration(self) -> Floats:
        return self.parameters[..., 4, :]

    @property
    def acceleration(self) -> Floats:
        return self.parameters[..., 5, :]


def base_parameters(base: object, rows: tuple[int, ...] = ()) -> Floats:
    """Return the `parameters` of a `BaseMotion` for one instant, or for these `rows` of them."""
    if not isinstance(base, BaseMotion):
        raise TypeError(f"the base must be a BaseMotion, not {type(base).__name__}")
    if (shape := base.parameters.shape[:-2]) not in ((), rows):
        wanted = f"one value, or {rows} rows" if rows else "one value"
        raise ValueError(f"the base has {shape} rows; here it must have {wanted}")
    return base.parameters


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


def _vectors(name: str, values: ArrayLike) -> Floats:
    return checked(f"the base's {name}", values, (*np.shape(values)[:-1], 3))


def _as_rotation(orientation: ArrayLike) -> Floats:
    values = _vectors("orientation", orientation)
    if values.shape[-2:] != (3, 3):
        return rotation_from_rpy(values)
    error = values.swapaxes(-1, -2) @ values - np.eye(3)
    if np.abs(error).max(initial=0.0) > _ROUNDING or (np.linalg.det(values) < 0).any():
        raise ValueError(
            "the base's orientation is 3 by 3, but is not a rotation matrix; for exactly three "
            "rows of roll, pitch and yaw, give a matrix for each row instead"
        )
    return np.asarray(values - 0.5 * values @ error)
