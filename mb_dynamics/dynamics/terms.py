"""The matrices of the task-space model, from a kernel that gives forces.

Inertia's force is f(v, a) = M a + c(v), where c is a quadratic form whose coefficients are the
Christoffel symbols of M. So f(0, e) is a column of M, and (c(v + e) - c(v - e)) / 4 is exactly
a column of the C for which Ṁ - 2C is skew, however long e is.
"""

from numba import float64, int64

from mb_dynamics.compiler.continuation import SUCCESS, run_cycle
from mb_dynamics.compiler.machine_code import call_kernel
from mb_dynamics.compiler.signature import CAUSES, INERTIA, LOAD, LOAD_SIZE
from mb_dynamics.core.arrays import Floats
from mb_dynamics.core.in_place import add_scaled, copy_into, fill
from mb_dynamics.core.jit import inner, jit, only_for

#: The rows of `point`, which have one entry per coordinate. The last two are scratch.
X, V, SCALE, _PROBE_V, _PROBE_A, POINT_ROWS = range(6)
#: The terms have a row for each cause, then for each column of M, and of C. Inertia's row holds
#: the bias instead, which is the sum of all causes at a = 0.
BIAS = INERTIA


def compile_now() -> None:
    """So that nothing is left to compile in the middle of a run."""
    vector, matrix = float64[::1], float64[:, ::1]
    only_for(fill_terms, int64, matrix, matrix, vector, matrix, vector, float64[:, :, ::1])


@jit
def fill_terms(
    address: int,
    states: Floats,
    point: Floats,
    load: Floats,
    weights: Floats,
    result: Floats,
    terms: Floats,
) -> int:
    """Fill `terms`, which come as zeros, for each row of `weights`.

    Returns a `Status`. Only SUCCESS changes the state, `states[0]`; `states[1]` is scratch.
    """
    trial = states[1]
    copy_into(trial, states[0])
    for share in range(len(weights)):
        copy_into(load[LOAD_SIZE:], weights[share])
        status: int = _add_vectors(address, trial, point, load, result, terms[share])
        if status == SUCCESS:
            status = _add_matrices(address, trial, point, load, result, terms[share, CAUSES:])
        if status != SUCCESS:
            return status
    copy_into(states[0], trial)
    return status


@inner
def _add_vectors(
    address: int, state: Floats, point: Floats, load: Floats, result: Floats, terms: Floats
) -> int:
    fill(point[_PROBE_A], 0.0)
    status = run_cycle(address, state, point[X], point[V], point[_PROBE_A], load, result)
    for cause in range(CAUSES):
        force = result[cause * point.shape[1] :]
        copy_into(terms[cause], force)
        if cause != BIAS:
            add_scaled(terms[BIAS], -1.0 if cause == LOAD else 1.0, force)
    return status


@inner
def _add_matrices(
    address: int, state: Floats, point: Floats, load: Floats, result: Floats, columns: Floats
) -> int:
    """C is linear in v, so it is found at unit speed, where little cancels."""
    x, scale, v, a = point[X], point[SCALE], point[_PROBE_V], point[_PROBE_A]
    inertial, speed = result[INERTIA * len(x) :], 0.0
    for index in range(len(x)):
        speed = max(speed, abs(point[V, index]) / scale[index])
    for column in range(len(x)):
        # A side of 0 stands for the column of M.
        for side in range(-1, 2):
            for index in range(len(x)):
                v[index] = point[V, index] / speed if side and speed else 0.0
                a[index] = 1.0 if index == column and not side else 0.0
            v[column] += side * scale[column]
            status: int = call_kernel(address, (state, x, v, a, load, result), 0.0)
            if status != SUCCESS:
                return status
            if side:
                add_scaled(columns[len(x) + column], side * speed / (4 * scale[column]), inertial)
            else:
                copy_into(columns[column], inertial)
    return status
