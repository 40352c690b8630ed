"""Reads a whole description into a mechanism."""

from collections.abc import Sequence
from dataclasses import replace

from mb_dynamics.core.errors import listing, unknown_name
from mb_dynamics.description import limits
from mb_dynamics.description.actuators import read_actuators, with_actuators
from mb_dynamics.description.couplings import read_coupling, warn_of_unconstrained
from mb_dynamics.description.dialects import constraint_tags, drake, gazebo, gepetto, onshape
from mb_dynamics.description.document import Document, Element, children, tag_of
from mb_dynamics.description.links_and_joints import read_inertia, read_joint
from mb_dynamics.description.loops import read_loop
from mb_dynamics.description.plausibility import warn_of_implausible
from mb_dynamics.description.settings import with_settings, with_task
from mb_dynamics.description.tree_forms import make_plain_tree
from mb_dynamics.description.writing import add_loop
from mb_dynamics.model.mechanism import Mechanism

_TOP_LEVEL_TAGS = (
    *("link", "joint", "loop", "coupling", "mb_dynamics"),
    *("ros2_control", "transmission", "material", "gazebo"),
)
# Tags of other tools that bear on no effort, or that a dialect has spoken of.
_PASSED_OVER = (
    "frame",
    "sensor",
    "mujoco",
    "drake:collision_filter_group",
    "drake:linear_bushing_rpy",
)


def read_mechanism(
    document: Document, actuators: Sequence[str] | None = None, task: str | None = None
) -> Mechanism:
    """`actuators`, and `task` in the form `LINK:x,y,z`, override what the document says.

    The document is left in our own tags, whichever dialect it came in.
    """
    mechanism = _read_tree_and_translate(document)
    for element in children(document.root):
        if tag_of(element) not in _TOP_LEVEL_TAGS + _PASSED_OVER:
            reason = unknown_name("element", tag_of(element), _TOP_LEVEL_TAGS)
            document.warn(element, f"ignored: {reason}")
    loops = document.named("loop").values()
    couplings = [read_coupling(document, e, mechanism) for e in children(document.root, "coupling")]
    mechanism = replace(
        with_settings(mechanism, document),
        loops=tuple(read_loop(document, element, mechanism.links) for element in loops),
        couplings=(*mechanism.couplings, *couplings),
        actuators=read_actuators(document, list(mechanism.joint_index)),
    )
    warn_of_unconstrained(document, mechanism)
    warn_of_implausible(document, mechanism)
    if actuators is not None:
        mechanism = with_actuators(mechanism, actuators)
    elif (settings := document.root.find("{*}mb_dynamics[@actuators]")) is not None:
        chosen = settings.get("actuators", "").split()
        mechanism = with_actuators(mechanism, chosen, document.place(settings))
    if task is not None:
        link, _, names = (task, "", "") if task in mechanism.links else task.rpartition(":")
        names, link = (names, link) if link else ("", task)
        mechanism = with_task(mechanism, link, names.replace(",", " ").split(), "task")
    return mechanism


def _read_tree_and_translate(document: Document) -> Mechanism:
    limits.check_counts(document)
    sidecar = gepetto.Sidecar(document)
    sidecar.retype_joints()
    make_plain_tree(document)
    limits.check_counts(document)
    warned = len(document.warnings)
    tree = _read_tree(document)
    if gazebo.move_into_tree(document, tree):
        limits.check_counts(document)
        del document.warnings[warned:]  # which reading again repeats
        tree = _read_tree(document)
    gazebo.add_springs(document, tree)
    count = 0
    for count, element in enumerate(children(document.root, "loop"), 1):
        limits.check_loop_count(document, count, element)
    sidecar.add_motors(tree)
    for loops in (constraint_tags.loops, drake.loops, gazebo.loops, sidecar.loops, onshape.loops):
        for loop, element in loops(document, tree):
            limits.check_loop_count(document, count := count + 1, element)
            add_loop(document, loop, element)
    return tree


def _read_tree(document: Document) -> Mechanism:
    links = {name: read_inertia(document, link) for name, link in document.named("link").items()}
    elements = document.named("joint")
    read = [read_joint(document, element, links) for element in elements.values()]
    mechanism = Mechanism(
        name=document.root.get("name") or "robot",
        links=links,
        joints=tuple(joint for joint, _ in read),
        couplings=tuple(coupling for _, coupling in read if coupling),
    )
    _require_tree(mechanism, document, elements)
    for coupling in mechanism.couplings:
        mimic = document.child(elements[coupling.name], "mimic")
        document.choice(mimic, "joint", "moving joint", mechanism.joint_index)
    return mechanism


def _require_tree(mechanism: Mechanism, document: Document, elements: dict[str, Element]) -> None:
    for joint in mechanism.joints:
        if (other := mechanism.parent_joint[joint.child]) is not joint:
            raise document.error(
                elements[other.name],
                f"the link '{joint.child}' is the child of '{joint.name}' too, "
                "and neither joint hangs from the root",
            )
    roots = [link for link in mechanism.links if link not in mechanism.parent_joint]
    if len(roots) > 1:
        raise document.error(
            document.root, f"one link is the root, but no joint carries any of: {listing(roots)}"
        )
    hanging = set(mechanism.outward_joints) if roots else set()
    if ring := [joint.name for joint in mechanism.joints if joint not in hanging]:
        raise document.error(
            elements[ring[0]],
            f"these joints hang from each other, and not from a root: {listing(ring)}",
        )
    if not mechanism.moving_joints:
        raise document.error(document.root, "there is no moving joint")
