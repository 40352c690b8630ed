"""Vectors and rotations as tuples, which compiled code keeps in registers."""

from math import cos, sin
from typing import TypeAlias

from mb_dynamics.core.arrays import Floats
from mb_dynamics.core.jit import inner

Vector: TypeAlias = tuple[float, float, float]
#: A 3×3 matrix, as its rows.
Matrix: TypeAlias = tuple[Vector, Vector, Vector]

ZERO: Vector = (0.0, 0.0, 0.0)


@inner
def vector_at(array: Floats, index: int) -> Vector:
    return array[index, 0], array[index, 1], array[index, 2]


@inner
def set_vector(array: Floats, index: int, vector: Vector) -> None:
    array[index, 0], array[index, 1], array[index, 2] = vector


@inner
def matrix_at(array: Floats, index: int) -> Matrix:
    rows = array[index]
    return vector_at(rows, 0), vector_at(rows, 1), vector_at(rows, 2)


@inner
def set_matrix(array: Floats, index: int, matrix: Matrix) -> None:
    for row in range(3):
        set_vector(array[index], row, matrix[row])


@inner
def add(a: Vector, b: Vector) -> Vector:
    return a[0] + b[0], a[1] + b[1], a[2] + b[2]


@inner
def subtract(a: Vector, b: Vector) -> Vector:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@inner
def scale(factor: float, a: Vector) -> Vector:
    return factor * a[0], factor * a[1], factor * a[2]


@inner
def dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inner
def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@inner
def apply(matrix: Matrix, a: Vector) -> Vector:
    return dot(matrix[0], a), dot(matrix[1], a), dot(matrix[2], a)


@inner
def apply_transpose(matrix: Matrix, a: Vector) -> Vector:
    return add(add(scale(a[0], matrix[0]), scale(a[1], matrix[1])), scale(a[2], matrix[2]))


@inner
def compose(a: Matrix, b: Matrix) -> Matrix:
    return apply_transpose(b, a[0]), apply_transpose(b, a[1]), apply_transpose(b, a[2])


@inner
def rotated_about_z(matrix: Matrix, angle: float) -> Matrix:
    """Return `matrix` times the rotation about z by `angle`."""
    c, s = cos(angle), sin(angle)
    x, y, z = matrix
    return (
        (c * x[0] + s * x[1], c * x[1] - s * x[0], x[2]),
        (c * y[0] + s * y[1], c * y[1] - s * y[0], y[2]),
        (c * z[0] + s * z[1], c * z[1] - s * z[0], z[2]),
    )
