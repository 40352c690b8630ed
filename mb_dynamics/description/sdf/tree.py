"""Writes SDF's graph of joints as a URDF tree with loops."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from mb_dynamics.description import limits
from mb_dynamics.description.document import Document, Element
from mb_dynamics.description.sdf.chains import add_chain, as_loop, is_plain
from mb_dynamics.description.sdf.joints import JointAxis, SdfConnection
from mb_dynamics.description.sdf.values import WORLD
from mb_dynamics.description.writing import add_joint, add_loop, add_origin
from mb_dynamics.model.graphs import closing_edges
from mb_dynamics.model.spatial import Pose, frame_along, unit

_BASE_NAMES = ("base", "base_link", "base_footprint")


def add_tree(
    document: Document,
    links: Mapping[str, Element],
    poses: Mapping[str, Pose],
    joints: Sequence[SdfConnection],
    canonical: Sequence[str],
) -> set[str]:
    """Add the joints, and return the links that they let move.

    A part that no joint ties to the world floats, from one of the `canonical` links if it has any.
    """
    closing = _closing_joints(joints)
    limits.check_count(document, [each.source for each in closing], limits.MAX_LOOPS, "loops")
    touching: dict[str, list[SdfConnection]] = {link: [] for link in poses}
    for each in joints:
        touching[each.parent].append(each)
        touching[each.child].append(each)
    is_backward: dict[SdfConnection, bool] = {}
    moves: dict[str, bool] = {}
    for start in (WORLD, *links):
        if start not in moves:
            base = (
                start if start == WORLD else _base(_part(start, touching), links, canonical, joints)
            )
            if base != WORLD:
                name = f"{WORLD}_to_{base}"
                floating = add_joint(document.root, name, "floating", WORLD, base, links[base])
                add_origin(floating, poses[base])
            moves[base], pending = False, [base]
            for link in pending:
                for each in touching[link]:
                    if each not in closing and each not in is_backward:
                        is_backward[each] = link == each.child
                        pending.append(other := each.parent if link == each.child else each.child)
                        moves[other] = moves[link] or each.kind != "fixed"
    for each in joints:
        if each in closing and _needs_no_position(each):
            add_loop(document, as_loop(each, poses), each.source)
        else:
            hinged = _with_hinges(each, touching, poses) if each.kind == "ball" else each
            add_chain(document, hinged, poses, is_backward.get(each, False), each in closing)
    return {link for link, does in moves.items() if does}


def _needs_no_position(joint: SdfConnection) -> bool:
    """SDF names no motors, so any joint with one axis may turn out to have one."""
    return len(joint.axes) != 1 and is_plain(joint) and not joint.is_referenced


def _closing_joints(joints: Sequence[SdfConnection]) -> dict[SdfConnection, None]:
    """Choose one joint of each loop: one that needs no position, or else a link's second parent."""
    first_parent = {each.child: each for each in reversed(joints)}

    def cut_priority(joint: SdfConnection) -> tuple[bool, int, bool]:
        freedoms = 3 if joint.kind == "ball" else len(joint.axes)
        return (
            freedoms > 0,
            freedoms * _needs_no_position(joint),
            first_parent[joint.child] != joint,
        )

    ordered = sorted(joints, key=cut_priority)
    return dict.fromkeys(closing_edges((each, each.parent, each.child) for each in ordered))


def _part(start: str, touching: Mapping[str, Sequence[SdfConnection]]) -> set[str]:
    found, pending = {start}, [start]
    for link in pending:
        new = {end for each in touching[link] for end in (each.parent, each.child)} - found
        found |= new
        pending += new
    return found


def _base(
    part: set[str],
    links: Mapping[str, Element],
    canonical: Sequence[str],
    joints: Sequence[SdfConnection],
) -> str:
    """Guess the base of a floating part. The message that refuses it names the link."""
    if len(part) == 1:
        return next(iter(part))
    members = [link for link in links if link in part]
    as_parent, as_child = Counter(j.parent for j in joints), Counter(j.child for j in joints)
    if len(orphans := [link for link in members if not as_child[link]]) == 1:
        return orphans[0]

    def likelihood(link: str) -> tuple[bool, bool, bool]:
        return link in canonical, link in _BASE_NAMES, as_parent[link] > as_child[link]

    return max(members, key=likelihood)


def _with_hinges(
    ball: SdfConnection, touching: Mapping[str, Sequence[SdfConnection]], poses: Mapping[str, Pose]
) -> SdfConnection:
    """Give a ball joint three axes. One is along a rod that it holds, so its spin can be locked."""
    axes = poses[ball.child].rotation.T
    for rod, carrier in ((ball.parent, ball.child), (ball.child, ball.parent)):
        ends = [each.point - ball.point for each in touching[rod] if each is not ball]
        if len(ends) == 1 and np.linalg.norm(ends[0]) > 1e-9:
            # The middle hinge locks the gimbal at a right angle, so keep it out of the main plane.
            hints = (axis.direction for each in touching[carrier] for axis in each.axes)
            axes = frame_along(unit(ends[0]), *hints).T[:: 1 if rod == ball.child else -1]
            if all(each.kind == "ball" for each in touching[rod]):
                break
    return replace(ball, axes=tuple(map(JointAxis, axes)))
