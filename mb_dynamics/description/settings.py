"""The task, home, springs and gravity of the <mb_dynamics> tag."""

from collections.abc import Sequence
from dataclasses import replace

from mb_dynamics.core.errors import DescriptionError, unknown_name
from mb_dynamics.description.document import Document, Element, children
from mb_dynamics.model.mechanism import POSE_COORDINATES, Mechanism, Task


def with_settings(mechanism: Mechanism, document: Document) -> Mechanism:
    settings = document.optional_child(document.root, "mb_dynamics")
    if settings is None:
        return mechanism
    document.allow_only(settings, ("actuators",), ("task", "actuator", "home", "spring", "gravity"))
    mechanism = replace(mechanism, home_guess=_home_guess(mechanism, document, settings))
    mechanism = _with_springs(mechanism, document, settings)
    if (gravity := document.optional_child(settings, "gravity")) is not None:
        document.allow_only(gravity, ("xyz",))
        mechanism = replace(mechanism, gravity=document.numbers(gravity, "xyz", 3))
    if (task := document.optional_child(settings, "task")) is not None:
        document.allow_only(task, ("link", "coordinates"))
        link, names = document.attribute(task, "link"), task.get("coordinates", "").split()
        mechanism = with_task(mechanism, link, names, document.place(task))
    return mechanism


def with_task(mechanism: Mechanism, link: str, names: Sequence[str], place: str) -> Mechanism:
    """Set the task; `place` says in an error where it was given."""
    if link not in mechanism.links:
        raise DescriptionError(f"{place}: {unknown_name('link', link, mechanism.links)}")
    valid = [*POSE_COORDINATES, *mechanism.joint_index]
    for name in names:
        if name not in valid:
            raise DescriptionError(f"{place}: {unknown_name('coordinate', name, valid)}")
        if names.count(name) > 1:
            raise DescriptionError(f"{place}: the coordinate '{name}' is named twice")
    return replace(mechanism, task=Task(link, tuple(names)))


def _home_guess(mechanism: Mechanism, document: Document, settings: Element) -> dict[str, float]:
    guess: dict[str, float] = {}
    for element in children(settings, "home"):
        document.allow_only(element, ("joint", "position"))
        joint = document.choice(element, "joint", "moving joint", mechanism.joint_index)
        if joint in guess:
            raise document.error(element, f"the joint '{joint}' has a <home> already")
        guess[joint] = document.number(element, "position")
    return guess


def _with_springs(mechanism: Mechanism, document: Document, settings: Element) -> Mechanism:
    joints, sprung = {joint.name: joint for joint in mechanism.joints}, set()
    for element in children(settings, "spring"):
        document.allow_only(element, ("joint", "stiffness", "position"))
        name = document.choice(element, "joint", "moving joint", mechanism.joint_index)
        if name in sprung:
            raise document.error(element, f"the joint '{name}' has a <spring> already")
        sprung.add(name)
        stiffness = document.non_negative(element, "stiffness")
        slack = document.number(element, "position", 0.0)
        joints[name] = replace(joints[name], stiffness=stiffness, rest_position=slack)
    return replace(mechanism, joints=tuple(joints.values()))
