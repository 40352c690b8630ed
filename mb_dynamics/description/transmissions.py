"""Reads the ratios of the differential and four-bar transmissions of ROS 1 and ros2_control."""

from collections.abc import Container, Iterator

import numpy as np

from mb_dynamics.core.errors import DescriptionError, listing, unknown_name
from mb_dynamics.description.document import Document, Element, children
from mb_dynamics.model.mechanism import CoupledMotor

# The motors' angles over their reductions, from the joints' angles and the joints' reductions n.
_COUPLINGS = {
    "DifferentialTransmission": lambda n: [[n[0], n[1]], [n[0], -n[1]]],
    "FourBarLinkageTransmission": lambda n: [[n[0], 0.0], [1.0, n[1]]],
}


def transmissions(document: Document) -> Iterator[Element]:
    for parent in (document.root, *children(document.root, "ros2_control")):
        yield from children(parent, "transmission")


def reduction_in(document: Document, element: Element) -> float | None:
    """Return the first reduction below this element, as ROS 1 or ros2_control spells it."""
    for stated in element.iter("{*}mechanicalReduction", "{*}mechanical_reduction"):
        if ratio := document.number(stated, ""):
            return ratio
        raise document.error(stated, "the reduction is 0; it is 1 for a direct drive")
    return None


def coupled_motors(document: Document, tagged: Container[str]) -> dict[str, CoupledMotor]:
    """Return the motors of the transmissions that couple joints. The `tagged` ones own a shaft."""
    motors: dict[str, CoupledMotor] = {}
    joints, read = document.named("joint"), list[set[str | None]]()

    def is_taken(name: str) -> bool:
        is_shaft_taken = CoupledMotor(name, {}).shaft in joints and name not in tagged
        return name in motors or name in joints or is_shaft_taken

    for transmission in transmissions(document):
        own = {joint.get("name") for joint in children(transmission, "joint")}
        # A file may state one transmission for both ROS 1 and ros2_control.
        if len(own) < 2 or own in read:
            continue
        try:
            if not all(map(own.isdisjoint, read)):
                raise document.error(transmission, "it shares a joint with another transmission")
            found = list(_motors_of(document, transmission))
        except DescriptionError as error:
            # Without a <motor>, the efforts at the joints do not depend on it.
            way_on = "Its joints are taken to have a motor each, unless a <motor> gives the ratios"
            document.warnings.append(f"{error}. {way_on}")
            continue
        read.append(own)
        for given, ratios in found:
            name = given
            while is_taken(name):
                name = f"{transmission.get('name', 'motor')}_{name}"
            motors[name] = CoupledMotor(name, ratios)
    return motors


def _motors_of(document: Document, transmission: Element) -> Iterator[tuple[str, dict[str, float]]]:
    tags = children(transmission, "plugin") + children(transmission, "type")
    kind = (tags[0].text if tags else transmission.get("type")) or ""
    if not (coupling := _COUPLINGS.get(kind.strip().rpartition("/")[2])):
        raise document.error(transmission, unknown_name("type", kind.strip(), _COUPLINGS))
    joints, motors = (_by_role(document, transmission, tag) for tag in ("joint", "actuator"))
    names = [document.attribute(joint, "name") for joint in joints]
    rows = np.array(coupling([reduction_in(document, joint) or 1.0 for joint in joints]))
    for motor, row in zip(motors, rows, strict=True):
        ratios = zip(names, (row * (reduction_in(document, motor) or 1.0)).tolist(), strict=True)
        yield document.attribute(motor, "name"), {name: ratio for name, ratio in ratios if ratio}


def _by_role(document: Document, transmission: Element, tag: str) -> list[Element]:
    """Order the joints or the actuators by their roles, such as `joint1`, if they have any."""
    elements, expected = children(transmission, tag), [f"{tag}1", f"{tag}2"]
    roles = [(e.get("role") or e.findtext("{*}role") or "").strip() for e in elements]
    if roles == ["", ""]:
        return elements
    if sorted(roles) != expected:
        raise document.error(
            transmission, f"it needs two <{tag}>, with the roles {listing(expected)}"
        )
    return [elements[roles.index(role)] for role in expected]
