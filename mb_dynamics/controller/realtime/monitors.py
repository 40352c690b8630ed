"""Fault detection while the controller commands the robot."""

from math import copysign
from typing import Any

from mb_dynamics.controller.model import Model
from mb_dynamics.controller.modes import AT_FAULT, RELEASING_STOPS, Event, Mode, has_trait
from mb_dynamics.controller.problems import Problem
from mb_dynamics.controller.realtime.delay import max_sample_age, safe_delay, unsafe_delay
from mb_dynamics.controller.realtime.observer import assume_delay, tracking_error
from mb_dynamics.controller.realtime.stuck_sensor import is_stuck, may_be_stuck
from mb_dynamics.controller.realtime.transitions import fire_for
from mb_dynamics.controller.state import BAD_STATE, NO_ACTUATOR, OUTPUT_EFFORT, Controller
from mb_dynamics.core.jit import inner
from mb_dynamics.trajectory.spline import NEVER, SECOND, VELOCITY

# This many bad measurements in a row are a fault.
_PERSISTENCE = 3
# A motion may use all of a velocity limit, and the robot may overshoot that a little.
_OVERSPEED = 1.1
# A tracking error of this many times its limit is too large for a controlled stop.
_RUNAWAY = 1.5
# The delay is estimated once the feedback effort or the velocity error exceeds this fraction of
# max_feedback or of the velocity limit.
_ACTIVE_FEEDBACK, _ACTIVE_VELOCITY = 0.4, 0.05


@inner
def monitor(controller: Controller) -> None:
    """Run all checks. Root causes come first, since the first fault is the one that is reported."""
    mode = controller.state.mode
    if mode in RELEASING_STOPS:
        _check_releasing_stop(controller)
        return
    for actuator in range(len(controller.tunings)):
        if controller.state.mode == mode:
            _check_measurement(controller, actuator)
    if controller.state.mode == mode != Mode.UNPOWERED:
        _check_delay(controller)
        for actuator in range(len(controller.tunings)):
            if controller.state.mode == mode:
                _check_tracking(controller, actuator)


@inner
def _check_releasing_stop(controller: Controller) -> None:
    """Escalate a stop that ends in release, if the fault's first diagnosis turns out wrong."""
    observer, faults = controller.observer, controller.observer.faults
    for actuator in range(len(observer.estimates)):
        joint, speed, limit = _fastest(controller.checker.model, observer.estimates, actuator)
        if not speed <= _OVERSPEED * limit:
            fire_for(controller, Event.LOSS_OF_CONTROL, Problem.OVERSPEED, joint, speed, limit)
    if controller.state.mode == Mode.FAULT_EMERGENCY_STOP or faults.stuck == NO_ACTUATOR:
        _check_delay(controller)
        return
    # A blocked actuator has no speed to lose, so the model-based stop drives it backward.
    actuator = faults.stuck
    travel = observer.accepted[actuator].position - faults.stuck_position
    tolerance = controller.tunings[actuator].goal_tolerance / 2
    threshold = max(tolerance, 2 * observer.positions[actuator].resolution)
    if -faults.stuck_direction * travel > threshold:
        fire_for(controller, Event.LOSS_OF_CONTROL, Problem.BLOCKED, actuator, 0.0, 0.0)


@inner
def _check_measurement(controller: Controller, actuator: int) -> None:
    observer, timeout = controller.observer, controller.checker.settings.state_timeout
    accepted, axis = observer.accepted[actuator], observer.axes[actuator]
    age, event = controller.state.now - accepted.time, Event.BAD_FEEDBACK
    hidden_travel = (
        observer.dead_reckoned[actuator].position - observer.estimates[actuator].position
    )
    if axis.outliers >= _PERSISTENCE:
        outlier = controller.diagnostics[BAD_STATE]
        fire_for(controller, event, outlier.problem, outlier.joint, outlier.value, 0.0)
    elif age > timeout:
        fire_for(controller, event, Problem.STALE_MEASUREMENT, actuator, age / SECOND, 0.0)
    elif axis.late_for > timeout // 2:
        limit = max_sample_age(controller.tunings[actuator], axis.inertia)
        fire_for(controller, event, Problem.LOOP_DELAY, actuator, age / SECOND, limit)
    elif is_stuck(controller, actuator, hidden_travel):
        faults = observer.faults
        faults.stuck, faults.stuck_position = actuator, accepted.position
        faults.stuck_direction = copysign(1.0, hidden_travel)
        fire_for(controller, event, Problem.STUCK, actuator, abs(hidden_travel), 0.0)


