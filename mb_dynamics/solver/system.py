"""A mechanism made ready for the solver, and what can be asked of it at one configuration."""

from __future__ import annotations

from copy import copy
from functools import cached_property

import numpy as np

from mb_dynamics.core.arrays import Floats
from mb_dynamics.model.mechanism import LinkFrame, Mechanism
from mb_dynamics.model.spatial import Pose
from mb_dynamics.solver import closure, kinematics
from mb_dynamics.solver.constraints import build_constraints
from mb_dynamics.solver.sparse import SparseMatrix, is_sparse
from mb_dynamics.solver.tree import Sites, build_tree

#: Of a unit-free Jacobian, smaller singular values count as zero.
RANK_TOLERANCE = 1e-8
#: The misfit below which loops count as closed. Files carry about 13 digits.
CLOSED = 1e-10


class System:
    """A mechanism's arrays, and the scales that free its Jacobians of units."""

    #: The misfit that counts as closed, and the singular value that counts as zero.
    closed, negligible = CLOSED, RANK_TOLERANCE

    def __init__(self, mechanism: Mechanism, oriented: bool = False) -> None:
        self.mechanism = mechanism
        self.sites = Sites(mechanism)
        self.tree = tree = build_tree(mechanism, self.sites)
        self.constraints = rows = build_constraints(mechanism, self.sites, oriented)
        self.joint_count = root = len(tree.parent)

        # Offsets from the root are left out: where the mechanism stands must not matter.
        levers = np.vstack(
            [
                tree.mount_position[tree.parent != root],
                rows.anchor[rows.first != root],
                rows.measured[(rows.second != root) & (rows.is_offset == 1)],
            ]
        )
        longest = float(np.linalg.norm(levers, axis=1).max(initial=0.0))
        #: The longest link: the length that weighs as much as a radian.
        self.size = longest if longest > 1e-6 else 1.0
        self.joint_scale: Floats = np.where(tree.slides, self.size, 1.0)
        self.row_scale: Floats = np.concatenate(
            [
                np.where(rows.is_offset, self.size, 1.0),
                np.linalg.norm(rows.weights * self.joint_scale, axis=1),
            ]
        )

    def loosened(self, slack: float) -> System:
        """The same system, blind to misfits and singular values below `slack`."""
        loose = copy(self)
        loose.closed = loose.negligible = slack
        return loose

    def at(self, positions: Floats) -> Configuration:
        return Configuration(self, positions)

    @cached_property
    def moves(self) -> Floats:
        """(bodies, joints): 1 where the joint lies between the root and the body."""
        moves = np.eye(self.joint_count + 1, self.joint_count)
        for joint in self.tree.order:
            moves[joint] += moves[self.tree.parent[joint]]
        return moves


class Configuration:
    """The mechanism at given joint positions, which need not close its loops.

    Residuals are unit-free, and Jacobians take joint rates in units of `System.joint_scale`.
    """

    def __init__(self, system: System, positions: Floats) -> None:
        self.system = system
        self.positions: Floats = np.array(positions, dtype=np.float64)
        self.bodies = kinematics.new_bodies(system.tree)
        kinematics.forward_kinematics(system.tree, self.bodies, self.positions)

    def stepped(self, step: Floats) -> Configuration:
        return Configuration(self.system, self.positions + step * self.system.joint_scale)

    def step_to(self, positions: Floats) -> Floats:
        return (positions - self.positions) / self.system.joint_scale

    @cached_property
    def residual(self) -> Floats:
        residual = np.empty_like(self.system.row_scale)
        closure.fill_residual(self.system.constraints, self.bodies, self.positions, residual)
        return residual / self.system.row_scale

    @cached_property
    def residual_norm(self) -> float:
        return float(np.linalg.norm(self.residual))

    @property
    def is_closed(self) -> bool:
        return self.residual_norm < self.system.closed

    @property
    def loop_gap(self) -> float:
        """The widest opening of a loop, in metres."""
        rows = self.system.constraints
        geometric = len(rows.is_offset)
        squares = self.residual[:geometric] ** 2 * rows.is_offset
        return self.system.size * float(
            np.bincount(rows.owner[:geometric], squares, 1).max() ** 0.5
        )

    @cached_property
    def jacobian(self) -> Floats:
        system = self.system
        jacobian = np.empty((len(system.row_scale), system.joint_count))
        closure.fill_jacobian(system.tree, system.constraints, self.bodies, jacobian)
        jacobian *= system.joint_scale
        jacobian /= system.row_scale[:, None]
        return jacobian

    @cached_property
    def tangents(self) -> Floats:
        """Orthonormal columns that span the joint rates which keep the loops closed."""
        return null_space(self.jacobian, self.system.negligible)

    def pose(self, frame: LinkFrame) -> Pose:
        body, pose = self.system.sites.of(frame)
        return Pose(self.bodies.rotation[body], self.bodies.position[body]) @ pose

    def twists(self, bodies: list[int], points: Floats) -> tuple[Floats, Floats]:
        """Each body's linear and angular Jacobian at a point of its own: (bodies, 3, joints)."""
        system = self.system
        axes, origins = self.bodies.rotation[:-1, :, 2], self.bodies.position[:-1]
        slides = system.tree.slides[:, None] == 1
        linear = np.where(slides, axes, np.cross(axes, points[:, None] - origins))
        weights = (system.moves[bodies] * system.joint_scale)[:, None]
        return linear.swapaxes(1, 2) * weights, np.where(slides, 0.0, axes).T * weights

    def link_twists(self, link: str) -> tuple[Floats, Floats]:
        """The linear and the angular Jacobian of a link's frame: (3, joints) each."""
        body, _ = self.system.sites.of(LinkFrame(link))
        linear, angular = self.twists([body], self.pose(LinkFrame(link)).position[None])
        return linear[0], angular[0]

    @property
    def centers(self) -> Floats:
        """Each body's centre of mass."""
        levers = np.einsum("bij,bj->bi", self.bodies.rotation, self.system.tree.center)
        return np.asarray(self.bodies.position + levers)


def singular_values(matrix: Floats) -> Floats:
    return np.asarray(np.linalg.svd(matrix, compute_uv=False) if matrix.size else (), np.float64)


def rank(matrix: Floats) -> int:
    if is_sparse(matrix):
        return int(matrix.shape[1] - null_space(matrix).shape[1])
    return int((singular_values(matrix) > RANK_TOLERANCE).sum())


def null_space(matrix: Floats, negligible: float = RANK_TOLERANCE) -> Floats:
    if not matrix.size:
        return np.eye(matrix.shape[1])
    if is_sparse(matrix) and (found := SparseMatrix(matrix).null_space(negligible)) is not None:
        return found
    _, values, directions = np.linalg.svd(matrix, full_matrices=len(matrix) < len(matrix.T))
    return np.asarray(directions[int((values > negligible).sum()) :].T)


def least_squares(matrix: Floats, target: Floats) -> Floats:
    """The shortest solution, blind to singular values below the rank tolerance."""
    if not matrix.size:
        return np.zeros(matrix.shape[1:] + target.shape[1:])
    left, values, right = np.linalg.svd(matrix, full_matrices=False)
    kept = values > RANK_TOLERANCE
    return np.asarray((right[kept].T / values[kept]) @ (left[:, kept].T @ target))
