"""<constraint> as URDF+ exports it and as proposed to urdfdom, and Isaac Sim's <loop_joint>."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from mb_dynamics.core.arrays import Floats
from mb_dynamics.description.document import Document, Element, children
from mb_dynamics.description.loops import loop_kind, read_loop
from mb_dynamics.description.writing import remove
from mb_dynamics.model.mechanism import LinkFrame, Loop, LoopKind, Mechanism
from mb_dynamics.model.spatial import X_AXIS, Pose, frame_along

_ENDS = ("parent", "child")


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
    loop = Loop(document.attribute(element, "name"), loop_kind(document, element), first, second)
    if loop.kind is LoopKind.UNIVERSAL:
        loop = replace(loop, axis2=document.direction(document.child(element, "axis2")))
    return replace(loop, axis=_axis(document, element, "axis", loop.kind))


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
    axis = _axis(document, element, "parent_axis", kind, _axis(document, element, "axis", kind))
    if kind is LoopKind.UNIVERSAL:
        document.child(element, "child_axis")
    axis2 = _axis(document, element, "child_axis", kind, axis)
    if kind is not LoopKind.UNIVERSAL:
        child = LinkFrame(child.link, child.origin @ Pose(least_turn(axis, axis2)))
    return Loop(document.attribute(element, "name"), kind, parent, child, axis, axis2)


def least_turn(start: Floats, end: Floats) -> Floats:
    """The rotation that takes one unit vector to another."""
    if np.array_equal(start, end):
        return np.eye(3)
    before = frame_along(start, np.cross(start, end))
    return frame_along(end, before[:, 0]) @ before.T


def _axis(
    document: Document, element: Element, tag: str, kind: LoopKind, default: Floats = X_AXIS
) -> Floats:
    axis = document.optional_child(element, tag)
    if axis is None or kind in (LoopKind.SPHERICAL, LoopKind.FIXED):
        return default
    return document.direction(axis)
