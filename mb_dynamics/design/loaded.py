"""Converts a loaded robot into the parts of a design."""

from dataclasses import replace
from math import isfinite
from pathlib import Path

import numpy as np

from mb_dynamics.core.errors import listing
from mb_dynamics.description.actuators import motor_joints
from mb_dynamics.description.document import Element, children
from mb_dynamics.description.friction import FRICTION_FIELDS
from mb_dynamics.description.source import open_document
from mb_dynamics.description.unread import SETTINGS
from mb_dynamics.design.annotations import Annotations
from mb_dynamics.design.frames import Frame, Origin
from mb_dynamics.design.joints import DesignJoint
from mb_dynamics.design.links import Link
from mb_dynamics.design.parts import WORLD, Parts
from mb_dynamics.model.mechanism import Joint, JointKind, Loop, LoopKind, Mechanism
from mb_dynamics.solver.freedoms import joints_in
from mb_dynamics.solver.robot import Robot

#: The attributes and children that a design writes itself. Any other is an annotation.
GENERATED = {
    "robot": ("name", "link", "joint", "loop", "mb_dynamics"),
    "link": ("name", "inertial"),
    "joint": ("name", "type", "parent", "child", "origin", "axis", "limit", "dynamics", "mimic"),
    "loop": ("name", "type", "predecessor", "successor", "axis", "axis2"),
    "mb_dynamics": ("actuators", "trust", *(tag for tag in SETTINGS if tag != "rotor")),
}


def parts_of(robot: Robot) -> Parts:
    robot.refuse_likely_mistakes()
    # Rounded geometry has been repaired here, so that the loops still close in any new frame.
    mechanism = robot.assembly.mechanism
    document = open_document(robot.urdf, {})
    _refuse_left_out_motors(robot, motor_joints(document.root))
    directory = robot.path.parent if robot.path else Path.cwd()

    def annotations_of(element: Element, tag: str) -> Annotations:
        return Annotations.of(element, directory, GENERATED[tag])

    parts = Parts(task=mechanism.task, annotations=annotations_of(document.root, "robot"))
    links, elements, loops = map(document.named, ("link", "joint", "loop"))
    for name in (mechanism.root, *links):
        contents = Annotations.of(links[name], directory, ["name"])
        parts.links[name] = Link(
            annotations=contents, is_placeholder=name == WORLD and not contents
        )
    coupled = _joints_in_couplings(document.root, mechanism)
    for joint in mechanism.joints:
        annotations = annotations_of(elements[joint.name], "joint")
        parts.add_joint(replace(_joint(joint, annotations), is_directed=joint.name in coupled))
    for loop in mechanism.loops:
        # Unlike a design, a file may give a loop the name of a joint.
        name = f"{loop.name}_loop" if loop.name in parts.joints else loop.name
        parts.add_joint(
            replace(_loop_joint(loop, annotations_of(loops[loop.name], "loop")), name=name)
        )
    parts.trusted = mechanism.trusted
    for settings in children(document.root, "mb_dynamics"):
        parts.settings_annotations = annotations_of(settings, "mb_dynamics")
    if not np.array_equal(mechanism.gravity, Mechanism("", {}, ()).gravity):
        parts.gravity = tuple(map(float, mechanism.gravity))
    _add_settings(parts, robot, elements)
    return parts


def _refuse_left_out_motors(robot: Robot, described: list[str]) -> None:
    """A design tags its actuators. That marks other joints as passive, if these determine them."""
    mechanism, freedoms = robot.mechanism, robot.freedoms
    if tagged := [m.name for m in mechanism.motors if m.shaft in mechanism.joint_index]:
        raise ValueError(
            f"a design cannot express the <motor> of {listing(tagged)}; take those tags out, and "
            "add them to the design's file"
        )
    free = joints_in(freedoms.configuration, freedoms.uncontrolled)
    if left_out := [
        motor.joint
        for motor in mechanism.unpowered
        if motor.joint in described
        and (motor.joint in free or (motor.rotor_inertia and motor.joint not in mechanism.held))
    ]:
        raise ValueError(
            f"its motors {listing(left_out)} are left out but turn, which a design cannot "
            "express; drop actuators= from load() or from its <mb_dynamics>"
        )


def _joint(joint: Joint, annotations: Annotations) -> DesignJoint:
    ends = Frame(joint.parent, Origin.of(joint.origin)), Frame(joint.child)
    if joint.kind is JointKind.FIXED:
        return DesignJoint(joint.name, LoopKind.FIXED, *ends, annotations=annotations)
    limits = {
        name: getattr(joint.limits, name) for name in ("lower", "upper", "velocity", "effort")
    }
    numbers = {name: value for name, value in limits.items() if isfinite(value)}
    numbers |= {name: value for name in ("damping", "friction") if (value := getattr(joint, name))}
    kind = LoopKind(joint.kind.value)
    return DesignJoint(joint.name, kind, *ends, (joint.axis,), numbers, annotations)


def _loop_joint(loop: Loop, annotations: Annotations) -> DesignJoint:
    parent, child = (Frame(e.link, Origin.of(e.origin)) for e in (loop.predecessor, loop.successor))
    axes = loop.axis, loop.axis2
    return DesignJoint(loop.name, loop.kind, parent, child, axes, {}, annotations, is_cut=True)


def _add_settings(parts: Parts, robot: Robot, elements: dict[str, Element]) -> None:
    for motor in robot.mechanism.actuators:
        if motor.joint in robot.mechanism.presumed:  # A tag would confirm it.
            continue
        rotor = {"gear_ratio": motor.gear_ratio, "rotor_inertia": motor.rotor_inertia}
        limits = robot.limits[motor.joint]
        given = {"min_effort": limits.min_effort, "rated_effort": limits.rated_effort}
        bound = {name: x for name, x in given.items() if x is not None and np.isfinite(x)}
        parts.settings["actuator", motor.joint] = rotor | bound
    parts.settings |= {("lock", joint): {} for joint in robot.mechanism.held}
    # Giving each joint a home keeps it in the tree, and keeps the robot in its assembly mode.
    for joint, position in zip(robot.mechanism.moving_joints, robot.home.tolist(), strict=True):
        parts.settings["home", joint.name] = {"position": round(position, 15)}
        if joint.stiffness:
            spring = {"stiffness": joint.stiffness, "position": joint.rest_position}
            parts.settings["spring", joint.name] = spring
        if terms := {a: x for a, field in FRICTION_FIELDS.items() if (x := getattr(joint, field))}:
            parts.settings["friction", joint.name] = terms
        for mimic in children(elements[joint.name], "mimic"):
            numbers = {k: float(v) for k in ("multiplier", "offset") if (v := mimic.get(k))}
            parts.settings["mimic", joint.name] = {"joint": mimic.get("joint"), **numbers}


def _joints_in_couplings(root: Element, mechanism: Mechanism) -> set[str]:
    names: set[str] = set()
    for coupling in children(root, "coupling"):
        if weighted := children(coupling, "joint"):
            names.update(joint.get("name", "") for joint in weighted)
            continue
        ends = (children(coupling, end)[0].get("link", "") for end in ("predecessor", "successor"))
        names.update(joint.name for side in mechanism.joints_between(*ends) for joint in side)
    return names
