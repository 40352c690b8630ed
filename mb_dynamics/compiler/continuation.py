"""Evaluates a kernel at any set-point, by predictor-corrector continuation if it is far away.

The state holds the kernel's own state twice (the present one and a trial), then the coordinates at
home, and scratch for a waypoint and for its outputs.
"""

from math import isfinite, nan

from mb_dynamics.compiler.machine_code import call_kernel
from mb_dynamics.compiler.redistribution import redistribute_outputs
from mb_dynamics.compiler.signature import PROBE, SET_POINT, SUCCESS, WAYPOINT, Status
from mb_dynamics.core.arrays import Floats, Integers
from mb_dynamics.core.in_place import copy_into, fill
from mb_dynamics.core.jit import inner, jit

#: The path through home may be this many times as long as the straight one.
LONGEST_DETOUR = 4.0
MOST_WAYPOINTS = 1_000_000
SHORTEST_STEP = 1e-13

# The distance from a fold at which its margin is read, and within which a set-point is on it.
_NEAR_FOLD, _ON_FOLD = 1e-4, 1e-6

_NOT_FINITE = Status.NOT_FINITE.value
_NOT_REACHED = Status.NOT_REACHED.value
_NOT_HELD = Status.NOT_HELD.value


@jit
def run_cycle(
    address: int, state: Floats, x: Floats, v: Floats, a: Floats, inputs: Floats, outputs: Floats
) -> int:
    """Evaluate the kernel and return a `Status`. A failure changes neither state nor outputs.

    The caller must check the arrays' lengths.
    """
    status: int = call_kernel(address, (state, x, v, a, inputs, outputs), SET_POINT)
    if status in (_NOT_REACHED, _NOT_HELD):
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
    redistribution: Floats | None,
) -> tuple[int, int]:
    """Fill `table` with these `columns` of the outputs; see `Kernel.along`.

    Return the number of rows done, and the status of the next.
    """
    for row in range(len(x)):
        state, given = states[min(row, len(states) - 1)], inputs[min(row, len(inputs) - 1)]
        status = run_cycle(address, state, x[row], v[row], a[row], given, outputs)
        if status == SUCCESS:
            if redistribution is not None:
                redistribute_outputs(outputs, redistribution)
            for index in range(len(columns)):
                table[row, index] = outputs[columns[index]]
        elif skip_failures:
            fill(table[row], nan)
        else:
            return row, status
    return len(x), SUCCESS


@jit
def find_fold(
    address: int, states: Floats, x: Floats, scales: Floats, inputs: Floats, spare: Floats, at: int
) -> bool:
    """Take `states[0]` straight towards `x`. Return whether it ends at a fold, short of `x`.

    Towards a fold, which is the edge of the workspace, the margin (the output `at`) falls with the
    square root of the distance. Towards a singularity that can be crossed, it falls linearly.
    """
    end, probe, target = states[0], states[1], states[2][: len(x)]
    if _walk(address, end, x, inputs, spare, PROBE) == SUCCESS:
        return False
    distance, margin = 0.0, 0.0
    for index in range(len(x)):
        distance = max(distance, abs(x[index] - end[index]) / scales[index])
    copy_into(probe, end)
    for back in (_NEAR_FOLD, 16 * _NEAR_FOLD):
        for index in range(len(x)):
            target[index] = end[index] - back * (x[index] - end[index]) / distance
        nearer = margin
        if _walk(address, probe, target, inputs, spare, PROBE) != SUCCESS:
            return False
        margin = spare[len(x) + at]
    return distance > _ON_FOLD and 2 * nearer < margin < 6 * nearer


@inner
def _run_far_cycle(
    address: int, state: Floats, x: Floats, v: Floats, a: Floats, inputs: Floats, outputs: Floats
) -> int:
    """Continue from the last set-point to `x`: in a straight line or, if that fails, through home.

    A short step that fails is refused. The motion has then run into a singularity, and a detour
    could end in another assembly mode. Nor may a detour hide a type II singularity on the line.
    """
    for value in x:
        if not isfinite(value):
            return _NOT_FINITE
    size = (len(state) - 2 * len(x) - len(outputs)) // 2
    present, trial, rest = state[:size], state[size : 2 * size], state[2 * size :]
    home, spare = rest[: len(x)], rest[len(x) :]
    copy_into(trial, present)
    status: int = _walk(address, trial, x, inputs, spare, WAYPOINT)
    detour = _distance(home, present) + _distance(x, home)
    if status == _NOT_REACHED and detour <= LONGEST_DETOUR * _distance(x, present):
        copy_into(trial, present)
        status = _walk(address, trial, home, inputs, spare, WAYPOINT)
        status = status or _walk(address, trial, x, inputs, spare, WAYPOINT)
    status = status or call_kernel(address, (trial, x, v, a, inputs, outputs), SET_POINT)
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
def _walk(
    address: int, state: Floats, target: Floats, inputs: Floats, spare: Floats, final: float
) -> int:
    """Continue to `target`; return a `Status`. Failure halves the step, and success doubles it."""
    waypoint, outputs = spare[: len(target)], spare[len(target) :]
    step = 1e300
    for _ in range(MOST_WAYPOINTS):
        distance, farthest = _distance(target, state), 0.0
        for index in range(len(target)):
            farthest = max(farthest, abs(state[index]))
        arrives = step >= distance
        for index in range(len(target)):
            gap = target[index] - state[index]
            waypoint[index] = target[index] if arrives else state[index] + gap / distance * step
        # The rates do not matter at a waypoint, so any array will do for them.
        arrays = state, waypoint, waypoint, waypoint, inputs, outputs
        status: int = call_kernel(address, arrays, final)
        if status == SUCCESS:
            if arrives:
                return SUCCESS
            step *= 2.0
        else:
            step = 0.5 * min(step, distance)
            if step <= SHORTEST_STEP * (1.0 + farthest):
                return _NOT_HELD if status == _NOT_HELD else _NOT_REACHED
    return _NOT_REACHED
