"""Runs a motion along the same path at another speed.

A *clock* is a spline of one column. At each real time it gives the motion's own time, in seconds
from the motion's first knot. It ramps to a new rate, and then keeps that.
"""

import numpy as np

from mb_dynamics.core.arrays import Floats, Integers
from mb_dynamics.trajectory.spline import (
    ACCELERATION,
    POSITION,
    SECOND,
    VELOCITY,
    Spline,
    spline_through,
    without_links,
)
from mb_dynamics.trajectory.waypoints import sampled

_INVERSION_STEPS = 1000


def ramp_end(point: Floats, velocity: Floats | float, duration: int) -> Floats:
    """Return the point at which a cubic ramp from this one reaches a constant velocity."""
    seconds, end = duration / SECOND, np.zeros_like(point)
    travel = (point[VELOCITY] + velocity) / 2 + point[ACCELERATION] * seconds / 12
    end[POSITION], end[VELOCITY] = point[POSITION] + travel * seconds, velocity
    return end


def new_clock(time: int, reading: Floats, rate: float, duration: int) -> Spline | None:
    """Return the clock that starts with this (3, 1) `reading`, or None if it would run backward."""
    knots = np.array([reading, ramp_end(reading, rate, duration)])
    clock = spline_through(np.array([time, time + duration]), knots, 0)
    return clock if _over_ramp(clock).knots[:, VELOCITY].min() >= 0 else None


def real_times(clock: Spline, readings: Floats) -> Integers:
    """Return when the clock shows these seconds."""
    ramp, (end, rate) = _over_ramp(clock), clock.knots[1, :ACCELERATION, 0]
    during = np.interp(readings, ramp.knots[:, POSITION, 0], ramp.times - clock.times[0])
    # Rounded like this, the intervals after the ramp do not depend on it.
    after = np.rint(readings / rate * SECOND) + round(np.ptp(clock.times) - end / rate * SECOND)
    return np.asarray(clock.times[0] + np.rint(np.where(readings < end, during, after)).astype(int))


def retimed(motion: Spline, clock: Spline, step: int) -> Spline:
    """Return the motion from the clock's start on. Its ramp has knots about every `step`."""
    origin, motion = motion.times[0], without_links(motion)
    ahead = motion.times > origin + round(clock.knots[0, POSITION, 0] * SECOND)
    own = real_times(clock, (motion.times[ahead] - origin) / SECOND)
    extra = np.append(np.arange(clock.times[0], clock.times[1] - step // 2, step), clock.times[1])
    bounded = np.concatenate([[extra[0] - step], own, [extra[-1] + step]])
    after = np.searchsorted(bounded, extra)
    is_apart = np.minimum(bounded[after] - extra, extra - bounded[after - 1]) > step // 2
    extra = extra[(is_apart & (extra < own.max(initial=0))) | (extra == extra[0])]

    times = np.concatenate([extra, own])
    reading, rate, rate_change = sampled(clock, times).knots.swapaxes(0, 1)
    between = sampled(motion, origin + np.rint(reading[: len(extra), 0] * SECOND).astype(np.int64))
    x, v, a = np.concatenate([between.knots, motion.knots[ahead]]).swapaxes(0, 1)
    # The times are rounded. Between close knots, that would show in the acceleration.
    lag = reading - (np.append(between.times, motion.times[ahead])[:, None] - origin) / SECOND
    x, v = x + lag * v, v + lag * a
    knots = np.stack([x, v * rate, a * rate**2 + v * rate_change], axis=1)
    if len(own):
        knots[-1] = motion.knots[-1]
    order = np.argsort(times, kind="stable")
    return spline_through(
        times[order], knots[order], np.append(between.spaces, motion.spaces[ahead])[order]
    )


def _over_ramp(clock: Spline) -> Spline:
    return sampled(
        clock,
        clock.times[0] + np.ptp(clock.times) * np.arange(_INVERSION_STEPS + 1) // _INVERSION_STEPS,
    )
