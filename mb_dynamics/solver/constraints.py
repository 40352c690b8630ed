"""Loops and couplings as scalar constraint equations g(q) = 0, one per row.

A geometric row is d · s - target, where the direction d is fixed in a first body. The vector s is
either the offset from a point of that body to a point of a second body, or an axis of the second
body. A linear row is a weighted sum of joint positions minus its target. Linear rows come last.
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
    measured: Floats  # (geometric, 3) the point or the axis of the second body
    weights: Floats  # (linear, joints)
    target: Floats  # (rows,)
    owner: Integers  # (rows,) an index into `constraint_names`


class _Row(NamedTuple):
    """A geometric row in the loop's two frames. Without an `axis`, it constrains an offset."""

    direction: Floats
    axis: Floats | None = None
    target: float = 0.0


def constraint_names(mechanism: Mechanism) -> list[str]:
    """Return the name of each loop and coupling, worded for use in a message."""
    return [
        *(f"the loop '{loop.name}'" for loop in mechanism.loops),
        *(f"the coupling of '{coupling.name}'" for coupling in mechanism.couplings),
    ]


def build_constraints(mechanism: Mechanism, sites: Sites, oriented: bool = False) -> Constraints:
    """Build the rows. `oriented` adds those that tell aligned from opposed axes, for assembly."""
    bodies, is_offset, vectors, targets, owner = [], [], [], [], []
    for index, loop in enumerate(mechanism.loops):
        first, second = sites.of(loop.predecessor), sites.of(loop.successor)
        for direction, axis, target in _rows(loop):
            if oriented or not target:
                pose = second.pose
                measured = pose.position if axis is None else pose.rotation @ axis
                bodies.append((first.body, second.body))
                is_offset.append(axis is None)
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
    direction, anchor, measured = np.array(vectors).reshape(-1, 3, 3).swapaxes(0, 1).copy()
    offsets, groups = np.array(is_offset, dtype=np.int64), np.array(owner, dtype=np.int64)
    geometric = first_body, second_body, offsets, direction, anchor, measured
    return Constraints(*geometric, weights, np.array(targets, dtype=np.float64), groups)


def _rows(loop: Loop) -> Iterator[_Row]:
    x, y, z = frame_along(loop.axis).T
    offsets = {LoopKind.PRISMATIC: (x, y), LoopKind.PLANAR: (z,)}
    yield from map(_Row, offsets.get(loop.kind, (x, y, z)))
    if loop.kind is LoopKind.UNIVERSAL:
        yield _Row(loop.axis, loop.axis2)
    elif loop.kind is not LoopKind.SPHERICAL:
        yield from (_Row(x, z), _Row(y, z), _Row(z, z, 1.0))
    if loop.kind in (LoopKind.PRISMATIC, LoopKind.FIXED):
        yield from (_Row(x, y), _Row(y, y, 1.0))
