"""An active-set solver for min ½ λᵀ A λ + bᵀ λ with bounds on λ, as friction and stops need."""

from math import sqrt
from typing import NamedTuple

import numpy as np

from mb_dynamics.core.arrays import Floats, Integers
from mb_dynamics.core.jit import by_reference, inner

# The joints of a loop can share a load in many ways, which makes A singular. Increasing its
# diagonal by this fraction selects one solution; all of them give the same motion.
_REGULARIZATION = 1e-11


@by_reference
class BoxProblem(NamedTuple):
    """Memory for `capacity` unknowns, of which a call uses the first `count`."""

    matrix: Floats  # (capacity, capacity) A, semidefinite, with a positive diagonal
    offset: Floats  # (capacity,) b
    lower: Floats  # (capacity,) at most 0
    upper: Floats  # (capacity,) at least 0
    solution: Floats  # (capacity,) λ
    side: Integers  # (capacity,) -1 or 1 where λ is at that bound, else 0
    cholesky: Floats  # (capacity, capacity) scratch
    step: Floats  # (capacity,) scratch


def new_box_problem(capacity: int) -> BoxProblem:
    matrix, cholesky = np.zeros((2, capacity, capacity))
    offset, lower, upper, solution, step = np.zeros((5, capacity))
    side = np.zeros(capacity, dtype=np.int64)
    return BoxProblem(matrix, offset, lower, upper, solution, side, cholesky, step)


@inner
def solve_box(problem: BoxProblem, count: int) -> None:
    """Fill `problem.solution` by the primal active-set method, starting from λ = 0."""
    largest = 0.0
    for i in range(count):
        problem.solution[i], problem.side[i] = 0.0, 0
        largest = max(largest, problem.matrix[i, i])
    for i in range(count):
        problem.matrix[i, i] += _REGULARIZATION * (problem.matrix[i, i] + 1e-6 * largest)
    for _ in range(10 * count):
        _fill_newton_step(problem, count)
        if not _step_to_first_bound(problem, count) and not _release_bound(problem, count):
            return


@inner
def _gradient(problem: BoxProblem, count: int, i: int) -> float:
    gradient = problem.offset[i]
    for j in range(count):
        gradient += problem.matrix[i, j] * problem.solution[j]
    return float(gradient)


@inner
def _fill_newton_step(problem: BoxProblem, count: int) -> None:
    """Find the step to the minimum over the free unknowns, by Cholesky factorization."""
    factor, step = problem.cholesky, problem.step
    for i in range(count):
        step[i] = 0.0 if problem.side[i] else -_gradient(problem, count, i)
        for j in range(i + 1):
            entry = 1.0 * (i == j) if problem.side[i] or problem.side[j] else problem.matrix[i, j]
            for k in range(j):
                entry -= factor[i, k] * factor[j, k]
            if j < i:
                factor[i, j] = entry / factor[j, j]
                step[i] -= factor[i, j] * step[j]
            else:
                factor[i, i] = sqrt(max(entry, _REGULARIZATION * problem.matrix[i, i]))
        step[i] /= factor[i, i]
    for i in range(count - 1, -1, -1):
        for j in range(i + 1, count):
            step[i] -= factor[j, i] * step[j]
        step[i] /= factor[i, i]


@inner
def _step_to_first_bound(problem: BoxProblem, count: int) -> bool:
    """Take as much of the step as the bounds allow. Return whether a bound blocked it."""
    fraction, blocking = 1.0, -1
    for i in range(count):
        bound = problem.upper[i] if problem.step[i] > 0 else problem.lower[i]
        if problem.step[i] and (bound - problem.solution[i]) / problem.step[i] < fraction:
            fraction, blocking = (bound - problem.solution[i]) / problem.step[i], i
    for i in range(count):
        problem.solution[i] += fraction * problem.step[i]
    if blocking >= 0:
        problem.side[blocking] = 1 if problem.step[blocking] > 0 else -1
    return blocking >= 0


@inner
def _release_bound(problem: BoxProblem, count: int) -> bool:
    """Release the bound whose multiplier is most negative. Return whether there was one."""
    worst, steepest = -1, 0.0
    for i in range(count):
        inward = problem.side[i] * _gradient(problem, count, i) - 1e-13 * abs(problem.offset[i])
        if inward > steepest:
            worst, steepest = i, inward
    if worst >= 0:
        problem.side[worst] = 0
    return worst >= 0
