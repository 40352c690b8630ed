"""A mechanism in the only form whose loops Gazebo closes: a tree, and welds between its links."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import pairwise

import numpy as np

from mb_dynamics.compiler.structure.body_graph import connected
from mb_dynamics.core.errors import listing
from mb_dynamics.gazebo.couplings import add_couplings, still_joints
from mb_dynamics.gazebo.parts import SdfJoint, SdfLink, SdfModel
from mb_dynamics.gazebo.rotors import add_rotors
from mb_dynamics.gazebo.welds import close_loop
from mb_dynamics.model.mechanism import JointKind, Limits, LinkFrame, Loop, LoopKind
from mb_dynamics.model.spatial import Inertia, Pose, frame_along
from mb_dynamics.solver.system import Configuration

#: Gazebo divides by inertias. This share of the heaviest body's stands for none.
_TRACE = 1e-9
#: A weld gives way the more, the lighter its links. Below this share, a body is not cut.
_LIGHT = 1e-3
#: For the same reason, a point mass that is cut gets this share of its mass times the size squared.
_POINT = 1e-5
#: So far beyond a stop a joint may start, in radians or longest links.
_PASSED = 1e-4


def linkage_at(configuration: Configuration, load: Inertia | None = None) -> SdfModel:
    """Its joints are zero in this configuration. `load` is on the task link, in its frame."""
    mechanism, size = configuration.system.mechanism, configuration.system.size
    still = still_joints(configuration)
    body_of = _rigid_bodies(configuration, still)
    linkage = SdfModel(list(dict.fromkeys(body_of.values())))
    linkage.pairs += _joint_pairs(configuration, body_of, still)
    for loop in mechanism.loops:
        ends = body_of[loop.predecessor.link], body_of[loop.successor.link]
        if ends[0] is not ends[1]:
            linkage.pairs += _loop_pairs(linkage, loop, configuration, *ends)

    root, *moving = linkage.bodies
    mass = max((body.inertia.mass for body in moving), default=0.0) or 1.0
    # The root stands still, so any inertia is right for it, and its welds need some.
    root.inertia = Inertia(mass, np.zeros(3), mass * size**2 * np.eye(3))
    _mend_inertias(linkage)
    _cut_loops(linkage, _LIGHT * mass, size)
    add_couplings(linkage, configuration, still)
    if load and mechanism.task:
        link = mechanism.task.link
        body_of[link].inertia += load.moved(configuration.pose(LinkFrame(link)))
        _mend_inertias(linkage)
    for body in linkage.bodies:
        if body.inertia.mass < _TRACE * mass:
            body.inertia += Inertia(_TRACE * mass, body.pose.position)
        if np.linalg.eigvalsh(body.inertia.rotational)[0] < _TRACE * mass * size**2:
            body.inertia += Inertia(rotational=_TRACE * mass * size**2 * np.eye(3))
    add_rotors(linkage, mechanism.reflected_inertias, size, _TRACE * mass)
    return linkage


def _rigid_bodies(configuration: Configuration, still: set[str]) -> dict[str, SdfLink]:
    """The body of each link, the root's first. Links that cannot move apart share one."""
    mechanism = configuration.system.mechanism
    index = {link: number for number, link in enumerate(mechanism.links)}
    ties = [
        (joint.parent, joint.child)
        for joint in mechanism.joints
        if joint.kind is JointKind.FIXED or joint.name in still
    ]
    ties += [
        (loop.predecessor.link, loop.successor.link)
        for loop in mechanism.loops
        if loop.kind is LoopKind.FIXED
    ]
    labels = connected(len(index), ([index[link] for link in tie] for tie in ties))
    bodies: dict[int, SdfLink] = {}
    body_of = {}
    for link in (mechanism.root, *(joint.child for joint in mechanism.outward_joints)):
        pose = configuration.pose(LinkFrame(link))
        body = body_of[link] = bodies.setdefault(labels[index[link]], SdfLink(link, pose))
        body.links[link] = pose
        body.inertia += mechanism.links[link].moved(pose)
    return body_of


def _joint_pairs(
    configuration: Configuration, body_of: dict[str, SdfLink], still: set[str]
) -> Iterator[SdfJoint]:
    mechanism = configuration.system.mechanism
    for joint, zero in zip(mechanism.moving_joints, configuration.positions.tolist(), strict=True):
        if joint.name not in still:
            pose = configuration.pose(LinkFrame(joint.child))
            ends, axes = (
                (body_of[joint.parent], body_of[joint.child]),
                (pose.rotation @ joint.axis,),
            )
            yield SdfJoint(joint.name, joint.kind.value, *ends, pose.position, axes, joint, zero)


