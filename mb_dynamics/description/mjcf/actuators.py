"""Reads what the actuators can exert on each joint and tendon.

An actuator's control law, such as a position servo's, is no part of the mechanism. The efforts
are what the actuators must exert, however they make it.
"""

from collections import defaultdict
from dataclasses import dataclass
from math import inf

import mujoco
import numpy as np

from mb_dynamics.description.document import Element
from mb_dynamics.description.mjcf.routes import route_of
from mb_dynamics.description.mjcf.scene import MjcfScene

_TRN, _GAIN, _DYN = mujoco.mjtTrn, mujoco.mjtGain, mujoco.mjtDyn
_ON_SCALAR_JOINT = (mujoco.mjtJoint.mjJNT_HINGE, mujoco.mjtJoint.mjJNT_SLIDE)
_AFFINE_BIAS = int(mujoco.mjtBias.mjBIAS_AFFINE)
_GROUP_BITS = 31


@dataclass
class Drive:
    """All the actuators of one joint or tendon. The values are on its side of the gear."""

    #: These three are the first actuator's.
    name: str
    source: Element
    gear: float
    #: The weight of each joint in the length that it drives. A spatial tendon has none.
    joints: dict[str, float]
    lower: float = 0.0
    upper: float = 0.0
    damping: float = 0.0
    armature: float = 0.0


def read_drives(scene: MjcfScene) -> dict[str, Drive]:
    """Return them by the name of the joint or tendon, in the order of their first actuators."""
    model = scene.model
    drives: dict[str, Drive] = {}
    reach: defaultdict[str, list[float]] = defaultdict(list)
    for index in range(model.nactuator):
        source, group = scene.source("actuators", index), int(model.actuator_group[index])
        gear = float(model.actuator_gear[model.actuator_outadr[index], 0])
        is_off = 0 <= group < _GROUP_BITS and model.opt.disableactuator >> group & 1
        if is_off and not (model.actuator_damping[index] or model.actuator_armature[index]):
            continue
        if reason := _unmodelled(scene, index, bool(is_off)):
            scene.target.omit(source, f"{reason} is not modelled")
        elif gear and (driven := _driven(scene, index)):
            name, joints = driven
            own = model.actuator(index).name or f"{name}_motor"
            drive = drives.setdefault(name, Drive(own, source, gear, joints))
            lower, upper = sorted(gear * bound for bound in _force_range(scene, index))
            drive.lower += lower
            drive.upper += upper
            drive.damping += gear**2 * model.actuator_damping[index] * scene.is_enabled("damper")
            drive.armature += gear**2 * model.actuator_armature[index]
            reach[name] += (gear * bound for bound in _tendon_range(scene, index))
    for name, drive in drives.items():
        bounds = np.clip([drive.lower, drive.upper], min(reach[name]), max(reach[name]))
        drive.lower, drive.upper = bounds.tolist()
    return drives


def _unmodelled(scene: MjcfScene, index: int, is_off: bool) -> str:
    model = scene.model
    way, gain = _TRN(model.actuator_trntype[index]), _GAIN(model.actuator_gaintype[index])
    if way in (_TRN.mjTRN_JOINT, _TRN.mjTRN_JOINTINPARENT):
        if mujoco.mjtJoint(model.jnt_type[model.actuator_trnid[index, 0]]) not in _ON_SCALAR_JOINT:
            return "an actuator on a ball joint or a free joint"
    elif way != _TRN.mjTRN_TENDON:
        return "an actuator on a site, a slider-crank or a body"
    if gain in (_GAIN.mjGAIN_MUSCLE, _GAIN.mjGAIN_USER):
        return "a muscle, or a gain of the user's own,"
    if gain in (_GAIN.mjGAIN_FIXED, _GAIN.mjGAIN_AFFINE) and not model.actuator_gainprm[index, 0]:
        return "an actuator that cannot drive from rest, such as a damper,"
    if model.actuator_dampingpoly[index].any():
        return "an actuator with a nonlinear damping"
    # Only an affine bias is known to be a control law. A DC motor's holds its losses.
    if model.actuator_biastype[index] > _AFFINE_BIAS and model.actuator_biasprm[index].any():
        return "a motor's cogging or LuGre friction, or another bias that is not affine,"
    return "a disabled actuator with damping or armature" if is_off else ""


def _driven(scene: MjcfScene, index: int) -> tuple[str, dict[str, float]] | None:
    driven = scene.model.actuator_trnid[index, 0]
    if _TRN(scene.model.actuator_trntype[index]) != _TRN.mjTRN_TENDON:
        return scene.joints[driven], {scene.joints[driven]: 1.0}
    route = route_of(scene, driven)
    return (scene.tendons[driven], route.joints) if route else None


def _force_range(scene: MjcfScene, index: int) -> list[float]:
    """A servo's `ctrlrange` bounds its set-point, and only a plain motor's bounds its force."""
    model, bounds = scene.model, np.array([-inf, inf])
    has_bias = model.actuator_biastype[index] and model.actuator_biasprm[index].any()
    if _GAIN(model.actuator_gaintype[index]) == _GAIN.mjGAIN_FIXED and not has_bias:
        control = model.actuator_ctrladr[index]
        integrates = _DYN(model.actuator_dyntype[index]) == _DYN.mjDYN_INTEGRATOR
        if model.actuator_ctrllimited[control] and scene.is_enabled("clampctrl") and not integrates:
            bounds = model.actuator_ctrlrange[control]
        if model.actuator_actlimited[index]:
            bounds = bounds.clip(*model.actuator_actrange[index])
        bounds = np.sort(model.actuator_gainprm[index, 0] * bounds)
    if model.actuator_forcelimited[index]:
        bounds = bounds.clip(*model.actuator_forcerange[index])
    return [float(bound) for bound in bounds]


def _tendon_range(scene: MjcfScene, index: int) -> list[float]:
    """It bounds the sum of a tendon's actuators. Unlike a joint's, it does so before the gear."""
    model, tendon = scene.model, scene.model.actuator_trnid[index, 0]
    is_on_tendon = _TRN(model.actuator_trntype[index]) == _TRN.mjTRN_TENDON
    if is_on_tendon and model.tendon_actfrclimited[tendon]:
        return [float(bound) for bound in model.tendon_actfrcrange[tendon]]
    return [-inf, inf]
