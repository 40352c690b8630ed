"""The contents of a design, and how one design is attached to another."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from mb_dynamics.core.errors import listing, unknown_name
from mb_dynamics.design.annotations import Annotations
from mb_dynamics.design.formulas import Formula, Substitution
from mb_dynamics.design.frames import Frame
from mb_dynamics.design.joints import DesignJoint
from mb_dynamics.design.links import Link
from mb_dynamics.model.mechanism import LoopKind, Task
from mb_dynamics.model.shapes import Vector, as_number

WORLD = "world"


@dataclass
class Parts:
    #: The first link is the base.
    links: dict[str, Link] = field(default_factory=dict)
    joints: dict[str, DesignJoint] = field(default_factory=dict)
    #: The attributes of each <mimic> and setting of a joint, such as <home>, by tag and joint.
    settings: dict[tuple[str, str], dict[str, Any]] = field(default_factory=dict)
    task: Task | None = None
    #: The tasks of attached parts. If there is exactly one, it is the default for `task`.
    part_tasks: tuple[Task, ...] = ()
    gravity: Vector | None = None
    trusted: tuple[str, ...] = ()
    values: dict[str, float] = field(default_factory=dict)
    annotations: Annotations = field(default_factory=Annotations)
    settings_annotations: Annotations = field(default_factory=Annotations)

    @property
    def base(self) -> str:
        if not self.links:
            raise ValueError("it has no links")
        first, carried = next(iter(self.links)), {j.child.link for j in self.joints.values()}
        roots = [j.parent.link for j in self.joints.values() if j.parent.link not in carried]
        if first in carried and roots:
            raise ValueError(
                f"the first link, '{first}', is the base, but the joints make it a descendant of "
                f"'{roots[0]}'; add the base first, or swap those joints' ends"
            )
        return first

    @property
    def positions(self) -> list[str]:
        """The names of the hinges and sliders that the joints become if they are in the tree."""
        return [step.name for joint in self.joints.values() for step in joint.primitives]

    @property
    def chosen_task(self) -> Task | None:
        return self.task or (self.part_tasks[0] if len(self.part_tasks) == 1 else None)

    @property
    def references(self) -> set[str]:
        """The names that something refers to, which must therefore exist in the URDF."""
        names = self.annotations.references | self.settings_annotations.references
        for (_, joint), attributes in self.settings.items():
            names |= {joint, attributes.get("joint", joint)}
        if task := self.chosen_task:
            names |= {task.link, *task.coordinates}
        return names

    def add_joint(self, joint: DesignJoint) -> None:
        if joint.name in self.joints:
            raise ValueError("another joint has this name")
        if joint.parent.link == joint.child.link:
            raise ValueError(f"both ends of '{joint.name}' are on the link '{joint.child.link}'")
        self.joints[joint.name] = joint

    def with_attached(
        self, part: Parts, mounts: Mapping[str, Frame], prefix: str = "", suffix: str = ""
    ) -> tuple[Parts, dict[str, Frame]]:
        """Return the combined parts, and the frame at which each link of `part` now is."""
        referenced = part.annotations.references
        merged = {
            link for link in mounts if part.links[link].is_placeholder and link not in referenced
        }
        if task := part.chosen_task:
            merged.discard(task.link)
        names = _new_names(part, prefix, suffix)
        frames = {
            name: mounts[name] if name in merged else Frame(names[name]) for name in part.links
        }
        links = {names[name]: link for name, link in part.links.items() if name not in merged}
        taken = [name for name in links if name in self.links]
        if taken := taken + [names[name] for name in part.joints if names[name] in self.joints]:
            raise ValueError(f"these names are taken: {listing(taken)}; give a prefix or a suffix")

        def renamed(annotations: Annotations) -> Annotations:
            return annotations.renamed(names, prefix, suffix)

        def moved(frame: Frame) -> Frame:
            return Frame(frames[frame.link].link, frames[frame.link].origin @ frame.origin)

        for name, link in links.items():
            links[name] = replace(link, annotations=renamed(link.annotations))
        combined = replace(
            self,
            links=self.links | links,
            joints=dict(self.joints),
            settings=dict(self.settings),
            trusted=self.trusted + part.trusted,
            annotations=self.annotations + renamed(part.annotations),
            settings_annotations=self.settings_annotations + renamed(part.settings_annotations),
        )
        for name, frame in mounts.items():
            if name not in merged:
                mount = DesignJoint(f"{names[name]}_mount", LoopKind.FIXED, frame, frames[name])
                combined.add_joint(mount)
        for joint in part.joints.values():
            changes: dict[str, Any] = {"parent": moved(joint.parent), "child": moved(joint.child)}
            changes |= {"name": names[joint.name], "annotations": renamed(joint.annotations)}
            combined.add_joint(replace(joint, **changes))
        for (tag, name), attributes in part.settings.items():
            leader = {"joint": names[attributes["joint"]]} if "joint" in attributes else {}
            combined.settings[tag, names[name]] = attributes | leader
        if task:
            coordinates = (names[c] if c in part.positions else c for c in task.coordinates)
            combined.part_tasks += (Task(names[task.link], tuple(coordinates)),)
        return combined, frames

    def with_globals_of(self, part: Parts, is_first: bool) -> Parts:
        """Take over from `part` what applies to the whole design: its dimensions and gravity."""
        for name, value in part.values.items():
            if self.values.get(name, value) != value:
                raise ValueError(
                    f"the dimension '{name}' is {self.values[name]:g} here and {value:g} in the "
                    f"part; give arguments={{'{name}': ...}}, as a number or as a dimension"
                )
        if self.gravity is None and part.gravity is not None and not is_first:
            raise ValueError("the part has a gravity of its own; first give that of the whole")
        gravity = part.gravity if self.gravity is None else self.gravity
        return replace(self, values=self.values | part.values, gravity=gravity)

    def placed(self, frame: Frame) -> Parts:
        """Fix the base at `frame` in a new root `world`, which replaces an earlier one."""
        world = Parts(
            links={WORLD: Link(is_placeholder=True)}, gravity=self.gravity, values=self.values
        )
        base = self.links[self.base]
        if self.base != WORLD:
            links = self.links | {self.base: replace(base, is_placeholder=False)}
            return world.with_attached(replace(self, links=links), {self.base: frame})[0]
        if base.inertials or base.shapes or base.annotations.elements:
            raise ValueError("its base is a world with contents; attach it with a prefix instead")

        def moved(end: Frame) -> Frame:
            return Frame(WORLD, frame.origin @ end.origin) if end.link == WORLD else end

        joints = {
            name: replace(joint, parent=moved(joint.parent), child=moved(joint.child))
            for name, joint in self.joints.items()
        }
        return replace(self, joints=joints)


def _new_names(part: Parts, prefix: str, suffix: str) -> dict[str, str]:
    names = {name: f"{prefix}{name}{suffix}" for name in (*part.links, *part.joints)}
    for joint in part.joints.values():
        primitives = replace(joint, name=names[joint.name]).primitives
        names |= {old.name: new.name for old, new in zip(joint.primitives, primitives, strict=True)}
    return names


def checked_values(values: Mapping[str, Any]) -> dict[str, float]:
    for name, value in values.items():
        if not re.fullmatch(r"[A-Za-z](\w*[A-Za-z0-9])?", name, re.ASCII):
            raise ValueError(f"'{name}' cannot name a dimension: use letters, digits and inner _")
        if isinstance(value, Formula):
            raise ValueError(f"the dimension '{name}' takes a number, not a formula")
    return {name: as_number(name, value) for name, value in values.items()}


def with_values(parts: Parts, values: Mapping[str, Any]) -> Parts:
    """Return the parts with other values for some of their dimensions."""
    _require_known(parts, values)
    return replace(parts, values=parts.values | checked_values(values))


def with_arguments(parts: Parts, arguments: Mapping[str, Any]) -> Parts:
    """Replace some dimensions permanently, by numbers or by the formulas of another design."""
    if not arguments:
        return parts
    _require_known(parts, arguments)
    substitution = Substitution({name: as_number(name, value) for name, value in arguments.items()})
    remaining = {name: value for name, value in parts.values.items() if name not in arguments}
    substituted: Parts = substitution.nested(parts)
    return replace(substituted, values=remaining)


def _require_known(parts: Parts, values: Mapping[str, Any]) -> None:
    for name in values:
        if name not in parts.values:
            raise ValueError(unknown_name("dimension", name, parts.values))
