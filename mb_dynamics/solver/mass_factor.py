"""The tree's inverse mass matrix as Wᵀ W, by the articulated-body recursion: all in linear time.

A joint that moves next to no mass of the cut-open tree gets a stand-in inertia, so that the
factor exists. `response` takes it out again, once the loops give that joint a mass to move.
"""

from math import sqrt
from typing import NamedTuple

import numpy as np

from mb_dynamics.arrays import Floats
from mb_dynamics.inner import inner
from mb_dynamics.solver.kinematics import Bodies, axis_of, joint_share, lever_of
from mb_dynamics.solver.newton_euler import center_of, inertia_times
from mb_dynamics.solver.system import System
from mb_dynamics.solver.tree import Tree
from mb_dynamics.solver.vectors import (
    ZERO,
    add,
    add_to_vector,
    cross,
    dot,
    scale,
    set_vector,
    vector_at,
)

_NEXT_TO_NO_MASS = 1e-6


class MassFactor(NamedTuple):
    """Spatial terms are about each body's origin, in the root's axes, linear part first."""

    typical_inertia: Floats  # (joints,) the size of a stand-in, should one be needed
    stand_in: Floats  # (joints,) filled by `factorize`, as are the next three
    articulated: Floats  # (bodies, 6, 6)
    inverse_root: Floats  # (joints,) 1 / √D, where D is the inertia that the joint feels
    momentum: Floats  # (2, joints, 3) of a unit joint rate, over √D
    carried: Floats  # (2, bodies, 3) scratch for one sweep


def new_mass_factor(system: System) -> MassFactor:
    joints = system.joint_count
    return MassFactor(
        typical_inertia=_typical_inertias(system),
        stand_in=np.zeros(joints),
        articulated=np.zeros((joints + 1, 6, 6)),
        inverse_root=np.zeros(joints),
        momentum=np.zeros((2, joints, 3)),
        carried=np.zeros((2, joints + 1, 3)),
    )


def _typical_inertias(system: System) -> Floats:
    """A joint that nothing constrains is measured by what it carries, however light that is."""
    tree, mechanism = system.tree, system.mechanism
    mass = tree.mass.copy()
    moment = np.trace(tree.inertia, axis1=1, axis2=2) + mass * (tree.center**2).sum(axis=1)
    for joint in tree.order[::-1]:
        lever = system.size if tree.slides[joint] else np.linalg.norm(tree.mount_position[joint])
        mass[tree.parent[joint]] += mass[joint]
        moment[tree.parent[joint]] += moment[joint] + mass[joint] * lever**2
    carried = np.where(tree.slides, mass[:-1], moment[:-1]) + tree.rotor_inertia
    overall = 0.1 * (tree.mass[:-1].max() or 1.0) * (system.size / system.joint_scale) ** 2
    in_loops = np.isin(list(mechanism.joint_index), list(mechanism.joints_in_loops))
    is_tied = in_loops | system.constraints.weights.any(axis=0)
    return np.where(is_tied | (carried == 0), overall, np.minimum(overall, carried))


