"""Forward kinematics: the poses, velocities and accelerations of the bodies."""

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
    rotated_about_z,
    scale,
    set_matrix,
    set_vector,
    subtract,
    vector_at,
)


class Bodies(NamedTuple):
    """The state of every body, in the root's axes. Linear quantities refer to its origin."""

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
def in_root(bodies: Bodies, body: int, vector: Vector) -> Vector:
    """Rotate a vector from a body's axes to the root's."""
    return apply(matrix_at(bodies.rotation, body), vector)


@inner
def lever_of(tree: Tree, bodies: Bodies, joint: int) -> Vector:
    """Return the vector from the parent's origin to the body's origin."""
    parent = tree.parent[joint]
    return subtract(vector_at(bodies.position, joint), vector_at(bodies.position, parent))


@jit
def forward_kinematics(tree: Tree, bodies: Bodies, positions: Floats) -> None:
    for joint in tree.order:
        parent = tree.parent[joint]
        parent_rotation = matrix_at(bodies.rotation, parent)
        rotation = compose(parent_rotation, matrix_at(tree.mount_rotation, joint))
        lever = apply(parent_rotation, vector_at(tree.mount_position, joint))
        if tree.slides[joint]:
            lever = add(lever, apply(rotation, (0.0, 0.0, positions[joint])))
        else:
            rotation = rotated_about_z(rotation, positions[joint])
        set_matrix(bodies.rotation, joint, rotation)
        set_vector(bodies.position, joint, add(vector_at(bodies.position, parent), lever))


@jit
def propagate_rates(tree: Tree, bodies: Bodies, velocities: Floats, accelerations: Floats) -> None:
    """Propagate velocities and accelerations from the root outward, after `forward_kinematics`."""
    for joint in tree.order:
        parent = tree.parent[joint]
        velocity, acceleration = point_motion(bodies, parent, lever_of(tree, bodies, joint))
        omega = vector_at(bodies.angular_velocity, parent)
        alpha = vector_at(bodies.angular_acceleration, parent)
        relative = scale(velocities[joint], axis_of(bodies, joint))
        relative_rate = scale(accelerations[joint], axis_of(bodies, joint))
        transport = cross(omega, relative)
        if tree.slides[joint]:
            velocity = add(velocity, relative)
            acceleration = add(acceleration, add(relative_rate, scale(2.0, transport)))
        else:
            omega = add(omega, relative)
            alpha = add(alpha, add(relative_rate, transport))
        set_vector(bodies.angular_velocity, joint, omega)
        set_vector(bodies.velocity, joint, velocity)
        set_vector(bodies.angular_acceleration, joint, alpha)
        set_vector(bodies.acceleration, joint, acceleration)


@inner
def set_root_rates(bodies: Bodies, rates: Floats) -> None:
    """Give the root the `root_rates` of a moving base, which `propagate_rates` starts from."""
    root = len(bodies.position) - 1
    set_vector(bodies.angular_velocity, root, vector_at(rates, 0))
    set_vector(bodies.angular_acceleration, root, vector_at(rates, 1))
    set_vector(bodies.acceleration, root, vector_at(rates, 2))


@inner
def vector_rates(bodies: Bodies, body: int, vector: Vector) -> tuple[Vector, Vector]:
    """Return the first and second time derivatives of a vector that is fixed in a body."""
    omega = vector_at(bodies.angular_velocity, body)
    alpha, rate = vector_at(bodies.angular_acceleration, body), cross(omega, vector)
    return rate, add(cross(alpha, vector), cross(omega, rate))


@inner
def point_motion(bodies: Bodies, body: int, lever: Vector) -> tuple[Vector, Vector]:
    """Return the velocity and acceleration of a body's point at `lever` from its origin."""
    velocity, acceleration = vector_rates(bodies, body, lever)
    velocity = add(vector_at(bodies.velocity, body), velocity)
    return velocity, add(vector_at(bodies.acceleration, body), acceleration)


@inner
def joint_effort(tree: Tree, bodies: Bodies, joint: int, force: Vector, moment: Vector) -> float:
    """Return the component along a joint's axis of a wrench about the joint's origin."""
    return dot(axis_of(bodies, joint), force if tree.slides[joint] else moment)


@inner
def add_wrench(
    tree: Tree, bodies: Bodies, body: int, point: Vector, force: Vector, couple: Vector, out: Floats
) -> None:
    """Add to `out` the joint efforts Jᵀ w of a force and a couple at a `point` of a body."""
    joint = body
    while joint < len(out):
        moment = add(couple, cross(subtract(point, vector_at(bodies.position, joint)), force))
        out[joint] += joint_effort(tree, bodies, joint, force, moment)
        joint = tree.parent[joint]
