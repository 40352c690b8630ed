"""The mechanism at home as a graph of rigid bodies, which does not depend on the cut joints.

Tree joints and loop joints both become edges. All geometry is in the root's frame.
"""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace
from enum import IntEnum
from itertools import pairwise

import numpy as np

from mb_dynamics.core.arrays import Floats
from mb_dynamics.model.mechanism import Joint, JointKind, LinkFrame, Loop, LoopKind
from mb_dynamics.model.spatial import Z_AXIS, Inertia, Pose, frame_along
from mb_dynamics.solver.idle import effective_tree, idle_axes
from mb_dynamics.solver.robot import Robot
from mb_dynamics.solver.system import Configuration
from mb_dynamics.solver.tree import inertias_of

ROOT = 0
_ROUNDING = 1e-11


class EdgeKind(IntEnum):
    HINGE = 0
    SLIDER = 1
    BALL = 2
    FREE = 3


@dataclass(frozen=True, eq=False)
class Body:
    inertia: Inertia = field(default_factory=Inertia)
    #: (3, mobility) its angular velocity for each degree of freedom.
    angular_jacobian: Floats | float = 0.0
    #: (3, count) the axes of its idle rotations.
    idle_axes: Floats = field(default_factory=lambda: np.zeros((3, 0)))


@dataclass(frozen=True, eq=False)
class Edge:
    """A joint. Its second end moves along or about `axis`, relative to the first."""

    kind: EdgeKind
    ends: tuple[int, int]
    point: Floats
    axis: Floats = field(default_factory=lambda: Z_AXIS)
    #: The described joint, measured from home, if anything depends on its position or velocity.
    joint: Joint | None = None
    #: Whether it needs a position even where the loop is cut at it.
    keeps_position: bool = False

    def starting_at(self, body: int) -> "Edge":
        is_forward = self.ends[0] == body
        return self if is_forward else replace(self, ends=self.ends[::-1], axis=-self.axis)


@dataclass
class BodyGraph:
    bodies: list[Body]
    edges: list[Edge]
    task_body: int | None
    #: The joints of each coupling.
    coupled: list[Collection[str]]
    link_bodies: dict[str, int]

    def incident(self) -> list[list[Edge]]:
        edges: list[list[Edge]] = [[] for _ in self.bodies]
        for edge in self.edges:
            for end in edge.ends:
                edges[end].append(edge)
        return edges

    def join_hinges_into_balls(self, size: float) -> None:
        """Replace each massless gimbal of three hinges by one ball joint."""
        while found := next(_gimbals(self, size), None):
            hinges, ball = found
            self.edges = [edge for edge in self.edges if edge not in hinges] + [ball]

    def ball_axes(self, edge: Edge) -> list[Floats]:
        """Return the axes x, y, x, z of four hinges that make a ball joint if both x turn alike.

        Three hinges reach gimbal lock after a quarter turn, but these only when z is reversed. So z
        is the child's idle axis or, if it has none, the axis that it mostly turns about.
        """
        parent, child = (self.bodies[end] for end in edge.ends)
        angular_jacobian = np.atleast_2d(child.angular_jacobian - parent.angular_jacobian)
        if child.idle_axes.size:
            main = child.idle_axes[:, 0]
        elif np.abs(angular_jacobian).max(initial=0.0) > 1e-6:
            main = np.linalg.svd(angular_jacobian)[0][:, 0]
        else:
            main = Z_AXIS
        x_axis, y_axis, z_axis = frame_along(main).T
        return [x_axis, y_axis, x_axis, z_axis]


def connected(count: int, links: Iterable[Iterable[int]]) -> list[int]:
    """Label each of `count` items with the lowest item that the `links` connect it to."""
    labels = list(range(count))

    def lowest(item: int) -> int:
        while labels[item] != item:
            labels[item] = item = labels[labels[item]]
        return item

    for items in links:
        for first, second in pairwise(items):
            low, high = sorted((lowest(first), lowest(second)))
            labels[high] = low
    return [lowest(item) for item in range(count)]


