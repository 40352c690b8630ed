"""One cycle for any set-point: a kernel's single call if it is near, and many if it is far.

The state holds the kernel's own three times (the present one, a trial, and home), then room for a
waypoint and for its result.
"""

from math import isfinite

from mb_dynamics.arrays import Floats
from mb_dynamics.compiler.machine_code import call_kernel
from mb_dynamics.compiler.signature import Status
from mb_dynamics.in_place import copy_into
from mb_dynamics.inner import inner
from mb_dynamics.jit import jit

PARTS_OF_STATE = 3
MOST_WAYPOINTS = 1_000_000
SHORTEST_STEP = 1e-13

# Numba takes plain numbers as constants.
SUCCESS = Status.SUCCESS.value
_NOT_FINITE = Status.NOT_FINITE.value
_NOT_REACHED = Status.NOT_REACHED.value


@jit
def run_cycle(
    address: int, state: Floats, x: Floats, v: Floats, a: Floats, load: Floats, result: Floats
) -> int:
    """Returns a `Status`. Unless that is SUCCESS, the result and the next cycle are unaffected.

    The caller vouches for the arrays' lengths.
    """
    status: int = call_kernel(address, (state, x, v, a, load, result), 1.0)
    if status == _NOT_REACHED:
        return _run_far_cycle(address, state, x, v, a, load, result)
    return status


@inner
def _run_far_cycle(
    address: int, state: Floats, x: Floats, v: Floats, a: Floats, load: Floats, result: Floats
) -> int:
    """Walk straight to `x` from the last set-point or, if that leaves the workspace, from home."""
    for value in x:
        if not isfinite(value):
            return _NOT_FINITE
    size = (len(state) - len(x) - len(result)) // PARTS_OF_STATE
    present, trial, home = state[:size], state[size : 2 * size], state[2 * size : 3 * size]
    for start in (present, home):
        copy_into(trial, start)
        if _walk(address, trial, x, load, state[3 * size :]):
            status: int = call_kernel(address, (trial, x, v, a, load, result), 1.0)
            if status == SUCCESS:
                copy_into(present, trial)
            return status
    return _NOT_REACHED


@inner
def _walk(address: int, state: Floats, target: Floats, load: Floats, spare: Floats) -> bool:
    """Halve the step when the kernel refuses it, and double it when it does not."""
    waypoint, result = spare[: len(target)], spare[len(target) :]
    stride = 1e300
    for _ in range(MOST_WAYPOINTS):
        distance = farthest = 0.0
        for index in range(len(target)):
            distance = max(distance, abs(target[index] - state[index]))
            farthest = max(farthest, abs(state[index]))
        arrives = stride >= distance
        for index in range(len(target)):
            way = target[index] - state[index]
            waypoint[index] = target[index] if arrives else state[index] + way / distance * stride
        # Rates do not matter at a waypoint, so any array stands for them.
        if (
            call_kernel(address, (state, waypoint, waypoint, waypoint, load, result), 0.0)
            == SUCCESS
        ):
            if arrives:
                return True
            stride *= 2.0
        else:
            stride = 0.5 * min(stride, distance)
            if stride <= SHORTEST_STEP * (1.0 + farthest):
                return False
    return False
