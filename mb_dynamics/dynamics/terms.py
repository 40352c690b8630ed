"""The mass matrix M and the Coriolis matrix C, from a kernel that gives forces.

The inertial force is f(v, a) = M a + c(v), where c is a quadratic form in the Christoffel symbols
of M. So for a unit vector e, f(v, a + e) − f(v, a) is exactly a column of M. Likewise
(c(v + e) − c(v − e)) / 4 is exactly a column of the C for which Ṁ − 2C is skew-symmetric.
"""

from mb_dynamics.compiler.continuation import run_cycle
from mb_dynamics.compiler.machine_code import call_kernel
from mb_dynamics.compiler.signature import SUCCESS
from mb_dynamics.core.arrays import Floats
from mb_dynamics.core.in_place import add_scaled, copy_into, fill
from mb_dynamics.core.jit import inner, jit

#: The rows of `point`, which have one entry per coordinate. The last two are scratch.
X, V, SCALE, _PROBE_V, _PROBE_A, POINT_ROWS = range(6)


@inner
def fill_mass_columns(
    address: int,
    state: Floats,
    x: Floats,
    v: Floats,
    a: Floats,
    inputs: Floats,
    outputs: Floats,
    columns: Floats,
) -> int:
    """Fill `columns[j]` with ∂outputs/∂a[j], given the `outputs` at this set-point.

    For a port of forces, that is column j of the mass matrix. Return a `Status`.
    """
    for index in range(len(a)):
        a[index] += 1.0
        status: int = call_kernel(address, (state, x, v, a, inputs, columns[index]), 0.0)
        a[index] -= 1.0
        if status != SUCCESS:
            return status
        add_scaled(columns[index], -1.0, outputs)
    return SUCCESS


@jit
def fill_terms(
    address: int, states: Floats, point: Floats, load: Floats, inputs: Floats, table: Floats
) -> int:
    """For each row of `inputs`, with this `load`, fill a block of `table`, which comes as zeros.

    A block's rows are output vectors: at a = 0, for each column of M, for each column of C, and one
    of scratch. Return a `Status`. Only SUCCESS changes `states[0]`; `states[1]` is scratch.
    """
    trial, x, v, a, width = states[1], point[X], point[_PROBE_V], point[_PROBE_A], point.shape[1]
    copy_into(trial, states[0])
    fill(a, 0.0)
    for part in range(len(inputs)):
        given, block = inputs[part], table[part]
        copy_into(given, load)
        fill(v, 0.0)
        status: int = run_cycle(address, trial, x, point[V], a, given, block[0])
        if status == SUCCESS:
            # At rest the inertial force is zero, as the scratch row still is.
            status = fill_mass_columns(address, trial, x, v, a, given, block[-1], block[1:])
        if status == SUCCESS:
            status = _fill_coriolis_columns(address, trial, point, given, block[1 + width :])
        if status != SUCCESS:
            return status
    copy_into(states[0], trial)
    return SUCCESS


@inner
def _fill_coriolis_columns(
    address: int, state: Floats, point: Floats, inputs: Floats, columns: Floats
) -> int:
    """Fill in C. It is linear in v, so it is found at unit speed, where little cancels."""
    x, scale, v, a, speed = point[X], point[SCALE], point[_PROBE_V], point[_PROBE_A], 0.0
    for index in range(len(x)):
        speed = max(speed, abs(point[V, index]) / scale[index])
    for column in range(len(x) if speed else 0):
        for side in (-1.0, 1.0):
            for index in range(len(x)):
                v[index] = point[V, index] / speed
            v[column] += side * scale[column]
            status: int = call_kernel(address, (state, x, v, a, inputs, columns[-1]), 0.0)
            if status != SUCCESS:
                return status
            add_scaled(columns[column], side * speed / (4 * scale[column]), columns[-1])
    return SUCCESS
