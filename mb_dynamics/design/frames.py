"""Frames that are fixed in links. Their numbers may be formulas."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from mb_dynamics.design.formulas import Formula, apply, is_zero
from mb_dynamics.model.shapes import Vector, as_number
from mb_dynamics.model.spatial import Pose, rpy_from_rotation

#: An array of numbers and formulas.
Symbolic: TypeAlias = NDArray[Any]


@dataclass(frozen=True, eq=False)
class Origin:
    """A pose as URDF writes it. Angles stay as they were given unless two rotations combine."""

    xyz: Vector = (0.0, 0.0, 0.0)
    rpy: Vector = (0.0, 0.0, 0.0)

    @staticmethod
    def of(pose: Pose) -> Origin:
        return Origin(_rounded(pose.position), _rounded(rpy_from_rotation(pose.rotation)))

    @property
    def is_identity(self) -> bool:
        return is_zero(*self.xyz, *self.rpy)

    @property
    def rotation(self) -> Symbolic:
        roll, pitch, yaw = self.rpy
        return symbolic(_axis_rotation(2, yaw) @ _axis_rotation(1, pitch) @ _axis_rotation(0, roll))

    def apply(self, point: Vector) -> Symbolic:
        return symbolic(symbolic(self.xyz) + self.rotation @ symbolic(point))

    def __matmul__(self, inner: Origin) -> Origin:
        if is_zero(*self.rpy) or is_zero(*inner.rpy):
            rpy = inner.rpy if is_zero(*self.rpy) else self.rpy
        else:
            rpy = _rpy(self.rotation @ inner.rotation)
        return Origin(_rounded(self.apply(inner.xyz)), rpy)

    def inverse(self) -> Origin:
        rotation = self.rotation.T
        is_single_rotation = sum(is_zero(angle) for angle in self.rpy) >= 2
        rpy = _rounded(-symbolic(self.rpy)) if is_single_rotation else _rpy(rotation)
        return Origin(_rounded(rotation @ -symbolic(self.xyz)), rpy)


@dataclass(frozen=True, eq=False)
class Frame:
    """A link of a design, or a frame that is fixed in one."""

    link: str
    origin: Origin = Origin()

    def at(
        self,
        x: float = 0.0,
        y: float = 0.0,
        z: float = 0.0,
        roll: float = 0.0,
        pitch: float = 0.0,
        yaw: float = 0.0,
    ) -> Frame:
        """Return the frame at this position and orientation, relative to this frame."""
        given = {"x": x, "y": y, "z": z, "roll": roll, "pitch": pitch, "yaw": yaw}
        values = tuple(as_number(name, value) for name, value in given.items())
        return Frame(self.link, self.origin @ Origin(values[:3], values[3:]))


def symbolic(values: Any) -> Symbolic:
    return np.array(values, dtype=object)


def _axis_rotation(axis: int, angle: Any) -> Symbolic:
    cos, sin = (apply(name, angle) for name in ("cos", "sin"))
    # A quarter turn must give exact zeros, so that the compiler can fold them away.
    cos, sin = (0.0 if isinstance(v, float) and abs(v) < 1e-15 else v for v in (cos, sin))
    rotation = symbolic([[1.0, 0.0, 0.0], [0.0, cos, -sin], [0.0, sin, cos]])
    return np.roll(rotation, axis, (0, 1))


def _rpy(rotation: Symbolic) -> Vector:
    if not any(isinstance(entry, Formula) for entry in rotation.flat):
        return _rounded(rpy_from_rotation(rotation.astype(np.float64)))
    # At a pitch of ±π/2 the yaw is arbitrary. The roll is found after it, and compensates.
    yaw = apply("atan2", rotation[1, 0], rotation[0, 0])
    rest = _axis_rotation(2, yaw).T @ rotation
    return apply("atan2", -rest[1, 2], rest[1, 1]), apply("atan2", -rest[2, 0], rest[0, 0]), yaw


def _rounded(values: Any) -> tuple[Any, ...]:
    """Round to 15 decimals, which hides the rounding error of a rotation."""
    return tuple(v if isinstance(v, Formula) else round(float(v), 15) + 0.0 for v in values)
