"""Finds what bears on the efforts in an SDF file, but is not translated, and flags it."""

import re
from collections.abc import Container, Iterable

import numpy as np

from mb_dynamics.core.errors import unknown_name
from mb_dynamics.description.document import Document, Element, children, tag_of, text_of
from mb_dynamics.description.sdf import plugins
from mb_dynamics.description.sdf.frames import FrameGraph
from mb_dynamics.description.sdf.joints import SdfConnection
from mb_dynamics.description.sdf.values import WORLD, flag_in, pose_in
from mb_dynamics.description.unread import (
    holds_zeros,
    report_unread,
    resembles,
    seems_to_close_loop,
)
from mb_dynamics.description.writing import remove

_AXIS = ("xyz use_parent_model_frame dynamics limit mimic initial_position", "")
#: The children of each element: those that are read or checked, and those without effect.
_CHILDREN = {
    "model": (
        "pose link joint frame model static plugin mb_dynamics ros2_control drake:ball_constraint",
        "self_collide allow_auto_disable enable_wind gripper model_state",
    ),
    "link": (
        "pose inertial gravity kinematic velocity_decay",
        "visual collision sensor self_collide enable_wind must_be_base_link frame projector "
        "audio_sink audio_source battery light particle_emitter",
    ),
    "inertial": ("pose mass inertia density fluid_added_mass", "frame auto_inertia_params"),
    "inertia": ("ixx ixy ixz iyy iyz izz", ""),
    "frame": ("pose", ""),
    "joint": (
        "pose parent child axis axis2 gearbox_ratio gearbox_reference_body thread_pitch "
        "screw_thread_pitch drake:rotor_inertia drake:gear_ratio drake:mimic",
        "physics sensor frame",
    ),
    "axis": _AXIS,
    "axis2": _AXIS,
    "limit": ("lower upper effort velocity", "stiffness dissipation"),
    "dynamics": ("damping friction spring_stiffness spring_reference", ""),
}
_READ = {place: read.split() for place, (read, _) in _CHILDREN.items()}
_ALL_READ = {tag for tags in _READ.values() for tag in tags}
_PHYSICAL = re.compile(
    "mass|inertia|damp|friction|spring|stiff|bushing|tendon|mimic|origin|gravity", re.I
)
#: In these, an attribute other than the listed ones is URDF's way to give a value.
_ATTRIBUTES = {"inertial": ("auto",), "inertia": (), "frame": ("name", "attached_to")}
#: In m.
_COINCIDENT = 1e-3


def check_model(document: Document, model: Element, links: Container[str]) -> None:
    """Check for elements that are misspelt, misplaced, or of another program."""
    pending = [model]
    for parent in pending:
        place = tag_of(parent)
        if place in _ATTRIBUTES:
            document.allow_only(parent, _ATTRIBUTES[place], list(map(tag_of, children(parent))))
        _remove_repetitions(document, parent)
        for child in children(parent):
            if (tag := tag_of(child)) in _READ[place]:
                pending += [child] if tag in _READ else []
            elif tag in ("visual", "collision"):
                for misplaced in children(child, "inertial"):
                    _flag(document, misplaced, "it belongs directly under <link>")
            elif tag not in _CHILDREN[place][1].split() and child.prefix != "mb_dynamics":
                _check_unknown(document, child, place, links)


def _remove_repetitions(document: Document, parent: Element) -> None:
    """Keep the first of each value, as Gazebo does."""
    values: dict[str, list[str]] = {}
    for child in children(parent):
        tag, words = tag_of(child), text_of(child).split()
        if words and tag in _READ[tag_of(parent)] and not children(child):
            words += sorted(f"{name!s}={value!s}" for name, value in child.items())
            if (first := values.setdefault(tag, words)) != words:
                _flag(document, child, "it is given twice, with different values")
            if first is not words:
                remove(child)