@inner
def _check_delay(controller: Controller) -> None:
    """Test for an unsafe delay. The fit is costly, so only the most active actuator is tested."""
    observer, reference = controller.observer, controller.output.reference
    chosen, peak = -1, 1.0
    for actuator, tuning in enumerate(controller.tunings):
        # A stuck sensor would look like a delay that keeps growing.
        if may_be_stuck(controller, actuator):
            return
        velocity_error = reference[VELOCITY, actuator] - observer.estimates[actuator].velocity
        feedback = tuning.kp * tracking_error(controller, actuator) + tuning.kd * velocity_error
        limit = controller.checker.model.bounds[actuator].velocity
        activity = max(
            abs(feedback) / (_ACTIVE_FEEDBACK * tuning.max_feedback),
            abs(velocity_error) / (_ACTIVE_VELOCITY * limit),
        )
        if activity > peak:
            chosen, peak = actuator, activity
    faults, now = observer.faults, controller.state.now
    since, faults.delay_fits_since = min(faults.delay_fits_since, now), NEVER
    if chosen < 0:
        return
    tuning, inertia = controller.tunings[chosen], observer.axes[chosen].inertia
    delay = unsafe_delay(observer.history, chosen, tuning, inertia)
    seconds, safe = delay / SECOND, safe_delay(tuning, inertia)
    faults.delay_fits_since = since if delay else NEVER
    # A disturbance can look like a delay, but only briefly.
    if delay and (faults.delay or now - since >= safe * SECOND):
        assume_delay(observer, delay)
        fire_for(controller, Event.LOSS_OF_CONTROL, Problem.LOOP_DELAY, chosen, seconds, safe)


@inner
def _fastest(model: Model, states: Any, actuator: int) -> tuple[int, float, float]:
    """Of an actuator and its coupled motors, return the one nearest its limit, with both speeds."""
    joint, speed, limit = actuator, abs(states[actuator].velocity), model.bounds[actuator].velocity
    for index, bounds in enumerate(model.passive_bounds):
        velocity = 0.0
        for other in range(len(states) if model.shaft_speeds[index, actuator] else 0):
            velocity += model.shaft_speeds[index, other] * states[other].velocity
        if abs(velocity) / bounds.velocity > speed / limit:
            joint, speed, limit = len(states) + index, abs(velocity), bounds.velocity
    return joint, speed, limit


@inner
def _check_tracking(controller: Controller, actuator: int) -> None:
    observer, output = controller.observer, controller.output
    axis, bound = observer.axes[actuator], controller.tunings[actuator].max_tracking_error
    joint, speed, limit = _fastest(controller.checker.model, observer.accepted, actuator)
    error = abs(tracking_error(controller, actuator))
    axis.overspeeds = axis.overspeeds + 1 if speed > _OVERSPEED * limit else 0
    if axis.overspeeds >= _PERSISTENCE and not axis.outliers:
        fire_for(controller, Event.LOSS_OF_CONTROL, Problem.OVERSPEED, joint, speed, limit)
    elif error > _RUNAWAY * bound:
        fire_for(controller, Event.LOSS_OF_CONTROL, Problem.TRACKING_ERROR, actuator, error, bound)
    elif error > bound and not has_trait(controller.state.mode, AT_FAULT):
        fire_for(controller, Event.CANNOT_FOLLOW, Problem.TRACKING_ERROR, actuator, error, bound)
    elif axis.saturated_for > controller.checker.settings.saturation_timeout:
        effort = output.command[OUTPUT_EFFORT, actuator]
        fire_for(controller, Event.CANNOT_FOLLOW, Problem.SATURATION, actuator, effort, 0.0)
