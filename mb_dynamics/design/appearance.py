"""What to draw a robot with: its own shapes, and a sketch of each link that has none."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations
from typing import NamedTuple

import numpy as np

from mb_dynamics.core.arrays import Floats
from mb_dynamics.description.source import open_document
from mb_dynamics.description.visuals import read_visuals
from mb_dynamics.model.mechanism import Joint, JointKind, LoopKind, Mechanism
from mb_dynamics.model.shapes import Box, Cylinder, Shape, Sphere
from mb_dynamics.model.spatial import frame_along, rpy_from_rotation
from mb_dynamics.solver.robot import Robot

LINK_COLOR, FIXED_COLOR = (0.55, 0.65, 0.78, 1.0), (0.35, 0.37, 0.40, 1.0)
JOINT_COLOR, MOTOR_COLOR = (0.20, 0.21, 0.23, 1.0), (0.90, 0.45, 0.10, 1.0)
_ROD_COLORS = LINK_COLOR, FIXED_COLOR
#: A sketched rod's radius, as a share of the longest link that moves.
THICKNESS = 0.018


class _Site(NamedTuple):
    """Where something meets a link, in its frame; and the joint to draw there, if any."""

    point: Floats
    kind: str = ""
    axis: Floats | None = None
    is_driven: bool = False


def shapes_of(robot: Robot) -> dict[str, list[Shape]]:
    """For every link, the shapes to draw in its frame. They hold plain numbers.

    A mesh has the absolute path of a file that exists. A colour is None if the file gives none.
    """
    mechanism, visuals = robot.mechanism, {}
    if robot.urdf:
        visuals = read_visuals(replace(open_document(robot.urdf, {}), path=robot.path))
    body_of = _bodies(mechanism)
    drawn = {body_of[link] for link, own in visuals.items() if any(own)}
    shapes = {}
    for link, sketch in sketches_of(robot).items():
        own = visuals.get(link, [])
        # Among links that have shapes, a mere frame or the cross of a joint needs none.
        is_point = bool(drawn) and all(shape.color not in _ROD_COLORS for shape in sketch)
        is_covered = (is_point or body_of[link] in drawn) and not mechanism.links[link].mass
        is_complete = all(own) if own else is_covered
        shapes[link] = [shape for shape in own if shape] + ([] if is_complete else sketch)
    return shapes


def sketches_of(robot: Robot) -> dict[str, list[Shape]]:
    """Each link as rods between its joints, with a pin, a ball or a carriage at each."""
    mechanism = robot.mechanism
    home = dict(zip(robot.joints, robot.home, strict=True))
    sites: dict[str, list[_Site]] = {link: [] for link in mechanism.links}
    for link, site in _sites(mechanism, home):
        sites[link].append(site)
    moving = [link for link, body in _bodies(mechanism).items() if body != mechanism.root]
    pairs = (pair for link in moving for pair in combinations(sites[link], 2))
    levers = (float(np.linalg.norm(mechanism.links[link].center)) for link in moving)
    size = max(*(_distance(a.point, b.point) for a, b in pairs), *levers, 0.0) or 0.3
    # Many short links, as of a chain, would be hairlines in a picture of the whole.
    spans = (_distance(a.point, b.point) for a, b in combinations(sites[mechanism.root], 2))
    radius = max(THICKNESS * size, min(0.004 * max(spans, default=0.0), 0.12 * size))
    sketches = {}
    for link, own in sites.items():
        color = LINK_COLOR if link in moving else FIXED_COLOR
        sketches[link] = [
            *_body(own, mechanism, link, radius, color),
            *(_knuckle(site, radius) for site in own if site.kind),
        ]
    for joint in mechanism.moving_joints:
        if joint.kind is JointKind.SLIDER:
            sketches[joint.parent].append(_rail(joint, home[joint.name], size))
    return sketches


def _bodies(mechanism: Mechanism) -> dict[str, str]:
    """For each link, the first of those that are fixed to it."""
    body_of = {mechanism.root: mechanism.root}
    for joint in mechanism.outward_joints:
        is_fixed = joint.kind is JointKind.FIXED
        body_of[joint.child] = body_of[joint.parent] if is_fixed else joint.child
    return body_of


def _sites(mechanism: Mechanism, home: dict[str, float]) -> Iterator[tuple[str, _Site]]:
    driven = {actuator.joint for actuator in mechanism.actuators}
    for joint in mechanism.joints:
        kind = "" if joint.kind is JointKind.FIXED else joint.kind.value
        yield joint.child, _Site(np.zeros(3), kind, joint.axis, joint.name in driven)
        travel = home[joint.name] if joint.kind is JointKind.SLIDER else 0.0
        yield joint.parent, _Site(joint.origin.apply(travel * joint.axis))
    for loop in mechanism.loops:
        first, second = loop.predecessor, loop.successor
        kind = "" if loop.kind is LoopKind.FIXED else loop.kind.value
        yield first.link, _Site(first.origin.position)
        yield second.link, _Site(second.origin.position, kind, second.origin.rotation @ loop.axis)


def _body(
    sites: list[_Site], mechanism: Mechanism, link: str, radius: float, color: tuple[float, ...]
) -> Iterator[Shape]:
    points: list[Floats] = []
    for site in sites:
        if all(_distance(site.point, point) > radius for point in points):
            points.append(site.point)
    inertia = mechanism.links[link]
    if len(points) == 1 and inertia.mass and link != mechanism.root:
        # It ends a chain, and only its mass shows where it lies.
        yield Sphere(2 * radius, xyz=inertia.center, color=color)
        points.append(inertia.center)
    hub = np.mean(points, axis=0) if len(points) > 2 else points[0]
    for point in points:
        if _distance(hub, point) > radius:
            yield Cylinder.between(hub, point, radius, color=color)


def _knuckle(site: _Site, radius: float) -> Shape:
    color, girth = (MOTOR_COLOR, 2.2 * radius) if site.is_driven else (JOINT_COLOR, 1.5 * radius)
    if site.axis is None or site.kind in ("spherical", "universal"):
        return Sphere(1.2 * girth, xyz=site.point, color=color)
    rpy = rpy_from_rotation(frame_along(site.axis))
    if site.kind == "revolute":
        return Cylinder(girth, 2.4 * girth, xyz=site.point, rpy=rpy, color=color)
    edges = (2, 2, 3) if site.kind == "prismatic" else (4, 4, 0.5)
    return Box(girth * np.array(edges), xyz=site.point, rpy=rpy, color=color)


def _rail(joint: Joint, home: float, size: float) -> Shape:
    """Over the slider's range, unless that is just a way to say that it has no limits."""
    lower, upper = joint.limits.lower, joint.limits.upper
    if not 0 < upper - lower < 3 * size:
        lower, upper = home - size / 4, home + size / 4
    start, end = (joint.origin.apply(travel * joint.axis) for travel in (lower, upper))
    return Cylinder.between(start, end, 0.6 * THICKNESS * size, color=JOINT_COLOR)


def _distance(point: Floats, other: Floats) -> float:
    return float(np.linalg.norm(point - other))
