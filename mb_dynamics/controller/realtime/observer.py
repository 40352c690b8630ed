"""The state observer, which estimates each actuator's position, velocity and disturbance.

It predicts each sample from the last accepted one and the commands since. The innovation is the
sample minus its prediction. A sample is gated out as an outlier if its innovation is larger than
the actuators or a collision could cause.
"""

from collections.abc import Sequence
from math import isnan, nan

from mb_dynamics.compiler.signature import SUCCESS
from mb_dynamics.controller.model import (
    clip,
    copy_memory,
    forward_dynamics,
    full_effort,
    select_payload,
    solve,
)
from mb_dynamics.controller.modes import COMMANDS, Mode, has_trait
from mb_dynamics.controller.problems import Problem, diagnose
from mb_dynamics.controller.realtime.delay import max_sample_age
from mb_dynamics.controller.realtime.history import append, predict
from mb_dynamics.controller.realtime.stuck_sensor import may_be_stuck, update_statistics
from mb_dynamics.controller.state import (
    BAD_STATE,
    NO_ACTUATOR,
    Controller,
    Observer,
    Sample,
    StateEstimate,
)
from mb_dynamics.core.arrays import Floats
from mb_dynamics.core.jit import inner
from mb_dynamics.trajectory.spline import (
    ACCELERATION,
    ACTUATOR_SPACE,
    NEVER,
    POSITION,
    SECOND,
    UNKNOWN,
    VELOCITY,
)

#: A measured velocity below this fraction of its limit may be noise.
AT_REST = 0.05
_ZERO_VELOCITY = 1e-9

# Time constants in seconds: of the velocity estimate from positions, of the disturbance estimate,
# and of the comparison of velocities with positions.
_VELOCITY_LAG, _DISTURBANCE_LAG, _COMPARISON_LAG = 0.002, 0.2, 0.1
# Seconds by which a stamp may be off, and by which a measured velocity may lag.
_STAMP_JITTER, _FILTER_LAG = 0.002, 0.005
# Over a longer gap between samples, in seconds, the trapezoidal rule misses the travel.
_LONGEST_INTERVAL = 0.02
# Until a sensor is found stuck, dead reckoning stays within this many times `max_drift` of it.
_MOST_DRIFTS = 3.0


@inner
def observe(controller: Controller) -> None:
    """Correct the estimates with the new samples, and predict them to the cycle's time."""
    for actuator, sample in enumerate(controller.observer.samples):
        if sample.unused:
            _correct(controller, actuator)
            sample.unused = False
    update_estimates(controller)


@inner
def update_estimates(controller: Controller) -> None:
    """Predict from the accepted samples, or use dead reckoning during a model-based stop."""
    observer, history, now = controller.observer, controller.observer.history, controller.state.now
    for actuator, accepted in enumerate(observer.accepted):
        if accepted.time == UNKNOWN:
            continue
        dead_reckoned = observer.dead_reckoned[actuator]
        position, velocity = predict(history, actuator, dead_reckoned, dead_reckoned.time, now)
        _set(dead_reckoned, now, position, velocity, dead_reckoned.disturbance)
        if controller.state.mode != Mode.FAULT_MODEL_STOP:
            since = accepted.time - observer.faults.delay
            position, velocity = predict(history, actuator, accepted, since, now)
            # Held by friction that the model lacks, it would leave the workspace without bound.
            farthest = _MOST_DRIFTS * controller.tunings[actuator].max_drift
            if abs(dead_reckoned.position - position) > farthest:
                bounded = clip(dead_reckoned.position, position, position, farthest)
                _set(dead_reckoned, now, bounded, velocity, dead_reckoned.disturbance)
        _set(observer.estimates[actuator], now, position, velocity, 0.0)


@inner
def are_fresh(controller: Controller, states: Sequence[Sample] | Sequence[StateEstimate]) -> bool:
    for state in states:
        if abs(controller.state.now - state.time) > controller.checker.settings.state_timeout:
            return False
    return True


@inner
def tracking_error(controller: Controller, actuator: int) -> float:
    """Return the reference position minus the estimated position."""
    target: float = controller.output.reference[POSITION, actuator]
    return target - controller.observer.estimates[actuator].position


