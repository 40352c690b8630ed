"""Reads RaiSim's <constraints>, whose loops are closed at its `nominal_config`."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from mb_dynamics.core.arrays import Floats
from mb_dynamics.description import limits
from mb_dynamics.description.document import Document, Element, children, tag_of
from mb_dynamics.description.writing import (
    UNLIMITED,
    add,
    add_joint,
    add_loop,
    add_origin,
    remove,
    settings_of,
    words,
)
from mb_dynamics.model.mechanism import Joint, JointKind, LinkFrame, Loop, LoopKind, Mechanism
from mb_dynamics.model.spatial import Pose, frame_along, rotation_about, rotation_from_quaternion

#: A floating base comes first, with its position and its quaternion w, x, y, z.
_BASE_COORDINATES = 7


def add_loops(document: Document, tree: Mechanism) -> bool:
    """Rewrite the constraints as loops. Return whether there are any, as they may add sliders."""
    element = document.optional_child(document.root, "constraints")
    if element is None or not (children(element, "pin") or children(element, "equality")):
        return False
    document.allow_only(element, ("nominal_config",), ("pin", "equality"))
    limits.check_count(document, children(element), limits.MAX_LOOPS, "loops")
    nominal = _nominal_positions(document, element, tree)
    posed = replace(tree, joints=tuple(_moved(j, nominal.get(j.name, 0.0)) for j in tree.joints))
    for number, constraint in enumerate(children(element), 1):
        _add_constraint(document, constraint, f"{tag_of(constraint)}{number}", posed.poses_at_zero)
    given = {home.get("joint") for home in document.root.iterfind("{*}mb_dynamics/{*}home")}
    for joint, position in nominal.items():
        if position and joint not in given:
            add(settings_of(document.root), "home", element, joint=joint, position=repr(position))
    remove(element)
    return True


def _nominal_positions(document: Document, element: Element, tree: Mechanism) -> dict[str, float]:
    joints = _depth_first(tree)
    count = len(document.attribute(element, "nominal_config").split())
    if count not in (len(joints), len(joints) + _BASE_COORDINATES):
        raise document.error(
            element,
            f"nominal_config has {count} numbers, but needs one for each of the {len(joints)} "
            f"moving joints, after {_BASE_COORDINATES} for a floating base",
        )
    base, positions = np.split(document.numbers(element, "nominal_config", count), [-len(joints)])
    if len(base):
        _hold_base(document, element, np.roll(base[3:], -1), tree)
    if positions.any() and joints != list(tree.joint_index):
        document.warn(element, f"nominal_config is taken depth first: {', '.join(joints)}")
    return dict(zip(joints, positions.tolist(), strict=True))


def _depth_first(tree: Mechanism) -> list[str]:
    below: dict[str, list[Joint]] = {link: [] for link in tree.links}
    for joint in reversed(tree.joints):
        below[joint.parent].append(joint)
    ordered, pending = [], below[tree.root]
    while pending:
        ordered.append(joint := pending.pop())
        pending += below[joint.child]
    return [joint.name for joint in ordered if joint.name in tree.joint_index]


def _hold_base(document: Document, element: Element, quaternion: Floats, tree: Mechanism) -> None:
    if not quaternion.any():
        raise document.error(element, "the base's quaternion in nominal_config is zero")
    reason = f"the base '{tree.root}' floats freely, but efforts need a fixed base"
    document.flag_mistake(element, "base", reason, "hold it fixed where it is")
    if not children(settings := settings_of(document.root), "gravity"):
        gravity = rotation_from_quaternion(quaternion).T @ tree.gravity
        add(settings, "gravity", element, xyz=words(gravity))


def _moved(joint: Joint, position: float) -> Joint:
    """Return the joint with its zero at `position`."""
    if joint.kind is JointKind.SLIDER:
        return replace(joint, origin=joint.origin @ Pose(position=position * joint.axis))
    return replace(joint, origin=joint.origin @ Pose(rotation_about(joint.axis, position)))


def _add_constraint(
    document: Document, element: Element, name: str, poses: Mapping[str, Pose]
) -> None:
    """Add a ball joint, on a slider for each direction that the constraint leaves free."""
    is_pin = tag_of(element) == "pin"
    document.allow_only(element, ("name", "body1", "body2", "anchor"), () if is_pin else ("axis",))
    first, second = (document.choice(element, end, "link", poses) for end in ("body1", "body2"))
    name, anchor = element.get("name") or name, document.numbers(element, "anchor", 3)
    on_second = Pose(position=(poses[second].inverse() @ poses[first]).apply(anchor))
    frame = LinkFrame(first, Pose(position=anchor))
    for number, axis in enumerate(() if is_pin else _free_directions(document, element), 1):
        slider = f"{name}_{number}"
        add(document.root, "link", element, name=f"{slider}_link")
        joint = add_joint(document.root, slider, "prismatic", frame.link, f"{slider}_link", element)
        add_origin(joint, frame.origin)
        add(joint, "axis", xyz=words(axis))
        add(joint, "limit", **UNLIMITED)
        frame = LinkFrame(f"{slider}_link")
    add_loop(document, Loop(name, LoopKind.SPHERICAL, frame, LinkFrame(second, on_second)), element)


def _free_directions(document: Document, element: Element) -> list[Floats]:
    axes = [document.direction(axis) for axis in children(element, "axis")]
    if len(axes) == 1:
        return list(frame_along(axes[0]).T[:2])
    if len(axes) != 2 or (length := np.linalg.norm(normal := np.cross(axes[0], axes[1]))) < 1e-12:
        raise document.error(element, "it needs one <axis>, or two that are not parallel")
    return [normal / length]
