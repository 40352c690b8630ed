"""Reads the terms of the friction law that URDF's <dynamics> lacks."""

from dataclasses import replace

from mb_dynamics.description.actuators import joint_settings
from mb_dynamics.description.document import Document, Element
from mb_dynamics.model.mechanism import Joint, Mechanism

#: The field of `Joint` for each attribute of <friction>. A <motor> has these attributes too.
FRICTION_FIELDS = {
    "offset": "effort_offset",
    "damping_asymmetry": "damping_asymmetry",
    "load": "load_friction",
}


def with_friction_terms(mechanism: Mechanism, document: Document) -> Mechanism:
    tags = joint_settings(document, "friction", mechanism.joint_index, *FRICTION_FIELDS)
    joints = (
        read_friction_terms(document, tags[joint.name], joint) if joint.name in tags else joint
        for joint in mechanism.joints
    )
    return replace(mechanism, joints=tuple(joints))


def read_friction_terms(document: Document, tag: Element, joint: Joint, gear: float = 1.0) -> Joint:
    """Add the tag's terms to the joint. They are stated before a reduction of `gear`."""
    asymmetry = document.number(tag, "damping_asymmetry", 0.0) * gear**2
    if abs(asymmetry) > joint.damping:
        reason = "damping_asymmetry exceeds the damping, which would then drive the joint"
        raise document.error(tag, reason)
    if (load := document.non_negative(tag, "load", 0.0)) >= 1:
        raise document.error(tag, "load is the fraction of the load that is lost, below 1")
    offset = document.number(tag, "offset", 0.0) * gear
    return replace(joint, effort_offset=offset, damping_asymmetry=asymmetry, load_friction=load)
