"""Loops and couplings as scalar equations, one row each.

A geometric row measures something fixed in a second body along a `direction` fixed in a first:
either the offset from a point of the first to a point of the second, or an arrow of the second.
A linear row is a weighted sum of joint positions. Linear rows come last.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from mb_dynamics.core.arrays import Floats, Integers
from mb_dynamics.model.mechanism import Loop, LoopKind, Mechanism
from mb_dynamics.model.spatial import frame_along
from mb_dynamics.solver.tree import Sites


class Constraints(NamedTuple):
    first: Integers  # (geometric,) body
    second: Integers  # (geometric,) body
    is_offset: Integers  # (geometric,) 1 if the row is in metres
    direction: Floats  # (geometric, 3) in the first body
    anchor: Floats  # (geometric, 3) the point of the first body
    measured: Floats  # (geometric, 3) the point or the arrow of the second body
    weights: Floats  # (linear, joints)
    target: Floats  # (rows,)
    owner: Integers  # (rows,) an index into `owners`


class _Row(NamedTuple):
    """A geometric row in the loop's two frames; without an arrow, it is an offset."""

    direction: Floats
    arrow: Floats | None = None
    target: float = 0.0


def owners(mechanism: Mechanism) -> list[str]:
    """What each group of rows stands for, as a message would name it."""
    return [
        *(f"the loop '{loop.name}'" for loop in mechanism.loops),
        *(f"the coupling of '{coupling.name}'" for coupling in mechanism.couplings),
    ]


def build_constraints(mechanism: Mechanism, sites: Sites, oriented: bool = False) -> Constraints:
    """With `oriented`, further rows tell aligned axes from opposed ones, as assembly needs."""
    bodies, is_offset, vectors, targets, owner = [], [], [], [], []
    for index, loop in enumerate(mechanism.loops):
        first, second = sites.of(loop.predecessor), sites.of(loop.successor)
        for direction, arrow, target in _rows(loop):
            if oriented or not target:
                pose = second.pose
                measured = pose.position if arrow is None else pose.rotation @ arrow
                bodies.append((first.body, second.body))
                is_offset.append(arrow is None)
                vectors.append((first.pose.rotation @ direction, first.pose.position, measured))
                targets.append(target)
                owner.append(index)
    weights = np.zeros((len(mechanism.couplings), len(mechanism.moving_joints)))
    for index, coupling in enumerate(mechanism.couplings):
        for joint, weight in coupling.weights.items():
            weights[index, mechanism.joint_index[joint]] = weight
        targets.append(coupling.offset)
        owner.append(len(mechanism.loops) + index)
    first_body, second_body = np.array(bodies, dtype=np.int64).reshape(-1, 2).T.copy()
    directions, anchors, measures = np.array(vectors).reshape(-1, 3, 3).swapaxes(0, 1).copy()
    return Constraints(
        first=first_body,
        second=second_body,
        is_offset=np.array(is_offset, dtype=np.int64),
        direction=directions,
        anchor=anchors,
        measured=measures,
        weights=weights,
        target=np.array(targets, dtype=np.float64),
        owner=np.array(owner, dtype=np.int64),
    )


def _rows(loop: Loop) -> Iterator[_Row]:
    across, across2, along = frame_along(loop.axis).T
    offsets = {LoopKind.PRISMATIC: (across, across2), LoopKind.PLANAR: (along,)}
    yield from map(_Row, offsets.get(loop.kind, (across, across2, along)))
    if loop.kind is LoopKind.UNIVERSAL:
        yield _Row(loop.axis, loop.axis2)
    elif loop.kind is not LoopKind.SPHERICAL:
        yield from (_Row(across, along), _Row(across2, along), _Row(along, along, 1.0))
    if loop.kind in (LoopKind.PRISMATIC, LoopKind.FIXED):
        yield from (_Row(across, across2), _Row(across2, across2, 1.0))
