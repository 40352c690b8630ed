"""The volume, centroid and second moment of a shape. Its sizes may be a design's formulas."""

from __future__ import annotations

from math import pi
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mb_dynamics.description.shapes import find_mesh, read_mesh
from mb_dynamics.model.shapes import Box, Cylinder, Mesh, Shape, Sphere


class Volume(NamedTuple):
    size: Any
    center: NDArray[Any]
    #: The mean of r rᵀ over the volume, with r measured from the centre.
    second_moment: NDArray[Any]

    def stretched(self, factors: ArrayLike) -> Volume:
        """Return it scaled along x, y and z."""
        scale = np.array(factors, object)
        size = self.size * abs(scale.prod())
        return Volume(size, self.center * scale, self.second_moment * np.outer(scale, scale))


def volume_of(shape: Shape) -> Volume:
    match shape:
        case Box(size=(x, y, z)):
            size, moments = x * y * z, [x**2 / 12, y**2 / 12, z**2 / 12]
        case Cylinder(radius=radius, length=length):
            size, moments = pi * radius**2 * length, [*[radius**2 / 4] * 2, length**2 / 12]
        case Sphere(radius=radius):
            size, moments = 4 / 3 * pi * radius**3, [radius**2 / 5] * 3
        case Mesh():
            return _mesh_volume(path_of(shape)).stretched(shape.scale)
    return Volume(size, np.array([0.0] * 3, object), np.diag(np.array(moments, object)))


def path_of(mesh: Mesh) -> Path:
    if (path := find_mesh(mesh.filename, Path.cwd())) is None:
        raise ValueError(f"cannot find the mesh '{mesh.filename}' from {Path.cwd()}")
    return path


def _mesh_volume(path: Path) -> Volume:
    import trimesh

    vertices, triangles = read_mesh(path)
    # Far from the origin, the moments would lose digits to cancellation.
    centroid = vertices.mean(axis=0)
    mesh = trimesh.Trimesh(vertices - centroid, triangles, process=False)
    if not (mesh.is_watertight and mesh.is_winding_consistent):
        problem = "its faces point both in and out" if mesh.is_watertight else "it is not closed"
        raise ValueError(
            f"the mesh '{path}' has no volume to weigh: {problem}. Repair it, or give it no "
            "mass and add primitives or a Payload that have one"
        )
    with np.errstate(all="ignore"):
        # If the faces point inwards, this and the inertia are negative.
        volume = float(mesh.volume)
    if abs(volume) <= 1e-12 * mesh.scale**3:
        raise ValueError(f"the mesh '{path}' has no volume to weigh: it is flat")
    gyration = mesh.moment_inertia / volume
    second_moment = np.trace(gyration) / 2 * np.eye(3) - gyration
    center = mesh.center_mass + centroid
    return Volume(abs(volume), center.astype(object), second_moment.astype(object))
