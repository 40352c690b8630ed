"""The solids that give a link its mass and its appearance."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass
from math import isfinite
from numbers import Number, Real
from typing import Any, TypeAlias

import numpy as np

from mb_dynamics.core.arrays import Floats
from mb_dynamics.model.spatial import Pose, rotation_from_rpy

Vector: TypeAlias = Sequence[float] | Floats


@dataclass(frozen=True, kw_only=True)
class _Solid:
    """The options of every shape. In a design, any number but a colour may be a formula."""

    #: The pose of the shape's frame in the link's frame.
    xyz: Vector = (0.0, 0.0, 0.0)
    rpy: Vector = (0.0, 0.0, 0.0)
    #: Either a density in kg/m³ or a mass in kg. The solid is homogeneous.
    density: float | None = None
    mass: float | None = None
    #: Red, green, blue and opacity, from 0 to 1.
    color: Vector | None = None

    def __post_init__(self) -> None:
        self._set("xyz", as_vector("xyz", self.xyz))
        self._set("rpy", as_vector("rpy", self.rpy))
        if self.density is not None and self.mass is not None:
            raise ValueError("a shape takes a density or a mass, not both")
        for name in ("density", "mass"):
            if getattr(self, name) is not None:
                self._set(name, as_size(name, getattr(self, name), may_be_zero=True))
        if self.color is not None:
            self._set("color", _as_color(self.color))
        for name in ("radius", "length"):
            if hasattr(self, name):
                self._set(name, as_size(name, getattr(self, name)))

    @property
    def origin(self) -> Pose:
        return Pose(rotation_from_rpy(self.rpy), np.array(self.xyz))

    def _set(self, name: str, value: object) -> None:
        object.__setattr__(self, name, value)


@dataclass(frozen=True)
class Box(_Solid):
    """A box centred on its frame, with edges of this `size` along x, y and z."""

    size: Vector

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set("size", tuple(as_size("size", edge) for edge in as_vector("size", self.size)))


@dataclass(frozen=True)
class Cylinder(_Solid):
    """A cylinder along z, centred on its frame."""

    radius: float
    length: float

    @classmethod
    def between(cls, start: Vector, end: Vector, radius: float, **options: Any) -> Cylinder:
        """Return a rod from one point of the link to another."""
        ends = list(zip(as_vector("start", start), as_vector("end", end), strict=True))
        x, y, z = (last - first for first, last in ends)
        radial = np.hypot(x, y)
        middle = [(first + last) / 2 for first, last in ends]
        rpy = (0.0, np.arctan2(radial, z), np.arctan2(y, x))
        return cls(radius, np.hypot(radial, z), xyz=middle, rpy=rpy, **options)


@dataclass(frozen=True)
class Sphere(_Solid):
    radius: float


@dataclass(frozen=True, init=False)
class Mesh(_Solid):
    """A mesh file, by its path or `package://` address. `scale` is one factor, or one per axis."""

    filename: str
    scale: Vector

    def __init__(
        self, filename: str | os.PathLike[str], scale: float | Vector = 1.0, **options: Any
    ) -> None:
        super().__init__(**options)
        self._set("filename", os.fspath(filename))
        self._set("scale", as_vector("scale", scale if np.ndim(scale) else [scale] * 3))
        if any(isinstance(factor, float) and not factor for factor in self.scale):
            raise ValueError("scale must not be 0")


Shape: TypeAlias = Box | Cylinder | Sphere | Mesh


def as_number(name: str, value: Any) -> float:
    """Return a finite float. A design's formula (a Number, but not a Real) passes unchanged."""
    if isinstance(value, Real) and not isinstance(value, bool) and isfinite(value):
        return float(value)
    if isinstance(value, Number) and not isinstance(value, Real | complex):
        return value  # type: ignore[return-value]
    raise ValueError(f"{name} must be a finite number, not {value!r}")


def as_size(name: str, value: Any, may_be_zero: bool = False) -> float:
    size = as_number(name, value)
    if isinstance(size, float) and (size < 0 or not (size or may_be_zero)):
        wanted = "not be negative" if may_be_zero else "be positive"
        raise ValueError(f"{name} must {wanted}, but is {size:g}")
    return size


def as_vector(name: str, values: Any, count: int = 3) -> tuple[float, ...]:
    if isinstance(values, str) or not np.iterable(values) or len(items := list(values)) != count:
        raise ValueError(f"{name} must be {count} numbers, not {values!r}")
    return tuple(as_number(f"each of {name}", item) for item in items)


def _as_color(color: Any) -> tuple[float, ...]:
    parts = list(color) if np.iterable(color) else []
    parts += [1.0] * (len(parts) == 3)
    in_range = all(isinstance(part, Real) and 0 <= float(part) <= 1 for part in parts)
    if len(parts) != 4 or not in_range:
        raise ValueError(f"color must be red, green, blue and opacity from 0 to 1, not {color!r}")
    return tuple(map(float, parts))
