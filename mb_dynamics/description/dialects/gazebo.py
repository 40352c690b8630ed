"""SDF joints and DetachableJoint plugins inside <gazebo>. Both are closed with all joints at 0."""

from collections.abc import Iterator

import numpy as np

from mb_dynamics.arrays import Floats
from mb_dynamics.description.document import Document, Element, children
from mb_dynamics.description.writing import remove
from mb_dynamics.errors import unknown_name
from mb_dynamics.model.mechanism import Frame, Loop, LoopKind, Mechanism
from mb_dynamics.model.spatial import Z_AXIS, Pose, rotation_from_rpy, unit

_KINDS = {
    "revolute": LoopKind.REVOLUTE,
    "continuous": LoopKind.REVOLUTE,
    "prismatic": LoopKind.PRISMATIC,
    "universal": LoopKind.UNIVERSAL,
    "revolute2": LoopKind.UNIVERSAL,
    "ball": LoopKind.SPHERICAL,
    "fixed": LoopKind.FIXED,
}
_MODEL = "__model__"


def loops(document: Document, tree: Mechanism) -> Iterator[tuple[Loop, Element]]:
    for gazebo in children(document.root, "gazebo"):
        for joint in children(gazebo, "joint"):
            if children(joint, "parent") or children(joint, "child"):
                yield _joint(document, joint, tree), joint
                remove(joint)
        for plugin in children(gazebo, "plugin"):
            if "detachablejoint" not in "".join(map(str, plugin.values())).replace("-", "").lower():
                continue
            if _text(document, plugin, "child_link") not in tree.links:
                document.warn(plugin, "ignored: its child link is in another model")
                continue
            parent, child = (
                _link(document, plugin, f"{e}_link", tree) for e in ("parent", "child")
            )
            ends = _as_at_zero(tree, parent, Frame(child))
            yield Loop(f"{parent}-{child}", LoopKind.FIXED, *ends), plugin
            remove(plugin)


def _joint(document: Document, joint: Element, tree: Mechanism) -> Loop:
    kind = _KINDS[document.choice(joint, "type", "loop type", _KINDS)]
    parent, child = (_link(document, joint, end, tree) for end in ("parent", "child"))
    frame = Frame(child, _pose(document, joint, child, tree))
    tags = {LoopKind.UNIVERSAL: ("axis", "axis2"), LoopKind.SPHERICAL: (), LoopKind.FIXED: ()}
    axes = [_axis(document, joint, tag, frame, tree) for tag in tags.get(kind, ("axis",))]
    for loss in joint.iterfind("{*}*/{*}dynamics/{*}*"):
        if loss.tag.endswith(("damping", "friction", "stiffness")) and document.number(loss, ""):
            document.warn(loss, "ignored: a loop has no friction, damping or spring")
    return Loop(document.attribute(joint, "name"), kind, *_as_at_zero(tree, parent, frame), *axes)


def _as_at_zero(tree: Mechanism, link: str, frame: Frame) -> tuple[Frame, Frame]:
    """The frame of `link` that lies on `frame`, and `frame`."""
    return Frame(link, tree.pose_at_zero(Frame(link)).inverse() @ tree.pose_at_zero(frame)), frame


def _pose(document: Document, joint: Element, child: str, tree: Mechanism) -> Pose:
    """The joint's frame in its child."""
    element = document.optional_child(joint, "pose")
    if element is None:
        return Pose()
    document.allow_only(element, ("relative_to", "frame", "degrees"))
    numbers = document.numbers(element, "", 6) if (element.text or "").strip() else np.zeros(6)
    rpy = np.radians(numbers[3:]) if _is_true(element.get("degrees")) else numbers[3:]
    pose = Pose(rotation_from_rpy(rpy), numbers[:3])
    base = element.get("relative_to") or element.get("frame") or child
    if base == child:
        return pose
    return _as_at_zero(tree, child, Frame(_known(document, element, base, tree), pose))[0].origin


def _axis(document: Document, joint: Element, tag: str, frame: Frame, tree: Mechanism) -> Floats:
    """In the joint's frame."""
    axis = document.optional_child(joint, tag)
    if axis is None:
        return unit(Z_AXIS)
    xyz = document.optional_child(axis, "xyz")
    vector = Z_AXIS if xyz is None else document.numbers(xyz, "", 3)
    if np.linalg.norm(vector) < 1e-12:
        raise document.error(axis, "the axis is zero; give its direction")
    base = None if xyz is None else xyz.get("expressed_in")
    if any(_is_true(flag.text) for flag in children(axis, "use_parent_model_frame")):
        base = _MODEL
    if not base:
        return unit(vector)
    in_model = tree.pose_at_zero(Frame(_known(document, axis, base, tree))).rotation @ vector
    return unit(tree.pose_at_zero(frame).rotation.T @ in_model)


def _link(document: Document, element: Element, tag: str, tree: Mechanism) -> str:
    return _known(document, document.child(element, tag), _text(document, element, tag), tree)


def _known(document: Document, element: Element, name: str, tree: Mechanism) -> str:
    """The link that an SDF name stands for. A joint's frame is its child's."""
    for candidate in (name, name.rpartition("::")[2]):
        if link := tree.link_named(candidate):
            return link
    if name in (_MODEL, "world"):
        return tree.root
    raise document.error(element, unknown_name("link", name, tree.links))


def _text(document: Document, element: Element, tag: str) -> str:
    return (document.child(element, tag).text or "").strip()


def _is_true(text: str | None) -> bool:
    return (text or "").strip().lower() in ("1", "true")
