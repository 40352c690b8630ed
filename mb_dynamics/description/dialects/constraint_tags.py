"""Reads <constraint> (URDF+ and urdfdom), Isaac Sim's <loop_joint> and Drake's constraints."""

from collections.abc import Iterator

import numpy as np

from mb_dynamics.core.arrays import Floats
from mb_dynamics.description.constraints import AXIS_TAGS, loop_kind, read_axes, read_loop
from mb_dynamics.description.document import Document, Element, children
from mb_dynamics.description.writing import remove
from mb_dynamics.model.mechanism import LinkFrame, Loop, LoopKind, Mechanism
from mb_dynamics.model.spatial import Pose, frame_along

_ENDS = ("parent", "child")
_BALL = "drake:ball_constraint"


def loops(document: Document, tree: Mechanism) -> Iterator[tuple[Loop, Element]]:
    for element in (*children(document.root, "constraint"), *children(document.root, "loop_joint")):
        if children(element, "ratio"):
            element.tag = "coupling"
            continue
        if children(element, "predecessor"):
            yield read_loop(document, element, tree.links), element
        elif children(element, "link1"):
            yield _between_links(document, element, tree), element
        else:
            yield _from_parent_to_child(document, element, tree), element
        remove(element)


def _between_links(document: Document, element: Element, tree: Mechanism) -> Loop:
    document.allow_only(element, ("name", "type"), ("link1", "link2", "axis", "axis2"))
    first, second = (
        LinkFrame(document.choice(end, "link", "link", tree.links), document.pose(end, "link"))
        for end in (document.child(element, "link1"), document.child(element, "link2"))
    )
    name, kind = document.attribute(element, "name"), loop_kind(document, element)
    return Loop(name, kind, first, second, *read_axes(document, element, kind))


def _from_parent_to_child(document: Document, element: Element, tree: Mechanism) -> Loop:
    parts = [end + part for end in _ENDS for part in ("", "_origin", "_axis")]
    document.allow_only(element, ("name", "type"), (*parts, "axis"))
    kind = loop_kind(document, element)
    parent, child = (
        LinkFrame(
            document.choice(document.child(element, end), "link", "link", tree.links),
            document.origin(element, f"{end}_origin"),
        )
        for end in _ENDS
    )
    name = document.attribute(element, "name")
    if not AXIS_TAGS[kind]:
        return Loop(name, kind, parent, child)
    axis = document.axis(element, "parent_axis", document.axis(element))
    if kind is LoopKind.UNIVERSAL:
        axis2 = document.direction(document.child(element, "child_axis"))
    else:
        axis2 = document.axis(element, "child_axis", axis)
        child = LinkFrame(child.link, child.origin @ Pose(shortest_rotation(axis, axis2)))
    return Loop(name, kind, parent, child, axis, axis2)


def shortest_rotation(start: Floats, end: Floats) -> Floats:
    """Return the rotation by the smallest angle that takes the unit vector `start` to `end`."""
    if np.array_equal(start, end):
        return np.eye(3)
    before = frame_along(start, np.cross(start, end))
    return frame_along(end, before[:, 0]) @ before.T


def drake_loops(document: Document, tree: Mechanism) -> Iterator[tuple[Loop, Element]]:
    names: dict[str, int] = {}
    for element in children(document.root, _BALL):
        first = _drake_frame(document, element, tree, "body_A", "p_AP")
        second = _drake_frame(document, element, tree, "body_B", "p_BQ")
        name = element.get("name") or f"{first.link}-{second.link}"
        names[name] = count = names.get(name, 0) + 1
        name += f"-{count}" if count > 1 else ""
        yield Loop(name, LoopKind.SPHERICAL, first, second), element
        remove(element)


def _drake_frame(
    document: Document, element: Element, tree: Mechanism, body: str, point: str
) -> LinkFrame:
    link = document.choice(document.child(element, f"{_BALL}_{body}"), "name", "link", tree.links)
    position = document.numbers(document.child(element, f"{_BALL}_{point}"), "value", 3)
    return LinkFrame(link, Pose(position=position))
