"""Reads which joints are driven, from <ros2_control>, <transmission> and <actuator>."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from mb_dynamics.core.errors import DescriptionError, listing, unknown_name
from mb_dynamics.description.document import Document, Element, children, tag_of
from mb_dynamics.description.transmissions import reduction_in, transmissions
from mb_dynamics.model.mechanism import POSE_COORDINATES, Actuator, Mechanism


def read_actuators(document: Document, joints: Sequence[str]) -> tuple[Actuator, ...]:
    """Return one actuator for each driven joint, in the order of their first mention."""
    # A joint that has been made fixed often keeps its transmission.
    fixed = {name for name in document.named("joint") if name not in joints}
    mentions = [
        (element, name)
        for element, name in _mentions(document.root)
        if tag_of(element) == "actuator" or element.get(name) not in fixed
    ]
    driven = [document.choice(element, name, "moving joint", joints) for element, name in mentions]
    found = {joint: Actuator(joint) for joint in driven}
    for joint, field, value in _rotor_values(document, joints):
        if joint in found:
            found[joint] = replace(found[joint], **{field: value})  # type: ignore[arg-type]
    return tuple(found.values())


def with_described_actuators(mechanism: Mechanism, document: Document) -> Mechanism:
    """Drive every joint that the description suggests. `Robot` removes a presumed surplus."""
    joints = list(mechanism.joint_index)
    actuators, tagged = read_actuators(document, joints), set(_actuator_tags(document, joints))
    tagged.update(*(motor.ratios for motor in mechanism.motors if motor.shaft in joints))
    # With this attribute, ros2_control commands a follower like any other joint.
    unlinked = document.root.iterfind("{*}ros2_control/{*}joint[@mimic='false']")
    commanded = {joint.get("name") for joint in unlinked}
    mimics = (name for name, joint in document.named("joint").items() if children(joint, "mimic"))
    return replace(
        mechanism,
        actuators=actuators,
        presumed=tuple(motor.joint for motor in actuators if motor.joint not in tagged),
        followers=tuple(name for name in mimics if name not in commanded),
    )


def joint_settings(
    document: Document, tag: str, joints: Collection[str], *attributes: str
) -> dict[str, Element]:
    """Return the children `tag` of <mb_dynamics> by joint. A joint may have only one."""
    found: dict[str, Element] = {}
    for settings in children(document.root, "mb_dynamics"):
        for element in children(settings, tag):
            document.allow_only(element, ("joint", *attributes))
            joint = document.choice(element, "joint", "moving joint", joints)
            if found.setdefault(joint, element) is not element:
                article = "an" if tag == "actuator" else "a"
                raise document.error(element, f"the joint '{joint}' has {article} <{tag}> already")
    return found


def motor_joints(root: Element) -> list[str]:
    """Return the joints that the description gives a motor, in file order."""
    return list(dict.fromkeys(element.get(name, "") for element, name in _mentions(root)))


def with_actuators(
    mechanism: Mechanism, names: Sequence[str], location: str = "actuators"
) -> Mechanism:
    """Drive these joints, in this order. Any other motor that is in no loop is held at home."""
    _require_joints(mechanism, names, location)
    for coupled in (motor for motor in mechanism.motors if motor.shaft in names):
        reason = f"'{coupled.shaft}' is a motor's shaft; name its joints, {listing(coupled.ratios)}"
        raise DescriptionError(f"{location}: {reason}")
    motors = {actuator.joint: actuator for actuator in mechanism.actuators}
    unpowered = tuple(motor for joint, motor in motors.items() if joint not in names)
    constrained = _coupled_to(mechanism, {*names, *mechanism.joints_in_loops})
    return replace(
        mechanism,
        actuators=tuple(motors.get(name, Actuator(name)) for name in names),
        unpowered=unpowered,
        presumed=(),
        held=tuple(motor.joint for motor in unpowered if motor.joint not in constrained),
    )


def with_locks(mechanism: Mechanism, document: Document, names: Sequence[str]) -> Mechanism:
    """Hold these joints, and those of <lock>, at home. None stays an actuator or a coordinate."""
    _require_joints(mechanism, names, "lock")
    locked = dict.fromkeys((*joint_settings(document, "lock", mechanism.joint_index), *names))
    stopped = tuple(motor for motor in mechanism.actuators if motor.joint in locked)
    if task := mechanism.task:
        free = (n for n in task.coordinates if n in POSE_COORDINATES or n not in locked)
        task = replace(task, coordinates=tuple(free))
    return replace(
        mechanism,
        actuators=tuple(motor for motor in mechanism.actuators if motor not in stopped),
        unpowered=mechanism.unpowered + stopped,
        held=tuple(dict.fromkeys((*mechanism.held, *locked))),
        locked=tuple(locked),
        task=task,
    )


def with_effort_ratings(mechanism: Mechanism, document: Document) -> Mechanism:
    """Add the `min_effort` and `rated_effort` of each <actuator> to its joint's limits."""
    joints = {joint.name: joint for joint in mechanism.joints}
    for name, tag in _actuator_tags(document, list(mechanism.joint_index)).items():
        if "min_effort" in tag.attrib:
            least, limits = document.number(tag, "min_effort"), joints[name].limits
            if least >= limits.effort:
                reason = f"min_effort must be below the joint's effort limit of {limits.effort:g}"
                raise document.error(tag, reason)
            joints[name] = replace(joints[name], limits=replace(limits, min_effort=least))
        if "rated_effort" in tag.attrib:
            rated, limits = document.number(tag, "rated_effort"), joints[name].limits
            if not 0 < rated <= limits.effort:
                reason = (
                    f"rated_effort must be above 0, up to the effort limit of {limits.effort:g}"
                )
                raise document.error(tag, reason)
            joints[name] = replace(joints[name], limits=replace(limits, rated_effort=rated))
    return replace(mechanism, joints=tuple(joints.values()))


