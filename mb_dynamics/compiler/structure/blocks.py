"""Groups limbs that have the same equations into blocks, in which each limb is a SIMD lane."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import NamedTuple

from mb_dynamics.compiler.structure.recut import TRUNK, Recut, recut
from mb_dynamics.compiler.structure.relations import (
    Relations,
    find_relations,
    sample_configurations,
)
from mb_dynamics.model.mechanism import LinkFrame
from mb_dynamics.solver.coordinates import Coordinates
from mb_dynamics.solver.robot import Robot

# As many doubles as the widest registers hold. Narrower CPUs split a block, to the same result.
_MOST_LANES = 8


@dataclass(frozen=True, eq=False)
class Block:
    """The trunk, or limbs of one topology. Each entry lists its counterpart in every lane."""

    joints: list[tuple[int, ...]]
    loops: list[tuple[int, ...]]
    couplings: list[tuple[int, ...]]
    lanes: int


@dataclass(frozen=True, eq=False)
class Structure:
    recut: Recut
    relations: Relations
    trunk: Block
    limbs: list[Block]

    @property
    def blocks(self) -> list[Block]:
        return [self.trunk, *self.limbs]


class _Members(NamedTuple):
    joints: list[int]
    loops: list[int]
    couplings: list[int]


def find_structure(robot: Robot, coordinates: Coordinates, keep_joints: bool) -> Structure:
    """Recut the robot and group its limbs. `keep_joints` keeps all the described joints."""
    cut = recut(robot, coordinates, keep_joints)
    relations = find_relations(sample_configurations(cut.home), cut.joint_pieces, cut.coordinates)
    trunk, *limbs = _pieces(cut)
    alike: dict[Hashable, list[_Members]] = {}
    for limb in limbs:
        alike.setdefault(_shape(cut, relations, limb), []).append(limb)
    blocks = [
        _block(group[first : first + _MOST_LANES])
        for group in alike.values()
        for first in range(0, len(group), _MOST_LANES)
    ]
    return Structure(cut, relations, _block([trunk]), blocks)


def _pieces(cut: Recut) -> list[_Members]:
    mechanism = cut.home.system.mechanism
    pieces = [_Members([], [], []) for _ in range(max(cut.joint_pieces, default=TRUNK) + 1)]
    for joint, piece in enumerate(cut.joint_pieces):
        pieces[piece].joints.append(joint)
    for loop, piece in enumerate(cut.loop_pieces):
        pieces[piece].loops.append(loop)
    for index, coupling in enumerate(mechanism.couplings):
        piece = max(cut.joint_pieces[mechanism.joint_index[name]] for name in coupling.weights)
        pieces[piece].couplings.append(index)
    return pieces


def _block(pieces: list[_Members]) -> Block:
    joints, loops, couplings = (list(zip(*part, strict=True)) for part in zip(*pieces, strict=True))
    return Block(joints, loops, couplings, len(pieces))


def _shape(cut: Recut, relations: Relations, limb: _Members) -> Hashable:
    """Return what two limbs must share to be traced as one. Their dimensions may differ."""
    system = cut.home.system
    mechanism, tree = system.mechanism, system.tree
    slots = {joint: -1 - slot for slot, joint in enumerate(limb.joints)}

    def place(frame: LinkFrame) -> int:
        body = system.sites.of(frame).body
        return slots.get(body, body)

    roles = relations, cut.coordinates, mechanism.actuated
    joints = tuple(
        (slots.get(tree.parent[j], tree.parent[j]), tree.slides[j], *(j in role for role in roles))
        for j in limb.joints
    )
    own_loops = (mechanism.loops[index] for index in limb.loops)
    loops = tuple((loop.kind, place(loop.predecessor), place(loop.successor)) for loop in own_loops)
    return joints, loops, len(limb.couplings), cut.task and min(place(cut.task), 0)
