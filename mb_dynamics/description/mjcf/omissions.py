"""Finds the forces in a model as a whole that its URDF cannot carry."""

from collections.abc import Collection

import mujoco
import numpy as np

from mb_dynamics.description.document import Element
from mb_dynamics.description.mjcf.passive_terms import joint_terms
from mb_dynamics.description.mjcf.scene import MjcfScene


def check_omissions(scene: MjcfScene, mjcf: Element, motorized: Collection[str]) -> None:
    """Call it once all loops are written. `motorized` are the joints on which an actuator acts."""
    if scene.model.opt.density or scene.model.opt.viscosity:
        fluid = next(e for e in mjcf.iter("option") if e.get("density") or e.get("viscosity"))
        scene.target.omit(fluid, "the drag of a fluid, from density and viscosity, is not modelled")
    if scene.model.opt.gravity.any() and scene.is_enabled("gravity"):
        _check_gravity_compensation(scene, motorized)
    _check_free_joints(scene)


def _check_gravity_compensation(scene: MjcfScene, motorized: Collection[str]) -> None:
    """With a motor and `actuatorgravcomp` on each joint above a body, it is the motors' work."""
    model = scene.model
    is_carried = model.jnt_actgravcomp & np.array([j in motorized for j in scene.joints], bool)
    is_passive = np.zeros(model.nbody, bool)
    is_passive[model.jnt_bodyid[is_carried == 0]] = True
    for body in range(1, model.nbody):
        is_passive[body] |= is_passive[model.body_parentid[body]]
        if is_passive[body] and model.body_gravcomp[body] and model.body_mass[body]:
            reason = "gravcomp, a force from nowhere that carries the body, is not modelled"
            scene.target.omit(scene.source("bodies", body), reason, "let the actuators carry it")


def _check_free_joints(scene: MjcfScene) -> None:
    """Their passive terms matter only for a platform, which loops or cables tie to another tree."""
    model = scene.model
    top = dict(zip(scene.links, model.body_rootid, strict=True))
    pairs = ({top[link] for link in pair} for pair in scene.ties)
    tied = {body for pair in pairs if len(pair) == 2 for body in pair}
    for joint in np.flatnonzero(model.jnt_type == int(mujoco.mjtJoint.mjJNT_FREE)).tolist():
        if model.jnt_bodyid[joint] in tied and joint_terms(scene, joint).exerts_effort:
            reason = "a free joint's damping, frictionloss, armature and stiffness are not modelled"
            scene.target.omit(scene.source("joints", joint), reason, "leave them out")
