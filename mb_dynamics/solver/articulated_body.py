"""The articulated-body algorithm, as a factorization M⁻¹ = Wᵀ W of the tree's mass matrix.

Factorizing, and multiplying by W or Wᵀ, take linear time. A joint that moves almost no mass of the
tree gets a virtual inertia, so that W exists. `constrained_dynamics` removes it again, after the
loops have given that joint a mass to move.
"""

from math import sqrt
from typing import NamedTuple, TypeAlias

import numpy as np

from mb_dynamics.core.arrays import Floats
from mb_dynamics.core.jit import inner
from mb_dynamics.solver.kinematics import Bodies, axis_of, joint_effort, lever_of
from mb_dynamics.solver.newton_euler import center_of, pass_to_parent
from mb_dynamics.solver.system import System
from mb_dynamics.solver.tree import Tree
from mb_dynamics.solver.vectors import (
    ZERO,
    Matrix,
    Vector,
    add,
    apply,
    apply_transpose,
    compose,
    cross,
    dot,
    matrix_at,
    scale,
    set_matrix,
    set_vector,
    subtract,
    vector_at,
)

_NEGLIGIBLE_INERTIA = 1e-6

#: A spatial inertia [[A, B], [Bᵀ, C]] as its linear, mixed and angular blocks (A, B, C). Compiled
#: code keeps tuples in registers.
Blocks: TypeAlias = tuple[Matrix, Matrix, Matrix]


class MassFactor(NamedTuple):
    """Spatial quantities are about each body's origin, in the root's axes, linear part first."""

    typical_inertia: Floats  # (joints,) the virtual inertia to use, if one is needed
    virtual_inertia: Floats  # (joints,) filled by `factorize`, as are the next three
    articulated: Floats  # (bodies, 3, 3, 3) the articulated-body inertias Iᴬ, as `Blocks`
    inverse_root: Floats  # (joints,) 1 / √D, where D = Sᵀ Iᴬ S for the joint axis S
    momentum: Floats  # (2, joints, 3) Iᴬ S / √D
    scratch: Floats  # (2, bodies, 3) for one sweep over the tree


def new_mass_factor(system: System) -> MassFactor:
    joints = system.joint_count
    return MassFactor(
        typical_inertia=_typical_inertias(system),
        virtual_inertia=np.zeros(joints),
        articulated=np.zeros((joints + 1, 3, 3, 3)),
        inverse_root=np.zeros(joints),
        momentum=np.zeros((2, joints, 3)),
        scratch=np.zeros((2, joints + 1, 3)),
    )


def _typical_inertias(system: System) -> Floats:
    """Return a scale for each joint's inertia.

    An unconstrained joint is measured against its own subtree, however light that is.
    """
    tree, mechanism = system.tree, system.mechanism
    mass = tree.mass.copy()
    moment = np.trace(tree.inertia, axis1=1, axis2=2) + mass * (tree.center**2).sum(axis=1)
    for joint in tree.order[::-1]:
        lever = system.size if tree.slides[joint] else np.linalg.norm(tree.mount_position[joint])
        mass[tree.parent[joint]] += mass[joint]
        moment[tree.parent[joint]] += moment[joint] + mass[joint] * lever**2
    subtree = np.where(tree.slides, mass[:-1], moment[:-1]) + tree.rotor_inertia
    overall = 0.1 * (tree.mass[:-1].max() or 1.0) * (system.size / system.joint_scale) ** 2
    in_loops = np.isin(list(mechanism.joint_index), list(mechanism.joints_in_loops))
    is_constrained = in_loops | system.constraints.weights.any(axis=0)
    return np.where(is_constrained | (subtree == 0), overall, np.minimum(overall, subtree))


