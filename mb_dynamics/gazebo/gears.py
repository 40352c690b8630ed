"""Builds couplings and rotors from sliders and screws, since Gazebo's dartsim has neither.

Two joints on one body are geared through a rack that slides on it. For each joint, a wedge turns
the rack's travel into travel along the joint's axis. For a hinge, a screw turns that into rotation.
"""

from collections.abc import Container, Iterator, Mapping
from itertools import combinations
from typing import NamedTuple

import numpy as np

from mb_dynamics.core.arrays import Floats
from mb_dynamics.core.errors import DescriptionError, listing
from mb_dynamics.gazebo.model import SdfJoint, SdfLink, SdfModel, end_in_stub
from mb_dynamics.model.spatial import Inertia, Pose, frame_along, unit
from mb_dynamics.solver.system import RANK_TOLERANCE, Configuration, null_space, rank

#: A gear's parts have this fraction of the inertia that they drive, and a rotor is geared up by its
#: inverse. Both cause relative errors of this order.
_GEAR_FRACTION = 1e-4
#: One turn in radians, rounded up.
_FULL_TURN = 6.5


class _Side(NamedTuple):
    """A joint as seen from one of its bodies: `other` moves along or about `axis`."""

    column: int  # The joint's index in the mechanism.
    pair: SdfJoint
    other: SdfLink
    axis: Floats


def locked_joints(configuration: Configuration) -> set[str]:
    """Return the passive joints that couplings lock: the held ones and those that mimic them."""
    mechanism = configuration.system.mechanism
    if not mechanism.couplings:
        return set()
    rows = configuration.jacobian[-len(mechanism.couplings) :]
    motions = np.linalg.norm(null_space(rows), axis=1)
    motions[mechanism.actuated] = 1.0
    return {name for name, i in mechanism.joint_index.items() if motions[i] < RANK_TOLERANCE}


def add_couplings(linkage: SdfModel, configuration: Configuration, locked: set[str]) -> None:
    """Add a gear for each coupling that the loops do not enforce, and refuse if that fails."""
    mechanism, scale = configuration.system.mechanism, configuration.system.joint_scale
    if len(mechanism.couplings) == len(mechanism.held):
        return
    loops, rows = np.vsplit(configuration.jacobian, [-len(mechanism.couplings)])
    locks = np.eye(len(scale))[[mechanism.joint_index[name] for name in sorted(locked)]]
    allowed, free = null_space(rows), null_space(np.vstack([loops, locks]))
    coupled = set(np.flatnonzero(rows.any(axis=0)).tolist())
    for body, sides in _joints_on_one_body(linkage, configuration, coupled):
        indices = [side.column for side in sides]
        motions = allowed[indices]
        if rank(motions) != 1 or np.abs(motions).max(axis=1).min() < RANK_TOLERANCE:
            continue
        rates = unit(motions @ motions[0])
        slip = np.array([rates[1], -rates[0]]) @ free[indices]
        is_needed, ratio = np.linalg.norm(slip) > RANK_TOLERANCE, rates * scale[indices]
        if is_needed and _add_gear(linkage, configuration, body, sides, ratio):
            free = free @ null_space(slip[None])
    slips = zip(mechanism.couplings, np.linalg.norm(rows @ free, axis=1), strict=True)
    if lost := [coupling.name for coupling, slip in slips if slip > 100 * RANK_TOLERANCE]:
        raise DescriptionError(
            f"Gazebo cannot enforce the coupling of {listing(lost)}. It can only gear two joints "
            "of one link, and if that link moves, one of them needs limits within a turn. "
            "Describe it so, or by a <loop>, or use the builtin simulator"
        )


def _joints_on_one_body(
    linkage: SdfModel, configuration: Configuration, coupled: Container[int]
) -> Iterator[tuple[SdfLink, tuple[_Side, _Side]]]:
    body_of_stub = {stub: body for body, stub in linkage.welds}
    sides: dict[SdfLink, list[_Side]] = {}
    joint_index = configuration.system.mechanism.joint_index
    for pair in linkage.pairs:
        if pair.source and (index := joint_index[pair.name]) in coupled:
            parent, child = pair.parent, body_of_stub.get(pair.child, pair.child)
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
    # A rack with unbounded travel would add ever more inertia to the moving body that carries it.
    if body is not linkage.bodies[0] and all(_exceeds_one_turn(side.pair) for side in sides):
        return False
    masses, inertias = np.array([_subtree_inertia(side, configuration) for side in sides]).T
    mass = masses.max() or linkage.bodies[0].inertia.mass
    # Scale the rates, per metre of the rack, so that the load reflected to the rack is `mass`.
    rates = rates * np.sqrt(mass / (inertias @ rates**2 or mass * configuration.system.size**2))

    def add_slider(name: str, parent: SdfLink, point: Floats, velocity: Floats) -> SdfLink:
        inertia = Inertia(_GEAR_FRACTION * mass / max(1.0, float(velocity @ velocity)), point)
        part = linkage.add(SdfLink(name, Pose(position=point), inertia))
        direction = unit(velocity if parent is body else velocity - rack_axis)
        joint = SdfJoint(f"{name}_joint", "prismatic", parent, part, point, (direction,))
        linkage.pairs.append(joint)
        return part

    first, second = sides
    rack_axis = frame_along(first.axis, second.axis)[:, 1]
    rack = add_slider(f"{second.pair.name}_rack", body, second.pair.point, rack_axis)
    for (_, pair, other, axis), rate in zip(sides, rates, strict=True):
        is_hinge = pair.kind == "revolute"
        velocity = axis * (1.0 if is_hinge else rate)
        wedge = add_slider(f"{pair.name}_wedge", rack, pair.point, velocity)
        # A slider's stub gets a hinge that never turns, so that its weld is not singular.
        kind, pitch = ("screw", -1 / rate) if is_hinge else ("revolute", 0.0)
        cut = SdfJoint(f"{pair.name}_gear", kind, wedge, other, pair.point, (axis,), pitch=pitch)
        moment = wedge.inertia.mass * pitch**2
        end_in_stub(linkage, cut, wedge.inertia + Inertia(rotational=moment * np.eye(3)))
        linkage.pairs.append(cut)
    return True


