"""The delay margin of the feedback loop, and the estimation of a delay that no stamp shows."""

from math import atan2, inf, sqrt

from mb_dynamics.controller.realtime.history import LENGTH, oldest
from mb_dynamics.controller.settings import Tuning
from mb_dynamics.controller.state import History
from mb_dynamics.core.arrays import Floats
from mb_dynamics.core.jit import inner
from mb_dynamics.trajectory.spline import SECOND

Moments = tuple[float, float, float, float, float]

# A mechanism's lightest mode has less inertia than one actuator's, and so a smaller delay margin.
_SAFE_FRACTION = 0.6
# The number of steps in the window and in the search, and the number of steps in the safe delay.
_STEPS, _STEPS_TO_SAFE = 80, 6
_TIME_SQUARES = _STEPS * (_STEPS**2 - 1) / 12
# The model's inertia may be off by these factors.
_MIN_GAIN, _MAX_GAIN = 0.6, 1.6
# A disturbance above this fraction of max_feedback could make a contact look like a delay.
_MAX_DISTURBANCE = 0.1
# A fit is clearly better than another if its squared residual is smaller by this factor.
_BETTER_FIT = 0.2
# Fits with a residual below this fraction of the squared velocity error are equally good.
_RESIDUAL_FLOOR = 1e-3


@inner
def safe_delay(tuning: Tuning, inertia: float) -> float:
    """Return a fraction of the delay margin of the loop (kp + kd s) / (inertia s²), in seconds.

    The delay margin is the phase margin, atan(kd ω / kp), over the crossover frequency ω.
    """
    stiffness, damping = tuning.kp / inertia, tuning.kd / inertia
    crossover = sqrt((damping**2 + sqrt(damping**4 + 4 * stiffness**2)) / 2)
    return _SAFE_FRACTION * atan2(damping * crossover, stiffness) / crossover if damping else inf


@inner
def max_sample_age(tuning: Tuning, inertia: float) -> float:
    """Return the oldest usable age of a sample. Beyond it, prediction amplifies model errors."""
    return 2 * safe_delay(tuning, inertia)


@inner
def unsafe_delay(history: History, actuator: int, tuning: Tuning, inertia: float) -> int:
    """Return the unsafe delay that fits the recent velocities, in nanoseconds, or else 0."""
    safe = safe_delay(tuning, inertia)
    newest, first = history.header.count - 1, oldest(history)
    if newest - first < _STEPS_TO_SAFE or safe == inf:
        return 0
    period = (history.times[newest % LENGTH] - history.times[first % LENGTH]) / (newest - first)
    stride = max(int(safe * SECOND / _STEPS_TO_SAFE / period), 1)
    max_slope = _MAX_DISTURBANCE * tuning.max_feedback / inertia * stride * period / SECOND
    # Working feedback keeps the error small, and then a delay has little to explain.
    xx, xy, yy, _, _ = _moments(history.reference_velocities, history, actuator, stride, 0)
    error = max(yy - 2 * xy + xx, 0.0)
    best, best_residual, safe_residual = 0, inf, error
    for shift in range(_STEPS):
        moments = _moments(history.commanded_velocities, history, actuator, stride, shift)
        if shift * stride * period <= safe * SECOND:
            # An unknown load is the likelier cause, so allow one of any size.
            safe_residual = min(safe_residual, _residual(moments, 0.0, inf))
        residual = max(_residual(moments, _MIN_GAIN, max_slope), _RESIDUAL_FLOOR * error)
        # In an oscillation, a delay that is longer by a whole period also fits.
        if residual < best_residual * (1.0 if shift == best + 1 else _BETTER_FIT):
            best, best_residual = shift, residual
    return int(best * stride * period) if 0 < best_residual < _BETTER_FIT * safe_residual else 0


@inner
def _residual(moments: Moments, min_gain: float, max_slope: float) -> float:
    """Return the squared residual of v(t) = gain · commanded(t − delay) + a + b t.

    The fit is by least squares, with a bounded gain and |b| ≤ `max_slope`.
    """
    xx, xy, yy, x_slope, y_slope = moments
    gain = min(max(xy / xx, min_gain), _MAX_GAIN) if xx > 0 else 1.0
    excess = max(abs(y_slope - gain * x_slope) - max_slope, 0.0)
    return yy - 2 * gain * xy + gain**2 * xx + excess**2 * _TIME_SQUARES


@inner
def _moments(
    velocities: Floats, history: History, actuator: int, stride: int, shift: int
) -> Moments:
    """Return Σx², Σxy and Σy² over the window after linear detrending, and the slopes of x and y.

    x is `velocities` delayed by `shift` steps, and y is the measured velocity.
    """
    newest, first = history.header.count - 1, oldest(history)
    origin = velocities[newest % LENGTH, actuator]
    x = y = xt = yt = xx = xy = yy = 0.0
    for step in range(_STEPS):
        row, t = newest - step * stride, step - (_STEPS - 1) / 2
        measured = history.measured_velocities[max(row, first) % LENGTH, actuator]
        delayed = velocities[max(row - shift * stride, first) % LENGTH, actuator] - origin
        x, xt, xx = x + delayed, xt + delayed * t, xx + delayed**2
        y, yt, yy = y + measured, yt + measured * t, yy + measured**2
        xy += delayed * measured
    xx -= x * x / _STEPS + xt * xt / _TIME_SQUARES
    xy -= x * y / _STEPS + xt * yt / _TIME_SQUARES
    yy -= y * y / _STEPS + yt * yt / _TIME_SQUARES
    return xx, xy, yy, xt / _TIME_SQUARES, yt / _TIME_SQUARES
