"""What makes a fault, while the controller commands the robot."""

from math import copysign

from mb_dynamics.controller.modes import AT_FAULT, LAST_STOPS, Event, Mode, has_trait
from mb_dynamics.controller.problems import Problem
from mb_dynamics.controller.realtime.delay import longest_age, safe_delay, unsafe_delay
from mb_dynamics.controller.realtime.freezing import is_frozen, is_suspect
from mb_dynamics.controller.realtime.observer import assume_delay, tracking_error
from mb_dynamics.controller.realtime.transitions import fire_for
from mb_dynamics.controller.state import BAD_STATE, NO_ACTUATOR, OUTPUT_EFFORT, Controller
from mb_dynamics.core.jit import inner
from mb_dynamics.trajectory.spline import NEVER, SECOND, VELOCITY

# So many bad measurements in a row are no accident.
_PERSISTENT = 3
# A motion may use all of a velocity limit, and the robot overshoots that a little.
_OVERSPEED = 1.1
# A tracking error of this many times its maximum is past a controlled stop.
_RUNAWAY = 1.5
# A delay is looked for once feedback takes this share of its limit, or the velocity is off by this
# share of its own.
_ACTIVE_FEEDBACK, _ACTIVE_VELOCITY = 0.4, 0.05


@inner
def monitor(controller: Controller) -> None:
    """The more telling causes come first, since the first fault is the one that is reported."""
    mode = controller.state.mode
    if mode in LAST_STOPS:
        _check_last_stop(controller)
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
def _check_last_stop(controller: Controller) -> None:
    """What was believed at the fault may turn out to be wrong."""
    beliefs = controller.observer.beliefs
    for actuator, estimate in enumerate(controller.observer.estimates):
        speed, fastest = abs(estimate.velocity), controller.checker.model.bounds[actuator].velocity
        if not speed <= _OVERSPEED * fastest:
            fire_for(controller, Event.LOSS_OF_CONTROL, Problem.OVERSPEED, actuator, speed, fastest)
    if controller.state.mode == Mode.FAULT_EMERGENCY_STOP or beliefs.frozen == NO_ACTUATOR:
        _check_delay(controller)
        return
    # An actuator that was blocked has no speed to lose, so the stop drives it back.
    actuator = beliefs.frozen
    travel = controller.observer.accepted[actuator].position - beliefs.frozen_at
    least = controller.tunings[actuator].goal_tolerance / 2
    if -beliefs.direction * travel > max(
        least, 2 * controller.observer.positions[actuator].resolution
    ):
        fire_for(controller, Event.LOSS_OF_CONTROL, Problem.BLOCKED, actuator, 0.0, 0.0)


@inner
def _check_measurement(controller: Controller, actuator: int) -> None:
    observer = controller.observer
    accepted = observer.accepted[actuator]
    age = controller.state.now - accepted.time
    unseen = observer.reckoned[actuator].position - observer.estimates[actuator].position
    if observer.axes[actuator].outliers >= _PERSISTENT:
        outlier = controller.reports[BAD_STATE]
        fire_for(controller, Event.BAD_FEEDBACK, outlier.problem, outlier.joint, outlier.value, 0.0)
    elif age > controller.checker.settings.state_timeout:
        fire_for(
            controller, Event.BAD_FEEDBACK, Problem.STALE_MEASUREMENT, actuator, age / SECOND, 0.0
        )
    elif observer.axes[actuator].late_for > controller.checker.settings.state_timeout // 2:
        longest = longest_age(controller.tunings[actuator], observer.axes[actuator].inertia)
        fire_for(
            controller, Event.BAD_FEEDBACK, Problem.LOOP_DELAY, actuator, age / SECOND, longest
        )
    elif is_frozen(controller, actuator, unseen):
        beliefs = observer.beliefs
        beliefs.frozen, beliefs.frozen_at = actuator, accepted.position
        beliefs.direction = copysign(1.0, unseen)
        fire_for(controller, Event.BAD_FEEDBACK, Problem.STUCK, actuator, abs(unseen), 0.0)


@inner
def _check_delay(controller: Controller) -> None:
    """Only in the actuator whose feedback is the most active, since the fit takes time."""
    observer, reference = controller.observer, controller.output.reference
    chosen, most = -1, 1.0
    for actuator, tuning in enumerate(controller.tunings):
        # A frozen measurement would look like a delay that keeps growing.
        if is_suspect(controller, actuator):
            return
        estimate = observer.estimates[actuator]
        slip = reference[VELOCITY, actuator] - estimate.velocity
        feedback = tuning.kp * tracking_error(controller, actuator)
        activity = max(
            abs(feedback + tuning.kd * slip) / (_ACTIVE_FEEDBACK * tuning.max_feedback),
            abs(slip) / (_ACTIVE_VELOCITY * controller.checker.model.bounds[actuator].velocity),
        )
        if activity > most:
            chosen, most = actuator, activity
    beliefs, now = observer.beliefs, controller.state.now
    since, beliefs.delay_fits_since = min(beliefs.delay_fits_since, now), NEVER
    if chosen < 0:
        return
    tuning, inertia = controller.tunings[chosen], observer.axes[chosen].inertia
    delay = unsafe_delay(observer.history, chosen, tuning, inertia)
    seconds, safe = delay / SECOND, safe_delay(tuning, inertia)
    beliefs.delay_fits_since = since if delay else NEVER
    # A disturbance may look like a delay, but only in passing.
    if delay and (beliefs.delay or now - since >= safe * SECOND):
        assume_delay(observer, delay)
        fire_for(controller, Event.LOSS_OF_CONTROL, Problem.LOOP_DELAY, chosen, seconds, safe)


@inner
def _check_tracking(controller: Controller, actuator: int) -> None:
    observer, output = controller.observer, controller.output
    axis, most = observer.axes[actuator], controller.tunings[actuator].max_tracking_error
    speed = abs(observer.accepted[actuator].velocity)
    fastest = controller.checker.model.bounds[actuator].velocity
    error = abs(tracking_error(controller, actuator))
    axis.overspeeds = axis.overspeeds + 1 if speed > _OVERSPEED * fastest else 0
    if axis.overspeeds >= _PERSISTENT and not axis.outliers:
        fire_for(controller, Event.LOSS_OF_CONTROL, Problem.OVERSPEED, actuator, speed, fastest)
    elif error > _RUNAWAY * most:
        fire_for(controller, Event.LOSS_OF_CONTROL, Problem.TRACKING_ERROR, actuator, error, most)
    elif error > most and not has_trait(controller.state.mode, AT_FAULT):
        fire_for(controller, Event.CANNOT_FOLLOW, Problem.TRACKING_ERROR, actuator, error, most)
    elif axis.saturated_for > controller.checker.settings.saturation_timeout:
        effort = output.command[OUTPUT_EFFORT, actuator]
        fire_for(controller, Event.CANNOT_FOLLOW, Problem.SATURATION, actuator, effort, 0.0)
