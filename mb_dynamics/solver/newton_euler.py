"""The recursive Newton-Euler algorithm and the energy of the tree, after `propagate_rates`."""

from mb_dynamics.core.arrays import Floats
from mb_dynamics.core.jit import inner, jit
from mb_dynamics.solver.kinematics import Bodies, in_root, joint_effort, lever_of, point_motion
from mb_dynamics.solver.tree import Tree
from mb_dynamics.solver.vectors import (
    Vector,
    add,
    apply,
    apply_transpose,
    cross,
    dot,
    matrix_at,
    scale,
    set_vector,
    subtract,
    vector_at,
)


@jit
def fill_body_efforts(tree: Tree, bodies: Bodies, wrenches: Floats, out: Floats) -> None:
    """Fill `out` with the joint efforts that balance the bodies' inertia and weight.

    `wrenches` (2, bodies, 3) receives the force and the moment that each joint transmits.
    """
    forces, moments = wrenches[0], wrenches[1]
    for body in range(len(tree.mass)):
        center = center_of(tree, bodies, body)
        _, acceleration = point_motion(bodies, body, center)
        force = scale(tree.mass[body], subtract(acceleration, vector_at(tree.gravity, 0)))
        omega = vector_at(bodies.angular_velocity, body)
        gyroscopic = cross(omega, _inertia_times(tree, bodies, body, omega))
        alpha = vector_at(bodies.angular_acceleration, body)
        moment = add(_inertia_times(tree, bodies, body, alpha), gyroscopic)
        set_vector(forces, body, force)
        set_vector(moments, body, add(moment, cross(center, force)))
    for joint in tree.order[::-1]:
        force, moment = vector_at(forces, joint), vector_at(moments, joint)
        out[joint] = joint_effort(tree, bodies, joint, force, moment)
        pass_to_parent(tree, bodies, joint, wrenches, force, moment)


@inner
def pass_to_parent(
    tree: Tree, bodies: Bodies, joint: int, wrenches: Floats, force: Vector, moment: Vector
) -> None:
    """Add a wrench about a body's origin to its parent's entry in `wrenches` (2, bodies, 3)."""
    parent, lever = tree.parent[joint], lever_of(tree, bodies, joint)
    for part, vector in enumerate((force, add(moment, cross(lever, force)))):
        set_vector(wrenches[part], parent, add(vector_at(wrenches[part], parent), vector))


@jit
def energy(tree: Tree, bodies: Bodies, positions: Floats, velocities: Floats) -> float:
    """Return the kinetic plus potential energy in J. Gravity's is 0 at the root's origin."""
    total = 0.0
    for body in range(len(velocities)):
        center = center_of(tree, bodies, body)
        velocity, _ = point_motion(bodies, body, center)
        omega = vector_at(bodies.angular_velocity, body)
        position = add(vector_at(bodies.position, body), center)
        potential = -dot(vector_at(tree.gravity, 0), position)
        total += tree.mass[body] * (0.5 * dot(velocity, velocity) + potential)
        total += 0.5 * dot(omega, _inertia_times(tree, bodies, body, omega))
        total += 0.5 * tree.rotor_inertia[body] * velocities[body] ** 2
        total += 0.5 * tree.stiffness[body] * (positions[body] - tree.rest_position[body]) ** 2
    return total


@inner
def center_of(tree: Tree, bodies: Bodies, body: int) -> Vector:
    """Return the vector from a body's origin to its centre of mass."""
    return in_root(bodies, body, vector_at(tree.center, body))


@inner
def _inertia_times(tree: Tree, bodies: Bodies, body: int, vector: Vector) -> Vector:
    """Multiply a vector in the root's axes by a body's inertia about its centre of mass."""
    rotation = matrix_at(bodies.rotation, body)
    return apply(rotation, apply(matrix_at(tree.inertia, body), apply_transpose(rotation, vector)))
