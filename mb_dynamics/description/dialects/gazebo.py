"""Reads the springs, SDF joints and DetachableJoint plugins in <gazebo> tags.

As in Gazebo, their loops are closed when every joint is at 0.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain

import numpy as np

from mb_dynamics.core.arrays import Floats
from mb_dynamics.core.errors import unknown_name
from mb_dynamics.description.constraints import AXIS_TAGS, LOOP_KINDS
from mb_dynamics.description.document import Document, Element, children, tag_of
from mb_dynamics.description.writing import (
    add,
    add_joint,
    add_loop,
    add_origin,
    remove,
    settings_of,
    words,
)
from mb_dynamics.model.mechanism import LinkFrame, Loop, LoopKind, Mechanism
from mb_dynamics.model.spatial import Z_AXIS, Pose, rotation_from_rpy, unit

_KINDS = {name: LOOP_KINDS[name] for name in ("revolute", "continuous", "prismatic", "universal")}
_KINDS |= {"revolute2": LoopKind.UNIVERSAL, "ball": LoopKind.SPHERICAL, "fixed": LoopKind.FIXED}
_ENDS, _GROUPS = ("parent", "child"), ("limit", "dynamics")
_SDF_FORM = (
    "<parent>A</parent> <child>B</child> <pose>x y z roll pitch yaw</pose> "
    "<axis><xyz>0 0 1</xyz><dynamics><damping>0.1</damping></dynamics></axis>"
)
_MODEL = "__model__"
_FRICTION, _SPRING = ("damping", "friction"), ("spring_stiffness", "spring_reference")
_NO_LIMITS = {"lower": -1e9, "upper": 1e9, "effort": 0.0, "velocity": 0.0}


def move_into_tree(document: Document, tree: Mechanism) -> bool:
    """Move each joint with limits, friction or a spring into the tree. Return whether any was.

    A loop has no position of its own, so the joint carries a massless link welded to its child.
    """
    moved = False
    for joint in chain.from_iterable(map(_joints_in, children(document.root, "gazebo"))):
        _refuse_urdf_spelling(document, joint)
        kind = _KINDS[document.choice(joint, "type", "loop type", _KINDS)]
        axes = [_properties(document, joint, tag) for tag in AXIS_TAGS[kind]]
        if any(map(_needs_position, axes)):
            _add_tree_joints(document, joint, _read_loop(document, joint, tree), axes)
            remove(joint)
            moved = True
    return moved


def add_springs(document: Document, tree: Mechanism) -> None:
    """Turn each spring in <gazebo reference="JOINT"> into a <spring>, unless the joint has one."""
    found: dict[str, dict[str, Element]] = {}
    for gazebo in children(document.root, "gazebo"):
        for name, tag in zip(_SPRING, ("springStiffness", "springReference"), strict=True):
            nested = gazebo.findall(f"{{*}}axis/{{*}}dynamics/{{*}}{name}")
            for element in (*nested, *children(gazebo, tag)):
                found.setdefault(gazebo.get("reference", ""), {})[name] = element
    with_spring = {tag.get("joint") for tag in document.root.iterfind("{*}mb_dynamics/{*}spring")}
    for joint, elements in found.items():
        values = {
            name: document.number(element, "value" if element.get("value") else "")
            for name, element in elements.items()
        }
        if values.get("spring_stiffness") and joint not in with_spring:
            source = elements["spring_stiffness"]
            if joint in tree.joint_index:
                _add_spring(document.root, joint, values, source)
            elif joint not in document.named("joint"):
                reason = unknown_name("moving joint", joint, tree.joint_index)
                document.flag_mistake(source, "ignored", f"ignored: {reason}")


def loops(document: Document, tree: Mechanism) -> Iterator[tuple[Loop, Element]]:
    for gazebo in children(document.root, "gazebo"):
        for joint in _joints_in(gazebo):
            yield _read_loop(document, joint, tree), joint
            remove(joint)
        for plugin in children(gazebo, "plugin"):
            if "detachablejoint" not in "".join(map(str, plugin.values())).replace("-", "").lower():
                continue
            if (document.child(plugin, "child_link").text or "").strip() not in tree.links:
                document.warn(plugin, "ignored: its child link is in another model")
                continue
            parent, child = (_link(document, plugin, f"{e}_link", tree) for e in _ENDS)
            ends = _coincident_frames(tree, parent, LinkFrame(child))
            yield Loop(f"{parent}-{child}", LoopKind.FIXED, *ends), plugin
            remove(plugin)


def _joints_in(gazebo: Element) -> list[Element]:
    return [j for j in children(gazebo, "joint") if children(j, "parent") or children(j, "child")]


def _refuse_urdf_spelling(document: Document, joint: Element) -> None:
    """Refuse URDF syntax in an SDF joint, where Gazebo would ignore it and use its defaults."""
    axes = [*children(joint, "axis"), *children(joint, "axis2")]
    groups = [group for axis in axes for group in children(axis) if tag_of(group) in _GROUPS]
    for element in (
        *(e for e in children(joint) if tag_of(e) in ("origin", *_GROUPS)),
        *(e for e in children(joint) if tag_of(e) in _ENDS and e.get("link")),
        *(e for e in (*axes, *groups) if e.attrib or (e.text or "").strip()),
    ):
        raise document.error(element, f"a joint in <gazebo> is SDF, not URDF: write {_SDF_FORM}")


def _properties(document: Document, joint: Element, axis: str) -> dict[str, float]:
    """Return the limits, friction and spring of one axis of a joint."""
    values = _NO_LIMITS | dict.fromkeys(_FRICTION + _SPRING, 0.0)
    for group, names in (("limit", _NO_LIMITS), ("dynamics", _FRICTION + _SPRING)):
        for element in joint.iterfind(f"{{*}}{axis}/{{*}}{group}/{{*}}*"):
            if tag_of(element) in names:
                value = document.numbers(element, "", 1, bounded=group != "limit")[0]
                values[tag_of(element)] = float(value)
    return values


def _has_stops(values: Mapping[str, float]) -> bool:
    return values["lower"] > _NO_LIMITS["lower"] or values["upper"] < _NO_LIMITS["upper"]


def _needs_position(values: Mapping[str, float]) -> bool:
    return _has_stops(values) or any(values[name] for name in (*_FRICTION, "spring_stiffness"))


def _add_tree_joints(
    document: Document, source: Element, loop: Loop, axes: Sequence[Mapping[str, float]]
) -> None:
    frame = loop.predecessor
    for number, (axis, values) in enumerate(zip((loop.axis, loop.axis2), axes, strict=False), 1):
        name = f"{loop.name}_{number}" if len(axes) > 1 else loop.name
        link = f"{loop.successor.link}_at_{name}"
        kind = "revolute" if _has_stops(values) and source.get("type") != "continuous" else None
        kind = "prismatic" if loop.kind is LoopKind.PRISMATIC else kind or "continuous"
        # Gazebo locks a joint whose limits are both 0. In URDF that would mean no limits.
        if kind != "continuous" and values["lower"] == values["upper"] == 0:
            kind = "fixed"
        add(document.root, "link", source, name=link)
        joint = add_joint(document.root, name, kind, frame.link, link, source)
        add_origin(joint, frame.origin)
        add(joint, "axis", xyz=words(axis))
        for tag, names in (("limit", _NO_LIMITS), ("dynamics", _FRICTION)):
            add(joint, tag, **{name: repr(values[name]) for name in names})
        if values["spring_stiffness"] and kind != "fixed":
            _add_spring(document.root, name, values, source)
        frame = LinkFrame(link)
    add_loop(document, Loop(loop.name, LoopKind.FIXED, frame, loop.successor), source)


def _add_spring(root: Element, joint: str, values: Mapping[str, float], source: Element) -> None:
    stiffness, position = (repr(values.get(name, 0.0)) for name in _SPRING)
    add(settings_of(root), "spring", source, joint=joint, stiffness=stiffness, position=position)


def _read_loop(document: Document, joint: Element, tree: Mechanism) -> Loop:
    kind = _KINDS[document.choice(joint, "type", "loop type", _KINDS)]
    parent, child = (_link(document, joint, end, tree) for end in _ENDS)
    frame = LinkFrame(child, _pose(document, joint, child, tree))
    axes = [_axis(document, joint, tag, frame, tree) for tag in AXIS_TAGS[kind]]
    if kind is LoopKind.SPHERICAL and _needs_position(_properties(document, joint, "axis")):
        reason = "a ball joint has no limits, friction, damping or spring; write three hinges"
        document.flag_mistake(joint, "ignored", f"ignored: {reason}")
    return Loop(
        document.attribute(joint, "name"), kind, *_coincident_frames(tree, parent, frame), *axes
    )


def _coincident_frames(tree: Mechanism, link: str, frame: LinkFrame) -> tuple[LinkFrame, LinkFrame]:
    """Return the frame of `link` that coincides with `frame` at 0, and `frame` itself."""
    origin = tree.pose_at_zero(LinkFrame(link)).inverse() @ tree.pose_at_zero(frame)
    return LinkFrame(link, origin), frame


def _pose(document: Document, joint: Element, child: str, tree: Mechanism) -> Pose:
    """Return the pose of the joint's frame in its child link."""
    if (element := document.optional_child(joint, "pose")) is None:
        return Pose()
    document.allow_only(element, ("relative_to", "frame", "degrees"))
    numbers = document.numbers(element, "", 6) if (element.text or "").strip() else np.zeros(6)
    rpy = np.radians(numbers[3:]) if _is_true(element.get("degrees")) else numbers[3:]
    pose = Pose(rotation_from_rpy(rpy), numbers[:3])
    base = element.get("relative_to") or element.get("frame") or child
    if base == child:
        return pose
    frame = LinkFrame(_resolve_link(document, element, base, tree), pose)
    return _coincident_frames(tree, child, frame)[0].origin


def _axis(
    document: Document, joint: Element, tag: str, frame: LinkFrame, tree: Mechanism
) -> Floats:
    """Return the unit axis in the joint's frame."""
    if (axis := document.optional_child(joint, tag)) is None:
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
    link = _resolve_link(document, axis, base, tree)
    in_model = tree.pose_at_zero(LinkFrame(link)).rotation @ vector
    return unit(tree.pose_at_zero(frame).rotation.T @ in_model)


def _link(document: Document, element: Element, tag: str, tree: Mechanism) -> str:
    child = document.child(element, tag)
    return _resolve_link(document, child, (child.text or "").strip(), tree)


def _resolve_link(document: Document, element: Element, name: str, tree: Mechanism) -> str:
    """Return the link that an SDF name refers to. A joint's name refers to its child."""
    for candidate in (name, name.rpartition("::")[2]):
        if link := tree.link_named(candidate):
            return link
    if name in (_MODEL, "world"):
        return tree.root
    raise document.error(element, unknown_name("link", name, tree.links))


def _is_true(text: str | None) -> bool:
    return (text or "").strip().lower() in ("1", "true")
