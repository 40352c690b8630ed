"""Tells what a Gazebo plugin does to a robot, by its name and its parameters."""

import re
from collections.abc import Container, Iterator, Sequence

import numpy as np

from mb_dynamics.core.errors import unknown_name
from mb_dynamics.description.document import Document, Element, children, tag_of, text_of
from mb_dynamics.description.sdf.joints import FrameLookup, JointAxis, SdfConnection
from mb_dynamics.description.sdf.values import vector_in
from mb_dynamics.description.unread import holds_zeros, links_named, report_unread
from mb_dynamics.model.spatial import Y_AXIS, Pose, rotation_from_rpy, unit

_FORCES = "buoyan|hydrodynamic|liftdrag|thruster|motormodel|windeffects|windplugin|lighterthanair"
_FORCES += "|aerodynamic|springplugin|jointspring|gravitycompensation"
_MOTORS = "control|applyjointforce|motor|actuator|servo|diffdrive"
_MOTOR_TAGS = ("joint_name", "jointName", "joint", "left_joint", "right_joint")
_JOINING = "close?d?(loop|chain)|loop(clos|joint)|mimic|gearbox"
#: What tells the two links of a joining plugin apart, in the tags that name them.
_ENDS = ({"parent", "child"}, {"1", "2"}, {"a", "b"}, {"first", "second"})
_HINGE_TAGS = ("joint", "parent", "child", "position", "rotation", "axis", "robotNamespace")
#: The sine of the largest angle between the hinges of a planar loop.
_PARALLEL = 1e-2


def _is_named(plugin: Element, pattern: str) -> bool:
    """Search the library's and the class's name, which is an instance's in Gazebo Classic."""
    name = plugin.get("name", "")
    names = plugin.get("filename", "").rpartition("/")[2], name if "::" in name else ""
    return any(re.search(pattern, re.sub("[^a-z]", "", each.lower())) for each in names)


def adds_force(plugin: Element) -> bool:
    is_pushing = _is_named(plugin, "applylinkwrench") and bool(children(plugin, "persistent"))
    return is_pushing or _is_named(plugin, _FORCES)


def is_weld(plugin: Element) -> bool:
    return _is_named(plugin, "detachablejoint")


def is_closing_hinge(plugin: Element) -> bool:
    return _is_named(plugin, "closed?loop") and bool(children(plugin, "child"))


def check_unknown(document: Document, plugin: Element, links: Container[str]) -> None:
    """Flag a plugin that seems to join links or joints, but is none of those that are read."""
    if is_weld(plugin) or is_closing_hinge(plugin) or children(plugin, "mimicJoint"):
        return
    naming = (tag_of(e).lower() for e in children(plugin) if links_named(e, links))
    ends = {re.sub("link|body|name|_", "", tag) for tag in naming}
    if _is_named(plugin, _JOINING) or any(pair <= ends for pair in _ENDS):
        reason = "the plugin seems to join links or joints; write a joint, a <loop> or a <mimic>"
        document.flag_mistake(plugin, "ignored", f"ignored: {reason}")


def driven_joints(plugin: Element) -> Iterator[Element]:
    """Yield the elements in which a controller names the joints that it drives."""
    if _is_named(plugin, _MOTORS) and not children(plugin, "mimicJoint"):
        yield from (e for e in children(plugin) if tag_of(e) in _MOTOR_TAGS and text_of(e))


def closing_hinge(
    document: Document, plugin: Element, frames: FrameLookup, joints: Sequence[SdfConnection]
) -> SdfConnection:
    """Read the hinge that a closed-loop plugin adds to the tree of `joints`.

    Its axis is compiled into the plugin, and users change it. A planar loop leaves only one choice.
    """
    for other in (each for each in children(plugin) if tag_of(each) not in _HINGE_TAGS):
        reason = unknown_name("element", tag_of(other), _HINGE_TAGS)
        report_unread(document, other, reason, not holds_zeros(other))
    ends = [document.child(plugin, tag) for tag in ("parent", "child")]
    parent, child = (frames.link(end, text_of(end)) for end in ends)
    position, rpy = (vector_in(document, plugin, t, np.zeros(3)) for t in ("position", "rotation"))
    frame = frames.pose(plugin, text_of(ends[1])) @ Pose(rotation_from_rpy(rpy), position)
    above = [_joints_above(link, joints) for link in (parent, child)]
    around = (each for each in joints if (each in above[0]) != (each in above[1]))
    hinges = [axis.direction for each in around if each.kind != "prismatic" for axis in each.axes]
    if (given := vector_in(document, plugin, "axis", np.zeros(3))).any():
        axis = frame.rotation @ unit(given)
    elif hinges and np.linalg.norm(np.cross(hinges, hinges[0]), axis=1).max() < _PARALLEL:
        axis = hinges[0]
    else:
        axis = frame.rotation @ Y_AXIS
        reason = (
            "the file lacks its hinge's axis, and the loop leaves it open; add <axis>x y z</axis>"
        )
        document.flag_mistake(plugin, "ignored", reason, "take it as a hinge about y")
    name = text_of(document.optional_child(plugin, "joint")) or f"{parent}-{child}"
    return SdfConnection(
        name, "revolute", parent, child, plugin, frame.position, (JointAxis(axis),)
    )


def _joints_above(link: str, joints: Sequence[SdfConnection]) -> set[SdfConnection]:
    carriers, found = {each.child: each for each in joints}, set()
    while joint := carriers.pop(link, None):
        found.add(joint)
        link = joint.parent
    return found
