"""XML that a design preserves without interpreting it, such as the tags of other tools."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterator, Mapping
from copy import deepcopy
from dataclasses import dataclass, field
from pathlib import Path

from lxml import etree

from mb_dynamics.description.document import Element, tag_of
from mb_dynamics.description.packages import SCHEME
from mb_dynamics.description.shapes import find_mesh

# The attributes in which other tools name a link or a joint. An element's text may do so too.
_REFERENCES = ("name", "link", "joint", "reference", "link1", "link2", "mimic")
# These tags need unique names, so a part that is attached twice must rename them.
_NAMED = ("material", "transmission", "ros2_control", "coupling", "actuator", "sensor", "frame")
# This attribute holds the absolute path of a mesh or a texture until the design is saved.
_PATH_ATTRIBUTE = "mb_dynamics_found"


@dataclass(frozen=True, eq=False)
class Annotations:
    """The extra attributes and children of an element. They are copied, and never changed."""

    attributes: Mapping[str, str] = field(default_factory=dict)
    elements: tuple[Element, ...] = ()

    @staticmethod
    def of(element: Element, directory: Path, known: Collection[str] = ()) -> Annotations:
        """Take all but the `known` attributes and tags. File names are relative to `directory`."""
        others = [deepcopy(e) for e in element if not _is_tag(e) or tag_of(e) not in known]
        for other in others:
            other.tail = None
            for file in other.iter("{*}mesh", "{*}texture"):
                record_path(file, directory)
        attributes = {str(k): str(v) for k, v in element.items() if k not in known}
        return Annotations(attributes, tuple(others))

    def __bool__(self) -> bool:
        return bool(self.attributes or self.elements)

    def __add__(self, other: Annotations) -> Annotations:
        materials = {e.get("name"): _canonical(e) for e in self.elements if e.tag == "material"}
        elements = list(self.elements)
        for element in other.elements:
            name = element.get("name")
            if element.tag != "material" or name not in materials:
                elements.append(element)
            elif materials[name] != _canonical(element):
                raise ValueError(f"there is another material '{name}'; give a prefix or a suffix")
        return Annotations({**other.attributes, **self.attributes}, tuple(elements))

    @property
    def references(self) -> set[str]:
        """Every string that may be the name of a link or a joint."""
        inner = list(self._descendants())
        values = (element.get(name, "") for element in inner for name in _REFERENCES)
        return {*values, *((element.text or "").strip() for element in inner)}

    def renamed(self, names: Mapping[str, str], prefix: str, suffix: str) -> Annotations:
        copy = Annotations(self.attributes, deepcopy(self.elements))
        for element in copy._descendants():
            for key in _REFERENCES:
                value = element.get(key, "")
                if value and key == "name" and tag_of(element) in _NAMED:
                    element.set(key, f"{prefix}{value}{suffix}")
                elif value in names and not tag_of(element).endswith("_interface"):
                    element.set(key, names[value])
            element.text = names.get((element.text or "").strip(), element.text)
        return copy

    def add_to(self, element: Element) -> None:
        for name, value in self.attributes.items():
            element.set(name, value)
        element.extend(deepcopy(self.elements))

    def _descendants(self) -> Iterator[Element]:
        return (inner for top in filter(_is_tag, self.elements) for inner in top.iter("*"))


def record_path(element: Element, directory: Path) -> None:
    if path := find_mesh(element.get("filename", ""), directory):
        element.set(_PATH_ATTRIBUTE, str(path))


def rewrite_paths(root: Element, directory: Path | None) -> None:
    """Rewrite file names so that a description in `directory`, or given as text, finds them."""
    for element in root.iterfind(f".//*[@{_PATH_ATTRIBUTE}]"):
        name, path = element.get("filename", ""), Path(str(element.attrib.pop(_PATH_ATTRIBUTE, "")))
        found = find_mesh(name, directory or Path.cwd())
        is_relative = "://" not in name and not os.path.isabs(name)
        if is_relative and directory:
            element.set("filename", os.path.relpath(path.resolve(), directory.resolve()))
        elif not (name.startswith(SCHEME) and found and found.samefile(path)):
            element.set("filename", f"file://{path.resolve()}")


def _is_tag(node: Element) -> bool:
    """Return False for a comment or a processing instruction."""
    return isinstance(node.tag, str)


def _canonical(element: Element) -> list[tuple[str, dict[str, str]]]:
    return [(etree.QName(e).localname, dict(e.items())) for e in element.iter("*")]  # type: ignore[arg-type]
