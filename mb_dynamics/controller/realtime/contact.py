"""Stops the robot on a contact, or if its payload is not as announced."""

from math import sqrt

from mb_dynamics.controller.modes import AT_FAULT, Event, Mode, has_trait
from mb_dynamics.controller.momentum_state import RECENT, THIS_MOVE
from mb_dynamics.controller.problems import Problem, diagnose
from mb_dynamics.controller.realtime.momentum_observer import SIGNIFICANCE, fitted_excess
from mb_dynamics.controller.realtime.transitions import fire, fire_for
from mb_dynamics.controller.state import ESCALATION, FAULT, Controller
from mb_dynamics.core.in_place import inner_product
from mb_dynamics.core.jit import inner
from mb_dynamics.trajectory.spline import NEVER, SECOND

# Brakes may still carry the robot for this long after the drives have taken over.
_RELEASE_TIME = SECOND // 10
# A wrong mass must last this long, so that a contact is found first.
_PERSISTENCE = SECOND // 50


@inner
def monitor_contact(controller: Controller) -> None:
    settings = controller.checker.settings
    state = controller.momentum.state
    now = controller.state.now
    max_force, max_moment = settings.max_contact_force, settings.max_contact_moment
    if not (max_force or max_moment or settings.payload_tolerance):
        return
    if now - state.since < _RELEASE_TIME or has_trait(controller.state.mode, AT_FAULT):
        return
    wrench, event = controller.momentum.wrench, Event.CANNOT_FOLLOW
    force = sqrt(inner_product(wrench[:3], wrench[:3]))
    moment = sqrt(inner_product(wrench[3:], wrench[3:]))
    if now - state.updated > 2 * settings.state_timeout:
        fire(controller, event, Problem.NO_EFFORTS)
    elif force > max_force > 0:
        fire_for(controller, event, Problem.CONTACT_FORCE, 0, force, max_force)
    elif moment > max_moment > 0:
        fire_for(controller, event, Problem.CONTACT_MOMENT, 0, moment, max_moment)
    elif settings.payload_tolerance:
        _check_payload(controller)


@inner
def explain_contact(controller: Controller) -> None:
    """At speed a lost part looks like a contact. Once the robot has rested, its weight tells."""
    reports, announced = controller.diagnostics, controller.momentum.state.announced
    is_held = controller.state.mode == Mode.FAULT_HOLDING and not reports[ESCALATION].problem
    if is_held and reports[FAULT].problem == Problem.CONTACT_FORCE:
        excess, deviation = fitted_excess(controller.momentum, THIS_MOVE)
        left, now = announced + excess, controller.state.now
        if abs(left) < announced / 2 and -excess > SIGNIFICANCE * deviation:
            diagnose(reports[ESCALATION], _lighter(controller), now, 0, left, announced)


@inner
def _check_payload(controller: Controller) -> None:
    momentum, now, counts = controller.momentum, controller.state.now, controller.goals.counts
    state, tolerance = momentum.state, controller.checker.settings.payload_tolerance
    since, state.wrong_since = min(state.wrong_since, now), NEVER
    # At rest, a part may be changed before it is announced.
    if controller.state.mode != Mode.MOVING or counts.settled == counts.opened:
        return
    for span in (THIS_MOVE, RECENT):
        excess, deviation = fitted_excess(momentum, span)
        mass = state.announced + excess
        # Less than nothing is a push, and not a payload.
        if max(excess, min(-excess, state.announced)) > tolerance and (
            abs(excess) > tolerance + SIGNIFICANCE * deviation
        ):
            state.wrong_since = since
            if now - since >= _PERSISTENCE:
                problem = Problem.PAYLOAD_HEAVY.value if excess > 0 else _lighter(controller)
                fire_for(controller, Event.STOP, problem, 0, mass, state.announced)
            return


@inner
def _lighter(controller: Controller) -> int:
    was_present = controller.momentum.state.was_present
    return Problem.PAYLOAD_DROPPED.value if was_present else Problem.PAYLOAD_MISSING.value
