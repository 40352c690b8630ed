"""Computes the inertia of <inertial auto="true"> from the link's collision shapes."""

from collections.abc import Mapping
from math import pi
from pathlib import Path

import numpy as np

from mb_dynamics.core.errors import DescriptionError, unknown_name
from mb_dynamics.description.document import Document, Element, children, tag_of, text_of
from mb_dynamics.description.sdf.geometry import SIZES, read_sizes
from mb_dynamics.description.sdf.values import number_in
from mb_dynamics.description.shapes import find_mesh
from mb_dynamics.description.volumes import Volume, volume_of
from mb_dynamics.model.shapes import Box, Cylinder, Mesh, Sphere
from mb_dynamics.model.spatial import Inertia, Pose

#: SDF's default, that of water.
_DENSITY = 1000.0


def inertia_of_collisions(
    document: Document, inertial: Element, poses: Mapping[Element, Pose], directory: Path
) -> Inertia:
    """`poses` are those of the collisions in the link. A given <mass> scales the result."""
    default, total = number_in(document, inertial, "density", _DENSITY), Inertia()
    for collision, pose in poses.items():
        if (density := number_in(document, collision, "density", default)) < 0:
            raise document.error(collision, "the density is negative")
        for solid in children(document.child(collision, "geometry"))[:1]:
            size, center, moment = _volume(document, solid, directory)
            moment = moment.astype(float)
            unit = Inertia(1.0, center.astype(float), np.trace(moment) * np.eye(3) - moment)
            total += unit.scaled(density * float(size)).moved(pose)
    if not total.mass:
        raise document.error(inertial, "it is automatic, but no <collision> of the link has a mass")
    return total.scaled(number_in(document, inertial, "mass", total.mass) / total.mass)


def _volume(document: Document, solid: Element, directory: Path) -> Volume:
    if (kind := tag_of(solid)) not in SIZES:
        raise document.error(solid, unknown_name("solid for an automatic inertia", kind, SIZES))
    document.allow_only(solid, ("optimization",), (*SIZES[kind], "uri", "convex_decomposition"))
    sizes = [float(each) for values in read_sizes(document, solid).values() for each in values]
    if kind != "mesh":
        if min(sizes) <= 0:
            raise document.error(solid, "its sizes must be positive")
        return _primitive(kind, sizes)
    if (path := find_mesh(uri := text_of(document.child(solid, "uri")), directory)) is None:
        raise document.error(solid, f"cannot find '{uri}', from which the link has its inertia")
    try:
        return volume_of(Mesh(path, sizes))
    except (ValueError, DescriptionError) as error:
        raise document.error(solid, str(error)) from None


def _primitive(kind: str, sizes: list[float]) -> Volume:
    if kind == "box":
        return volume_of(Box(sizes))
    if kind in ("sphere", "ellipsoid"):
        return volume_of(Sphere(1.0)).stretched(np.broadcast_to(sizes, 3))
    radius, length = sizes
    shaft = volume_of(Cylinder(radius, length))
    if kind == "cone":  # Its frame is halfway up, and its tip is along z.
        moments = np.diag([3 / 20 * radius**2, 3 / 20 * radius**2, 3 / 80 * length**2])
        return Volume(pi * radius**2 * length / 3, np.array([0, 0, -length / 4]), moments)
    if kind == "cylinder":
        return shaft
    # A capsule's hemispheres have their centroids 3/8 of the radius beyond the ends of the shaft.
    caps = volume_of(Sphere(radius))
    apart = caps.second_moment + np.diag([0, 0, length**2 / 4 + 3 / 8 * length * radius])
    size = shaft.size + caps.size
    return Volume(size, shaft.center, (shaft.size * shaft.second_moment + caps.size * apart) / size)
