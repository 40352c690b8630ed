"""The mechanism at home as rigid bodies and the edges between them, with no trace of the cuts.

Tree joints and loops become edges alike. All geometry is in the root's frame.
"""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace
from enum import IntEnum
from itertools import pairwise

import numpy as np

from mb_dynamics.core.arrays import Floats
from mb_dynamics.model.mechanism import Joint, JointKind, LinkFrame, Loop, LoopKind
from mb_dynamics.model.spatial import Z_AXIS, Inertia, Pose, frame_along
from mb_dynamics.solver.idle import idle_axes, without_idle_inertia
from mb_dynamics.solver.robot import Robot
from mb_dynamics.solver.system import Configuration

ROOT = 0


class EdgeKind(IntEnum):
    HINGE = 0
    SLIDER = 1
    BALL = 2
    FREE = 3


@dataclass(frozen=True, eq=False)
class Body:
    inertia: Inertia = field(default_factory=Inertia)
    #: (3, mobility) its angular velocity in each freedom.
    turning: Floats | float = 0.0
    #: (3, count) the axes of its idle spins.
    idle_axes: Floats = field(default_factory=lambda: np.zeros((3, 0)))


@dataclass(frozen=True, eq=False)
class Edge:
    """The second end moves along or about `axis`, relative to the first."""

    kind: EdgeKind
    ends: tuple[int, int]
    point: Floats
    axis: Floats = field(default_factory=lambda: Z_AXIS)
    #: The description's joint, counted from home, if anything depends on its position or rate.
    joint: Joint | None = None
    #: Whether it needs a position even where the loop is cut at it.
    keeps_position: bool = False

    def starting_at(self, body: int) -> "Edge":
        return (
            self if self.ends[0] == body else replace(self, ends=self.ends[::-1], axis=-self.axis)
        )


@dataclass
class BodyGraph:
    bodies: list[Body]
    edges: list[Edge]
    task_body: int | None
    #: The joints of each coupling.
    coupled: list[Collection[str]]

    def incident(self) -> list[list[Edge]]:
        edges: list[list[Edge]] = [[] for _ in self.bodies]
        for edge in self.edges:
            for end in edge.ends:
                edges[end].append(edge)
        return edges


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


def build_body_graph(robot: Robot, wanted_joints: Collection[str]) -> BodyGraph:
    mechanism, home = robot.mechanism, robot.home_configuration

    def unwelded(link: str) -> int:
        # The solver has the root last.
        return (home.system.sites.of(LinkFrame(link)).body + 1) % (len(robot.joints) + 1)

    welds = (loop for loop in mechanism.loops if loop.kind is LoopKind.FIXED)
    body_of = connected(
        len(robot.joints) + 1,
        ((unwelded(weld.predecessor.link), unwelded(weld.successor.link)) for weld in welds),
    )
    task_body = body_of[unwelded(mechanism.task.link)] if mechanism.task else None
    graph = BodyGraph(
        _bodies(robot, body_of), [], task_body, [c.weights for c in mechanism.couplings]
    )

    named = {*wanted_joints, *mechanism.reflected_inertias}.union(*graph.coupled)
    for joint, at_home in zip(mechanism.moving_joints, robot.home.tolist(), strict=True):
        pose = home.pose(LinkFrame(joint.child))
        kind = EdgeKind.SLIDER if joint.kind is JointKind.SLIDER else EdgeKind.HINGE
        ends = body_of[unwelded(joint.parent)], body_of[unwelded(joint.child)]
        matters = bool(joint.name in named or joint.damping or joint.friction or joint.stiffness)
        from_home = replace(joint, rest_position=joint.rest_position - at_home)
        axis = pose.rotation @ joint.axis
        graph.edges.append(
            Edge(kind, ends, pose.position, axis, from_home if matters else None, matters)
        )
    for loop in mechanism.loops:
        if steps := list(_steps_of(loop, home)):
            between = range(len(graph.bodies), len(graph.bodies) + len(steps) - 1)
            graph.bodies += [Body() for _ in between]
            first, last = (
                body_of[unwelded(end.link)] for end in (loop.predecessor, loop.successor)
            )
            for (kind, point, axis), ends in zip(
                steps, pairwise([first, *between, last]), strict=True
            ):
                graph.edges.append(Edge(kind, ends, point, axis))
    return graph


def _bodies(robot: Robot, body_of: list[int]) -> list[Body]:
    home, tree = robot.home_configuration, robot.system.tree
    _, angular = home.body_jacobians(list(range(len(robot.joints))), home.centers[:-1])
    bodies = [Body() for _ in body_of]
    for index, axes in enumerate(idle_axes(robot.freedoms)):
        pose = Pose(home.bodies.rotation[index], home.bodies.position[index])
        inertia = Inertia(tree.mass[index], tree.center[index], tree.inertia[index]).moved(pose)
        if (body := body_of[index + 1]) != ROOT:
            turning = angular[index] @ home.tangents
            bodies[body] = Body(bodies[body].inertia + inertia, turning, pose.rotation @ axes)
    return [
        replace(body, inertia=without_idle_inertia(body.inertia, body.idle_axes)) for body in bodies
    ]


def _steps_of(loop: Loop, home: Configuration) -> Iterator[tuple[EdgeKind, Floats, Floats]]:
    """The chain of simple joints that moves as the loop does."""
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
