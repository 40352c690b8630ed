"""URDF+'s <coupling>, and its marks on dependent joints."""

from mb_dynamics.core.errors import listing
from mb_dynamics.description.document import Document, Element, children
from mb_dynamics.model.mechanism import Coupling, Mechanism


def read_coupling(document: Document, element: Element, tree: Mechanism) -> Coupling:
    """Ratio × the sum of the joints down to the predecessor is that sum to the successor."""
    document.allow_only(element, ("name", "type"), ("predecessor", "successor", "ratio"))
    first, second = (
        document.choice(document.child(element, end), "link", "link", tree.links)
        for end in ("predecessor", "successor")
    )
    ratio = document.number(document.child(element, "ratio"), "value")
    weights = {
        joint.name: weight
        for side, weight in zip(tree.joints_between(first, second), (ratio, -1.0), strict=True)
        for joint in side
        if joint.name in tree.joint_index and weight
    }
    if not weights:
        raise document.error(element, "it couples no moving joint")
    return Coupling(document.attribute(element, "name"), weights)


def warn_of_unconstrained(document: Document, mechanism: Mechanism) -> None:
    """Of joints that are marked dependent, with nothing to depend on."""
    marked = {
        str(joint.get("name")): joint
        for joint in children(document.root, "joint")
        if joint.get("independent", "").lower() in ("false", "0")
    }
    bound = mechanism.joints_in_loops.union(*(c.weights for c in mechanism.couplings))
    if free := [name for name in marked if name in mechanism.joint_index and name not in bound]:
        document.warn(
            marked[free[0]],
            f"{len(free)} joints are marked dependent, but are in no <loop> or <coupling>, "
            f"so they move freely: {listing(free)}",
        )
