"""Writes a Gazebo model as an SDF world."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain, count
from math import isfinite, pi

import numpy as np
from lxml import etree

from mb_dynamics.description.document import Element
from mb_dynamics.description.shapes import sizes_of
from mb_dynamics.description.writing import words, xml_text
from mb_dynamics.gazebo.model import SdfJoint, SdfLink, SdfModel
from mb_dynamics.model.mechanism import Limits, Mechanism
from mb_dynamics.model.shapes import Mesh, Shape
from mb_dynamics.model.spatial import Pose, rpy_from_rotation

_GREY = (0.7, 0.7, 0.7, 1.0)


def add(
    parent: Element, tag: str, value: str | float | None = None, /, **attributes: str
) -> Element:
    element = etree.SubElement(parent, tag, attributes)
    element.text = value if value is None or isinstance(value, str) else repr(float(value) + 0.0)
    return element


def checked_step(option: str, step: float) -> float:
    if not 1e-6 <= step <= 0.1:
        raise ValueError(f"{option} is {step}; it must lie between 1e-6 and 0.1 s")
    return step


def add_system(parent: Element, library: str, name: str) -> Element:
    filename = f"gz-sim-{library}-system"
    return add(parent, "plugin", filename=filename, name=f"gz::sim::systems::{name}")


class Sdf:
    """A world that holds only the physics and the model. Callers add the rest."""

    def __init__(
        self,
        mechanism: Mechanism,
        linkage: SdfModel,
        limits: Mapping[str, Limits],
        step: float,
        real_time_factor: float,
    ) -> None:
        self.names, self._linkage = SdfNames(linkage), linkage
        self._root = etree.Element("sdf", version="1.11")
        self.world = add(self._root, "world", name="default")
        physics = add(self.world, "physics", name="physics", type="dart")
        add(physics, "max_step_size", step)
        add(physics, "real_time_factor", real_time_factor)
        add(self.world, "gravity", words(mechanism.gravity))
        engine = add(add_system(self.world, "physics", "Physics"), "engine")
        add(engine, "filename", "gz-physics-dartsim-plugin")

        self.model = add(self.world, "model", name=_model_name(mechanism.name))
        self._links = {body: self._add_link(body) for body in linkage.bodies}
        mount = add(self.model, "joint", name=self.names.claim("mount"), type="fixed")
        add(mount, "parent", "world")
        add(mount, "child", self.names[linkage.bodies[0]])
        for pair in linkage.pairs:
            self._add_joint(pair, limits)
        for body, stub in linkage.welds:
            weld = add_system(self.model, "detachable-joint", "DetachableJoint")
            add(weld, "parent_link", self.names[body])
            add(weld, "child_model", "__model__")
            add(weld, "child_link", self.names[stub])

    @property
    def text(self) -> str:
        return xml_text(self._root)

    def add_shapes(self, tag: str, shapes: Mapping[str, Sequence[Shape]]) -> None:
        """Add the shapes of each link under `tag`, which is `visual` or `collision`."""
        for body, element in self._links.items():
            posed = [
                (shape, body.pose.inverse() @ pose @ shape.origin)
                for link, pose in body.links.items()
                for shape in shapes.get(link, ())
            ]
            for number, (shape, pose) in enumerate(posed, 1):
                solid = add(element, tag, name=f"{tag}{number}")
                _add_pose(solid, pose)
                _add_geometry(add(solid, "geometry"), shape)
                if tag == "visual":
                    _add_material(solid, shape)

    def _add_link(self, body: SdfLink) -> Element:
        link = add(self.model, "link", name=self.names[body])
        _add_pose(link, body.pose)
        inertia, inertial = body.inertia.moved(body.pose.inverse()), add(link, "inertial")
        _add_pose(inertial, Pose(position=inertia.center))
        add(inertial, "mass", inertia.mass)
        moments = add(inertial, "inertia")
        for row, column in zip(*np.triu_indices(3), strict=True):
            add(moments, f"i{'xyz'[row]}{'xyz'[column]}", inertia.rotational[row, column])
        for name, pose in list(body.links.items())[1:]:
            frame = add(self.model, "frame", name=self.names.links[name])
            frame.set("attached_to", self.names[body])
            _add_pose(frame, body.pose.inverse() @ pose)
        return link

    def _add_joint(self, pair: SdfJoint, limits: Mapping[str, Limits]) -> None:
        joint = add(self.model, "joint", name=self.names[pair], type=pair.kind)
        add(joint, "parent", self.names[pair.parent])
        add(joint, "child", self.names[pair.child])
        in_child = pair.child.pose.inverse()
        _add_pose(joint, Pose(position=in_child.apply(pair.point)))
        if pair.pitch:
            add(joint, "screw_thread_pitch", 2 * pi * pair.pitch)
        for tag, direction in zip(("axis", "axis2"), pair.axes, strict=False):
            axis = add(joint, tag)
            add(axis, "xyz", words(in_child.rotation @ direction))
        if described := pair.source:
            if offset := round(pair.zero, 10):
                joint.insert(0, etree.Comment(f" add {offset} for the description's position "))
            dynamics, limit = add(axis, "dynamics"), add(axis, "limit")
            add(dynamics, "damping", described.damping)
            add(dynamics, "friction", described.friction)
            if described.stiffness:
                add(dynamics, "spring_reference", described.rest_position - pair.zero)
                add(dynamics, "spring_stiffness", described.stiffness)
            own = limits[described.name]
            own = replace(own, effort=max(map(abs, own.effort_range)))  # SDF's is symmetric.
            for tag in ("lower", "upper", "velocity", "effort"):
                if isfinite(value := getattr(own, tag)):
                    add(limit, tag, value - pair.zero if tag in ("lower", "upper") else value)


def _add_pose(parent: Element, pose: Pose) -> None:
    numbers = np.concatenate([pose.position, rpy_from_rotation(pose.rotation)])
    if np.abs(numbers).max() > 1e-15:
        add(parent, "pose", words(numbers))


def _add_geometry(geometry: Element, shape: Shape) -> None:
    solid = add(geometry, type(shape).__name__.lower())
    if isinstance(shape, Mesh):
        add(solid, "uri", f"file://{shape.filename}")
    for tag, values in sizes_of(shape).items():
        add(solid, tag, words(values) if len(values) > 1 else values[0])


def _add_material(visual: Element, shape: Shape) -> None:
    # A mesh file may have its own colours.
    if shape.color is not None or not isinstance(shape, Mesh):
        material = add(visual, "material")
        for tag in ("ambient", "diffuse"):
            add(material, tag, words(_GREY if shape.color is None else shape.color))


class SdfNames:
    """Unique, legal names. Links, joints and frames share one namespace in SDF.

    The description's joints have the first choice, then its links, and then the added parts.
    """

    def __init__(self, linkage: SdfModel) -> None:
        self._taken = {"world"}
        self._parts: dict[SdfLink | SdfJoint, str] = {}
        for pair in sorted(linkage.pairs, key=lambda pair: _legal(pair.name) != pair.name):
            if pair.source:
                self._parts[pair] = self.claim(pair.name)
        #: The name in SDF of each link of the description.
        self.links = {link: self.claim(link) for body in linkage.bodies for link in body.links}
        self._parts.update({body: self.links[body.name] for body in linkage.bodies if body.links})
        parts: list[SdfLink | SdfJoint] = [*linkage.pairs, *linkage.bodies]
        for part in parts:
            if part not in self._parts:
                self._parts[part] = self.claim(part.name)

    def __getitem__(self, part: SdfLink | SdfJoint) -> str:
        return self._parts[part]

    def claim(self, wanted: str) -> str:
        legal = _legal(wanted)
        variants = chain([legal], (f"{legal}_{number}" for number in count(2)))
        name = next(name for name in variants if name not in self._taken)
        self._taken.add(name)
        return name


def _model_name(name: str) -> str:
    """Return a name that is valid in a topic. A weld whose topics are not valid detaches."""
    plain = _legal(re.sub(r"[^A-Za-z0-9_-]", "_", name))
    return "robot" if plain == "world" else plain


def _legal(name: str) -> str:
    plain = re.sub(r"::+|\s\s+|[\t\r\n]", "_", name.strip().strip(":").strip())
    return (plain.strip("_") if plain.startswith("__") and plain.endswith("__") else plain) or "x"
