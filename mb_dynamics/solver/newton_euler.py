"""The efforts and the energy of the cut-open tree, in the motion last given to the bodies."""

from mb_dynamics.core.arrays import Floats
from mb_dynamics.core.jit import inner, jit
from mb_dynamics.solver.kinematics import Bodies, joint_effort, lever_of, point_motion
from mb_dynamics.solver.tree import Tree
from mb_dynamics.solver.vectors import (
    Vector,
    add,
    add_to_vector,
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
    """The joint efforts that move the bodies against their inertia and gravity.

    `wrenches` (2, bodies, 3) receives the force and the moment that each joint passes on.
    """
    forces, moments = wrenches[0], wrenches[1]
    for body in range(len(tree.mass)):
        center = center_of(tree, bodies, body)
        _, acceleration = point_motion(bodies, body, center)
        force = scale(tree.mass[body], subtract(acceleration, vector_at(tree.gravity, 0)))
        spin = vector_at(bodies.angular_velocity, body)
        moment = add(
            inertia_times(tree, bodies, body, vector_at(bodies.angular_acceleration, body)),
            cross(spin, inertia_times(tree, bodies, body, spin)),
        )
        set_vector(forces, body, force)
        set_vector(moments, body, add(moment, cross(center, force)))
    for joint in tree.order[::-1]:
        force, moment = vector_at(forces, joint), vector_at(moments, joint)
        out[joint] = joint_effort(tree, bodies, joint, force, moment)
        parent = tree.parent[joint]
        add_to_vector(forces, parent, force)
        add_to_vector(moments, parent, add(moment, cross(lever_of(tree, bodies, joint), force)))


@jit
def energy(tree: Tree, bodies: Bodies, positions: Floats, velocities: Floats) -> float:
    """Kinetic plus potential energy of all that moves; gravity's is 0 at the root's origin."""
    total = 0.0
    for body in range(len(velocities)):
        center = center_of(tree, bodies, body)
        velocity, _ = point_motion(bodies, body, center)
        spin = vector_at(bodies.angular_velocity, body)
        fall = dot(vector_at(tree.gravity, 0), add(vector_at(bodies.position, body), center))
        total += tree.mass[body] * (0.5 * dot(velocity, velocity) - fall)
        total += 0.5 * dot(spin, inertia_times(tree, bodies, body, spin))
        total += 0.5 * tree.rotor_inertia[body] * velocities[body] ** 2
        total += 0.5 * tree.stiffness[body] * (positions[body] - tree.rest_position[body]) ** 2
    return total


@inner
def center_of(tree: Tree, bodies: Bodies, body: int) -> Vector:
    """From a body's origin to its centre of mass."""
    return apply(matrix_at(bodies.rotation, body), vector_at(tree.center, body))


@inner
def inertia_times(tree: Tree, bodies: Bodies, body: int, arrow: Vector) -> Vector:
    """A body's inertia about its centre of mass, applied to a vector in the root's axes."""
    rotation = matrix_at(bodies.rotation, body)
    return apply(rotation, apply(matrix_at(tree.inertia, body), apply_transpose(rotation, arrow)))
