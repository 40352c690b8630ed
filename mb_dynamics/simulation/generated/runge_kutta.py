"""One fixed Runge-Kutta step, split only at an event or where its error would be large."""

from math import inf
from typing import NamedTuple

from mb_dynamics.core.arrays import Floats
from mb_dynamics.core.in_place import add_scaled, copy_into
from mb_dynamics.core.jit import by_reference, inner, jit
from mb_dynamics.simulation.clock import advance_clock
from mb_dynamics.simulation.contacts import CONTACT_TOLERANCE, MAX_HELD_STEP, find_modes, next_event
from mb_dynamics.simulation.generated.dynamics import (
    ReducedSystem,
    end_step,
    evaluate_at,
    fill_joint_accelerations,
    resolve_impacts,
    solve_accelerations,
)
from mb_dynamics.simulation.generated.equations import outdate
from mb_dynamics.simulation.methods import Method, step_factor
from mb_dynamics.simulation.moving_base import advance_base, is_turning

#: Nearer to a singularity of the coordinates, the general solver takes over.
LEAST_MARGIN = 0.05
# A step that uses up much of the margin is inexact, even where the joints move smoothly.
_MOST_MARGIN_CHANGE = 0.025
# So is one that goes farther than this, in radians or link lengths, whatever its error estimate.
_MOST_TRAVEL = 0.125
# Compiled code cannot be interrupted, and the general solver explains a stall.
_MOST_TRIES, _MIN_STEP = 500, 1e-15


@by_reference
class Integrator(NamedTuple):
    system: ReducedSystem
    explicit: Method
    implicit: Method
    #: Longer steps than this integrate the damping implicitly.
    longest_explicit_step: float
    ranges: Floats  # (2, joints) the bounds within which no loop is near a change point
    clock: Floats  # see `advance_clock`
    memory: Floats  # all that a step changes; `clock` and the system's state are views of it
    saved_memory: Floats  # scratch, as are the rest
    saved_state: Floats  # the kernel's
    slopes: Floats  # (stages, 2, coordinates)
    trial: Floats  # (2, coordinates)
    lag: Floats  # (coordinates,)
    joint_accelerations: Floats  # (2, joints) at the first and the last stage


@jit
def step(integrator: Integrator, first: Floats, last: Floats, dt: float) -> bool:
    """Do as `advance`, but change nothing on failure. The general solver words any error."""
    if not (len(first) == len(last) == len(integrator.system.actuated) and 0 < dt < inf):
        return False
    copy_into(integrator.saved_memory, integrator.memory)
    if advance(integrator, first, last, dt):
        return True
    copy_into(integrator.memory, integrator.saved_memory)
    return False


@inner
def advance(integrator: Integrator, first: Floats, last: Floats, dt: float) -> bool:
    """Advance by `dt`, with the efforts ramping from `first` to `last`. Return whether it could."""
    system = integrator.system
    equations, contacts = system.equations, system.contacts
    for index in range(len(first)):
        system.drive[0, index], system.drive[1, index] = (
            first[index],
            (last[index] - first[index]) / dt,
        )
    method = integrator.implicit if dt > integrator.longest_explicit_step else integrator.explicit
    time, step_size, until_event = 0.0, dt, inf
    for _ in range(_MOST_TRIES):
        span = min(step_size, until_event, dt - time)
        copy_into(integrator.saved_state, equations.state)
        has_modes = find_modes(contacts, system.joints, False)
        if contacts.used[0] and len(system.base) and is_turning(system.base):
            span = min(span, MAX_HELD_STEP)
        error, fraction = _try_step(integrator, method, time, span, has_modes), 1.0
        if error <= 1.0:
            accelerations = integrator.joint_accelerations
            fraction = next_event(contacts, system.joints, equations.joints, accelerations, span)
        until_event = span * fraction if fraction < 1.0 else inf
        if error <= 1.0 <= fraction:
            end = time + span
            if not (end_step(system, end, integrator.trial) and settle(integrator, end)):
                return False
            if span == dt - time:
                advance_clock(integrator.clock, dt)
                if len(system.base):
                    advance_base(system.base, dt)
                return True
            time, step_size = end, max(step_size, span * step_factor(method, error))
            continue
        copy_into(equations.state, integrator.saved_state)
        outdate(equations)
        if not error <= 1.0:
            step_size = span * step_factor(method, error)
        if span < _MIN_STEP:
            break
    return False


