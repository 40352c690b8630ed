"""Keeps redundant actuators within their effort limits, without changing the force they exert.

    minimize |u − u₀|²   subject to   Jᵀ u = Jᵀ u₀,   lower ≤ u ≤ upper

If u₀ has the least norm of all, u has the least norm within the limits. The solution is u₀ + P λ,
where P projects onto the null space of Jᵀ, and λ is zero off the active limits. A dual active-set
method finds λ: it adds the most violated limit, and drops any whose multiplier reaches zero on the
way. If no u is feasible, the limits widen by the least common fraction.

`emit/redistribution.c` is the same algorithm for the exported C.
"""

from math import inf

import numpy as np

from mb_dynamics.compiler.signature import Ports
from mb_dynamics.core.arrays import Floats
from mb_dynamics.core.in_place import add_scaled, copy_into, fill, inner_product
from mb_dynamics.core.jit import inlined, inner
from mb_dynamics.model.limits import half_range

#: Smaller entries of P count as zero, as do violations below this fraction of the largest effort.
NEGLIGIBLE_PIVOT, NEGLIGIBLE_VIOLATION = 1e-10, 1e-12
#: The iterations are bounded by this many for each actuator, which only cycling would reach.
MOST_STEPS = 10

# The workspace is one vector: a header, and then rows with an entry for each actuator. The named
# rows are followed by P and by the tableau.
_COUNT, _RANK, _EFFORTS, _JACOBIAN, _JACOBIAN_STOP, _HEADER = range(6)
_LOWER, _UPPER, _HALF_RANGE, _WIDER_LOWER, _WIDER_UPPER, _VALUES, _SIDES, _MATRICES = range(8)


def new_workspace(effort_range: Floats, rank: int, outputs: Ports) -> Floats:
    """Return the memory for `redistribute`, given the kernel's ports. It serves one thread."""
    width, count = outputs.shapes["jacobian_transposed"]
    jacobian = outputs["jacobian_transposed"]
    rows = np.zeros((_MATRICES + count + max(count, width), count))
    rows[[_LOWER, _UPPER, _HALF_RANGE]] = *effort_range, list(map(half_range, *effort_range))
    return np.append([count, rank, outputs["efforts"].start, jacobian.start, jacobian.stop], rows)


