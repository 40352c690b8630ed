"""Poses, velocities and accelerations of the bodies, from those of the joints."""

from typing import NamedTuple

import numpy as np

from mb_dynamics.core.arrays import Floats
from mb_dynamics.core.jit import inner, jit
from mb_dynamics.solver.tree import Tree
from mb_dynamics.solver.vectors import (
    Vector,
    add,
    apply,
    compose,
    cross,
    dot,
    matrix_at,
    scale,
    set_matrix,
    set_vector,
    subtract,
    turned_about_z,
    vector_at,
)


class Bodies(NamedTuple):
    """The state of every body, in the root's axes. Linear terms are those of its origin."""

    rotation: Floats  # (bodies, 3, 3) filled by `forward_kinematics`
    position: Floats  # (bodies, 3) filled by `forward_kinematics`
    angular_velocity: Floats  # (bodies, 3) filled by `propagate_rates`, as are the rest
    velocity: Floats
    angular_acceleration: Floats
    acceleration: Floats


def new_bodies(tree: Tree) -> Bodies:
    count = len(tree.mass)
    return Bodies(np.tile(np.eye(3), (count, 1, 1)), *np.zeros((5, count, 3)))


@inner
def axis_of(bodies: Bodies, joint: int) -> Vector:
    rotation = bodies.rotation
    return rotation[joint, 0, 2], rotation[joint, 1, 2], rotation[joint, 2, 2]


@inner
def lever_of(tree: Tree, bodies: Bodies, joint: int) -> Vector:
    """From the parent's origin to the body's."""
    parent = tree.parent[joint]
    return subtract(vector_at(bodies.position, joint), vector_at(bodies.position, parent))


@jit
def forward_kinematics(tree: Tree, bodies: Bodies, positions: Floats) -> None:
    for joint in tree.order:
        parent = tree.parent[joint]
        carrier = matrix_at(bodies.rotation, parent)
        rotation = compose(carrier, matrix_at(tree.mount_rotation, joint))
        lever = apply(carrier, vector_at(tree.mount_position, joint))
        if tree.slides[joint]:
            lever = add(lever, apply(rotation, (0.0, 0.0, positions[joint])))
        else:
            rotation = turned_about_z(rotation, positions[joint])
        set_matrix(bodies.rotation, joint, rotation)
        set_vector(bodies.position, joint, add(vector_at(bodies.position, parent), lever))


@jit
def propagate_rates(tree: Tree, bodies: Bodies, velocities: Floats, accelerations: Floats) -> None:
    """Propagate joint rates outward, at the pose last placed."""
    for joint in tree.order:
        parent = tree.parent[joint]
        velocity, acceleration = point_motion(bodies, parent, lever_of(tree, bodies, joint))
        spin = vector_at(bodies.angular_velocity, parent)
        spin_rate = vector_at(bodies.angular_acceleration, parent)
        relative = scale(velocities[joint], axis_of(bodies, joint))
        relative_rate = scale(accelerations[joint], axis_of(bodies, joint))
        swept = cross(spin, relative)
        if tree.slides[joint]:
            velocity = add(velocity, relative)
            acceleration = add(acceleration, add(relative_rate, scale(2.0, swept)))
        else:
            spin = add(spin, relative)
            spin_rate = add(spin_rate, add(relative_rate, swept))
        set_vector(bodies.angular_velocity, joint, spin)
        set_vector(bodies.velocity, joint, velocity)
        set_vector(bodies.angular_acceleration, joint, spin_rate)
        set_vector(bodies.acceleration, joint, acceleration)


@inner
def vector_rates(bodies: Bodies, body: int, arrow: Vector) -> tuple[Vector, Vector]:
    """The first and second derivative of a vector that is fixed in a body."""
    spin = vector_at(bodies.angular_velocity, body)
    rate = cross(spin, arrow)
    return rate, add(cross(vector_at(bodies.angular_acceleration, body), arrow), cross(spin, rate))


@inner
def point_motion(bodies: Bodies, body: int, lever: Vector) -> tuple[Vector, Vector]:
    """The velocity and acceleration of a body's point, at `lever` from its origin."""
    velocity, acceleration = vector_rates(bodies, body, lever)
    return (
        add(vector_at(bodies.velocity, body), velocity),
        add(vector_at(bodies.acceleration, body), acceleration),
    )


@inner
def joint_effort(tree: Tree, bodies: Bodies, joint: int, force: Vector, moment: Vector) -> float:
    """The effort that a joint feels of a wrench about its origin."""
    return dot(axis_of(bodies, joint), force if tree.slides[joint] else moment)
