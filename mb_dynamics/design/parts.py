"""All that a design is made of, and how one design is mounted on another."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from mb_dynamics.core.errors import listing
from mb_dynamics.design.annotations import Annotations
from mb_dynamics.design.frames import Frame
from mb_dynamics.design.joints import DesignJoint
from mb_dynamics.design.links import Link
from mb_dynamics.model.mechanism import LoopKind, Task
from mb_dynamics.model.shapes import Vector

WORLD = "world"


@dataclass
class Parts:
    #: The first is the base.
    links: dict[str, Link] = field(default_factory=dict)
    joints: dict[str, DesignJoint] = field(default_factory=dict)
    #: The attributes of each <actuator>, <home>, <spring> and <mimic>, by its tag and its joint.
    settings: dict[tuple[str, str], dict[str, Any]] = field(default_factory=dict)
    task: Task | None = None
    #: Those of attached parts. If there is just one, it serves in the absence of `task`.
    other_tasks: tuple[Task, ...] = ()
    gravity: Vector | None = None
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
                f"the first link, '{first}', is the base, but the joints hang it from "
                f"'{roots[0]}'; add the base first, or swap those joints' ends"
            )
        return first

    @property
    def positions(self) -> list[str]:
        """The names of the hinges and sliders that the joints would be in the tree."""
        return [step.name for joint in self.joints.values() for step in joint.steps]

    @property
    def chosen_task(self) -> Task | None:
        return self.task or (self.other_tasks[0] if len(self.other_tasks) == 1 else None)

    @property
    def mentions(self) -> set[str]:
        """The names that something refers to, and which must therefore be in the URDF."""
        names = self.annotations.mentions | self.settings_annotations.mentions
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

    def with_mounted(
        self, part: Parts, mounts: Mapping[str, Frame], prefix: str = "", suffix: str = ""
    ) -> tuple[Parts, dict[str, Frame]]:
        """These parts and those, and where each link of `part` now is."""
        kept = part.annotations.mentions
        merged = {link for link in mounts if part.links[link].is_stand_in and link not in kept}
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

        whole = replace(
            self,
            links=self.links
            | {
                name: replace(it, annotations=renamed(it.annotations)) for name, it in links.items()
            },
            joints=dict(self.joints),
            settings=dict(self.settings),
            annotations=self.annotations + renamed(part.annotations),
            settings_annotations=self.settings_annotations + renamed(part.settings_annotations),
        )
        for link, frame in mounts.items():
            if link not in merged:
                whole.add_joint(
                    DesignJoint(f"{names[link]}_mount", LoopKind.FIXED, frame, frames[link])
                )
        for joint in part.joints.values():
            changes: dict[str, Any] = {"parent": moved(joint.parent), "child": moved(joint.child)}
            changes |= {"name": names[joint.name], "annotations": renamed(joint.annotations)}
            whole.add_joint(replace(joint, **changes))
        for (tag, name), attributes in part.settings.items():
            leader = {"joint": names[attributes["joint"]]} if "joint" in attributes else {}
            whole.settings[tag, names[name]] = attributes | leader
        if task:
            coordinates = (names[c] if c in part.positions else c for c in task.coordinates)
            whole.other_tasks += (Task(names[task.link], tuple(coordinates)),)
        return whole, frames

    def sharing_with(self, part: Parts, is_first: bool) -> Parts:
        """With what holds for the whole taken from a part: its dimensions, and gravity."""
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
        """With the base at this frame of a new root. An earlier world gives way to it."""
        world = Parts(
            links={WORLD: Link(is_stand_in=True)}, gravity=self.gravity, values=self.values
        )
        base = self.links[self.base]
        if self.base != WORLD:
            links = self.links | {self.base: replace(base, is_stand_in=False)}
            return world.with_mounted(replace(self, links=links), {self.base: frame})[0]
        if base.weights or base.shapes or base.annotations.elements:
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
        steps = replace(joint, name=names[joint.name]).steps
        names |= {old.name: new.name for old, new in zip(joint.steps, steps, strict=True)}
    return names
