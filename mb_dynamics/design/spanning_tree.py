"""Chooses a spanning tree: the joint to cut in each loop, and the direction of all others."""

from enum import Enum, auto

from mb_dynamics.core.errors import listing
from mb_dynamics.design.joints import DesignJoint
from mb_dynamics.design.parts import Parts
from mb_dynamics.model.graphs import closing_edges
from mb_dynamics.model.mechanism import LoopKind


class Role(Enum):
    #: A tree joint whose parent, or else whose child, is nearer to the base.
    FORWARD = auto()
    BACKWARD = auto()
    #: A cut joint, which is written as a <loop>.
    CUT = auto()
    #: A tree joint that carries a massless link, which a <loop> welds to the joint's child.
    WELDED = auto()


def closing_joints(parts: Parts) -> dict[str, Role]:
    """Choose one joint of each loop, preferably one that needs no position. The last wins a tie."""
    references = parts.references

    def needs_position(joint: DesignJoint) -> bool:
        names = (joint.name, *(primitive.name for primitive in joint.primitives))
        is_used = joint.numbers or joint.annotations or not references.isdisjoint(names)
        return bool(is_used) and not joint.is_cut

    def cut_priority(joint: DesignJoint) -> tuple[bool, bool, bool, int]:
        moves, is_free = joint.kind is not LoopKind.FIXED, not needs_position(joint)
        return joint.is_cut, moves, is_free, len(joint.primitives) if is_free else 0

    ordered = sorted(parts.joints.values(), key=cut_priority)
    closing = set(closing_edges((j.name, j.parent.link, j.child.link) for j in ordered))
    return {
        name: Role.WELDED if needs_position(joint) else Role.CUT
        for name, joint in parts.joints.items()
        if name in closing
    }


def roles_of(parts: Parts) -> dict[str, Role]:
    roles = closing_joints(parts)
    neighbours: dict[str, list[tuple[str, Role, str]]] = {link: [] for link in parts.links}
    for name, joint in parts.joints.items():
        neighbours[joint.parent.link].append((name, Role.FORWARD, joint.child.link))
        neighbours[joint.child.link].append((name, Role.BACKWARD, joint.parent.link))
    reached = {parts.base: False}
    pending = [parts.base]
    for link in pending:
        for name, role, other in neighbours[link]:
            if name not in roles:
                roles[name] = role
                reached[other] = reached[link] or parts.joints[name].kind is not LoopKind.FIXED
                pending.append(other)
    if unconnected := [link for link in parts.links if link not in reached]:
        raise ValueError(f"no joints lead from the base '{parts.base}' to: {listing(unconnected)}")
    moving = {name: parts.links[name] for name, moves in reached.items() if moves}
    if massless := [name for name, link in moving.items() if link.shapes and not link.inertials]:
        raise ValueError(
            "these links move, but none of their shapes has a density or a mass: "
            f"{listing(massless)}. Give mass=0 if that is meant"
        )
    for name, joint in parts.joints.items():
        if joint.is_directed and roles[name] is not Role.FORWARD:
            raise ValueError(
                f"a <coupling> counts '{name}' from its parent, which the tree no longer does; "
                "mount that robot by its base alone, or couple its joints with <mimic>"
            )
    return roles
