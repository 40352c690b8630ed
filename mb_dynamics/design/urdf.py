"""Writes a design as URDF."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from lxml import etree

from mb_dynamics.description.document import Element
from mb_dynamics.description.writing import add
from mb_dynamics.design.annotations import point_at_files, remember_file
from mb_dynamics.design.frames import Frame, Origin
from mb_dynamics.design.joints import DesignJoint, Step
from mb_dynamics.design.links import Link
from mb_dynamics.design.notation import NumericNotation
from mb_dynamics.design.parts import Parts
from mb_dynamics.design.tree import Role, roles_of
from mb_dynamics.model.mechanism import LoopKind
from mb_dynamics.model.shapes import Box, Cylinder, Mesh, Shape, Sphere

# URDF has no slider without a range.
_NO_RANGE = {"lower": -1e9, "upper": 1e9}
_MAY_BE_ZERO = ("damping", "friction", "stiffness", "rotor_inertia")
_SIZES = ("effort", "velocity", *_MAY_BE_ZERO)


def write(name: str, parts: Parts, say: NumericNotation, directory: Path | None) -> Element:
    """For a file in `directory`, or for none."""
    root = etree.Element("robot", name=name)
    roles = roles_of(parts)
    for link_name, link in parts.links.items():
        _add_link(root, link_name, link, say)
    for joint in parts.joints.values():
        if roles[joint.name] is Role.CUT:
            _add_loop(root, joint, say)
        else:
            _add_to_tree(root, joint, roles[joint.name], parts, say)
    # Before any <transmission>, since actuators are in the order of their first mention.
    _add_settings(root, parts, say)
    parts.annotations.add_to(root)
    point_at_files(root, directory)
    return say.finished(root)


def add_visual(link: Element, shape: Shape, say: NumericNotation) -> Element:
    """Gives the element within <geometry>."""
    visual = add(link, "visual")
    _add_origin(visual, Origin(shape.xyz, shape.rpy), say)
    solid = add(add(visual, "geometry"), type(shape).__name__.lower())
    sizes: dict[str, Any] = {}
    match shape:
        case Box():
            sizes = {"size": shape.size}
        case Cylinder():
            sizes = {"radius": [shape.radius], "length": [shape.length]}
        case Sphere():
            sizes = {"radius": [shape.radius]}
        case Mesh():
            solid.attrib.update({"filename": shape.filename, "scale": say(*shape.scale)})
    for name, values in sizes.items():
        for value in values:
            say.require_size(f"the {name} of a {solid.tag} of '{link.get('name')}'", value)
        solid.set(name, say(*values))
    if shape.color is not None:
        name = "rgba_" + bytes(round(255 * part) for part in shape.color).hex()
        add(add(visual, "material", name=name), "color", rgba=say(*shape.color))
    return solid


def _add_link(root: Element, name: str, link: Link, say: NumericNotation) -> None:
    element = add(root, "link", name=name)
    for shape in link.shapes:
        remember_file(add_visual(element, shape, say), link.directory)
    for mass, _, _ in link.weights:
        say.require_size(f"a mass of '{name}'", mass, may_be_zero=True)
    if weight := link.inertial:
        inertial = add(element, "inertial")
        _add_origin(inertial, weight.origin, say)
        add(inertial, "mass", value=say(weight.mass))
        inertia = add(inertial, "inertia")
        for row, column in ((0, 0), (1, 1), (2, 2), (0, 1), (0, 2), (1, 2)):
            inertia.set(f"i{'xyz'[row]}{'xyz'[column]}", say(weight.rotational[row, column]))
    link.annotations.add_to(element)


def _add_to_tree(
    root: Element, joint: DesignJoint, role: Role, parts: Parts, say: NumericNotation
) -> None:
    start, end, steps = joint.parent, joint.child, joint.steps
    if role is Role.BACKWARD:
        # About the opposite axis, each position keeps its meaning.
        start, end, steps = end, start, [step._replace(axis=-step.axis) for step in steps[::-1]]
    if not steps and role is not Role.WELDED:
        start, end = Frame(start.link, start.origin @ end.origin.inverse()), Frame(end.link)
    # In URDF a link's frame is its joint's, so any other frame takes a massless link between.
    ends_on_link = end.origin.is_identity and role is not Role.WELDED
    for index, step in enumerate(steps or [None], 1):
        name = step.name if step else joint.name
        child = end.link if ends_on_link and index >= len(steps) else f"{name}_link"
        if child != end.link:
            add(root, "link", name=child)
        element = _add_joint(root, name, start, child, say)
        if step:
            _add_motion(element, step, joint, say)
        if mimic := parts.settings.get(("mimic", name)):
            _add_numbers(element, "mimic", name, mimic, say)
        joint.annotations.add_to(element)
        start = Frame(child)
    if role is Role.WELDED:
        _add_loop(root, DesignJoint(joint.name, LoopKind.FIXED, start, end), say)
    elif not ends_on_link:
        offset = replace(start, origin=end.origin.inverse())
        _add_joint(root, f"{joint.name}_offset", offset, end.link, say)


def _add_joint(
    root: Element, name: str, parent: Frame, child: str, say: NumericNotation
) -> Element:
    element = add(root, "joint", name=name, type="fixed")
    add(element, "parent", link=parent.link)
    add(element, "child", link=child)
    _add_origin(element, parent.origin, say)
    return element


def _add_motion(element: Element, step: Step, joint: DesignJoint, say: NumericNotation) -> None:
    has_range = step.slides or any(name in joint.numbers for name in _NO_RANGE)
    element.set("type", "prismatic" if step.slides else "revolute" if has_range else "continuous")
    add(element, "axis", xyz=say(*step.axis))
    limits = dict(_NO_RANGE) if has_range else {}
    dynamics: dict[str, float] = {}
    for name, value in joint.numbers.items():
        (dynamics if name in ("damping", "friction") else limits)[name] = value
    if has_range and not isinstance(span := limits["upper"] - limits["lower"], float):
        say.require_size(f"the range of '{joint.name}'", span)
    if limits:
        limit = _add_numbers(element, "limit", joint.name, limits, say)
        for name in ("effort", "velocity"):  # which URDF demands; 0 stands for no limit
            limit.set(name, limit.get(name, "0"))
    if dynamics:
        _add_numbers(element, "dynamics", joint.name, dynamics, say)


def _add_loop(root: Element, joint: DesignJoint, say: NumericNotation) -> None:
    element = add(root, "loop", name=joint.name, type=joint.kind.value)
    for tag, frame in (("predecessor", joint.parent), ("successor", joint.child)):
        _add_origin(add(element, tag, link=frame.link), frame.origin, say)
    if joint.kind not in (LoopKind.SPHERICAL, LoopKind.FIXED):
        add(element, "axis", xyz=say(*joint.axes[0]))
    if joint.kind is LoopKind.UNIVERSAL:
        add(element, "axis2", xyz=say(*joint.axes[1]))
    joint.annotations.add_to(element)


def _add_settings(root: Element, parts: Parts, say: NumericNotation) -> None:
    settings = add(root, "mb_dynamics")
    if task := parts.chosen_task:
        add(settings, "task", link=task.link, coordinates=" ".join(task.coordinates))
    for wanted in ("actuator", "home", "spring"):
        for (tag, joint), numbers in parts.settings.items():
            if tag == wanted:
                _add_numbers(settings, tag, joint, {"joint": joint} | numbers, say)
    if parts.gravity is not None:
        add(settings, "gravity", xyz=say(*parts.gravity))
    parts.settings_annotations.add_to(settings)


def _add_numbers(
    parent: Element, tag: str, joint: str, attributes: dict[str, Any], say: NumericNotation
) -> Element:
    element = add(parent, tag)
    for name, value in attributes.items():
        if name in _SIZES:
            say.require_size(f"the {name} of '{joint}'", value, name in _MAY_BE_ZERO)
        element.set(name, value if isinstance(value, str) else say(value))
    return element


def _add_origin(parent: Element, origin: Origin, say: NumericNotation) -> None:
    if not origin.is_identity:
        add(parent, "origin", xyz=say(*origin.xyz), rpy=say(*origin.rpy))
