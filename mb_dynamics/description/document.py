"""A parsed description, with accessors whose errors name the file, the line and the element."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import TypeAlias, cast

import numpy as np
from lxml import etree

from mb_dynamics.core.arrays import Floats
from mb_dynamics.core.errors import DescriptionError, unknown_name
from mb_dynamics.model.spatial import X_AXIS, Pose, rotation_from_rpy, unit

Element: TypeAlias = etree._Element

# No real machine comes near this, and it keeps every product in the dynamics from overflowing.
_LARGEST_NUMBER = 1e12
#: The highest `sourceline` that can be set.
LAST_LINE = 65535
#: The kinds of likely mistake in a description, and so what its user can trust.
SUBJECTS = (
    "inertia",
    "lengths",
    "angles",
    "gravity",
    "ignored",
    "roots",
    "base",
    "geometry",
    "home",
)


def tag_of(element: Element) -> str:
    """Return the tag without a default namespace. A prefix stays, since it marks a foreign tag."""
    name = etree.QName(element).localname
    return f"{element.prefix}:{name}" if element.prefix else name


def children(element: Element, tag: str | None = None) -> list[Element]:
    return [child for child in element.iterchildren("*") if tag in (None, tag_of(child))]


def text_of(element: Element | None) -> str:
    """Return the element's value, which comments may precede or interrupt."""
    if element is None:
        return ""
    tails = (comment.tail or "" for comment in element.iterchildren(etree.Comment))
    return " ".join((element.text or "", *tails)).strip()


