"""`System`, a mechanism as arrays, and `Configuration`, a system at given joint positions."""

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

#: Smaller singular values of a dimensionless Jacobian count as zero.
RANK_TOLERANCE = 1e-8
#: The residual norm below which the loops count as closed. Files carry about 13 digits.
CLOSED = 1e-10


class System:
    """A mechanism's arrays, and the scales that make its Jacobians dimensionless."""

    #: The residual norm that counts as closed, and the singular value that counts as zero.
    closed, negligible = CLOSED, RANK_TOLERANCE
    #: Whether the geometry may be rounded, so that the loops need not close exactly.
    is_rough = False

    def __init__(self, mechanism: Mechanism, oriented: bool = False) -> None:
        self.mechanism = mechanism
        self.sites = Sites(mechanism)
        self.tree = tree = build_tree(mechanism, self.sites)
        self.constraints = rows = build_constraints(mechanism, self.sites, oriented)
        self.joint_count = root = len(tree.parent)

        # Offsets from the root are left out, so that the size does not depend on the placement.
        mounts, anchors = tree.mount_position[tree.parent != root], rows.anchor[rows.first != root]
        points = rows.measured[(rows.second != root) & (rows.is_offset == 1)]
        longest = float(np.linalg.norm(np.r_[mounts, anchors, points], axis=1).max(initial=0.0))
        #: The characteristic length in m, which counts as much as one radian: the longest link.
        self.size = longest if longest > 1e-6 else 1.0
        self.joint_scale: Floats = np.where(tree.slides, self.size, 1.0)
        linear_scale = np.linalg.norm(rows.weights * self.joint_scale, axis=1)
        self.row_scale: Floats = np.r_[np.where(rows.is_offset, self.size, 1.0), linear_scale]

    def with_tolerance(self, tolerance: float) -> System:
        """Return a copy that ignores residual norms and singular values below `tolerance`."""
        tolerant = copy(self)
        tolerant.closed = tolerant.negligible = tolerance
        return tolerant

    def roughened(self, tolerance: float) -> System:
        """Return a copy whose loops close as well as they readily do, and at least to this."""
        rough = copy(self)
        rough.closed, rough.is_rough = tolerance, True
        return rough

    def at(self, positions: Floats) -> Configuration:
        return Configuration(self, positions)

    @cached_property
    def supports(self) -> Floats:
        """(bodies, joints): 1 where the joint lies between the root and the body."""
        moves = np.eye(self.joint_count + 1, self.joint_count)
        for joint in self.tree.order:
            moves[joint] += moves[self.tree.parent[joint]]
        return moves


class Configuration:
    """The mechanism at given joint positions, which need not close its loops.

    Residuals are dimensionless. Steps and joint rates are in units of `System.joint_scale`.
    """

    def __init__(self, system: System, positions: Floats) -> None:
        self.system = system
        self.positions: Floats = np.array(positions, dtype=np.float64)
        self.bodies = kinematics.new_bodies(system.tree)
        kinematics.forward_kinematics(system.tree, self.bodies, self.positions)

    def stepped(self, step: Floats) -> Configuration:
        return self.system.at(self.positions + step * self.system.joint_scale)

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
    def negligible(self) -> float:
        """The singular value that counts as zero. Rounding adds some as large as the residual."""
        system = self.system
        if system.is_rough:
            return float(np.clip(10 * self.residual_norm, 1e-4, system.closed))
        return system.negligible

    @property
    def loop_gap(self) -> float:
        """The largest position error of any loop, in m."""
        rows = self.system.constraints
        geometric = len(rows.is_offset)
        squares = self.residual[:geometric] ** 2 * rows.is_offset
        widest = np.bincount(rows.owner[:geometric], squares, 1).max() ** 0.5
        return self.system.size * float(widest)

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
        """An orthonormal basis of the null space of G: the joint rates that keep loops closed."""
        return null_space(self.jacobian, self.negligible)

    def least_singular_value(self, rank: int) -> float:
        """Return the smallest of the `rank` singular values of G that are generically nonzero."""
        return float(singular_values(self.jacobian)[:rank].min(initial=np.inf))

    def pose(self, frame: LinkFrame) -> Pose:
        body, pose = self.system.sites.of(frame)
        return Pose(self.bodies.rotation[body], self.bodies.position[body]) @ pose

    def body_jacobians(self, bodies: list[int], points: Floats) -> tuple[Floats, Floats]:
        """Return the linear and angular Jacobians, (bodies, 3, joints), at one point per body."""
        system = self.system
        axes, origins = self.bodies.rotation[:-1, :, 2], self.bodies.position[:-1]
        slides = system.tree.slides[:, None] == 1
        linear = np.where(slides, axes, np.cross(axes, points[:, None] - origins))
        weights = (system.supports[bodies] * system.joint_scale)[:, None]
        return linear.swapaxes(1, 2) * weights, np.where(slides, 0.0, axes).T * weights

    def link_jacobians(self, link: str) -> tuple[Floats, Floats]:
        """Return the linear and angular Jacobians of a link's frame, (3, joints) each."""
        body, _ = self.system.sites.of(LinkFrame(link))
        linear, angular = self.body_jacobians([body], self.pose(LinkFrame(link)).position[None])
        return linear[0], angular[0]

    @property
    def center_jacobians(self) -> tuple[Floats, Floats]:
        """The `twists` of all moving bodies at their centres of mass."""
        return self.body_jacobians(list(range(self.system.joint_count)), self.centers[:-1])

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
    """Return the minimum-norm solution, ignoring singular values below `RANK_TOLERANCE`."""
    if not matrix.size:
        return np.zeros(matrix.shape[1:] + target.shape[1:])
    left, values, right = np.linalg.svd(matrix, full_matrices=False)
    kept = values > RANK_TOLERANCE
    return np.asarray((right[kept].T / values[kept]) @ (left[:, kept].T @ target))
