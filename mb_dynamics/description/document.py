"""A parsed description, whose values are read with errors that say where they stand."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeAlias, cast

import numpy as np
from lxml import etree

from mb_dynamics.core.arrays import Floats
from mb_dynamics.core.errors import DescriptionError, unknown_name
from mb_dynamics.model.spatial import Pose, rotation_from_rpy, unit

Element: TypeAlias = etree._Element

# Far beyond any machine, and small enough that no product in the dynamics overflows.
_LARGEST_NUMBER = 1e12
#: The highest `sourceline` that can be set.
LAST_LINE = 65535


def tag_of(element: Element) -> str:
    """The tag without a default namespace, but with a prefix, which marks it as not URDF's."""
    name = etree.QName(element).localname
    return f"{element.prefix}:{name}" if element.prefix else name


def children(element: Element, tag: str | None = None) -> list[Element]:
    return [child for child in element.iterchildren("*") if tag in (None, tag_of(child))]


@dataclass
class Document:
    root: Element
    label: str
    #: None for XML text.
    path: Path | None = None
    #: False if the XML's lines are not those of a file that the user has.
    has_lines: bool = True
    warnings: list[str] = field(default_factory=list)
    _places: dict[int, str] = field(default_factory=dict, init=False)

    def trace_to(self, places: Sequence[str]) -> None:
        """Let messages name these files and lines, one for each element in order.

        An element's `sourceline` then numbers its place, so that copies inherit it.
        """
        numbers: dict[str, int] = {}
        for element, place in zip(self.root.iter("*"), places, strict=False):
            number = min(numbers.setdefault(place, len(numbers) + 1), LAST_LINE)
            element.sourceline = number  # type: ignore[assignment]
        self._places = {number: place for place, number in numbers.items() if number < LAST_LINE}

    @property
    def text(self) -> str:
        return etree.tostring(self.root, encoding="unicode")

    def place(self, element: Element) -> str:
        """For example `arm.urdf:12: <joint name="elbow"> <axis>`."""
        path = [element, *element.iterancestors()][-2::-1] or [element]
        tags = " ".join(
            f'<{tag_of(step)} name="{step.get("name")}">'
            if step.get("name")
            else f"<{tag_of(step)}>"
            for step in path
        )
        line = cast(int, element.sourceline)
        where = f"{self.label}:{line}" if self.has_lines else self._places.get(line, self.label)
        return f"{where}: {tags}"

    def error(self, element: Element, cause: str) -> DescriptionError:
        return DescriptionError(f"{self.place(element)}: {cause}")

    def warn(self, element: Element, cause: str) -> None:
        self.warnings.append(f"{self.place(element)}: {cause}")

    def optional_child(self, element: Element, tag: str) -> Element | None:
        found = children(element, tag)
        if len(found) > 1:
            raise self.error(found[1], f"<{tag}> is given twice; keep one")
        return found[0] if found else None

    def child(self, element: Element, tag: str) -> Element:
        found = self.optional_child(element, tag)
        if found is None:
            raise self.error(element, f"<{tag}> is missing")
        return found

    def named(self, tag: str) -> dict[str, Element]:
        """The top-level elements with this tag, by their names."""
        found: dict[str, Element] = {}
        for element in children(self.root, tag):
            name = self.attribute(element, "name")
            if found.setdefault(name, element) is not element:
                raise self.error(element, f"another {tag} has this name; rename one")
        return found

    def allow_only(
        self, element: Element, attributes: Collection[str] = (), tags: Collection[str] = ()
    ) -> None:
        """Refuse a misspelling, which would otherwise stand for a default without a word."""
        for name in map(str, element.attrib):
            if name not in attributes and not name.startswith("{"):
                raise self.error(element, unknown_name("attribute", name, attributes))
        for child in children(element):
            if tag_of(child) not in tags and not child.prefix:
                raise self.error(child, unknown_name("element", tag_of(child), tags))

    def expect_attributes(self, element: Element) -> None:
        """SDF has values as text and as children, where URDF would take its defaults instead."""
        if re.search(r"\d", text := " ".join((element.text or "").split())):
            raise self.error(element, f'"{text}" stands as text; URDF takes it as an attribute')
        for child in children(element):
            if not child.prefix:
                self.warn(child, f"ignored: <{tag_of(element)}> takes attributes, not elements")

    def attribute(self, element: Element, name: str) -> str:
        if value := element.get(name):
            return value
        raise self.error(element, f"the attribute '{name}' is missing")

    def choice(self, element: Element, name: str, kind: str, valid: Collection[str]) -> str:
        """An attribute that must name one of the `valid` things of this `kind`."""
        value = self.attribute(element, name)
        if value not in valid:
            raise self.error(element, unknown_name(kind, value, valid))
        return value

    def numbers(self, element: Element, name: str, count: int, bounded: bool = True) -> Floats:
        """The numbers in an attribute or, if `name` is empty, in the element's text."""
        text = self.attribute(element, name) if name else (element.text or "").strip()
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
        """The unit vector along an element's `xyz`."""
        self.expect_attributes(element)
        vector = self.numbers(element, "xyz", 3)
        if np.linalg.norm(vector) < 1e-12:
            raise self.error(element, "the axis is zero; give its direction")
        return unit(vector)

    def origin(self, parent: Element, tag: str = "origin") -> Pose:
        """The pose in an optional child of `parent`."""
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
