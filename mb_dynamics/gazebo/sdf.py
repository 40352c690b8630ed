"""A linkage as an SDF world."""

from collections.abc import Mapping, Sequence
from math import isfinite, pi

import numpy as np
from lxml import etree

from mb_dynamics.description.document import Element
from mb_dynamics.description.writing import words
from mb_dynamics.gazebo.names import SdfNames, model_name
from mb_dynamics.gazebo.parts import SdfJoint, SdfLink, SdfModel
from mb_dynamics.model.mechanism import Limits, Mechanism
from mb_dynamics.model.shapes import Box, Cylinder, Shape, Sphere
from mb_dynamics.model.spatial import Pose, rpy_from_rotation

_GREY = (0.7, 0.7, 0.7, 1.0)


def add(
    parent: Element, tag: str, value: str | float | None = None, /, **attributes: str
) -> Element:
    element = etree.SubElement(parent, tag, attributes)
    element.text = value if value is None or isinstance(value, str) else repr(float(value) + 0.0)
    return element


def add_system(parent: Element, library: str, name: str) -> Element:
    return add(
        parent, "plugin", filename=f"gz-sim-{library}-system", name=f"gz::sim::systems::{name}"
    )


class Sdf:
    """A world with the physics and the model, and nothing else until it is added."""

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

        self.model = add(self.world, "model", name=model_name(mechanism.name))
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
        etree.indent(self._root)
        body = etree.tostring(self._root, encoding="unicode")
        return f'<?xml version="1.0" encoding="utf-8"?>\n{body}\n'

    def add_shapes(self, tag: str, shapes: Mapping[str, Sequence[Shape]]) -> None:
        """Each link's shapes, as `visual` or as `collision`."""
        for body, element in self._links.items():
            placed = [
                (shape, body.pose.inverse() @ pose @ shape.origin)
                for link, pose in body.links.items()
                for shape in shapes.get(link, ())
            ]
            for number, (shape, pose) in enumerate(placed, 1):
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
            frame = add(
                self.model, "frame", name=self.names.links[name], attached_to=self.names[body]
            )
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
        if own := pair.joint:
            if offset := round(pair.zero, 10):
                joint.insert(0, etree.Comment(f" add {offset} for the description's position "))
            dynamics, limit = add(axis, "dynamics"), add(axis, "limit")
            add(dynamics, "damping", own.damping)
            add(dynamics, "friction", own.friction)
            if own.stiffness:
                add(dynamics, "spring_reference", own.rest_position - pair.zero)
                add(dynamics, "spring_stiffness", own.stiffness)
            for tag, value in vars(limits[own.name]).items():
                if isfinite(value):
                    add(limit, tag, value - pair.zero if tag in ("lower", "upper") else value)


def _add_pose(parent: Element, pose: Pose) -> None:
    numbers = np.concatenate([pose.position, rpy_from_rotation(pose.rotation)])
    if np.abs(numbers).max() > 1e-15:
        add(parent, "pose", words(numbers))


def _add_geometry(geometry: Element, shape: Shape) -> None:
    if isinstance(shape, Box):
        add(add(geometry, "box"), "size", words(shape.size))
    elif isinstance(shape, Sphere):
        add(add(geometry, "sphere"), "radius", shape.radius)
    elif isinstance(shape, Cylinder):
        cylinder = add(geometry, "cylinder")
        add(cylinder, "radius", shape.radius)
        add(cylinder, "length", shape.length)
    else:
        mesh = add(geometry, "mesh")
        add(mesh, "uri", f"file://{shape.filename}")
        add(mesh, "scale", words(shape.scale))


def _add_material(visual: Element, shape: Shape) -> None:
    # A mesh may bring colours of its own.
    if shape.color is not None or isinstance(shape, Box | Cylinder | Sphere):
        material = add(visual, "material")
        for tag in ("ambient", "diffuse"):
            add(material, tag, words(_GREY if shape.color is None else shape.color))
