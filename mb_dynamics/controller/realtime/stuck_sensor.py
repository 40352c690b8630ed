"""The stuck-sensor detector, which tells a frozen measurement from a robot that stands still."""

from math import inf, isnan

from mb_dynamics.controller.model import full_effort
from mb_dynamics.controller.state import Controller, SignalStatistics
from mb_dynamics.core.jit import inner
from mb_dynamics.trajectory.spline import POSITION, SECOND

# A smaller change is rounding.
_ROUNDING = 1e-12
# A signal is noisy if it reverses by more than a few counts in this fraction of recent samples.
_NOISE_COUNTS, _NOISE_FRACTION, _NOISE_WINDOW = 4.0, 0.3, 100
# A driver that is slower than the loop may repeat its values for this long.
_MAX_REPEAT_TIME = SECOND // 40
# Fractions of the limits: a velocity that may be a sensor's offset, and the friction that a
# description commonly omits.
_VELOCITY_OFFSET, UNMODELLED_FRICTION = 1e-4, 0.02


@inner
def update_statistics(signal: SignalStatistics, value: float, time: int, at_rest: bool) -> bool:
    """Estimate a signal's resolution and its noise at rest. Return whether the value changed."""
    step = value - signal.value
    if abs(step) <= _ROUNDING:
        return False
    if not isnan(step):
        signal.resolution = min(abs(step), signal.resolution or inf)
        if at_rest:
            is_large = min(abs(step), abs(signal.step)) > _NOISE_COUNTS * signal.resolution
            signal.noise += ((is_large and step * signal.step < 0) - signal.noise) / _NOISE_WINDOW
    signal.value, signal.step, signal.changed_at = value, step, time
    return True


@inner
def may_be_stuck(controller: Controller, actuator: int) -> bool:
    """Return whether the position is unchanged although the actuator should have moved."""
    return _exceeds_dead_band(controller, actuator) or _repeats_while_moving(controller, actuator)


@inner
def is_stuck(controller: Controller, actuator: int, hidden_travel: float) -> bool:
    """Return whether the sensor is stuck, given the predicted travel since it last changed."""
    tuning = controller.tunings[actuator]
    if constant_for(controller, actuator) > _MAX_REPEAT_TIME:
        return True
    # Detect this early: if the actuator is free, the growing feedback accelerates it.
    travel = abs(_reference_travel(controller, actuator))
    if abs(hidden_travel) > tuning.max_drift and travel * tuning.kp > tuning.stiction:
        return True
    return abs(hidden_travel) > tuning.max_position_jump and may_be_stuck(controller, actuator)


@inner
def constant_for(controller: Controller, actuator: int) -> int:
    """Return how long the position and a normally noisy signal have been constant, or 0."""
    observer = controller.observer
    position, velocity = observer.positions[actuator], observer.velocities[actuator]
    if position.noise > _NOISE_FRACTION:
        return observer.accepted[actuator].time - position.changed_at
    if velocity.noise > _NOISE_FRACTION:
        return observer.accepted[actuator].time - max(position.changed_at, velocity.changed_at)
    return 0


@inner
def _reference_travel(controller: Controller, actuator: int) -> float:
    """Return how far the reference has moved since the measured position last changed."""
    target: float = controller.output.reference[POSITION, actuator]
    return target - controller.observer.axes[actuator].reference_at_change


@inner
def _exceeds_dead_band(controller: Controller, actuator: int) -> bool:
    """Return whether the reference has left the dead band of friction and encoder resolution."""
    tuning, signal = controller.tunings[actuator], controller.observer.positions[actuator]
    friction = UNMODELLED_FRICTION * full_effort(controller.checker.model.bounds[actuator])
    band = max(tuning.stiction, friction) / tuning.kp if tuning.kp else tuning.max_position_jump
    band = min(max(band, 2 * signal.resolution), tuning.max_tracking_error / 2)
    return abs(_reference_travel(controller, actuator)) > band


@inner
def _repeats_while_moving(controller: Controller, actuator: int) -> bool:
    """Return whether the last sample repeats both the position and a nonzero velocity."""
    observer = controller.observer
    position, velocity = observer.positions[actuator], observer.velocities[actuator]
    is_repeated = max(position.changed_at, velocity.changed_at) < observer.samples[actuator].time
    offset = _VELOCITY_OFFSET * controller.checker.model.bounds[actuator].velocity
    return is_repeated and abs(velocity.value) > max(2 * (velocity.resolution or inf), offset)
