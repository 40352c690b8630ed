"""Reads <rotor>: an inertia that turns with a joint, whether or not that is driven."""

from dataclasses import replace

from mb_dynamics.description.actuators import joint_settings
from mb_dynamics.description.document import Document
from mb_dynamics.model.mechanism import Actuator, Mechanism


def with_rotors(mechanism: Mechanism, document: Document) -> Mechanism:
    """The inertia is reflected to the joint. An <actuator>'s `rotor_inertia` replaces it."""
    tags = joint_settings(document, "rotor", mechanism.joint_index, "inertia")
    inertias = {joint: document.non_negative(tag, "inertia") for joint, tag in tags.items()}
    for tag in document.root.iterfind("{*}mb_dynamics/{*}actuator[@rotor_inertia]"):
        inertias.pop(tag.get("joint", ""), None)

    def fitted(motor: Actuator) -> Actuator:
        if motor.joint not in inertias:
            return motor
        return replace(motor, rotor_inertia=inertias[motor.joint] / motor.gear_ratio**2)

    known = {motor.joint for motor in mechanism.actuators + mechanism.unpowered}
    passive = (Actuator(joint) for joint in inertias if joint not in known)
    return replace(
        mechanism,
        actuators=tuple(map(fitted, mechanism.actuators)),
        unpowered=tuple(map(fitted, (*mechanism.unpowered, *passive))),
    )
