"""The solids that a link is made of, and drawn as."""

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
    """In a design, any number but a colour's may be a formula of its dimensions."""

    #: Of the shape's own frame, in the link's.
    xyz: Vector = (0.0, 0.0, 0.0)
    rpy: Vector = (0.0, 0.0, 0.0)
    #: Either of these two gives it weight, which is spread evenly.
    density: float | None = None
    mass: float | None = None
    #: Red, green, blue and opacity, from 0 to 1.
    color: Vector | None = None

    def __post_init__(self) -> None:
        self._keep("xyz", as_vector("xyz", self.xyz))
        self._keep("rpy", as_vector("rpy", self.rpy))
        if self.density is not None and self.mass is not None:
            raise ValueError("a shape takes a density or a mass, not both")
        for name in ("density", "mass"):
            if getattr(self, name) is not None:
                self._keep(name, as_size(name, getattr(self, name), may_be_zero=True))
        if self.color is not None:
            self._keep("color", _as_color(self.color))

    @property
    def origin(self) -> Pose:
        return Pose(rotation_from_rpy(self.rpy), np.array(self.xyz))

    def _keep(self, name: str, value: object) -> None:
        object.__setattr__(self, name, value)


@dataclass(frozen=True)
class Box(_Solid):
    """Centred on its frame, with edges of this `size` along x, y and z."""

    size: Vector

    def __post_init__(self) -> None:
        super().__post_init__()
        self._keep("size", tuple(as_size("size", edge) for edge in as_vector("size", self.size)))


@dataclass(frozen=True)
class Cylinder(_Solid):
    """Centred on its frame, along z."""

    radius: float
    length: float

    def __post_init__(self) -> None:
        super().__post_init__()
        self._keep("radius", as_size("radius", self.radius))
        self._keep("length", as_size("length", self.length))

    @classmethod
    def between(cls, start: Vector, end: Vector, radius: float, **options: Any) -> Cylinder:
        """A rod from one point of the link to another."""
        ends = list(zip(as_vector("start", start), as_vector("end", end), strict=True))
        x, y, z = (last - first for first, last in ends)
        across = np.hypot(x, y)
        middle = [(first + last) / 2 for first, last in ends]
        rpy = (0.0, np.arctan2(across, z), np.arctan2(y, x))
        return cls(radius, np.hypot(across, z), xyz=middle, rpy=rpy, **options)


@dataclass(frozen=True)
class Sphere(_Solid):
    radius: float

    def __post_init__(self) -> None:
        super().__post_init__()
        self._keep("radius", as_size("radius", self.radius))


@dataclass(frozen=True, init=False)
class Mesh(_Solid):
    """A mesh file, by its path or `package://` address. `scale` is one factor, or one per axis."""

    filename: str
    scale: Vector

    def __init__(
        self, filename: str | os.PathLike[str], scale: float | Vector = 1.0, **options: Any
    ) -> None:
        super().__init__(**options)
        self._keep("filename", os.fspath(filename))
        self._keep("scale", as_vector("scale", scale if np.ndim(scale) else [scale] * 3))
        if any(isinstance(factor, float) and not factor for factor in self.scale):
            raise ValueError("scale must not be 0")


Shape: TypeAlias = Box | Cylinder | Sphere | Mesh


def as_number(name: str, value: Any) -> float:
    """A finite float. A design's formula, which is a Number but no Real, passes as it is."""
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
    if len(parts) != 4 or not all(
        isinstance(part, Real) and 0 <= float(part) <= 1 for part in parts
    ):
        raise ValueError(f"color must be red, green, blue and opacity from 0 to 1, not {color!r}")
    return tuple(map(float, parts))
