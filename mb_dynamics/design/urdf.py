"""Writes a design as URDF or xacro, and builds the robot from that."""

import warnings
from dataclasses import replace
from math import cos
from pathlib import Path
from typing import Any

from lxml import etree

from mb_dynamics.core.errors import DescriptionWarning, listing
from mb_dynamics.core.files import replacing
from mb_dynamics.description.constraints import AXIS_TAGS
from mb_dynamics.description.document import Document, Element, children
from mb_dynamics.description.reader import read_mechanism
from mb_dynamics.description.shapes import sizes_of
from mb_dynamics.description.writing import add, add_joint, xml_text
from mb_dynamics.design.annotations import record_path, rewrite_paths
from mb_dynamics.design.appearance import shapes_of
from mb_dynamics.design.frames import Frame, Origin
from mb_dynamics.design.joints import DesignJoint, PrimitiveJoint
from mb_dynamics.design.links import Link
from mb_dynamics.design.notation import Notation, XacroNotation
from mb_dynamics.design.parts import WORLD, Parts
from mb_dynamics.design.spanning_tree import Role, roles_of
from mb_dynamics.model.mechanism import LoopKind
from mb_dynamics.model.shapes import Mesh, Shape
from mb_dynamics.solver.robot import Robot

# URDF requires limits on a prismatic joint.
_UNLIMITED = {"lower": -1e9, "upper": 1e9}
_MAY_BE_ZERO = ("damping", "friction", "stiffness", "rotor_inertia")
_NON_NEGATIVE = ("effort", "velocity", *_MAY_BE_ZERO)
# A ball joint is near gimbal lock if the cosine of its second angle is below this.
_NEAR_GIMBAL_LOCK = 0.35


def _write(name: str, parts: Parts, text: Notation, directory: Path | None) -> Element:
    """Return the <robot> element of a file in `directory`, or of text if that is None."""
    root = etree.Element("robot", name=name)
    roles = roles_of(parts)
    for link_name, link in parts.links.items():
        _add_link(root, link_name, link, text)
    for joint in parts.joints.values():
        if roles[joint.name] is Role.CUT:
            _add_loop(root, joint, text)
        else:
            _add_to_tree(root, joint, roles[joint.name], parts, text)
    # These come before any <transmission>, since actuators are ordered by their first mention.
    _add_settings(root, parts, text)
    parts.annotations.add_to(root)
    rewrite_paths(root, directory)
    return text.finish(root)


def _add_visual(link: Element, shape: Shape, text: Notation) -> Element:
    """Add a <visual> to `link`, and return the element inside its <geometry>."""
    visual = add(link, "visual")
    _add_origin(visual, Origin(shape.xyz, shape.rpy), text)
    solid = add(add(visual, "geometry"), type(shape).__name__.lower())
    if isinstance(shape, Mesh):
        solid.set("filename", shape.filename)
    for name, values in sizes_of(shape).items():
        for value in values if name != "scale" else ():  # A negative scale mirrors a mesh.
            text.require_size(f"the {name} of a {solid.tag} of '{link.get('name')}'", value)
        solid.set(name, text(*values))
    if shape.color is not None:
        name = "rgba_" + bytes(round(255 * part) for part in shape.color).hex()
        add(add(visual, "material", name=name), "color", rgba=text(*shape.color))
    return solid


def _add_link(root: Element, name: str, link: Link, text: Notation) -> None:
    element = add(root, "link", name=name)
    for shape in link.shapes:
        record_path(_add_visual(element, shape, text), link.directory)
    for mass, _, _ in link.inertials:
        text.require_size(f"a mass of '{name}'", mass, may_be_zero=True)
    if properties := link.inertial:
        inertial = add(element, "inertial")
        _add_origin(inertial, properties.origin, text)
        add(inertial, "mass", value=text(properties.mass))
        inertia = add(inertial, "inertia")
        for row, column in ((0, 0), (1, 1), (2, 2), (0, 1), (0, 2), (1, 2)):
            inertia.set(f"i{'xyz'[row]}{'xyz'[column]}", text(properties.rotational[row, column]))
    link.annotations.add_to(element)


def _add_to_tree(
    root: Element, joint: DesignJoint, role: Role, parts: Parts, text: Notation
) -> None:
    start, end, primitives = joint.parent, joint.child, joint.primitives
    if role is Role.BACKWARD:
        # Reversing each axis keeps the sign of its position.
        start, end = end, start
        primitives = [each._replace(axis=-each.axis) for each in reversed(primitives)]
    if not primitives and role is not Role.WELDED:
        start, end = Frame(start.link, start.origin @ end.origin.inverse()), Frame(end.link)
    # A URDF link has the frame of its joint, so any other frame needs a massless link in between.
    ends_on_link = end.origin.is_identity and role is not Role.WELDED
    for index, motion in enumerate(primitives or [None], 1):
        name = motion.name if motion else joint.name
        child = end.link if ends_on_link and index >= len(primitives) else f"{name}_link"
        if child != end.link:
            add(root, "link", name=child)
        element = _add_joint(root, name, start, child, text)
        if motion:
            _add_motion(element, motion, joint, text)
        if mimic := parts.settings.get(("mimic", name)):
            _add_numbers(element, "mimic", name, mimic, text)
        joint.annotations.add_to(element)
        start = Frame(child)
    if role is Role.WELDED:
        _add_loop(root, DesignJoint(joint.name, LoopKind.FIXED, start, end), text)
    elif not ends_on_link:
        offset = replace(start, origin=end.origin.inverse())
        _add_joint(root, f"{joint.name}_offset", offset, end.link, text)


