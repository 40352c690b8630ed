"""Coulomb friction, joint stops and brakes: everything that can hold a joint at rest.

Each joint keeps its mode (sliding, or possibly held) for a whole step, so that the step is smooth.
A step in which a mode would change is cut short at that event.
"""

from math import inf
from typing import NamedTuple

import numpy as np

from mb_dynamics.core.arrays import Floats, Integers
from mb_dynamics.core.in_place import add_scaled, fill
from mb_dynamics.core.jit import inner
from mb_dynamics.solver.active_set import BoxProblem, new_box_problem, solve_box
from mb_dynamics.solver.constrained_dynamics import ConstrainedSystem, solve_constrained

# The distance within which a joint is at a stop, and the speed below which it is at rest.
CONTACT_TOLERANCE = 1e-11
# Impacts within this time, in s, are simultaneous. Otherwise rounding would decide their order, and
# with it the side to which a symmetric mechanism swerves.
_SIMULTANEOUS = 1e-6


class Contacts(NamedTuple):
    lower_stop: Floats  # (joints,)
    upper_stop: Floats  # (joints,)
    braked: Integers  # (joints,) 1 or 0
    sliding: Floats  # (joints,) the sign of a frictional joint's velocity; filled by `find_modes`
    holding: Integers  # (capacity,) the joints that may be held; filled likewise
    used: Integers  # (1,) how many those are
    responses: Floats  # (capacity, joints) scratch
    problem: BoxProblem


def new_contacts(joints: int) -> Contacts:
    """Allocate the contacts, with every stop at infinity."""
    lower, upper = np.full(joints, -inf), np.full(joints, inf)
    braked, holding = np.zeros((2, joints), dtype=np.int64)
    count, responses = np.zeros(1, dtype=np.int64), np.zeros((joints, joints))
    problem = new_box_problem(joints)
    return Contacts(lower, upper, braked, np.zeros(joints), holding, count, responses, problem)


@inner
def find_modes(system: ConstrainedSystem, contacts: Contacts, state: Floats, impact: bool) -> None:
    """List the joints that may be held, with the bounds of the effort that holds each.

    In an `impact` the unknowns are impulses, and friction exerts none.
    """
    count, speed = 0, _impact_speed(contacts, state) if impact else 0.0
    for joint in range(len(contacts.sliding)):
        position, velocity = state[0, joint], state[1, joint]
        at_rest = abs(velocity) <= CONTACT_TOLERANCE
        friction = 0.0 if impact else system.tree.friction[joint]
        contacts.sliding[joint] = np.sign(velocity) if friction and not at_rest else 0.0
        push = pull = inf if contacts.braked[joint] else friction if at_rest else 0.0
        soon = position + _SIMULTANEOUS * min(max(velocity, -speed), speed)
        if min(position, soon) <= contacts.lower_stop[joint] + CONTACT_TOLERANCE and (
            impact or at_rest
        ):
            push = inf
        if max(position, soon) >= contacts.upper_stop[joint] - CONTACT_TOLERANCE and (
            impact or at_rest
        ):
            pull = inf
        if push or pull:
            contacts.holding[count] = joint
            contacts.problem.lower[count], contacts.problem.upper[count] = -pull, push
            count += 1
    contacts.used[0] = count


@inner
def _impact_speed(contacts: Contacts, state: Floats) -> float:
    """Return the highest speed at which a joint moves into a stop that it touches."""
    speed = 0.0
    for joint in range(len(contacts.sliding)):
        if state[0, joint] <= contacts.lower_stop[joint] + CONTACT_TOLERANCE:
            speed = max(speed, -state[1, joint])
        if state[0, joint] >= contacts.upper_stop[joint] - CONTACT_TOLERANCE:
            speed = max(speed, state[1, joint])
    return speed


@inner
def apply_contacts(system: ConstrainedSystem, contacts: Contacts, rates: Floats) -> None:
    """Add the effect of the holding efforts to accelerations, or to velocities in an impact."""
    count, problem = contacts.used[0], contacts.problem
    if count == 0:
        return
    fill(system.rows.target, 0.0)
    for slot in range(count):
        response = contacts.responses[slot]
        fill(response, 0.0)
        response[contacts.holding[slot]] = 1.0
        solve_constrained(system, response)
        problem.offset[slot] = rates[contacts.holding[slot]]
        for other in range(count):
            problem.matrix[slot, other] = response[contacts.holding[other]]
        # At a dead centre the diagonal entry is zero, and rounding may make it negative.
        rounding = 1e-16 * system.factor.inverse_root[contacts.holding[slot]] ** 2
        problem.matrix[slot, slot] = max(abs(problem.matrix[slot, slot]), rounding)
    solve_box(problem, count)
    for slot in range(count):
        add_scaled(rates, problem.solution[slot], contacts.responses[slot])
    for slot in range(count):
        if problem.side[slot] == 0:
            rates[contacts.holding[slot]] = 0.0


@inner
def next_event(contacts: Contacts, start: Floats, end: Floats, rates: Floats, step: float) -> float:
    """Estimate the fraction of a step before a joint halts or meets a stop; 1 if none does.

    `rates` holds the derivatives at the stages of the step. The last stage is at its end.
    """
    fraction = 1.0
    for joint in range(len(contacts.sliding)):
        lower, upper = contacts.lower_stop[joint], contacts.upper_stop[joint]
        position, velocity = start[0, joint], start[1, joint]
        reached, last_velocity = end[0, joint], end[1, joint]
        travel, last_travel = step * velocity, step * last_velocity
        change, last_change = step * rates[0, 1, joint], step * rates[-1, 1, joint]
        sign = contacts.sliding[joint]
        # Also detect a joint that leaves its stop, but turns back before it is clear of it.
        leaving = 1.0 * (position <= lower + CONTACT_TOLERANCE) - (
            position >= upper - CONTACT_TOLERANCE
        )
        for before, after, slope, last_slope in (
            (position - lower, reached - lower, travel, last_travel),
            (upper - position, upper - reached, -travel, -last_travel),
            (sign * velocity, sign * last_velocity, sign * change, sign * last_change),
            (leaving * velocity, leaving * last_velocity, leaving * change, leaving * last_change),
        ):
            fraction = min(fraction, _first_zero(before, after, slope, last_slope))
    # A joint that breaks away keeps its mode for the step, so it must not slow down within it.
    for joint in contacts.holding[: contacts.used[0]]:
        change = step * rates[0, 1, joint]
        if abs(change) > CONTACT_TOLERANCE and change * rates[-1, 1, joint] <= 0.0:
            fraction = min(fraction, 0.5)
    return fraction


@inner
def _first_zero(before: float, after: float, slope: float, last_slope: float) -> float:
    """Estimate the first zero of a curve on [0, 1], or its minimum if that may be negative."""
    if before > CONTACT_TOLERANCE and after < -CONTACT_TOLERANCE:
        return before / (before - after)
    if before > CONTACT_TOLERANCE and slope < 0.0 < last_slope:
        turn = slope / (slope - last_slope)
        # These tangents go twice as deep as a parabola would, which errs on the safe side.
        if max(before + turn * slope, after - (1.0 - turn) * last_slope) < -CONTACT_TOLERANCE:
            return turn
    return 1.0