@inner
def settle(integrator: Integrator, time: float) -> bool:
    """Resolve any impact. Return whether the kernel may go on from the system's state."""
    system, ranges = integrator.system, integrator.ranges
    contacts, is_regular, is_blocked = (
        system.contacts,
        system.equations.margin[0] >= LEAST_MARGIN,
        False,
    )
    for joint, position in enumerate(system.joints[0]):
        is_regular &= (ranges[0, joint] < position) & (position < ranges[1, joint])
        is_blocked |= position <= contacts.lower_stop[joint] + CONTACT_TOLERANCE
        is_blocked |= position >= contacts.upper_stop[joint] - CONTACT_TOLERANCE
        is_blocked |= contacts.braked[joint] != 0
    if not is_regular or (is_blocked and not resolve_impacts(system, time)):
        return False
    for joint in system.rubbing:
        system.joints[1, joint] *= abs(system.joints[1, joint]) > CONTACT_TOLERANCE
    return True


@inner
def _try_step(
    integrator: Integrator, method: Method, time: float, span: float, has_modes: bool
) -> float:
    """Evaluate the end of a step, in `trial`. Return its error over the tolerance, or inf."""
    system, slopes, trial = integrator.system, integrator.slopes, integrator.trial
    stages, margin, change = len(method.nodes), 0.0, 0.0
    for joint in system.contacts.holding[: system.contacts.used[0]]:
        system.has_slipped[joint] = 0
    for stage in range(stages + 1):
        for index in range(trial.shape[1]):
            travel = gain = 0.0
            for earlier in range(stage):
                travel += method.weights[stage, earlier] * slopes[earlier, 0, index]
                gain += method.weights[stage, earlier] * slopes[earlier, 1, index]
            trial[0, index] = system.motion[0, index] + span * travel
            trial[1, index] = system.motion[1, index] + span * gain
        now, damping_time = time + span, 0.0
        if stage < stages:
            now = time + span * method.nodes[stage]
            damping_time = span * method.damping_weights[stage, stage]
        if not evaluate_at(system, now, trial, damping_time):
            return inf
        margin = margin or system.equations.margin[0]
        change = max(change, abs(system.equations.margin[0] - margin))
        if stage < stages and not _fill_slope(integrator, method, stage, now, span):
            return inf
        if has_modes and stage in (0, stages - 1):
            accelerations = integrator.joint_accelerations[min(stage, 1)]
            fill_joint_accelerations(system, slopes[stage, 1], accelerations)
    error = (change / (_MOST_MARGIN_CHANGE * margin)) ** 3
    for index, scale in enumerate(system.scales):
        estimate = 0.0
        for stage in range(stages):
            estimate += method.errors[0, stage] * slopes[stage, 1, index]
        own = span * abs(estimate) / (method.tolerance * (scale + abs(system.motion[1, index])))
        travel = abs(trial[0, index] - system.motion[0, index]) / (_MOST_TRAVEL * scale)
        error = max(error, own, travel**3) if own < inf else inf
    return float(error)


@inner
def _fill_slope(
    integrator: Integrator, method: Method, stage: int, now: float, span: float
) -> bool:
    """The bodies move as in `trial`, and the damping acts at the velocity of its own tableau."""
    system, slopes, velocities = integrator.system, integrator.slopes, integrator.trial[1]
    damped, out = slopes[stage, 0], slopes[stage, 1]
    damping, damping_time = system.equations.damping, system.equations.damping_time[0]
    for index in range(len(out)):
        damped[index], out[index] = velocities[index], 0.0
    if not damping_time:
        return solve_accelerations(system, now, out)
    lag = integrator.lag
    for index in range(len(out)):
        gain = 0.0
        for earlier in range(stage):
            gain += method.damping_weights[stage, earlier] * slopes[earlier, 1, index]
        damped[index] = system.motion[1, index] + span * gain
        lag[index] = velocities[index] - damped[index]
        force = damping[index, index] * lag[index]
        for other in range(system.equations.widths[index]):
            force += damping[index, other] * lag[other]
            out[other] += damping[index, other] * lag[index]
        out[index] = force
    is_solved = solve_accelerations(system, now, out)
    add_scaled(damped, damping_time, out)
    return is_solved
