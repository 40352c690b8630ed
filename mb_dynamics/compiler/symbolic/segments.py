"""The recut tree in symbols. A segment is a joint with the body it carries, in every lane."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mb_dynamics.compiler.structure.blocks import Block, Structure
from mb_dynamics.compiler.symbolic import derivatives
from mb_dynamics.compiler.symbolic.expressions import Expr, Exprs, Graph
from mb_dynamics.compiler.symbolic.set_point import SetPoint
from mb_dynamics.core.arrays import Floats
from mb_dynamics.model.mechanism import LinkFrame
from mb_dynamics.model.spatial import Z_AXIS, rotation_about


class Turn(NamedTuple):
    """A rotation about z."""

    cos: Expr
    sin: Expr

    def then(self, other: Turn) -> Turn:
        cos = self.cos * other.cos - self.sin * other.sin
        return Turn(cos, self.sin * other.cos + self.cos * other.sin)

    def undo(self, vector: Exprs) -> Exprs:
        x, y, z = vector
        return np.array([self.cos * x + self.sin * y, self.cos * y - self.sin * x, z], dtype=object)

    def apply(self, vector: Exprs) -> Exprs:
        return Turn(self.cos, -self.sin).undo(vector)


@dataclass(eq=False)
class Segment:
    """In its parent, a segment's frame lies at `offset`, rotated by `mount` and then by `turn`."""

    block: Block
    joints: tuple[int, ...]
    parent: Segment | None
    slides: bool
    #: The joint's travel from home.
    travel: Expr
    mount: Exprs
    turn: Turn
    offset: Exprs

    def constant(self, by_joint: Floats) -> Expr:
        """Select the entry of each lane's joint."""
        return self.travel.graph.constant(by_joint[list(self.joints)])

    def from_parent(self, vector: Exprs) -> Exprs:
        return self.turn.undo(self.mount.T @ vector)

    def to_parent(self, vector: Exprs) -> Exprs:
        return np.asarray(self.mount @ self.turn.apply(vector))

    @property
    def path(self) -> list[Segment]:
        """The segments from the root to this one."""
        path = [self]
        while parent := path[-1].parent:
            path.append(parent)
        return path[::-1]


class Variable(NamedTuple):
    """An unknown of Newton's method."""

    symbol: Expr
    block: Block
    home: Floats
    scale: float


