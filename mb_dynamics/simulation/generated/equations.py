"""Evaluates the generated equations of motion, and solves them with their mass matrix."""

from math import nan
from typing import NamedTuple

from mb_dynamics.compiler.machine_code import call_kernel
from mb_dynamics.compiler.signature import SUCCESS
from mb_dynamics.core.arrays import Floats
from mb_dynamics.core.jit import by_reference, inner

# A mass matrix with a smaller relative pivot is left to the general solver, which explains it.
_LEAST_PIVOT = 1e-8


@by_reference
class Equations(NamedTuple):
    """A kernel of `trace_equations_of_motion` and its memory. A motion is (2, coordinates)."""

    address: int
    state: Floats
    inputs: Floats
    outputs: Floats
    motion: Floats  # the one that the outputs belong to; NaN if they are out of date
    root_rates: Floats  # (3, 3) a view of the inputs
    joints: Floats  # (2, joints) positions and velocities; a view of the outputs, as are the next
    joint_bias: Floats
    loop_map: Floats
    bias: Floats
    mass: Floats
    damping: Floats
    margin: Floats  # (1,)
    factors: Floats  # (coordinates, coordinates) filled by `factor`


@inner
def evaluate(equations: Equations, motion: Floats) -> bool:
    """Bring the outputs up to date. Return False if the kernel cannot get there in one step."""
    known, is_new = equations.motion, False
    for index in range(motion.shape[1]):
        is_new |= (known[0, index] != motion[0, index]) | (known[1, index] != motion[1, index])
        known[0, index], known[1, index] = motion[0, index], motion[1, index]
    # Stages are unevenly spaced, so they count as waypoints, between which nothing is extrapolated.
    arrays = equations.state, known[0], known[1], known[1], equations.inputs, equations.outputs
    if is_new and call_kernel(equations.address, arrays, 0.0) != SUCCESS:
        outdate(equations)
        return False
    return True


@inner
def outdate(equations: Equations) -> None:
    equations.motion[0, 0] = nan


@inner
def factor_mass(equations: Equations, damping_time: float) -> bool:
    """Factor M + t D. Return False if it is singular, unless just by having a row of zeros."""
    factors, mass, damping = equations.factors, equations.mass, equations.damping
    for row in range(len(mass)):
        for column in range(row + 1):
            factors[row, column] = mass[row, column] + damping_time * damping[row, column]
    factor(factors)
    is_regular = True
    for row in range(len(mass)):
        is_regular &= 0.0 <= _LEAST_PIVOT * mass[row, row] * factors[row, row] < 1.0
    return is_regular


@inner
def factor(matrix: Floats) -> None:
    """Replace a lower triangle by its factors Lᵀ D L, with the inverse of D on the diagonal.

    The last rows go first, so the idle spins, which are coupled to few others, cause no fill-in.
    """
    for last in range(len(matrix) - 1, -1, -1):
        inverse = 1.0 / matrix[last, last] if matrix[last, last] else 0.0
        matrix[last, last] = inverse
        for row in range(last - 1, -1, -1):
            multiplier = matrix[last, row] * inverse
            if multiplier:
                for column in range(row + 1):
                    matrix[row, column] -= multiplier * matrix[last, column]
                matrix[last, row] = multiplier


@inner
def solve(factors: Floats, vector: Floats) -> bool:
    """Solve in place. Return False if a row of zeros has a right side."""
    has_solution = True
    for row in range(len(vector) - 1, -1, -1):
        value = vector[row]
        if value:
            has_solution &= factors[row, row] != 0.0
            vector[row] = value * factors[row, row]
            for column in range(row):
                vector[column] -= factors[row, column] * value
    for row in range(1, len(vector)):
        value = vector[row]
        for column in range(row):
            value -= factors[row, column] * vector[column]
        vector[row] = value
    return has_solution
