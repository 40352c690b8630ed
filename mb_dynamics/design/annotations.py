"""XML that a design carries along without knowing what it means."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterator, Mapping
from copy import deepcopy
from dataclasses import dataclass, field
from pathlib import Path

from lxml import etree

from mb_dynamics.description.document import Element, tag_of
from mb_dynamics.description.meshes import find_mesh
from mb_dynamics.description.packages import SCHEME

# Where other tools' tags name a link or a joint, apart from an element's text.
_REFERENCES = ("name", "link", "joint", "reference", "link1", "link2", "mimic")
# Each of these needs a name of its own, so a part that is mounted twice must rename them.
_NAMED = ("material", "transmission", "ros2_control", "coupling", "actuator", "sensor", "frame")
# Holds the absolute path of a mesh or a texture, until it is known where the design is saved.
_FOUND = "mb_dynamics_found"


@dataclass(frozen=True, eq=False)
class Annotations:
    """The further attributes and children of an element. They are copied, never changed."""

    attributes: Mapping[str, str] = field(default_factory=dict)
    elements: tuple[Element, ...] = ()

    @staticmethod
    def of(element: Element, directory: Path, known: Collection[str] = ()) -> Annotations:
        """All but the `known` attributes and tags. Files are looked for from `directory`."""
        others = [deepcopy(e) for e in element if not _is_tag(e) or tag_of(e) not in known]
        for other in others:
            other.tail = None
            for file in other.iter("{*}mesh", "{*}texture"):
                remember_file(file, directory)
        attributes = {str(k): str(v) for k, v in element.items() if k not in known}
        return Annotations(attributes, tuple(others))

    def __bool__(self) -> bool:
        return bool(self.attributes or self.elements)

    def __add__(self, other: Annotations) -> Annotations:
        materials = {e.get("name"): _canonical(e) for e in self._tags() if e.tag == "material"}
        elements = list(self.elements)
        for element in other.elements:
            name = element.get("name")
            if element.tag != "material" or name not in materials:
                elements.append(element)
            elif materials[name] != _canonical(element):
                raise ValueError(f"there is another material '{name}'; give a prefix or a suffix")
        return Annotations({**other.attributes, **self.attributes}, tuple(elements))

    @property
    def mentions(self) -> set[str]:
        """Whatever may be the name of a link or a joint."""
        inner = [element for top in self._tags() for element in top.iter("*")]
        values = (element.get(name, "") for element in inner for name in _REFERENCES)
        return {*values, *((element.text or "").strip() for element in inner)}

    def renamed(self, names: Mapping[str, str], prefix: str, suffix: str) -> Annotations:
        copy = Annotations(self.attributes, deepcopy(self.elements))
        for element in (element for top in copy._tags() for element in top.iter("*")):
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

    def _tags(self) -> Iterator[Element]:
        return filter(_is_tag, self.elements)


def remember_file(element: Element, directory: Path) -> None:
    if path := find_mesh(element.get("filename", ""), directory):
        element.set(_FOUND, str(path))


def point_at_files(root: Element, directory: Path | None) -> None:
    """Spell each file's name so that a description in `directory`, or in none, finds it."""
    for element in root.iterfind(f".//*[@{_FOUND}]"):
        name, path = element.get("filename", ""), Path(str(element.attrib.pop(_FOUND, "")))
        found = find_mesh(name, directory or Path.cwd())
        is_relative = "://" not in name and not os.path.isabs(name)
        if is_relative and directory:
            element.set("filename", os.path.relpath(path.resolve(), directory.resolve()))
        elif not (name.startswith(SCHEME) and found and found.samefile(path)):
            element.set("filename", f"file://{path.resolve()}")


def _is_tag(node: Element) -> bool:
    """And not a comment."""
    return isinstance(node.tag, str)


def _canonical(element: Element) -> list[tuple[str, dict[str, str]]]:
    return [(etree.QName(e).localname, dict(e.items())) for e in element.iter("*")]  # type: ignore[arg-type]
