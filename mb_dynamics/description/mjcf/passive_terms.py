"""Reads what joints and tendons have alike: limits, damping, friction, a spring and armature."""

from math import inf
from typing import NamedTuple

import numpy as np

from mb_dynamics.core.arrays import Floats
from mb_dynamics.description.document import Element
from mb_dynamics.description.mjcf.scene import MjcfScene


class PassiveTerms(NamedTuple):
    lower: float = -inf
    upper: float = inf
    damping: float = 0.0
    friction: float = 0.0
    armature: float = 0.0
    stiffness: float = 0.0
    rest: float = 0.0
    #: The range to which a joint limits the sum of its actuators.
    efforts: tuple[float, float] = (-inf, inf)

    @property
    def is_limited(self) -> bool:
        return self.lower > -inf or self.upper < inf

    @property
    def exerts_effort(self) -> bool:
        return any((self.damping, self.friction, self.armature, self.stiffness))


def joint_terms(scene: MjcfScene, joint: int) -> PassiveTerms:
    model = scene.model
    rest = model.qpos_spring[model.jnt_qposadr[joint]]
    source = scene.source("joints", joint)
    terms = _terms(scene, source, ("jnt", joint), ("dof", model.jnt_dofadr[joint]), rest)
    if model.jnt_actfrclimited[joint]:
        return terms._replace(efforts=tuple(model.jnt_actfrcrange[joint]))
    return terms


def tendon_terms(scene: MjcfScene, tendon: int) -> PassiveTerms:
    source = scene.source("tendons", tendon)
    shortest, longest = scene.model.tendon_lengthspring[tendon]
    terms = _terms(scene, source, ("tendon", tendon), ("tendon", tendon), shortest)
    if terms.stiffness and shortest != longest:
        scene.target.omit(source, "a spring with a dead band, in springlength, is not modelled")
        return terms._replace(stiffness=0.0)
    return terms


def _terms(
    scene: MjcfScene, source: Element, own: tuple[str, int], dof: tuple[str, int], rest: float
) -> PassiveTerms:
    """`own` and `dof` are the prefix of MuJoCo's arrays, and the index into them."""

    def value(owner: tuple[str, int], name: str, feature: str = "") -> Floats:
        found = getattr(scene.model, f"{owner[0]}_{name}")[owner[1]]
        return np.where(not feature or scene.is_enabled(feature), found, 0.0)

    for owner, name, feature, what in (
        (own, "stiffnesspoly", "spring", "a nonlinear stiffness"),
        (own, "springyield", "spring", "a spring that yields"),
        (dof, "dampingpoly", "damper", "a nonlinear damping"),
    ):
        if scene.uses(f"{owner[0]}_{name}", owner[1]) and scene.is_enabled(feature):
            scene.target.omit(source, f"{what} is not modelled", "keep the linear part")
    lower, upper = value(own, "range") if value(own, "limited", "limit") else (-inf, inf)
    return PassiveTerms(
        lower,
        upper,
        damping=float(value(dof, "damping", "damper")),
        friction=float(value(dof, "frictionloss", "frictionloss")),
        armature=float(value(dof, "armature")),
        stiffness=float(value(own, "stiffness", "spring")),
        rest=rest,
    )
