"""Finds the elements and attributes that are not read, and flags those that were meant to be."""

import re
from collections.abc import Collection, Container, Iterator
from difflib import get_close_matches

from mb_dynamics.core.errors import unknown_name
from mb_dynamics.description.document import Document, Element, children, tag_of, text_of
from mb_dynamics.description.links_and_joints import ATTRIBUTES

#: The children of <mb_dynamics>.
SETTINGS = (
    *("task", "actuator", "motor", "friction", "lock", "home", "spring", "rotor", "gravity"),
    "unresolved",
)
# The children that are read, by their parent.
_READ = {
    "robot": ("link", "joint", "loop", "coupling", "mb_dynamics", "ros2_control", "transmission"),
    "link": ("inertial",),
    "inertial": ("origin", "mass", "inertia"),
    "joint": ("origin", "parent", "child", "axis", "limit", "dynamics", "mimic"),
    "mb_dynamics": SETTINGS,
}
_PARENTS = {tag: parent for parent, tags in _READ.items() for tag in tags}
# The children that are for other programs, by their parent.
_FOR_OTHERS = {
    "robot": ("material", "gazebo", "frame", "sensor", "mujoco", "drake:collision_filter_group"),
    "link": ("visual", "collision", "contact", "gravity"),
    "joint": ("calibration", "safety_controller"),
}
# The names under which other formats give what affects the efforts, by their parent.
_PHYSICAL = {
    "robot": "bushing|spring|tendon|mimic|coupl|^gear(box)?$",
    "link": "mass|inertia|^com$",
    "inertial": ".",
    "joint": "inertia|damp|friction|spring|stiff|armature|^(pose|xyz|rpy)$",
}
# The names under which other formats close a loop.
_CLOSING = re.compile(r"closed?.?(loop|chain)|loop.?(joint|clos)|constraint|^loops$", re.I)
_JOINING = re.compile(r"loop|closur|closing|equality|connect|weld|(^|[_:])(pin|joint)s?$", re.I)
# What Gazebo and MoveIt write about links without joining them.
_NAMING_ONLY = re.compile(
    "colli|contact|sensor|group|^controller:|^(frame|gripper|chain|end_effector|virtual_joint)$",
    re.I,
)
_SEEMS_LOOP = "it seems to close a loop, in a form that is not read; write it as a <loop>"
_REDUCTIONS = ("mechanicalReduction", "mechanical_reduction")
# Matching takes time that grows with the square of the length.
_LONGEST_NAME = 40


def check_unread(document: Document) -> None:
    _check_children(document, document.root)
    links = document.named("link")
    for element in _unknown_to_all(document.root):
        if seems_to_close_loop(element, links):
            _flag(document, element, _SEEMS_LOOP)
    for part in (*children(document.root, "link"), *children(document.root, "joint")):
        for element in (part, *children(part, "inertial")):
            _check_children(document, element)
            for name in map(str, element.attrib):
                if _is_physical(name, tag_of(part)) and not _is_zero(element.get(name)):
                    _flag(document, element, f"the attribute '{name}' is not read here")
        for shape in (*children(part, "visual"), *children(part, "collision")):
            for element in shape.iterdescendants("*"):
                if tag_of(element) in _PARENTS and tag_of(element) != "origin":
                    _flag_if_outermost(document, element)
    for element in document.root.iterfind("{*}gazebo/*"):
        if tag_of(element) in ("loop", "coupling", "mb_dynamics"):
            _flag_if_outermost(document, element)
    for transmission in document.root.iter("{*}transmission"):
        for element in transmission.iterdescendants("*"):
            tag = tag_of(element)
            is_misspelt = tag not in _REDUCTIONS and resembles(tag, _REDUCTIONS, 0.8)
            is_rotor = "inertia" in tag.lower() and not element.prefix
            if (is_misspelt or is_rotor) and not holds_zeros(element):
                _flag(document, element, "give gear_ratio and rotor_inertia in an <actuator>")


def _unknown_to_all(root: Element) -> Iterator[Element]:
    """Yield the elements beside which a loop could be written, and that no known program reads."""
    for parent in (root, *children(root, "link"), *children(root, "joint")):
        known = (*_PARENTS, *_FOR_OTHERS[tag_of(parent)])
        yield from (child for child in children(parent) if tag_of(child) not in known)
    for element in root.iterfind("{*}gazebo/*"):
        # The joints that could be read are gone by now.
        if tag_of(element) == "joint" or tag_of(element) not in (*_PARENTS, "plugin"):
            yield element


