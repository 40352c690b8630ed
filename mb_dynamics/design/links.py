"""A design's links, and the mass properties of their shapes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from math import pi
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mb_dynamics.description.meshes import find_mesh, read_mesh
from mb_dynamics.description.packages import SCHEME
from mb_dynamics.design.annotations import Annotations
from mb_dynamics.design.formulas import Formula, apply, is_zero
from mb_dynamics.design.frames import Origin, Terms, terms
from mb_dynamics.model.payload import Payload
from mb_dynamics.model.shapes import Box, Cylinder, Mesh, Shape, Sphere


class Inertial(NamedTuple):
    """As URDF has it: the rotational inertia is about `origin`, and in its axes."""

    mass: Any
    origin: Origin
    rotational: Terms


class _Volume(NamedTuple):
    size: Any
    center: Terms
    #: The mean of r rᵀ, with r from the centre.
    spread: Terms


@dataclass(frozen=True, eq=False)
class Link:
    shapes: tuple[Shape, ...] = ()
    #: One for each shape or payload that has weight: its mass, origin and rotational inertia.
    weights: tuple[tuple[Any, Origin, tuple[Any, ...]], ...] = ()
    annotations: Annotations = field(default_factory=Annotations)
    #: Where its meshes are looked for.
    directory: Path = field(default_factory=Path.cwd)
    #: It has nothing of its own, so that mounting it leaves only the link that it is mounted on.
    is_stand_in: bool = False

    @staticmethod
    def of(contents: Sequence[Shape | Payload]) -> Link:
        for item in contents:
            if not isinstance(item, Shape | Payload):
                raise ValueError(f"{item!r} is no Box, Cylinder, Sphere, Mesh or Payload")
        weights = [weight for item in contents if (weight := _weight(item))]
        return Link(
            tuple(item for item in contents if not isinstance(item, Payload)),
            tuple((mass, origin, tuple(inertia.flat)) for mass, origin, inertia in weights),
            is_stand_in=not contents,
        )

    @property
    def inertial(self) -> Inertial | None:
        parts = [Inertial(m, at, terms(inertia).reshape(3, 3)) for m, at, inertia in self.weights]
        mass = sum(part.mass for part in parts)
        if len(parts) == 1 or is_zero(mass):
            return parts[0] if parts else None
        # A dimension may bring the mass to 0, and the centre is then of no account.
        divisor = apply("max", mass, 1e-300) if isinstance(mass, Formula) else mass
        center = sum(terms(part.origin.xyz) * terms(part.mass / divisor) for part in parts)
        rotational = terms(np.zeros((3, 3)))
        for part in parts:
            turn, lever = part.origin.rotation, terms(part.origin.xyz) - center
            rotational += turn @ part.rotational @ turn.T
            rotational += _inertia(part.mass, np.outer(lever, lever))
        return Inertial(mass, Origin(tuple(terms(center))), rotational)


def _weight(item: Shape | Payload) -> Inertial | None:
    if isinstance(item, Payload):
        return Inertial(item.mass, Origin(tuple(map(float, item.center))), terms(item.inertia))
    if item.mass is None and item.density is None:
        if isinstance(item, Mesh) and not item.filename.startswith(SCHEME):
            _path_of(item)
        return None
    volume = _volume(item)
    mass = item.density * volume.size if item.mass is None else item.mass
    origin = Origin(item.xyz, item.rpy) @ Origin(tuple(volume.center))
    return Inertial(mass, origin, _inertia(mass, volume.spread))


def _inertia(mass: Any, spread: Terms) -> Terms:
    x, y, z = spread.diagonal()
    inertia = -spread
    np.fill_diagonal(inertia, terms([y + z, x + z, x + y]))
    return inertia * terms(mass)


def _volume(shape: Shape) -> _Volume:
    match shape:
        case Box(size=(x, y, z)):
            size, spreads = x * y * z, [x**2 / 12, y**2 / 12, z**2 / 12]
        case Cylinder(radius=radius, length=length):
            size, spreads = pi * radius**2 * length, [*[radius**2 / 4] * 2, length**2 / 12]
        case Sphere(radius=radius):
            size, spreads = 4 / 3 * pi * radius**3, [radius**2 / 5] * 3
        case Mesh():
            (size, center, spread), scale = _enclosed(_path_of(shape)), terms(shape.scale)
            size = size * abs(scale.prod())
            return _Volume(size, center * scale, spread * np.outer(scale, scale))
    return _Volume(size, terms([0.0] * 3), np.diag(terms(spreads)))


def _path_of(mesh: Mesh) -> Path:
    if (path := find_mesh(mesh.filename, Path.cwd())) is None:
        raise ValueError(f"cannot find the mesh '{mesh.filename}' from {Path.cwd()}")
    return path


def _enclosed(path: Path) -> _Volume:
    import trimesh

    vertices, triangles = read_mesh(path)
    # Far from the file's origin, the moments would be small differences of large numbers.
    middle = vertices.mean(axis=0)
    mesh = trimesh.Trimesh(vertices - middle, triangles, process=False)
    if not (mesh.is_watertight and mesh.is_winding_consistent):
        fault = "its faces point both in and out" if mesh.is_watertight else "it is not closed"
        raise ValueError(
            f"the mesh '{path}' has no volume to weigh: {fault}. Mend it, or draw with it and "
            "weigh with primitives or a Payload"
        )
    with np.errstate(all="ignore"):
        volume = float(mesh.volume)  # negative if all faces point inwards, and so is the inertia
    if abs(volume) <= 1e-12 * mesh.scale**3:
        raise ValueError(f"the mesh '{path}' has no volume to weigh: it is flat")
    gyration = mesh.moment_inertia / volume
    spread = np.trace(gyration) / 2 * np.eye(3) - gyration
    return _Volume(abs(volume), terms(mesh.center_mass + middle), terms(spread))
