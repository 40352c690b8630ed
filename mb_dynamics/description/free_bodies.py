"""Decides what each `floating` joint carries: a platform, a free base or a loose object."""

from collections.abc import Sequence

from mb_dynamics.description.constraints import read_loop
from mb_dynamics.description.document import Document, Element, children
from mb_dynamics.description.plain_tree import split_joint
from mb_dynamics.model.mechanism import Joint, JointKind, Mechanism
from mb_dynamics.model.spatial import X_AXIS, Y_AXIS, Z_AXIS

_AXES = {"x": X_AXIS, "y": Y_AXIS, "z": Z_AXIS}
#: The sliders and hinges of a free joint, for `split_joint`. The angles are URDF's `rpy`.
FREE_STEPS = (
    *((name, "prismatic", axis) for name, axis in _AXES.items()),
    ("yaw", "continuous", Z_AXIS),
    ("pitch", "continuous", Y_AXIS),
    ("roll", "continuous", X_AXIS),
)


def fix_floating_joints(document: Document) -> list[Element]:
    """Make them fixed, so that the tree and its loops can be read, and return them."""
    floating = [j for j in children(document.root, "joint") if j.get("type") == "floating"]
    for joint in floating:
        joint.set("type", "fixed")
    return floating


def release_platforms(document: Document, tree: Mechanism, floating: Sequence[Element]) -> bool:
    """Give six joints to each free body that loops tie to a base. Return whether there is one.

    Of free bodies that are tied only to each other, the one with the most joints is their base.
    """
    elements = {document.attribute(element, "name"): element for element in floating}
    part = {tree.root: tree.root}  # The top link of what hangs together without floating joints.
    mobility = dict.fromkeys(tree.links, 0)
    for joint in tree.outward_joints:
        part[joint.child] = joint.child if joint.name in elements else part[joint.parent]
        mobility[part[joint.child]] += joint.kind is not JointKind.FIXED
    tied = {top: {top} for top in part.values()}
    for element in children(document.root, "loop") if floating else ():
        loop = read_loop(document, element, tree.links)
        group = tied[part[loop.predecessor.link]] | tied[part[loop.successor.link]]
        tied.update(dict.fromkeys(group, group))
    free = [joint for joint in tree.joints if joint.name in elements]
    based, is_changed = set(tied[tree.root]), False
    for joint in sorted(free, key=lambda joint: -mobility[joint.child]):
        if joint.child in based:
            split_joint(document, elements[joint.name], FREE_STEPS)
            is_changed = True
        else:
            based |= tied[joint.child]
            is_loose = not mobility[joint.child] and len(tied[joint.child]) == 1
            _hold(document, elements[joint.name], joint, tree, is_loose)
    return is_changed


def _hold(
    document: Document, element: Element, joint: Joint, tree: Mechanism, is_loose: bool
) -> None:
    if joint.parent in tree.carriers:
        raise document.error(
            element,
            f"the link '{joint.child}' floats freely on a moving link, and no loop holds it. "
            'Write type="fixed" to attach it, or remove it',
        )
    if is_loose:
        document.warn(element, f"'{joint.child}' is a loose object, and stays where it is")
    else:
        flag_free_base(document, element, joint.child)


def flag_free_base(document: Document, element: Element, link: str) -> None:
    reason = f"the base '{link}' floats freely, but efforts need a fixed base"
    document.flag_mistake(element, "base", reason, "hold it fixed where it is")
