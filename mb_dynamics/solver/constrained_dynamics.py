"""Forward dynamics with constraints, by Gauss's principle of least constraint.

The accelerations minimize (q̈ - M⁻¹ τ)ᵀ M (q̈ - M⁻¹ τ) subject to G q̈ = target. With M⁻¹ = Wᵀ W
and q̈ = Wᵀ y, that is an orthogonal projection of W τ. It is done one row at a time, along the part
of each row that is orthogonal to the earlier ones (Gram-Schmidt). A virtual inertia is removed in
the same way, as a row whose compliance is -1.
"""

from math import sqrt
from typing import NamedTuple

import numpy as np

from mb_dynamics.core.arrays import Floats, Integers
from mb_dynamics.core.in_place import add_scaled, copy_into, fill, inner_product
from mb_dynamics.core.jit import inner
from mb_dynamics.solver import articulated_body
from mb_dynamics.solver.closure import fill_gradient, fill_jacobian
from mb_dynamics.solver.constraints import Constraints
from mb_dynamics.solver.kinematics import Bodies, forward_kinematics, new_bodies
from mb_dynamics.solver.system import System
from mb_dynamics.solver.tree import Tree

# A dimensionless row is dependent if its pivot is below the first value. A joint is massless if its
# true inertia is below the second, as a fraction of its virtual inertia.
_DEPENDENT = 1e-7
_MASSLESS = 1e-11


class ConstraintRows(NamedTuple):
    """The independent constraint rows, followed by one row for each virtual inertia."""

    selected: Integers  # (rank,) filled by `select_rows`; -1 where the rank has dropped
    pivots: Floats  # (rank,) the norm of each row's part that is orthogonal to the earlier ones
    prepared_at: Floats  # (joints,) the positions of the last `prepare`; NaN to force the next
    used: Integers  # (1,) filled by `prepare`, as are the next three
    gradient: Floats  # (capacity, joints) W Gᵀ, one row of G at a time
    orthogonal: Floats  # (capacity, joints) `gradient`, orthogonalized
    gain: Floats  # (capacity,) 1 / (gradient · orthogonal + compliance); 0 if the row is left out
    target: Floats  # (capacity,) filled by the caller of `solve_constrained`
    jacobian: Floats  # (all rows, joints) scratch


class ConstrainedSystem(NamedTuple):
    """A mechanism with all the memory that its forward dynamics needs."""

    tree: Tree
    constraints: Constraints
    joint_scale: Floats
    row_scale: Floats
    bodies: Bodies
    factor: articulated_body.MassFactor
    rows: ConstraintRows


def new_constrained_system(system: System, rank: int) -> ConstrainedSystem:
    tree = Tree(*(array.copy() for array in system.tree))  # type: ignore[arg-type]
    joints = system.joint_count
    capacity = rank + joints
    rows = ConstraintRows(
        selected=np.zeros(rank, dtype=np.int64),
        pivots=np.zeros(rank),
        prepared_at=np.full(joints, np.nan),
        used=np.zeros(1, dtype=np.int64),
        gradient=np.zeros((capacity, joints)),
        orthogonal=np.zeros((capacity, joints)),
        gain=np.zeros(capacity),
        target=np.zeros(capacity),
        jacobian=np.zeros((len(system.row_scale), joints)),
    )
    scales = system.joint_scale, system.row_scale
    bodies, factor = new_bodies(tree), articulated_body.new_mass_factor(system)
    return ConstrainedSystem(tree, system.constraints, *scales, bodies, factor, rows)


