"""Finds a mechanism's limbs and independent loops from its kinematic graph.

The trunk is the root, the task link, and any other body on which driven limbs meet. A limb is a
connected component of the graph without the trunk. Tree joints and cut joints are treated alike.
"""

from collections import Counter
from collections.abc import Collection, Iterable
from typing import NamedTuple, TypeAlias

from mb_dynamics.compiler.structure.body_graph import connected
from mb_dynamics.model.mechanism import LinkFrame, Loop, LoopKind, Mechanism
from mb_dynamics.solver.tree import Sites

#: A sequence of (pair, sign). The sign is 1 from the pair's first end to its second, else -1.
Path: TypeAlias = list[tuple[int, int]]


class Pair(NamedTuple):
    """A kinematic pair: a joint between two bodies. Tree joints come first, in their order."""

    name: str
    ends: tuple[int, int]
    cut: Loop | None = None


class Circuit(NamedTuple):
    """A closed path, named after the pair that closes it."""

    name: str
    path: Path
    #: The limb that contains it, or None if it passes through several.
    limb: str | None


class Topology:
    """The kinematic graph. Bodies have the solver's numbers; welded bodies share the lowest."""

    def __init__(self, mechanism: Mechanism) -> None:
        self._sites = Sites(mechanism)
        self._count = len(mechanism.moving_joints) + 1
        welds = [loop for loop in mechanism.loops if loop.kind is LoopKind.FIXED]
        welded = ([self._sites.of(end).body for end in (w.predecessor, w.successor)] for w in welds)
        self._welded = connected(self._count, welded)
        self.pairs = [
            Pair(joint.name, (self.body(joint.parent), self.body(joint.child)))
            for joint in mechanism.moving_joints
        ]
        for loop in mechanism.loops:
            if loop.kind is not LoopKind.FIXED:
                ends = self.body(loop.predecessor.link), self.body(loop.successor.link)
                self.pairs.append(Pair(loop.name, ends, loop))
        self.root = self.body(mechanism.root)
        self.task = self.body(mechanism.task.link) if mechanism.task else self.root
        self._degrees = Counter(end for pair in self.pairs for end in pair.ends)
        self.trunk = self._find_trunk(mechanism.actuated)
        with_mass = {self.body(link) for link, inertia in mechanism.links.items() if inertia.mass}
        #: Massless bodies between two joints, as in a ball joint that is modelled as three hinges.
        self.connectors = {body for body, count in self._degrees.items() if count == 2}
        self.connectors -= with_mass | self.trunk
        shafts = {motor.shaft for motor in mechanism.motors}
        #: The pairs of each limb. A limb is named after its first actuator, or else its first
        #: joint.
        self.limbs = {
            self.pairs[next((j for j in mechanism.actuated if j in pairs), pairs[0])].name: pairs
            for pairs in self._split(self.trunk)
            if self.pairs[pairs[0]].name not in shafts
        }

        #: A set of independent loops, with those inside limbs first.
        self.circuits: list[Circuit] = []
        chains = [self._span(pairs, name) for name, pairs in self.limbs.items()]
        spanning = self._span(sorted(pair for chain in chains for pair in chain), None)
        self.path_to_task = self._path(spanning, self.root, self.task) or []

    def body(self, link: str) -> int:
        return self._welded[self._sites.of(LinkFrame(link)).body]

    def _find_trunk(self, actuated: list[int]) -> set[int]:
        def driven_limbs(trunk: Collection[int]) -> int:
            return sum(not set(pairs).isdisjoint(actuated) for pairs in self._split(trunk))

        trunk, degrees = {self.root, self.task}, self._degrees
        while junctions := [body for body in degrees if degrees[body] >= 3 and body not in trunk]:
            best = max(junctions, key=lambda body: driven_limbs({*trunk, body}))
            if driven_limbs({*trunk, best}) <= driven_limbs(trunk):
                break
            trunk.add(best)
        return trunk

    def _split(self, trunk: Collection[int]) -> list[list[int]]:
        outside = [[end for end in pair.ends if end not in trunk] for pair in self.pairs]
        labels = connected(self._count, outside)
        limbs: dict[int, list[int]] = {}
        for pair, ends in enumerate(outside):
            limbs.setdefault(labels[ends[0]] if ends else -1 - pair, []).append(pair)
        return list(limbs.values())

    def _span(self, pairs: Iterable[int], limb: str | None) -> list[int]:
        """Return a spanning forest of `pairs`, and add a circuit for each pair that it omits."""
        spanning: list[int] = []
        for pair in pairs:
            name, (first, second), _ = self.pairs[pair]
            if (back := self._path(spanning, second, first)) is None:
                spanning.append(pair)
            else:
                self.circuits.append(Circuit(name, [(pair, 1), *back], limb))
        return spanning

    def _path(self, forest: list[int], start: int, goal: int) -> Path | None:
        steps: dict[int, list[tuple[int, int, int]]] = {}
        for pair in forest:
            first, second = self.pairs[pair].ends
            steps.setdefault(first, []).append((second, pair, 1))
            steps.setdefault(second, []).append((first, pair, -1))
        paths: dict[int, Path] = {start: []}
        reached = [start]
        for body in reached:
            for other, pair, sign in steps.get(body, ()):
                if other not in paths:
                    paths[other] = [*paths[body], (pair, sign)]
                    reached.append(other)
        return paths.get(goal)
