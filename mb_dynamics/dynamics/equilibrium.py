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
from mb_dynamics.dynamics.link_wrenches import about, rotated
from mb_dynamics.kinematics.batch import Configurations, RowError, matvec
from mb_dynamics.model.friction import friction_effort, sliding_directions, spring_effort
from mb_dynamics.model.mechanism import JointKind, LinkFrame, Mechanism
from mb_dynamics.solver.constraints import constraint_names
from mb_dynamics.solver.freedoms import SINGULAR
from mb_dynamics.solver.kinematics import Bodies
from mb_dynamics.solver.robot import Robot
from mb_dynamics.solver.system import RANK_TOLERANCE, System

_FREEDOMS = {"fixed": 0, "revolute": 1, "prismatic": 1, "universal": 2, "spherical": 3, "planar": 3}
# Smaller entries of a unit self-stress are due to rounding.
_UNSTRESSED = 1e-7
_LEAST_EIGENVALUE = 1e-4


class Balance(NamedTuple):
    """Each field has rows first."""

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
        levers = rotated(bodies.rotation[:, self._bodies], self._positions)
        return np.asarray(bodies.position[:, self._bodies] + levers)

    def rotations(self, bodies: Bodies) -> Floats:
        return np.asarray(bodies.rotation[:, self._bodies] @ self._rotations)