def _add_joint(root: Element, name: str, parent: Frame, child: str, text: Notation) -> Element:
    element = add_joint(root, name, "fixed", parent.link, child)
    _add_origin(element, parent.origin, text)
    return element


def _add_motion(
    element: Element, motion: PrimitiveJoint, joint: DesignJoint, text: Notation
) -> None:
    has_range = motion.is_prismatic or any(name in joint.numbers for name in _UNLIMITED)
    hinge = "revolute" if has_range else "continuous"
    element.set("type", "prismatic" if motion.is_prismatic else hinge)
    add(element, "axis", xyz=text(*motion.axis))
    limits = dict(_UNLIMITED) if has_range else {}
    dynamics: dict[str, float] = {}
    for name, value in joint.numbers.items():
        (dynamics if name in ("damping", "friction") else limits)[name] = value
    if has_range and not isinstance(span := limits["upper"] - limits["lower"], float):
        text.require_size(f"the range of '{joint.name}'", span)
    if limits:
        limit = _add_numbers(element, "limit", joint.name, limits, text)
        for name in ("effort", "velocity"):  # URDF requires both. 0 means no limit.
            limit.set(name, limit.get(name, "0"))
    if dynamics:
        _add_numbers(element, "dynamics", joint.name, dynamics, text)


def _add_loop(root: Element, joint: DesignJoint, text: Notation) -> None:
    element = add(root, "loop", name=joint.name, type=joint.kind.value)
    for tag, frame in (("predecessor", joint.parent), ("successor", joint.child)):
        _add_origin(add(element, tag, link=frame.link), frame.origin, text)
    for tag, axis in zip(AXIS_TAGS[joint.kind], joint.axes, strict=False):
        add(element, tag, xyz=text(*axis))
    joint.annotations.add_to(element)


def _add_settings(root: Element, parts: Parts, text: Notation) -> None:
    settings = add(root, "mb_dynamics")
    if parts.trusted:
        settings.set("trust", " ".join(dict.fromkeys(parts.trusted)))
    if task := parts.chosen_task:
        add(settings, "task", link=task.link, coordinates=" ".join(task.coordinates))
    for wanted in ("actuator", "lock", "home", "spring", "friction"):
        for (tag, joint), numbers in parts.settings.items():
            if tag == wanted:
                _add_numbers(settings, tag, joint, {"joint": joint} | numbers, text)
    if parts.gravity is not None:
        add(settings, "gravity", xyz=text(*parts.gravity))
    parts.settings_annotations.add_to(settings)


def _add_numbers(
    parent: Element, tag: str, joint: str, attributes: dict[str, Any], text: Notation
) -> Element:
    element = add(parent, tag)
    for name, value in attributes.items():
        if name in _NON_NEGATIVE:
            text.require_size(f"the {name} of '{joint}'", value, name in _MAY_BE_ZERO)
        element.set(name, value if isinstance(value, str) else text(value))
    return element


def _add_origin(parent: Element, origin: Origin, text: Notation) -> None:
    if not origin.is_identity:
        add(parent, "origin", xyz=text(*origin.xyz), rpy=text(*origin.rpy))


def build(name: str, parts: Parts) -> Robot:
    notation = Notation(parts.values)
    document = Document(_write(name, parts, notation, None), "URDF", has_lines=False)
    if notation.unused:  # A misspelt name in dimensions() would otherwise go unnoticed.
        message = f"design '{name}': nothing depends on the dimensions {listing(notation.unused)}"
        warnings.warn(message, DescriptionWarning, stacklevel=3)
    mechanism = read_mechanism(document)
    robot = Robot(mechanism, document.text, document.warnings)
    _refuse_gimbal_lock(parts, robot)
    return robot


def save(name: str, parts: Parts, path: Path) -> None:
    """Write the file atomically, and only if the design builds."""
    if path.suffix not in (".urdf", ".xacro"):
        raise ValueError(f"cannot save as '{path.name}'; name a FILE.urdf or a FILE.xacro")
    robot, path = build(name, parts), path.expanduser()
    notation = (XacroNotation if path.suffix == ".xacro" else Notation)(parts.values)
    root = _write(name, parts, notation, path.parent)
    if not isinstance(notation, XacroNotation):  # A sketch would not follow xacro's arguments.
        sketches = shapes_of(robot)
        for link in children(root, "link"):
            is_bare = not children(link, "visual") and not children(link, "collision")
            if is_bare and link.get("name") != WORLD:
                for shape in sketches[link.get("name", "")]:
                    _add_visual(link, shape, notation)
    with replacing(path) as file:
        file.write(xml_text(root))


def _refuse_gimbal_lock(parts: Parts, robot: Robot) -> None:
    home = dict(zip(robot.joints, robot.home, strict=True))
    for joint in parts.joints.values():
        if joint.kind is LoopKind.SPHERICAL and joint.primitives:
            second = joint.primitives[1].name
            if abs(cos(home.get(second, 0.0))) < _NEAR_GIMBAL_LOCK:
                raise ValueError(
                    f"the ball joint '{joint.name}' is three hinges, which lock when the second is "
                    f"at ±π/2, and at home it is at {home[second]:.2f}. Give the axis that it "
                    "swings most about as axis=, and the one that it swings least about as axis2="
                )
