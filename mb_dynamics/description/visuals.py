"""The shapes that a description draws its links with."""

from pathlib import Path
from typing import Any

import numpy as np

from mb_dynamics.core.arrays import Floats
from mb_dynamics.core.errors import DescriptionError
from mb_dynamics.description.document import Document, Element, children, tag_of
from mb_dynamics.description.meshes import find_mesh
from mb_dynamics.model.shapes import Box, Cylinder, Mesh, Shape, Sphere
from mb_dynamics.model.spatial import rpy_from_rotation


def read_visuals(document: Document) -> dict[str, list[Shape | None]]:
    """Each link's visuals or, if it has none, its collision shapes.

    A mesh gets its absolute path. None stands for a shape that cannot be drawn, such as a mesh
    that is missing: looks bear on no effort, so they never stop a robot from loading.
    """
    materials = document.root.iter("{*}material")
    colors = {tag.get("name"): rgba for tag in materials if (rgba := _color(document, tag))}
    return {
        name: [
            _shape(document, element, colors)
            for element in children(link, "visual") or children(link, "collision")
        ]
        for name, link in document.named("link").items()
    }


def _shape(
    document: Document, element: Element, colors: dict[str | None, list[float]]
) -> Shape | None:
    color = None
    for material in children(element, "material"):
        color = _color(document, material) or colors.get(material.get("name"))
    try:
        origin = document.origin(element)
        options = {
            "xyz": origin.position,
            "rpy": rpy_from_rotation(origin.rotation),
            "color": color,
        }
        solids = children(document.child(element, "geometry"))
        return _solid(document, solids[0], options) if solids else None
    except (DescriptionError, ValueError):
        return None


def _solid(document: Document, element: Element, options: dict[str, Any]) -> Shape | None:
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
            return Mesh(path, _scale(document, element), **options) if path else None
    return None


def _scale(document: Document, mesh: Element) -> Floats:
    count = len(mesh.get("scale", "").split())
    return np.ones(3) * (document.numbers(mesh, "scale", count) if count else 1.0)


def _color(document: Document, material: Element) -> list[float]:
    """Empty if there is none."""
    try:
        rgba = document.numbers(document.child(material, "color"), "rgba", 4)
    except DescriptionError:
        return []
    return [float(part) for part in rgba.clip(0, 1)]
