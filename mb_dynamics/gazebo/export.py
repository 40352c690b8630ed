"""A robot as a world for `gz sim`, and what is lost on the way."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from mb_dynamics.core.errors import listing
from mb_dynamics.description.document import Document, children
from mb_dynamics.description.source import open_document
from mb_dynamics.description.visuals import read_visuals
from mb_dynamics.description.writing import remove
from mb_dynamics.design.appearance import shapes_of
from mb_dynamics.gazebo.dampers import note_lost_forces
from mb_dynamics.gazebo.linkage import linkage_at, note_passed_stops
from mb_dynamics.gazebo.names import valid_topic
from mb_dynamics.gazebo.parts import SdfModel
from mb_dynamics.gazebo.sdf import Sdf, add, add_system
from mb_dynamics.gazebo.zeros import AT_ZERO, starting_configuration
from mb_dynamics.model.mechanism import Limits
from mb_dynamics.model.shapes import Shape
from mb_dynamics.simulation.stops import stops_of
from mb_dynamics.solver.robot import Robot
from mb_dynamics.solver.system import Configuration

_STEP = 0.00025
_TOPIC = "/model/{}/joint/{}/cmd_force"
_HARDWARE = "gz_ros2_control/GazeboSimSystem"


def sdf_world(robot: Robot, controllers: Path | None = None) -> tuple[str, list[str]]:
    """The world's text, and warnings. With a file of `controllers`, ros2_control drives it."""
    configuration = starting_configuration(robot)
    linkage = linkage_at(configuration)
    note_lost_forces(linkage, _STEP)
    # Gazebo brakes a joint at its velocity limit, and nothing can do that to a passive one.
    limits = {
        name: replace(own if name in robot.actuators else Limits(), lower=lower, upper=upper)
        for (name, own), (lower, upper) in zip(
            robot.limits.items(), stops_of(robot).T.tolist(), strict=True
        )
    }
    note_passed_stops(linkage, limits, configuration.system.size)
    sdf = Sdf(robot.mechanism, linkage, limits, _STEP, real_time_factor=1.0)
    _add_surroundings(sdf)
    sdf.add_shapes("visual", shapes_of(robot))
    warnings = [*_changes_to_joints(robot, configuration, linkage, sdf), *linkage.losses]

    document = replace(open_document(robot.urdf, {}), path=robot.path)
    collisions = _collisions(document)
    sdf.add_shapes("collision", {link: list(filter(None, s)) for link, s in collisions.items()})
    if unread := [link for link, shapes in collisions.items() if not all(shapes)]:
        warnings.append(f"a <collision> of {listing(unread)} cannot be read, and is left out")
    if any(len(tag) for tag in children(document.root, "gazebo")):
        warnings.append("the sensors, plugins and settings in <gazebo> tags are left out")

    add_system(sdf.model, "joint-state-publisher", "JointStatePublisher")
    if controllers:
        name = "gz_ros2_control::GazeboSimROS2ControlPlugin"
        plugin = add(sdf.model, "plugin", filename="gz_ros2_control-system", name=name)
        add(plugin, "parameters", str(controllers))
        warnings += _faults_of_hardware(document)
    else:
        for pair in linkage.pairs:
            if pair.joint and pair.name in robot.actuators:
                drive = add_system(sdf.model, "apply-joint-force", "ApplyJointForce")
                add(drive, "joint_name", sdf.names[pair])
                topic = valid_topic(_TOPIC.format(sdf.model.get("name"), sdf.names[pair]))
                if topic != _TOPIC.format(robot.name, pair.name):
                    warnings.append(f"the effort of '{pair.name}' goes to the topic {topic}")
    return sdf.text, warnings


def _add_surroundings(sdf: Sdf) -> None:
    """There is no ground, since many a robot hangs below its root."""
    add_system(sdf.world, "user-commands", "UserCommands")
    add_system(sdf.world, "scene-broadcaster", "SceneBroadcaster")
    name = "sun" if sdf.model.get("name") != "sun" else "light"
    add(add(sdf.world, "light", name=name, type="directional"), "direction", "-0.5 0.3 -0.8")


def _changes_to_joints(
    robot: Robot, configuration: Configuration, linkage: SdfModel, sdf: Sdf
) -> Iterator[str]:
    pairs = [pair for pair in linkage.pairs if pair.joint]
    is_shifted = np.abs(configuration.positions / configuration.system.joint_scale) > AT_ZERO
    shifted = [pair for pair in pairs if is_shifted[robot.mechanism.joint_index[pair.name]]]
    for pair in pairs:
        if sdf.names[pair] != pair.name:
            yield f"SDF forbids the joint name '{pair.name}'; it is '{sdf.names[pair]}' there"
    for pair in shifted:
        if pair.name in robot.actuators:
            yield (
                f"the actuator '{pair.name}' loses its zero, since the robot cannot start there: "
                f"add {pair.zero:.12g} to the position that Gazebo reports"
            )
    away = (
        np.abs((configuration.positions - robot.home) / configuration.system.joint_scale) > AT_ZERO
    )
    if homes := [
        f"{robot.joints[i]}={robot.home[i]:.6g}" for i in robot.mechanism.actuated if away[i]
    ]:
        yield (
            "Gazebo starts every joint at 0, so to keep the actuators' zeros the robot starts "
            f"there and not at home; drive it to {listing(homes)}"
        )
    if passive := [pair.name for pair in shifted if pair.name not in robot.actuators]:
        yield (
            "Gazebo counts these passive joints from where they start; a comment in each gives "
            f"the offset: {listing(passive)}"
        )


def _collisions(document: Document) -> dict[str, list[Shape | None]]:
    for link in children(document.root, "link"):
        for visual in children(link, "visual"):
            remove(visual)
    return read_visuals(document)  # which turns to the collisions where there are no visuals


def _faults_of_hardware(document: Document) -> Iterator[str]:
    """The plugin reads <ros2_control> from the topic robot_description, and not from the SDF."""
    systems = children(document.root, "ros2_control")
    plugins = (plugin for system in systems for plugin in system.iterfind("{*}hardware/{*}plugin"))
    if not any((plugin.text or "").strip() == _HARDWARE for plugin in plugins):
        yield (
            f"the description has no <ros2_control> with the hardware {_HARDWARE}; the one on "
            "robot_description needs it, as docs/gazebo.md shows"
        )
    path = "{*}joint/{*}state_interface[@name='position']/{*}param[@name='initial_value']"
    values = (value for system in systems for value in system.iterfind(path))
    if any((value.text or "").strip("+-0. \n\t") for value in values):
        yield (
            "an initial_value in <ros2_control> moves its joint alone, which tears the loops open; "
            "remove it"
        )
