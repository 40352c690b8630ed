"""Reads onshape-to-robot's dummy links: `closing_X_1` and `closing_X_2`, with `_z` for a hinge."""

from collections.abc import Iterator

import numpy as np

from mb_dynamics.core.arrays import Floats
from mb_dynamics.description.dialects.constraint_tags import shortest_rotation
from mb_dynamics.description.document import Document, Element
from mb_dynamics.model.mechanism import LinkFrame, Loop, LoopKind, Mechanism
from mb_dynamics.model.spatial import Pose, unit

CLOSING = "closing_"


def loops(document: Document, tree: Mechanism) -> Iterator[tuple[Loop, Element]]:
    in_loops = {end.get("link") for end in document.root.iterfind("{*}loop/*")}
    for first, element in document.named("link").items():
        name = first.removesuffix("_1")
        second = f"{name}_2"
        is_pair = first.startswith(CLOSING) and name != first and second in tree.links
        # Two copies of a part with the suffixes _1 and _2 make their axis markers look like a pair.
        is_axis_marker = name.endswith(("_1_z", "_2_z"))
        if not is_pair or is_axis_marker or {first, second} <= in_loops:
            continue
        if f"{first}_z" in tree.links and f"{second}_z" in tree.links:
            axis, axis2 = (_axis(document, element, link, tree) for link in (first, second))
            aligned = LinkFrame(second, Pose(shortest_rotation(axis, axis2)))
            loop = Loop(name, LoopKind.REVOLUTE, LinkFrame(first), aligned, axis)
        else:
            loop = Loop(name, LoopKind.SPHERICAL, LinkFrame(first), LinkFrame(second))
        document.warn(
            element,
            f"taken as a {loop.kind.value} loop with '{second}', since the file does not store "
            "the type; a <loop> between the two links overrides that",
        )
        yield loop, element


def _axis(document: Document, element: Element, link: str, tree: Mechanism) -> Floats:
    tip = tree.pose_at_zero(LinkFrame(f"{link}_z")).position
    vector = tree.pose_at_zero(LinkFrame(link)).inverse().apply(tip)
    if np.linalg.norm(vector) < 1e-9:
        raise document.error(element, f"'{link}_z' lies on '{link}', so it defines no axis")
    return unit(vector)