@dataclass
class Document:
    root: Element
    label: str
    #: None if the description was given as text.
    path: Path | None = None
    #: False for generated XML, whose line numbers would mean nothing to the user.
    has_lines: bool = True
    warnings: list[str] = field(default_factory=list)
    #: The subject of each finding that makes the efforts wrong, unless it is meant.
    likely_mistakes: dict[str, str] = field(default_factory=dict)
    #: Whether the source is in another format than URDF.
    is_translated: bool = field(default=False, init=False)
    _locations: dict[int, str] = field(default_factory=dict, init=False)
    _sources: dict[int, Element] = field(default_factory=dict, init=False)

    def set_locations(self, locations: Sequence[str]) -> None:
        """Give each element, in document order, the `file:line` that messages will name.

        The location's number is stored as the element's `sourceline`, so that copies inherit it.
        """
        numbers: dict[str, int] = {}
        for element, location in zip(self.root.iter("*"), locations, strict=False):
            number = min(numbers.setdefault(location, len(numbers) + 1), LAST_LINE)
            element.sourceline = number  # type: ignore[assignment]
        self._locations = {
            number: location for location, number in numbers.items() if number < LAST_LINE
        }

    def keep_sources(self, locations: Sequence[str]) -> None:
        """As `set_locations`, but messages about what is made from an element name that element."""
        self.has_lines, self._locations = False, dict(enumerate(locations[: LAST_LINE - 1], 1))
        for number, element in enumerate(self.root.iter("*"), 1):
            element.sourceline = min(number, LAST_LINE)  # type: ignore[assignment]
        self._sources = dict(zip(self._locations, self.root.iter("*"), strict=False))

    @property
    def text(self) -> str:
        return etree.tostring(self.root, encoding="unicode")

    def location(self, element: Element) -> str:
        """Return text such as `arm.urdf:12: <joint name="elbow"> <axis>`."""
        element = self._sources.get(cast(int, element.sourceline), element)
        path = [element, *element.iterancestors()][-2::-1] or [element]
        # Of nested bodies, the innermost is enough.
        path = [e for e, inner in pairwise(path) if e.tag != inner.tag] + path[-1:]
        tags = " ".join(
            f'<{tag_of(e)} name="{name}">' if (name := e.get("name")) else f"<{tag_of(e)}>"
            for e in path
        )
        return f"{self.place(element)}: {tags}"

    def place(self, element: Element) -> str:
        """Return text such as `arm.urdf:12`."""
        line = cast(int, element.sourceline)
        return f"{self.label}:{line}" if self.has_lines else self._locations.get(line, self.label)

    def error(self, element: Element, reason: str) -> DescriptionError:
        return DescriptionError(f"{self.location(element)}: {reason}")

    def warn(self, element: Element, reason: str) -> None:
        self.warnings.append(f"{self.location(element)}: {reason}")

    def flag_mistake(
        self,
        element: Element,
        subject: str,
        reason: str,
        effect: str = "take the description as it is",
    ) -> None:
        """Record a finding that blocks results until the user trusts its `subject`, to `effect`."""
        way_on = (
            f"Correct it or, to {effect}, give --trust {subject}, "
            f'trust=["{subject}"] or <mb_dynamics trust="{subject}">'
        )
        stop = "" if reason.endswith("?") else "."
        self.likely_mistakes[f"{self.location(element)}: {reason}{stop} {way_on}"] = subject

    def optional_child(self, element: Element, tag: str) -> Element | None:
        found = children(element, tag)
        if len(found) > 1:
            raise self.error(found[1], f"<{tag}> is given twice; keep one")
        return found[0] if found else None

    def child(self, element: Element, tag: str) -> Element:
        if (found := self.optional_child(element, tag)) is None:
            raise self.error(element, f"<{tag}> is missing")
        return found

    def named(self, tag: str) -> dict[str, Element]:
        """Return the top-level elements with this tag by their names, which must be unique."""
        found: dict[str, Element] = {}
        for element in children(self.root, tag):
            name = self.attribute(element, "name")
            if found.setdefault(name, element) is not element:
                raise self.error(element, f"another {tag} has this name; rename one")
        return found

    def allow_only(
        self, element: Element, attributes: Collection[str] = (), tags: Collection[str] = ()
    ) -> None:
        """Refuse other attributes and children, so that a misspelling never selects a default."""
        for name in map(str, element.attrib):
            if name not in attributes and not name.startswith("{"):
                raise self.error(element, unknown_name("attribute", name, attributes))
        for child in children(element):
            if tag_of(child) not in tags and not child.prefix:
                raise self.error(child, unknown_name("element", tag_of(child), tags))

    def expect_attributes(self, element: Element) -> None:
        """Refuse values written in SDF's style, as text, which URDF would ignore."""
        if re.search(r"\d", text := " ".join((element.text or "").split())):
            raise self.error(element, f'"{text}" is given as text; URDF needs an attribute')

    def attribute(self, element: Element, name: str) -> str:
        if value := element.get(name):
            return value
        raise self.error(element, f"the attribute '{name}' is missing")

    def choice(self, element: Element, name: str, kind: str, valid: Collection[str]) -> str:
        """Return an attribute that must be one of `valid`. An error calls it a `kind`."""
        value = self.attribute(element, name)
        if value not in valid:
            raise self.error(element, unknown_name(kind, value, valid))
        return value

    def numbers(self, element: Element, name: str, count: int, bounded: bool = True) -> Floats:
        """Return the numbers in the attribute `name` or, if `name` is empty, in the text."""
        text = self.attribute(element, name) if name else text_of(element)
        quoted = f'{name}="{text}"' if name else f'"{text}"'
        try:
            values = np.array([float(word) for word in text.split()]).reshape(count)
        except ValueError:
            wanted = "a number" if count == 1 else f"{count} numbers separated by spaces"
            raise self.error(element, f"{quoted} must be {wanted}") from None
        if np.isnan(values).any() or (bounded and np.isinf(values).any()):
            raise self.error(element, f"{quoted} is not finite")
        if bounded and np.abs(values).max() > _LARGEST_NUMBER:
            raise self.error(element, f"{quoted} is too large; units are SI")
        return values

    def number(self, element: Element, name: str, default: float | None = None) -> float:
        if default is not None and name not in element.attrib:
            return default
        return float(self.numbers(element, name, 1)[0])

    def non_negative(self, element: Element, name: str, default: float | None = None) -> float:
        value = self.number(element, name, default)
        if value < 0:
            raise self.error(element, f'{name}="{element.get(name)}" must not be negative')
        return value

    def direction(self, element: Element) -> Floats:
        """Return the unit vector along the element's `xyz`."""
        self.expect_attributes(element)
        vector = self.numbers(element, "xyz", 3)
        if np.linalg.norm(vector) < 1e-12:
            raise self.error(element, "the axis is zero; give its direction")
        return unit(vector)

    def axis(self, parent: Element, tag: str = "axis", default: Floats = X_AXIS) -> Floats:
        """Return the direction in the child `tag` of `parent`, or `default` if there is none."""
        element = self.optional_child(parent, tag)
        return default if element is None else self.direction(element)

    def origin(self, parent: Element, tag: str = "origin") -> Pose:
        """Return the pose in the child `tag` of `parent`, or the identity if there is none."""
        element = self.optional_child(parent, tag)
        return Pose() if element is None else self.pose(element)

    def pose(self, element: Element, *other_attributes: str) -> Pose:
        self.allow_only(element, ("xyz", "rpy", *other_attributes))
        self.expect_attributes(element)
        xyz, rpy = (
            self.numbers(element, name, 3) if name in element.attrib else np.zeros(3)
            for name in ("xyz", "rpy")
        )
        return Pose(rotation_from_rpy(rpy), xyz)
