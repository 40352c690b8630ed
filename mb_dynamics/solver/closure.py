"""The constraint residual g(q), Jacobian G = ∂g/∂q and bias Ġ q̇, after `forward_kinematics`."""

from mb_dynamics.core.arrays import Floats
from mb_dynamics.core.jit import inner, jit
from mb_dynamics.solver.constraints import Constraints
from mb_dynamics.solver.kinematics import Bodies, add_wrench, in_root, point_motion, vector_rates
from mb_dynamics.solver.tree import Tree
from mb_dynamics.solver.vectors import ZERO, Vector, add, cross, dot, scale, subtract, vector_at


@jit
def fill_residual(constraints: Constraints, bodies: Bodies, positions: Floats, out: Floats) -> None:
    """Fill `out` with g(q), in m for offsets and dimensionless for axes."""
    geometric = len(constraints.first)
    for row in range(geometric):
        direction, _, _, vector = _geometry(constraints, bodies, row)
        out[row] = dot(direction, vector)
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
    """Fill in one row of G, which equals the joint efforts of a unit constraint force."""
    geometric = len(constraints.first)
    for joint in range(len(out)):
        out[joint] = 0.0 if row < geometric else constraints.weights[row - geometric, joint]
    if row >= geometric:
        return
    direction, _, measured, _ = _geometry(constraints, bodies, row)
    second = constraints.second[row]
    point = add(vector_at(bodies.position, second), measured)
    force = direction if constraints.is_offset[row] else ZERO
    couple = ZERO if constraints.is_offset[row] else cross(measured, direction)
    for body, sign in ((second, 1.0), (constraints.first[row], -1.0)):
        add_wrench(tree, bodies, body, point, scale(sign, force), scale(sign, couple), out)


@jit
def fill_jacobian(tree: Tree, constraints: Constraints, bodies: Bodies, out: Floats) -> None:
    for row in range(len(out)):
        fill_gradient(tree, constraints, bodies, row, out[row])


@jit
def constraint_bias(constraints: Constraints, bodies: Bodies, row: int) -> float:
    """Return one row of Ġ q̇. Call `propagate_rates` with zero joint accelerations first."""
    if row >= len(constraints.first):
        return 0.0
    first, second = constraints.first[row], constraints.second[row]
    direction, anchor, measured, vector = _geometry(constraints, bodies, row)
    d_rate, d_acceleration = vector_rates(bodies, first, direction)
    if constraints.is_offset[row]:
        start, end = point_motion(bodies, first, anchor), point_motion(bodies, second, measured)
        velocity, acceleration = subtract(end[0], start[0]), subtract(end[1], start[1])
    else:
        velocity, acceleration = vector_rates(bodies, second, measured)
    return dot(d_acceleration, vector) + 2.0 * dot(d_rate, velocity) + dot(direction, acceleration)


@inner
def _geometry(constraints: Constraints, bodies: Bodies, row: int) -> tuple[Vector, ...]:
    """Return a row's direction d, anchor, measured vector and s, all in the root's axes."""
    first, second = constraints.first[row], constraints.second[row]
    direction = in_root(bodies, first, vector_at(constraints.direction, row))
    anchor = in_root(bodies, first, vector_at(constraints.anchor, row))
    measured = in_root(bodies, second, vector_at(constraints.measured, row))
    if not constraints.is_offset[row]:
        return direction, anchor, measured, measured
    origins = subtract(vector_at(bodies.position, second), vector_at(bodies.position, first))
    return direction, anchor, measured, add(origins, subtract(measured, anchor))
