"""Changes of mode, and what is done on each. Nothing else sets the mode."""

from mb_dynamics.controller.modes import (
    AT_FAULT,
    COMMANDS,
    REFUSED,
    Event,
    Mode,
    has_trait,
    next_mode,
)
from mb_dynamics.controller.problems import Problem, note, pass_on
from mb_dynamics.controller.realtime.goals import abort_goals
from mb_dynamics.controller.realtime.law import last_command
from mb_dynamics.controller.realtime.observer import AT_REST, estimate, forget, solve_pose
from mb_dynamics.controller.realtime.reference import at_rest_from, brake, restart_at, set_velocity
from mb_dynamics.controller.state import CAUSE, ESCALATION, FAULT, INTERRUPTION, Controller
from mb_dynamics.core.in_place import copy_into
from mb_dynamics.core.jit import inner
from mb_dynamics.trajectory.spline import ACTUATOR_SPACE, POSITION, SECOND

#: A stream that has been stopped must be silent this long before another may start.
STREAM_SILENCE = SECOND // 2


@inner
def fire(controller: Controller, event: int, problem: int) -> bool:
    return fire_for(controller, event, problem, 0, 0.0, 0.0)


@inner
def fire_for(
    controller: Controller, event: int, problem: int, joint: int, value: float, limit: float
) -> bool:
    """Take the event's transition, if the mode has one. A problem ends the motion under way."""
    state, reports = controller.state, controller.reports
    old, new = state.mode, next_mode(state.mode, event)
    if new == REFUSED:
        return False
    if problem != Problem.NONE:
        note(reports[CAUSE], problem, state.now, joint, value, limit)
        if has_trait(new, AT_FAULT) and event != Event.NO_POWER:
            reports[ESCALATION].problem = Problem.NONE.value
            pass_on(reports[ESCALATION if has_trait(old, AT_FAULT) else FAULT], reports[CAUSE])
        _interrupt(controller, event)
    if new != old:
        state.mode, state.since = new, state.now
        _enter(controller, old, event)
    if problem != Problem.NONE:
        brake(controller.reference, controller.checker, state.now)
    return True


@inner
def stop_stream(controller: Controller) -> None:
    """Else a sender that knows nothing of the stop would start the robot again."""
    times = controller.stream.times
    times.stopped = controller.state.now - times.heard < STREAM_SILENCE


@inner
def anchor(controller: Controller) -> None:
    """Make the measured pose the reference."""
    if solve_pose(controller):
        restart_at(controller.reference, controller.checker, controller.observer.pose)
        positions = controller.observer.pose.outcomes[ACTUATOR_SPACE, POSITION]
        for actuator, axis in enumerate(controller.observer.axes):
            axis.reference_at_change = positions[actuator]
            controller.output.reference[POSITION, actuator] = positions[actuator]


@inner
def _interrupt(controller: Controller, event: int) -> None:
    cause = controller.reports[CAUSE]
    abort_goals(controller.goals, cause)
    if cause.time < at_rest_from(controller.reference):
        pass_on(controller.reports[INTERRUPTION], cause)
    if event not in (Event.STOP, Event.READY):
        stop_stream(controller)


@inner
def _enter(controller: Controller, old: int, event: int) -> None:
    mode, observer = controller.state.mode, controller.observer
    controller.reference.track.generation += 1
    if has_trait(mode, AT_FAULT):
        for axis in observer.axes:
            axis.saturated_for = 0
    if not has_trait(old, COMMANDS) or not has_trait(mode, COMMANDS) or old == Mode.UNPOWERED:
        forget(observer)
    estimate(observer, controller.state)
    if has_trait(old, COMMANDS) and not has_trait(mode, COMMANDS):
        last_command(controller)
    if mode == Mode.FAULT_YIELDING:
        _bound_yielding(controller)
    if event == Event.READY or mode == Mode.FAULT_EMERGENCY_STOP:
        _take_over_at_speed(controller)
    elif mode in (Mode.UNPOWERED, Mode.FAULT_YIELDING) or (
        mode == Mode.FAULT_HOLDING and old == Mode.HOLDING
    ):
        anchor(controller)
    if has_trait(mode, COMMANDS) and not has_trait(old, COMMANDS):
        copy_into(controller.output.command[POSITION], controller.output.reference[POSITION])


@inner
def _take_over_at_speed(controller: Controller) -> None:
    """Start the reference from the measured state. The brake that follows brings it to rest."""
    anchor(controller)
    speed = 0.0
    for actuator, present in enumerate(controller.observer.estimates):
        limit = controller.checker.model.bounds[actuator].velocity
        speed = max(speed, abs(present.velocity) / limit)
    if speed > AT_REST and solve_pose(controller):
        for actuator, present in enumerate(controller.observer.estimates):
            set_velocity(controller.reference, controller.state.now, actuator, present.velocity)


@inner
def _bound_yielding(controller: Controller) -> None:
    """An actuator that is being held back may give way, in that direction alone."""
    for actuator, axis in enumerate(controller.observer.axes):
        tuning = controller.tunings[actuator]
        position = controller.observer.accepted[actuator].position
        error = position - controller.output.reference[POSITION, actuator]
        travel = tuning.max_drift if abs(error) > tuning.goal_tolerance else 0.0
        axis.yield_end = position + (travel if error > 0 else -travel)
