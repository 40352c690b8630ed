"""Rewrites planar and ball joints, an implicit world and links with two parents as a plain tree."""

from collections.abc import Sequence
from copy import deepcopy

import numpy as np

from mb_dynamics.core.arrays import Floats
from mb_dynamics.core.errors import listing
from mb_dynamics.description.document import Document, Element, children
from mb_dynamics.description.unread import holds_zeros
from mb_dynamics.description.writing import UNLIMITED, add, add_joint, add_loop, remove, words
from mb_dynamics.model.mechanism import LinkFrame, Loop, LoopKind
from mb_dynamics.model.spatial import X_AXIS, Y_AXIS, frame_along

_WORLD = "world"


def make_plain_tree(document: Document) -> list[str]:
    """Return the first of the three hinges of each ball joint."""
    _declare_world(document)
    balls = []
    for name, joint in document.named("joint").items():
        if joint.get("type") in ("spherical", "ball"):
            _split_ball(document, joint)
            balls.append(f"{name}_x")
        if joint.get("type") == "planar":
            x, y, normal = frame_along(document.axis(joint), X_AXIS, Y_AXIS).T
            steps = ("x", "prismatic", x), ("y", "prismatic", y), ("angle", "continuous", normal)
            split_joint(document, joint, steps)
    _cut_second_parents(document)
    return balls


def _split_ball(document: Document, joint: Element) -> None:
    """Three hinges move as a ball does, but would not resist its motion in the same way."""
    for element in (*children(joint, "dynamics"), *children(joint, "mimic")):
        element.attrib.pop("spring_mount", "")  # It means nothing without a stiffness.
        if element.attrib and not holds_zeros(element):
            reason = "ignored: a ball joint has no friction, spring or mimic; write three hinges"
            document.flag_mistake(element, "ignored", reason)
        remove(element)
    axes = zip("xyz", np.eye(3), strict=True)
    split_joint(document, joint, [(suffix, "continuous", axis) for suffix, axis in axes])


def split_joint(
    document: Document, joint: Element, steps: Sequence[tuple[str, str, Floats]]
) -> None:
    """Replace a joint by a series of joints on massless links. A step is (suffix, type, axis)."""
    name, parent, child = document.attribute(joint, "name"), *_ends(document, joint)
    for index, (suffix, kind, axis) in enumerate(steps):
        link = child if index == len(steps) - 1 else f"{name}_{suffix}_link"
        step = add_joint(document.root, f"{name}_{suffix}", kind, parent, link, joint)
        joint.addprevious(step)
        add(step, "axis", xyz=words(axis))
        if kind == "prismatic":
            add(step, "limit", **UNLIMITED)
        for tag in ("dynamics",) if index else ("origin", "dynamics"):
            step.extend(deepcopy(element) for element in children(joint, tag))
        if link != child:
            step.addnext(add(document.root, "link", joint, name=link))
        parent = link
    remove(joint)


def _declare_world(document: Document) -> None:
    """Add the link `world`, which Drake leaves implicit, and fix links without a parent to it."""
    links = document.named("link")
    ends = [_ends(document, joint) for joint in children(document.root, "joint")]
    if _WORLD in links or all(parent != _WORLD for parent, _ in ends):
        return
    document.root.insert(0, add(document.root, "link", name=_WORLD))
    carried = {child for _, child in ends}
    unattached = [link for link in links if link not in carried]
    for link in unattached:
        add_joint(document.root, f"{_WORLD}_to_{link}", "fixed", _WORLD, link, links[link])
    if unattached:
        _flag_loose_links(document, {link: links[link] for link in unattached})


def _flag_loose_links(document: Document, loose: dict[str, Element]) -> None:
    """Flag links that may have lost their joint. The one that carries all motion is the base."""
    joints = children(document.root, "joint")
    parents = {child: parent for parent, child in (_ends(document, joint) for joint in joints)}

    def top_of(link: str) -> str:
        for _ in parents:  # The joints may still form a cycle.
            if link in loose or link not in parents:
                break
            link = parents[link]
        return link

    moving = {top_of(_ends(document, j)[0]) for j in joints if j.get("type") != "fixed"}
    massive = {
        top_of(name) for name, e in document.named("link").items() if children(e, "inertial")
    }
    if lost := [name for name in loose if name in moving | massive and moving != {name}]:
        reason = (
            f"links without a parent joint would be fixed at the world's origin: {listing(lost)}"
        )
        document.flag_mistake(loose[lost[0]], "roots", reason)


def _cut_second_parents(document: Document) -> None:
    """Redirect a link's second parent joint to a massless copy, which a loop welds to the link.

    The joint stays in the tree, so it keeps its position, its friction and its motor.
    """
    links = document.named("link")
    child_joints: dict[str, list[Element]] = {}
    for joint in children(document.root, "joint"):
        child_joints.setdefault(_ends(document, joint)[0], []).append(joint)
    carried = {_ends(document, joint)[1] for joints in child_joints.values() for joint in joints}
    reached = [link for link in links if link not in carried]
    seen = set(reached)
    for link in reached:
        for joint in child_joints.get(link, ()):
            child, name = _ends(document, joint)[1], document.attribute(joint, "name")
            if child not in seen:
                seen.add(child)
                reached.append(child)
            elif child in links:
                copy = f"{child}_at_{name}"
                joint.addnext(add(document.root, "link", joint, name=copy))
                document.child(joint, "child").set("link", copy)
                weld = Loop(name, LoopKind.FIXED, LinkFrame(copy), LinkFrame(child))
                add_loop(document, weld, joint)


def _ends(document: Document, joint: Element) -> tuple[str, str]:
    parent, child = document.child(joint, "parent"), document.child(joint, "child")
    return document.attribute(parent, "link"), document.attribute(child, "link")
