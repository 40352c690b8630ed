"""The shapes to draw a robot with: its own, or a stick-figure sketch for a link that has none."""

from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

import numpy as np

from mb_dynamics.core.arrays import Floats
from mb_dynamics.description.loading import document_of
from mb_dynamics.description.shapes import read_shapes
from mb_dynamics.model.mechanism import Joint, JointKind, LoopKind, Mechanism
from mb_dynamics.model.shapes import Box, Cylinder, Shape, Sphere
from mb_dynamics.model.spatial import frame_along, rpy_from_rotation
from mb_dynamics.solver.robot import Robot

LINK_COLOR, _FIXED_COLOR = (0.55, 0.65, 0.78, 1.0), (0.35, 0.37, 0.40, 1.0)
_JOINT_COLOR, _MOTOR_COLOR = (0.20, 0.21, 0.23, 1.0), (0.90, 0.45, 0.10, 1.0)
_ROD_COLORS = LINK_COLOR, _FIXED_COLOR
#: The radius of a sketched rod, as a fraction of the longest moving link.
_ROD_RADIUS = 0.018


class _Attachment(NamedTuple):
    """A point of a link, in its frame, where a joint attaches. A `kind` draws the joint there."""

    point: Floats
    kind: str = ""
    axis: Floats | None = None
    is_driven: bool = False


def shapes_of(robot: Robot) -> dict[str, list[Shape]]:
    """Return the shapes to draw in the frame of each link. They hold numbers, never formulas.

    A mesh has the absolute path of a file that exists. A colour is None if the file gives none.
    """
    mechanism, visuals = robot.mechanism, {}
    if robot.urdf:
        visuals = read_shapes(document_of(robot), "visual", "collision")
    body_of = _rigid_bodies(mechanism)
    drawn = {body_of[link] for link, own in visuals.items() if any(own)}
    shapes = {}
    for link, sketch in sketches_of(robot).items():
        own = visuals.get(link, [])
        # If the robot has shapes, a massless frame or the cross of a universal joint needs none.
        is_point = bool(drawn) and all(shape.color not in _ROD_COLORS for shape in sketch)
        needs_no_shape = (is_point or body_of[link] in drawn) and not mechanism.links[link].mass
        is_complete = all(own) if own else needs_no_shape
        shapes[link] = [shape for shape in own if shape] + ([] if is_complete else sketch)
    return shapes


def sketches_of(robot: Robot) -> dict[str, list[Shape]]:
    """Sketch each link as rods between its joints, with a pin, a ball or a block at each joint."""
    mechanism = robot.mechanism
    home = dict(zip(robot.joints, robot.home, strict=True))
    sites: dict[str, list[_Attachment]] = {link: [] for link in mechanism.links}
    for link, site in _sites(mechanism, home):
        sites[link].append(site)
    moving = [link for link, body in _rigid_bodies(mechanism).items() if body != mechanism.root]
    pairs = (pair for link in moving for pair in combinations(sites[link], 2))
    center_offsets = (float(np.linalg.norm(mechanism.links[link].center)) for link in moving)
    size = max(*(_distance(a.point, b.point) for a, b in pairs), *center_offsets, 0.0) or 0.3
    # The minimum keeps many short links, as in a chain, visible in a picture of the whole.
    spans = (_distance(a.point, b.point) for a, b in combinations(sites[mechanism.root], 2))
    radius = max(_ROD_RADIUS * size, min(0.004 * max(spans, default=0.0), 0.12 * size))
    sketches = {}
    for link, own in sites.items():
        color = LINK_COLOR if link in moving else _FIXED_COLOR
        markers = [_joint_marker(site, radius) for site in own if site.kind]
        sketches[link] = [*_rods(own, mechanism, link, radius, color), *markers]
    for joint in mechanism.moving_joints:
        if joint.kind is JointKind.SLIDER:
            sketches[joint.parent].append(_rail(joint, home[joint.name], size))
    return sketches


def _rigid_bodies(mechanism: Mechanism) -> dict[str, str]:
    """Map each link to the link nearest the root among those that it is rigidly fixed to."""
    moving = {link: joint.child for link, joint in mechanism.carriers.items()}
    return dict.fromkeys(mechanism.links, mechanism.root) | moving


def _sites(mechanism: Mechanism, home: dict[str, float]) -> Iterator[tuple[str, _Attachment]]:
    driven = {actuator.joint for actuator in mechanism.actuators}
    for joint in mechanism.joints:
        kind = "" if joint.kind is JointKind.FIXED else joint.kind.value
        yield joint.child, _Attachment(np.zeros(3), kind, joint.axis, joint.name in driven)
        travel = home[joint.name] if joint.kind is JointKind.SLIDER else 0.0
        yield joint.parent, _Attachment(joint.origin.apply(travel * joint.axis))
    for loop in mechanism.loops:
        first, second = loop.predecessor, loop.successor
        kind = "" if loop.kind is LoopKind.FIXED else loop.kind.value
        yield first.link, _Attachment(first.origin.position)
        yield (
            second.link,
            _Attachment(second.origin.position, kind, second.origin.rotation @ loop.axis),
        )


def _rods(
    sites: list[_Attachment],
    mechanism: Mechanism,
    link: str,
    radius: float,
    color: tuple[float, ...],
) -> Iterator[Shape]:
    points: list[Floats] = []
    for site in sites:
        if all(_distance(site.point, point) > radius for point in points):
            points.append(site.point)
    inertia = mechanism.links[link]
    if len(points) == 1 and inertia.mass and link != mechanism.root:
        # The link ends a chain, so only its centre of mass shows where it lies.
        yield Sphere(2 * radius, xyz=inertia.center, color=color)
        points.append(inertia.center)
    hub = np.mean(points, axis=0) if len(points) > 2 else points[0]
    for point in points:
        if _distance(hub, point) > radius:
            yield Cylinder.between(hub, point, radius, color=color)


def _joint_marker(site: _Attachment, radius: float) -> Shape:
    color, width = (_MOTOR_COLOR, 2.2 * radius) if site.is_driven else (_JOINT_COLOR, 1.5 * radius)
    if site.axis is None or site.kind in ("spherical", "universal"):
        return Sphere(1.2 * width, xyz=site.point, color=color)
    rpy = rpy_from_rotation(frame_along(site.axis))
    if site.kind == "revolute":
        return Cylinder(width, 2.4 * width, xyz=site.point, rpy=rpy, color=color)
    edges = (2, 2, 3) if site.kind == "prismatic" else (4, 4, 0.5)
    return Box(width * np.array(edges), xyz=site.point, rpy=rpy, color=color)


def _rail(joint: Joint, home: float, size: float) -> Shape:
    """Draw a slider's range, or a short rail if the range is so long that it means no limits."""
    lower, upper = joint.limits.lower, joint.limits.upper
    if not 0 < upper - lower < 3 * size:
        lower, upper = home - size / 4, home + size / 4
    start, end = (joint.origin.apply(travel * joint.axis) for travel in (lower, upper))
    return Cylinder.between(start, end, 0.6 * _ROD_RADIUS * size, color=_JOINT_COLOR)


def _distance(point: Floats, other: Floats) -> float:
    return float(np.linalg.norm(point - other))
