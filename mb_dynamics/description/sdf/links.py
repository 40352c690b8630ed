"""Writes an SDF link in URDF, with its inertia and its shapes."""

from contextlib import suppress
from pathlib import Path

import numpy as np

from mb_dynamics.core.errors import DescriptionError
from mb_dynamics.description.document import Document, Element, children, tag_of, text_of
from mb_dynamics.description.sdf.auto_inertia import inertia_of_collisions
from mb_dynamics.description.sdf.frames import FrameGraph
from mb_dynamics.description.sdf.geometry import SIZES, read_sizes
from mb_dynamics.description.sdf.values import boolean, number_in, pose_in
from mb_dynamics.description.writing import MOMENTS, add, add_inertial, add_origin, words
from mb_dynamics.model.spatial import Pose


def add_link(document: Document, graph: FrameGraph, source: Element) -> None:
    link = add(document.root, "link", source, name=graph.name_of(source))
    _add_inertial(document, graph, source, link)
    for shape in children(source):
        if tag_of(shape) in ("visual", "collision"):
            # Shapes do not affect the dynamics, so they never keep a robot from loading.
            with suppress(DescriptionError):
                _add_shape(document, shape, _pose_in_link(document, graph, shape, source), link)


def has_default_inertia(link: Element) -> bool:
    inertials = children(link, "inertial")
    is_auto = any(each.get("auto", "").lower() in ("true", "1") for each in inertials)
    parts = {tag_of(part) for inertial in inertials for part in children(inertial)}
    return not (is_auto or {"mass", "inertia"} <= parts)


def _pose_in_link(document: Document, graph: FrameGraph, part: Element, link: Element) -> Pose:
    pose, base = pose_in(document, part, has_effect=tag_of(part) == "inertial")
    return graph.pose_of(link).inverse() @ graph.pose(part, base) @ pose if base else pose


def _add_inertial(document: Document, graph: FrameGraph, source: Element, link: Element) -> None:
    given = document.optional_child(source, "inertial")
    if given is not None and boolean(document, given, given.get("auto", "false")):
        solids = children(source, "collision")
        poses = {solid: _pose_in_link(document, graph, solid, source) for solid in solids}
        directory = document.path.parent if document.path else Path.cwd()
        inertia = inertia_of_collisions(document, given, poses, directory)
        mass, pose, moments = inertia.mass, Pose(position=inertia.center), inertia.rotational
    else:
        mass = number_in(document, given, "mass", 1.0)
        pose, base = (Pose(), "") if given is None else pose_in(document, given)
        if given is not None and base and graph.search(given, base) is not source:
            raise document.error(given, "its <pose> is in the link's frame; remove relative_to")
        matrix = None if given is None else document.optional_child(given, "inertia")
        moments = np.eye(3)
        for name, (i, j) in MOMENTS.items():
            moments[i, j] = moments[j, i] = number_in(document, matrix, name, moments[i, j])
    add_inertial(link, mass, pose, moments, given)


def _add_shape(document: Document, source: Element, pose: Pose, link: Element) -> None:
    solid = next(iter(children(document.child(source, "geometry"))), None)
    # URDF has neither of the last two, and a cylinder is a fair picture of a capsule.
    if solid is None or tag_of(solid) not in SIZES or tag_of(solid) in ("cone", "ellipsoid"):
        return
    attributes = {name: words(values) for name, values in read_sizes(document, solid).items()}
    if tag_of(solid) == "mesh":
        attributes["filename"] = text_of(document.child(solid, "uri"))
    shape = add(link, tag_of(source), source)
    add_origin(shape, pose)
    add(add(shape, "geometry"), tag_of(solid).replace("capsule", "cylinder"), **attributes)
    colors = (source.find(f"{{*}}material/{{*}}{tag}") for tag in ("diffuse", "ambient"))
    if (color := next((each for each in colors if text_of(each)), None)) is not None:
        numbers = document.numbers(color, "", min(len(text_of(color).split()), 4))
        rgba = words(np.r_[numbers, np.ones(4)][:4])
        add(add(shape, "material", name=rgba.replace(" ", "_")), "color", rgba=rgba)