@inner
def factorize(tree: Tree, bodies: Bodies, factor: MassFactor) -> None:
    for body in range(len(tree.mass)):
        _fill_rigid_inertia(tree, bodies, body, factor.articulated[body])
    for joint in tree.order[::-1]:
        inertia = factor.articulated[joint]
        axis, first = axis_of(bodies, joint), 0 if tree.slides[joint] else 3
        for row in range(6):
            entries = inertia[row, first], inertia[row, first + 1], inertia[row, first + 2]
            factor.momentum[row // 3, joint, row % 3] = dot(entries, axis)
        felt = tree.rotor_inertia[joint] + dot(axis, vector_at(factor.momentum[first // 3], joint))
        typical = factor.typical_inertia[joint]
        factor.stand_in[joint] = typical if felt < _NEXT_TO_NO_MASS * typical else 0.0
        factor.inverse_root[joint] = inverse_root = 1.0 / sqrt(felt + factor.stand_in[joint])
        for half in factor.momentum:
            set_vector(half, joint, scale(inverse_root, vector_at(half, joint)))
        _pass_inertia_inward(tree, bodies, factor, joint)


@inner
def whiten(tree: Tree, bodies: Bodies, factor: MassFactor, efforts: Floats) -> None:
    """Replace joint efforts τ by W τ."""
    forces, moments = factor.carried[0], factor.carried[1]
    for body in range(len(forces)):
        set_vector(forces, body, ZERO)
        set_vector(moments, body, ZERO)
    for joint in tree.order[::-1]:
        force, moment = vector_at(forces, joint), vector_at(moments, joint)
        remaining = efforts[joint] - joint_share(tree, bodies, joint, force, moment)
        efforts[joint] = whitened = remaining * factor.inverse_root[joint]
        force = add(force, scale(whitened, vector_at(factor.momentum[0], joint)))
        moment = add(moment, scale(whitened, vector_at(factor.momentum[1], joint)))
        parent = tree.parent[joint]
        add_to_vector(forces, parent, force)
        add_to_vector(moments, parent, add(moment, cross(lever_of(tree, bodies, joint), force)))


@inner
def unwhiten(tree: Tree, bodies: Bodies, factor: MassFactor, whitened: Floats) -> None:
    """Replace y by Wᵀ y: joint accelerations, if y stood for efforts."""
    linears, angulars = factor.carried[0], factor.carried[1]
    set_vector(linears, len(whitened), ZERO)
    set_vector(angulars, len(whitened), ZERO)
    for joint in tree.order:
        parent = tree.parent[joint]
        angular = vector_at(angulars, parent)
        linear = add(vector_at(linears, parent), cross(angular, lever_of(tree, bodies, joint)))
        dragged = dot(vector_at(factor.momentum[0], joint), linear)
        dragged += dot(vector_at(factor.momentum[1], joint), angular)
        whitened[joint] = (whitened[joint] - dragged) * factor.inverse_root[joint]
        own = scale(whitened[joint], axis_of(bodies, joint))
        set_vector(linears, joint, add(linear, own) if tree.slides[joint] else linear)
        set_vector(angulars, joint, angular if tree.slides[joint] else add(angular, own))


@inner
def _fill_rigid_inertia(tree: Tree, bodies: Bodies, body: int, out: Floats) -> None:
    mass, center = tree.mass[body], center_of(tree, bodies, body)
    for column in range(3):
        arrow = (1.0 * (column == 0), 1.0 * (column == 1), 1.0 * (column == 2))
        linear = scale(mass, cross(arrow, center))
        angular = add(inertia_times(tree, bodies, body, arrow), cross(center, linear))
        for row in range(3):
            out[row, column] = mass * arrow[row]
            out[row, 3 + column] = out[3 + column, row] = linear[row]
            out[3 + row, 3 + column] = angular[row]


@inner
def _pass_inertia_inward(tree: Tree, bodies: Bodies, factor: MassFactor, joint: int) -> None:
    """Add to the parent the inertia that the free joint lets through."""
    inertia, lever = factor.articulated[joint], lever_of(tree, bodies, joint)
    momentum = vector_at(factor.momentum[0], joint) + vector_at(factor.momentum[1], joint)
    for row in range(6):
        for column in range(6):
            inertia[row, column] -= momentum[row] * momentum[column]
    for row in range(6):
        shift = cross(lever, (inertia[row, 0], inertia[row, 1], inertia[row, 2]))
        for column in range(3):
            inertia[row, 3 + column] += shift[column]
    for column in range(6):
        shift = cross(lever, (inertia[0, column], inertia[1, column], inertia[2, column]))
        for row in range(3):
            inertia[3 + row, column] += shift[row]
    parent = factor.articulated[tree.parent[joint]]
    for row in range(6):
        for column in range(6):
            parent[row, column] += inertia[row, column]
