"""The compiled functions behind `Feedforward`.

Each array that Python passes to numba costs time, so all that an object keeps is one array: a
header, two loads (the one given, and none), the result, and the cycle's state.
"""

from collections.abc import Callable

import numpy as np
from numba import types

from mb_dynamics.compiler.signature import LOAD_SIZE, RESULT_EXTRAS, RESULT_ROWS, WRENCH_SIZE
from mb_dynamics.core.arrays import Floats
from mb_dynamics.core.in_place import copy_into
from mb_dynamics.core.jit import jit, only_for
from mb_dynamics.dynamics.cycle import SUCCESS, Cycle, run_cycle

MISSHAPEN = -1

_ADDRESS, _COORDINATES, _ACTUATORS, _LOAD = range(4)
_NO_LOAD = _LOAD + LOAD_SIZE
_RESULT = _NO_LOAD + LOAD_SIZE


def new_memory(cycle: Cycle, actuators: int) -> Floats:
    header = np.array([cycle.address, len(cycle.coordinates), actuators], np.int64)
    loads = np.zeros(2 * LOAD_SIZE)
    return np.concatenate([header.view(np.float64), loads, cycle.new_result(), cycle.new_state()])


def load_and_result(memory: Floats) -> tuple[Floats, Floats]:
    actuators = int(memory.view(np.int64)[_ACTUATORS])
    return memory[_LOAD:_NO_LOAD], memory[_RESULT:][: RESULT_ROWS * actuators + RESULT_EXTRAS]


def compiled_cycle() -> Callable[..., int]:
    """`_one_cycle`, which refuses any but contiguous vectors of doubles."""
    vector = types.float64[::1]
    return only_for(_one_cycle, *[vector] * 5, types.boolean)


@jit
def _one_cycle(
    memory: Floats, x: Floats, v: Floats, a: Floats, out: Floats, is_loaded: bool
) -> int:
    header = memory[:_LOAD].view(np.int64)
    if not (len(x) == len(v) == len(a) == header[_COORDINATES] and len(out) == header[_ACTUATORS]):
        return MISSHAPEN
    end = _RESULT + RESULT_ROWS * len(out) + RESULT_EXTRAS
    load = memory[_LOAD:_NO_LOAD] if is_loaded else memory[_NO_LOAD:_RESULT]
    status = run_cycle(header[_ADDRESS], memory[end:], x, v, a, load, memory[_RESULT:end])
    if status == SUCCESS:
        copy_into(out, memory[end - RESULT_EXTRAS - len(out) :])
    return status


@jit
def many_cycles(
    memory: Floats, x: Floats, v: Floats, a: Floats, wrenches: Floats, payloads: Floats, out: Floats
) -> tuple[int, int]:
    """Fill each row of `out` with the end of the actuators' results. Loads may have one row.

    Returns the row that failed and its status, or else SUCCESS.
    """
    header = memory[:_LOAD].view(np.int64)
    end = _RESULT + RESULT_ROWS * header[_ACTUATORS] + RESULT_EXTRAS
    load, result, state = memory[_LOAD:_NO_LOAD], memory[_RESULT:end], memory[end:]
    wanted = result[len(result) - RESULT_EXTRAS - out.shape[1] :]
    for row in range(len(x)):
        if row < len(wrenches):
            copy_into(load[:WRENCH_SIZE], wrenches[row])
        if row < len(payloads):
            copy_into(load[WRENCH_SIZE:], payloads[row])
        status = run_cycle(header[_ADDRESS], state, x[row], v[row], a[row], load, result)
        if status != SUCCESS:
            return row, status
        copy_into(out[row], wanted)
    return len(x), SUCCESS
