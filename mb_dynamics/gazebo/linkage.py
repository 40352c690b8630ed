"""Converts a mechanism to a tree with welds, the only form whose loops Gazebo closes."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import pairwise

import numpy as np

from mb_dynamics.compiler.structure.body_graph import connected
from mb_dynamics.core.errors import DescriptionError, listing
from mb_dynamics.gazebo.gears import add_couplings, add_rotors, locked_joints
from mb_dynamics.gazebo.model import SdfJoint, SdfLink, SdfModel, close_loop
from mb_dynamics.model.mechanism import JointKind, Limits, LinkFrame, Loop, LoopKind
from mb_dynamics.model.spatial import Inertia, Pose, frame_along
from mb_dynamics.solver.system import Configuration

#: Gazebo divides by inertias, so a massless body gets this fraction of the greatest mass.
_MIN_MASS = 1e-9
#: A weld between light links is soft, so no body below this fraction of that mass is split.
_MIN_SPLIT_MASS = 1e-3
#: For the same reason, a point mass that is split gets this fraction of m · size² as its inertia.
_MIN_SPLIT_INERTIA = 1e-5
#: Rounding to three digits can call for raising two moments by this fraction of the largest.
_ROUNDED_INERTIA = 5e-3
#: How far beyond a limit a joint may start, in radians or in lengths of the longest link.
_LIMIT_TOLERANCE = 1e-4


def build_model(configuration: Configuration, load: Inertia | None = None) -> SdfModel:
    """Return the model whose joints are 0 in `configuration`, with `load` on the task link.

    `load` is in the frame of that link.
    """
    mechanism, size = configuration.system.mechanism, configuration.system.size
    for joint in mechanism.joints:
        if joint.effort_offset or joint.damping_asymmetry or joint.load_friction:
            raise DescriptionError(
                f"Gazebo has no offset, damping_asymmetry or load friction, which '{joint.name}' "
                "has; remove them from the description, or use the builtin simulator"
            )
    locked = locked_joints(configuration)
    body_of = _rigid_bodies(configuration, locked)
    linkage = SdfModel(list(dict.fromkeys(body_of.values())))
    linkage.pairs += _tree_joints(configuration, body_of, locked)
    for loop in mechanism.loops:
        ends = body_of[loop.predecessor.link], body_of[loop.successor.link]
        if ends[0] is not ends[1]:
            linkage.pairs += _loop_joints(linkage, loop, configuration, *ends)

    root, *moving = linkage.bodies
    mass = max((body.inertia.mass for body in moving), default=0.0) or 1.0
    # The root is fixed, so its inertia is arbitrary, and its welds need some.
    root.inertia = Inertia(mass, np.zeros(3), mass * size**2 * np.eye(3))
    _repair_inertias(linkage)
    _cut_loops(linkage, _MIN_SPLIT_MASS * mass, size)
    add_couplings(linkage, configuration, locked)
    if load and mechanism.task:
        link = mechanism.task.link
        body_of[link].inertia += load.moved(configuration.pose(LinkFrame(link)))
        _repair_inertias(linkage)
    for body in linkage.bodies:
        if body.inertia.mass < _MIN_MASS * mass:
            body.inertia += Inertia(_MIN_MASS * mass, body.pose.position)
        if np.linalg.eigvalsh(body.inertia.rotational)[0] < _MIN_MASS * mass * size**2:
            body.inertia += Inertia(rotational=_MIN_MASS * mass * size**2 * np.eye(3))
    add_rotors(linkage, mechanism.reflected_inertias, size, _MIN_MASS * mass)
    return linkage


def _rigid_bodies(configuration: Configuration, locked: set[str]) -> dict[str, SdfLink]:
    """Map each link to its body, the root first. Links that cannot move apart share a body."""
    mechanism = configuration.system.mechanism
    index = {link: number for number, link in enumerate(mechanism.links)}
    rigid_pairs = [
        (joint.parent, joint.child)
        for joint in mechanism.joints
        if joint.kind is JointKind.FIXED or joint.name in locked
    ]
    rigid_pairs += [
        (loop.predecessor.link, loop.successor.link)
        for loop in mechanism.loops
        if loop.kind is LoopKind.FIXED
    ]
    labels = connected(len(index), ([index[link] for link in ends] for ends in rigid_pairs))
    bodies: dict[int, SdfLink] = {}
    body_of = {}
    for link in (mechanism.root, *(joint.child for joint in mechanism.outward_joints)):
        pose = configuration.pose(LinkFrame(link))
        body = body_of[link] = bodies.setdefault(labels[index[link]], SdfLink(link, pose))
        body.links[link] = pose
        body.inertia += mechanism.links[link].moved(pose)
    return body_of


def _tree_joints(
    configuration: Configuration, body_of: dict[str, SdfLink], locked: set[str]
) -> Iterator[SdfJoint]:
    mechanism = configuration.system.mechanism
    for joint, zero in zip(mechanism.moving_joints, configuration.positions.tolist(), strict=True):
        if joint.name not in locked:
            pose = configuration.pose(LinkFrame(joint.child))
            ends = body_of[joint.parent], body_of[joint.child]
            axes = (pose.rotation @ joint.axis,)
            yield SdfJoint(joint.name, joint.kind.value, *ends, pose.position, axes, joint, zero)


def _loop_joints(
    linkage: SdfModel, loop: Loop, configuration: Configuration, parent: SdfLink, child: SdfLink
) -> Iterator[SdfJoint]:
    first, second = configuration.pose(loop.predecessor), configuration.pose(loop.successor)
    axis, point = first.rotation @ loop.axis, second.position
    if loop.kind is LoopKind.PLANAR:
        origin = Pose(position=point)
        carriages = (linkage.add(SdfLink(f"{loop.name}_{n}_slide", origin)) for n in "xy")
        steps = zip(("x", "y", "angle"), frame_along(axis).T, strict=True)
        for (step, along), ends in zip(steps, pairwise([parent, *carriages, child]), strict=True):
            kind = "revolute" if step == "angle" else "prismatic"
            yield SdfJoint(f"{loop.name}_{step}", kind, *ends, point, (along,))
    elif loop.kind is LoopKind.SPHERICAL:
        yield SdfJoint(loop.name, "ball", parent, child, point)
    elif loop.kind is LoopKind.UNIVERSAL:
        axes = axis, second.rotation @ loop.axis2
        yield SdfJoint(loop.name, "universal", parent, child, point, axes)
    else:
        yield SdfJoint(loop.name, loop.kind.value, parent, child, point, (axis,))


def refuse_exceeded_limits(linkage: SdfModel, limits: Mapping[str, Limits], size: float) -> None:
    """Refuse joints that start beyond a limit. Gazebo throws them back; `Simulator` does not."""
    exceeded = []
    for pair in linkage.pairs:
        if pair.source:
            own, scale = limits[pair.name], size if pair.kind == "prismatic" else 1.0
            if max(own.lower - pair.zero, pair.zero - own.upper) > _LIMIT_TOLERANCE * scale:
                exceeded.append(pair.name)
    if exceeded:
        raise DescriptionError(
            f"the robot starts beyond a limit of {listing(exceeded)}, and Gazebo would throw it "
            "back. Give it a <home> within the limits, or widen them"
        )


def _repair_inertias(linkage: SdfModel) -> None:
    """Meet the triangle inequality, as Gazebo requires. Refuse if more than rounding broke it."""
    changed = []
    for body in linkage.bodies:
        given, axes = np.linalg.eigh(body.inertia.rotational)
        moments = given.clip(0.0)
        moments[:2] += max(0.0, moments[2] - moments[:2].sum()) / 2
        if (moments != given).any():
            body.inertia = replace(body.inertia, rotational=axes * moments @ axes.T)
        if (moments - given).max() > _ROUNDED_INERTIA * moments.max():
            changed.append(body.name)
    if changed:
        raise DescriptionError(
            f"Gazebo cannot simulate the impossible inertia of {listing(changed)}: a principal "
            "moment exceeds the sum of the other two. Correct the <inertia>"
        )


def _cut_loops(linkage: SdfModel, min_mass: float, size: float) -> None:
    """Cut the loops. Each cut joint ends in a stub, which takes part of a body's inertia."""

    def heavier_end(pair: SdfJoint) -> SdfLink:
        return max(pair.child, pair.parent, key=lambda body: body.inertia.mass)

    # Keep the description's own tree, unless it cuts a joint that has no mass on either side.
    ordered = sorted(linkage.pairs, key=lambda pair: heavier_end(pair).inertia.mass > min_mass)
    path_to = _spanning_tree(ordered, linkage.bodies[0])
    cuts = {pair: heavier_end(pair) for pair in ordered if pair not in path_to[pair.child]}
    for body, count in Counter(cuts.values()).items():
        whole, parts = body.inertia, count + 1
        minimum = _MIN_SPLIT_INERTIA * whole.mass * size**2 * np.eye(3)
        rotational = whole.rotational + minimum * (np.trace(whole.rotational) < np.trace(minimum))
        body.inertia = Inertia(whole.mass / parts, whole.center, rotational / parts)
    for pair, body in cuts.items():
        if body is not pair.child:
            pair.reverse()
        close_loop(linkage, pair, path_to[pair.parent] ^ path_to[pair.child], size)


def _spanning_tree(pairs: list[SdfJoint], root: SdfLink) -> dict[SdfLink, frozenset[SdfJoint]]:
    """Orient a tree outward, and return the path to each body. Earlier joints have priority."""
    path_to = {root: frozenset[SdfJoint]()}
    while pair := next((p for p in pairs if (p.parent in path_to) != (p.child in path_to)), None):
        if pair.child in path_to:
            pair.reverse()
        path_to[pair.child] = path_to[pair.parent] | {pair}
    return path_to