def seems_to_close_loop(element: Element, links: Container[str]) -> bool:
    """Return whether an unknown element is called like a loop, or names the links of one."""
    if _CLOSING.search(tag_of(element)) and (element.attrib or children(element)):
        return True
    if _NAMING_ONLY.search(tag_of(element)):
        return False
    is_joining = any(_JOINING.search(tag_of(each)) for each in element.iter("*"))
    return len(links_named(element, links)) >= (1 if is_joining else 2)


def links_named(element: Element, links: Container[str]) -> set[str]:
    """Return the links in the element's values, which may be lists or have a model's prefix."""
    values = (str(v).strip() for e in element.iter("*") for v in (*e.values(), text_of(e)))
    return {word for v in values for word in (v, *re.split(r"[\s,;]|::", v)) if word in links}


def _check_children(document: Document, parent: Element) -> None:
    place = tag_of(parent)
    read = _READ[place]
    for child in children(parent):
        tag = tag_of(child)
        if tag in read:
            if tag in (*ATTRIBUTES, "axis"):
                _check_values(document, child)
        elif tag not in _FOR_OTHERS.get(place, ()) and (place == "robot" or not child.prefix):
            reason = unknown_name("element", tag, (*read, *_FOR_OTHERS.get(place, ())))
            if tag in _PARENTS:
                reason = _belongs(tag)
            elif "bushing" in tag:
                reason = "a bushing is a spring, not a loop; write a <loop> if it is a joint"
            inner = (*map(str, child.attrib), *map(tag_of, child.iter("*")))
            is_physical = any(_is_physical(name, place) for name in inner)
            if tag in SETTINGS or not holds_zeros(child):
                is_meant = tag in _PARENTS or resembles(tag, read, 0.8)
                report_unread(document, child, reason, is_meant or is_physical)


def _check_values(document: Document, element: Element) -> None:
    """Check an element that takes attributes only."""
    tag = tag_of(element)
    for child in children(element):
        if not child.prefix:
            reason = f"<{tag}> takes attributes, not elements"
            report_unread(document, child, reason, not holds_zeros(child))
    valid = ATTRIBUTES.get(tag, ("xyz",))
    missing = [name for name in valid if name not in element.attrib]
    for name in map(str, element.attrib):
        if name not in valid and not name.startswith("{"):
            # Makers add their own figures to these two.
            is_open = tag in ("limit", "dynamics")
            is_meant = not is_open or resembles(name, missing, 0.6) or _is_physical(name, "joint")
            matters = is_meant and not _is_zero(element.get(name))
            report_unread(document, element, unknown_name("attribute", name, valid), matters)


def report_unread(document: Document, element: Element, reason: str, matters: bool) -> None:
    if matters:
        _flag(document, element, reason)
    else:
        document.warn(element, f"ignored: {reason}")


def _flag(document: Document, element: Element, reason: str) -> None:
    document.flag_mistake(element, "ignored", f"ignored: {reason}")


def _flag_if_outermost(document: Document, element: Element) -> None:
    parent, place = element.getparent(), _PARENTS[tag_of(element)]
    if parent is not None and tag_of(parent) != place:
        _flag(document, element, _belongs(tag_of(element)))


def _belongs(tag: str) -> str:
    places = " or ".join(f"<{parent}>" for parent, tags in _READ.items() if tag in tags)
    return f"it belongs directly under {places}"


def _is_physical(name: str, place: str) -> bool:
    return not name.startswith("{") and bool(re.search(_PHYSICAL[place], name, re.IGNORECASE))


def resembles(name: str, valid: Collection[str], cutoff: float) -> bool:
    return len(name) <= _LONGEST_NAME and bool(get_close_matches(name.lower(), valid, 1, cutoff))


def _is_zero(text: str | None) -> bool:
    return bool(re.fullmatch(r"[-+.0\s]*0[.\s]*", text or ""))


def holds_zeros(element: Element) -> bool:
    """Return whether it has numbers and all are 0, so that reading it would change nothing."""
    inner = list(element.iter("*"))
    return _is_zero(" ".join(str(v) for e in inner for v in (*e.values(), text_of(e))))
