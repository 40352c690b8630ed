"""Writes fitted numbers into a description, and changes nothing else."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from math import floor, log10

import numpy as np
from lxml import etree

from mb_dynamics.core.errors import DescriptionError, listing
from mb_dynamics.description.friction import FRICTION_FIELDS
from mb_dynamics.description.reader import read_mechanism
from mb_dynamics.description.source import open_document
from mb_dynamics.identification.estimates import Estimate
from mb_dynamics.identification.markup import Markup, Tag
from mb_dynamics.identification.regressor import JOINT_QUANTITIES
from mb_dynamics.model.mechanism import LinkFrame
from mb_dynamics.model.spatial import Inertia, rotation_from_rpy
from mb_dynamics.solver.idle import idle_axes
from mb_dynamics.solver.robot import Robot

# A link with an idle rotation needs more digits, to stay balanced about that axis.
_DIGITS, _DIGITS_IF_IDLE = 6, 14
_ATTRIBUTES = {field: attribute for attribute, field in FRICTION_FIELDS.items()}


def rewritten(robot: Robot, inertias: Mapping[str, Inertia], estimates: Iterable[Estimate]) -> str:
    """Return the robot's file with the fitted numbers, or `robot.urdf` if that is not possible."""
    values = [e for e in estimates if e.quantity in JOINT_QUANTITIES]
    # A rotor is always written, since its tag also tells that the joint is driven.
    values = [e for e in values if e.fitted != e.described or e.quantity == "rotor_inertia"]
    markup = Markup(_own_file(robot) or _indented(robot))
    # Loading may have split a joint into several, which the file does not name.
    motors = {motor.name for motor in robot.mechanism.motors}
    joints = {value.name for value in values} - motors
    if not all(markup.root.find("joint", {"name": name}) for name in joints):
        markup = Markup(_indented(robot))
    system, axes = robot.system, idle_axes(robot.freedoms)
    for name, inertia in inertias.items():
        is_idle = axes[system.sites.of(LinkFrame(name)).body].size
        digits = _DIGITS_IF_IDLE if is_idle else _DIGITS
        link = markup.root.child("link", {"name": name})
        _write_inertia(link.child("inertial"), inertia, system.size, digits)
    for value in values:
        attribute = _ATTRIBUTES.get(value.quantity, value.quantity)
        if value.name in motors:
            _write(setting(markup.root, "motor", {"name": value.name}), attribute, [value.fitted])
        elif value.quantity == "rotor_inertia":
            _write_rotor(markup.root, value.name, value.fitted, robot.actuators)
        elif value.quantity in _ATTRIBUTES:
            tag = setting(markup.root, "friction", {"joint": value.name})
            _write(tag, attribute, [value.fitted])
        else:
            dynamics = markup.root.child("joint", {"name": value.name}).child("dynamics")
            _write(dynamics, value.quantity, [value.fitted])
    return markup.edited()


def actuator_warnings(robot: Robot) -> Iterator[str]:
    """A rotor needs an <actuator>, which adds its joint to those that the file has tagged."""
    settings = Markup(robot.urdf).root.all("mb_dynamics")
    tagged = {tag.attributes.get("joint") for each in settings for tag in each.all("actuator")}
    others = [m.joint for m in robot.mechanism.unpowered if m.joint in tagged]
    if others and not tagged.issuperset(robot.actuators):
        yield (
            f"the output has an <actuator> for each of {listing(robot.actuators)}, and still for "
            f"{listing(others)}. Keep naming the actuators, or remove the tags of the latter"
        )


def setting(root: Tag, name: str, attributes: Mapping[str, str]) -> Tag:
    """Return this child of any <mb_dynamics>, adding it if there is none."""
    found = (settings.find(name, attributes) for settings in root.all("mb_dynamics"))
    return next(filter(None, found), None) or root.child("mb_dynamics").child(name, attributes)


def _own_file(robot: Robot) -> str | None:
    """Return the file's text, unless it needs xacro or another file, is not UTF-8 or changed."""
    if robot.path is None:
        return None
    try:
        document = open_document(text := robot.path.read_bytes().decode(), {})
        read_mechanism(document, trust=robot.mechanism.trusted)
    except (OSError, UnicodeError, DescriptionError):
        return None
    return text if document.text == robot.urdf and not document.is_translated else None


def _indented(robot: Robot) -> str:
    """Return `robot.urdf`, indented, since xacro puts it all on one line."""
    if robot.path is None:
        return robot.urdf
    etree.indent(root := open_document(robot.urdf, {}).root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{etree.tostring(root, encoding="unicode")}\n'


def _write_inertia(inertial: Tag, inertia: Inertia, size: float, digits: int) -> None:
    """Write the inertia in the axes of the existing <origin>."""
    origin = inertial.find("origin")
    rpy = origin.attributes.get("rpy", "0 0 0") if origin else "0 0 0"
    axes = rotation_from_rpy([float(angle) for angle in rpy.split()])
    rotational = axes.T @ inertia.rotational @ axes
    least, middle, greatest = np.linalg.eigvalsh(rotational)
    # Rounding must not make a flat or thin body violate the triangle inequality.
    rotational += max(greatest * 10.0 ** (2 - digits) - (least + middle - greatest), 0) * np.eye(3)
    if origin or np.abs(inertia.center).max() > size * 10.0**-digits:
        _write(inertial.child("origin"), "xyz", inertia.center.tolist(), size, digits)
    _write(inertial.child("mass"), "value", [inertia.mass], digits=digits)
    for row, column in zip(*np.triu_indices(3), strict=True):
        name = f"i{'xyz'[row]}{'xyz'[column]}"
        _write(inertial.child("inertia"), name, [rotational[row, column]], greatest, digits)


def _write_rotor(root: Tag, joint: str, inertia: float, actuators: Sequence[str]) -> None:
    """Update the <actuator>'s value, or else Drake's tag, or else add an <actuator>."""
    settings = root.find("mb_dynamics")
    own = settings and settings.find("actuator", {"joint": joint})
    if not (own and "rotor_inertia" in own.attributes):
        transmissions = (t for t in root.all("transmission") if t.find("joint", {"name": joint}))
        for motor in (motor for each in transmissions for motor in each.all("actuator")):
            if drake := motor.find("drake:rotor_inertia"):
                _write(drake, "value", [inertia])
                return
    # Add a tag for every actuator, since the order of the tags defines the actuators' order.
    tags = [setting(root, "actuator", {"joint": name}) for name in actuators]
    _write(tags[actuators.index(joint)], "rotor_inertia", [inertia])


def _write(
    tag: Tag, name: str, values: Sequence[float], scale: float = 0.0, digits: int = _DIGITS
) -> None:
    """Write `digits` digits of `scale`, or of the value. An unchanged number keeps its text."""
    places = digits - 1 - floor(log10(scale or abs(values[0]) or 1.0))
    old = tag.attributes.get(name, "").split() or [""] * len(values)
    words = [
        word
        if word and abs(float(word) - value) <= 0.5 * 10.0**-places
        else f"{round(float(value), places) + 0.0:.15g}"
        for word, value in zip(old, values, strict=True)
    ]
    if words != old:
        tag.changes[name] = " ".join(words)
