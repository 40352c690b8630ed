"""Finds the constraint wrenches in all joints, given the net wrench on each link.

Each tree joint transmits the wrench that its subtree needs, minus what the loops supply. The loops'
wrenches are the Lagrange multipliers λ in Gᵀλ = τ - u. Where constraints are redundant, Gᵀ has a
null space: the self-stresses, which can be added to any solution.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mb_dynamics.core.arrays import Floats
from mb_dynamics.core.errors import SingularityError, listing
from mb_dynamics.dynamics.link_wrenches import about, cross, rotated
from mb_dynamics.model.mechanism import JointKind, LinkFrame, Mechanism
from mb_dynamics.solver.constraints import constraint_names
from mb_dynamics.solver.freedoms import SINGULAR
from mb_dynamics.solver.kinematics import Bodies
from mb_dynamics.solver.robot import Robot
from mb_dynamics.solver.system import Configuration, System, least_squares, null_space

_FREEDOMS = {"fixed": 0, "revolute": 1, "prismatic": 1, "universal": 2, "spherical": 3, "planar": 3}
# Smaller entries of a unit self-stress are due to rounding.
_UNSTRESSED = 1e-7


class Balance(NamedTuple):
    wrenches: Floats  # (joints, 6) about `points`
    undetermined: NDArray[np.bool_]  # (joints, 6)
    points: Floats  # (joints, 3)
    base: Floats  # (6,)


class _Frames:
    """Frames that are fixed in links, and whose poses are computed together."""

    def __init__(self, system: System, frames: Sequence[LinkFrame]) -> None:
        sites = [system.sites.of(frame) for frame in frames]
        self._bodies = [site.body for site in sites]
        self._rotations = np.array([site.pose.rotation for site in sites])
        self._positions = np.array([site.pose.position for site in sites])

    def origins(self, bodies: Bodies) -> Floats:
        levers = rotated(bodies.rotation[self._bodies], self._positions)
        return np.asarray(bodies.position[self._bodies] + levers)

    def rotations(self, bodies: Bodies) -> Floats:
        return np.asarray(bodies.rotation[self._bodies] @ self._rotations)


class Equilibrium:
    """Arrays over joints list the tree joints, fixed ones too, and then the loop joints."""

    def __init__(self, robot: Robot, local: bool) -> None:
        mechanism, system = robot.mechanism, robot.system
        joints, loops = mechanism.joints, mechanism.loops
        self.names = [joint.name for joint in joints] + [loop.name for loop in loops]
        self._local, self._rank = local, system.joint_count - robot.mobility
        self._moving = [i for i, joint in enumerate(joints) if joint.kind is not JointKind.FIXED]
        self._root = list(mechanism.links).index(mechanism.root)
        self._carries, transmits = _incidence(mechanism)
        #: (geometric rows, joints): the sign with which each joint transmits a row's wrench.
        self._transmits = transmits.T[system.constraints.owner[: len(system.constraints.first)]]

        starts = [*(LinkFrame(j.parent, j.origin) for j in joints), *(k.predecessor for k in loops)]
        ends = [*(LinkFrame(j.child) for j in joints), *(k.successor for k in loops)]
        self._starts, self._ends = _Frames(system, starts), _Frames(system, ends)
        kinds = [joint.kind.value for joint in joints] + [loop.kind.value for loop in loops]
        self._freedoms = np.array([_FREEDOMS[kind] for kind in kinds], dtype=float)
        # Not `System.size`, which depends on the cuts.
        middles = self._middles(robot.home_configuration.bodies)[self._freedoms > 0]
        span = max(np.linalg.norm(middles - middle, axis=1).max() for middle in middles)
        self._units = np.repeat([1.0, span if span > 1e-6 * system.size else system.size], 3)

    def solve(self, configuration: Configuration, needed: Floats, efforts: Floats) -> Balance:
        """`needed` comes from `LinkWrenches`, and `efforts` is the effort on each moving joint."""
        system, bodies = configuration.system, configuration.bodies
        wrenches = self._carries @ needed
        force, moment = np.hsplit(about(bodies.position[:-1], wrenches[self._moving]), 2)
        loads = np.where(system.tree.slides[:, None], force, moment)
        unbalanced = (loads * bodies.rotation[:-1, :, 2]).sum(axis=1) - efforts

        multipliers, self_stresses = self._multipliers(
            configuration, unbalanced * system.joint_scale
        )
        per_row = self._unit_wrenches(configuration)
        wrenches = wrenches + np.tensordot(multipliers[: len(per_row)], per_row, 1)
        stresses = np.tensordot(self_stresses[:, : len(per_row)], per_row, 1) * system.size
        wrenches = self._least_stressed(wrenches, stresses, self._middles(bodies))

        points = self._ends.origins(bodies)
        found = about(points, np.concatenate([wrenches[None], stresses]))
        if self._local:
            halves = found.reshape(len(found), -1, 2, 3)
            found = (halves @ self._ends.rotations(bodies)).reshape(found.shape)
        undetermined = np.linalg.norm(found[1:], axis=0) > _UNSTRESSED * self._units
        return Balance(found[0], undetermined, points, -np.delete(needed, self._root, 0).sum(0))

    def _multipliers(
        self, configuration: Configuration, unbalanced: Floats
    ) -> tuple[Floats, Floats]:
        """Return a dimensionless solution of Gᵀλ = `unbalanced`, and the self-stresses."""
        if not configuration.jacobian.size:
            return np.zeros(0), np.zeros((0, 0))
        left, values, right = np.linalg.svd(configuration.jacobian)
        rank = self._rank
        if rank and values[rank - 1] < SINGULAR:
            names = constraint_names(configuration.system.mechanism)
            folded = configuration.system.constraints.owner[np.abs(left[:, rank - 1]) > 0.01]
            raise SingularityError(
                f"{listing(names[owner] for owner in np.unique(folded))} folds flat, or a gimbal "
                "in it locks, so the reactions cannot be found"
            )
        return left[:, :rank] @ (right[:rank] @ unbalanced / values[:rank]), left[:, rank:].T

    def _unit_wrenches(self, configuration: Configuration) -> Floats:
        """Return each joint's wrench for each unit multiplier, as (geometric rows, joints, 6)."""
        rows, bodies = configuration.system.constraints, configuration.bodies
        direction = rotated(bodies.rotation[rows.first], rows.direction)
        measured = rotated(bodies.rotation[rows.second], rows.measured)
        is_offset = rows.is_offset[:, None]
        moment = cross(measured + is_offset * bodies.position[rows.second], direction)
        scale = configuration.system.row_scale[: len(moment), None]
        own = np.hstack([is_offset * direction, moment]) / scale
        return np.asarray(self._transmits[:, :, None] * own[:, None])

    def _least_stressed(self, wrenches: Floats, stresses: Floats, middles: Floats) -> Floats:
        """Add the self-stress that minimizes the sum of squared wrenches over all joints.

        A joint counts once per degree of freedom, so a ball joint counts the same as a loop or as
        three hinges, and a weld not at all. What is still undetermined is shared among the welds.
        """
        for weights in (np.sqrt(self._freedoms), self._freedoms == 0):
            if not len(stresses):
                break
            scale = weights[:, None] / self._units
            modes = (about(middles, stresses) * scale).reshape(len(stresses), -1).T
            basis, triangle = np.linalg.qr(modes)
            amounts = least_squares(triangle, (about(middles, wrenches) * scale).ravel() @ basis)
            wrenches = wrenches - np.tensordot(amounts, stresses, 1)
            stresses = np.tensordot(null_space(triangle).T, stresses, 1)
        return wrenches

    def _middles(self, bodies: Bodies) -> Floats:
        """Return the joints' midpoints, so that it does not matter which link carries a slider."""
        return (self._starts.origins(bodies) + self._ends.origins(bodies)) / 2


def _incidence(mechanism: Mechanism) -> tuple[Floats, Floats]:
    """Return which links each joint carries, and the sign of each loop's wrench in it."""
    row = {joint.name: index for index, joint in enumerate(mechanism.joints)}
    column = {link: index for index, link in enumerate(mechanism.links)}
    carries = np.zeros((len(row) + len(mechanism.loops), len(column)))
    for joint in mechanism.outward_joints:
        carries[:, column[joint.child]] = carries[:, column[joint.parent]]
        carries[row[joint.name], column[joint.child]] = 1.0
    first = [column[loop.predecessor.link] for loop in mechanism.loops]
    second = [column[loop.successor.link] for loop in mechanism.loops]
    transmits = carries[:, first] - carries[:, second]
    transmits[len(row) :] = np.eye(len(first))
    return carries, transmits
