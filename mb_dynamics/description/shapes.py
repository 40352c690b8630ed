"""Reads the shapes of links: their <visual> and <collision> tags, and their mesh files."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from mb_dynamics.core.arrays import Floats, Integers
from mb_dynamics.core.errors import DescriptionError
from mb_dynamics.description.document import Document, Element, children, tag_of
from mb_dynamics.description.packages import SCHEME, find_file
from mb_dynamics.model.shapes import Box, Cylinder, Mesh, Shape, Sphere
from mb_dynamics.model.spatial import rpy_from_rotation


def find_mesh(filename: str, directory: Path) -> Path | None:
    """Return the file that `filename` means in a description in `directory`, if it exists."""
    name = filename.removeprefix("file://")
    path = find_file(name, directory) if name.startswith(SCHEME) else directory / name
    return path.absolute() if path and os.path.isfile(path) else None


def read_mesh(path: str | Path) -> tuple[Floats, Integers]:
    """Return the vertices, in the file's unit of length, and each triangle's vertex indices."""
    try:
        import trimesh
    except ImportError:
        raise DescriptionError(f"to read the mesh '{path}', run: pip install trimesh") from None
    try:
        mesh = trimesh.load(str(path), force="mesh")
        if Path(path).suffix.lower() == ".dae":  # ROS applies a file's unit only for COLLADA.
            mesh.convert_units("meters")
        # Formats that keep normals or textures repeat a vertex for each face that it is in.
        mesh.merge_vertices(merge_tex=True, merge_norm=True)
        vertices, triangles = np.array(mesh.vertices, np.float64), np.array(mesh.faces, np.int64)
    except Exception as error:  # Each format's parser raises its own kinds of error.
        raise DescriptionError(f"cannot read the mesh '{path}': {error}") from None
    if not len(triangles):
        raise DescriptionError(f"the mesh '{path}' has no triangles")
    return vertices, triangles


def read_shapes(document: Document, *tags: str) -> dict[str, list[Shape | None]]:
    """Return each link's shapes from the first of `tags`, such as "visual", that the link has.

    A mesh gets its absolute path. A shape that cannot be drawn, such as a missing mesh, is None:
    shapes do not affect the dynamics, so they never keep a robot from loading.
    """
    materials = document.root.iter("{*}material")
    colors = {tag.get("name"): rgba for tag in materials if (rgba := _color(document, tag))}
    shapes = {}
    for name, link in document.named("link").items():
        elements = next((found for tag in tags if (found := children(link, tag))), [])
        shapes[name] = [_shape(document, element, colors) for element in elements]
    return shapes


def sizes_of(shape: Shape) -> dict[str, Any]:
    """Return the numbers of a shape's geometry, by the names that both URDF and SDF give them."""
    names = (name for name in ("size", "radius", "length", "scale") if hasattr(shape, name))
    return {name: np.array(getattr(shape, name), object).ravel() for name in names}


def _shape(
    document: Document, element: Element, colors: dict[str | None, list[float]]
) -> Shape | None:
    color = None
    for material in children(element, "material"):
        color = _color(document, material) or colors.get(material.get("name"))
    try:
        origin = document.origin(element)
        options = {"xyz": origin.position, "rpy": rpy_from_rotation(origin.rotation)}
        solids = children(document.child(element, "geometry"))
        return _solid(document, solids[0], color=color, **options) if solids else None
    except (DescriptionError, ValueError):
        return None


def _solid(document: Document, element: Element, **options: Any) -> Shape | None:
    match tag_of(element):
        case "box":
            return Box(document.numbers(element, "size", 3), **options)
        case "sphere":
            return Sphere(document.number(element, "radius"), **options)
        case "cylinder" | "capsule" | "drake:capsule":
            radius, length = (document.number(element, name) for name in ("radius", "length"))
            return Cylinder(radius, length, **options)
        case "mesh":
            directory = document.path.parent if document.path else Path.cwd()
            path = find_mesh(document.attribute(element, "filename"), directory)
            count = len(element.get("scale", "").split())
            scale = np.ones(3) * (document.numbers(element, "scale", count) if count else 1.0)
            return Mesh(path, scale, **options) if path else None
    return None


def _color(document: Document, material: Element) -> list[float]:
    """Return the material's RGBA, or an empty list if it has none."""
    try:
        rgba = document.numbers(document.child(material, "color"), "rgba", 4)
    except DescriptionError:
        return []
    return [float(part) for part in rgba.clip(0, 1)]
