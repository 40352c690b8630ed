"""One control cycle: advance the reference, estimate the state, check for faults, and command."""

from mb_dynamics.controller.model import EFFORT
from mb_dynamics.controller.modes import COMMANDS, RELEASING_STOPS, Event, Mode, has_trait
from mb_dynamics.controller.problems import Problem
from mb_dynamics.controller.realtime.base import guard_base
from mb_dynamics.controller.realtime.contact import explain_contact, monitor_contact
from mb_dynamics.controller.realtime.frames import guard_frames
from mb_dynamics.controller.realtime.goals import update_goals
from mb_dynamics.controller.realtime.law import command, is_floating
from mb_dynamics.controller.realtime.momentum_observer import observe_momentum
from mb_dynamics.controller.realtime.monitors import monitor
from mb_dynamics.controller.realtime.observer import (
    are_fresh,
    observe,
    solve_estimate,
    tracking_error,
)
from mb_dynamics.controller.realtime.position_command import follow_measurement
from mb_dynamics.controller.realtime.reference import (
    advance,
    at_rest_from,
    follows_frame,
    hold_position,
    is_streamed,
    runs_trajectory,
)
from mb_dynamics.controller.realtime.requests import Mailbox, handle
from mb_dynamics.controller.realtime.scheduling import next_cycle
from mb_dynamics.controller.realtime.streaming import guard_stream
from mb_dynamics.controller.realtime.time_jumps import advance_time
from mb_dynamics.controller.realtime.transitions import fire, reset_reference
from mb_dynamics.controller.realtime.wrench import drop_stale_wrench, drop_wrench
from mb_dynamics.controller.state import OUTPUT_EFFORT, Controller
from mb_dynamics.core.in_place import copy_into
from mb_dynamics.core.jit import inner
from mb_dynamics.trajectory.spline import ACTUATOR_SPACE, POSITION, SECOND, UNKNOWN, VELOCITY

# The time allowed for a contact to relax, and for the robot to settle after its reference stops.
_YIELDING_TIME, _SETTLING_TIME = 3 * SECOND // 10, SECOND // 10
# The fraction of a velocity limit below which the brakes may close.
_STANDSTILL_FRACTION = 0.001


@inner
def poll(controller: Controller, mailbox: Mailbox, is_idle: bool) -> bool:
    """Run the cycle that is due, and return whether there was one.

    Call it after each message, and with `is_idle` when no message is waiting.
    """
    fresh = controller.output.flags
    fresh.reference = fresh.wrench = fresh.efforts = fresh.motion = False
    if is_idle:
        handle(controller, mailbox)
    time = next_cycle(controller, is_idle)
    if time != UNKNOWN:
        step(controller, time)
    return time != UNKNOWN


@inner
def step(controller: Controller, time: int) -> None:
    """Run the cycle for the instant `time`, and mark the outputs that must be published."""
    state, track = controller.state, controller.reference.active
    advance_time(controller, time)
    drop_stale_wrench(controller)
    knows_base = guard_base(controller)
    _advance_reference(controller)
    generation = track.generation

    observe(controller)
    if (knows_base or state.mode != Mode.WAITING) and are_fresh(
        controller, controller.observer.samples
    ):
        _react_to_measurement(controller)
    if has_trait(state.mode, COMMANDS):
        monitor(controller)
    observe_momentum(controller)
    monitor_contact(controller)
    if track.generation != generation:
        _advance_reference(controller)
    update_goals(controller)
    if _is_done(controller) and fire(controller, Event.DONE, Problem.NONE):
        explain_contact(controller)
        _advance_reference(controller)

    if has_trait(state.mode, COMMANDS):
        command(controller)
    elif state.mode == Mode.FAULT_RELEASED and controller.output.flags.has_commanded:
        follow_measurement(controller)
    # Without commands of our own, another controller may be acting on the reported efforts.
    controller.output.flags.reference &= knows_base or has_trait(state.mode, COMMANDS)
    if is_streamed(controller.reference):
        guard_stream(controller)
    elif follows_frame(controller.reference, state.now):
        guard_frames(controller)


@inner
def _advance_reference(controller: Controller) -> None:
    reference, output, now = controller.reference, controller.output, controller.state.now
    if not reference.active.exists:
        return
    if not advance(reference, controller.checker, now):
        # There is no path left to brake along.
        hold_position(reference)
        drop_wrench(controller)
        fire(controller, Event.LOSS_OF_CONTROL, Problem.UNSOLVED)
        advance(reference, controller.checker, now)
    outcome = reference.memory.outputs[reference.active.space]
    copy_into(output.reference[POSITION], outcome[POSITION])
    copy_into(output.reference[VELOCITY], outcome[VELOCITY])
    copy_into(output.reference[OUTPUT_EFFORT], outcome[EFFORT])
    output.flags.reference = True


@inner
def _react_to_measurement(controller: Controller) -> None:
    """Take control of the robot, or reset the reference to it, depending on the mode and power."""
    state, reference = controller.state, controller.reference
    if not solve_estimate(controller):
        fire(controller, Event.BAD_FEEDBACK, Problem.MEASUREMENT_UNSOLVED)
        return
    is_on_path = _max_tracking_error(controller) <= controller.checker.settings.start_tolerance
    if not controller.drives.have_power:
        fire(controller, Event.NO_POWER, Problem.NO_POWER)
    elif state.mode == Mode.WAITING and is_on_path and runs_trajectory(reference, state.now):
        fire(controller, Event.READY_ON_PATH, Problem.NONE)
    else:
        fire(controller, Event.READY, Problem.MEASURED_ELSEWHERE)

    if state.mode == Mode.UNPOWERED or (is_floating(controller) and not is_on_path):
        reset_reference(controller)
    elif state.mode == Mode.FAULT_YIELDING:
        _yield_to_contact(controller)


@inner
def _yield_to_contact(controller: Controller) -> None:
    """Move the held position with the measured one, but only towards `yield_end`."""
    track, observer = controller.reference.active, controller.observer
    held = controller.reference.motions.knots[track.slot, 0, POSITION]
    for actuator, axis in enumerate(observer.axes):
        low, high = min(held[actuator], axis.yield_end), max(held[actuator], axis.yield_end)
        measured = observer.memory.outputs[ACTUATOR_SPACE, POSITION, actuator]
        held[actuator] = min(max(measured, low), high)
    track.generation += 1


@inner
def _max_tracking_error(controller: Controller) -> float:
    """Return the largest magnitude of any actuator's tracking error."""
    largest = 0.0
    for actuator in range(len(controller.tunings)):
        largest = max(largest, abs(tracking_error(controller, actuator)))
    return largest


@inner
def _is_done(controller: Controller) -> bool:
    state, counts = controller.state, controller.goals.counts
    if state.mode == Mode.FAULT_YIELDING:
        return state.now - state.since >= _YIELDING_TIME
    rest = at_rest_from(controller.reference)
    if state.now < rest or counts.settled < counts.opened:
        return False
    if state.mode in RELEASING_STOPS:
        for actuator, estimate in enumerate(controller.observer.estimates):
            limit = controller.checker.model.bounds[actuator].velocity
            if abs(estimate.velocity) > _STANDSTILL_FRACTION * limit:
                return state.now - max(rest, state.since) >= _SETTLING_TIME
    return True
