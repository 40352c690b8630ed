"""Chooses the joint to cut in each loop, and hangs the others from the base."""

from enum import Enum, auto

from mb_dynamics.core.errors import listing
from mb_dynamics.design.joints import DesignJoint
from mb_dynamics.design.parts import Parts
from mb_dynamics.model.mechanism import LoopKind


class Role(Enum):
    #: In the tree, with its parent nearer the base, or its child.
    FORWARD = auto()
    BACKWARD = auto()
    #: A <loop>.
    CUT = auto()
    #: In the tree, where it carries a massless link that a <loop> welds to its child.
    WELDED = auto()


def closing_joints(parts: Parts) -> dict[str, Role]:
    """One for each loop: the joint that is least missed in the tree, and of such the last."""
    mentions = parts.mentions

    def is_needed(joint: DesignJoint) -> bool:
        names = (joint.name, *(step.name for step in joint.steps))
        has_more = joint.numbers or joint.annotations or not mentions.isdisjoint(names)
        return bool(has_more) and not joint.is_cut

    def rank(joint: DesignJoint) -> tuple[bool, bool, bool, int]:
        moves = joint.kind is not LoopKind.FIXED
        return (
            joint.is_cut,
            moves,
            not is_needed(joint),
            0 if is_needed(joint) else len(joint.steps),
        )

    # Kruskal's algorithm: a joint between links that are already connected closes a loop.
    groups = {link: {link} for link in parts.links}
    closing = {}
    for joint in sorted(parts.joints.values(), key=rank):
        small, large = sorted((groups[joint.parent.link], groups[joint.child.link]), key=len)
        if small is large:
            closing[joint.name] = Role.WELDED if is_needed(joint) else Role.CUT
        else:
            large |= small
            groups.update(dict.fromkeys(small, large))
    return {name: closing[name] for name in parts.joints if name in closing}


def roles_of(parts: Parts) -> dict[str, Role]:
    roles = closing_joints(parts)
    ways: dict[str, list[tuple[str, Role, str]]] = {link: [] for link in parts.links}
    for name, joint in parts.joints.items():
        ways[joint.parent.link].append((name, Role.FORWARD, joint.child.link))
        ways[joint.child.link].append((name, Role.BACKWARD, joint.parent.link))
    reached = {parts.base: False}
    pending = [parts.base]
    for link in pending:
        for name, role, other in ways[link]:
            if name not in roles:
                roles[name] = role
                reached[other] = reached[link] or parts.joints[name].kind is not LoopKind.FIXED
                pending.append(other)
    if loose := [link for link in parts.links if link not in reached]:
        raise ValueError(f"no joints lead from the base '{parts.base}' to: {listing(loose)}")
    _refuse_forgotten_weights(parts, [link for link, moves in reached.items() if moves])
    for name, joint in parts.joints.items():
        if joint.is_directed and roles[name] is not Role.FORWARD:
            raise ValueError(
                f"a <coupling> counts '{name}' from its parent, which the tree no longer does; "
                "mount that robot by its base alone, or couple its joints with <mimic>"
            )
    return roles


def _refuse_forgotten_weights(parts: Parts, moving: list[str]) -> None:
    links = ((name, parts.links[name]) for name in moving)
    if names := [name for name, link in links if link.shapes and not link.weights]:
        raise ValueError(
            f"these links move, but none of their shapes has a density or a mass: "
            f"{listing(names)}. Give mass=0 if that is meant"
        )
