"""Splits a body graph into a trunk and its limbs, and chooses the cut joints of each.

The trunk is the root and the few bodies on which limbs meet. A limb is what stays connected when
the trunk is removed. Limbs of one topology are cut alike, wherever the description cuts them.
"""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from heapq import heappop, heappush

import numpy as np

from mb_dynamics.compiler.structure.body_graph import ROOT, BodyGraph, Edge, EdgeKind, connected

# A body joins the trunk if at least this many more bodies can then share SIMD lanes.
_LEAST_GAIN = 3
_COLOURING_ROUNDS = 8


@dataclass
class Piece:
    """The trunk or a limb. Tree edges point outward, and come after the edge that carries them."""

    tree: list[Edge]
    cuts: list[Edge]


def split(graph: BodyGraph, task_is_given: bool) -> list[Piece]:
    """Return the trunk, then each limb. If the task's pose is given, its body gets a free joint."""
    floating = [graph.task_body] if task_is_given and graph.task_body is not None else []
    trunk = _choose_trunk(graph, list(dict.fromkeys([ROOT, *floating])))
    colours = _colours(graph, trunk)
    inner = [edge for edge in graph.edges if set(edge.ends) <= set(trunk)]
    group = connected(len(graph.bodies), (edge.ends for edge in inner))
    for body in trunk:
        if group[body] not in (group[ROOT], *(group[other] for other in floating)):
            floating.append(body)
    free = [_free_joint(graph, body) for body in floating]
    grown = _spanning_tree([ROOT, *floating], inner, colours)
    limbs = [_spanning_tree(trunk, edges, colours) for edges in _limb_edges(graph, trunk)]
    return [Piece(free + grown.tree, grown.cuts), *limbs]


def platform_of(graph: BodyGraph) -> int | None:
    """Return the body on which several like limbs meet, if there is just one."""
    _, *platforms = _choose_trunk(graph, [ROOT])
    return platforms[0] if len(platforms) == 1 else None


def _free_joint(graph: BodyGraph, body: int) -> Edge:
    middle = np.mean([edge.point for edge in graph.incident()[body]], axis=0)
    return Edge(EdgeKind.FREE, (ROOT, body), middle)


def _choose_trunk(graph: BodyGraph, trunk: list[int]) -> list[int]:
    junctions = [body for body, edges in enumerate(graph.incident()) if len(edges) >= 3]
    while candidates := [body for body in junctions if body not in trunk]:
        shared = {body: _bodies_in_shared_lanes(graph, [*trunk, body]) for body in candidates}
        best = max(candidates, key=shared.__getitem__)
        if shared[best] < _bodies_in_shared_lanes(graph, trunk) + _LEAST_GAIN:
            break
        trunk = [*trunk, best]
    return trunk


def _bodies_in_shared_lanes(graph: BodyGraph, trunk: list[int]) -> int:
    """Count the bodies in closed limbs that repeat the topology of another."""
    colours = _colours(graph, trunk)
    shapes = Counter(
        tuple(sorted(colours[body] for body in {b for e in edges for b in e.ends} - set(trunk)))
        for edges in _limb_edges(graph, trunk)
        if sum(end in trunk for edge in edges for end in edge.ends) > 1
    )
    return sum(len(shape) * (count - 1) for shape, count in shapes.items())


def _limb_edges(graph: BodyGraph, trunk: Collection[int]) -> list[list[Edge]]:
    outside = {edge: [end for end in edge.ends if end not in trunk] for edge in graph.edges}
    by_joint = {edge.joint.name: ends for edge, ends in outside.items() if edge.joint}
    coupled = ([body for joint in joints for body in by_joint[joint]] for joints in graph.coupled)
    labels = connected(len(graph.bodies), [*outside.values(), *coupled])
    limbs: dict[int, list[Edge]] = {}
    for edge, ends in outside.items():
        if ends:
            limbs.setdefault(labels[ends[0]], []).append(edge)
    return list(limbs.values())


def _colours(graph: BodyGraph, trunk: Collection[int]) -> list[int]:
    """Label the bodies by Weisfeiler-Leman colour refinement, so that like ones get one label."""
    incident = graph.incident()
    colours = [body + 1 if body in trunk else 0 for body in range(len(incident))]
    for _ in range(_COLOURING_ROUNDS):
        neighbours = [
            sorted((*_label(edge), colours[sum(edge.ends) - body]) for edge in edges)
            for body, edges in enumerate(incident)
        ]
        colours = [c if b in trunk else hash((c, *neighbours[b])) for b, c in enumerate(colours)]
    return colours


def _label(edge: Edge) -> tuple[int, bool]:
    return int(edge.kind), not edge.keeps_position


def _spanning_tree(start: list[int], edges: list[Edge], colours: list[int]) -> Piece:
    """Grow a tree breadth first from `start`. Ball joints come last, being cheapest to cut."""
    touching: dict[int, list[int]] = {}
    for index, edge in enumerate(edges):
        for end in edge.ends:
            touching.setdefault(end, []).append(index)
    order: dict[int, int] = {}
    frontier: list[tuple[tuple[int, ...], int, int]] = []

    def visit(body: int, depth: int) -> None:
        order.setdefault(body, len(order))
        for index in touching.get(body, ()):
            edge = edges[index]
            signature = (*_label(edge), order[body], colours[sum(edge.ends) - body])
            heappush(frontier, ((edge.kind is EdgeKind.BALL, depth, *signature), index, body))

    for body in start:
        visit(body, 0)
    piece, taken = Piece([], []), set()
    while frontier:
        (_, depth, *_), index, body = heappop(frontier)
        if index not in taken:
            taken.add(index)
            edge = edges[index].starting_at(body)
            if edge.ends[1] in order:
                piece.cuts.append(edge)
            else:
                piece.tree.append(edge)
                visit(edge.ends[1], depth + 1)
    piece.cuts.sort(key=lambda cut: (order[cut.ends[0]], order[cut.ends[1]], *_label(cut)))
    return piece
