"""The delay that the gains can bear, and finding one that no stamp shows."""

from math import atan2, inf, sqrt

from mb_dynamics.controller.realtime.history import LENGTH, oldest
from mb_dynamics.controller.settings import Tuning
from mb_dynamics.controller.state import History
from mb_dynamics.core.arrays import Floats
from mb_dynamics.core.jit import inner
from mb_dynamics.trajectory.spline import SECOND

Moments = tuple[float, float, float, float, float]

# The lightest mode of a mechanism has less inertia than an actuator alone, and less margin.
_SAFE_SHARE = 0.6
# The window and the delays that are tried have so many steps, of a sixth of the safe delay.
_STEPS, _STEPS_TO_SAFE = 80, 6
_TIME_SQUARES = _STEPS * (_STEPS**2 - 1) / 12
# The model's inertia may be off by these factors.
_LEAST_GAIN, _MOST_GAIN = 0.6, 1.6
# With more than this share of max_feedback from outside, a contact could pass for a delay.
_MOST_DISTURBANCE = 0.1
# One fit is clearly better than another if it leaves this share of the squared residual.
_CLEARLY = 0.2
# Fits that leave less than this share of the velocity error are equally good.
_EXACT = 1e-3


@inner
def safe_delay(tuning: Tuning, inertia: float) -> float:
    """A share of the delay margin, in seconds, of the loop (kp + kd s) / (inertia s²)."""
    stiffness, damping = tuning.kp / inertia, tuning.kd / inertia
    crossover = sqrt((damping**2 + sqrt(damping**4 + 4 * stiffness**2)) / 2)
    return _SAFE_SHARE * atan2(damping * crossover, stiffness) / crossover if damping else inf


@inner
def longest_age(tuning: Tuning, inertia: float) -> float:
    """Prediction makes up for a known age, but amplifies the model's errors beyond this."""
    return 2 * safe_delay(tuning, inertia)


@inner
def unsafe_delay(history: History, actuator: int, tuning: Tuning, inertia: float) -> int:
    """The delay over the safe one that explains the recent velocities, or 0 if none does."""
    safe = safe_delay(tuning, inertia)
    newest, first = history.header.count - 1, oldest(history)
    if newest - first < _STEPS_TO_SAFE or safe == inf:
        return 0
    period = (history.times[newest % LENGTH] - history.times[first % LENGTH]) / (newest - first)
    stride = max(int(safe * SECOND / _STEPS_TO_SAFE / period), 1)
    steepest = _MOST_DISTURBANCE * tuning.max_feedback / inertia * stride * period / SECOND
    # Feedback that works keeps the error small, and then there is little for a delay to explain.
    xx, xy, yy, _, _ = _moments(history.reference_velocities, history, actuator, stride, 0)
    error = max(yy - 2 * xy + xx, 0.0)
    best, least, least_if_safe = 0, inf, error
    for shift in range(_STEPS):
        moments = _moments(history.commanded_velocities, history, actuator, stride, shift)
        if shift * stride * period <= safe * SECOND:
            # An unknown load is the likelier cause, so it may be of any size.
            least_if_safe = min(least_if_safe, _residual(moments, 0.0, inf))
        residual = max(_residual(moments, _LEAST_GAIN, steepest), _EXACT * error)
        # In an oscillation, a delay that is longer by a whole period fits too.
        if residual < least * (1.0 if shift == best + 1 else _CLEARLY):
            best, least = shift, residual
    return int(best * stride * period) if 0 < least < _CLEARLY * least_if_safe else 0


@inner
def _residual(moments: Moments, least_gain: float, steepest: float) -> float:
    """Of the fit v(t) = gain · commanded(t − delay) + a + b t, with |b| at most `steepest`."""
    xx, xy, yy, x_slope, y_slope = moments
    gain = min(max(xy / xx, least_gain), _MOST_GAIN) if xx > 0 else 1.0
    excess = max(abs(y_slope - gain * x_slope) - steepest, 0.0)
    return yy - 2 * gain * xy + gain**2 * xx + excess**2 * _TIME_SQUARES


@inner
def _moments(
    velocities: Floats, history: History, actuator: int, stride: int, shift: int
) -> Moments:
    """Of x, these velocities `shift` steps earlier, and y, the measured ones, over the window.

    Σx², Σxy and Σy² about their straight lines, and then the slopes of those.
    """
    newest, first = history.header.count - 1, oldest(history)
    origin = velocities[newest % LENGTH, actuator]
    x = y = xt = yt = xx = xy = yy = 0.0
    for step in range(_STEPS):
        row, t = newest - step * stride, step - (_STEPS - 1) / 2
        measured = history.measured_velocities[max(row, first) % LENGTH, actuator]
        given = velocities[max(row - shift * stride, first) % LENGTH, actuator] - origin
        x, xt, xx = x + given, xt + given * t, xx + given**2
        y, yt, yy = y + measured, yt + measured * t, yy + measured**2
        xy += given * measured
    xx -= x * x / _STEPS + xt * xt / _TIME_SQUARES
    xy -= x * y / _STEPS + xt * yt / _TIME_SQUARES
    yy -= y * y / _STEPS + yt * yt / _TIME_SQUARES
    return xx, xy, yy, xt / _TIME_SQUARES, yt / _TIME_SQUARES
