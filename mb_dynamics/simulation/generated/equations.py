"""Evaluates the generated equations of motion, and solves them with their mass matrix."""

from math import nan
from typing import NamedTuple

from mb_dynamics.compiler.machine_code import call_kernel
from mb_dynamics.compiler.signature import SUCCESS
from mb_dynamics.core.arrays import Floats, Integers
from mb_dynamics.core.jit import by_reference, inner


@by_reference
class ReducedEquations(NamedTuple):
    """A kernel of `trace_equations_of_motion` and its memory. A motion is (2, coordinates)."""

    address: int
    state: Floats
    inputs: Floats
    outputs: Floats
    motion: Floats  # the one that the outputs belong to; NaN if they are out of date
    root_rates: Floats  # (3, 3) a view of the inputs, as is the next
    damping_time: Floats  # (1,)
    joints: Floats  # (2, joints) positions and velocities; a view of the outputs, as are the next
    joint_bias: Floats
    loop_map: Floats
    bias: Floats
    factors: Floats
    damping: Floats
    margin: Floats  # (1,)
    widths: Integers  # how many entries of each row of L can differ from 0


@inner
def evaluate(equations: ReducedEquations, motion: Floats, damping_time: float) -> bool:
    """Bring the outputs up to date. Return False if the kernel cannot get there in one step."""
    known, is_new = equations.motion, equations.damping_time[0] != damping_time
    equations.damping_time[0] = damping_time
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
def outdate(equations: ReducedEquations) -> None:
    equations.motion[0, 0] = nan


@inner
def solve(equations: ReducedEquations, vector: Floats) -> bool:
    """Multiply by (M + t D)⁻¹ in place. Return False if a force acts on a massless motion."""
    factors, widths, has_solution = equations.factors, equations.widths, True
    for row in range(len(vector) - 1, -1, -1):
        value = vector[row]
        has_solution &= (factors[row, row] != 0.0) | (value == 0.0)
        vector[row] = value * factors[row, row]
        for column in range(widths[row]):
            vector[column] -= factors[row, column] * value
    for row in range(1, len(vector)):
        value = vector[row]
        for column in range(widths[row]):
            value -= factors[row, column] * vector[column]
        vector[row] = value
    return has_solution
