"""Ball joints: found where a description spells them as three hinges, and spelt without a lock."""

from collections.abc import Iterator

import numpy as np

from mb_dynamics.compiler.structure.body_graph import ROOT, BodyGraph, Edge, EdgeKind
from mb_dynamics.core.arrays import Floats
from mb_dynamics.model.spatial import Z_AXIS, frame_along

_ROUNDING = 1e-11


def join_hinges_into_balls(graph: BodyGraph, size: float) -> None:
    """Replace each massless gimbal of three hinges by one ball."""
    while found := next(_gimbals(graph, size), None):
        hinges, ball = found
        graph.edges = [edge for edge in graph.edges if edge not in hinges] + [ball]


def ball_axes(graph: BodyGraph, edge: Edge) -> list[Floats]:
    """The axes x, y, x, z of four hinges that make a ball, if the two about x turn alike.

    Three hinges lock after a quarter turn. These lock only when z is turned upside down, so z is
    put where the child spins idly or, failing that, along the axis that it mostly turns about.
    """
    parent, child = (graph.bodies[end] for end in edge.ends)
    turning = np.atleast_2d(child.turning - parent.turning)
    if child.idle_axes.size:
        main = child.idle_axes[:, 0]
    elif np.abs(turning).max(initial=0.0) > 1e-6:
        main = np.linalg.svd(turning)[0][:, 0]
    else:
        main = Z_AXIS
    x_axis, y_axis, z_axis = frame_along(main).T
    return [x_axis, y_axis, x_axis, z_axis]


def _gimbals(graph: BodyGraph, size: float) -> Iterator[tuple[list[Edge], Edge]]:
    incident = graph.incident()

    def is_mere_carrier(body: int) -> bool:
        plain = [edge.kind is EdgeKind.HINGE and not edge.joint for edge in incident[body]]
        massless = graph.bodies[body].inertia.is_zero
        return body not in (ROOT, graph.task_body) and massless and plain == [True, True]

    for middle in graph.edges:
        if middle.ends[0] == middle.ends[1] or not all(map(is_mere_carrier, middle.ends)):
            continue
        outer = [next(e for e in incident[end] if e is not middle) for end in middle.ends]
        if max(abs(edge.axis @ middle.axis) for edge in outer) > _ROUNDING:
            continue
        # A hinge that is normal to the middle one meets it at the foot of its own point.
        center = middle.point + middle.axis * ((outer[0].point - middle.point) @ middle.axis)
        misses = [np.linalg.norm(np.cross(edge.point - center, edge.axis)) for edge in outer]
        if max(misses) < _ROUNDING * size:
            first, last = (
                edge.starting_at(end).ends[1] for edge, end in zip(outer, middle.ends, strict=True)
            )
            yield [middle, *outer], Edge(EdgeKind.BALL, (first, last), center)
