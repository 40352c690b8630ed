"""A robot's loops as pairs of points that coincide, which is how the peers can close them."""

from dataclasses import replace

import mb_dynamics as mb
from mb_dynamics.model.mechanism import LinkFrame, Loop, LoopKind
from mb_dynamics.model.spatial import Pose
from mb_dynamics.solver.system import System, rank


def connections(robot: mb.Robot) -> list[tuple[LinkFrame, LinkFrame]]:
    """A hinge gets a second point only where the robot would otherwise have more freedom."""

    def point_on(loop: Loop, distance: float) -> Loop:
        shift = Pose(position=distance * loop.axis)
        first, second = (
            LinkFrame(e.link, e.origin @ shift) for e in (loop.predecessor, loop.successor)
        )
        return replace(loop, kind=LoopKind.SPHERICAL, predecessor=first, successor=second)

    def rank_with(points: list[Loop]) -> int:
        return rank(System(replace(robot.mechanism, loops=tuple(points))).at(robot.home).jacobian)

    points = [point_on(loop, 0.0) for loop in robot.mechanism.loops]
    for loop in (loop for loop in robot.mechanism.loops if loop.kind is LoopKind.REVOLUTE):
        if rank_with(more := [*points, point_on(loop, 0.1 * robot.system.size)]) > rank_with(
            points
        ):
            points = more
    assert rank_with(points) == robot.freedoms.rank
    return [(point.predecessor, point.successor) for point in points]