def _loop_pairs(
    linkage: SdfModel, loop: Loop, configuration: Configuration, parent: SdfLink, child: SdfLink
) -> Iterator[SdfJoint]:
    first, second = configuration.pose(loop.predecessor), configuration.pose(loop.successor)
    axis, point = first.rotation @ loop.axis, second.position
    if loop.kind is LoopKind.PLANAR:
        slides = (
            linkage.add(SdfLink(f"{loop.name}_{n}_slide", Pose(position=point))) for n in "xy"
        )
        steps = zip(("x", "y", "angle"), frame_along(axis).T, strict=True)
        for (step, along), ends in zip(steps, pairwise([parent, *slides, child]), strict=True):
            kind = "revolute" if step == "angle" else "prismatic"
            yield SdfJoint(f"{loop.name}_{step}", kind, *ends, point, (along,))
    elif loop.kind is LoopKind.SPHERICAL:
        yield SdfJoint(loop.name, "ball", parent, child, point)
    elif loop.kind is LoopKind.UNIVERSAL:
        axes = axis, second.rotation @ loop.axis2
        yield SdfJoint(loop.name, "universal", parent, child, point, axes)
    else:
        yield SdfJoint(loop.name, loop.kind.value, parent, child, point, (axis,))


def note_passed_stops(linkage: SdfModel, limits: Mapping[str, Limits], size: float) -> None:
    """`Simulator` lets a joint come back from beyond a stop in its own time."""
    passed = []
    for pair in linkage.pairs:
        if pair.joint:
            own, scale = limits[pair.name], size if pair.kind == "prismatic" else 1.0
            if max(own.lower - pair.zero, pair.zero - own.upper) > _PASSED * scale:
                passed.append(pair.name)
    if passed:
        linkage.losses.append(
            f"the robot starts beyond a limit of {listing(passed)}, and Gazebo would throw it "
            "back. Give it a <home> within the limits"
        )


def _mend_inertias(linkage: SdfModel) -> None:
    """Gazebo refuses moments that no body can have. Raise the two smaller ones until one can."""
    changed = []
    for body in linkage.bodies:
        given, axes = np.linalg.eigh(body.inertia.rotational)
        moments = given.clip(0.0)
        moments[:2] += max(0.0, moments[2] - moments[:2].sum()) / 2
        if (moments != given).any():
            body.inertia = replace(body.inertia, rotational=axes * moments @ axes.T)
        if (moments - given).max() > 1e-6 * moments.max():
            changed.append(body.name)
    if changed:
        linkage.losses.append(
            f"Gazebo refuses the impossible inertia of {listing(changed)}, "
            "so the smaller moments are raised"
        )


def _cut_loops(linkage: SdfModel, light: float, size: float) -> None:
    """Leave a tree. Every other pair ends in a stub, which takes a share of a body's inertia."""

    def heavier_end(pair: SdfJoint) -> SdfLink:
        return max(pair.child, pair.parent, key=lambda body: body.inertia.mass)

    # The description's own tree stays, unless it has a cut with no mass on either side.
    ordered = sorted(linkage.pairs, key=lambda pair: heavier_end(pair).inertia.mass > light)
    above = _grow_tree(ordered, linkage.bodies[0])
    cuts = {pair: heavier_end(pair) for pair in ordered if pair not in above[pair.child]}
    for body, count in Counter(cuts.values()).items():
        whole, parts = body.inertia, count + 1
        least = _POINT * whole.mass * size**2 * np.eye(3)
        rotational = whole.rotational + least * (np.trace(whole.rotational) < np.trace(least))
        body.inertia = Inertia(whole.mass / parts, whole.center, rotational / parts)
    for pair, body in cuts.items():
        if body is not pair.child:
            pair.reverse()
        close_loop(linkage, pair, above[pair.parent] ^ above[pair.child], size)


def _grow_tree(pairs: list[SdfJoint], root: SdfLink) -> dict[SdfLink, frozenset[SdfJoint]]:
    """The pairs between the root and each body, turned outward. Earlier ones are preferred."""
    above = {root: frozenset[SdfJoint]()}
    while pair := next((p for p in pairs if (p.parent in above) != (p.child in above)), None):
        if pair.child in above:
            pair.reverse()
        above[pair.child] = above[pair.parent] | {pair}
    return above
