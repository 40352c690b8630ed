"""Reads an SDF <joint>. SDF places all links and joints as they lie with every joint at 0."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from math import tau
from typing import NamedTuple, Protocol

import numpy as np

from mb_dynamics.core.arrays import Floats
from mb_dynamics.core.errors import unknown_name
from mb_dynamics.description.document import Document, Element, children, tag_of, text_of
from mb_dynamics.description.sdf.values import MODEL, flag_in, number_in, pose_in
from mb_dynamics.model.spatial import Z_AXIS, Pose, unit

#: How many axis elements each type of joint has.
_AXIS_COUNTS = dict.fromkeys(("revolute", "continuous", "prismatic", "screw"), 1)
_AXIS_COUNTS |= {"universal": 2, "revolute2": 2, "gearbox": 2, "ball": 0, "fixed": 0}
AXES = ("axis", "axis2")
#: The children of <limit> that are read, with the values that mean no limit in URDF.
NO_LIMITS = {"lower": -1e9, "upper": 1e9, "effort": 0.0, "velocity": 0.0}
FRICTION, SPRING = ("damping", "friction"), ("spring_stiffness", "spring_reference")
_ENDS, _GROUPS = ("parent", "child"), ("limit", "dynamics")
_SDF_FORM = (
    "<parent>A</parent> <child>B</child> <pose>x y z roll pitch yaw</pose> "
    "<axis><xyz>0 0 1</xyz><dynamics><damping>0.1</damping></dynamics></axis>"
)


class FrameLookup(Protocol):
    """Resolves the names in a joint. An error is about `element`, which holds the name."""

    def link(self, element: Element, name: str) -> str:
        """Return the link that the named frame is attached to."""

    def pose(self, element: Element, name: str) -> Pose:
        """Return the named frame's pose in the world."""


class JointAxis(NamedTuple):
    #: A unit vector in the world's axes.
    direction: Floats
    #: The limits, friction and spring, by their names in SDF.
    values: Mapping[str, float] = NO_LIMITS | dict.fromkeys(FRICTION + SPRING, 0.0)
    source: Element | None = None

    @property
    def has_stops(self) -> bool:
        lower, upper = self.values["lower"], self.values["upper"]
        return lower > NO_LIMITS["lower"] or upper < NO_LIMITS["upper"]

    @property
    def is_resisted(self) -> bool:
        return any(self.values[name] for name in (*FRICTION, "spring_stiffness"))

    @property
    def is_plain(self) -> bool:
        """Whether nothing depends on its position, so that a <loop> can stand for it."""
        is_follower = self.source is not None and bool(children(self.source, "mimic"))
        return not (self.has_stops or self.is_resisted or is_follower)


@dataclass(frozen=True, eq=False)
class SdfConnection:
    """A joint between two links, which is neither in the tree nor cut yet."""

    name: str
    #: Its type in SDF.
    kind: str
    parent: str
    child: str
    source: Element
    #: Its position in the world.
    point: Floats = field(default_factory=lambda: np.zeros(3))
    axes: tuple[JointAxis, ...] = ()
    #: A screw's travel in m/rad, positive for a right-handed thread.
    pitch: float = 0.0
    #: Whether another joint mimics it.
    is_referenced: bool = False


def read_connection(
    document: Document, joint: Element, name: str, frames: FrameLookup
) -> SdfConnection:
    _refuse_urdf_spelling(document, joint)
    if (kind := document.attribute(joint, "type").lower()) not in _AXIS_COUNTS:
        raise document.error(joint, unknown_name("joint type", kind, _AXIS_COUNTS))
    ends = [document.child(joint, tag) for tag in _ENDS]
    parent, child = (frames.link(end, text_of(end)) for end in ends)
    if parent == child:
        raise document.error(joint, f"both ends are on the link '{child}'")
    offset, base = pose_in(document, joint)
    frame = frames.pose(joint, base or text_of(ends[1])) @ offset
    axes = [_axis(document, joint, tag, frame, frames) for tag in AXES[: _AXIS_COUNTS[kind]]]
    if kind == "ball":
        _check_ball(document, joint)
    if kind in ("universal", "revolute2") and abs(axes[0].direction @ axes[1].direction) > 1 - 1e-9:
        raise document.error(joint, "<axis> and <axis2> are parallel; each is z by default")
    pitch = _pitch(document, joint) if kind == "screw" else 0.0
    return SdfConnection(name, kind, parent, child, joint, frame.position, tuple(axes), pitch)


def _refuse_urdf_spelling(document: Document, joint: Element) -> None:
    """Refuse URDF syntax in an SDF joint, where Gazebo would ignore it and use its defaults."""
    axes = [axis for tag in AXES for axis in children(joint, tag)]
    groups = [group for axis in axes for group in children(axis) if tag_of(group) in _GROUPS]
    for element in (
        *(e for e in children(joint) if tag_of(e) in ("origin", *_GROUPS)),
        *(e for e in children(joint) if tag_of(e) in _ENDS and e.get("link")),
        *(e for e in (*axes, *groups) if e.attrib or re.search(r"\d", text_of(e))),
    ):
        raise document.error(element, f"this joint is SDF, not URDF: write {_SDF_FORM}")


def _axis(
    document: Document, joint: Element, tag: str, frame: Pose, frames: FrameLookup
) -> JointAxis:
    if (axis := document.optional_child(joint, tag)) is None:
        return JointAxis(frame.rotation @ Z_AXIS)
    xyz = document.optional_child(axis, "xyz")
    vector = Z_AXIS if xyz is None else document.numbers(xyz, "", 3)
    if np.linalg.norm(vector) < 1e-12:
        raise document.error(axis, "the axis is zero; give its direction")
    if xyz is not None:
        document.allow_only(xyz, ("expressed_in",))
    base = None if xyz is None else xyz.get("expressed_in")
    base = MODEL if flag_in(document, axis, "use_parent_model_frame") else base
    rotation = (frames.pose(axis, base) if base else frame).rotation
    return JointAxis(rotation @ unit(vector), _values(document, axis), axis)


def _values(document: Document, axis: Element) -> dict[str, float]:
    limit, dynamics = (document.optional_child(axis, tag) for tag in _GROUPS)
    values = {name: number_in(document, dynamics, name, 0.0) for name in FRICTION + SPRING}
    for name, default in NO_LIMITS.items():
        values[name] = number_in(document, limit, name, default, bounded=False)
    return values


def _check_ball(document: Document, joint: Element) -> None:
    for element in children(joint, "axis"):
        axis = JointAxis(Z_AXIS, _values(document, element))
        reason = "ignored: a ball joint has no limits, friction, damping or spring"
        if axis.is_resisted:
            document.flag_mistake(joint, "ignored", f"{reason}; write three hinges")
        elif axis.has_stops:
            document.warn(joint, reason)


def _pitch(document: Document, joint: Element) -> float:
    if children(joint, "screw_thread_pitch") or not children(joint, "thread_pitch"):
        return number_in(document, joint, "screw_thread_pitch", 1.0) / tau
    # The older element is in rad/m, and positive for a left-handed thread.
    if abs(turning := number_in(document, joint, "thread_pitch", 1.0)) < 1e-12:
        raise document.error(joint, "<thread_pitch> is 0; it is the rotation in rad/m")
    return -1 / turning