@inner
def record_command(controller: Controller, planned: Floats, efforts: Floats) -> None:
    """Record the accelerations that `efforts` will cause. The feedforward was for `planned`."""
    observer, checker = controller.observer, controller.checker
    settings, reference = checker.settings, controller.output.reference
    copy_memory(checker.trial, observer.memory)
    point, lead = checker.trial.points[ACTUATOR_SPACE], settings.lead / SECOND
    for actuator, dead_reckoned in enumerate(observer.dead_reckoned):
        point[POSITION, actuator] = dead_reckoned.position + lead * dead_reckoned.velocity
        point[VELOCITY, actuator] = dead_reckoned.velocity + lead * planned[actuator]
        point[ACCELERATION, actuator] = planned[actuator]
    is_solved = forward_dynamics(checker.model, checker.trial, efforts)
    for actuator, axis in enumerate(observer.axes):
        if is_solved:
            axis.inertia = checker.model.inertia[actuator, actuator]
        # Without gains here, the drive may be closing the loop and tracking the plan.
        if not (controller.tunings[actuator].kp or controller.tunings[actuator].kd):
            point[ACCELERATION, actuator] = planned[actuator]
    acts_from = controller.state.now + max(settings.lead - settings.period // 2, 0)
    measured = observer.accepted if observer.faults.delay else observer.estimates
    append(observer.history, acts_from, point[ACCELERATION], measured, reference[VELOCITY])


@inner
def reset_observer(observer: Observer) -> None:
    """Discard the history and the fault counters, when past commands no longer predict anything."""
    observer.history.header.count = observer.faults.delay = 0
    observer.faults.stuck, observer.faults.delay_fits_since = NO_ACTUATOR, NEVER
    for actuator, axis in enumerate(observer.axes):
        observer.accepted[actuator].disturbance = 0.0
        axis.outliers = axis.overspeeds = axis.late_for = axis.saturated_for = 0
        axis.travel_residual = 0.0
        _restart_dead_reckoning(observer, actuator)


@inner
def resynchronize(observer: Observer, now: int) -> None:
    """After a time jump, take the last samples as the present state, whatever their stamps."""
    for actuator, sample in enumerate(observer.samples):
        if observer.axes[actuator].outliers:
            observer.accepted[actuator].time = now
        elif sample.time != UNKNOWN:
            _restart(observer, actuator, now, observer.accepted[actuator].velocity)
        sample.unused = False
    reset_observer(observer)


@inner
def assume_delay(observer: Observer, delay: int) -> None:
    """From now on, treat each measurement as `delay` older than its stamp."""
    observer.faults.delay = delay
    for actuator, accepted in enumerate(observer.accepted):
        accepted.disturbance = 0.0
        _restart_dead_reckoning(observer, actuator)


@inner
def solve_estimate(controller: Controller) -> bool:
    """Solve the configuration at the estimated positions, at rest. Return whether there is one.

    Doing this in every cycle tracks the assembly mode, however the robot is moved.
    """
    model, observer = controller.checker.model, controller.observer
    point = observer.memory.points[ACTUATOR_SPACE]
    for actuator, estimate in enumerate(observer.estimates):
        point[POSITION, actuator] = estimate.position
        point[VELOCITY, actuator] = point[ACCELERATION, actuator] = 0.0
    select_payload(model, controller.state.now)
    return solve(model, observer.memory, ACTUATOR_SPACE) == SUCCESS


@inner
def _correct(controller: Controller, actuator: int) -> None:
    """Gate an actuator's new sample, and correct its accepted state with the innovation."""
    observer, axis = controller.observer, controller.observer.axes[actuator]
    settings, reference = controller.checker.settings, controller.output.reference
    sample, accepted = observer.samples[actuator], observer.accepted[actuator]
    is_gated, elapsed = has_trait(controller.state.mode, COMMANDS), sample.time - accepted.time
    is_unreliable = is_gated and (axis.outliers > 0 or observer.faults.stuck != NO_ACTUATOR)
    if abs(elapsed) > settings.state_timeout and not is_unreliable:
        _restart(observer, actuator, sample.time, 0.0)
        axis.reference_at_change = reference[POSITION, actuator]
        return
    since = accepted.time - observer.faults.delay
    position, velocity = predict(observer.history, actuator, accepted, since, since + elapsed)
    if is_gated and not _passes_gate(controller, actuator, position, velocity):
        axis.outliers += 1
        return

    axis.outliers, at_rest = 0, abs(reference[VELOCITY, actuator]) < _ZERO_VELOCITY
    age = (controller.state.now - sample.time) / SECOND
    is_late = is_gated and age > max_sample_age(controller.tunings[actuator], axis.inertia)
    axis.late_for = axis.late_for + min(elapsed, settings.period) if is_late else 0
    positions, velocities = observer.positions[actuator], observer.velocities[actuator]
    has_changed = update_statistics(positions, sample.position, sample.time, at_rest)
    update_statistics(velocities, sample.velocity, sample.time, at_rest)
    if has_changed or not is_gated:
        axis.reference_at_change = reference[POSITION, actuator]
    is_stopping = controller.state.mode == Mode.FAULT_MODEL_STOP
    may_be_still = at_rest and not (is_stopping or may_be_stuck(controller, actuator))
    # The sample in which an encoder sticks is partly wrong, so a change validates only the sample
    # before it. Samples after a freeze may be the same data, only delayed.
    if observer.faults.stuck == NO_ACTUATOR and (has_changed or may_be_still or not is_gated):
        _restart_dead_reckoning(observer, actuator)

    correction = (sample.position - position) / (abs(elapsed) / SECOND + _VELOCITY_LAG)
    if not isnan(sample.velocity):
        correction = sample.velocity - velocity
    disturbance = accepted.disturbance + correction / _DISTURBANCE_LAG if is_gated else 0.0
    _set(accepted, sample.time, sample.position, velocity + correction, disturbance)


@inner
def _restart(observer: Observer, actuator: int, time: int, velocity: float) -> None:
    """Accept the sample unchecked, as the state at `time`. Use `velocity` if it has none."""
    sample = observer.samples[actuator]
    velocity = velocity if isnan(sample.velocity) else sample.velocity
    _set(observer.accepted[actuator], time, sample.position, velocity, 0.0)
    _restart_dead_reckoning(observer, actuator)
    observer.positions[actuator].changed_at = observer.velocities[actuator].changed_at = time


@inner
def _passes_gate(controller: Controller, actuator: int, position: float, velocity: float) -> bool:
    """Return whether a sample passes the gate. Replace an unusable velocity by NaN."""
    sample = controller.observer.samples[actuator]
    if isnan(controller.observer.axes[actuator].travel_residual):
        sample.velocity = nan
    if _is_outlier(controller, actuator, position, velocity):
        return False
    if not isnan(sample.velocity):
        _check_velocity(controller, actuator)
    return True


@inner
def _check_velocity(controller: Controller, actuator: int) -> None:
    """Stop using velocities that contradict the positions, since they would give no damping."""
    observer, axis = controller.observer, controller.observer.axes[actuator]
    sample, last = observer.samples[actuator], observer.accepted[actuator]
    elapsed = (sample.time - last.time) / SECOND
    if 0 < elapsed <= max(2 * controller.checker.settings.period / SECOND, _LONGEST_INTERVAL):
        travel = sample.position - last.position - elapsed * (sample.velocity + last.velocity) / 2
        axis.travel_residual += travel - axis.travel_residual * min(elapsed / _COMPARISON_LAG, 1.0)
    allowed = controller.tunings[actuator].max_position_jump + abs(sample.velocity) * _FILTER_LAG
    if abs(axis.travel_residual) > allowed:
        axis.travel_residual = sample.velocity = nan
        diagnose(
            controller.diagnostics[BAD_STATE],
            Problem.WRONG_VELOCITY,
            sample.time,
            actuator,
            0.0,
            0.0,
        )


@inner
def _is_outlier(controller: Controller, actuator: int, position: float, velocity: float) -> bool:
    """Return whether the innovation against this predicted state is too large, and report it."""
    observer, axis = controller.observer, controller.observer.axes[actuator]
    sample, bounds = observer.samples[actuator], controller.checker.model.bounds[actuator]
    # A larger change is possible after a gap, but a second sample must confirm it.
    interval = controller.checker.settings.period / SECOND
    if axis.outliers == 1:
        interval = abs(sample.time - observer.accepted[actuator].time) / SECOND
    # A collision may remove all velocity, and the full effort may reverse.
    acceleration = 2 * full_effort(bounds) / axis.inertia
    speed = abs(velocity) + min(acceleration * interval, bounds.velocity)
    allowed = controller.tunings[actuator].max_position_jump
    allowed += speed * interval + abs(velocity) * _STAMP_JITTER
    problem, innovation = Problem.POSITION_JUMP, sample.position - position
    if abs(innovation) <= allowed:
        problem, innovation = Problem.VELOCITY_JUMP, sample.velocity - velocity
        allowed = speed + bounds.velocity / 2
    if abs(innovation) > allowed:
        diagnose(
            controller.diagnostics[BAD_STATE], problem, sample.time, actuator, innovation, allowed
        )
        return True
    return False


@inner
def _restart_dead_reckoning(observer: Observer, actuator: int) -> None:
    start = observer.accepted[actuator]
    time = start.time - observer.faults.delay
    _set(observer.dead_reckoned[actuator], time, start.position, start.velocity, start.disturbance)


@inner
def _set(
    estimate: StateEstimate, time: int, position: float, velocity: float, disturbance: float
) -> None:
    estimate.time, estimate.disturbance = time, disturbance
    estimate.position, estimate.velocity = position, velocity
