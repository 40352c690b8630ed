"""The tree's inverse mass matrix as Wᵀ W, by the articulated-body recursion: all in linear time.

A joint that moves next to no mass of the cut-open tree gets a stand-in inertia, so that the
factor exists. `response` takes it out again, once the loops give that joint a mass to move.
"""

from math import sqrt
from typing import NamedTuple

import numpy as np

from mb_dynamics.core.arrays import Floats
from mb_dynamics.core.jit import inner
from mb_dynamics.solver.blocks import blocks_at, rigid, set_blocks, shifted, together, without
from mb_dynamics.solver.kinematics import Bodies, axis_of, joint_effort, lever_of
from mb_dynamics.solver.newton_euler import center_of
from mb_dynamics.solver.system import System
from mb_dynamics.solver.tree import Tree
from mb_dynamics.solver.vectors import (
    ZERO,
    add,
    add_to_vector,
    apply,
    apply_transpose,
    cross,
    dot,
    matrix_at,
    scale,
    set_vector,
    vector_at,
)

_NEXT_TO_NO_MASS = 1e-6


class MassFactor(NamedTuple):
    """Spatial terms are about each body's origin, in the root's axes, linear part first."""

    typical_inertia: Floats  # (joints,) the size of a stand-in, should one be needed
    stand_in: Floats  # (joints,) filled by `factorize`, as are the next three
    articulated: Floats  # (bodies, 3, 3, 3) in blocks
    inverse_root: Floats  # (joints,) 1 / √D, where D is the inertia that the joint feels
    momentum: Floats  # (2, joints, 3) of a unit joint rate, over √D
    carried: Floats  # (2, bodies, 3) scratch for one sweep


def new_mass_factor(system: System) -> MassFactor:
    joints = system.joint_count
    return MassFactor(
        typical_inertia=_typical_inertias(system),
        stand_in=np.zeros(joints),
        articulated=np.zeros((joints + 1, 3, 3, 3)),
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
    articulated = factor.articulated
    for body, mass in enumerate(tree.mass):
        own = rigid(mass, matrix_at(tree.inertia, body), matrix_at(bodies.rotation, body))
        set_blocks(articulated, body, shifted(own, center_of(tree, bodies, body)))
    for joint in tree.order[::-1]:
        linear, mixed, angular = inertia = blocks_at(articulated, joint)
        axis = axis_of(bodies, joint)
        if tree.slides[joint]:
            force, moment = apply(linear, axis), apply_transpose(mixed, axis)
        else:
            force, moment = apply(mixed, axis), apply(angular, axis)
        felt = tree.rotor_inertia[joint] + joint_effort(tree, bodies, joint, force, moment)
        typical = factor.typical_inertia[joint]
        factor.stand_in[joint] = typical if felt < _NEXT_TO_NO_MASS * typical else 0.0
        factor.inverse_root[joint] = inverse_root = 1.0 / sqrt(felt + factor.stand_in[joint])
        force, moment = scale(inverse_root, force), scale(inverse_root, moment)
        set_vector(factor.momentum[0], joint, force)
        set_vector(factor.momentum[1], joint, moment)
        # The parent feels only what the free joint lets through.
        passed = shifted(without(inertia, force, moment), lever_of(tree, bodies, joint))
        parent = tree.parent[joint]
        set_blocks(articulated, parent, together(blocks_at(articulated, parent), passed))


@inner
def whiten(tree: Tree, bodies: Bodies, factor: MassFactor, efforts: Floats) -> None:
    """Replace joint efforts τ by W τ."""
    forces, moments = factor.carried[0], factor.carried[1]
    for body in range(len(forces)):
        set_vector(forces, body, ZERO)
        set_vector(moments, body, ZERO)
    for joint in tree.order[::-1]:
        force, moment = vector_at(forces, joint), vector_at(moments, joint)
        remaining = efforts[joint] - joint_effort(tree, bodies, joint, force, moment)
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
