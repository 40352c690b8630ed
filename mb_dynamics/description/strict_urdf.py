"""Fills in what we let a file leave out, but urdfdom requires. RViz and ros2_control use urdfdom.

Its rules are in `urdf_parser/src/{model,joint,link}.cpp`. No change alters the dynamics.
"""

import re
from collections.abc import Mapping
from math import isfinite, nan

from mb_dynamics.description.document import Document, Element, children, tag_of
from mb_dynamics.description.writing import UNLIMITED, add, remove

_INERTIA = ("ixx", "ixy", "ixz", "iyy", "iyz", "izz")
# Each element's required numbers, for which 0 means none, and its optional ones.
_NUMBERS = {
    "limit": (("effort", "velocity"), ("lower", "upper")),
    "dynamics": ((), ("damping", "friction")),
    "safety_controller": (("k_velocity",), ("k_position", "soft_lower_limit", "soft_upper_limit")),
    "calibration": ((), ("rising", "falling")),
    "mimic": ((), ("multiplier", "offset")),
    "mass": (("value",), ()),
    "inertia": (_INERTIA, ()),
}


def make_strict(document: Document, name: str) -> None:
    root = document.root
    root.set("name", name)
    if not re.fullmatch(r"1\.\d", root.get("version", "1.0")):
        del root.attrib["version"]
    materials: dict[str | None, Element] = {}
    for material in children(root, "material"):
        if materials.setdefault(material.get("name"), material) is not material:
            remove(material)
    for joint in children(root, "joint"):
        _complete_joint(joint)
    for inertial in root.iterfind("{*}link/{*}inertial"):
        if not children(inertial, "inertia"):
            add(inertial, "inertia")
        _write_numbers(inertial, {})


def _complete_joint(joint: Element) -> None:
    if not children(joint, "limit"):
        if joint.get("type") == "revolute":
            joint.set("type", "continuous")
        elif joint.get("type") == "prismatic":
            add(joint, "limit", **UNLIMITED)
    for mimic in children(joint, "mimic"):
        if not mimic.get("joint"):  # Only a fixed joint's, which is not read, can be so.
            remove(mimic)
    _write_numbers(joint, UNLIMITED)
    for dynamics in children(joint, "dynamics"):
        if dynamics.get("damping") is None and dynamics.get("friction") is None:
            dynamics.set("damping", "0")


def _write_numbers(parent: Element, defaults: Mapping[str, str]) -> None:
    """Write each number as C++ reads it: finite, and without spaces around it."""
    for element in children(parent):
        required, optional = _NUMBERS.get(tag_of(element), ((), ()))
        for name in (*required, *(name for name in optional if name in element.attrib)):
            text = element.get(name, "").strip()
            element.set(name, text if isfinite(_number(text)) else defaults.get(name, "0"))


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return nan
