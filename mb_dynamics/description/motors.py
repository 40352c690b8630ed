"""Reads the motors that drive several joints, from transmissions and from <motor> tags.

A <motor> also gives its motor a shaft: a hinge that is coupled to the joints, and that carries the
rotor, friction and limits. So every algorithm counts these as it does any joint's.
"""

from dataclasses import replace
from math import inf

import numpy as np

from mb_dynamics.core.errors import listing
from mb_dynamics.description.document import Document, Element, children
from mb_dynamics.description.friction import FRICTION_FIELDS, read_friction_terms
from mb_dynamics.description.transmissions import coupled_motors
from mb_dynamics.description.writing import add, add_joint
from mb_dynamics.model.mechanism import CoupledMotor, Coupling, Joint, JointKind, Limits, Mechanism
from mb_dynamics.model.spatial import Inertia

_LIMITS = ("effort", "rated_effort", "velocity")
_ATTRIBUTES = ("name", "rotor_inertia", "damping", "friction", *FRICTION_FIELDS, *_LIMITS)


def with_coupled_motors(mechanism: Mechanism, document: Document) -> Mechanism:
    """Add the motors and their shafts. The document gets the link and the joint of each shaft."""
    tags, place = _motor_tags(document), document.root
    motors = coupled_motors(document, tags)
    for name, place in tags.items():
        if name in mechanism.joint_index:
            raise document.error(place, "a joint has this name; rename the motor")
        ratios = _ratios(document, place, mechanism)
        if not ratios and name not in motors:
            reason = "no transmission couples joints by this motor; add <joint name=... ratio=...>"
            raise document.error(place, reason)
        rotor = document.non_negative(place, "rotor_inertia", 0.0)
        motors[name] = CoupledMotor(name, ratios or dict(motors[name].ratios), rotor)
    _require_invertible(document, place, list(motors.values()))
    mechanism = replace(mechanism, motors=tuple(motors.values()))
    for name, tag in tags.items():
        mechanism = _with_shaft(mechanism, document, motors[name], tag)
    return mechanism


def _motor_tags(document: Document) -> dict[str, Element]:
    found: dict[str, Element] = {}
    for tag in document.root.iterfind("{*}mb_dynamics/{*}motor"):
        document.allow_only(tag, _ATTRIBUTES, ("joint",))
        if found.setdefault(document.attribute(tag, "name"), tag) is not tag:
            raise document.error(tag, "another motor has this name; rename one")
    return found


def _ratios(document: Document, tag: Element, mechanism: Mechanism) -> dict[str, float]:
    ratios: dict[str, float] = {}
    for joint in children(tag, "joint"):
        document.allow_only(joint, ("name", "ratio"))
        name = document.choice(joint, "name", "moving joint", mechanism.joint_index)
        if name in ratios:
            raise document.error(joint, "this joint is named twice")
        ratios[name] = document.number(joint, "ratio")
    return {name: ratio for name, ratio in ratios.items() if ratio}


def _require_invertible(document: Document, place: Element, motors: list[CoupledMotor]) -> None:
    joints = list(dict.fromkeys(joint for motor in motors for joint in motor.ratios))
    rows = [[m.ratios.get(joint, 0.0) / m.gear_ratio for joint in joints] for m in motors]
    if motors and (len(motors) != len(joints) or np.linalg.cond(rows) > 1e8):
        raise document.error(
            place,
            f"the motors {listing(motor.name for motor in motors)} do not drive the joints "
            f"{listing(joints)} independently; give one <motor> for each of these joints, even "
            "for one that has its own",
        )


def _with_shaft(
    mechanism: Mechanism, document: Document, motor: CoupledMotor, tag: Element
) -> Mechanism:
    name, gear = motor.shaft, motor.gear_ratio
    effort, rated, velocity = (document.non_negative(tag, each, 0.0) or inf for each in _LIMITS)
    if inf > rated > effort:
        raise document.error(tag, f"rated_effort must not exceed the effort limit of {effort:g}")
    shaft = Joint(
        name,
        JointKind.HINGE,
        mechanism.root,
        name,
        limits=Limits(velocity=velocity / gear, effort=effort * gear, rated_effort=rated * gear),
        damping=document.non_negative(tag, "damping", 0.0) * gear**2,
        friction=document.non_negative(tag, "friction", 0.0) * gear,
    )
    # A converted file has the shaft already.
    written = document.named("joint").get(name)
    if written is None and name not in mechanism.links:
        add(document.root, "link", tag, name=name)
        add_joint(document.root, name, "continuous", mechanism.root, name, tag)
    elif written is None or not _is_bare_shaft(mechanism, written):
        raise document.error(
            tag, f"its shaft is named '{name}'; rename the link or joint of that name"
        )
    # A joint that has been made fixed often keeps its transmission.
    moving = {joint: x for joint, x in motor.ratios.items() if joint in mechanism.joint_index}
    weights = {name: -1.0} | {joint: ratio / gear for joint, ratio in moving.items()}
    home = sum(weights[joint] * mechanism.home_guess.get(joint, 0.0) for joint in moving)
    others = (joint for joint in mechanism.joints if joint.name != name)
    return replace(
        mechanism,
        links={**mechanism.links, name: Inertia()},
        joints=(*others, read_friction_terms(document, tag, shaft, gear)),
        couplings=(*mechanism.couplings, Coupling(motor.name, weights)),
        home_guess={**mechanism.home_guess, name: home},
    )


def _is_bare_shaft(mechanism: Mechanism, joint: Element) -> bool:
    name = joint.get("name", "")
    is_leaf = all(other.parent != name for other in mechanism.joints)
    is_massless = name in mechanism.links and not mechanism.links[name].mass
    return is_leaf and is_massless and len(children(joint)) == 2