@inner
def select_rows(system: ConstrainedSystem, positions: Floats) -> None:
    """Select the most independent rows of G, by Gram-Schmidt with pivoting.

    Their number is fixed at the mechanism's generic rank. An integrator's stages lie just off the
    constraint manifold, where redundant rows would look independent.
    """
    jacobian, selected = system.rows.jacobian, system.rows.selected
    fill(system.rows.prepared_at, np.nan)
    forward_kinematics(system.tree, system.bodies, positions)
    fill_jacobian(system.tree, system.constraints, system.bodies, jacobian)
    for row in range(len(jacobian)):
        for joint in range(len(positions)):
            jacobian[row, joint] *= system.joint_scale[joint] / system.row_scale[row]
    for slot in range(len(selected)):
        best, longest = -1, _DEPENDENT**2
        for row in range(len(jacobian)):
            length = inner_product(jacobian[row], jacobian[row])
            if length > longest:
                best, longest = row, length
        selected[slot], system.rows.pivots[slot] = best, sqrt(longest) * (best >= 0)
        if best >= 0:
            for row in range(len(jacobian)):
                overlap = inner_product(jacobian[row], jacobian[best])
                if row != best and overlap != 0.0:
                    add_scaled(jacobian[row], -overlap / longest, jacobian[best])
            fill(jacobian[best], 0.0)


@inner
def prepare(system: ConstrainedSystem, positions: Floats) -> None:
    """Do the part of `solve_constrained` that depends only on the positions, if they changed."""
    rows, is_current = system.rows, True
    for joint in range(len(positions)):
        is_current &= positions[joint] == rows.prepared_at[joint]
    if is_current:
        return
    copy_into(rows.prepared_at, positions)
    forward_kinematics(system.tree, system.bodies, positions)
    articulated_body.factorize(system.tree, system.bodies, system.factor)
    rows.used[0] = 0
    for row in rows.selected:
        gradient = rows.gradient[rows.used[0]]
        if row < 0:
            fill(gradient, 0.0)
        else:
            fill_gradient(system.tree, system.constraints, system.bodies, row, gradient)
        _append_row(system, 0.0)
    for joint in range(len(positions)):
        if system.factor.virtual_inertia[joint]:
            fill(rows.gradient[rows.used[0]], 0.0)
            rows.gradient[rows.used[0], joint] = sqrt(system.factor.virtual_inertia[joint])
            _append_row(system, -1.0)


@inner
def solve_constrained(system: ConstrainedSystem, efforts: Floats) -> bool:
    """Replace `efforts` by the accelerations q̈ that satisfy G q̈ = `rows.target`.

    Return False if the efforts act on a massless degree of freedom, so that there is no solution.
    """
    rows = system.rows
    articulated_body.apply_w(system.tree, system.bodies, system.factor, efforts)
    magnitude = inner_product(efforts, efforts)
    for slot in range(rows.used[0]):
        error = rows.target[slot] - inner_product(rows.gradient[slot], efforts)
        add_scaled(efforts, error * rows.gain[slot], rows.orthogonal[slot])
    magnitude += inner_product(efforts, efforts)
    has_mass = True
    for slot in range(len(rows.selected), rows.used[0]):
        if rows.gain[slot] == 0.0:
            load = inner_product(rows.gradient[slot], efforts)
            has_mass = has_mass and not load**2 > 1e-12 * magnitude
    articulated_body.apply_w_transpose(system.tree, system.bodies, system.factor, efforts)
    return has_mass


@inner
def _append_row(system: ConstrainedSystem, compliance: float) -> None:
    rows = system.rows
    slot = rows.used[0]
    gradient, orthogonal = rows.gradient[slot], rows.orthogonal[slot]
    articulated_body.apply_w(system.tree, system.bodies, system.factor, gradient)
    copy_into(orthogonal, gradient)
    for earlier in range(slot):
        overlap = inner_product(rows.gradient[earlier], orthogonal)
        if overlap != 0.0:
            add_scaled(orthogonal, -overlap * rows.gain[earlier], rows.orthogonal[earlier])
    denominator = inner_product(gradient, orthogonal) + compliance
    threshold = _MASSLESS if compliance else 1e-15 * inner_product(gradient, gradient)
    rows.gain[slot] = 1.0 / denominator if abs(denominator) > threshold else 0.0
    rows.target[slot] = 0.0
    rows.used[0] += 1
