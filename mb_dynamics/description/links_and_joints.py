"""Reads URDF's links and joints through urdf-parser-py.

That parser prints what it does not know, accepts `nan` and cannot locate an error. So each element
is checked here first, and the parser gets a copy with only the parts that affect the dynamics.
"""

from collections.abc import Collection
from math import inf
from typing import Any

import numpy as np
from lxml import etree
from urdf_parser_py import urdf

from mb_dynamics.description.document import Document, Element, tag_of
from mb_dynamics.model.mechanism import Coupling, Joint, JointKind, Limits
from mb_dynamics.model.spatial import Inertia, Pose, rotation_from_rpy

# In kg m². CAD tools write a point mass with such moments, of either sign.
_ROUNDING_NOISE = 1e-18
_JOINT_KINDS = {
    "revolute": JointKind.HINGE,
    "continuous": JointKind.HINGE,
    "prismatic": JointKind.SLIDER,
    "fixed": JointKind.FIXED,
}

_REQUIRED, _NAME = "required", "name"
#: The attributes of each element. A default also shows how many numbers the attribute takes.
ATTRIBUTES = {
    "origin": {"xyz": "0 0 0", "rpy": "0 0 0"},
    "mass": {"value": _REQUIRED},
    "inertia": dict.fromkeys(("ixx", "iyy", "izz"), _REQUIRED)
    | dict.fromkeys(("ixy", "ixz", "iyz"), "0"),
    "parent": {"link": _NAME},
    "child": {"link": _NAME},
    "limit": {"lower": "0", "upper": "0", "effort": "inf", "velocity": "inf"},
    "dynamics": {"damping": "0", "friction": "0"},
    "mimic": {"joint": _NAME, "multiplier": "1", "offset": "0"},
}
_JOINT_PARTS = ("origin", "parent", "child", "limit", "dynamics", "mimic")


def read_inertia(document: Document, link: Element) -> Inertia:
    """Return a link's inertia in its own frame, which is zero without an <inertial>."""
    if (element := document.optional_child(link, "inertial")) is None:
        return Inertia()
    document.non_negative(document.child(element, "mass"), "value")
    text = _checked_copy(document, element, ("origin", "mass", "inertia"))
    inertial = urdf.Inertial.from_xml_string(text)
    rotational = np.array(inertial.inertia.to_matrix()) if inertial.inertia else np.zeros((3, 3))
    moments = np.linalg.eigvalsh(rotational)
    if moments[0] < -1e-4 * moments[2] - _ROUNDING_NOISE:
        raise document.error(element, f"the inertia has a negative moment, {moments[0]:.3g}")
    return Inertia(inertial.mass, np.zeros(3), rotational).moved(_pose(inertial.origin))


def read_joint(
    document: Document, element: Element, links: Collection[str]
) -> tuple[Joint, Coupling | None]:
    """Return a joint and, if it mimics another, the coupling between the two."""
    kind = _JOINT_KINDS[document.choice(element, "type", "joint type", _JOINT_KINDS)]
    for end in ("parent", "child"):
        document.choice(document.child(element, end), "link", "link", links)
    parts = _JOINT_PARTS[:3] if kind is JointKind.FIXED else _JOINT_PARTS
    parsed = urdf.Joint.from_xml_string(_checked_copy(document, element, parts, "name", "type"))
    placement = (parsed.name, kind, parsed.parent, parsed.child, _pose(parsed.origin))
    if kind is JointKind.FIXED:
        return Joint(*placement), None

    dynamics = document.optional_child(element, "dynamics")
    friction = [
        0.0 if dynamics is None else document.non_negative(dynamics, name, 0.0)
        for name in ("damping", "friction")
    ]
    joint = Joint(*placement, document.axis(element), _limits(document, element, parsed), *friction)
    if (mimic := parsed.mimic) is None:
        return joint, None
    if mimic.joint == joint.name:
        raise document.error(element, "the joint mimics itself")
    weights = {joint.name: 1.0, mimic.joint: -mimic.multiplier}
    return joint, Coupling(joint.name, weights, mimic.offset)


def _limits(document: Document, element: Element, parsed: Any) -> Limits:
    if (limit := parsed.limit) is None:
        return Limits()
    lower, upper = limit.lower, limit.upper
    if parsed.type == "continuous" or lower == upper == 0:  # CAD tools write 0 for no limits.
        lower, upper = -inf, inf
    if lower > upper:
        raise document.error(element, f"the lower limit {lower:g} is above the upper, {upper:g}")
    # Both 0 and Gazebo's -1 mean that there is no limit.
    velocity, effort = (value if value > 0 else inf for value in (limit.velocity, limit.effort))
    return Limits(lower, upper, velocity, effort)


def _pose(origin: Any) -> Pose:
    return Pose(rotation_from_rpy(origin.rpy), np.array(origin.xyz)) if origin else Pose()


def _checked_copy(document: Document, element: Element, tags: Collection[str], *kept: str) -> str:
    attributes = {name: document.attribute(element, name) for name in kept}
    copy = etree.Element(tag_of(element), attributes)
    for tag in tags:
        if (child := document.optional_child(element, tag)) is not None:
            etree.SubElement(copy, tag, _checked_attributes(document, child))
    return etree.tostring(copy, encoding="unicode")


def _checked_attributes(document: Document, element: Element) -> dict[str, str]:
    tag = tag_of(element)
    document.expect_attributes(element)
    values = {}
    for name, default in ATTRIBUTES[tag].items():
        if default == _NAME:
            values[name] = document.attribute(element, name)
        elif default == _REQUIRED or name in element.attrib:
            numbers = document.numbers(element, name, len(default.split()), bounded=tag != "limit")
            values[name] = " ".join(map(repr, numbers.tolist()))
        else:
            values[name] = default
    return values
