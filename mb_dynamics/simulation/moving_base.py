"""How a base moves on from `BaseMotion.parameters`, while its accelerations stay constant."""

from collections.abc import Callable
from math import cos, sin, sqrt

from mb_dynamics.core.arrays import Floats
from mb_dynamics.core.jit import inner, jit
from mb_dynamics.model.base_motion import BaseMotion
from mb_dynamics.solver.vectors import (
    Matrix,
    Vector,
    add,
    apply,
    cross,
    dot,
    scale,
    set_vector,
    subtract,
    vector_at,
)

#: The base's motion as a function of the time.
BaseFunction = Callable[[float], BaseMotion]

_OMEGA, _ALPHA, _ACCELERATION = range(3, 6)
# The turn over which the fourth-order Magnus expansion is exact to about 1e-13.
_LONGEST_TURN = 0.01


@inner
def is_turning(base: Floats) -> bool:
    omega, alpha = vector_at(base, _OMEGA), vector_at(base, _ALPHA)
    return dot(omega, omega) + dot(alpha, alpha) > 0


@inner
def fill_root_rates(base: Floats, time: float, gravity: Vector, out: Floats) -> None:
    """Fill in the `root_rates` after this `time`."""
    axes, alpha = _axes_after(base, time), vector_at(base, _ALPHA)
    omega = add(vector_at(base, _OMEGA), scale(time, alpha))
    proper = subtract(vector_at(base, _ACCELERATION), gravity)
    set_vector(out, 0, apply(axes, omega))
    set_vector(out, 1, apply(axes, alpha))
    set_vector(out, 2, add(apply(axes, proper), gravity))


@jit
def advance_base(base: Floats, time: float) -> None:
    for column, axis in enumerate(_axes_after(base, time)):
        base[0, column], base[1, column], base[2, column] = axis
    set_vector(base, _OMEGA, add(vector_at(base, _OMEGA), scale(time, vector_at(base, _ALPHA))))


@inner
def _axes_after(base: Floats, time: float) -> Matrix:
    """Return the root's three axes in the world's."""
    omega, alpha = vector_at(base, _OMEGA), vector_at(base, _ALPHA)
    x, y, z = vector_at(base.T, 0), vector_at(base.T, 1), vector_at(base.T, 2)
    coning = cross(alpha, omega)
    turn = time * (sqrt(dot(omega, omega)) + time * sqrt(dot(alpha, alpha)))
    pieces = 1 + int(min(turn / _LONGEST_TURN, 1e5)) if dot(coning, coning) else 1
    span = time / pieces
    for piece in range(pieces if turn else 0):
        midway = add(omega, scale((piece + 0.5) * span, alpha))
        vector = add(scale(span, midway), scale(span**3 / 12, coning))
        angle = sqrt(dot(vector, vector))
        half = scale(sin(angle / 2) / angle if angle else 0.0, vector), cos(angle / 2)
        x, y, z = _rotated(x, *half), _rotated(y, *half), _rotated(z, *half)
    return x, y, z


@inner
def _rotated(vector: Vector, imaginary: Vector, real: float) -> Vector:
    twice = scale(2.0, cross(imaginary, vector))
    return add(vector, add(scale(real, twice), cross(imaginary, twice)))
