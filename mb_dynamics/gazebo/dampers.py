"""Dampers and springs, which Gazebo gets wrong on a joint that carries little mass in its tree.

Gazebo steps the tree first, with these forces implicit, and then lets the welds and dry friction
act on the bare masses. So of any force on such a joint, be it an effort or the damper's own, a
share of about h·d / (m + h·d) is swallowed, where h is the step and m the inertia in the tree.
"""

from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular

from mb_dynamics.core.arrays import Floats
from mb_dynamics.core.errors import listing
from mb_dynamics.gazebo.parts import SdfJoint, SdfLink, SdfModel
from mb_dynamics.model.spatial import skew

#: Above these swallowed shares a damper is applied from outside, and a force counts as lost.
_NEGLIGIBLE, _LOST = 1e-3, 0.01
#: Forces from outside are unstable once this sum of h·d / m, with the loops closed, reaches 2.
_STABLE = 0.5
#: Gazebo softens each constraint by this share of its own size.
_SOFTNESS = 1e-9
_STEPS = [factor * 10.0**-power for power in range(2, 7) for factor in (5, 2, 1)]


class Damper(NamedTuple):
    """With the spring beside it, which is slack where its pair is at `rest`."""

    damping: float
    stiffness: float
    rest: float

    def effort(self, position: float, velocity: float) -> float:
        return self.stiffness * (self.rest - position) - self.damping * velocity


def take_out_dampers(linkage: SdfModel, step: float) -> dict[SdfJoint, Damper]:
    """Remove those that Gazebo would get wrong, as far as it is stable to apply them as efforts."""
    if not (dampers := _dampers(linkage)):
        return {}
    tree = _Tree(linkage)
    swallowed, taken, room = tree.swallowed(dampers, step), {}, _STABLE
    for pair in sorted(dampers, key=swallowed.__getitem__, reverse=True):
        load = _added_inertia(dampers[pair], step) * tree.mobility(pair)
        if swallowed[pair] > _NEGLIGIBLE and load < room:
            assert pair.joint
            pair.joint = replace(pair.joint, damping=0.0, stiffness=0.0)
            taken[pair], room = dampers[pair], room - load
    return taken


def note_lost_forces(linkage: SdfModel, step: float) -> None:
    if not (dampers := _dampers(linkage)):
        return
    tree = _Tree(linkage)
    swallowed = tree.swallowed(dampers, step)
    if lost := [pair.name for pair, share in swallowed.items() if share > _LOST]:
        shorter = (each for each in _STEPS if each < step)
        good = next((h for h in shorter if max(tree.swallowed(dampers, h).values()) < _LOST), None)
        linkage.losses.append(
            f"at steps of {step:g} s Gazebo misses up to {min(max(swallowed.values()), 1):.0%} of "
            f"the efforts, damping and spring forces on {listing(lost)}, whose links are too light "
            "for their dampers or springs. Give those links more inertia"
            + (f", or use steps of {good:g} s" if good else "")
        )


def _dampers(linkage: SdfModel) -> dict[SdfJoint, Damper]:
    return {
        pair: Damper(joint.damping, joint.stiffness, joint.rest_position - pair.zero)
        for pair in linkage.pairs
        if (joint := pair.joint) and (joint.damping or joint.stiffness)
    }


def _added_inertia(damper: Damper, step: float) -> float:
    return step * (damper.damping + step * damper.stiffness)


class _Tree:
    """The linkage's mass matrix and constraints, at its zero."""

    def __init__(self, linkage: SdfModel) -> None:
        twists = {pair: _twists(pair) for pair in linkage.pairs}
        *starts, count = np.cumsum([0, *map(len, twists.values())]).tolist()
        self._column = dict(zip(twists, starts, strict=True))
        carrier = {pair.child: pair for pair in linkage.pairs}

        @cache
        def jacobian(body: SdfLink) -> Floats:
            rows = np.zeros((count, 6))
            while pair := carrier.get(body):
                start, body = self._column[pair], pair.parent
                rows[start : start + len(twists[pair])] = twists[pair]
            return rows.T

        def at(point: Floats, rows: Floats) -> Floats:
            return np.vstack([rows[:3] - skew(point) @ rows[3:], rows[3:]])

        self._mass = np.zeros((count, count))
        for body in carrier:
            linear, angular = np.vsplit(at(body.inertia.center, jacobian(body)), 2)
            self._mass += body.inertia.mass * linear.T @ linear
            self._mass += angular.T @ body.inertia.rotational @ angular
        self._factor = np.linalg.cholesky(self._mass)
        self._inverse = solve_triangular(self._factor, np.eye(count), lower=True)
        welds = [
            np.kron(np.eye(2), stub.pose.rotation.T)
            @ at(stub.pose.position, jacobian(stub) - jacobian(body))
            for body, stub in linkage.welds
        ]
        rubbing = [self._column[pair] for pair in twists if pair.joint and pair.joint.friction]
        self._free = self._left_free(np.vstack([np.zeros((0, count)), *welds]))
        held = np.eye(count) - self._left_free(np.vstack([np.eye(count)[rubbing], *welds]))
        #: Gives the part of a velocity that the constraints may take back.
        self._taken_back = self._inverse.T @ held @ self._factor.T

    def _left_free(self, rows: Floats) -> Floats:
        """The projection on the motions that `rows` allow, where the mass matrix is 1."""
        rows = rows @ self._inverse.T
        rows /= np.linalg.norm(rows, axis=1, keepdims=True).clip(1e-300)
        squares, directions = np.linalg.eigh(rows.T @ rows)
        free: Floats = directions * (_SOFTNESS / (_SOFTNESS + squares.clip(0.0))) @ directions.T
        return free

    def mobility(self, pair: SdfJoint) -> float:
        """Its acceleration under a unit effort, with the loops closed."""
        push = self._inverse[:, self._column[pair]]
        return float(push @ self._free @ push)

    def swallowed(self, dampers: dict[SdfJoint, Damper], step: float) -> dict[SdfJoint, float]:
        columns, added = [self._column[pair] for pair in dampers], np.zeros(len(self._mass))
        added[columns] = [_added_inertia(damper, step) for damper in dampers.values()]
        shares = np.diag(
            self._taken_back @ np.linalg.solve(self._mass + np.diag(added), np.diag(added))
        )
        return dict(zip(dampers, np.abs(shares[columns]).tolist(), strict=True))


def _twists(pair: SdfJoint) -> Floats:
    """(freedoms, 6): the velocity of the model's origin, then the angular one."""
    axes = np.eye(3) if pair.kind == "ball" else np.array(pair.axes)
    if pair.kind == "prismatic":
        return np.hstack([axes, 0 * axes])
    return np.hstack([np.cross(pair.point, axes) + pair.pitch * axes, axes])