def graph_of(robot: Robot, wanted_joints: Collection[str], has_spins: bool) -> BodyGraph:
    """Return the body graph. The `wanted_joints` keep their positions, even in a ball or a cut.

    Unless it `has_spins`, idle bodies get their effective inertias.
    """
    mechanism, home = robot.mechanism, robot.home_configuration

    def unwelded(link: str) -> int:
        # The solver has the root last.
        return (home.system.sites.of(LinkFrame(link)).body + 1) % (len(robot.joints) + 1)

    def ends_of(loop: Loop) -> tuple[int, int]:
        return unwelded(loop.predecessor.link), unwelded(loop.successor.link)

    welds = (ends_of(loop) for loop in mechanism.loops if loop.kind is LoopKind.FIXED)
    body_of = connected(len(robot.joints) + 1, welds)
    link_bodies = {link: body_of[unwelded(link)] for link in mechanism.links}
    task_body = link_bodies[mechanism.task.link] if mechanism.task else None
    coupled: list[Collection[str]] = [coupling.weights for coupling in mechanism.couplings]
    inertias = inertias_of(robot.system.tree if has_spins else effective_tree(robot.freedoms))
    graph = BodyGraph(_bodies(robot, body_of, inertias), [], task_body, coupled, link_bodies)

    named = {*wanted_joints, *mechanism.reflected_inertias}.union(*coupled)
    for joint, at_home in zip(mechanism.moving_joints, robot.home.tolist(), strict=True):
        pose = home.pose(LinkFrame(joint.child))
        kind = EdgeKind.SLIDER if joint.kind is JointKind.SLIDER else EdgeKind.HINGE
        ends = body_of[unwelded(joint.parent)], body_of[unwelded(joint.child)]
        matters = bool(joint.name in named or any(joint.friction_law) or joint.stiffness)
        kept = replace(joint, rest_position=joint.rest_position - at_home) if matters else None
        axis = pose.rotation @ joint.axis
        graph.edges.append(Edge(kind, ends, pose.position, axis, kept, matters))
    for loop in mechanism.loops:
        if steps := list(_steps_of(loop, home)):
            between = range(len(graph.bodies), len(graph.bodies) + len(steps) - 1)
            graph.bodies += [Body() for _ in between]
            first, last = (body_of[body] for body in ends_of(loop))
            chain = pairwise([first, *between, last])
            for (kind, point, axis), ends in zip(steps, chain, strict=True):
                graph.edges.append(Edge(kind, ends, point, axis))
    return graph


def _bodies(robot: Robot, body_of: list[int], inertias: list[Inertia]) -> list[Body]:
    home = robot.home_configuration
    _, angular = home.body_jacobians(list(range(len(robot.joints))), home.centers[:-1])
    bodies = [Body() for _ in body_of]
    for index, axes in enumerate(idle_axes(robot.freedoms)):
        pose = Pose(home.bodies.rotation[index], home.bodies.position[index])
        inertia = inertias[index].moved(pose)
        if (body := body_of[index + 1]) != ROOT:
            angular_jacobian = angular[index] @ home.tangents
            bodies[body] = Body(
                bodies[body].inertia + inertia, angular_jacobian, pose.rotation @ axes
            )
    return bodies


def _steps_of(loop: Loop, home: Configuration) -> Iterator[tuple[EdgeKind, Floats, Floats]]:
    """Yield the chain of simple joints that allows the same motion as a loop joint."""
    first, second = home.pose(loop.predecessor), home.pose(loop.successor)
    point, axis = second.position, first.rotation @ loop.axis
    if loop.kind is LoopKind.SPHERICAL:
        yield EdgeKind.BALL, point, axis
    if loop.kind is LoopKind.PRISMATIC:
        yield EdgeKind.SLIDER, point, axis
    if loop.kind is LoopKind.PLANAR:
        yield from ((EdgeKind.SLIDER, point, across) for across in frame_along(axis).T[:2])
    if loop.kind in (LoopKind.REVOLUTE, LoopKind.UNIVERSAL, LoopKind.PLANAR):
        yield EdgeKind.HINGE, point, axis
    if loop.kind is LoopKind.UNIVERSAL:
        yield EdgeKind.HINGE, point, second.rotation @ loop.axis2


def _gimbals(graph: BodyGraph, size: float) -> Iterator[tuple[list[Edge], Edge]]:
    incident = graph.incident()

    def is_gimbal_ring(body: int) -> bool:
        plain = [edge.kind is EdgeKind.HINGE and not edge.joint for edge in incident[body]]
        massless = graph.bodies[body].inertia.is_zero
        return body not in (ROOT, graph.task_body) and massless and plain == [True, True]

    for middle in graph.edges:
        if middle.ends[0] == middle.ends[1] or not all(map(is_gimbal_ring, middle.ends)):
            continue
        outer = [next(e for e in incident[end] if e is not middle) for end in middle.ends]
        if max(abs(edge.axis @ middle.axis) for edge in outer) > _ROUNDING:
            continue
        # A hinge that is normal to the middle one meets it at the foot of its own point.
        center = middle.point + middle.axis * ((outer[0].point - middle.point) @ middle.axis)
        distances = [np.linalg.norm(np.cross(edge.point - center, edge.axis)) for edge in outer]
        if max(distances) < _ROUNDING * size:
            first, last = (outer[i].starting_at(middle.ends[i]).ends[1] for i in range(2))
            yield [middle, *outer], Edge(EdgeKind.BALL, (first, last), center)
