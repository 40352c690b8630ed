"""Replaces a document's MJCF by the URDF of the same mechanism."""

import numpy as np
from lxml import etree

from mb_dynamics.core.errors import unknown_name
from mb_dynamics.description.document import Document, Element, children
from mb_dynamics.description.mjcf.actuators import read_drives
from mb_dynamics.description.mjcf.bodies import add_bodies
from mb_dynamics.description.mjcf.compilation import compile_model, messages_of_mujoco
from mb_dynamics.description.mjcf.coupled_motors import add_coupled_motors
from mb_dynamics.description.mjcf.equalities import equalities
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
    constraints, drives = list(equalities(scene)), add_coupled_motors(scene, read_drives(scene))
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
    if scene.model.opt.density or scene.model.opt.viscosity:
        fluid = (e for e in mjcf.iter("option") if e.get("density") or e.get("viscosity"))
        target.omit(next(fluid), "the drag of a fluid, from density and viscosity, is not modelled")
    _check_gravity_compensation(scene)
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


def _check_gravity_compensation(scene: MjcfScene) -> None:
    """With `actuatorgravcomp` on each joint above a body, it is the actuators' own work."""
    model = scene.model
    is_passive = np.zeros(model.nbody, bool)
    is_passive[model.jnt_bodyid[~model.jnt_actgravcomp.astype(bool)]] = True
    for body in range(1, model.nbody):
        is_passive[body] |= is_passive[model.body_parentid[body]]
        if is_passive[body] and model.body_gravcomp[body] and model.body_mass[body]:
            reason = "gravcomp, a force from nowhere that carries the body, is not modelled"
            scene.target.omit(scene.source("bodies", body), reason, "let the actuators carry it")
