"""Tells a measurement that has frozen from a robot that stands still."""

from math import inf, isnan

from mb_dynamics.controller.state import Controller, Signal
from mb_dynamics.core.jit import inner
from mb_dynamics.trajectory.spline import POSITION, SECOND, VELOCITY

# A value that changes by less than this is rounding.
_UNCHANGED = 1e-12

_STILL = 1e-9
# Noise is a reversal by more than a few counts, in at least this share of the last samples.
_COUNTS, _NOISY, _SAMPLES = 4.0, 0.3, 100
# A driver may repeat itself this long, if it is slower than the loop.
_LONGEST_REPEAT = SECOND // 40
# Shares of the limits: a velocity that may be a sensor's offset, and the friction that a
# description commonly leaves out.
_OFFSET, _COMMON_FRICTION = 1e-4, 0.02


@inner
def watch(signal: Signal, value: float, time: int, at_rest: bool) -> bool:
    """Learn a signal's resolution, and whether it is noisy at rest. Return whether it changed."""
    step = value - signal.value
    if abs(step) <= _UNCHANGED:
        return False
    if not isnan(step):
        signal.resolution = min(abs(step), signal.resolution or inf)
        if at_rest:
            is_large = min(abs(step), abs(signal.step)) > _COUNTS * signal.resolution
            signal.noise += ((is_large and step * signal.step < 0) - signal.noise) / _SAMPLES
    signal.value, signal.step, signal.changed = value, step, time
    return True


@inner
def should_be_still(controller: Controller, actuator: int) -> bool:
    return bool(abs(controller.output.reference[VELOCITY, actuator]) < _STILL)


@inner
def is_suspect(controller: Controller, actuator: int) -> bool:
    """Whether the last sample repeated the position, though the robot should have moved."""
    effort = _COMMON_FRICTION * controller.checker.model.bounds[actuator].effort
    return _has_outrun(controller, actuator, effort) or _contradicts_itself(controller, actuator)


@inner
def is_frozen(controller: Controller, actuator: int, unseen: float) -> bool:
    """`unseen` is how far the model has the actuator go since its position last changed."""
    tuning = controller.tunings[actuator]
    if _silence(controller, actuator) > _LONGEST_REPEAT:
        return True
    # Feedback that builds up slowly against friction would throw a robot that is free.
    travel = abs(_travel(controller, actuator))
    if abs(unseen) > tuning.max_drift and travel * tuning.kp > tuning.stiction:
        return True
    return abs(unseen) > tuning.max_position_jump and is_suspect(controller, actuator)


@inner
def has_fallen_silent(controller: Controller, actuator: int) -> bool:
    return _silence(controller, actuator) > 0


@inner
def _silence(controller: Controller, actuator: int) -> int:
    """For how long the position, and a signal that is noisy, have stayed the same."""
    observer = controller.observer
    position, velocity = observer.positions[actuator], observer.velocities[actuator]
    if position.noise > _NOISY:
        return observer.accepted[actuator].time - position.changed
    if velocity.noise > _NOISY:
        return observer.accepted[actuator].time - max(position.changed, velocity.changed)
    return 0


@inner
def _travel(controller: Controller, actuator: int) -> float:
    wanted: float = controller.output.reference[POSITION, actuator]
    return wanted - controller.observer.axes[actuator].reference_at_change


@inner
def _has_outrun(controller: Controller, actuator: int, friction: float) -> bool:
    """Friction holds the robot until feedback overcomes it, and an encoder shows whole counts."""
    tuning, counts = controller.tunings[actuator], controller.observer.positions[actuator]
    band = max(tuning.stiction, friction) / tuning.kp if tuning.kp else tuning.max_position_jump
    band = min(max(band, 2 * counts.resolution), tuning.max_tracking_error / 2)
    return abs(_travel(controller, actuator)) > band


@inner
def _contradicts_itself(controller: Controller, actuator: int) -> bool:
    """The same position again, with the same velocity, which is not zero."""
    observer = controller.observer
    position, velocity = observer.positions[actuator], observer.velocities[actuator]
    is_repeated = max(position.changed, velocity.changed) < observer.samples[actuator].time
    offset = _OFFSET * controller.checker.model.bounds[actuator].velocity
    return is_repeated and abs(velocity.value) > max(2 * (velocity.resolution or inf), offset)