def _require_joints(mechanism: Mechanism, names: Sequence[str], location: str) -> None:
    for name in names:
        if name not in mechanism.joint_index:
            reason = unknown_name("moving joint", name, mechanism.joint_index)
            raise DescriptionError(f"{location}: {reason}")
        if names.count(name) > 1:
            raise DescriptionError(f"{location}: '{name}' is named twice")


def _actuator_tags(document: Document, joints: Sequence[str]) -> dict[str, Element]:
    return joint_settings(
        document, "actuator", joints, "gear_ratio", "rotor_inertia", "min_effort", "rated_effort"
    )


def _mentions(root: Element) -> Iterator[tuple[Element, str]]:
    """Yield each element that names a driven joint, and the attribute that holds the name."""
    for element in children(root):
        if tag_of(element) == "ros2_control":
            joints = children(element, "joint")
            yield from ((j, "name") for j in joints if children(j, "command_interface"))
        elif tag_of(element) == "transmission":
            yield from ((joint, "name") for joint in children(element, "joint"))
        elif tag_of(element) == "mb_dynamics":
            yield from ((actuator, "joint") for actuator in children(element, "actuator"))
            yield from ((joint, "name") for joint in element.iterfind("{*}motor/{*}joint"))


def _rotor_values(document: Document, moving: Sequence[str]) -> Iterator[tuple[str, str, float]]:
    """Yield (joint, field of `Actuator`, value). A later value overrides an earlier one."""

    def nonzero(element: Element, ratio: float) -> float:
        if ratio == 0:
            raise document.error(element, "the gear ratio is 0; it is 1 for a direct drive")
        return ratio

    for transmission in transmissions(document):
        joints = children(transmission, "joint")
        if len(joints) == 1 and (ratio := reduction_in(document, transmission)):
            yield document.attribute(joints[0], "name"), "gear_ratio", ratio
    for transmission in children(document.root, "transmission"):
        for joint in children(transmission, "joint")[:1]:
            name = document.attribute(joint, "name")
            for tag in transmission.iter("{*}gear_ratio", "{*}rotor_inertia"):
                if tag_of(tag) == "drake:gear_ratio":
                    yield name, "gear_ratio", nonzero(tag, document.non_negative(tag, "value"))
                elif tag_of(tag) == "drake:rotor_inertia":
                    yield name, "rotor_inertia", document.non_negative(tag, "value")
    for name, tag in _actuator_tags(document, moving).items():
        if "gear_ratio" in tag.attrib:
            yield name, "gear_ratio", nonzero(tag, document.number(tag, "gear_ratio"))
        if "rotor_inertia" in tag.attrib:
            yield name, "rotor_inertia", document.non_negative(tag, "rotor_inertia")


def _coupled_to(mechanism: Mechanism, joints: set[str]) -> set[str]:
    # A motor's shaft follows its joints, and does not tie them to each other.
    shafts = {motor.shaft for motor in mechanism.motors}
    ties = [c.weights for c in mechanism.couplings if shafts.isdisjoint(c.weights)]
    while True:
        coupled = [weights for weights in ties if not joints.isdisjoint(weights)]
        if (grown := joints.union(*coupled)) == joints:
            return joints
        joints = grown
