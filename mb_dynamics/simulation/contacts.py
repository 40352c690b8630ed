"""Dry friction, joint stops and brakes: all that can hold a joint still.

Each joint keeps its mode for a whole step, so that the step is smooth. A step that would carry a
joint into another mode is cut short at that event.
"""

from math import inf
from typing import NamedTuple

import numpy as np

from mb_dynamics.arrays import Floats, Integers
from mb_dynamics.in_place import add_scaled, fill
from mb_dynamics.inner import inner
from mb_dynamics.model.mechanism import Mechanism
from mb_dynamics.solver.bounded import BoxProblem, new_box_problem, solve_box
from mb_dynamics.solver.response import Plant, respond

# How near counts as at a stop, and how slow as at rest.
TOUCHING = 1e-11


class Contacts(NamedTuple):
    lower_stop: Floats  # (joints,)
    upper_stop: Floats  # (joints,)
    braked: Integers  # (joints,) 1 or 0
    sliding: Floats  # (joints,) the sign of a frictional joint's velocity; filled by `find_modes`
    holding: Integers  # (capacity,) the joints that may be held; filled likewise
    used: Integers  # (1,) how many those are
    responses: Floats  # (capacity, joints) scratch
    problem: BoxProblem


def new_contacts(mechanism: Mechanism) -> Contacts:
    joints = mechanism.moving_joints
    lower, upper = np.array(
        [(j.limits.lower, j.limits.upper) for j in joints], dtype=float
    ).T.copy()
    braked, holding = np.zeros((2, len(joints)), dtype=np.int64)
    count, responses = np.zeros(1, dtype=np.int64), np.zeros((len(joints), len(joints)))
    problem = new_box_problem(len(joints))
    return Contacts(lower, upper, braked, np.zeros(len(joints)), holding, count, responses, problem)


@inner
def find_modes(plant: Plant, contacts: Contacts, state: Floats, impact: bool) -> None:
    """List the joints that may be held, with the bounds of the effort that holds each.

    In an `impact` the unknowns are impulses, of which friction exerts none.
    """
    count = 0
    for joint in range(len(contacts.sliding)):
        position, velocity = state[0, joint], state[1, joint]
        at_rest = abs(velocity) <= TOUCHING
        friction = 0.0 if impact else plant.tree.friction[joint]
        contacts.sliding[joint] = np.sign(velocity) if friction and not at_rest else 0.0
        push = pull = inf if contacts.braked[joint] else friction if at_rest else 0.0
        if position <= contacts.lower_stop[joint] + TOUCHING and (impact or at_rest):
            push = inf
        if position >= contacts.upper_stop[joint] - TOUCHING and (impact or at_rest):
            pull = inf
        if push or pull:
            contacts.holding[count] = joint
            contacts.problem.lower[count], contacts.problem.upper[count] = -pull, push
            count += 1
    contacts.used[0] = count


@inner
def hold(plant: Plant, contacts: Contacts, rates: Floats) -> None:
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
    solve_box(problem, count)
    for slot in range(count):
        add_scaled(rates, problem.solution[slot], contacts.responses[slot])
    for slot in range(count):
        if problem.side[slot] == 0:
            rates[contacts.holding[slot]] = 0.0


@inner
def share_before_event(contacts: Contacts, start: Floats, end: Floats) -> float:
    """About how much of a step passes before a joint halts or meets a stop; 1 if none does."""
    share = 1.0
    for joint in range(len(contacts.sliding)):
        sign = contacts.sliding[joint]
        lower, upper = contacts.lower_stop[joint], contacts.upper_stop[joint]
        # A joint that leaves its stop too slowly to get clear must be caught as it turns back.
        position = start[0, joint]
        leaving = 1.0 * (position <= lower + TOUCHING) - (position >= upper - TOUCHING)
        for before, after in (
            (sign * start[1, joint], sign * end[1, joint]),
            (position - lower, end[0, joint] - lower),
            (upper - position, upper - end[0, joint]),
            (leaving * start[1, joint], leaving * end[1, joint]),
        ):
            if before > TOUCHING and after < -TOUCHING:
                share = min(share, before / (before - after))
    return share
