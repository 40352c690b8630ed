"""Which joints are driven: by <ros2_control>, <transmission> and <actuator>, or by choice."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from mb_dynamics.core.errors import DescriptionError, unknown_name
from mb_dynamics.description.document import Document, Element, children, tag_of
from mb_dynamics.model.mechanism import Actuator, Mechanism

_NO_RATIO = "the gear ratio is 0; it is 1 for a direct drive"


def read_actuators(document: Document, joints: Sequence[str]) -> tuple[Actuator, ...]:
    """The actuators in file order, each joint once."""
    driven = [
        document.choice(element, attribute, "moving joint", joints)
        for element, attribute in _mentions(document.root)
    ]
    found = {joint: Actuator(joint) for joint in driven}
    for joint, reduction in _reductions(document):
        if joint in found:
            found[joint] = Actuator(joint, reduction)
    for element, joint, value in _drake_rotors(document):
        if tag_of(element) == "drake:rotor_inertia":
            found[joint] = replace(found[joint], rotor_inertia=value)
        elif value == 0:
            raise document.error(element, _NO_RATIO)
        else:
            found[joint] = replace(found[joint], gear_ratio=value)
    described = set()
    for element in _actuator_tags(document):
        document.allow_only(element, ("joint", "gear_ratio", "rotor_inertia"))
        joint = document.attribute(element, "joint")
        if joint in described:
            raise document.error(element, f"the joint '{joint}' has an <actuator> already")
        described.add(joint)
        gear_ratio = document.number(element, "gear_ratio", found[joint].gear_ratio)
        rotor_inertia = document.non_negative(element, "rotor_inertia", found[joint].rotor_inertia)
        if gear_ratio == 0:
            raise document.error(element, _NO_RATIO)
        found[joint] = Actuator(joint, gear_ratio, rotor_inertia)
    return tuple(found.values())


def fitted_joints(root: Element) -> list[str]:
    """Those that the description gives a motor, in order."""
    return list(dict.fromkeys(element.get(name, "") for element, name in _mentions(root)))


def with_actuators(
    mechanism: Mechanism, names: Sequence[str], place: str = "actuators"
) -> Mechanism:
    """Drive these joints, in this order. A motor that is left out and in no loop stays at home."""
    for name in names:
        if name not in mechanism.joint_index:
            raise DescriptionError(
                f"{place}: " + unknown_name("moving joint", name, mechanism.joint_index)
            )
        if names.count(name) > 1:
            raise DescriptionError(f"{place}: '{name}' is named twice")
    fitted = {actuator.joint: actuator for actuator in mechanism.actuators}
    unpowered = tuple(motor for joint, motor in fitted.items() if joint not in names)
    carried_along = _coupled_to(mechanism, {*names, *mechanism.joints_in_loops})
    return replace(
        mechanism,
        actuators=tuple(fitted.get(name, Actuator(name)) for name in names),
        unpowered=unpowered,
        held=tuple(motor.joint for motor in unpowered if motor.joint not in carried_along),
    )


def _mentions(root: Element) -> Iterator[tuple[Element, str]]:
    """Each element that names a driven joint, with the attribute that does."""
    for element in children(root):
        if tag_of(element) == "ros2_control":
            joints = children(element, "joint")
            yield from ((j, "name") for j in joints if children(j, "command_interface"))
        elif tag_of(element) == "transmission":
            yield from ((joint, "name") for joint in children(element, "joint"))
        elif tag_of(element) == "mb_dynamics":
            yield from ((actuator, "joint") for actuator in children(element, "actuator"))


def _actuator_tags(document: Document) -> Iterator[Element]:
    for settings in children(document.root, "mb_dynamics"):
        yield from children(settings, "actuator")


def _reductions(document: Document) -> Iterator[tuple[str, float]]:
    """The reduction of each one-joint transmission, in ROS 1's spelling or ros2_control's."""
    for parent in (document.root, *children(document.root, "ros2_control")):
        for transmission in children(parent, "transmission"):
            joints = children(transmission, "joint")
            stated = list(transmission.iter("{*}mechanicalReduction", "{*}mechanical_reduction"))
            if len(joints) > 1:
                document.warn(transmission, "its joints are taken to have a motor each")
            elif joints and stated:
                reduction = document.number(stated[0], "")
                if reduction == 0:
                    raise document.error(
                        stated[0], "the reduction is 0; it is 1 for a direct drive"
                    )
                yield document.attribute(joints[0], "name"), reduction


def _drake_rotors(document: Document) -> Iterator[tuple[Element, str, float]]:
    """Each rotor value in a transmission: its element, its joint and the value."""
    for transmission in children(document.root, "transmission"):
        for joint in children(transmission, "joint")[:1]:
            for element in transmission.iter("{*}gear_ratio", "{*}rotor_inertia"):
                if element.prefix == "drake":
                    value = document.non_negative(element, "value")
                    yield element, document.attribute(joint, "name"), value


def _coupled_to(mechanism: Mechanism, joints: set[str]) -> set[str]:
    while True:
        coupled = [c.weights for c in mechanism.couplings if not joints.isdisjoint(c.weights)]
        if (grown := joints.union(*coupled)) == joints:
            return joints
        joints = grown
