"""Writes an SDF joint in URDF: as a chain of hinges and sliders, or as a <loop>."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from mb_dynamics.description.constraints import LOOP_KINDS
from mb_dynamics.description.document import Document, Element
from mb_dynamics.description.sdf.joints import FRICTION, NO_LIMITS, SPRING, JointAxis, SdfConnection
from mb_dynamics.description.writing import add, add_joint, add_loop, add_origin, settings_of, words
from mb_dynamics.model.mechanism import LinkFrame, Loop, LoopKind
from mb_dynamics.model.spatial import Pose

_LOOP_KINDS = LOOP_KINDS | {"revolute2": LoopKind.UNIVERSAL, "ball": LoopKind.SPHERICAL}
#: A joint nearer than this to its link's origin, in m, differs from it by rounding errors only.
_AT_ORIGIN = 1e-14


class ChainJoint(NamedTuple):
    name: str
    #: Its type in URDF.
    kind: str
    axis: JointAxis


def chain_of(connection: SdfConnection) -> list[ChainJoint]:
    """Return the hinges and sliders from the parent to the child."""
    chain = []
    for number, axis in enumerate(connection.axes, 1):
        name = f"{connection.name}_{number}" if len(connection.axes) > 1 else connection.name
        kind = "revolute" if axis.has_stops and connection.kind != "continuous" else "continuous"
        kind = "prismatic" if connection.kind == "prismatic" else kind
        # Gazebo locks a joint whose limits are both 0. In URDF that would mean no limits.
        if kind != "continuous" and axis.values["lower"] == axis.values["upper"] == 0:
            kind = "fixed"
        chain.append(ChainJoint(name, kind, axis))
    if connection.kind == "screw" and chain[0].kind != "fixed":
        slider = JointAxis(chain[0].axis.direction)
        chain.append(ChainJoint(f"{connection.name}_travel", "prismatic", slider))
    return chain


def is_plain(connection: SdfConnection) -> bool:
    """Return whether a <loop> can stand for the joint."""
    # The axes of a universal <loop> are normal to each other.
    axes = connection.axes
    is_oblique = len(axes) == 2 and abs(axes[0].direction @ axes[1].direction) > 1e-9
    return connection.kind != "screw" and not is_oblique and all(a.is_plain for a in axes)


def as_loop(connection: SdfConnection, poses: Mapping[str, Pose]) -> Loop:
    """Return the loop of a plain joint. `poses` are those of the links in the world."""
    frame = Pose(poses[connection.child].rotation, connection.point)
    ends = (connection.parent, connection.child)
    first, second = (LinkFrame(link, poses[link].inverse() @ frame) for link in ends)
    axes = (frame.rotation.T @ axis.direction for axis in connection.axes)
    return Loop(connection.name, _LOOP_KINDS[connection.kind], first, second, *axes)


def add_chain(
    document: Document,
    connection: SdfConnection,
    poses: Mapping[str, Pose],
    is_backward: bool = False,
    is_welded: bool = False,
) -> None:
    """Add the joint to the tree, from its parent or, if it `is_backward`, from its child.

    One that closes a loop `is_welded`: it carries a massless link, which is welded to its child.
    """
    root, source, chain = document.root, connection.source, chain_of(connection)
    start, end = connection.parent, connection.child
    if is_backward:
        start, end, chain = end, start, chain[::-1]
    # A URDF link has the frame of its joint, so any other frame needs a massless link in between.
    is_apart = bool(chain) and np.abs(connection.point - poses[end].position).max() > _AT_ORIGIN
    frame = Pose(poses[end].rotation, connection.point) if is_apart else poses[end]
    link, origin = start, poses[start].inverse() @ frame
    for each in chain:
        child = f"{end}_at_{each.name}" if is_apart or is_welded or each is not chain[-1] else end
        if child != end:
            add(root, "link", source, name=child)
        joint = add_joint(root, each.name, each.kind, link, child, source)
        add_origin(joint, origin)
        if each.kind != "fixed":
            # Reversing the axis keeps the sign of the position.
            direction = frame.rotation.T @ each.axis.direction * (-1 if is_backward else 1)
            add(joint, "axis", xyz=words(direction))
            _add_values(root, joint, each)
        if connection.kind == "screw" and each.name != connection.name:
            add(joint, "mimic", joint=connection.name, multiplier=repr(connection.pitch))
        link, origin = child, Pose()
    if is_apart:
        origin = Pose(position=frame.inverse().apply(poses[end].position))
    if is_welded:
        weld = Loop(connection.name, LoopKind.FIXED, LinkFrame(link, origin), LinkFrame(end))
        add_loop(document, weld, source)
    elif link != end:
        name = f"{connection.name}_offset" if chain else connection.name
        add_origin(add_joint(root, name, "fixed", link, end, source), origin)


def _add_values(root: Element, joint: Element, motion: ChainJoint) -> None:
    values = motion.axis.values
    limits = {name: repr(values[name]) for name in NO_LIMITS}
    if motion.kind == "continuous":
        del limits["lower"], limits["upper"]
    add(joint, "limit", **limits)
    add(joint, "dynamics", **{name: repr(values[name]) for name in FRICTION})
    if values["spring_stiffness"]:
        add_spring(root, motion.name, values, joint)
    if motion.kind != "continuous" and values["lower"] == values["upper"]:
        add(settings_of(root), "home", joint, joint=motion.name, position=limits["lower"])
        add(settings_of(root), "lock", joint, joint=motion.name)


def add_spring(root: Element, joint: str, values: Mapping[str, float], source: Element) -> None:
    stiffness, position = (repr(values.get(name, 0.0)) for name in SPRING)
    add(settings_of(root), "spring", source, joint=joint, stiffness=stiffness, position=position)
