"""Reads Gepetto's `robot.yaml` beside `robot.urdf`, which adds loops, motors and joint types."""

import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from mb_dynamics.core.errors import DescriptionError, unknown_name
from mb_dynamics.description import limits
from mb_dynamics.description.document import Document, Element, children
from mb_dynamics.description.plain_tree import split_joint
from mb_dynamics.description.writing import add, settings_of
from mb_dynamics.model.mechanism import LinkFrame, Loop, LoopKind, Mechanism

_KINDS = {"3d": LoopKind.SPHERICAL, "6d": LoopKind.FIXED}
_HINGES = {"SPHERICAL": "XYZ"} | {f"UJOINT_{a}{b}": a + b for a in "XYZ" for b in "XYZ" if a != b}


class Sidecar:
    """The YAML file beside a document. If there is none, the methods do nothing."""

    def __init__(self, document: Document) -> None:
        self._document = document
        self._path = document.path and document.path.with_suffix(".yaml")
        # A YAML file beside an MJCF or SDF file belongs to the URDF of the same name.
        is_own = self._path and self._path.is_file() and not document.is_translated
        self._entries = _read(self._path) if self._path and is_own else {}

    def retype_joints(self) -> None:
        retyped = self._paired("joint_name", "joint_type")
        joints = self._document.named("joint") if retyped else {}
        for name, kind in retyped:
            kind = self._choice("joint type", str(kind).upper(), ("FIXED", *_HINGES))
            axes = _HINGES.get(kind, "").lower()
            if axes and f"{name}_{axes[0]}" in joints:  # An export has already split it.
                continue
            joint = joints.pop(self._choice("joint", name, joints))
            if axes:
                steps = [(axis, "continuous", np.eye(3)["xyz".index(axis)]) for axis in axes]
                split_joint(self._document, joint, steps)
            else:
                joint.set("type", "fixed")

    def loops(self, document: Document, tree: Mechanism) -> Iterator[tuple[Loop, Element]]:
        existing = document.named("loop")
        for pair, kind in self._paired("closed_loop", "type"):
            if not isinstance(pair, list) or len(pair) != 2:
                raise self._error("each entry of closed_loop must be two names, as in [A, B]")
            first, second = (LinkFrame(self._link(name, tree)) for name in pair)
            kind = _KINDS[self._choice("loop type", str(kind).lower(), _KINDS)]
            if (name := f"{pair[0]}-{pair[1]}") not in existing:
                yield Loop(name, kind, first, second), document.root

    def add_motors(self, tree: Mechanism) -> None:
        for name in self._list("name_mot"):
            joint = self._choice("moving joint", name, tree.joint_index)
            settings = settings_of(self._document.root)
            if all(tag.get("joint") != joint for tag in children(settings, "actuator")):
                add(settings, "actuator", joint=joint)

    def _link(self, name: object, tree: Mechanism) -> str:
        # If the joint was split into hinges, the last of them carries its child.
        hinges = {f"{name}_{axis}" for axis in "xyz"}
        split = [joint.child for joint in tree.outward_joints if joint.name in hinges]
        known = tree.link_named(str(name)) or next(reversed(split), None)
        return known or self._choice("link or joint", name, [*tree.links, *tree.joint_index])

    def _paired(self, key: str, other: str) -> list[tuple[Any, Any]]:
        first, second = self._list(key), self._list(other)
        if len(first) != len(second):
            raise self._error(f"{key} has {len(first)} entries, but {other} has {len(second)}")
        return list(zip(first, second, strict=True))

    def _list(self, key: str) -> list[Any]:
        entries = self._entries.get(key) or []
        if not isinstance(entries, list):
            raise self._error(f"{key} must be a list")
        return entries

    def _choice(self, kind: str, name: object, valid: Collection[str]) -> str:
        if str(name) not in valid:
            raise self._error(unknown_name(kind, str(name), valid))
        return str(name)

    def _error(self, cause: str) -> DescriptionError:
        return DescriptionError(f"{self._path}: {cause}")


def _read(path: Path) -> dict[str, Any]:
    """Return the entries, or none if the file is about something else, such as a controller."""
    text = limits.read_file(path).decode(errors="replace")
    if not re.search(r"\b(closed_loop|name_mot)['\"]?\s*:", text):
        return {}
    import yaml  # It is slow to import.

    try:
        # Aliases can make a small file expand to a huge one.
        if any(isinstance(token, yaml.AliasToken) for token in yaml.scan(text)):
            raise DescriptionError(f"{path}: YAML aliases are not read; write the names out")
        entries = yaml.load(text, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        reason = " ".join(str(error).split())
        raise DescriptionError(f"{path} is not valid YAML: {reason}") from None
    return entries if isinstance(entries, dict) else {}
