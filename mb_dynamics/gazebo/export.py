"""Exports a robot as a world for `gz sim`, or refuses if it would move differently there."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from mb_dynamics.core.errors import DescriptionError, UnreachableError, listing
from mb_dynamics.description.loading import document_of
from mb_dynamics.description.mesh_paths import relocated_urdf
from mb_dynamics.description.sdf.record import add_record
from mb_dynamics.description.shapes import read_shapes
from mb_dynamics.description.writing import standalone_urdf
from mb_dynamics.design.appearance import shapes_of
from mb_dynamics.gazebo.dampers import refuse_lost_forces
from mb_dynamics.gazebo.linkage import build_model, refuse_exceeded_limits
from mb_dynamics.gazebo.model import SdfModel
from mb_dynamics.gazebo.sdf import Sdf, add, add_system, checked_step
from mb_dynamics.gazebo.tags import check_gazebo_tags, check_ros2_control
from mb_dynamics.model.mechanism import Limits
from mb_dynamics.simulation.stops import refuse_stops_of_another_mode, stops_of
from mb_dynamics.solver.coordinates import Coordinates
from mb_dynamics.solver.robot import Robot
from mb_dynamics.solver.system import Configuration, rank, singular_values

STEP = 0.00025
_TOPIC = "/model/{}/joint/{}/cmd_force"
#: A position below this counts as 0, in radians or in lengths of the longest link.
_AT_ZERO = 1e-9
#: The start keeps at least this fraction of home's distance from a singularity.
_MARGIN = 0.05


def sdf_world(
    robot: Robot, controllers: Path | None = None, step: float = STEP
) -> tuple[str, list[str]]:
    """Return the world's text and the warnings. With `controllers`, ros2_control drives it."""
    refuse_stops_of_another_mode(robot)
    configuration = _starting_configuration(robot)
    linkage = build_model(configuration)
    refuse_lost_forces(linkage, checked_step("--step", step), "--step")
    # Gazebo brakes a joint at its velocity limit. Only a motor can, so passive joints get none.
    stops = zip(robot.limits.items(), stops_of(robot).T.tolist(), strict=True)
    limits = {
        name: replace(own if name in robot.actuators else Limits(), lower=lower, upper=upper)
        for (name, own), (lower, upper) in stops
    }
    refuse_exceeded_limits(linkage, limits, configuration.system.size)
    sdf = Sdf(robot.mechanism, linkage, limits, step, real_time_factor=1.0)
    # There is no ground plane, since many robots hang below their root.
    add_system(sdf.world, "user-commands", "UserCommands")
    add_system(sdf.world, "scene-broadcaster", "SceneBroadcaster")
    name = "sun" if sdf.model.get("name") != "sun" else "light"
    add(add(sdf.world, "light", name=name, type="directional"), "direction", "-0.5 0.3 -0.8")
    sdf.add_shapes("visual", shapes_of(robot))
    offsets = _offsets(configuration, linkage)
    warnings = list(_joint_warnings(robot, configuration, offsets, linkage, sdf))

    document = document_of(robot)
    collisions = read_shapes(document, "collision")
    sdf.add_shapes("collision", {link: list(filter(None, s)) for link, s in collisions.items()})
    if unreadable := [link for link, shapes in collisions.items() if not all(shapes)]:
        warnings.append(f"a <collision> of {listing(unreadable)} cannot be read, and is left out")
    warnings += check_gazebo_tags(document, robot.mechanism)

    add_system(sdf.model, "joint-state-publisher", "JointStatePublisher")
    if controllers:
        name = "gz_ros2_control::GazeboSimROS2ControlPlugin"
        plugin = add(sdf.model, "plugin", filename="gz_ros2_control-system", name=name)
        add(plugin, "parameters", str(controllers))
        if shifted := [
            f"{name}={offsets[name]:.6g}" for name in robot.actuators if name in offsets
        ]:
            raise DescriptionError(
                f"ros2_control would read 0 where the robot must start at {listing(shifted)}; move "
                "these actuators' zeros to a regular pose within the limits"
            )
        in_loops = {pair.name for pair in linkage.joints_in_loops()}
        warnings += check_ros2_control(document, offsets, in_loops)
    else:
        for pair in linkage.pairs:
            if pair.source and pair.name in robot.actuators:
                drive = add_system(sdf.model, "apply-joint-force", "ApplyJointForce")
                add(drive, "joint_name", sdf.names[pair])
                # Gazebo's plugins sanitize a topic's name in this way.
                topic = _TOPIC.format(sdf.model.get("name"), sdf.names[pair])
                topic = re.sub("@|~|//|:=", "", topic.replace(" ", "_"))
                if topic != _TOPIC.format(robot.name, pair.name):
                    warnings.append(f"the effort of '{pair.name}' goes to the topic {topic}")
    zeros = {sdf.names[p]: p.zero for p in linkage.pairs if p.source and p.name in offsets}
    add_record(sdf.model, standalone_urdf(relocated_urdf(robot, None), robot.mechanism), zeros)
    return sdf.text, warnings


