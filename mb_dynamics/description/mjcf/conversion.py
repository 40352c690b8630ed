"""Replaces a document's MJCF by the URDF of the same mechanism."""

from lxml import etree

from mb_dynamics.core.errors import unknown_name
from mb_dynamics.description.document import Document, Element, children
from mb_dynamics.description.mjcf.actuators import read_drives
from mb_dynamics.description.mjcf.bodies import add_bodies
from mb_dynamics.description.mjcf.compilation import compile_model, messages_of_mujoco
from mb_dynamics.description.mjcf.coupled_motors import add_coupled_motors
from mb_dynamics.description.mjcf.equalities import equalities
from mb_dynamics.description.mjcf.omissions import check_omissions
from mb_dynamics.description.mjcf.scene import MjcfScene
from mb_dynamics.description.mjcf.target import UrdfTarget
from mb_dynamics.description.mjcf.tendons import add_tendons
from mb_dynamics.description.writing import add, add_coupling, add_loop, words
from mb_dynamics.model.mechanism import Coupling, Loop


def convert(document: Document) -> None:
    mjcf = document.root
    compiled = compile_model(document)
    name = mjcf.get("model") or (document.path.stem if document.path else "robot")
    document.root = etree.Element("robot", name=name)
    target = UrdfTarget(document)
    document.root.sourceline = target.settings.sourceline = mjcf.sourceline
    with messages_of_mujoco(document, compiled.lines):
        scene = MjcfScene(compiled, target)
    constraints, drives = list(equalities(scene)), read_drives(scene)
    motorized = {joint for drive in drives.values() for joint in drive.joints}
    drives = add_coupled_motors(scene, drives)
    add_bodies(scene, [each for each, _ in constraints if isinstance(each, Loop)], drives)
    couplings = [each for each, _ in constraints if isinstance(each, Coupling)]
    add_tendons(scene, drives, {joint for each in couplings for joint in each.weights})
    for constraint, source in constraints:
        if isinstance(constraint, Loop):
            add_loop(document, constraint, source)
        else:
            add_coupling(document.root, constraint, source)
    _add_velocity_limits(document, mjcf)
    tags = {tag.get("joint"): tag for tag in children(target.settings, "actuator")}
    target.settings.extend(tags[name] for name in drives)  # in MuJoCo's order
    option = next(mjcf.iter("option"), mjcf)
    gravity = scene.model.opt.gravity * scene.is_enabled("gravity")
    add(target.settings, "gravity", option, xyz=words(gravity))
    check_omissions(scene, mjcf, motorized)
    document.root.append(target.settings)
    target.flag_omissions()


def _add_velocity_limits(document: Document, mjcf: Element) -> None:
    """MJCF has none, but a controller needs them. MuJoCo leaves <custom> to its users."""
    limits = {j.get("name", ""): tag for j in document.root for tag in children(j, "limit")}
    for tag in mjcf.iterfind("custom/numeric"):
        kind, _, joint = tag.get("name", "").partition(":")
        if kind == "velocity_limit":
            if joint not in limits:
                raise document.error(tag, unknown_name("moving joint", joint, limits))
            limits[joint].set("velocity", repr(document.non_negative(tag, "data")))
