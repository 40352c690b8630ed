"""Writes joints, loops and settings into a document, and exports it as standalone URDF."""

from collections.abc import Iterable

from lxml import etree

from mb_dynamics.core.arrays import Floats
from mb_dynamics.core.errors import DescriptionError
from mb_dynamics.description.actuators import motor_joints
from mb_dynamics.description.constraints import AXIS_TAGS
from mb_dynamics.description.document import LAST_LINE, Document, Element, children
from mb_dynamics.model.mechanism import Coupling, Loop, Mechanism
from mb_dynamics.model.spatial import Pose, rpy_from_rotation

#: The <limit> of a slider that has none, since URDF requires one. 0 means no limit.
UNLIMITED = {"lower": "-1e9", "upper": "1e9", "effort": "0", "velocity": "0"}
#: The row and the column of each attribute of <inertia>.
MOMENTS = {f"i{'xyz'[i]}{'xyz'[j]}": (i, j) for i in range(3) for j in range(i, 3)}


def words(values: Iterable[float]) -> str:
    """Format numbers to 15 decimals, which hides the rounding error of a rotation."""
    return " ".join(repr(round(float(value), 15) + 0.0) for value in values)


def add(parent: Element, tag: str, source: Element | None = None, /, **attributes: str) -> Element:
    """Append a child. Messages about it name the line of `source`, or else that of its parent."""
    element = etree.SubElement(parent, tag, attributes)
    element.sourceline = min((parent if source is None else source).sourceline or 1, LAST_LINE)  # type: ignore[call-overload]
    return element


def remove(element: Element) -> None:
    if (parent := element.getparent()) is not None:
        parent.remove(element)


def add_joint(
    root: Element, name: str, kind: str, parent: str, child: str, source: Element | None = None
) -> Element:
    joint = add(root, "joint", source, name=name, type=kind)
    add(joint, "parent", link=parent)
    add(joint, "child", link=child)
    return joint


def add_origin(parent: Element, pose: Pose) -> None:
    add(parent, "origin", xyz=words(pose.position), rpy=words(rpy_from_rotation(pose.rotation)))


def add_inertial(
    link: Element, mass: float, frame: Pose, rotational: Floats, source: Element | None = None
) -> None:
    """`rotational` is about the origin of `frame`, in its axes."""
    inertial = add(link, "inertial", source)
    add_origin(inertial, frame)
    add(inertial, "mass", value=repr(float(mass)))
    add(inertial, "inertia", **{n: repr(float(rotational[at])) for n, at in MOMENTS.items()})


def add_loop(document: Document, loop: Loop, source: Element) -> None:
    element = add(document.root, "loop", source, name=loop.name, type=loop.kind.value)
    for tag, frame in (("predecessor", loop.predecessor), ("successor", loop.successor)):
        add_origin(add(element, tag, link=frame.link), frame.origin)
    for tag, axis in zip(AXIS_TAGS[loop.kind], (loop.axis, loop.axis2), strict=False):
        add(element, tag, xyz=words(axis))


def add_coupling(root: Element, coupling: Coupling, source: Element) -> None:
    element = add(root, "coupling", source, name=coupling.name, offset=repr(float(coupling.offset)))
    for joint, weight in coupling.weights.items():
        add(element, "joint", name=joint, weight=repr(float(weight)))


def settings_of(root: Element) -> Element:
    """Return the <mb_dynamics> tag, and add it if there is none."""
    found = next((tag for tag in root.iterchildren("{*}mb_dynamics") if not tag.prefix), None)
    return add(root, "mb_dynamics") if found is None else found


def standalone_urdf(urdf: str, mechanism: Mechanism) -> str:
    """Return `urdf` indented, with all that `load` overrode in `mechanism` written into it."""
    root = etree.fromstring(urdf, etree.XMLParser(resolve_entities=False))
    if task := mechanism.task:
        settings = settings_of(root)
        tags = children(settings, "task") or [add(settings, "task")]
        tags[0].attrib.update({"link": task.link, "coordinates": " ".join(task.coordinates)})
    if not mechanism.presumed:  # A tag would confirm a motor that is in question.
        _name_actuators(root, mechanism)
    if mechanism.trusted:
        settings_of(root).set("trust", " ".join(mechanism.trusted))
    written = {tag.get("joint") for tag in root.iterfind("{*}mb_dynamics/{*}lock")}
    for joint in mechanism.locked:
        if joint not in written:
            add(settings_of(root), "lock", joint=joint)
    return xml_text(root)


def xml_text(root: Element) -> str:
    """Indent `root` in place, and return the text of its file."""
    etree.indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{etree.tostring(root, encoding="unicode")}\n'


def _name_actuators(root: Element, mechanism: Mechanism) -> None:
    """Give each driven motor an <actuator> with its rotor's values, from whichever dialect.

    The file keeps all its motors. If only some are driven, the attribute `actuators` lists them.
    """
    described = [joint for joint in motor_joints(root) if joint in mechanism.joint_index]
    motors = {motor.joint: motor for motor in mechanism.actuators}
    driven = [actuator.joint for actuator in mechanism.actuators]
    if not (described or driven):
        return
    settings = settings_of(root)
    if described in ([], driven):
        described = driven
        settings.attrib.pop("actuators", "")
    elif spaced := [name for name in driven if name.split() != [name]]:
        raise DescriptionError(f"rename the joint '{spaced[0]}', since its name has spaces")
    else:
        settings.set("actuators", " ".join(driven))
    tags = {tag.get("joint"): tag for tag in children(settings, "actuator")}
    for motor in (motors[joint] for joint in described if joint in motors):
        joint, ratio, inertia = motor.joint, repr(motor.gear_ratio), repr(motor.rotor_inertia)
        tag = tags[joint] if joint in tags else add(settings, "actuator", joint=joint)
        tag.attrib.update({"gear_ratio": ratio, "rotor_inertia": inertia})
