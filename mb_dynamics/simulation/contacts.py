"""Coulomb friction, joint stops and brakes: everything that can hold a joint at rest.

Each joint keeps its mode (sliding, or possibly held) for a whole step, so that the step is smooth.
A step in which a mode would change is cut short at that event.
"""

from math import inf
from typing import NamedTuple

import numpy as np

from mb_dynamics.core.arrays import Floats, Integers
from mb_dynamics.core.jit import by_reference, inner
from mb_dynamics.simulation.stops import stops_of
from mb_dynamics.solver.active_set import BoxProblem, new_box_problem
from mb_dynamics.solver.robot import Robot

# The distance within which a joint is at a stop, and the speed below which it is at rest.
CONTACT_TOLERANCE = 1e-11
#: No error estimate sees a load function or a turning base vary the load on a joint that is held.
MAX_HELD_STEP = 2e-3
# Impacts within this time, in s, are simultaneous. Otherwise rounding would decide their order, and
# with it the side to which a symmetric mechanism swerves.
_SIMULTANEOUS = 1e-6
_LEAST_FRICTION = 1e-100


@by_reference
class Contacts(NamedTuple):
    friction: Floats  # (joints,)
    lower_stop: Floats  # (joints,)
    upper_stop: Floats  # (joints,)
    braked: Integers  # (joints,) 1 or 0
    sliding: Floats  # (joints,) the sign of a frictional joint's velocity; filled by `find_modes`
    holding: Integers  # (capacity,) the joints that may be held; filled likewise
    used: Integers  # (1,) how many those are
    problem: BoxProblem


def new_contacts(robot: Robot, braked: bool = False) -> Contacts:
    joints, (lower, upper) = len(robot.joints), stops_of(robot)
    # Widen a loop's stops slightly: one at the very end of a stroke must not halt the crank.
    in_loops = robot.mechanism.joints_in_loops
    clearance = np.array([3 * CONTACT_TOLERANCE * (joint in in_loops) for joint in robot.joints])
    brakes, holding = np.zeros((2, joints), dtype=np.int64)
    brakes[robot.mechanism.actuated] = braked
    friction, drives = robot.system.tree.friction.copy(), robot.gearboxes.joints
    # A drive sticks under load even if it has no other dry friction.
    friction[drives] += _LEAST_FRICTION * (robot.gearboxes.load_friction > 0)
    limits = friction, lower - clearance, upper + clearance, brakes
    return Contacts(
        *limits, np.zeros(joints), holding, np.zeros(1, np.int64), new_box_problem(joints)
    )


@inner
def find_modes(contacts: Contacts, state: Floats, impact: bool) -> bool:
    """List the joints that may be held, with the bounds of the effort that holds each.

    In an `impact` the unknowns are impulses, and friction exerts none. Return whether any joint has
    friction or touches a stop or a brake.
    """
    count, speed, has_modes = 0, _impact_speed(contacts, state) if impact else 0.0, False
    for joint in range(len(contacts.sliding)):
        position, velocity = state[0, joint], state[1, joint]
        friction = 0.0 if impact else contacts.friction[joint]
        soon = position + _SIMULTANEOUS * min(max(velocity, -speed), speed)
        at_lower = min(position, soon) <= contacts.lower_stop[joint] + CONTACT_TOLERANCE
        at_upper = max(position, soon) >= contacts.upper_stop[joint] - CONTACT_TOLERANCE
        at_rest = abs(velocity) <= CONTACT_TOLERANCE
        contacts.sliding[joint] = np.sign(velocity) if friction and not at_rest else 0.0
        if not (friction or at_lower or at_upper or contacts.braked[joint]):
            continue
        has_modes, bound = True, inf if contacts.braked[joint] else friction if at_rest else 0.0
        push = inf if at_lower and (impact or at_rest) else bound
        pull = inf if at_upper and (impact or at_rest) else bound
        if push or pull:
            contacts.holding[count] = joint
            contacts.problem.lower[count], contacts.problem.upper[count] = -pull, push
            count += 1
    contacts.used[0] = count
    return has_modes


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
def next_event(
    contacts: Contacts, start: Floats, end: Floats, accelerations: Floats, step: float
) -> float:
    """Estimate the fraction of a step before a joint halts or meets a stop; 1 if none does.

    The first row of the joints' `accelerations` is at the step's start, and the last at its end.
    """
    fraction = 1.0
    for joint in range(len(contacts.sliding)):
        lower, upper = contacts.lower_stop[joint], contacts.upper_stop[joint]
        position, velocity = start[0, joint], start[1, joint]
        reached, last_velocity = end[0, joint], end[1, joint]
        travel, last_travel = step * velocity, step * last_velocity
        sign, coasted = contacts.sliding[joint], position + travel
        least, most = min(position, coasted, reached), max(position, coasted, reached)
        if not sign and lower + CONTACT_TOLERANCE < least and most < upper - CONTACT_TOLERANCE:
            continue
        change, last_change = step * accelerations[0, joint], step * accelerations[-1, joint]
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
        change = step * accelerations[0, joint]
        if abs(change) > CONTACT_TOLERANCE and change * accelerations[-1, joint] <= 0.0:
            fraction = min(fraction, 0.5)
    return fraction


@inner
def _first_zero(before: float, after: float, slope: float, last_slope: float) -> float:
    """Estimate the first zero of a curve on [0, 1], or its minimum if that may be negative."""
    if before > CONTACT_TOLERANCE and after < -CONTACT_TOLERANCE:
        return _cubic_zero(before, after, slope, last_slope)
    if before > CONTACT_TOLERANCE and slope < 0.0 < last_slope:
        turn = slope / (slope - last_slope)
        # These tangents go twice as deep as a parabola would, which errs on the safe side.
        if max(before + turn * slope, after - (1.0 - turn) * last_slope) < -CONTACT_TOLERANCE:
            return turn
    return 1.0


@inner
def _cubic_zero(before: float, after: float, slope: float, last_slope: float) -> float:
    """Refine the secant's zero by Newton's method on the Hermite cubic, if that converges."""
    second, third = 3 * (after - before) - 2 * slope - last_slope, slope + last_slope
    third -= 2 * (after - before)
    zero = secant = before / (before - after)
    for _ in range(5):
        change = before + zero * (slope + zero * (second + zero * third))
        change /= slope + zero * (2 * second + 3 * zero * third)
        zero -= change
    return zero if 0.0 < zero < 1.0 and abs(change) < 1e-6 * zero else secant
