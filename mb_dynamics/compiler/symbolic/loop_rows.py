"""The equations that close a block's loops, in metres. Most fold to nothing, or to each other."""

from collections.abc import Iterator, Sequence

import numpy as np

from mb_dynamics.compiler.structure.blocks import Block, Structure
from mb_dynamics.compiler.symbolic.expressions import Expr, Exprs, Graph
from mb_dynamics.compiler.symbolic.segments import Segment, Segments
from mb_dynamics.model.mechanism import Coupling, Loop, LoopKind
from mb_dynamics.solver.system import System


def rows_of(graph: Graph, structure: Structure, segments: Segments, block: Block) -> list[Expr]:
    system = structure.recut.home.system
    rows: list[Expr] = []
    for lanes in block.loops:
        loops = [system.mechanism.loops[lane] for lane in lanes]
        rows += _loop_rows(graph, segments, block, loops, system.size)
    for lanes in block.couplings:
        couplings = [system.mechanism.couplings[lane] for lane in lanes]
        rows.append(_coupling_row(graph, system, segments, couplings))
    return list({row.node: row for row in rows if not row.is_constant}.values())


def _loop_rows(
    graph: Graph, segments: Segments, block: Block, loops: Sequence[Loop], size: float
) -> Iterator[Expr]:
    sites = [
        segments.site([loop.predecessor for loop in loops]),
        segments.site([loop.successor for loop in loops]),
    ]
    paths = [segment.path if segment else [] for segment, _, _ in sites]
    shared = sum(a is b for a, b in zip(*paths, strict=False))
    # Seen from where the limb is mounted, its equations do not depend on how it is mounted.
    mounts = [path[shared].mount for path in paths if path[shared:] and path[shared].block is block]
    view = mounts[0].T if mounts else graph.constants([np.eye(3)], 1.0)
    (first, start), (second, end) = (
        _pose(view, path[shared:], rotation, position)
        for path, (_, rotation, position) in zip(paths, sites, strict=True)
    )
    yield from end - start
    if loops[0].kind is not LoopKind.SPHERICAL:
        yield from size * (second[:, 2] @ first[:, :2])
    if loops[0].kind is LoopKind.FIXED:
        yield size * (second[:, 1] @ first[:, 0])


def _pose(
    view: Exprs, path: list[Segment], rotation: Exprs, position: Exprs
) -> tuple[Exprs, Exprs]:
    """A frame at the end of `path`, in the axes of `view`."""
    axes, origin = view, position * 0.0
    for segment in path:
        origin = origin + axes @ segment.offset
        axes = np.array([segment.from_parent(row) for row in axes], dtype=object)
    return axes @ rotation, origin + axes @ position


def _coupling_row(
    graph: Graph, system: System, segments: Segments, couplings: Sequence[Coupling]
) -> Expr:
    weights: dict[Expr, list[float]] = {}
    for lane, coupling in enumerate(couplings):
        joints = {system.mechanism.joint_index[name]: w for name, w in coupling.weights.items()}
        norm = max(abs(weight) * system.joint_scale[joint] for joint, weight in joints.items())
        for joint, weight in joints.items():
            if segment := segments.of(joint):
                lanes = weights.setdefault(segment.travel, [0.0] * len(couplings))
                lanes[lane] += weight * system.size / norm
    return graph.sum(graph.constant(lanes) * travel for travel, lanes in weights.items())