def _check_unknown(document: Document, element: Element, place: str, links: Container[str]) -> None:
    tag = tag_of(element)
    # An <include> changes the elements that it lists in <experimental:params>.
    changed = map(tag_of, children(element)) if tag == "experimental:params" else ()
    is_meant = (
        not _ALL_READ.isdisjoint((tag, *changed))
        or resembles(tag, _READ[place], 0.8)
        or any(_PHYSICAL.search(tag_of(each)) for each in element.iter("*"))
    )
    matters = seems_to_close_loop(element, links) or (is_meant and not holds_zeros(element))
    if matters or not element.prefix:
        report_unread(document, element, unknown_name("element", tag, _READ[place]), matters)


def check_moving_link(document: Document, link: Element, has_gravity: bool) -> None:
    if has_gravity and not flag_in(document, link, "gravity", True):
        _flag(document, document.child(link, "gravity"), "gravity acts on every link here")
    if flag_in(document, link, "kinematic"):
        _flag(document, document.child(link, "kinematic"), "every link obeys the forces on it here")
    for path, reason in (
        ("{*}velocity_decay", "a link has no damping of its own here; damp its joints"),
        ("{*}inertial/{*}fluid_added_mass", "fluids are not modelled"),
    ):
        for element in link.iterfind(path):
            if children(element) and not holds_zeros(element):
                _flag(document, element, reason)


def check_joint(document: Document, graph: FrameGraph, connection: SdfConnection) -> None:
    joint = connection.source
    if connection.kind not in ("fixed", "gearbox"):
        _check_frames_as_ends(document, graph, connection)
    for element in joint.iterfind("{*}physics/{*}ode/{*}max_force"):
        if not holds_zeros(element):
            _flag(document, element, "ODE's joint motor is not modelled; give it as <friction>")


def _check_frames_as_ends(document: Document, graph: FrameGraph, connection: SdfConnection) -> None:
    ends = [document.child(connection.source, tag) for tag in ("parent", "child")]
    parent, child = (graph.find(end, text_of(end)) for end in ends)
    gap = np.linalg.norm(graph.pose_of(parent).position - connection.point)
    if tag_of(parent) == "frame" and gap > _COINCIDENT:
        reason = f"the joint is {gap:.3g} m from this frame: SDF puts it at its child's <pose>"
        document.warn(ends[0], reason)
    offset = graph.pose_of(graph.link_of(child)).inverse() @ graph.pose_of(child)
    if np.abs(np.c_[offset.rotation - np.eye(3), offset.position]).max() > 1e-9:
        reason = "the joint is placed from this frame, as SDF specifies; Gazebo uses its link's"
        document.warn(ends[1], reason)


def check_plugins(document: Document, graph: FrameGraph, systems: Iterable[Element]) -> None:
    links = {link.get("name", "") for link in graph.parts(graph.world, "link")} | {WORLD}
    for plugin in systems:
        plugins.check_unknown(document, plugin, links)
        if plugins.adds_force(plugin):
            _flag(document, plugin, "the plugin adds forces that are not modelled")


def check_world(document: Document, graph: FrameGraph, models: Iterable[Element]) -> None:
    """Check for a second direction of gravity: a misplaced one, or that of a saved state."""
    if tag_of(graph.world) != "world" or not children(graph.world, "gravity"):
        for parent in (document.root, graph.world, *children(graph.world, "physics")):
            for element in children(parent):
                if resembles(tag_of(element), ["gravity"], 0.8):
                    _flag(document, element, "write <gravity> directly under <world>")
    by_name = {model.get("name"): model for model in models}
    for state in graph.world.iterfind("{*}state/{*}model"):
        if (model := by_name.get(state.get("name"))) is not None:
            saved, written = pose_in(document, state)[0], graph.pose_of(model)
            if np.abs(saved.rotation[2] - written.rotation[2]).max() > 1e-3:
                _flag(document, state, "the saved state tilts the model; write that in its <pose>")


def _flag(document: Document, element: Element, reason: str) -> None:
    document.flag_mistake(element, "ignored", f"ignored: {reason}")
