"""Couplings, such as mimic joints, built from sliders and screws, since dartsim has none.

Two joints on one body are geared through a rack that slides on it. For each joint, a wedge turns
the rack's travel into travel along the joint's axis, and for a hinge a screw turns that into
rotation.
"""

from collections.abc import Container, Iterator
from itertools import combinations
from typing import NamedTuple

import numpy as np

from mb_dynamics.core.arrays import Floats
from mb_dynamics.core.errors import listing
from mb_dynamics.gazebo.parts import SdfJoint, SdfLink, SdfModel
from mb_dynamics.gazebo.welds import end_in_stub
from mb_dynamics.model.spatial import Inertia, Pose, frame_along, unit
from mb_dynamics.solver.system import RANK_TOLERANCE, Configuration, null_space, rank

#: Each part of a gear has this share of the inertia that it drives, and makes such an error.
_SHARE = 1e-4
#: In radians, rounded up.
_A_TURN = 6.5


class _Side(NamedTuple):
    """A joint as one of its two bodies sees it: `far` moves along `axis`."""

    column: int  # in arrays over joints
    pair: SdfJoint
    far: SdfLink
    axis: Floats


def still_joints(configuration: Configuration) -> set[str]:
    """The passive joints that couplings keep from moving: held ones, and those that mimic them."""
    mechanism = configuration.system.mechanism
    if not mechanism.couplings:
        return set()
    motions = np.linalg.norm(
        null_space(configuration.jacobian[-len(mechanism.couplings) :]), axis=1
    )
    motions[mechanism.actuated] = 1.0
    return {name for name, i in mechanism.joint_index.items() if motions[i] < RANK_TOLERANCE}


def add_couplings(linkage: SdfModel, configuration: Configuration, still: set[str]) -> None:
    """Those that the loops enforce need nothing. Those that no gears can are noted as lost."""
    mechanism, scale = configuration.system.mechanism, configuration.system.joint_scale
    if len(mechanism.couplings) == len(mechanism.held):
        return
    loops, rows = np.vsplit(configuration.jacobian, [-len(mechanism.couplings)])
    holds = np.eye(len(scale))[[mechanism.joint_index[name] for name in sorted(still)]]
    allowed, free = null_space(rows), null_space(np.vstack([loops, holds]))
    coupled = set(np.flatnonzero(rows.any(axis=0)).tolist())
    for body, sides in _neighbours(linkage, configuration, coupled):
        indices = [side.column for side in sides]
        motions = allowed[indices]
        if rank(motions) != 1 or np.abs(motions).max(axis=1).min() < RANK_TOLERANCE:
            continue
        rates = unit(motions @ motions[0])
        slip = np.array([rates[1], -rates[0]]) @ free[indices]
        if np.linalg.norm(slip) > RANK_TOLERANCE and _add_gear(
            linkage, configuration, body, sides, rates * scale[indices]
        ):
            free = free @ null_space(slip[None])
    slips = zip(mechanism.couplings, np.linalg.norm(rows @ free, axis=1), strict=True)
    if lost := [coupling.name for coupling, slip in slips if slip > 100 * RANK_TOLERANCE]:
        linkage.losses.append(
            f"Gazebo cannot enforce the coupling of {listing(lost)}. It can only gear two joints "
            "of one link, and if that link moves, one of them needs limits within a turn"
        )


def _neighbours(
    linkage: SdfModel, configuration: Configuration, coupled: Container[int]
) -> Iterator[tuple[SdfLink, tuple[_Side, _Side]]]:
    whole = {stub: body for body, stub in linkage.welds}
    sides: dict[SdfLink, list[_Side]] = {}
    for pair in linkage.pairs:
        if (
            pair.joint
            and (index := configuration.system.mechanism.joint_index[pair.name]) in coupled
        ):
            parent, child = pair.parent, whole.get(pair.child, pair.child)
            sides.setdefault(parent, []).append(_Side(index, pair, child, pair.axes[0]))
            sides.setdefault(child, []).append(_Side(index, pair, parent, -pair.axes[0]))
    for body in list(linkage.bodies):
        yield from ((body, two) for two in combinations(sides.get(body, ()), 2))


def _add_gear(
    linkage: SdfModel,
    configuration: Configuration,
    body: SdfLink,
    sides: tuple[_Side, _Side],
    rates: Floats,
) -> bool:
    """Make the joints move in the ratio of `rates`. Return whether that can be done."""
    # A rack that went on and on would come to weigh on the body that carries it.
    if body is not linkage.bodies[0] and all(_turns_far(side.pair) for side in sides):
        return False
    masses, inertias = np.array([_load_on(side, configuration) for side in sides]).T
    mass = masses.max() or linkage.bodies[0].inertia.mass
    # Per metre of the rack, so scaled that the rack feels the load as that mass.
    rates = rates * np.sqrt(mass / (inertias @ rates**2 or mass * configuration.system.size**2))

    def slide(name: str, parent: SdfLink, point: Floats, velocity: Floats) -> SdfLink:
        inertia = Inertia(_SHARE * mass / max(1.0, float(velocity @ velocity)), point)
        part = linkage.add(SdfLink(name, Pose(position=point), inertia))
        way = velocity if parent is body else velocity - along
        linkage.pairs.append(
            SdfJoint(f"{name}_joint", "prismatic", parent, part, point, (unit(way),))
        )
        return part

    first, second = sides
    along = frame_along(first.axis, second.axis)[:, 1]
    rack = slide(f"{second.pair.name}_rack", body, second.pair.point, along)
    for (_, pair, far, axis), rate in zip(sides, rates, strict=True):
        turns = pair.kind == "revolute"
        wedge = slide(f"{pair.name}_wedge", rack, pair.point, axis * (1.0 if turns else rate))
        # A slider's stub gets a hinge that never turns, so that its weld has no idle equation.
        kind, pitch = ("screw", -1 / rate) if turns else ("revolute", 0.0)
        cut = SdfJoint(f"{pair.name}_gear", kind, wedge, far, pair.point, (axis,), pitch=pitch)
        moment = wedge.inertia.mass * pitch**2
        end_in_stub(linkage, cut, wedge.inertia + Inertia(rotational=moment * np.eye(3)))
        linkage.pairs.append(cut)
    return True


def _load_on(side: _Side, configuration: Configuration) -> tuple[float, float]:
    """The mass that the joint carries in the tree, and the inertia that it feels there."""
    system, tree = configuration.system, configuration.system.tree
    carried = np.flatnonzero(system.moves[:, side.column]).tolist()
    linear, angular = (
        twists[:, :, side.column] / system.joint_scale[side.column]
        for twists in configuration.twists(carried, configuration.centers[carried])
    )
    spins = np.einsum("bji,bj->bi", configuration.bodies.rotation[carried], angular)
    inertia = np.einsum("b,bi,bi", tree.mass[carried], linear, linear)
    inertia += np.einsum("bi,bij,bj", spins, tree.inertia[carried], spins)
    return tree.mass[carried].sum(), inertia + tree.rotor_inertia[side.column]


def _turns_far(pair: SdfJoint) -> bool:
    assert pair.joint
    limits = pair.joint.limits
    return (
        pair.kind == "revolute"
        and max(limits.upper - pair.zero, pair.zero - limits.lower) > _A_TURN
    )
