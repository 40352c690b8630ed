"""Finds the state that has given positions and velocities, by Gauss-Newton steps on the kernel.

A row names what a value is given for: a joint, or after the joints, a coordinate.
"""

from math import inf
from typing import NamedTuple

from mb_dynamics.core.arrays import Floats, Integers
from mb_dynamics.core.in_place import add_scaled, copy_into, copy_rows, fill, inner_product
from mb_dynamics.core.jit import by_reference, inner, jit
from mb_dynamics.simulation.generated.dynamics import evaluate_at
from mb_dynamics.simulation.generated.equations import outdate
from mb_dynamics.simulation.generated.runge_kutta import Integrator, settle
from mb_dynamics.solver.active_set import BoxProblem, solve_box

# The longest step of a reset is that of `Coordinates.reach`, so that both take the same path.
_LONGEST_STEP, _MOST_STEPS = 0.15, 100
# The step that ends the search, and the error that is accepted then, in units of the scales.
_CONVERGED, _AGREEMENT = 1e-11, 1e-10


@by_reference
class Start(NamedTuple):
    integrator: Integrator
    home: Floats  # the kernel's state
    scales: Floats  # of each row
    row: Floats  # (coordinates,) scratch
    normal_equations: BoxProblem  # without bounds; its solution is the step


@jit
def reach(start: Start, rows: Integers, values: Floats, count: int, from_home: bool) -> bool:
    """Start at the first `count` values as positions, and the rest as velocities.

    Each set of rows must fix all coordinates; without any for the velocities, they are zero. Unless
    `from_home`, the values are the state of all joints. A failure changes nothing.
    """
    integrator = start.integrator
    system, trial = integrator.system, integrator.trial
    copy_into(integrator.saved_memory, integrator.memory)
    if from_home:
        copy_into(system.equations.state, start.home)
    outdate(system.equations)
    copy_into(trial[0], system.equations.state)
    fill(trial[1], 0.0)
    is_found = _fit(start, 0, rows[:count], values[:count], _LONGEST_STEP if from_home else inf)
    if is_found and _fit(start, 1, rows[count:], values[count:], inf):
        copy_rows(system.motion, trial)
        copy_rows(system.joints, system.equations.joints)
        if not from_home:
            copy_into(system.joints[0], values[:count])
            copy_into(system.joints[1], values[count:])
        if (not from_home or _is_within_stops(start)) and settle(integrator, 0.0):
            return True
    copy_into(integrator.memory, integrator.saved_memory)
    return False


@inner
def _fit(start: Start, part: int, rows: Integers, values: Floats, longest: float) -> bool:
    """Fit the positions (0) or the velocities (1) of `trial`, in a trust region."""
    system, trial, step = (
        start.integrator.system,
        start.integrator.trial,
        start.normal_equations.solution,
    )
    radius, size = _LONGEST_STEP if part == 0 else inf, 1.0
    for index, row in enumerate(rows):
        size = max(size, abs(values[index]) / start.scales[row] * (1.0 if part else 1e-3))
    if not evaluate_at(system, 0.0, trial, 0.0):
        return False
    for _ in range(_MOST_STEPS):
        error, length = _fill_step(start, part, rows, values), 0.0
        for joint, rates in enumerate(system.equations.loop_map):
            length = max(length, abs(inner_product(rates, step)) / start.scales[joint])
        if not length < inf:
            return False
        share = min(1.0, radius / length)
        add_scaled(trial[part], share, step)
        if not evaluate_at(system, 0.0, trial, 0.0):
            add_scaled(trial[part], -share, step)
            radius = min(radius, length) / 4
            if not evaluate_at(system, 0.0, trial, 0.0):
                return False
        elif length <= _CONVERGED * size:
            return bool(error <= _AGREEMENT * size)
        else:
            radius = min(2 * radius, longest)
    return False


@inner
def _fill_step(start: Start, part: int, rows: Integers, values: Floats) -> float:
    """Solve the normal equations for the step, and return the largest error before it."""
    equations, problem, slope = start.integrator.system.equations, start.normal_equations, start.row
    normal, joints, worst = problem.matrix, len(equations.loop_map), 0.0
    for index in range(len(slope)):
        problem.offset[index], problem.lower[index], problem.upper[index] = 0.0, -inf, inf
        fill(normal[index], 0.0)
    for index, row in enumerate(rows):
        if row < joints:
            copy_into(slope, equations.loop_map[row])
            error = values[index] - equations.joints[part, row]
        else:
            fill(slope, 0.0)
            slope[row - joints] = 1.0
            error = values[index] - equations.motion[part, row - joints]
        worst = max(worst, abs(error) / start.scales[row])
        weight = start.scales[row] ** -2
        add_scaled(problem.offset, -weight * error, slope)
        for column, entry in enumerate(slope):
            if entry:
                add_scaled(normal[column], weight * entry, slope)
    solve_box(problem, len(slope))
    return worst if inner_product(problem.solution, problem.solution) < inf else inf


@inner
def _is_within_stops(start: Start) -> bool:
    contacts, positions = start.integrator.system.contacts, start.integrator.system.joints[0]
    for joint, position in enumerate(positions):
        if not contacts.lower_stop[joint] <= position <= contacts.upper_stop[joint]:
            return False
    return True
