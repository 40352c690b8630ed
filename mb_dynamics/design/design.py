"""`Design`, which builds a mechanism by joining links."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from mb_dynamics.core.errors import DescriptionError, listing, unknown_name
from mb_dynamics.description.document import SUBJECTS, children, tag_of
from mb_dynamics.description.loading import load
from mb_dynamics.description.source import open_document
from mb_dynamics.design import urdf
from mb_dynamics.design.annotations import Annotations
from mb_dynamics.design.formulas import Dimensions, Formula
from mb_dynamics.design.frames import Frame
from mb_dynamics.design.joints import DesignJoint, checked_axes, checked_numbers, kind_named
from mb_dynamics.design.links import Link
from mb_dynamics.design.loaded import GENERATED, parts_of
from mb_dynamics.design.parts import WORLD, Parts, checked_values, with_arguments, with_values
from mb_dynamics.design.spanning_tree import closing_joints
from mb_dynamics.model.mechanism import POSE_COORDINATES, Task
from mb_dynamics.model.payload import Payload
from mb_dynamics.model.shapes import Shape, Vector, as_number, as_size, as_vector
from mb_dynamics.solver.robot import Robot


class Design:
    """Links and the joints between them, in any order. The first link is the fixed base.

    Nearly any number may be a formula of the `dimensions`. A call that fails changes nothing.
    """

    def __init__(self, name: str = "robot") -> None:
        self.name = name
        self._parts = Parts()
        self._placement: Frame | None = None

    def __repr__(self) -> str:
        counts = f"{len(self._parts.links)} links, {len(self._parts.joints)} joints"
        return f"<Design {self.name}: {counts}, loops closed by {listing(self.loops)}>"

    def __getitem__(self, link: str) -> Frame:
        with self._error_context():
            return self._frame(link)

    @property
    def loops(self) -> list[str]:
        """The name of the joint at which each loop will be cut."""
        return list(closing_joints(self._parts))

    def dimensions(self, /, **values: float) -> Dimensions:
        """Define dimensions or change their values. The result has each one as an attribute."""
        with self._error_context():
            self._parts.values = self._parts.values | checked_values(values)
        return Dimensions(lambda: self._parts.values)

    def link(self, name: str, *contents: Shape | Payload) -> Frame:
        """Add a link and return its frame. Its inertia is the sum of its shapes and payloads."""
        with self._error_context(f"link {name!r}"):
            if _checked_name(name) in self._parts.links:
                raise ValueError("another link has this name")
            self._parts.links[name] = Link.of(contents)
        return Frame(name)

    def joint(
        self,
        name: str,
        parent: Frame | str,
        child: Frame | str,
        type: str = "revolute",
        *,
        axis: str | Vector | None = None,
        axis2: str | Vector | None = None,
        lower: float | None = None,
        upper: float | None = None,
        effort: float | None = None,
        velocity: float | None = None,
        damping: float | None = None,
        friction: float | None = None,
    ) -> None:
        """Join two frames, which coincide when the joint is at 0. It may close a loop."""
        with self._error_context(f"joint {name!r}"):
            kind = kind_named(type)
            limits = {"lower": lower, "upper": upper, "effort": effort, "velocity": velocity}
            numbers = checked_numbers(kind, **limits, damping=damping, friction=friction)
            if type == "continuous" and "lower" in numbers:
                raise ValueError("a continuous joint has no range; make it revolute")
            ends = self._frame(parent), self._frame(child)
            axes = checked_axes(kind, axis, axis2)
            self._parts.add_joint(DesignJoint(_checked_name(name), kind, *ends, axes, numbers))

    def actuator(
        self,
        joint: str,
        *,
        gear_ratio: float = 1.0,
        rotor_inertia: float = 0.0,
        min_effort: float | None = None,
        rated_effort: float | None = None,
    ) -> None:
        """Drive a joint. `rotor_inertia` is on the motor's side of the gearbox.

        `min_effort` replaces the lower bound −`effort`: 0 for a cable, which only pulls.
        `rated_effort` is the RMS effort that it can sustain.
        """
        with self._error_context("actuator"):
            given = {"min_effort": min_effort, "rated_effort": rated_effort}
            bound = {name: as_number(name, x) for name, x in given.items() if x is not None}
            self._parts.settings["actuator", self._position(joint)] = {
                "gear_ratio": as_number("gear_ratio", gear_ratio),
                "rotor_inertia": as_size("rotor_inertia", rotor_inertia, may_be_zero=True),
                **bound,
            }

    def lock(self, *joints: str) -> None:
        """Keep these hinges or sliders at home, as if fixed."""
        with self._error_context("lock"):
            self._parts.settings |= {("lock", self._position(joint)): {} for joint in joints}

    def trust(self, *subjects: str) -> None:
        """Accept values that look mistaken, such as those of `"inertia"` or `"lengths"`."""
        with self._error_context("trust"):
            for subject in subjects:
                if subject not in SUBJECTS:
                    raise ValueError(unknown_name("subject", str(subject), SUBJECTS))
            self._parts.trusted += subjects

    def spring(self, joint: str, stiffness: float, position: float = 0.0) -> None:
        """Add a spring with the effort `stiffness · (position - q)` to a joint."""
        with self._error_context("spring"):
            self._parts.settings["spring", self._position(joint)] = {
                "stiffness": as_size("stiffness", stiffness, may_be_zero=True),
                "position": as_number("position", position),
            }

    def mimic(self, joint: str, leader: str, multiplier: float = 1.0, offset: float = 0.0) -> None:
        """Hold a joint at `multiplier` × the position of `leader` + `offset`."""
        with self._error_context("mimic"):
            self._parts.settings["mimic", self._position(joint)] = {
                "joint": self._position(leader),
                "multiplier": as_number("multiplier", multiplier),
                "offset": as_number("offset", offset),
            }

    def home(self, /, **positions: float) -> None:
        """Guess the joint positions at home, to select the assembly mode. The default is 0."""
        with self._error_context("home"):
            self._parts.settings |= {
                ("home", self._position(joint)): {"position": as_number(joint, position)}
                for joint, position in positions.items()
            }

    def task(self, link: Frame | str, coordinates: str | Sequence[str]) -> None:
        """Choose the task coordinates among the link's `x y z roll pitch yaw` and the joints."""
        if isinstance(coordinates, str):
            coordinates = coordinates.replace(",", " ").split()
        with self._error_context("task"):
            frame, valid = self._frame(link), [*POSE_COORDINATES, *self._parts.positions]
            if not frame.origin.is_identity:
                raise ValueError(
                    "it needs a link, not a frame; attach one there with a fixed joint"
                )
            for name in coordinates:
                if name not in valid:
                    raise ValueError(unknown_name("coordinate", name, valid))
            self._parts.task = Task(frame.link, tuple(coordinates))

    def gravity(self, x: float, y: float, z: float) -> None:
        """Set gravity in m/s², in the world's frame if the design is placed, else in the base's."""
        with self._error_context():
            self._parts.gravity = as_vector("gravity", (x, y, z))

    def place(self, *position: float, **pose: float) -> None:
        """Fix the base in a link `world`, at `x y z roll pitch yaw`. The task is in that frame."""
        with self._error_context("place"):
            self._placement = Frame(WORLD).at(*position, **pose)

    def attach(
        self,
        part: Design | Robot | str | os.PathLike[str],
        onto: Frame | str | Mapping[str, Frame | str] | None = None,
        *,
        prefix: str = "",
        suffix: str | int = "",
        arguments: Mapping[str, Any] | None = None,
    ) -> dict[str, Frame]:
        """Add a copy of a design, a robot or a source for `load`. Return its links by old name.

        `onto` is the frame to mount its base on, by default this base, or maps its links to frames.
        `arguments` set its dimensions, or its xacro arguments, for this copy alone.
        """
        with self._error_context("attach"):
            _checked_name(f"{prefix}name{suffix}")
            parts = _parts_to_attach(part, arguments or {})
            own = self._parts
            if onto is None:
                onto = own.base if own.links else {}
            mounts = {}
            for link, frame in (onto if isinstance(onto, Mapping) else {parts.base: onto}).items():
                if link not in parts.links:
                    raise ValueError(unknown_name("link of the part", str(link), parts.links))
                mounts[link] = self._frame(frame)
            combined, frames = own.with_attached(parts, mounts, prefix, str(suffix))
            self._parts = combined.with_globals_of(parts, is_first=not own.links)
        return frames

    def annotate(
        self, xml: str, *, link: Frame | str | None = None, joint: str | None = None
    ) -> None:
        """Add your own XML to a link, to a joint, or else directly to <robot>."""
        with self._error_context("annotate"):
            if link is not None and joint is not None:
                raise ValueError("give a link or a joint, not both")
            if "${" in xml:
                raise ValueError("annotations are kept as they are, and xacro's ${...} is not")
            root = open_document(f"<robot>{xml}</robot>", {}).root
            if (root.text or "").strip() or any((node.tail or "").strip() for node in root):
                raise ValueError("the text must be XML elements or comments")
            host = "link" if link is not None else "joint" if joint is not None else "robot"
            for tag in map(tag_of, children(root)):
                if tag in GENERATED[host]:
                    raise ValueError(f"the design writes <{tag}> itself")
            self._annotate(Annotations.of(root, Path.cwd()), link, joint)

    def build(self, /, **values: float) -> Robot:
        """Return the robot. `values` override dimensions for this call only."""
        with self._error_context():
            return urdf.build(self.name, with_values(self._placed_parts(), values))

    def save(self, path: str | os.PathLike[str], /, **values: float) -> None:
        """Write a `.urdf` file, or a `.xacro` file that has the dimensions as its arguments."""
        with self._error_context():
            urdf.save(self.name, with_values(self._placed_parts(), values), Path(path))

    def _placed_parts(self) -> Parts:
        return self._parts.placed(self._placement) if self._placement else self._parts

    def _annotate(self, extra: Annotations, link: Frame | str | None, joint: str | None) -> None:
        parts = self._parts
        if link is not None:
            old = parts.links[name := self._frame(link).link]
            parts.links[name] = replace(
                old, annotations=old.annotations + extra, is_placeholder=False
            )
        elif joint is None:
            parts.annotations += extra
        elif found := parts.joints.get(joint):
            parts.joints[joint] = replace(found, annotations=found.annotations + extra)
        else:
            raise ValueError(unknown_name("joint", joint, parts.joints))

    def _frame(self, given: Frame | str) -> Frame:
        frame = Frame(given) if isinstance(given, str) else given
        if not isinstance(frame, Frame):
            raise ValueError(f"{given!r} is neither a link's name nor a frame from link() or at()")
        if frame.link not in self._parts.links:
            raise ValueError(unknown_name("link", frame.link, self._parts.links))
        return frame

    def _position(self, joint: str) -> str:
        if joint not in self._parts.positions:
            raise ValueError(unknown_name("hinge or slider", str(joint), self._parts.positions))
        return joint

    @contextmanager
    def _error_context(self, subject: str = "") -> Iterator[None]:
        """Prefix an error with the name of the design and with `subject`."""
        try:
            yield
        except (ValueError, DescriptionError) as error:
            place = ": ".join(filter(None, (f"design '{self.name}'", subject)))
            raise DescriptionError(f"{place}: {error}") from None


def _parts_to_attach(
    part: Design | Robot | str | os.PathLike[str], arguments: Mapping[str, Any]
) -> Parts:
    if isinstance(part, Design):
        return with_arguments(part._placed_parts(), arguments)
    if isinstance(part, Robot):
        if arguments:
            raise ValueError("a loaded robot takes no arguments; attach its design or its file")
        return parts_of(part)
    for name, value in arguments.items():
        if isinstance(value, Formula):
            raise ValueError(f"a file is expanded at once, so its '{name}' cannot be a formula")
    return parts_of(load(part, arguments=arguments))


def _checked_name(name: str) -> str:
    if not (isinstance(name, str) and name.isprintable() and re.fullmatch(r"[^\s$]+", name)):
        raise ValueError("a name is text without spaces or dollar signs")
    return name
