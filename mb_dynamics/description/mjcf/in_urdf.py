"""Reads the <equality> in a URDF's <mujoco> tag. It needs no MuJoCo, since the tree is URDF's."""

from collections.abc import Iterator

import numpy as np

from mb_dynamics.core.arrays import Floats
from mb_dynamics.description.document import Document, Element, children, tag_of
from mb_dynamics.description.mjcf.frames import pose_of
from mb_dynamics.description.mjcf.polynomials import linear_coupling
from mb_dynamics.description.mjcf.target import UrdfTarget
from mb_dynamics.description.writing import add_coupling, remove
from mb_dynamics.model.mechanism import LinkFrame, Loop, LoopKind, Mechanism

_COMMON = ("name", "class", "active", "solref", "solimp")
_ATTRIBUTES = {
    "connect": ("body1", "body2", "anchor"),
    "weld": ("body1", "body2", "anchor", "relpose", "torquescale"),
    "joint": ("joint1", "joint2", "polycoef"),
}


def loops(document: Document, tree: Mechanism) -> Iterator[tuple[Loop, Element]]:
    """Yield the loops, and write the couplings. Both are as they lie with all joints at 0."""
    target = UrdfTarget(document)
    for section in document.root.findall("{*}mujoco/{*}equality"):
        for index, element in enumerate(children(section)):
            tag = tag_of(element)
            name = element.get("name") or f"{tag}{index}"
            if element.get("active") == "false":
                document.warn(element, "it is not active, so it is left out")
                continue
            if tag not in _ATTRIBUTES:
                target.omit(element, "in URDF, only connect, weld and joint are read")
                continue
            document.allow_only(element, (*_ATTRIBUTES[tag], *_COMMON))
            if tag == "joint":
                _add_coupling(document, element, tree, target.name("coupling", name))
            else:
                yield _loop(document, element, tree, target.name("loop", name)), element
        remove(section)
    for element in document.root.iterfind("{*}mujoco/{*}tendon/*"):
        target.omit(element, "a tendon is read only in an MJCF file")
    target.flag_omissions()


def _add_coupling(document: Document, element: Element, tree: Mechanism, name: str) -> None:
    ends = ("joint1", "joint2") if "joint2" in element.attrib else ("joint1",)
    joints = [document.choice(element, end, "moving joint", tree.joint_index) for end in ends]
    terms = _numbers(document, element, "polycoef", [0, 1, 0, 0, 0])
    coupling = linear_coupling(document, element, name, dict.fromkeys(joints, 0.0), terms)
    add_coupling(document.root, coupling, element)


def _loop(document: Document, element: Element, tree: Mechanism, name: str) -> Loop:
    first, second = (
        tree.root
        if element.get(end, "world") == "world" and end == "body2"
        else document.choice(element, end, "link", tree.links)
        for end in ("body1", "body2")
    )
    second_in_first = tree.poses_at_zero[first].inverse() @ tree.poses_at_zero[second]
    if tag_of(element) == "connect":
        anchor = pose_of(document.numbers(element, "anchor", 3))
        ends = LinkFrame(first, anchor), LinkFrame(second, second_in_first.inverse() @ anchor)
        return Loop(name, LoopKind.SPHERICAL, *ends)
    # A weld's anchor is in the second body. `relpose` is that point's pose in the first.
    anchor = pose_of(_numbers(document, element, "anchor", [0, 0, 0]))
    given = _numbers(document, element, "relpose", [0] * 7)
    pose = pose_of(given[:3], given[3:]) if given[3:].any() else second_in_first @ anchor
    kind = LoopKind.FIXED if document.number(element, "torquescale", 1.0) else LoopKind.SPHERICAL
    return Loop(name, kind, LinkFrame(first, pose), LinkFrame(second, anchor))


def _numbers(document: Document, element: Element, name: str, defaults: list[int]) -> Floats:
    """MuJoCo takes the defaults for the numbers that are left off the end."""
    values = np.array(defaults, float)
    if count := min(len(element.get(name, "").split()), len(defaults)):
        values[:count] = document.numbers(element, name, count)
    return values
