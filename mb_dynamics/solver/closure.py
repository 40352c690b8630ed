"""The constraints' residuals and their derivatives, at the pose last placed."""

from mb_dynamics.core.arrays import Floats
from mb_dynamics.core.jit import inner, jit
from mb_dynamics.solver.constraints import Constraints
from mb_dynamics.solver.kinematics import Bodies, joint_effort, point_motion, vector_rates
from mb_dynamics.solver.tree import Tree
from mb_dynamics.solver.vectors import (
    ZERO,
    Vector,
    add,
    apply,
    cross,
    dot,
    matrix_at,
    subtract,
    vector_at,
)


@jit
def fill_residual(constraints: Constraints, bodies: Bodies, positions: Floats, out: Floats) -> None:
    geometric = len(constraints.first)
    for row in range(geometric):
        direction, anchor, measured = _in_root_axes(constraints, bodies, row)
        out[row] = dot(direction, _span(constraints, bodies, row, anchor, measured))
    for row in range(geometric, len(out)):
        out[row] = 0.0
        for joint in range(len(positions)):
            out[row] += constraints.weights[row - geometric, joint] * positions[joint]
    for row in range(len(out)):
        out[row] -= constraints.target[row]


@inner
def fill_gradient(
    tree: Tree, constraints: Constraints, bodies: Bodies, row: int, out: Floats
) -> None:
    """One row of the Jacobian G: the joint efforts of a unit constraint force."""
    geometric = len(constraints.first)
    for joint in range(len(out)):
        out[joint] = 0.0 if row < geometric else constraints.weights[row - geometric, joint]
    if row >= geometric:
        return
    direction, _, measured = _in_root_axes(constraints, bodies, row)
    second = constraints.second[row]
    point = add(vector_at(bodies.position, second), measured)
    force = direction if constraints.is_offset[row] else ZERO
    couple = ZERO if constraints.is_offset[row] else cross(measured, direction)
    for joint, sign in ((second, 1.0), (constraints.first[row], -1.0)):
        while joint < len(out):
            moment = add(couple, cross(subtract(point, vector_at(bodies.position, joint)), force))
            out[joint] += sign * joint_effort(tree, bodies, joint, force, moment)
            joint = tree.parent[joint]


@jit
def fill_jacobian(tree: Tree, constraints: Constraints, bodies: Bodies, out: Floats) -> None:
    for row in range(len(out)):
        fill_gradient(tree, constraints, bodies, row, out[row])


@jit
def constraint_bias(constraints: Constraints, bodies: Bodies, row: int) -> float:
    """A row's Ġ q̇, given bodies that were moved with no joint accelerations."""
    if row >= len(constraints.first):
        return 0.0
    first, second = constraints.first[row], constraints.second[row]
    direction, anchor, measured = _in_root_axes(constraints, bodies, row)
    turning, turning_rate = vector_rates(bodies, first, direction)
    if constraints.is_offset[row]:
        start, end = point_motion(bodies, first, anchor), point_motion(bodies, second, measured)
        velocity, acceleration = subtract(end[0], start[0]), subtract(end[1], start[1])
    else:
        velocity, acceleration = vector_rates(bodies, second, measured)
    span = _span(constraints, bodies, row, anchor, measured)
    return dot(turning_rate, span) + 2.0 * dot(turning, velocity) + dot(direction, acceleration)


@inner
def _in_root_axes(
    constraints: Constraints, bodies: Bodies, row: int
) -> tuple[Vector, Vector, Vector]:
    first = matrix_at(bodies.rotation, constraints.first[row])
    second = matrix_at(bodies.rotation, constraints.second[row])
    return (
        apply(first, vector_at(constraints.direction, row)),
        apply(first, vector_at(constraints.anchor, row)),
        apply(second, vector_at(constraints.measured, row)),
    )


@inner
def _span(
    constraints: Constraints, bodies: Bodies, row: int, anchor: Vector, measured: Vector
) -> Vector:
    """What a row measures along its direction."""
    if not constraints.is_offset[row]:
        return measured
    start = vector_at(bodies.position, constraints.first[row])
    end = vector_at(bodies.position, constraints.second[row])
    return add(subtract(end, start), subtract(measured, anchor))
