"""The links of a design, and the mass properties of their shapes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mb_dynamics.description.packages import SCHEME
from mb_dynamics.description.volumes import path_of, volume_of
from mb_dynamics.design.annotations import Annotations
from mb_dynamics.design.formulas import Formula, apply, is_zero
from mb_dynamics.design.frames import Origin, Symbolic, symbolic
from mb_dynamics.model.payload import Payload
from mb_dynamics.model.shapes import Mesh, Shape


class Inertial(NamedTuple):
    """Mass properties as in URDF: the rotational inertia is about `origin`, and in its axes."""

    mass: Any
    origin: Origin
    rotational: Symbolic


@dataclass(frozen=True, eq=False)
class Link:
    shapes: tuple[Shape, ...] = ()
    #: The mass, origin and flattened rotational inertia of each shape or payload that has mass.
    inertials: tuple[tuple[Any, Origin, tuple[Any, ...]], ...] = ()
    annotations: Annotations = field(default_factory=Annotations)
    #: The directory that the names of its meshes are relative to.
    directory: Path = field(default_factory=Path.cwd)
    #: True for an empty link. When it is attached, it merges into the link that it is mounted on.
    is_placeholder: bool = False

    @staticmethod
    def of(contents: Sequence[Shape | Payload]) -> Link:
        for item in contents:
            if not isinstance(item, Shape | Payload):
                raise ValueError(f"{item!r} is not a Box, Cylinder, Sphere, Mesh or Payload")
        inertials = [inertial for item in contents if (inertial := _inertial_of(item))]
        return Link(
            tuple(item for item in contents if not isinstance(item, Payload)),
            tuple((mass, origin, tuple(inertia.flat)) for mass, origin, inertia in inertials),
            is_placeholder=not contents,
        )

    @property
    def inertial(self) -> Inertial | None:
        parts = [Inertial(m, at, symbolic(i).reshape(3, 3)) for m, at, i in self.inertials]
        mass = sum(part.mass for part in parts)
        if len(parts) == 1 or is_zero(mass):
            return parts[0] if parts else None
        # A dimension may make the mass 0. The centre is then irrelevant, but must be finite.
        divisor = apply("max", mass, 1e-300) if isinstance(mass, Formula) else mass
        center = sum(symbolic(part.origin.xyz) * symbolic(part.mass / divisor) for part in parts)
        rotational = symbolic(np.zeros((3, 3)))
        for part in parts:
            rotation, offset = part.origin.rotation, symbolic(part.origin.xyz) - center
            rotational += rotation @ part.rotational @ rotation.T
            rotational += _inertia(part.mass, np.outer(offset, offset))
        return Inertial(mass, Origin(tuple(symbolic(center))), rotational)


def _inertial_of(item: Shape | Payload) -> Inertial | None:
    if isinstance(item, Payload):
        return Inertial(item.mass, Origin(tuple(map(float, item.center))), symbolic(item.inertia))
    if item.mass is None and item.density is None:
        if isinstance(item, Mesh) and not item.filename.startswith(SCHEME):
            path_of(item)
        return None
    volume = volume_of(item)
    mass = item.density * volume.size if item.mass is None else item.mass
    origin = Origin(item.xyz, item.rpy) @ Origin(tuple(volume.center))
    return Inertial(mass, origin, _inertia(mass, volume.second_moment))


def _inertia(mass: Any, second_moment: Symbolic) -> Symbolic:
    x, y, z = second_moment.diagonal()
    inertia = -second_moment
    np.fill_diagonal(inertia, symbolic([y + z, x + z, x + y]))
    return inertia * symbolic(mass)
