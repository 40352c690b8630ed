"""A spatial inertia as three blocks, which compiled code keeps in registers.

For a linear acceleration a and an angular one b, the force is `linear a + mixed b`, and the moment
is `mixedᵀ a + angular b`.
"""

from typing import TypeAlias

from mb_dynamics.core.arrays import Floats
from mb_dynamics.core.jit import inner
from mb_dynamics.solver.vectors import (
    ZERO,
    Matrix,
    Vector,
    add,
    compose,
    cross,
    matrix_at,
    scale,
    set_matrix,
    subtract,
)

#: Linear, mixed and angular.
Blocks: TypeAlias = tuple[Matrix, Matrix, Matrix]


@inner
def blocks_at(array: Floats, index: int) -> Blocks:
    blocks = array[index]
    return matrix_at(blocks, 0), matrix_at(blocks, 1), matrix_at(blocks, 2)


@inner
def set_blocks(array: Floats, index: int, inertia: Blocks) -> None:
    blocks = array[index]
    set_matrix(blocks, 0, inertia[0])
    set_matrix(blocks, 1, inertia[1])
    set_matrix(blocks, 2, inertia[2])


@inner
def rigid(mass: float, rotational: Matrix, rotation: Matrix) -> Blocks:
    """A turned body's inertia, about its centre of mass."""
    linear = (mass, 0.0, 0.0), (0.0, mass, 0.0), (0.0, 0.0, mass)
    return linear, (ZERO, ZERO, ZERO), compose(compose(rotation, rotational), _transposed(rotation))


@inner
def shifted(inertia: Blocks, lever: Vector) -> Blocks:
    """About the point from which `lever` leads to the present one."""
    linear, mixed, angular = inertia
    angular = _sum(angular, _crossed(lever, _transposed(mixed)))
    mixed = _sum(mixed, _crossed(lever, linear))
    return linear, mixed, _sum(angular, _transposed(_crossed(lever, _transposed(mixed))))


@inner
def together(a: Blocks, b: Blocks) -> Blocks:
    return _sum(a[0], b[0]), _sum(a[1], b[1]), _sum(a[2], b[2])


@inner
def without(inertia: Blocks, force: Vector, moment: Vector) -> Blocks:
    """Less the outer product of a wrench with itself."""
    return (
        _less_outer(inertia[0], force, force),
        _less_outer(inertia[1], force, moment),
        _less_outer(inertia[2], moment, moment),
    )


@inner
def _sum(a: Matrix, b: Matrix) -> Matrix:
    return add(a[0], b[0]), add(a[1], b[1]), add(a[2], b[2])


@inner
def _transposed(matrix: Matrix) -> Matrix:
    x, y, z = matrix
    return (x[0], y[0], z[0]), (x[1], y[1], z[1]), (x[2], y[2], z[2])


@inner
def _crossed(a: Vector, rows: Matrix) -> Matrix:
    return cross(a, rows[0]), cross(a, rows[1]), cross(a, rows[2])


@inner
def _less_outer(rows: Matrix, a: Vector, b: Vector) -> Matrix:
    return (
        subtract(rows[0], scale(a[0], b)),
        subtract(rows[1], scale(a[1], b)),
        subtract(rows[2], scale(a[2], b)),
    )