class Segments:
    """All segments, parents first, as functions of the set-point and of the unknowns."""

    def __init__(self, graph: Graph, structure: Structure, set_point: SetPoint) -> None:
        self._graph, self._structure = graph, structure
        self._system = structure.recut.home.system
        self.variables = [Variable(s, structure.trunk, np.zeros(1), 1.0) for s in set_point.slacks]
        slots = [(block, joints) for block in structure.blocks for joints in block.joints]
        self._slot_of = {joint: joints for _, joints in slots for joint in joints}
        self._travels = {
            joints: self._own_travel(block, joints, set_point)
            for block, joints in slots
            if joints[0] not in structure.relations
        }
        self._by_slot: dict[tuple[int, ...], Segment] = {}
        for block, joints in slots:
            self._by_slot[joints] = self._segment(block, joints)
        self.outward = list(self._by_slot.values())

    def of(self, body: int) -> Segment | None:
        """Return the segment that has this body in one of its lanes, or None for the root."""
        return self._by_slot[self._slot_of[body]] if body in self._slot_of else None

    def rates(self, symbol_rates: Mapping[Expr, Expr]) -> dict[Segment, Expr]:
        """Return a time derivative of each travel, which is linear in the symbols, from theirs."""
        travels = [segment.travel for segment in self.outward]
        return dict(zip(self.outward, derivatives.rates(travels, symbol_rates), strict=True))

    def site(self, frames: Sequence[LinkFrame]) -> tuple[Segment | None, Exprs, Exprs]:
        """Return the segment that holds a frame in each lane, and the frame's pose in it."""
        sites = [self._system.sites.of(frame) for frame in frames]
        rotation = self._graph.constants([site.pose.rotation for site in sites], 1.0)
        position = self._graph.constants([site.pose.position for site in sites], self._system.size)
        return self.of(sites[0].body), rotation, position

    def _own_travel(self, block: Block, joints: tuple[int, ...], set_point: SetPoint) -> Expr:
        graph, recut = self._graph, self._structure.recut
        if joints[0] in recut.coordinates:
            values = [set_point.reached(recut.coordinates.index(joint)) for joint in joints]
            return graph.pack(values) - graph.constant(recut.offsets[list(joints)])
        # A hinge's unknown includes its phase, which saves an addition before the sine.
        home, scale = self._phases(joints), float(self._system.joint_scale[joints[0]])
        symbol = graph.symbol("unknown", None, [scale] * len(joints), home)
        self.variables.append(Variable(symbol, block, home, scale))
        return symbol - graph.constant(home)

    def _segment(self, block: Block, joints: tuple[int, ...]) -> Segment:
        graph, tree, lanes = self._graph, self._system.tree, list(joints)
        weights = self._weights(joints)
        travel = graph.sum(graph.constant(w) * self._travels[slot] for slot, w in weights.items())
        unturned = [rotation_about(Z_AXIS, -phase) for phase in self._phases(joints)]
        mount = graph.constants(tree.mount_rotation[lanes] @ unturned, 1.0)
        offset = graph.constants(tree.mount_position[lanes], self._system.size)
        slides = bool(tree.slides[joints[0]])
        if slides:
            turn, offset = Turn(graph.one, graph.zero), offset + mount[:, 2] * travel
        else:
            turn = self._hinge_turn(joints, weights, travel)
        parent = self.of(tree.parent[joints[0]])
        return Segment(block, joints, parent, slides, travel, mount, turn, offset)

    def _weights(self, joints: tuple[int, ...]) -> dict[tuple[int, ...], Floats]:
        """Return the weight, in each lane, with which a joint follows each independent one."""
        weights: dict[tuple[int, ...], Floats] = {}
        for lane, joint in enumerate(joints):
            for source, weight in self._structure.relations.get(joint, {joint: 1.0}).items():
                weights.setdefault(self._slot_of[source], np.zeros(len(joints)))[lane] = weight
        return weights

    def _hinge_turn(
        self, joints: tuple[int, ...], weights: dict[tuple[int, ...], Floats], travel: Expr
    ) -> Turn:
        """If a hinge is a sum or difference of others, use the angle-addition formulas."""
        graph, phases = self._graph, self._phases(joints)
        if any(
            self._system.tree.slides[slot[0]] or not np.isin(signs, (-1, 0, 1)).all()
            for slot, signs in weights.items()
        ):
            return self._turn(travel + graph.constant(phases))
        turn = Turn(graph.one, graph.zero)
        for slot, signs in weights.items():
            cos, sin = self._turn(self._travels[slot] + graph.constant(self._phases(slot)))
            used = graph.constant(np.abs(signs))
            turn = turn.then(Turn(used * cos + (1.0 - used), graph.constant(signs) * sin))
            phases = phases - signs * self._phases(slot)
        return turn.then(self._turn(graph.constant(phases)))

    def _turn(self, angle: Expr) -> Turn:
        return Turn(self._graph.apply("cos", angle), self._graph.apply("sin", angle))

    def _phases(self, joints: tuple[int, ...]) -> Floats:
        """Return the angle at home that leaves the most zeros in each lane's mount rotation."""
        tree = self._system.tree
        if tree.slides[joints[0]] or not self._weights(joints):
            return np.zeros(len(joints))
        mounts = tree.mount_rotation[list(joints)]
        tilted = np.hypot(mounts[:, 2, 0], mounts[:, 2, 1]) > 1e-6
        about_normal = np.arctan2(mounts[:, 2, 0], mounts[:, 2, 1])
        return np.where(tilted, about_normal, np.arctan2(-mounts[:, 0, 1], mounts[:, 0, 0]))
