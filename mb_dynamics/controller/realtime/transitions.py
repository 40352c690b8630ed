"""The state machine's transitions and their entry actions. No other module sets the mode."""

from mb_dynamics.controller.modes import (
    AT_FAULT,
    COMMANDS,
    REFUSED,
    Event,
    Mode,
    has_trait,
    next_mode,
)
from mb_dynamics.controller.problems import Problem, copy_diagnostic, diagnose
from mb_dynamics.controller.realtime.goals import abort_goals
from mb_dynamics.controller.realtime.law import last_command
from mb_dynamics.controller.realtime.observer import (
    AT_REST,
    reset_observer,
    solve_estimate,
    update_estimates,
)
from mb_dynamics.controller.realtime.reference import at_rest_from, brake, restart_at
from mb_dynamics.controller.state import CAUSE, ESCALATION, FAULT, INTERRUPTION, Controller
from mb_dynamics.core.in_place import copy_into
from mb_dynamics.core.jit import inner
from mb_dynamics.trajectory.spline import ACTUATOR_SPACE, POSITION, SECOND, VELOCITY

#: After a stream has been stopped, no set-point may arrive for this long before another starts.
STREAM_PAUSE = SECOND // 2


@inner
def fire(controller: Controller, event: int, problem: int) -> bool:
    return fire_for(controller, event, problem, 0, 0.0, 0.0)


@inner
def fire_for(
    controller: Controller, event: int, problem: int, joint: int, value: float, limit: float
) -> bool:
    """Take the event's transition, and return whether there is one. A problem stops the motion."""
    state, reports = controller.state, controller.diagnostics
    old, new = state.mode, next_mode(state.mode, event)
    if new == REFUSED:
        return False
    if problem != Problem.NONE:
        diagnose(reports[CAUSE], problem, state.now, joint, value, limit)
        if has_trait(new, AT_FAULT) and event != Event.NO_POWER:
            reports[ESCALATION].problem = Problem.NONE.value
            copy_diagnostic(
                reports[ESCALATION if has_trait(old, AT_FAULT) else FAULT], reports[CAUSE]
            )
        _interrupt(controller, event)
    if new != old:
        state.mode, state.since = new, state.now
        _enter(controller, old, event)
    if problem != Problem.NONE:
        brake(controller.reference, controller.checker, state.now)
    return True


@inner
def stop_stream(controller: Controller) -> None:
    """Refuse a running stream until it pauses, or its sender would restart the robot."""
    stream = controller.stream
    stream.stopped = controller.state.now - stream.received_at < STREAM_PAUSE


@inner
def reset_reference(controller: Controller) -> None:
    """Reset the reference to the estimated positions, at rest."""
    if solve_estimate(controller):
        restart_at(controller.reference, controller.checker, controller.observer.memory)
        positions = controller.observer.memory.outputs[ACTUATOR_SPACE, POSITION]
        for actuator, axis in enumerate(controller.observer.axes):
            axis.reference_at_change = positions[actuator]
            controller.output.reference[POSITION, actuator] = positions[actuator]


@inner
def _interrupt(controller: Controller, event: int) -> None:
    cause = controller.diagnostics[CAUSE]
    abort_goals(controller.goals, cause)
    if cause.time < at_rest_from(controller.reference):
        copy_diagnostic(controller.diagnostics[INTERRUPTION], cause)
    if event not in (Event.STOP, Event.READY):
        stop_stream(controller)


@inner
def _enter(controller: Controller, old: int, event: int) -> None:
    mode, observer = controller.state.mode, controller.observer
    controller.reference.active.generation += 1
    if has_trait(mode, AT_FAULT):
        for axis in observer.axes:
            axis.saturated_for = 0
    commanded, commands = has_trait(old, COMMANDS), has_trait(mode, COMMANDS)
    if not commanded or not commands or old == Mode.UNPOWERED:
        reset_observer(observer)
    update_estimates(controller)
    if commanded and not commands:
        last_command(controller)
    if mode == Mode.FAULT_YIELDING:
        _bound_yielding(controller)
    if event == Event.READY or mode == Mode.FAULT_EMERGENCY_STOP:
        _restart_in_motion(controller)
    elif mode in (Mode.UNPOWERED, Mode.FAULT_YIELDING) or (
        mode == Mode.FAULT_HOLDING and old == Mode.HOLDING
    ):
        reset_reference(controller)
    if commands and not commanded:
        copy_into(controller.output.command[POSITION], controller.output.reference[POSITION])


@inner
def _restart_in_motion(controller: Controller) -> None:
    """Restart the reference at the estimated state. The stop that follows brings it to rest."""
    reset_reference(controller)
    speed_ratio = 0.0
    for actuator, estimate in enumerate(controller.observer.estimates):
        limit = controller.checker.model.bounds[actuator].velocity
        speed_ratio = max(speed_ratio, abs(estimate.velocity) / limit)
    if speed_ratio > AT_REST and solve_estimate(controller):
        motions, slot = controller.reference.motions, controller.reference.active.slot
        motions.times[slot, 0] = controller.state.now
        for actuator, estimate in enumerate(controller.observer.estimates):
            motions.knots[slot, 0, VELOCITY, actuator] = estimate.velocity


@inner
def _bound_yielding(controller: Controller) -> None:
    """Set how far each blocked actuator may yield, in the direction in which it is pushed."""
    for actuator, axis in enumerate(controller.observer.axes):
        tuning = controller.tunings[actuator]
        position = controller.observer.accepted[actuator].position
        error = position - controller.output.reference[POSITION, actuator]
        travel = tuning.max_drift if abs(error) > tuning.goal_tolerance else 0.0
        axis.yield_end = position + (travel if error > 0 else -travel)
