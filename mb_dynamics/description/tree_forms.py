"""Rewrites what URDF files hold beyond a tree of hinges and sliders, before the tree is read."""

from collections.abc import Sequence
from copy import deepcopy

from mb_dynamics.core.arrays import Floats
from mb_dynamics.core.errors import listing
from mb_dynamics.description.document import Document, Element, children
from mb_dynamics.description.writing import add, add_loop, remove, words
from mb_dynamics.model.mechanism import LinkFrame, Loop, LoopKind
from mb_dynamics.model.spatial import X_AXIS, Y_AXIS, frame_along

_WORLD = "world"
_UNLIMITED = {"lower": "-1e9", "upper": "1e9", "effort": "0", "velocity": "0"}


def make_plain_tree(document: Document) -> None:
    _declare_world(document)
    for joint in document.named("joint").values():
        if joint.get("type") == "floating":
            raise document.error(
                joint,
                'floating joints are not supported: the base must be fixed. Write type="fixed" '
                "to hold it in place, or carry it on three prismatic and three continuous joints",
            )
        if joint.get("type") == "planar":
            _split_planar(document, joint)
    _cut_second_parents(document)


def split_joint(
    document: Document, joint: Element, steps: Sequence[tuple[str, str, Floats]]
) -> None:
    """Replace a joint by joints in series, each a (name suffix, type, axis), on massless links."""
    name, parent, child = document.attribute(joint, "name"), *_ends(document, joint)
    for index, (suffix, kind, axis) in enumerate(steps):
        link = child if index == len(steps) - 1 else f"{name}_{suffix}_link"
        step = add(document.root, "joint", joint, name=f"{name}_{suffix}", type=kind)
        joint.addprevious(step)
        add(step, "parent", link=parent)
        add(step, "child", link=link)
        add(step, "axis", xyz=words(axis))
        if kind == "prismatic":
            add(step, "limit", **_UNLIMITED)
        for tag in ("dynamics",) if index else ("origin", "dynamics"):
            step.extend(deepcopy(element) for element in children(joint, tag))
        if link != child:
            step.addnext(add(document.root, "link", joint, name=link))
        parent = link
    remove(joint)


def _split_planar(document: Document, joint: Element) -> None:
    axis = document.optional_child(joint, "axis")
    first, second, normal = frame_along(
        X_AXIS if axis is None else document.direction(axis), X_AXIS, Y_AXIS
    ).T
    steps = ("x", "prismatic", first), ("y", "prismatic", second), ("angle", "continuous", normal)
    split_joint(document, joint, steps)


def _declare_world(document: Document) -> None:
    """Drake needs no link `world`, and lets every link that has no parent float in it."""
    links = document.named("link")
    ends = [_ends(document, joint) for joint in children(document.root, "joint")]
    if _WORLD in links or all(parent != _WORLD for parent, _ in ends):
        return
    document.root.insert(0, add(document.root, "link", name=_WORLD))
    carried = {child for _, child in ends}
    loose = [link for link in links if link not in carried]
    for link in loose:
        weld = add(document.root, "joint", links[link], name=f"{_WORLD}_to_{link}", type="fixed")
        add(weld, "parent", link=_WORLD)
        add(weld, "child", link=link)
    if loose:
        cause = f"no joint carries {listing(loose)}: taken as fixed at the world's origin"
        document.warn(links[loose[0]], cause)


def _cut_second_parents(document: Document) -> None:
    """A second joint to a link gets a massless copy of it, which a loop welds to the original.

    So that joint keeps its position, its friction and its motor.
    """
    links = document.named("link")
    below: dict[str, list[Element]] = {}
    for joint in children(document.root, "joint"):
        below.setdefault(_ends(document, joint)[0], []).append(joint)
    carried = {_ends(document, joint)[1] for joints in below.values() for joint in joints}
    reached = [link for link in links if link not in carried]
    seen = set(reached)
    for link in reached:
        for joint in below.get(link, ()):
            child, name = _ends(document, joint)[1], document.attribute(joint, "name")
            if child not in seen:
                seen.add(child)
                reached.append(child)
            elif child in links:
                copy = f"{child}_at_{name}"
                joint.addnext(add(document.root, "link", joint, name=copy))
                document.child(joint, "child").set("link", copy)
                add_loop(
                    document, Loop(name, LoopKind.FIXED, LinkFrame(copy), LinkFrame(child)), joint
                )


def _ends(document: Document, joint: Element) -> tuple[str, str]:
    parent, child = document.child(joint, "parent"), document.child(joint, "child")
    return document.attribute(parent, "link"), document.attribute(child, "link")
