"""Reads RaiSim's <constraints>, whose loops are closed at its `nominal_config`."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
from lxml import etree

from mb_dynamics.core.arrays import Floats
from mb_dynamics.description import limits
from mb_dynamics.description.document import Document, Element, children, tag_of
from mb_dynamics.description.free_bodies import flag_free_base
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
_DYNAMICS = ("rotor_inertia", "stiffness", "spring_mount")


def add_loops(document: Document, tree: Mechanism, balls: Collection[str]) -> bool:
    """Rewrite the constraints as loops. Return whether there are any, as they change the tree.

    `balls` are the first of the three hinges of each ball joint.
    """
    element = document.optional_child(document.root, "constraints")
    if element is None or not (children(element, "pin") or children(element, "equality")):
        return False
    document.allow_only(element, ("nominal_config",), ("pin", "equality"))
    limits.check_count(document, children(element), limits.MAX_LOOPS, "loops")
    nominal, joints = _nominal_config(document, element, tree, balls), document.named("joint")
    given = {home.get("joint") for home in document.root.iterfind("{*}mb_dynamics/{*}home")}
    moved = []
    for joint in tree.joints:
        values = nominal.get(joint.name, np.zeros(1))
        if joint.name in balls:
            # The hinges count from the nominal orientation, far from their gimbal lock.
            origin = joint.origin @ Pose(_rotation(document, element, values))
            for own in children(joints[joint.name], "origin"):
                remove(own)
            add_origin(joints[joint.name], origin)
        else:
            origin = joint.origin @ _displacement(joint, position := float(values[0]))
            if position and joint.name not in given:
                settings = settings_of(document.root)
                add(settings, "home", element, joint=joint.name, position=repr(position))
        moved.append(replace(joint, origin=origin))
    poses = replace(tree, joints=tuple(moved)).poses_at_zero
    for number, constraint in enumerate(children(element), 1):
        _add_constraint(document, constraint, f"{tag_of(constraint)}{number}", poses)
    for name in tree.joint_index:
        _add_rotor_and_spring(document, name, joints[name])
    remove(element)
    return True


def _nominal_config(
    document: Document, element: Element, tree: Mechanism, balls: Collection[str]
) -> dict[str, Floats]:
    """Return each joint's position, or a ball's quaternion."""
    inner = {f"{ball[:-1]}{axis}" for ball in balls for axis in "yz"}
    sizes = {name: 4 if name in balls else 1 for name in tree.joint_index if name not in inner}
    count, needed = len(document.attribute(element, "nominal_config").split()), sum(sizes.values())
    if count not in (needed, needed + _BASE_COORDINATES):
        raise document.error(
            element,
            f"nominal_config has {count} numbers, but the moving joints need {needed}, four for a "
            f"ball joint, after {_BASE_COORDINATES} for a floating base",
        )
    base, positions = np.split(document.numbers(element, "nominal_config", count), [-needed])
    if len(base):
        _hold_base(document, element, _rotation(document, element, base[3:]), tree)

    def assigned(order: Iterable[str]) -> dict[str, Floats]:
        names = [name for name in order if name in sizes]
        ends = np.cumsum([sizes[name] for name in names])
        return dict(zip(names, np.split(positions, ends[:-1]), strict=True))

    # RaiSim's manual leaves the order open, so warn if another likely one would give other values.
    nominal = assigned(_depth_first(tree.joints, tree.root))
    fixed_last = sorted(tree.joints, key=lambda joint: joint.kind is JointKind.FIXED)
    others = map(assigned, (sizes, _depth_first(fixed_last, tree.root)))
    if not all(np.array_equal(other[name], nominal[name]) for other in others for name in sizes):
        document.warn(element, f"nominal_config is taken depth first: {', '.join(nominal)}")
    return nominal


def _depth_first(joints: Sequence[Joint], root: str) -> Iterator[str]:
    below: dict[str, list[Joint]] = {}
    for joint in reversed(joints):
        below.setdefault(joint.parent, []).append(joint)
    pending = below[root]
    while pending:
        yield (joint := pending.pop()).name
        pending += below.get(joint.child, ())


def _rotation(document: Document, element: Element, wxyz: Floats) -> Floats:
    if not wxyz.any():
        raise document.error(element, "a quaternion in nominal_config is zero")
    return rotation_from_quaternion(np.roll(wxyz, -1))


def _hold_base(document: Document, element: Element, rotation: Floats, tree: Mechanism) -> None:
    flag_free_base(document, element, tree.root)
    if not children(settings := settings_of(document.root), "gravity"):
        add(settings, "gravity", element, xyz=words(rotation.T @ tree.gravity))


def _displacement(joint: Joint, position: float) -> Pose:
    if joint.kind is JointKind.SLIDER:
        return Pose(position=position * joint.axis)
    return Pose(rotation_about(joint.axis, position))


def _add_rotor_and_spring(document: Document, name: str, joint: Element) -> None:
    """Read what RaiSim adds to <dynamics>. Other programs mean a gain by `stiffness`."""
    for dynamics in children(joint, "dynamics"):
        inertia, stiffness, rest = (document.number(dynamics, each, 0.0) for each in _DYNAMICS)
        etree.strip_attributes(dynamics, *_DYNAMICS)
        if inertia:
            add(settings_of(document.root), "rotor", dynamics, joint=name, inertia=repr(inertia))
        if stiffness:
            values = {"stiffness": repr(stiffness), "position": repr(rest)}
            add(settings_of(document.root), "spring", dynamics, joint=name, **values)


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