@inner
def factorize(tree: Tree, bodies: Bodies, factor: MassFactor) -> None:
    """Compute the articulated-body inertias from the leaves to the root."""
    articulated = factor.articulated
    for body, mass in enumerate(tree.mass):
        rotation = matrix_at(bodies.rotation, body)
        linear = (mass, 0.0, 0.0), (0.0, mass, 0.0), (0.0, 0.0, mass)
        angular = compose(compose(rotation, matrix_at(tree.inertia, body)), _transposed(rotation))
        own = linear, (ZERO, ZERO, ZERO), angular  # about the centre of mass
        for block, matrix in enumerate(_shifted(own, center_of(tree, bodies, body))):
            set_matrix(articulated[body], block, matrix)
    for joint in tree.order[::-1]:
        blocks = articulated[joint]
        linear, mixed, angular = matrix_at(blocks, 0), matrix_at(blocks, 1), matrix_at(blocks, 2)
        axis = axis_of(bodies, joint)
        if tree.slides[joint]:
            force, moment = apply(linear, axis), apply_transpose(mixed, axis)
        else:
            force, moment = apply(mixed, axis), apply(angular, axis)
        joint_inertia = tree.rotor_inertia[joint] + joint_effort(tree, bodies, joint, force, moment)
        typical = factor.typical_inertia[joint]
        virtual = typical if joint_inertia < _NEGLIGIBLE_INERTIA * typical else 0.0
        inverse_root = 1.0 / sqrt(joint_inertia + virtual)
        factor.virtual_inertia[joint], factor.inverse_root[joint] = virtual, inverse_root
        force, moment = scale(inverse_root, force), scale(inverse_root, moment)
        set_vector(factor.momentum[0], joint, force)
        set_vector(factor.momentum[1], joint, moment)
        # The joint moves freely, so its parent gets only Iᴬ - Iᴬ S Sᵀ Iᴬ / D.
        linear, mixed = _minus_outer(linear, force, force), _minus_outer(mixed, force, moment)
        angular = _minus_outer(angular, moment, moment)
        passed = _shifted((linear, mixed, angular), lever_of(tree, bodies, joint))
        parent = articulated[tree.parent[joint]]
        for block in range(3):
            set_matrix(parent, block, _sum(matrix_at(parent, block), passed[block]))


@inner
def apply_w(tree: Tree, bodies: Bodies, factor: MassFactor, efforts: Floats) -> None:
    """Replace joint efforts τ by W τ."""
    forces, moments = factor.scratch[0], factor.scratch[1]
    for body in range(len(forces)):
        set_vector(forces, body, ZERO)
        set_vector(moments, body, ZERO)
    for joint in tree.order[::-1]:
        force, moment = vector_at(forces, joint), vector_at(moments, joint)
        remaining = efforts[joint] - joint_effort(tree, bodies, joint, force, moment)
        efforts[joint] = weighted = remaining * factor.inverse_root[joint]
        force = add(force, scale(weighted, vector_at(factor.momentum[0], joint)))
        moment = add(moment, scale(weighted, vector_at(factor.momentum[1], joint)))
        pass_to_parent(tree, bodies, joint, factor.scratch, force, moment)


@inner
def apply_w_transpose(tree: Tree, bodies: Bodies, factor: MassFactor, values: Floats) -> None:
    """Replace y by Wᵀ y. For y = W τ, the result is the joint accelerations M⁻¹ τ."""
    linears, angulars = factor.scratch[0], factor.scratch[1]
    set_vector(linears, len(values), ZERO)
    set_vector(angulars, len(values), ZERO)
    for joint in tree.order:
        parent = tree.parent[joint]
        angular = vector_at(angulars, parent)
        linear = add(vector_at(linears, parent), cross(angular, lever_of(tree, bodies, joint)))
        coupling = dot(vector_at(factor.momentum[0], joint), linear)
        coupling += dot(vector_at(factor.momentum[1], joint), angular)
        values[joint] = (values[joint] - coupling) * factor.inverse_root[joint]
        own = scale(values[joint], axis_of(bodies, joint))
        set_vector(linears, joint, add(linear, own) if tree.slides[joint] else linear)
        set_vector(angulars, joint, angular if tree.slides[joint] else add(angular, own))


@inner
def _shifted(inertia: Blocks, lever: Vector) -> Blocks:
    """Return the inertia about a new point. `lever` leads from it to the present point."""
    linear, mixed, angular = inertia
    angular = _sum(angular, _cross_rows(lever, _transposed(mixed)))
    mixed = _sum(mixed, _cross_rows(lever, linear))
    return linear, mixed, _sum(angular, _transposed(_cross_rows(lever, _transposed(mixed))))


@inner
def _sum(a: Matrix, b: Matrix) -> Matrix:
    return add(a[0], b[0]), add(a[1], b[1]), add(a[2], b[2])


@inner
def _transposed(matrix: Matrix) -> Matrix:
    x, y, z = matrix
    return (x[0], y[0], z[0]), (x[1], y[1], z[1]), (x[2], y[2], z[2])


@inner
def _cross_rows(a: Vector, rows: Matrix) -> Matrix:
    return cross(a, rows[0]), cross(a, rows[1]), cross(a, rows[2])


@inner
def _minus_outer(rows: Matrix, a: Vector, b: Vector) -> Matrix:
    """Return the matrix minus a bᵀ."""
    x, y, z = rows
    return subtract(x, scale(a[0], b)), subtract(y, scale(a[1], b)), subtract(z, scale(a[2], b))
