"""Frames on links, whose numbers may be formulas."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from mb_dynamics.design.formulas import Formula, apply, is_zero
from mb_dynamics.model.shapes import Vector, as_number
from mb_dynamics.model.spatial import Pose, rpy_from_rotation

#: An array of numbers and formulas.
Terms: TypeAlias = NDArray[Any]


@dataclass(frozen=True, eq=False)
class Origin:
    """A pose as URDF writes it. Angles stay as they were given unless two turns are combined."""

    xyz: Vector = (0.0, 0.0, 0.0)
    rpy: Vector = (0.0, 0.0, 0.0)

    @staticmethod
    def of(pose: Pose) -> Origin:
        return Origin(_tidy(pose.position), _tidy(rpy_from_rotation(pose.rotation)))

    @property
    def is_identity(self) -> bool:
        return is_zero(*self.xyz, *self.rpy)

    @property
    def rotation(self) -> Terms:
        roll, pitch, yaw = self.rpy
        return terms(_turn(2, yaw) @ _turn(1, pitch) @ _turn(0, roll))

    def apply(self, point: Vector) -> Terms:
        return terms(terms(self.xyz) + self.rotation @ terms(point))

    def __matmul__(self, inner: Origin) -> Origin:
        if is_zero(*self.rpy) or is_zero(*inner.rpy):
            rpy = inner.rpy if is_zero(*self.rpy) else self.rpy
        else:
            rpy = _angles(self.rotation @ inner.rotation)
        return Origin(_tidy(self.apply(inner.xyz)), rpy)

    def inverse(self) -> Origin:
        back = self.rotation.T
        is_one_turn = sum(is_zero(angle) for angle in self.rpy) >= 2
        rpy = _tidy(-terms(self.rpy)) if is_one_turn else _angles(back)
        return Origin(_tidy(back @ -terms(self.xyz)), rpy)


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
        """The frame at this position and with these angles, in this one."""
        given = {"x": x, "y": y, "z": z, "roll": roll, "pitch": pitch, "yaw": yaw}
        values = tuple(as_number(name, value) for name, value in given.items())
        return Frame(self.link, self.origin @ Origin(values[:3], values[3:]))


def terms(values: Any) -> Terms:
    return np.array(values, dtype=object)


def _turn(axis: int, angle: Any) -> Terms:
    cos, sin = (apply(name, angle) for name in ("cos", "sin"))
    # A quarter turn is to leave exact zeros, which the compiler folds.
    cos, sin = (0.0 if isinstance(v, float) and abs(v) < 1e-15 else v for v in (cos, sin))
    turn = terms([[1.0, 0.0, 0.0], [0.0, cos, -sin], [0.0, sin, cos]])
    return np.roll(turn, axis, (0, 1))


def _angles(rotation: Terms) -> Vector:
    if not any(isinstance(entry, Formula) for entry in rotation.flat):
        return _tidy(rpy_from_rotation(rotation.astype(np.float64)))
    # At a pitch of ±π/2 the yaw is noise, and the roll that is found after it makes up for that.
    yaw = apply("atan2", rotation[1, 0], rotation[0, 0])
    rest = _turn(2, yaw).T @ rotation
    return apply("atan2", -rest[1, 2], rest[1, 1]), apply("atan2", -rest[2, 0], rest[0, 0]), yaw


def _tidy(values: Any) -> tuple[Any, ...]:
    """To 15 decimals, so that a number which went through a rotation reads as it was written."""
    return tuple(v if isinstance(v, Formula) else round(float(v), 15) + 0.0 for v in values)
