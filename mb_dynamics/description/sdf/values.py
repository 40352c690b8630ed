"""Reads SDF's values, which are the text of an element. An absent or empty one has its default."""

from math import tau

import numpy as np

from mb_dynamics.core.arrays import Floats
from mb_dynamics.core.errors import unknown_name
from mb_dynamics.description.document import Document, Element, children, text_of
from mb_dynamics.model.spatial import Pose, rotation_from_quaternion, rotation_from_rpy

#: The name of a model's own frame.
MODEL = "__model__"
WORLD = "world"
_BOOLEANS = {"true": True, "1": True, "false": False, "0": False}
_POSE_LENGTHS = {"euler_rpy": 6, "quat_xyzw": 7}


def boolean(document: Document, element: Element, text: str) -> bool:
    if (value := _BOOLEANS.get(text.strip().lower())) is None:
        raise document.error(element, f'"{text}" must be true or false')
    return value


def flag_in(document: Document, parent: Element, tag: str, default: bool = False) -> bool:
    element = document.optional_child(parent, tag)
    if element is None or _is_empty(element):
        return default
    return boolean(document, element, text_of(element))


def number_in(
    document: Document, parent: Element | None, tag: str, default: float, bounded: bool = True
) -> float:
    element = None if parent is None else document.optional_child(parent, tag)
    if element is None or _is_empty(element):
        return default
    return float(document.numbers(element, "", 1, bounded)[0])


def vector_in(document: Document, parent: Element, tag: str, default: Floats) -> Floats:
    element = document.optional_child(parent, tag)
    return default if element is None or _is_empty(element) else document.numbers(element, "", 3)


def _is_empty(element: Element) -> bool:
    """One with attributes or children is in another syntax, and must not mean the default."""
    return not (text_of(element) or element.attrib or children(element))


def pose_in(document: Document, parent: Element, has_effect: bool = True) -> tuple[Pose, str]:
    """Return the <pose> of `parent`, and the frame that it is relative to, if it names one."""
    if (element := document.optional_child(parent, "pose")) is None:
        return Pose(), ""
    document.allow_only(element, ("relative_to", "frame", "degrees", "rotation_format"))
    base = (element.get("relative_to") or element.get("frame") or "").strip()
    if not text_of(element):
        return Pose(), base
    if (form := element.get("rotation_format", "euler_rpy")) not in _POSE_LENGTHS:
        raise document.error(element, unknown_name("rotation_format", form, _POSE_LENGTHS))
    count = _POSE_LENGTHS[form]
    if form == "euler_rpy" and 3 <= (given := len(text_of(element).split())) < count:
        count = given
        if has_effect:
            reason = f"it has {given} numbers, but needs x y z roll pitch yaw"
            document.flag_mistake(element, "ignored", reason, "take the missing ones as 0")
    numbers = np.pad(document.numbers(element, "", count), (0, _POSE_LENGTHS[form] - count))
    position, angles = np.split(numbers, [3])
    if form == "quat_xyzw":
        if not angles.any():
            raise document.error(element, "the quaternion is zero; no rotation is 0 0 0 1")
        return Pose(rotation_from_quaternion(angles), position), base
    if boolean(document, element, element.get("degrees", "false")):
        angles = np.radians(angles)
    elif has_effect and np.abs(angles).max() > 1.01 * tau:
        reason = 'an angle exceeds a full turn; does the pose lack degrees="true"?'
        document.flag_mistake(element, "angles", reason)
    return Pose(rotation_from_rpy(angles), position), base
