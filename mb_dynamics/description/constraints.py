"""Reads the <loop> and <coupling> tags of URDF+, and a <coupling> that weights its joints."""

from collections.abc import Collection

from mb_dynamics.core.arrays import Floats
from mb_dynamics.core.errors import listing
from mb_dynamics.description.document import Document, Element, children
from mb_dynamics.model.mechanism import Coupling, LinkFrame, Loop, LoopKind, Mechanism

LOOP_KINDS = {kind.value: kind for kind in LoopKind} | {"continuous": LoopKind.REVOLUTE}
#: The axis elements that each kind of loop has.
AXIS_TAGS: dict[LoopKind, tuple[str, ...]] = dict.fromkeys(LoopKind, ("axis",))
AXIS_TAGS |= {LoopKind.UNIVERSAL: ("axis", "axis2"), LoopKind.SPHERICAL: (), LoopKind.FIXED: ()}


def loop_kind(document: Document, element: Element) -> LoopKind:
    return LOOP_KINDS[document.choice(element, "type", "loop type", LOOP_KINDS)]


def read_loop(document: Document, element: Element, links: Collection[str]) -> Loop:
    kind = loop_kind(document, element)
    document.allow_only(element, ("name", "type"), ("predecessor", "successor", "axis", "axis2"))
    predecessor, successor = (
        _frame(document, document.child(element, tag), links)
        for tag in ("predecessor", "successor")
    )
    if predecessor.link == successor.link:
        raise document.error(element, f"both ends are on the link '{successor.link}'")
    axes = read_axes(document, element, kind)
    return Loop(document.attribute(element, "name"), kind, predecessor, successor, *axes)


def read_axes(document: Document, element: Element, kind: LoopKind) -> list[Floats]:
    """Return the axes of a loop. The first defaults to x, but a universal joint needs <axis2>."""
    axes = [document.axis(element)] if AXIS_TAGS[kind] else []
    return axes + [document.direction(document.child(element, t)) for t in AXIS_TAGS[kind][1:]]


def _frame(document: Document, element: Element, links: Collection[str]) -> LinkFrame:
    document.allow_only(element, ("link",), ("origin",))
    return LinkFrame(document.choice(element, "link", "link", links), document.origin(element))


def read_coupling(document: Document, element: Element, tree: Mechanism) -> Coupling:
    is_sum = bool(children(element, "joint"))
    weights = (_weighted_sum if is_sum else _between_links)(document, element, tree)
    if not (weights := {joint: weight for joint, weight in weights.items() if weight}):
        raise document.error(element, "it couples no moving joint")
    offset = document.number(element, "offset", 0.0)
    return Coupling(document.attribute(element, "name"), weights, offset)


def _weighted_sum(document: Document, element: Element, tree: Mechanism) -> dict[str, float]:
    """Read the weights of `Σ weight · q = offset`."""
    document.allow_only(element, ("name", "offset"), ("joint",))
    weights: dict[str, float] = {}
    for joint in children(element, "joint"):
        document.allow_only(joint, ("name", "weight"))
        name = document.choice(joint, "name", "moving joint", tree.joint_index)
        weights[name] = weights.get(name, 0.0) + document.number(joint, "weight")
    return weights


def _between_links(document: Document, element: Element, tree: Mechanism) -> dict[str, float]:
    """Read `ratio · Σ q_predecessor = Σ q_successor`, with sums from the links' common ancestor."""
    document.allow_only(element, ("name", "type"), ("predecessor", "successor", "ratio"))
    first, second = (
        document.choice(document.child(element, end), "link", "link", tree.links)
        for end in ("predecessor", "successor")
    )
    ratio = document.number(document.child(element, "ratio"), "value")
    return {
        joint.name: weight
        for side, weight in zip(tree.joints_between(first, second), (ratio, -1.0), strict=True)
        for joint in side
        if joint.name in tree.joint_index
    }


def warn_of_unconstrained(document: Document, mechanism: Mechanism) -> None:
    """Warn of joints that are marked as dependent, but that nothing constrains."""
    marked = {
        str(joint.get("name")): joint
        for joint in children(document.root, "joint")
        if joint.get("independent", "").lower() in ("false", "0")
    }
    constrained = mechanism.constrained_joints
    if free := [
        name for name in marked if name in mechanism.joint_index and name not in constrained
    ]:
        document.warn(
            marked[free[0]],
            f"{len(free)} joints are marked dependent, but are in no <loop> or <coupling>, "
            f"so they move freely: {listing(free)}",
        )
