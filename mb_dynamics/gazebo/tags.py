"""Checks the tags that only Gazebo reads: <gazebo>, which an export omits, and <ros2_control>."""

import re
from collections.abc import Container, Iterator, Mapping

from mb_dynamics.core.errors import DescriptionError, listing
from mb_dynamics.description.document import Document, Element, children, tag_of
from mb_dynamics.description.sdf.plugins import adds_force
from mb_dynamics.model.mechanism import Mechanism

_HARDWARE = "gz_ros2_control/GazeboSimSystem"
#: The settings that add or remove a force, and whether each is on by default.
_FORCE_SETTINGS = {"gravity": True, "turnGravityOff": False, "dampingFactor": False}


def check_gazebo_tags(document: Document, mechanism: Mechanism) -> Iterator[str]:
    """Refuse a tag that holds a force or a coupling, and yield a warning of the others."""
    coupled = {joint for coupling in mechanism.couplings for joint in coupling.weights}
    elements = [each for tag in children(document.root, "gazebo") for each in tag.iterfind(".//*")]
    for element in elements:
        if _changes_forces(element):
            raise DescriptionError(
                f"{document.location(element)} changes the forces, and the export would lose it; "
                "remove it, and add it to the exported world"
            )
        if tag_of(element) == "mimicJoint" and (element.text or "").strip() not in coupled:
            raise DescriptionError(
                f"{document.location(element)} couples two joints, and the export would lose it; "
                "give that joint a <mimic>"
            )
    if elements:
        yield "the sensors, plugins and contact settings in <gazebo> tags are left out"


def check_ros2_control(
    document: Document, offsets: Mapping[str, float], in_loops: Container[str]
) -> Iterator[str]:
    """Check <ros2_control>, which the plugin reads from robot_description and not from the SDF."""
    systems = children(document.root, "ros2_control")
    for joint in (joint for system in systems for joint in children(system, "joint")):
        name = joint.get("name", "")
        path = "{*}state_interface[@name='position']/{*}param[@name='initial_value']"
        if name in in_loops and any(map(_is_on, joint.iterfind(path))):
            raise DescriptionError(
                f"the initial_value of '{name}' in <ros2_control> would move that joint alone, "
                "which tears a loop or a gear open; remove it"
            )
    controlled = {joint.get("name") for system in systems for joint in children(system, "joint")}
    if shifted := [f"{name}={zero:.6g}" for name, zero in offsets.items() if name in controlled]:
        raise DescriptionError(
            f"ros2_control would read 0 where the robot starts at {listing(shifted)}; take these "
            "passive joints out of <ros2_control>, or move their zeros there"
        )
    plugins = (plugin for system in systems for plugin in system.iterfind("{*}hardware/{*}plugin"))
    if not any((plugin.text or "").strip() == _HARDWARE for plugin in plugins):
        yield (
            f"the description has no <ros2_control> with the hardware {_HARDWARE}; the one on "
            "robot_description needs it, as docs/gazebo.md shows"
        )


def _changes_forces(element: Element) -> bool:
    tag = tag_of(element)
    if tag == "plugin":
        return adds_force(element)
    return tag in _FORCE_SETTINGS and _is_on(element) != _FORCE_SETTINGS[tag]


def _is_on(element: Element) -> bool:
    """Return whether the value is neither false nor zero."""
    value = (element.text or element.get("value") or "").strip().lower()
    return not re.fullmatch(r"false|no|[-+0.]*(e[-+]?\d+)?", value)