def _offsets(configuration: Configuration, linkage: SdfModel) -> dict[str, float]:
    """Return the starting position of each joint that does not start at 0."""
    system = configuration.system
    is_shifted = np.abs(configuration.positions / system.joint_scale) > _AT_ZERO
    index = system.mechanism.joint_index
    return {p.name: p.zero for p in linkage.pairs if p.source and is_shifted[index[p.name]]}


def _joint_warnings(
    robot: Robot,
    configuration: Configuration,
    offsets: Mapping[str, float],
    linkage: SdfModel,
    sdf: Sdf,
) -> Iterator[str]:
    scale = configuration.system.joint_scale
    for pair in linkage.pairs:
        if pair.source and sdf.names[pair] != pair.name:
            yield f"SDF forbids the joint name '{pair.name}'; it is '{sdf.names[pair]}' there"
    for name, offset in offsets.items():
        if name in robot.actuators:
            yield (
                f"the actuator '{name}' has an offset, since it cannot start at 0: "
                f"add {offset:.12g} to the position that Gazebo reports"
            )
    away = np.abs((configuration.positions - robot.home) / scale) > _AT_ZERO
    moved = (index for index in robot.mechanism.actuated if away[index])
    if homes := [f"{robot.joints[index]}={robot.home[index]:.6g}" for index in moved]:
        yield (
            "Gazebo starts every joint at 0, so to keep the actuators' zeros the robot starts "
            f"there and not at home; drive it to {listing(homes)}"
        )
    if passive := [name for name in offsets if name not in robot.actuators]:
        yield (
            "Gazebo counts these passive joints from where they start; a comment in each gives "
            f"the offset: {listing(passive)}"
        )


def _starting_configuration(robot: Robot) -> Configuration:
    """Return the configuration to export: home, with as many actuators as possible moved to 0.

    Gazebo starts every joint at 0, and a weld holds its links as they start. So the file must show
    a closed configuration, and only the joints that are at 0 in it keep their zero positions.
    """
    if configuration := _with_zeros(robot, robot.actuators, robot.home_configuration):
        return configuration
    configuration, kept = robot.home_configuration, list[str]()
    for actuator in robot.actuators:
        if trial := _with_zeros(robot, [*kept, actuator], configuration):
            configuration, kept = trial, [*kept, actuator]
    return configuration


def _with_zeros(robot: Robot, joints: Sequence[str], start: Configuration) -> Configuration | None:
    """Move `joints` to 0. Return None if that is unreachable, beyond a limit or near singular."""
    home = robot.home_configuration
    coordinates = Coordinates(home, joints)
    if np.abs(coordinates.at(start) / coordinates.scale).max(initial=0.0) < _AT_ZERO:
        return start
    try:
        configuration = coordinates.reach(np.zeros(len(joints)), start)
    except UnreachableError:
        return None
    lower, upper = stops_of(robot)
    tolerance = _AT_ZERO * home.system.joint_scale
    # Home itself may be slightly beyond a limit.
    lower = np.minimum(lower, robot.home) - tolerance
    upper = np.maximum(upper, robot.home) + tolerance
    driven = np.eye(len(robot.joints))[robot.mechanism.actuated]
    at_home, at_zero = (np.vstack([each.jacobian, driven]) for each in (home, configuration))
    last = rank(at_home) - 1
    is_valid = (
        np.abs(coordinates.at(configuration) / coordinates.scale).max() < _AT_ZERO
        and ((lower <= configuration.positions) & (configuration.positions <= upper)).all()
        and singular_values(at_zero)[last] > _MARGIN * singular_values(at_home)[last]
    )
    return configuration if is_valid else None