def _subtree_inertia(side: _Side, configuration: Configuration) -> tuple[float, float]:
    """Return the mass of the subtree that the joint carries, and its inertia at the joint."""
    system, tree = configuration.system, configuration.system.tree
    carried = np.flatnonzero(system.supports[:, side.column]).tolist()
    linear, angular = (
        twists[:, :, side.column] / system.joint_scale[side.column]
        for twists in configuration.body_jacobians(carried, configuration.centers[carried])
    )
    in_body_axes = np.einsum("bji,bj->bi", configuration.bodies.rotation[carried], angular)
    inertia = np.einsum("b,bi,bi", tree.mass[carried], linear, linear)
    inertia += np.einsum("bi,bij,bj", in_body_axes, tree.inertia[carried], in_body_axes)
    return tree.mass[carried].sum(), inertia + tree.rotor_inertia[side.column]


def _exceeds_one_turn(pair: SdfJoint) -> bool:
    assert pair.source
    travel = max(pair.source.limits.upper - pair.zero, pair.zero - pair.source.limits.lower)
    return pair.kind == "revolute" and travel > _FULL_TURN


def add_rotors(linkage: SdfModel, inertias: Mapping[str, float], size: float, mass: float) -> None:
    """Add rotors with these reflected `inertias`, by joint name. `mass` is a negligible mass.

    SDF has no element for them. A hinge on the root turns its link about a fixed axis, so the link
    can take the inertia. Elsewhere it would affect other motions too, so the rotor gets a link.
    """
    root = linkage.bodies[0]
    grounded = {root, *(stub for body, stub in linkage.welds if body is root)}
    for pair in list(linkage.pairs):
        if not (pair.source and (inertia := inertias.get(pair.source.name))):
            continue
        if pair.kind == "revolute" and grounded & {pair.parent, pair.child}:
            link = pair.child if pair.parent in grounded else pair.parent
            link.inertia += Inertia(rotational=inertia * np.eye(3))
        else:
            _add_rotor(linkage, pair, inertia, size, mass)


def _add_rotor(linkage: SdfModel, pair: SdfJoint, inertia: float, size: float, mass: float) -> None:
    def sphere(moment: float) -> Inertia:
        return Inertia(mass, pair.point, moment * np.eye(3))

    def add_joint(part: str, kind: str, parent: SdfLink, child: SdfLink, pitch: float) -> SdfJoint:
        name = f"{pair.name}_{part}"
        joint = SdfJoint(name, kind, parent, child, pair.point, pair.axes, pitch=pitch)
        linkage.pairs.append(joint)
        return joint

    def add_link(part: str, kind: str, parent: SdfLink, moment: float, pitch: float = 0) -> SdfLink:
        child = SdfLink(f"{pair.name}_{part}", Pose(position=pair.point), sphere(moment))
        add_joint(f"{part}_joint", kind, parent, child, pitch)
        return linkage.add(child)

    if pair.kind == "prismatic":
        pitch = _GEAR_FRACTION * size
        rotor = add_link("rotor", "revolute", pair.parent, inertia * pitch**2)
        screw = add_joint("screw", "screw", rotor, pair.child, pitch)
        end_in_stub(linkage, screw, sphere(inertia * pitch**2))
        return
    # A screw on the hinge moves a nut. A guide keeps the nut from turning, so it turns the rotor.
    pitch, small = 0.01 * size, inertia * _GEAR_FRACTION
    rotor = add_link("rotor", "revolute", pair.parent, inertia * _GEAR_FRACTION**2)
    nut = add_link("nut", "screw", rotor, small, pitch * _GEAR_FRACTION)
    end_in_stub(linkage, add_joint("screw", "screw", nut, pair.child, pitch), sphere(small))
    end_in_stub(linkage, add_joint("guide", "prismatic", nut, pair.parent, 0.0), sphere(small))
