"""The joints of a design. Each one ends up in the tree or closes a loop."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from mb_dynamics.core.arrays import Floats, checked
from mb_dynamics.core.errors import unknown_name
from mb_dynamics.description.constraints import LOOP_KINDS
from mb_dynamics.design.annotations import Annotations
from mb_dynamics.design.frames import Frame
from mb_dynamics.model.mechanism import LoopKind
from mb_dynamics.model.shapes import Vector, as_number, as_size
from mb_dynamics.model.spatial import X_AXIS, Y_AXIS, Z_AXIS, frame_along, unit

_AXES: dict[str, Floats] = {"x": X_AXIS, "y": Y_AXIS, "z": Z_AXIS}
_AXES |= {f"-{name}": -axis for name, axis in _AXES.items()}


class PrimitiveJoint(NamedTuple):
    """A hinge or a slider. Every joint is a series of these, from its parent to its child."""

    name: str
    is_prismatic: bool
    axis: Floats


@dataclass(frozen=True, eq=False)
class DesignJoint:
    """A joint between two frames, which coincide when its positions are 0."""

    name: str
    kind: LoopKind
    parent: Frame
    child: Frame
    axes: tuple[Floats, ...] = ()
    #: The attributes of its <limit> and <dynamics>.
    numbers: Mapping[str, float] = field(default_factory=dict)
    annotations: Annotations = field(default_factory=Annotations)
    #: True if it was a <loop> in a loaded file. It then stays one.
    is_cut: bool = False
    #: True if a <coupling> depends on its sign, so that the tree must not reverse it.
    is_directed: bool = False

    @property
    def primitives(self) -> list[PrimitiveJoint]:
        if self.kind is LoopKind.FIXED or self.is_cut:
            return []
        if self.kind is LoopKind.PLANAR:
            frame = frame_along(self.axes[0], X_AXIS, Y_AXIS).T
            names = (f"{self.name}_{part}" for part in ("x", "y", "angle"))
            return list(map(PrimitiveJoint, names, (True, True, False), frame))
        if len(self.axes) == 1:
            return [PrimitiveJoint(self.name, self.kind is LoopKind.PRISMATIC, self.axes[0])]
        return [PrimitiveJoint(f"{self.name}_{n}", False, a) for n, a in enumerate(self.axes, 1)]


def kind_named(name: str) -> LoopKind:
    if name not in LOOP_KINDS:
        raise ValueError(unknown_name("type", str(name), LOOP_KINDS))
    return LOOP_KINDS[name]


def checked_axes(
    kind: LoopKind, axis: str | Vector | None, axis2: str | Vector | None
) -> tuple[Floats, ...]:
    if kind is LoopKind.SPHERICAL and axis is None and axis2 is None:
        return X_AXIS, Y_AXIS, Z_AXIS
    count = {LoopKind.FIXED: 0, LoopKind.UNIVERSAL: 2, LoopKind.SPHERICAL: 2}.get(kind, 1)
    axes = []
    for index, (name, given) in enumerate({"axis": axis, "axis2": axis2}.items()):
        if (given is None) == (index < count):
            problem = f'needs an {name}, such as {name}="z"' if given is None else f"has no {name}"
            raise ValueError(f"a {kind.value} joint {problem}")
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
