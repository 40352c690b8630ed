"""The actuators' state now, from their measurements and from the commands given since.

The model is the witness: it predicts each measurement from the last, and one that is further from
the prediction than the motors or a collision could put it is an outlier.
"""

from math import isnan, nan

from mb_dynamics.compiler.signature import SUCCESS
from mb_dynamics.controller.model import carry_payload, fork, forward_dynamics, solve
from mb_dynamics.controller.modes import COMMANDS, Mode, has_trait
from mb_dynamics.controller.problems import Problem, note
from mb_dynamics.controller.realtime.delay import longest_age
from mb_dynamics.controller.realtime.freezing import is_suspect, should_be_still, watch
from mb_dynamics.controller.realtime.history import append, predict
from mb_dynamics.controller.state import (
    BAD_STATE,
    NO_ACTUATOR,
    Controller,
    ControllerState,
    Observer,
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

#: Under this share of its limit, a measured velocity may be noise.
AT_REST = 0.05

# Time constants in seconds: of a velocity that is found from positions, of the disturbance, and of
# the comparison of velocities with positions.
_VELOCITY_LAG, _DISTURBANCE_LAG, _MEMORY = 0.002, 0.2, 0.1
# Seconds by which a stamp may miss the instant of its measurement, and a velocity lag behind it.
_STAMP_JITTER, _FILTER_LAG = 0.002, 0.005


@inner
def observe(controller: Controller) -> None:
    """Take in the new samples, and bring the estimates to the present."""
    for actuator, sample in enumerate(controller.observer.samples):
        if sample.unused:
            _take_sample(controller, actuator)
            sample.unused = False
    estimate(controller.observer, controller.state)


@inner
def estimate(observer: Observer, state: ControllerState) -> None:
    history, now = observer.history, state.now
    for actuator, accepted in enumerate(observer.accepted):
        if accepted.time == UNKNOWN:
            continue
        reckoned = observer.reckoned[actuator]
        position, velocity = predict(history, actuator, reckoned, reckoned.time, now)
        _set(reckoned, now, position, velocity, reckoned.disturbance)
        if state.mode != Mode.FAULT_MODEL_STOP:
            since = accepted.time - observer.beliefs.delay
            position, velocity = predict(history, actuator, accepted, since, now)
        _set(observer.estimates[actuator], now, position, velocity, 0.0)


@inner
def tracking_error(controller: Controller, actuator: int) -> float:
    """The reference's position less the estimated one."""
    wanted: float = controller.output.reference[POSITION, actuator]
    return wanted - controller.observer.estimates[actuator].position


@inner
def expect(controller: Controller, planned: Floats, efforts: Floats) -> None:
    """Record the accelerations that a command will cause. Its feedforward is for the `planned`."""
    observer, checker, settings = (
        controller.observer,
        controller.checker,
        controller.checker.settings,
    )
    fork(checker.trial, observer.pose)
    point, lead = checker.trial.points[ACTUATOR_SPACE], settings.lead / SECOND
    for actuator, reckoned in enumerate(observer.reckoned):
        point[POSITION, actuator] = reckoned.position + lead * reckoned.velocity
        point[VELOCITY, actuator] = reckoned.velocity + lead * planned[actuator]
        point[ACCELERATION, actuator] = planned[actuator]
    is_solved = forward_dynamics(checker.model, checker.trial, efforts)
    for actuator, axis in enumerate(observer.axes):
        if is_solved:
            axis.inertia = checker.model.inertia[actuator, actuator]
        # Without gains, a drive may be closing the loop, and making up any difference.
        if not (controller.tunings[actuator].kp or controller.tunings[actuator].kd):
            point[ACCELERATION, actuator] = planned[actuator]
    acts_from = controller.state.now + max(settings.lead - settings.period // 2, 0)
    measured = observer.accepted if observer.beliefs.delay else observer.estimates
    append(
        observer.history,
        acts_from,
        point[ACCELERATION],
        measured,
        controller.output.reference[VELOCITY],
    )


@inner
def forget(observer: Observer) -> None:
    """Start without a past: the commands so far say nothing of what the robot does next."""
    observer.history.header.count = observer.beliefs.delay = 0
    observer.beliefs.frozen, observer.beliefs.delay_fits_since = NO_ACTUATOR, NEVER
    for actuator, axis in enumerate(observer.axes):
        observer.accepted[actuator].disturbance = 0.0
        axis.outliers = axis.overspeeds = axis.late_for = axis.saturated_for = 0
        axis.unaccounted = 0.0
        _reckon_from_accepted(observer, actuator)


@inner
def resynchronize(observer: Observer, now: int) -> None:
    """After a jump in time, take the last samples for the present state, whatever their stamps."""
    for actuator, sample in enumerate(observer.samples):
        if observer.axes[actuator].outliers:
            observer.accepted[actuator].time = now
        elif sample.time != UNKNOWN:
            _restart(observer, actuator, now, observer.accepted[actuator].velocity)
        sample.unused = False
    forget(observer)


@inner
def assume_delay(observer: Observer, delay: int) -> None:
    """From now on, take each measurement to be that much older than its stamp."""
    observer.beliefs.delay = delay
    for actuator, accepted in enumerate(observer.accepted):
        accepted.disturbance = 0.0
        _reckon_from_accepted(observer, actuator)


@inner
def solve_pose(controller: Controller) -> bool:
    """Solve the estimated positions at rest; False if there is no such pose.

    Solving every one keeps track of the assembly mode, however the robot is moved.
    """
    model, observer = controller.checker.model, controller.observer
    point = observer.pose.points[ACTUATOR_SPACE]
    for actuator, present in enumerate(observer.estimates):
        point[POSITION, actuator] = present.position
        point[VELOCITY, actuator] = point[ACCELERATION, actuator] = 0.0
    carry_payload(model, controller.state.now)
    return solve(model, observer.pose, ACTUATOR_SPACE) == SUCCESS


@inner
def _take_sample(controller: Controller, actuator: int) -> None:
    observer, axis = controller.observer, controller.observer.axes[actuator]
    sample, accepted = observer.samples[actuator], observer.accepted[actuator]
    is_watched, elapsed = has_trait(controller.state.mode, COMMANDS), sample.time - accepted.time
    is_doubted = is_watched and (axis.outliers > 0 or observer.beliefs.frozen != NO_ACTUATOR)
    if abs(elapsed) > controller.checker.settings.state_timeout and not is_doubted:
        _restart(observer, actuator, sample.time, 0.0)
        axis.reference_at_change = controller.output.reference[POSITION, actuator]
        return
    since = accepted.time - observer.beliefs.delay
    position, velocity = predict(observer.history, actuator, accepted, since, since + elapsed)
    if is_watched and not _is_possible(controller, actuator, position, velocity):
        axis.outliers += 1
        return

    axis.outliers, at_rest = 0, should_be_still(controller, actuator)
    age = (controller.state.now - sample.time) / SECOND
    is_late = is_watched and age > longest_age(controller.tunings[actuator], axis.inertia)
    axis.late_for = (
        axis.late_for + min(elapsed, controller.checker.settings.period) if is_late else 0
    )
    has_changed = watch(observer.positions[actuator], sample.position, sample.time, at_rest)
    watch(observer.velocities[actuator], sample.velocity, sample.time, at_rest)
    if has_changed or not is_watched:
        axis.reference_at_change = controller.output.reference[POSITION, actuator]
    is_stopping = controller.state.mode == Mode.FAULT_MODEL_STOP
    may_stand = at_rest and not (is_stopping or is_suspect(controller, actuator))
    # The sample in which an encoder sticks is partly wrong, so a change vouches only for the one
    # before. What follows a freeze may be the same data, only late.
    if observer.beliefs.frozen == NO_ACTUATOR and (has_changed or may_stand or not is_watched):
        _reckon_from_accepted(observer, actuator)

    correction = (sample.position - position) / (abs(elapsed) / SECOND + _VELOCITY_LAG)
    if not isnan(sample.velocity):
        correction = sample.velocity - velocity
    disturbance = accepted.disturbance + correction / _DISTURBANCE_LAG if is_watched else 0.0
    _set(accepted, sample.time, sample.position, velocity + correction, disturbance)


@inner
def _restart(observer: Observer, actuator: int, time: int, velocity: float) -> None:
    """Take the sample as it is, for that time, and with this velocity if it has none."""
    sample = observer.samples[actuator]
    velocity = velocity if isnan(sample.velocity) else sample.velocity
    _set(observer.accepted[actuator], time, sample.position, velocity, 0.0)
    _reckon_from_accepted(observer, actuator)
    observer.positions[actuator].changed = observer.velocities[actuator].changed = time


@inner
def _is_possible(controller: Controller, actuator: int, position: float, velocity: float) -> bool:
    """Judge a sample by its prediction. A velocity that is not to be used becomes NaN."""
    sample = controller.observer.samples[actuator]
    if isnan(controller.observer.axes[actuator].unaccounted):
        sample.velocity = nan
    if _is_outlier(controller, actuator, position, velocity):
        return False
    if not isnan(sample.velocity):
        _check_velocity(controller, actuator)
    return True


@inner
def _check_velocity(controller: Controller, actuator: int) -> None:
    """A driver that leaves the velocities at 0, or gives them the wrong sign, damps nothing."""
    observer = controller.observer
    sample, last, axis = (
        observer.samples[actuator],
        observer.accepted[actuator],
        observer.axes[actuator],
    )
    elapsed = (sample.time - last.time) / SECOND
    if 0 < elapsed <= 2 * controller.checker.settings.period:
        travel = sample.position - last.position - elapsed * (sample.velocity + last.velocity) / 2
        axis.unaccounted += travel - axis.unaccounted * min(elapsed / _MEMORY, 1.0)
    allowed = controller.tunings[actuator].max_position_jump + abs(sample.velocity) * _FILTER_LAG
    if abs(axis.unaccounted) > allowed:
        axis.unaccounted = sample.velocity = nan
        note(controller.reports[BAD_STATE], Problem.WRONG_VELOCITY, sample.time, actuator, 0.0, 0.0)


@inner
def _is_outlier(controller: Controller, actuator: int, position: float, velocity: float) -> bool:
    sample, bounds = (
        controller.observer.samples[actuator],
        controller.checker.model.bounds[actuator],
    )
    # Much may happen during a gap, but it takes a second sample to confirm that.
    interval = controller.checker.settings.period / SECOND
    if controller.observer.axes[actuator].outliers == 1:
        interval = abs(sample.time - controller.observer.accepted[actuator].time) / SECOND
    # A collision may take all of the velocity, and the whole effort may be reversed.
    acceleration = 2 * bounds.effort / controller.observer.axes[actuator].inertia
    speed = abs(velocity) + min(acceleration * interval, bounds.velocity)
    allowed = controller.tunings[actuator].max_position_jump
    allowed += speed * interval + abs(velocity) * _STAMP_JITTER
    problem, jump = Problem.POSITION_JUMP, sample.position - position
    if abs(jump) <= allowed:
        problem, jump = Problem.VELOCITY_JUMP, sample.velocity - velocity
        allowed = speed + bounds.velocity / 2
    if abs(jump) > allowed:
        note(controller.reports[BAD_STATE], problem, sample.time, actuator, jump, allowed)
        return True
    return False


@inner
def _reckon_from_accepted(observer: Observer, actuator: int) -> None:
    start = observer.accepted[actuator]
    time = start.time - observer.beliefs.delay
    _set(observer.reckoned[actuator], time, start.position, start.velocity, start.disturbance)


@inner
def _set(
    estimate: StateEstimate, time: int, position: float, velocity: float, disturbance: float
) -> None:
    estimate.time, estimate.disturbance = time, disturbance
    estimate.position, estimate.velocity = position, velocity