@inner
def redistribute_outputs(outputs: Floats, workspace: Floats) -> None:
    """Redistribute the efforts among the outputs of the efforts kernel."""
    count, start = int(workspace[_COUNT]), int(workspace[_EFFORTS])
    efforts = outputs[start : start + count]
    if not _is_within(efforts, workspace):
        jacobian = outputs[int(workspace[_JACOBIAN]) : int(workspace[_JACOBIAN_STOP])]
        redistribute(efforts, jacobian.reshape((len(jacobian) // count, count)), workspace, 1.0)


@inner
def redistribute(efforts: Floats, transposed: Floats, workspace: Floats, usage: float) -> None:
    """Bring `efforts` within this `usage` of the limits, given Jᵀ."""
    if usage >= 1.0 and _is_within(efforts, workspace):
        return
    lower, upper, noise = _row(workspace, _LOWER), _row(workspace, _UPPER), 0.0
    for i, effort in enumerate(efforts):
        reserve = (1 - usage) * _row(workspace, _HALF_RANGE)[i]
        _row(workspace, _WIDER_LOWER)[i] = lower[i] + reserve
        _row(workspace, _WIDER_UPPER)[i] = upper[i] - reserve
        noise = max(noise, NEGLIGIBLE_VIOLATION * max(abs(effort), lower[i], -upper[i]))
    _fill_projector(transposed, workspace)
    for _ in range(MOST_STEPS * len(efforts)):
        if _find_multipliers(efforts, workspace, noise):
            break
    # Going back to P keeps the force exact, whatever rounding the tableau has gathered.
    for i, side in enumerate(_row(workspace, _SIDES)):
        if side:
            add_scaled(efforts, _row(workspace, _VALUES)[i], _row(workspace, _MATRICES + i))
    for i in range(len(efforts)):
        for limit in (lower[i], upper[i]):
            if abs(efforts[i] - limit) <= 100 * noise:
                efforts[i] = limit


@inlined
def _row(workspace: Floats, index: int) -> Floats:
    count = int(workspace[_COUNT])
    return workspace[_HEADER + index * count : _HEADER + (index + 1) * count]


@inner
def _is_within(efforts: Floats, workspace: Floats) -> bool:
    lower, upper, violations = _row(workspace, _LOWER), _row(workspace, _UPPER), 0
    for i in range(len(efforts)):
        violations += (efforts[i] < lower[i]) | (efforts[i] > upper[i])
    return not violations


@inner
def _fill_projector(transposed: Floats, workspace: Floats) -> None:
    """Find P by Gram-Schmidt on the columns of J. Redundant coordinates need the pivoting."""
    width, count = transposed.shape
    first, longest = _MATRICES + count, _row(workspace, _VALUES)
    for i in range(count):
        row = _row(workspace, _MATRICES + i)
        fill(row, 0.0)
        row[i] = 1.0
    for index in range(width):
        copy_into(_row(workspace, first + index), transposed[index])
    for _ in range(int(workspace[_RANK])):
        squared = 0.0
        for index in range(first, first + width):
            column = _row(workspace, index)
            if inner_product(column, column) > squared:
                squared = inner_product(column, column)
                copy_into(longest, column)
        for index in range(_MATRICES, first + width):
            row = _row(workspace, index)
            add_scaled(row, -inner_product(row, longest) / squared, longest)


@inner
def _find_multipliers(start: Floats, workspace: Floats, noise: float) -> bool:
    """Return whether the limits allow a solution. If they do not, widen them.

    A side is 1 for an actuator at its lower limit, −1 at its upper one, and otherwise 0. A value is
    the multiplier of an actuator at a limit, and the effort of any other.
    """
    count, values, sides = len(start), _row(workspace, _VALUES), _row(workspace, _SIDES)
    lower, upper = _row(workspace, _WIDER_LOWER), _row(workspace, _WIDER_UPPER)
    tableau = workspace[_HEADER + (_MATRICES + count) * count :][: count * count]
    copy_into(tableau, workspace[_HEADER + _MATRICES * count :])
    copy_into(values, start)
    fill(sides, 0.0)
    entering, multiplier, side = -1, 0.0, 0.0
    for _ in range(MOST_STEPS * count):
        if entering < 0:
            worst, multiplier = noise, 0.0
            for i in range(count):
                if not sides[i] and max(lower[i] - values[i], values[i] - upper[i]) > worst:
                    entering, worst = i, max(lower[i] - values[i], values[i] - upper[i])
                    side = 1.0 if values[i] < lower[i] else -1.0
            if entering < 0:
                break
        rates = tableau[entering::count]
        gap = abs((lower if side > 0 else upper)[entering] - values[entering])
        step = gap / rates[entering] if rates[entering] > NEGLIGIBLE_PIVOT else inf
        blocking = entering
        for i in range(count):
            decay = -side * sides[i] * rates[i]
            if decay > NEGLIGIBLE_PIVOT and sides[i] * values[i] < step * decay:
                step, blocking = sides[i] * values[i] / decay, i
        if step == inf:
            _widen(workspace, rates, entering, side, gap + noise)
            return False
        multiplier += side * step
        add_scaled(values, side * step, rates)
        _exchange(tableau.reshape((count, count)), blocking)
        if blocking == entering:
            values[entering], sides[entering], entering = multiplier, side, -1
        else:
            values[blocking] = (lower if sides[blocking] > 0 else upper)[blocking]
            sides[blocking] = 0.0
    return True


@inner
def _widen(workspace: Floats, rates: Floats, entering: int, side: float, gap: float) -> None:
    """Widen the limits just enough to close this gap, which the active limits leave.

    A limit that fixes an effort's sign, as a cable's does, gives way only if no other can.
    """
    halves, sides = _row(workspace, _HALF_RANGE), _row(workspace, _SIDES)
    lower, upper = _row(workspace, _LOWER), _row(workspace, _UPPER)
    for fixes_sign in (False, True):
        relief = 0.0
        for i in range(len(sides)):
            own, rate = (side, 1.0) if i == entering else (sides[i], abs(sides[i] * rates[i]))
            if (
                rate > NEGLIGIBLE_PIVOT
                and (lower[i] >= 0 if own > 0 else upper[i] <= 0) == fixes_sign
            ):
                relief += rate * halves[i]
        if relief:
            for i, half in enumerate(halves):
                widening = half * gap / relief
                _row(workspace, _WIDER_LOWER)[i] -= widening * ((lower[i] >= 0) == fixes_sign)
                _row(workspace, _WIDER_UPPER)[i] += widening * ((upper[i] <= 0) == fixes_sign)
            return


@inner
def _exchange(tableau: Floats, index: int) -> None:
    """Swap the roles of an actuator's effort and its multiplier, by a Gauss-Jordan step."""
    pivot = tableau[index, index]
    for i in range(len(tableau)):
        if i != index:
            factor = tableau[i, index] / pivot
            add_scaled(tableau[i], -factor, tableau[index])
            tableau[i, index] = factor
    for i in range(len(tableau)):
        tableau[index, i] /= -pivot
    tableau[index, index] = 1 / pivot
