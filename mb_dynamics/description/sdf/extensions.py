"""Translates what other programs add to an SDF model: motors, settings and Drake's tags."""

from collections.abc import Sequence
from copy import deepcopy

from mb_dynamics.core.errors import unknown_name
from mb_dynamics.description.document import Document, Element, children, text_of
from mb_dynamics.description.sdf.frames import FrameGraph
from mb_dynamics.description.sdf.plugins import driven_joints
from mb_dynamics.description.sdf.values import number_in
from mb_dynamics.description.writing import add, add_loop, settings_of
from mb_dynamics.model.mechanism import LinkFrame, Loop, LoopKind
from mb_dynamics.model.spatial import Pose

_BALL = "drake:ball_constraint"
_INTERFACE = "hardware_interface/EffortJointInterface"


def copy_settings(document: Document, graph: FrameGraph, model: Element) -> None:
    """Copy <mb_dynamics> and <ros2_control>, whose names are those of the translated robot."""
    for tag in ("mb_dynamics", "ros2_control"):
        for element in graph.parts(model, tag):
            if element.getparent() is graph.main:
                document.root.append(deepcopy(element))
            else:
                reason = "ignored: it is read only in the top model, if no other model can move"
                document.flag_mistake(element, "ignored", reason)


def add_motors(document: Document, graph: FrameGraph, plugins: Sequence[Element]) -> None:
    """Give a <transmission> to each joint that a plugin drives, so that a surplus is questioned."""
    joints, driven = document.named("joint"), {}
    for element in (each for plugin in plugins for each in driven_joints(plugin)):
        if (name := graph.joint(element, text_of(element))) in joints:
            driven[name] = element
        else:
            document.warn(element, f"ignored: {unknown_name('joint', name, joints)}")
    for name, element in driven.items():
        transmission = add(document.root, "transmission", element, name=f"{name}_transmission")
        add(transmission, "type").text = "transmission_interface/SimpleTransmission"
        add(add(transmission, "joint", name=name), "hardwareInterface").text = _INTERFACE
        add(transmission, "actuator", name=f"{name}_motor")


def add_drake_rotor(document: Document, graph: FrameGraph, joint: Element) -> None:
    if children(joint, "drake:rotor_inertia") or children(joint, "drake:gear_ratio"):
        numbers = {
            name: repr(number_in(document, joint, f"drake:{name}", default))
            for name, default in (("gear_ratio", 1.0), ("rotor_inertia", 0.0))
        }
        add(settings_of(document.root), "actuator", joint, joint=graph.name_of(joint), **numbers)


def add_drake_loops(document: Document, graph: FrameGraph, elements: Sequence[Element]) -> None:
    for number, element in enumerate(elements, 1):
        ends = []
        for body, point in (("body_A", "p_AP"), ("body_B", "p_BQ")):
            name = document.child(element, f"{_BALL}_{body}")
            position = document.numbers(document.child(element, f"{_BALL}_{point}"), "", 3)
            ends.append(LinkFrame(graph.link(name, text_of(name)), Pose(position=position)))
        add_loop(document, Loop(f"ball{number}", LoopKind.SPHERICAL, ends[0], ends[1]), element)
