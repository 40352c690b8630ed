"""One cycle for any set-point: a kernel's single call if it is near, and many if it is far.

The state holds the kernel's own twice (the present one and a trial), then the coordinates at home,
and room for a waypoint and for its result.
"""

from math import isfinite, nan

from mb_dynamics.compiler.machine_code import call_kernel
from mb_dynamics.compiler.signature import SUCCESS, Status
from mb_dynamics.core.arrays import Floats, Integers
from mb_dynamics.core.in_place import copy_into, fill
from mb_dynamics.core.jit import inner, jit

#: The way by home may be so many times as long as the straight one.
LONGEST_DETOUR = 4.0
MOST_WAYPOINTS = 1_000_000
SHORTEST_STEP = 1e-13

_NOT_FINITE = Status.NOT_FINITE.value
_NOT_REACHED = Status.NOT_REACHED.value


@jit
def run_cycle(
    address: int, state: Floats, x: Floats, v: Floats, a: Floats, inputs: Floats, outputs: Floats
) -> int:
    """Returns a `Status`. Unless that is SUCCESS, the result and the next cycle are unaffected.

    The caller vouches for the arrays' lengths.
    """
    status: int = call_kernel(address, (state, x, v, a, inputs, outputs), 1.0)
    if status == _NOT_REACHED:
        return _run_far_cycle(address, state, x, v, a, inputs, outputs)
    return status


@jit
def run_rows(
    address: int,
    states: Floats,
    x: Floats,
    v: Floats,
    a: Floats,
    inputs: Floats,
    outputs: Floats,
    columns: Integers,
    table: Floats,
    skip_failures: bool,
) -> tuple[int, int]:
    """Fill `table` with these `columns` of the outputs; see `Kernel.along`.

    Return the number of rows done, and the status of the next.
    """
    for row in range(len(x)):
        state, given = states[min(row, len(states) - 1)], inputs[min(row, len(inputs) - 1)]
        status = run_cycle(address, state, x[row], v[row], a[row], given, outputs)
        if status == SUCCESS:
            for index in range(len(columns)):
                table[row, index] = outputs[columns[index]]
        elif skip_failures:
            fill(table[row], nan)
        else:
            return row, status
    return len(x), SUCCESS


@inner
def _run_far_cycle(
    address: int, state: Floats, x: Floats, v: Floats, a: Floats, inputs: Floats, outputs: Floats
) -> int:
    """Walk to `x` from the last set-point: straight or, if that is blocked, by way of home.

    A short step that is blocked is refused. The motion has then run into a singularity, and a way
    round could end in another assembly mode.
    """
    for value in x:
        if not isfinite(value):
            return _NOT_FINITE
    size = (len(state) - 2 * len(x) - len(outputs)) // 2
    present, trial, rest = state[:size], state[size : 2 * size], state[2 * size :]
    home, spare = rest[: len(x)], rest[len(x) :]
    copy_into(trial, present)
    if not _walk(address, trial, x, inputs, spare):
        copy_into(trial, present)
        detour = _distance(home, present) + _distance(x, home)
        if not (
            detour <= LONGEST_DETOUR * _distance(x, present)
            and _walk(address, trial, home, inputs, spare)
            and _walk(address, trial, x, inputs, spare)
        ):
            return _NOT_REACHED
    status: int = call_kernel(address, (trial, x, v, a, inputs, outputs), 1.0)
    if status == SUCCESS:
        copy_into(present, trial)
    return status


@inner
def _distance(x: Floats, state: Floats) -> float:
    distance = 0.0
    for index in range(len(x)):
        distance = max(distance, abs(x[index] - state[index]))
    return distance


@inner
def _walk(address: int, state: Floats, target: Floats, inputs: Floats, spare: Floats) -> bool:
    """Halve the step when the kernel refuses it, and double it when it does not."""
    waypoint, outputs = spare[: len(target)], spare[len(target) :]
    stride = 1e300
    for _ in range(MOST_WAYPOINTS):
        distance, farthest = _distance(target, state), 0.0
        for index in range(len(target)):
            farthest = max(farthest, abs(state[index]))
        arrives = stride >= distance
        for index in range(len(target)):
            way = target[index] - state[index]
            waypoint[index] = target[index] if arrives else state[index] + way / distance * stride
        # Rates do not matter at a waypoint, so any array stands for them.
        if (
            call_kernel(address, (state, waypoint, waypoint, waypoint, inputs, outputs), 0.0)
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
