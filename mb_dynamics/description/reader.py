"""Reads a whole description into a mechanism."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from mb_dynamics.core.errors import DescriptionError, listing, unknown_name
from mb_dynamics.description import limits
from mb_dynamics.description.actuators import (
    joint_settings,
    with_actuators,
    with_described_actuators,
    with_effort_ratings,
    with_locks,
)
from mb_dynamics.description.constraints import read_coupling, read_loop, warn_of_unconstrained
from mb_dynamics.description.dialects import (
    constraint_tags,
    gazebo,
    gepetto,
    onshape,
    raisim,
    ros2_control,
)
from mb_dynamics.description.document import Document, Element, children
from mb_dynamics.description.free_bodies import fix_floating_joints, release_platforms
from mb_dynamics.description.friction import with_friction_terms
from mb_dynamics.description.links_and_joints import read_inertia, read_joint
from mb_dynamics.description.mistakes import with_likely_mistakes
from mb_dynamics.description.mjcf import in_urdf
from mb_dynamics.description.motors import with_coupled_motors
from mb_dynamics.description.plain_tree import make_plain_tree
from mb_dynamics.description.plausibility import check_plausibility
from mb_dynamics.description.rotors import with_rotors
from mb_dynamics.description.strict_urdf import make_strict
from mb_dynamics.description.unread import SETTINGS, check_unread
from mb_dynamics.description.writing import add_loop
from mb_dynamics.model.mechanism import POSE_COORDINATES, Mechanism, Task


def read_mechanism(
    document: Document,
    actuators: Sequence[str] | None = None,
    task: str | None = None,
    lock: Sequence[str] = (),
    trust: Sequence[str] = (),
) -> Mechanism:
    """Read the mechanism, and rewrite the document from its dialect into this package's tags.

    `actuators`, and `task` in the form `LINK:x,y,z`, override what the document says.
    `lock` and `trust` add to what it says.
    """
    mechanism = _read_tree_and_translate(document)
    translated = list(document.likely_mistakes)
    check_unread(document)
    loops = document.named("loop").values()
    couplings = [read_coupling(document, e, mechanism) for e in children(document.root, "coupling")]
    mechanism = replace(
        with_effort_ratings(_with_settings(mechanism, document), document),
        loops=tuple(read_loop(document, element, mechanism.links) for element in loops),
        couplings=(*mechanism.couplings, *couplings),
    )
    mechanism = with_coupled_motors(with_friction_terms(mechanism, document), document)
    mechanism = with_described_actuators(mechanism, document)
    warn_of_unconstrained(document, mechanism)
    check_plausibility(document, mechanism)
    if actuators is not None:
        mechanism = with_actuators(mechanism, actuators)
    elif (settings := document.root.find("{*}mb_dynamics[@actuators]")) is not None:
        chosen = settings.get("actuators", "").split()
        mechanism = with_actuators(mechanism, chosen, document.location(settings))
    if task is not None:
        link, _, names = (task, "", "") if task in mechanism.links else task.rpartition(":")
        names, link = (names, link) if link else ("", task)
        mechanism = _with_task(mechanism, link, names.replace(",", " ").split(), "task")
    mechanism = with_rotors(with_locks(mechanism, document, lock), document)
    if both := [name for name in actuators or () if name in mechanism.locked]:
        raise DescriptionError(f"actuators: '{both[0]}' is locked; leave it out, or do not lock it")
    make_strict(document, mechanism.name)
    return with_likely_mistakes(mechanism, document, trust, translated)


def _read_tree_and_translate(document: Document) -> Mechanism:
    limits.check_counts(document)
    sidecar = gepetto.Sidecar(document)
    sidecar.retype_joints()
    floating = fix_floating_joints(document)
    balls = make_plain_tree(document)
    limits.check_counts(document)
    ros2_control.add_mimics(document)
    tree = _read_tree(document)
    for extend in (partial(raisim.add_loops, balls=balls), gazebo.extend_tree):
        if extend(document, tree):
            limits.check_counts(document)
            tree = _read_tree(document)
    gazebo.add_springs(document, tree)
    loops = children(document.root, "loop")
    limits.check_count(document, loops, limits.MAX_LOOPS, "loops")
    sidecar.add_motors(tree)
    in_tags = constraint_tags.loops, constraint_tags.drake_loops, gazebo.loops, in_urdf.loops
    for read in (*in_tags, sidecar.loops, onshape.loops):
        for loop, element in read(document, tree):
            loops.append(element)
            limits.check_count(document, loops, limits.MAX_LOOPS, "loops")
            add_loop(document, loop, element)
    if release_platforms(document, tree, floating):
        limits.check_counts(document)
        tree = _read_tree(document)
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
                "and neither joint is connected to the root",
            )
    roots = [link for link in mechanism.links if link not in mechanism.parent_joint]
    if len(roots) > 1:
        reason = f"there must be one root, but these links have no parent joint: {listing(roots)}"
        raise document.error(document.root, reason)
    connected = set(mechanism.outward_joints) if roots else set()
    if cycle := [joint.name for joint in mechanism.joints if joint not in connected]:
        reason = f"these joints form a cycle that is not connected to a root: {listing(cycle)}"
        raise document.error(elements[cycle[0]], reason)
    if not mechanism.moving_joints:
        raise document.error(document.root, "there is no moving joint")


def _with_settings(mechanism: Mechanism, document: Document) -> Mechanism:
    """Apply the home positions, springs, gravity and task of the <mb_dynamics> tag."""
    if (settings := document.optional_child(document.root, "mb_dynamics")) is None:
        return mechanism
    document.allow_only(settings, ("actuators", "trust"), SETTINGS)
    homes = joint_settings(document, "home", mechanism.joint_index, "position")
    guess = {name: document.number(home, "position") for name, home in homes.items()}
    springs = joint_settings(document, "spring", mechanism.joint_index, "stiffness", "position")
    joints = {joint.name: joint for joint in mechanism.joints}
    for name, spring in springs.items():
        stiffness = document.non_negative(spring, "stiffness")
        rest = document.number(spring, "position", 0.0)
        joints[name] = replace(joints[name], stiffness=stiffness, rest_position=rest)
    mechanism = replace(mechanism, joints=tuple(joints.values()), home_guess=guess)
    if (gravity := document.optional_child(settings, "gravity")) is not None:
        document.allow_only(gravity, ("xyz",))
        mechanism = replace(mechanism, gravity=document.numbers(gravity, "xyz", 3))
    if (task := document.optional_child(settings, "task")) is not None:
        document.allow_only(task, ("link", "coordinates"))
        link, names = document.attribute(task, "link"), task.get("coordinates", "").split()
        mechanism = _with_task(mechanism, link, names, document.location(task))
    return mechanism


def _with_task(mechanism: Mechanism, link: str, names: Sequence[str], location: str) -> Mechanism:
    """Set the task. An error names `location` as the place where it was given."""
    if link not in mechanism.links:
        raise DescriptionError(f"{location}: {unknown_name('link', link, mechanism.links)}")
    valid = [*POSE_COORDINATES, *mechanism.joint_index]
    for name in names:
        if name not in valid:
            raise DescriptionError(f"{location}: {unknown_name('coordinate', name, valid)}")
        if names.count(name) > 1:
            raise DescriptionError(f"{location}: the coordinate '{name}' is named twice")
    return replace(mechanism, task=Task(link, tuple(names)))
