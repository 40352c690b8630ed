"""A design's joints, which may end up in the tree or be cut."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from mb_dynamics.core.arrays import Floats, checked
from mb_dynamics.core.errors import unknown_name
from mb_dynamics.design.annotations import Annotations
from mb_dynamics.design.frames import Frame
from mb_dynamics.model.mechanism import LoopKind
from mb_dynamics.model.shapes import Vector, as_number, as_size
from mb_dynamics.model.spatial import X_AXIS, Y_AXIS, Z_AXIS, frame_along, unit

_KINDS = {kind.value: kind for kind in LoopKind} | {"continuous": LoopKind.REVOLUTE}
_AXES: dict[str, Floats] = {
    "x": X_AXIS,
    "y": Y_AXIS,
    "z": Z_AXIS,
    "-x": -X_AXIS,
    "-y": -Y_AXIS,
    "-z": -Z_AXIS,
}


class Step(NamedTuple):
    """A hinge or a slider. A joint is these in series, from its parent to its child."""

    name: str
    slides: bool
    axis: Floats


@dataclass(frozen=True, eq=False)
class DesignJoint:
    """With its positions at 0, the two frames coincide."""

    name: str
    kind: LoopKind
    parent: Frame
    child: Frame
    axes: tuple[Floats, ...] = ()
    #: The attributes of its <limit> and <dynamics>.
    numbers: Mapping[str, float] = field(default_factory=dict)
    annotations: Annotations = field(default_factory=Annotations)
    #: It was a <loop> in a file, and stays one.
    is_cut: bool = False
    #: A <coupling> sums it as the tree runs, so the tree must run from its parent to its child.
    is_directed: bool = False

    @property
    def steps(self) -> list[Step]:
        if self.kind is LoopKind.FIXED or self.is_cut:
            return []
        if self.kind is LoopKind.PLANAR:
            frame = frame_along(self.axes[0], X_AXIS, Y_AXIS).T
            parts = zip(("x", "y", "angle"), (True, True, False), frame, strict=True)
            return [Step(f"{self.name}_{part}", slides, axis) for part, slides, axis in parts]
        if len(self.axes) == 1:
            return [Step(self.name, self.kind is LoopKind.PRISMATIC, self.axes[0])]
        return [Step(f"{self.name}_{n}", False, axis) for n, axis in enumerate(self.axes, 1)]


def kind_named(name: str) -> LoopKind:
    if name not in _KINDS:
        raise ValueError(unknown_name("type", str(name), _KINDS))
    return _KINDS[name]


def checked_axes(
    kind: LoopKind, axis: str | Vector | None, axis2: str | Vector | None
) -> tuple[Floats, ...]:
    if kind is LoopKind.SPHERICAL and axis is None and axis2 is None:
        return X_AXIS, Y_AXIS, Z_AXIS
    count = {LoopKind.FIXED: 0, LoopKind.UNIVERSAL: 2, LoopKind.SPHERICAL: 2}.get(kind, 1)
    axes = []
    for index, (name, given) in enumerate({"axis": axis, "axis2": axis2}.items()):
        if (given is None) == (index < count):
            fault = f'needs an {name}, such as {name}="z"' if given is None else f"has no {name}"
            raise ValueError(f"a {kind.value} joint {fault}")
        if given is not None:
            axes.append(_direction(name, given))
    if count == 2 and abs(axes[0] @ axes[1]) > 1e-9:
        raise ValueError("axis2 must be normal to axis")
    return (*axes, np.cross(axes[0], axes[1])) if kind is LoopKind.SPHERICAL else tuple(axes)


def checked_numbers(kind: LoopKind, **options: Any) -> dict[str, float]:
    given = {name: value for name, value in options.items() if value is not None}
    if given and kind is LoopKind.FIXED:
        raise ValueError(f"a fixed joint has no {next(iter(given))}")
    if given and kind is LoopKind.PLANAR:
        raise ValueError(
            f"one {next(iter(given))} cannot serve a planar joint's sliders and its hinge; "
            "join two prismatic joints and a revolute one"
        )
    if ("lower" in given) != ("upper" in given):
        raise ValueError("give both lower and upper, or neither")
    numbers = {
        name: as_number(name, value)
        if name in ("lower", "upper")
        else as_size(name, value, may_be_zero=name in ("damping", "friction"))
        for name, value in given.items()
    }
    if "lower" in numbers:
        as_size("upper - lower", numbers["upper"] - numbers["lower"])
    return numbers


def _direction(name: str, given: str | Vector) -> Floats:
    if isinstance(given, str):
        if given not in _AXES:
            raise ValueError(unknown_name(name, given, _AXES))
        return _AXES[given]
    vector = checked(name, given, (3,))
    if np.linalg.norm(vector) < 1e-12:
        raise ValueError(f"{name} is zero; give its direction")
    return unit(vector)
