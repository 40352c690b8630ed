"""Finds a delay in the loop that no stamp shows, by how the robot has answered the commands."""

from math import atan2, inf, sqrt

from mb_dynamics.control.motion import SECOND
from mb_dynamics.controller.history import LENGTH, oldest
from mb_dynamics.controller.settings import Tuning
from mb_dynamics.controller.state import History
from mb_dynamics.inner import inner

# The lightest mode of a mechanism has less inertia than an actuator alone, and less margin.
_SAFE_SHARE = 0.6
# The window and the delays that are tried have so many steps, of a sixth of the safe delay.
_STEPS, _STEPS_TO_SAFE = 80, 6
# The model's inertia may be off by these factors.
_LEAST_GAIN, _MOST_GAIN = 0.6, 1.6
# One fit is clearly better than another if it leaves this share of the squared residual.
_CLEARLY = 0.2


@inner
def safe_delay(tuning: Tuning, inertia: float) -> float:
    """A share of the delay margin, in seconds, of the loop (kp + kd s) / (inertia s²)."""
    stiffness, damping = tuning.kp / inertia, tuning.kd / inertia
    crossover = sqrt((damping**2 + sqrt(damping**4 + 4 * stiffness**2)) / 2)
    return _SAFE_SHARE * atan2(damping * crossover, stiffness) / crossover if damping else inf


@inner
def unsafe_delay(history: History, actuator: int, safe: float) -> int:
    """The delay over `safe` seconds that explains the recent velocities, or 0 if none does."""
    newest, first = history.header.count - 1, oldest(history)
    if newest - first < _STEPS_TO_SAFE or safe == inf:
        return 0
    period = (history.times[newest % LENGTH] - history.times[first % LENGTH]) / (newest - first)
    stride = max(int(safe * SECOND / _STEPS_TO_SAFE / period), 1)
    best, least, least_if_safe = 0, inf, inf
    for shift in range(_STEPS):
        residual = _residual(history, actuator, stride, shift)
        if shift * stride * period <= safe * SECOND:
            least_if_safe = min(least_if_safe, residual)
        # In an oscillation, a delay that is longer by a whole period fits too.
        if residual < least * (1.0 if shift == best + 1 else _CLEARLY):
            best, least = shift, residual
    return int(best * stride * period) if least < _CLEARLY * min(least_if_safe, 1.0) else 0


@inner
def _residual(history: History, actuator: int, stride: int, shift: int) -> float:
    """Fit v(t) = gain · commanded(t − delay) + a + b t. Return the share of v's variance left.

    The trend stands for a constant disturbance, and does not count in the variance.
    """
    newest, first = history.header.count - 1, oldest(history)
    origin = history.commanded_velocities[newest % LENGTH, actuator]
    x = y = xt = yt = xx = xy = yy = tt = 0.0
    for step in range(_STEPS):
        row, t = newest - step * stride, step - (_STEPS - 1) / 2
        measured = history.measured_velocities[max(row, first) % LENGTH, actuator]
        earlier = max(row - shift * stride, first) % LENGTH
        commanded = history.commanded_velocities[earlier, actuator] - origin
        x, xt, xx = x + commanded, xt + commanded * t, xx + commanded**2
        y, yt, yy = y + measured, yt + measured * t, yy + measured**2
        xy, tt = xy + commanded * measured, tt + t**2
    xx -= x * x / _STEPS + xt * xt / tt
    xy -= x * y / _STEPS + xt * yt / tt
    yy -= y * y / _STEPS + yt * yt / tt
    if not (xx > 0 and yy > 0):
        return 1.0
    gain = min(max(xy / xx, _LEAST_GAIN), _MOST_GAIN)
    return (yy - 2 * gain * xy + gain**2 * xx) / yy