class Equilibrium:
    """Arrays over joints list the tree joints, fixed ones too, and then the loop joints."""

    def __init__(self, robot: Robot, local: bool) -> None:
        mechanism, system = robot.mechanism, robot.system
        joints, loops = mechanism.joints, mechanism.loops
        self.names = [joint.name for joint in joints] + [loop.name for loop in loops]
        self._actuated, self._gearboxes = mechanism.actuated, robot.gearboxes
        self._local, self._rank = local, system.joint_count - robot.mobility
        self._moving = [i for i, joint in enumerate(joints) if joint.kind is not JointKind.FIXED]
        self._root = list(mechanism.links).index(mechanism.root)
        self._carries, self._transmits = _incidence(mechanism)
        #: (loops, geometric rows): 1 where a row belongs to a loop.
        self._owns = np.eye(len(loops))[
            :, system.constraints.owner[: len(system.constraints.first)]
        ]

        starts = [*(LinkFrame(j.parent, j.origin) for j in joints), *(k.predecessor for k in loops)]
        ends = [*(LinkFrame(j.child) for j in joints), *(k.successor for k in loops)]
        self._starts, self._ends = _Frames(system, starts), _Frames(system, ends)
        kinds = [joint.kind.value for joint in joints] + [loop.kind.value for loop in loops]
        self._slides = not {"prismatic", "planar"}.isdisjoint(kinds)
        self._freedoms = np.array([_FREEDOMS[kind] for kind in kinds], dtype=float)
        # Not `System.size`, which depends on the cuts.
        middles = self._middles(Configurations(system, robot.home[None]).bodies)[
            0, self._freedoms > 0
        ]
        span = max(np.linalg.norm(middles - middle, axis=1).max() for middle in middles)
        self._units = np.repeat([1.0, span if span > 1e-6 * system.size else system.size], 3)

    def driving_efforts(
        self, system: System, joints: Floats, efforts: Floats, friction_velocity: float
    ) -> Floats:
        """Return the `efforts`, less what each joint's rotor, friction and spring take."""
        tree, (positions, velocities, accelerations) = system.tree, joints
        directions = sliding_directions(velocities, system.joint_scale, friction_velocity)
        driving = -friction_effort(tree.friction_law, velocities, directions)
        driving -= spring_effort(tree.stiffness, tree.rest_position, positions)
        sliding = velocities[:, self._gearboxes.joints], directions[:, self._gearboxes.joints]
        driving[:, self._actuated] += efforts
        if self._gearboxes.has_load_friction:
            driving[:, self._actuated] -= self._gearboxes.included_friction(efforts, *sliding)
        return np.asarray(driving - tree.rotor_inertia * accelerations)

    def solve(self, configurations: Configurations, needed: Floats, efforts: Floats) -> Balance:
        """`needed` comes from `LinkWrenches`, and `efforts` from `driving_efforts`."""
        system, bodies = configurations.system, configurations.bodies
        wrenches = self._carries @ needed
        force, moment = np.split(about(bodies.position[:, :-1], wrenches[:, self._moving]), 2, 2)
        loads = np.where(system.tree.slides[:, None], force, moment)
        unbalanced = (loads * bodies.rotation[:, :-1, :, 2]).sum(axis=2) - efforts

        # The first of these is a solution, and the others are self-stresses: (rows, joints, _, 6).
        multipliers = self._multipliers(configurations, unbalanced * system.joint_scale)
        multipliers[:, 1:] *= system.size
        per_row = self._unit_wrenches(configurations)
        in_loops = multipliers[:, None, :, : per_row.shape[2]] @ per_row
        rows, loops, count, _ = in_loops.shape
        spread = self._transmits @ in_loops.reshape(rows, loops, 6 * count)
        solutions = spread.reshape(rows, len(self.names), count, 6)
        solutions[:, :, 0] += wrenches
        points = self._ends.origins(bodies)
        solutions, to_middles = solutions @ _shifts(points), self._middles(bodies) - points
        amounts = self._least_stress(solutions @ _shifts(to_middles) if self._slides else solutions)

        if self._local:
            halves = solutions.reshape(*solutions.shape[:2], 2 * solutions.shape[2], 3)
            solutions = (halves @ self._ends.rotations(bodies)).reshape(solutions.shape)
        found, stresses = solutions[:, :, 0], solutions[:, :, 1:]
        found = found + (amounts[:, None, None] @ stresses)[:, :, 0]
        sizes = np.einsum("rjsc,rjsc->rjc", stresses, stresses)
        base = -np.delete(needed, self._root, 1).sum(1)
        return Balance(found, sizes > (_UNSTRESSED * self._units) ** 2, points, base)

    def _multipliers(self, configurations: Configurations, unbalanced: Floats) -> Floats:
        """Return a dimensionless solution of Gᵀλ = `unbalanced`, and a basis of self-stresses.

        An SVD of G would take three times as long as this QR of it on its own row space.
        """
        jacobian, rank = configurations.jacobian, self._rank
        squares, directions = np.linalg.eigh(jacobian.swapaxes(1, 2) @ jacobian)
        normals, least = (
            directions[..., directions.shape[2] - rank :],
            squares[:, ::-1][:, rank - 1],
        )
        for row in np.flatnonzero(least < SINGULAR**2)[:1] if rank else ():
            system, weakest = configurations.system, np.linalg.svd(jacobian[row])[0][:, rank - 1]
            names, folded = constraint_names(system.mechanism), np.abs(weakest) > 0.01
            loops = listing(names[owner] for owner in np.unique(system.constraints.owner[folded]))
            cause = f"{loops} folds flat, or a gimbal in it locks, so the reactions cannot be found"
            raise RowError(SingularityError(cause), int(row))
        basis, triangle = np.linalg.qr(jacobian @ normals, "complete")
        target = (unbalanced[:, None] @ normals).swapaxes(1, 2)
        solution = basis[..., :rank] @ np.linalg.solve(triangle[:, :rank].swapaxes(1, 2), target)
        return np.concatenate([solution, basis[..., rank:]], axis=2).swapaxes(1, 2)

    def _unit_wrenches(self, configurations: Configurations) -> Floats:
        """Return the wrenches for each unit multiplier: (rows, loops, geometric rows, 6)."""
        rows, bodies = configurations.system.constraints, configurations.bodies
        direction = rotated(bodies.rotation[:, rows.first], rows.direction)
        measured = rotated(bodies.rotation[:, rows.second], rows.measured)
        is_offset = rows.is_offset[:, None]
        moment = np.cross(measured + is_offset * bodies.position[:, rows.second], direction)
        scale = configurations.system.row_scale[: len(is_offset), None]
        own = np.concatenate([is_offset * direction, moment], axis=2) / scale
        return np.asarray(own[:, None] * self._owns[..., None])

    def _least_stress(self, solutions: Floats) -> Floats:
        """Return the amounts of self-stress that minimize the sum of all squared wrenches.

        A joint counts once per degree of freedom, so a ball joint counts the same as a loop or as
        three hinges, and a weld not at all. What is still undetermined is shared among the welds.
        """
        rows, _, count, _ = solutions.shape

        def least_squares_form(weights: Floats) -> tuple[Floats, Floats]:
            table = solutions.swapaxes(2, 3).compress(weights > 0, axis=1)
            table *= (weights[weights > 0, None] / self._units)[..., None]
            table = table.reshape(rows, 6 * table.shape[1], count)
            return table[..., 1:], -table[..., 0]

        modes, target = least_squares_form(np.sqrt(self._freedoms))
        normal, side = modes.swapaxes(1, 2) @ modes, matvec(modes.swapaxes(1, 2), target)
        if _is_well_conditioned(normal):
            return np.asarray(np.linalg.solve(normal, side[..., None])[..., 0])
        inverse = _pseudoinverse(modes)
        amounts, free = matvec(inverse, target), np.eye(count - 1) - inverse @ modes
        modes, target = least_squares_form(1.0 * (self._freedoms == 0))
        return amounts + matvec(_pseudoinverse(modes @ free), target - matvec(modes, amounts))

    def _middles(self, bodies: Bodies) -> Floats:
        """Return the joints' midpoints, so that it does not matter which link carries a slider."""
        return (self._starts.origins(bodies) + self._ends.origins(bodies)) / 2


def _shifts(points: Floats) -> Floats:
    """Return the matrices that take a wrench, as a row, to a point that is this far away."""
    shifts = np.tile(np.eye(6), (*points.shape[:-1], 1, 1))
    for first, second, third in ((0, 1, 2), (1, 2, 0), (2, 0, 1)):
        shifts[..., first, 3 + second] = -points[..., third]
        shifts[..., second, 3 + first] = points[..., third]
    return shifts


def _is_well_conditioned(normal: Floats) -> bool:
    """Return whether all these normal equations can be solved as they are."""
    try:
        np.linalg.cholesky(normal - _LEAST_EIGENVALUE * np.eye(normal.shape[1]))
    except np.linalg.LinAlgError:
        return False
    return True


def _pseudoinverse(matrices: Floats) -> Floats:
    left, values, right = np.linalg.svd(matrices, full_matrices=False)
    inverses = np.divide(1.0, values, np.zeros_like(values), where=values > RANK_TOLERANCE)
    return np.asarray((left * inverses[:, None] @ right).swapaxes(1, 2))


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
