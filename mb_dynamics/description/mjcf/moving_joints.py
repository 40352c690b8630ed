"""Completes a hinge or a slider with its limits, passive terms, motor and home."""

from math import inf, isfinite

import numpy as np

from mb_dynamics.core.arrays import Floats
from mb_dynamics.description.document import Element
from mb_dynamics.description.mjcf.actuators import Drive
from mb_dynamics.description.mjcf.passive_terms import PassiveTerms
from mb_dynamics.description.mjcf.target import UrdfTarget, exact
from mb_dynamics.description.writing import UNLIMITED, add, words

# URDF takes an effort limit of 0 for none, so this share of the lower bound stands for 0.
_NEXT_TO_NOTHING = 1e-12
# URDF has no infinity, so this stands for the open end of a range.
_FAR = float(UNLIMITED["upper"])


def make_moving(
    target: UrdfTarget,
    joint: Element,
    axis: Floats,
    terms: PassiveTerms,
    home: float = 0.0,
    drive: Drive | None = None,
) -> None:
    name = joint.get("name", "")
    add(joint, "axis", xyz=words(axis))
    limit = dict(UNLIMITED)
    if terms.is_limited:
        limit |= exact(lower=max(terms.lower, -_FAR), upper=min(terms.upper, _FAR))
    elif joint.get("type") == "revolute":
        joint.set("type", "continuous")
        del limit["lower"], limit["upper"]
    least, most = _effort_range(terms, drive)
    if drive and most < 0:
        target.omit(drive.source, "a drive that always exerts a negative effort is not modelled")
        reason = f"an effort limit cannot be negative, so the upper bound {most:g} is taken as 0"
        target.document.warn(drive.source, reason)
    if isfinite(most):
        limit |= exact(effort=max(most, -_NEXT_TO_NOTHING * least))
    add(joint, "limit", **limit)
    if drive:
        rotor = (terms.armature + drive.armature) / drive.gear**2
        numbers = {"gear_ratio": drive.gear, "rotor_inertia": rotor}
        numbers |= {"min_effort": least} if least != -most else {}
        target.setting("actuator", drive.source, name, **numbers)
    elif terms.armature:
        target.setting("rotor", joint, name, inertia=terms.armature)
    damping = terms.damping + (drive.damping if drive else 0.0)
    if damping or terms.friction:
        add(joint, "dynamics", **exact(damping=damping, friction=terms.friction))
    if terms.stiffness:
        target.setting("spring", joint, name, stiffness=terms.stiffness, position=terms.rest)
    if home:
        target.setting("home", joint, name, position=home)


def _effort_range(terms: PassiveTerms, drive: Drive | None) -> tuple[float, float]:
    least, most = np.clip([drive.lower, drive.upper] if drive else [-inf, inf], *terms.efforts)
    if not drive and least < 0 < most:  # Only an <actuator> can have a lower bound of its own.
        most = min(most, -least)
    if least < -_FAR and most > _FAR:
        return -inf, inf
    return max(least, -_FAR), most
