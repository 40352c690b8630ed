"""Writes the model's parts into a document, in our own tags."""

from collections.abc import Iterable

from lxml import etree

from mb_dynamics.core.errors import DescriptionError
from mb_dynamics.description.actuators import fitted_joints
from mb_dynamics.description.document import LAST_LINE, Document, Element, children
from mb_dynamics.model.mechanism import Loop, LoopKind, Mechanism
from mb_dynamics.model.spatial import Pose, rpy_from_rotation


def words(values: Iterable[float]) -> str:
    """To 15 decimals, so that a number which went through a rotation reads as it was written."""
    return " ".join(repr(round(float(value), 15) + 0.0) for value in values)


def add(parent: Element, tag: str, cause: Element | None = None, /, **attributes: str) -> Element:
    """A new last child. Messages about it name the line of `cause`, or else its parent's."""
    element = etree.SubElement(parent, tag, attributes)
    element.sourceline = min((parent if cause is None else cause).sourceline or 1, LAST_LINE)  # type: ignore[call-overload]
    return element


def remove(element: Element) -> None:
    if (parent := element.getparent()) is not None:
        parent.remove(element)


def add_origin(parent: Element, pose: Pose) -> None:
    add(parent, "origin", xyz=words(pose.position), rpy=words(rpy_from_rotation(pose.rotation)))


def add_loop(document: Document, loop: Loop, cause: Element) -> None:
    element = add(document.root, "loop", cause, name=loop.name, type=loop.kind.value)
    for tag, frame in (("predecessor", loop.predecessor), ("successor", loop.successor)):
        add_origin(add(element, tag, link=frame.link), frame.origin)
    if loop.kind not in (LoopKind.SPHERICAL, LoopKind.FIXED):
        add(element, "axis", xyz=words(loop.axis))
    if loop.kind is LoopKind.UNIVERSAL:
        add(element, "axis2", xyz=words(loop.axis2))


def settings_of(root: Element) -> Element:
    """The <mb_dynamics> tag, which is added if there is none."""
    found = children(root, "mb_dynamics")
    return found[0] if found else add(root, "mb_dynamics")


def standalone_urdf(urdf: str, mechanism: Mechanism) -> str:
    """A robot's `urdf`, laid out to be read, with the task and actuators of `mechanism`."""
    root = etree.fromstring(urdf, etree.XMLParser(resolve_entities=False))
    if task := mechanism.task:
        settings = settings_of(root)
        tags = children(settings, "task") or [add(settings, "task")]
        tags[0].attrib.update({"link": task.link, "coordinates": " ".join(task.coordinates)})
    _name_actuators(root, mechanism)
    etree.indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{etree.tostring(root, encoding="unicode")}\n'


def _name_actuators(root: Element, mechanism: Mechanism) -> None:
    """Give each motor an <actuator>, which holds what any dialect said of its rotor.

    The file's own motors stay, so `actuators` says which joints are driven, if they differ.
    """
    fitted = fitted_joints(root)
    motors = {motor.joint: motor for motor in mechanism.actuators + mechanism.unpowered}
    driven = [actuator.joint for actuator in mechanism.actuators]
    if not (fitted or driven):
        return
    settings = settings_of(root)
    if fitted in ([], driven):
        fitted = driven
        settings.attrib.pop("actuators", "")
    elif spaced := [name for name in driven if name.split() != [name]]:
        raise DescriptionError(f"rename the joint '{spaced[0]}', whose blanks would split it")
    else:
        settings.set("actuators", " ".join(driven))
    tags = {tag.get("joint"): tag for tag in children(settings, "actuator")}
    for motor in (motors[joint] for joint in fitted if joint in motors):
        joint, ratio, inertia = motor.joint, repr(motor.gear_ratio), repr(motor.rotor_inertia)
        tag = tags[joint] if joint in tags else add(settings, "actuator", joint=joint)
        tag.attrib.update({"gear_ratio": ratio, "rotor_inertia": inertia})
