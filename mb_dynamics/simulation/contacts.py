"""Dry friction, joint stops and brakes: all that can hold a joint still.

Each joint keeps its mode for a whole step, so that the step is smooth. A step that would carry a
joint into another mode is cut short at that event.
"""

from math import inf
from typing import NamedTuple

import numpy as np

from mb_dynamics.core.arrays import Floats, Integers
from mb_dynamics.core.in_place import add_scaled, fill
from mb_dynamics.core.jit import inner
from mb_dynamics.solver.bounded import BoxProblem, new_box_problem, solve_box
from mb_dynamics.solver.response import ConstrainedSystem, respond

# How near counts as at a stop, and how slow as at rest.
TOUCHING = 1e-11
# Impacts that follow within this time are one. Else rounding would set their order, and with it
# the side to which a symmetric mechanism swerves.
_AT_ONCE = 1e-6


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
    """Without stops, so far."""
    lower, upper = np.full(joints, -inf), np.full(joints, inf)
    braked, holding = np.zeros((2, joints), dtype=np.int64)
    count, responses = np.zeros(1, dtype=np.int64), np.zeros((joints, joints))
    problem = new_box_problem(joints)
    return Contacts(lower, upper, braked, np.zeros(joints), holding, count, responses, problem)


@inner
def find_modes(plant: ConstrainedSystem, contacts: Contacts, state: Floats, impact: bool) -> None:
    """List the joints that may be held, with the bounds of the effort that holds each.

    In an `impact` the unknowns are impulses, of which friction exerts none.
    """
    count, blow = 0, _hardest_blow(contacts, state) if impact else 0.0
    for joint in range(len(contacts.sliding)):
        position, velocity = state[0, joint], state[1, joint]
        at_rest = abs(velocity) <= TOUCHING
        friction = 0.0 if impact else plant.tree.friction[joint]
        contacts.sliding[joint] = np.sign(velocity) if friction and not at_rest else 0.0
        push = pull = inf if contacts.braked[joint] else friction if at_rest else 0.0
        soon = position + _AT_ONCE * min(max(velocity, -blow), blow)
        if min(position, soon) <= contacts.lower_stop[joint] + TOUCHING and (impact or at_rest):
            push = inf
        if max(position, soon) >= contacts.upper_stop[joint] - TOUCHING and (impact or at_rest):
            pull = inf
        if push or pull:
            contacts.holding[count] = joint
            contacts.problem.lower[count], contacts.problem.upper[count] = -pull, push
            count += 1
    contacts.used[0] = count


@inner
def _hardest_blow(contacts: Contacts, state: Floats) -> float:
    """The highest speed at which a joint runs into a stop that it touches."""
    speed = 0.0
    for joint in range(len(contacts.sliding)):
        if state[0, joint] <= contacts.lower_stop[joint] + TOUCHING:
            speed = max(speed, -state[1, joint])
        if state[0, joint] >= contacts.upper_stop[joint] - TOUCHING:
            speed = max(speed, state[1, joint])
    return speed


@inner
def hold(plant: ConstrainedSystem, contacts: Contacts, rates: Floats) -> None:
    """Add to accelerations, or to velocities in an impact, what the holding efforts do."""
    count, problem = contacts.used[0], contacts.problem
    if count == 0:
        return
    fill(plant.rows.target, 0.0)
    for slot in range(count):
        response = contacts.responses[slot]
        fill(response, 0.0)
        response[contacts.holding[slot]] = 1.0
        respond(plant, response)
        problem.offset[slot] = rates[contacts.holding[slot]]
        for other in range(count):
            problem.matrix[slot, other] = response[contacts.holding[other]]
        # At a dead centre a joint does not yield at all, and rounding leaves either sign.
        rounding = 1e-16 * plant.factor.inverse_root[contacts.holding[slot]] ** 2
        problem.matrix[slot, slot] = max(abs(problem.matrix[slot, slot]), rounding)
    solve_box(problem, count)
    for slot in range(count):
        add_scaled(rates, problem.solution[slot], contacts.responses[slot])
    for slot in range(count):
        if problem.side[slot] == 0:
            rates[contacts.holding[slot]] = 0.0


@inner
def share_before_event(
    contacts: Contacts, start: Floats, end: Floats, rates: Floats, step: float
) -> float:
    """About how much of a step passes before a joint halts or meets a stop; 1 if none does.

    `rates` are those of its stages, of which the last is at its end.
    """
    share = 1.0
    for joint in range(len(contacts.sliding)):
        lower, upper = contacts.lower_stop[joint], contacts.upper_stop[joint]
        position, velocity = start[0, joint], start[1, joint]
        reached, last_velocity = end[0, joint], end[1, joint]
        travel, last_travel = step * velocity, step * last_velocity
        gain, last_gain = step * rates[0, 1, joint], step * rates[-1, 1, joint]
        sign = contacts.sliding[joint]
        # A joint that leaves its stop too slowly to get clear must be caught as it turns back.
        leaving = 1.0 * (position <= lower + TOUCHING) - (position >= upper - TOUCHING)
        for before, after, slope, last_slope in (
            (position - lower, reached - lower, travel, last_travel),
            (upper - position, upper - reached, -travel, -last_travel),
            (sign * velocity, sign * last_velocity, sign * gain, sign * last_gain),
            (leaving * velocity, leaving * last_velocity, leaving * gain, leaving * last_gain),
        ):
            share = min(share, _share_above_zero(before, after, slope, last_slope))
    # A joint that breaks away counts as held until the step ends, so it must not slow down in it.
    for joint in contacts.holding[: contacts.used[0]]:
        gain = step * rates[0, 1, joint]
        if abs(gain) > TOUCHING and gain * rates[-1, 1, joint] <= 0.0:
            share = min(share, 0.5)
    return share


@inner
def _share_above_zero(before: float, after: float, slope: float, last_slope: float) -> float:
    """Of a curve from 0 to 1. If it may dip below zero and return, the share to its turn."""
    if before > TOUCHING and after < -TOUCHING:
        return before / (before - after)
    if before > TOUCHING and slope < 0.0 < last_slope:
        turn = slope / (slope - last_slope)
        # These go twice as deep as a parabola would.
        if max(before + turn * slope, after - (1.0 - turn) * last_slope) < -TOUCHING:
            return turn
    return 1.0
