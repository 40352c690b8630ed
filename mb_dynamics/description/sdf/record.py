"""The record that our SDF export keeps of its description, since Gazebo's model is not the robot.

That model has stubs, gears and rotor links, and counts its joints from another pose. While it is as
it was written, the record stands for it. Once it is edited, the record only adds what SDF lacks.
"""

from collections.abc import Iterator, Mapping
from copy import deepcopy
from hashlib import sha256

from lxml import etree

from mb_dynamics.description.document import Document, Element, children, tag_of, text_of
from mb_dynamics.description.parsing import parse_xml
from mb_dynamics.description.sdf.plugins import is_closing_hinge, is_weld
from mb_dynamics.description.writing import add, add_origin, remove, settings_of
from mb_dynamics.model.spatial import Pose, rotation_about

_NAMESPACE = "urn:mb_dynamics"
_DESCRIPTION, _ZERO = f"{{{_NAMESPACE}}}description", f"{{{_NAMESPACE}}}zero"
_WITHOUT_EFFECT = ("visual", "collision", "sensor", "light", "self_collide")
#: The settings, and the attributes of settings, that the exported links and joints embody.
_EMBODIED = ("home", "lock", "spring", "gravity", "motor", "rotor", "rotor_inertia")


def add_record(model: Element, urdf: str, zeros: Mapping[str, float]) -> None:
    """Add the record to a finished model. `zeros` are the joints' positions where it reports 0."""
    prefix = {"mb_dynamics": _NAMESPACE}
    for joint, position in zeros.items():
        etree.SubElement(model, _ZERO, {"joint": joint, "position": repr(position)}, prefix)
    robot = etree.fromstring(urdf.encode(), etree.XMLParser(remove_comments=True, remove_pis=True))
    record = etree.SubElement(model, _DESCRIPTION, None, prefix)
    record.text = etree.CDATA(etree.tostring(robot, encoding="unicode"))
    record.set("digest", _digest(model))


def is_unedited(model: Element) -> bool:
    record = model.find(_DESCRIPTION)
    return record is not None and record.get("digest") == _digest(model)


def recorded_robot(document: Document, model: Element) -> Element | None:
    """Return the recorded URDF. Messages about it name the line of the record."""
    if (record := model.find(_DESCRIPTION)) is None:
        return None
    if children(record):  # Gazebo saves the text as elements.
        return deepcopy(children(record)[0])
    robot = parse_xml(text_of(record).encode(), "utf-8", document.location(record))
    for element in robot.iter("*"):
        element.sourceline = record.sourceline
    return robot


def warn_if_recorded(document: Document, part: Element) -> None:
    """Warn of an exported model that is only a part of the robot, whose record is not read."""
    if part.find(_DESCRIPTION) is not None:
        reason = "this export is read as Gazebo simulates it, with joints counted from its start"
        document.warn(part, reason)


def complete_edited(document: Document, model: Element) -> None:
    """Give the translation of an edited export the recorded zeros and settings."""
    if (recorded := recorded_robot(document, model)) is None:
        return
    document.warn(
        model,
        "this export was changed, so it is read as Gazebo simulates it: home is its start, rotors, "
        "gears and coupled motors are passive links, and locked joints are gone. To keep them, "
        "edit the original description and export it again",
    )
    joints = {name: j for name, j in document.named("joint").items() if j.get("type") != "fixed"}
    _shift_zeros(document, model, joints)
    # An <mb_dynamics> in the model is the user's newer word.
    for settings in () if children(model, "mb_dynamics") else children(recorded, "mb_dynamics"):
        own = settings_of(document.root)
        own.attrib.update({str(name): str(value) for name, value in settings.items()})
        for setting in map(deepcopy, children(settings)):
            if tag_of(setting) not in _EMBODIED and setting.get("joint") in (None, *joints):
                etree.strip_attributes(setting, *_EMBODIED)
                own.append(setting)
        document.root.insert(0, own)  # The first mention of the actuators gives their order.


def _shift_zeros(document: Document, model: Element, joints: Mapping[str, Element]) -> None:
    """Count each joint as the description does, and start the search for home where Gazebo does."""
    given = (each for each in model.iterfind(_ZERO) if each.get("joint") in joints)
    zeros = {str(each.get("joint")): document.number(each, "position") for each in given}
    settings = settings_of(document.root)

    def shift(element: Element, attribute: str, amount: float) -> None:
        if attribute in element.attrib:
            value = document.numbers(element, attribute, 1, bounded=False)[0]
            element.set(attribute, repr(float(value + amount * (abs(value) < 1e9))))

    for name, joint in joints.items():
        for mimic in children(joint, "mimic"):
            leader = document.number(mimic, "multiplier") * zeros.get(mimic.get("joint", ""), 0.0)
            shift(mimic, "offset", zeros.get(name, 0.0) - leader)
        if zero := zeros.get(name):
            axis, is_slider = document.axis(joint), joint.get("type") == "prismatic"
            back = Pose(position=-zero * axis) if is_slider else Pose(rotation_about(axis, -zero))
            origin = document.origin(joint) @ back
            remove(document.child(joint, "origin"))
            add_origin(joint, origin)
            for bound in ("lower", "upper"):
                shift(document.child(joint, "limit"), bound, zero)
    own = {each for user in children(model, "mb_dynamics") for each in _joints_at_home(user)}
    for setting in (*children(settings, "spring"), *children(settings, "home")):
        if tag_of(setting) == "spring" or setting.get("joint") not in own:
            shift(setting, "position", zeros.get(setting.get("joint", ""), 0.0))
    for name in sorted(zeros.keys() - _joints_at_home(settings)):
        add(settings, "home", joint=name, position=repr(zeros[name]))


def _joints_at_home(settings: Element) -> set[str]:
    return {home.get("joint", "") for home in children(settings, "home")}


def _digest(model: Element) -> str:
    return sha256(repr([model.get("placement_frame"), *_contents(model)]).encode()).hexdigest()


def _contents(parent: Element) -> Iterator[object]:
    """Yield all in a model that bears on its dynamics, whatever the file's layout."""
    for element in children(parent):
        is_joining = (
            is_weld(element) or is_closing_hinge(element) or children(element, "mimicJoint")
        )
        if (tag := tag_of(element)) not in _WITHOUT_EFFECT and (tag != "plugin" or is_joining):
            attributes = sorted(item for item in element.items() if item[0] != "digest")
            yield tag, attributes, text_of(element).split(), list(_contents(element))
