"""Dampers and springs, which Gazebo gets wrong on a joint that carries little mass in the tree.

Gazebo first steps the tree with these forces implicit, and then applies the welds and dry friction
to the unmodified masses. So a fraction of about `h·d / (m + h·d)` of every force on such a joint is
lost, where h is the step, d the damping and m the joint's inertia in the tree.
"""

from dataclasses import replace
from functools import cache, partial
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular

from mb_dynamics.core.arrays import Floats
from mb_dynamics.core.errors import DescriptionError, listing
from mb_dynamics.gazebo.model import SdfJoint, SdfLink, SdfModel
from mb_dynamics.model.friction import friction_effort, spring_effort
from mb_dynamics.model.spatial import skew

#: Above the first lost fraction a damper is applied explicitly. Above the second, it is refused.
_NEGLIGIBLE, _SIGNIFICANT = 1e-3, 0.01
#: The limit on Σ h·d / m, with the loops closed. Explicit dampers are unstable from 2 on.
_STABILITY_BUDGET = 0.5
#: Gazebo regularizes each constraint by this fraction of its own norm.
_REGULARIZATION = 1e-9
_STEPS = [float(f"{factor}e-{power}") for power in range(2, 7) for factor in (5, 2, 1)]


class Damper(NamedTuple):
    """A damper in parallel with a spring, which is relaxed at the position `rest`."""

    damping: float
    stiffness: float
    rest: float

    def effort(self, position: float, velocity: float) -> float:
        spring = spring_effort(self.stiffness, self.rest, position)
        return -float(spring + friction_effort((self.damping, 0.0, 0.0, 0.0), velocity, 0.0))

    def implicit_inertia(self, step: float) -> float:
        return step * (self.damping + step * self.stiffness)


def extract_dampers(linkage: SdfModel, step: float) -> dict[SdfJoint, Damper]:
    """Remove and return the dampers that Gazebo gets wrong, if they are stable as efforts."""
    if not (dampers := _dampers(linkage)):
        return {}
    tree = _TreeDynamics(linkage)
    lost, extracted, budget = tree.lost_fractions(dampers, step), {}, _STABILITY_BUDGET
    for pair in sorted(dampers, key=lost.__getitem__, reverse=True):
        load = dampers[pair].implicit_inertia(step) * tree.inverse_inertia(pair)
        if lost[pair] > _NEGLIGIBLE and load < budget:
            assert pair.source
            pair.source = replace(pair.source, damping=0.0, stiffness=0.0)
            extracted[pair], budget = dampers[pair], budget - load
    return extracted


def refuse_lost_forces(linkage: SdfModel, step: float, option: str) -> None:
    """Refuse a step at which Gazebo loses forces. The user sets the step by `option`."""
    if not (dampers := _dampers(linkage)):
        return
    fractions_at = partial(_TreeDynamics(linkage).lost_fractions, dampers)
    fractions = fractions_at(step)
    if lost := [pair.name for pair, fraction in fractions.items() if fraction > _SIGNIFICANT]:
        shorter = (h for h in _STEPS if h < step and max(fractions_at(h).values()) < _SIGNIFICANT)
        raise DescriptionError(
            f"at steps of {step:g} s Gazebo misses up to {min(max(fractions.values()), 1):.0%} of "
            f"the efforts, damping and spring forces on {listing(lost)}, whose links are too light "
            "for their dampers or springs. Use the builtin simulator, or give those links more "
            "inertia" + next((f", or set {option} to {h:g}" for h in shorter), "")
        )


def _dampers(linkage: SdfModel) -> dict[SdfJoint, Damper]:
    return {
        pair: Damper(joint.damping, joint.stiffness, joint.rest_position - pair.zero)
        for pair in linkage.pairs
        if (joint := pair.source) and (joint.damping or joint.stiffness)
    }


class _TreeDynamics:
    """The mass matrix and the constraints of the model, with every joint at 0."""

    def __init__(self, linkage: SdfModel) -> None:
        twists = {pair: _twists(pair) for pair in linkage.pairs}
        *starts, count = np.cumsum([0, *map(len, twists.values())]).tolist()
        self._column = dict(zip(twists, starts, strict=True))
        parent_joint = {pair.child: pair for pair in linkage.pairs}

        @cache
        def jacobian(body: SdfLink) -> Floats:
            rows = np.zeros((count, 6))
            while pair := parent_joint.get(body):
                start, body = self._column[pair], pair.parent
                rows[start : start + len(twists[pair])] = twists[pair]
            return rows.T

        def shifted_to(point: Floats, rows: Floats) -> Floats:
            return np.vstack([rows[:3] - skew(point) @ rows[3:], rows[3:]])

        self._mass = np.zeros((count, count))
        for body in parent_joint:
            linear, angular = np.vsplit(shifted_to(body.inertia.center, jacobian(body)), 2)
            self._mass += body.inertia.mass * linear.T @ linear
            self._mass += angular.T @ body.inertia.rotational @ angular
        self._factor = np.linalg.cholesky(self._mass)
        self._inverse = solve_triangular(self._factor, np.eye(count), lower=True)
        welds = [
            np.kron(np.eye(2), stub.pose.rotation.T)
            @ shifted_to(stub.pose.position, jacobian(stub) - jacobian(body))
            for body, stub in linkage.welds
        ]
        with_friction = [
            self._column[pair] for pair in twists if pair.source and pair.source.friction
        ]
        self._free = self._projector(np.vstack([np.zeros((0, count)), *welds]))
        held = np.eye(count) - self._projector(np.vstack([np.eye(count)[with_friction], *welds]))
        #: Projects a velocity on the part that the constraints can cancel.
        self._constrained = self._inverse.T @ held @ self._factor.T

    def _projector(self, rows: Floats) -> Floats:
        """Project on the motions that `rows` allow, in coordinates where the mass matrix is I."""
        rows = rows @ self._inverse.T
        rows /= np.linalg.norm(rows, axis=1, keepdims=True).clip(1e-300)
        values, vectors = np.linalg.eigh(rows.T @ rows)
        free: Floats = vectors * (_REGULARIZATION / (_REGULARIZATION + values.clip(0))) @ vectors.T
        return free

    def inverse_inertia(self, pair: SdfJoint) -> float:
        """Return the joint's acceleration under a unit effort, with the loops closed."""
        unit_effort = self._inverse[:, self._column[pair]]
        return float(unit_effort @ self._free @ unit_effort)

    def lost_fractions(self, dampers: dict[SdfJoint, Damper], step: float) -> dict[SdfJoint, float]:
        columns, added = [self._column[pair] for pair in dampers], np.zeros(len(self._mass))
        added[columns] = [damper.implicit_inertia(step) for damper in dampers.values()]
        lost = self._constrained @ np.linalg.solve(self._mass + np.diag(added), np.diag(added))
        return dict(zip(dampers, np.abs(lost[columns, columns]).tolist(), strict=True))


def _twists(pair: SdfJoint) -> Floats:
    """Return a row for each degree of freedom: the velocity at the origin, then the angular one."""
    axes = np.eye(3) if pair.kind == "ball" else np.array(pair.axes)
    if pair.kind == "prismatic":
        return np.hstack([axes, 0 * axes])
    return np.hstack([np.cross(pair.point, axes) + pair.pitch * axes, axes])
