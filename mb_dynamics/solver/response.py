"""How the closed mechanism answers a force: Gauss's principle, one constraint row at a time.

In whitened coordinates the mass matrix is the identity, so a constraint is met by moving along
the part of its gradient that the earlier rows leave free. A stand-in inertia is taken out in the
same way, as a row whose compliance is -1.
"""

from math import sqrt
from typing import NamedTuple

import numpy as np

from mb_dynamics.core.arrays import Floats, Integers
from mb_dynamics.core.in_place import add_scaled, copy_into, fill, inner_product
from mb_dynamics.core.jit import inner
from mb_dynamics.solver.closure import fill_gradient, fill_jacobian
from mb_dynamics.solver.constraints import Constraints
from mb_dynamics.solver.kinematics import Bodies, forward_kinematics, new_bodies
from mb_dynamics.solver.mass_factor import MassFactor, factorize, new_mass_factor, unwhiten, whiten
from mb_dynamics.solver.system import System
from mb_dynamics.solver.tree import Tree

# Shares of a unit-free row below which it counts as dependent, and of a stand-in as massless.
_DEPENDENT = 1e-7
_MASSLESS = 1e-11


class Rows(NamedTuple):
    """The independent constraint rows, followed by a row for each stand-in inertia."""

    chosen: Integers  # (rank,) filled by `choose_rows`; -1 where the rank has dropped
    pivots: Floats  # (rank,) filled likewise: the length of each that the earlier ones leave
    used: Integers  # (1,) filled by `prepare`, as are the next three
    gradient: Floats  # (capacity, joints) whitened
    free_part: Floats  # (capacity, joints)
    gain: Floats  # (capacity,) 0 for a row that is left out
    target: Floats  # (capacity,) filled by the caller of `respond`
    jacobian: Floats  # (all rows, joints) scratch


class ConstrainedSystem(NamedTuple):
    """A mechanism with all the memory that its forward dynamics needs."""

    tree: Tree
    constraints: Constraints
    joint_scale: Floats
    row_scale: Floats
    bodies: Bodies
    factor: MassFactor
    rows: Rows


def new_plant(system: System, rank: int) -> ConstrainedSystem:
    tree = Tree(*(array.copy() for array in system.tree))  # type: ignore[arg-type]
    joints = system.joint_count
    capacity = rank + joints
    rows = Rows(
        chosen=np.zeros(rank, dtype=np.int64),
        pivots=np.zeros(rank),
        used=np.zeros(1, dtype=np.int64),
        gradient=np.zeros((capacity, joints)),
        free_part=np.zeros((capacity, joints)),
        gain=np.zeros(capacity),
        target=np.zeros(capacity),
        jacobian=np.zeros((len(system.row_scale), joints)),
    )
    return ConstrainedSystem(
        tree,
        system.constraints,
        system.joint_scale,
        system.row_scale,
        new_bodies(tree),
        new_mass_factor(system),
        rows,
    )


@inner
def choose_rows(plant: ConstrainedSystem, positions: Floats) -> None:
    """Pick the most independent rows, by Gram-Schmidt with pivoting.

    Their number is the mechanism's rank, whatever it seems here: just off the constraint manifold,
    where an integrator's stages lie, redundant rows look independent.
    """
    jacobian, chosen = plant.rows.jacobian, plant.rows.chosen
    forward_kinematics(plant.tree, plant.bodies, positions)
    fill_jacobian(plant.tree, plant.constraints, plant.bodies, jacobian)
    for row in range(len(jacobian)):
        for joint in range(len(positions)):
            jacobian[row, joint] *= plant.joint_scale[joint] / plant.row_scale[row]
    for slot in range(len(chosen)):
        best, longest = -1, _DEPENDENT**2
        for row in range(len(jacobian)):
            length = inner_product(jacobian[row], jacobian[row])
            if length > longest:
                best, longest = row, length
        chosen[slot], plant.rows.pivots[slot] = best, sqrt(longest) * (best >= 0)
        if best >= 0:
            for row in range(len(jacobian)):
                overlap = inner_product(jacobian[row], jacobian[best])
                if row != best and overlap != 0.0:
                    add_scaled(jacobian[row], -overlap / longest, jacobian[best])
            fill(jacobian[best], 0.0)


@inner
def prepare(plant: ConstrainedSystem, positions: Floats) -> None:
    """Do all the work of `respond` that depends on the positions alone."""
    rows = plant.rows
    forward_kinematics(plant.tree, plant.bodies, positions)
    factorize(plant.tree, plant.bodies, plant.factor)
    rows.used[0] = 0
    for row in rows.chosen:
        gradient = rows.gradient[rows.used[0]]
        if row < 0:
            fill(gradient, 0.0)
        else:
            fill_gradient(plant.tree, plant.constraints, plant.bodies, row, gradient)
        _append_row(plant, 0.0)
    for joint in range(len(positions)):
        if plant.factor.stand_in[joint]:
            fill(rows.gradient[rows.used[0]], 0.0)
            rows.gradient[rows.used[0], joint] = sqrt(plant.factor.stand_in[joint])
            _append_row(plant, -1.0)


@inner
def respond(plant: ConstrainedSystem, efforts: Floats) -> bool:
    """Replace efforts by the accelerations at which each chosen row's G q̈ is its `rows.target`.

    False if they drive a freedom that has no mass, so that no acceleration is right.
    """
    rows = plant.rows
    whiten(plant.tree, plant.bodies, plant.factor, efforts)
    magnitude = inner_product(efforts, efforts)
    for slot in range(rows.used[0]):
        miss = rows.target[slot] - inner_product(rows.gradient[slot], efforts)
        add_scaled(efforts, miss * rows.gain[slot], rows.free_part[slot])
    magnitude += inner_product(efforts, efforts)
    has_mass = True
    for slot in range(len(rows.chosen), rows.used[0]):
        if (
            rows.gain[slot] == 0.0
            and inner_product(rows.gradient[slot], efforts) ** 2 > 1e-12 * magnitude
        ):
            has_mass = False
    unwhiten(plant.tree, plant.bodies, plant.factor, efforts)
    return has_mass


@inner
def _append_row(plant: ConstrainedSystem, compliance: float) -> None:
    rows = plant.rows
    slot = rows.used[0]
    gradient, free_part = rows.gradient[slot], rows.free_part[slot]
    whiten(plant.tree, plant.bodies, plant.factor, gradient)
    copy_into(free_part, gradient)
    for earlier in range(slot):
        overlap = inner_product(rows.gradient[earlier], free_part)
        if overlap != 0.0:
            add_scaled(free_part, -overlap * rows.gain[earlier], rows.free_part[earlier])
    softness = inner_product(gradient, free_part) + compliance
    least = _MASSLESS if compliance else 1e-15 * inner_product(gradient, gradient)
    rows.gain[slot] = 1.0 / softness if abs(softness) > least else 0.0
    rows.target[slot] = 0.0
    rows.used[0] += 1
