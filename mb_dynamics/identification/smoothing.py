"""Velocities and accelerations from recorded positions.

A quintic spline is fitted to them at their own stamps, so uneven steps and short dropouts need no
care. Its knots are as far apart as they can be before it misses the positions by more than their
noise, which is also when it has the least noise of its own.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from mb_dynamics.core.arrays import Floats
from mb_dynamics.identification.recording import ActuatorLog

_DEGREE = 5
_SAMPLES_PER_KNOT = (3, 5, 8, 13, 20, 32, 50)
# Of the variance of the noise.
_TOLERATED_MISFIT = 1.15
# These only decide what happens where there are no samples.
_JERK_PENALTY, _SIZE_PENALTY = 1e-4, 1e-11
# A step that is so many times faster than nearly all others is a glitch, not a motion.
_GLITCH = 10.0


class SmoothMotion:
    """Its own `times` have long gaps shortened, and one inserted wherever the positions jump."""

    def __init__(self, recording: ActuatorLog, is_angle: NDArray[np.bool_]) -> None:
        steps = np.diff(recording.times)
        self.period = float(steps[steps <= 3 * np.percentile(steps, 90)].mean())
        positions = _unwrapped(recording.positions, is_angle, steps < 5 * self.period)
        changes = np.abs(np.diff(positions, axis=0))
        apart = (_DEGREE + 3) * _SAMPLES_PER_KNOT[-1] * self.period
        jumps = _glitches(changes / np.maximum(steps, self.period)[:, None])
        steps = np.where(jumps, apart, np.minimum(steps, apart))
        self.times: Floats = np.concatenate([[0.0], np.cumsum(steps)])

        # Slow motion dwells on each step of an encoder, which a fine spline would follow.
        resolution = np.array([own[own > 0].min() if own.any() else 0.0 for own in changes.T])
        fits = {count: self._fit(positions, count) for count in _SAMPLES_PER_KNOT}
        variance = np.maximum(np.min([misfit for _, misfit in fits.values()], axis=0), 1e-24)
        variance = np.maximum(variance, resolution**2 / 12)
        excess = {n: (misfit / variance).max() for n, (_, misfit) in fits.items()}
        count = max(n for n in fits if excess[n] <= max(_TOLERATED_MISFIT, min(excess.values())))
        self._spline = fits[count][0]
        self.knot_spacing = count * self.period
        #: Of each actuator's velocity, as a standard deviation.
        self.velocity_noise: Floats = np.sqrt(variance * np.pi**2 / 3 / count) / self.knot_spacing

        spans = np.minimum(steps, 2 * self.period)
        #: The time that each sample stands for; 0 near the ends and gaps, where rates are unsure.
        self.weights: Floats = (np.append(spans, 0.0) + np.append(0.0, spans)) / 2
        gaps = np.flatnonzero(steps > 1.5 * self.knot_spacing)
        edges = self.times[np.sort([0, *gaps, *(gaps + 1), len(steps)])]
        self.weights[distance_to(edges, self.times) < 2 * self.knot_spacing] = 0.0

    def at(self, times: Floats, order: int) -> Floats:
        """Positions, velocities or accelerations."""
        return np.asarray(self._spline(times, order))

    def _fit(self, positions: Floats, samples_per_knot: int) -> tuple[Any, Floats]:
        """The spline, and the variance by which it would miss a further sample."""
        from scipy import sparse  # slow to import
        from scipy.interpolate import BSpline
        from scipy.linalg import solveh_banded

        knots = even_knots(self.times[-1], samples_per_knot * self.period, _DEGREE)
        basis = BSpline.design_matrix(self.times, knots, _DEGREE)
        count, middle = basis.shape[1], positions.mean(axis=0)
        jerk = sparse.diags([-1.0, 3.0, -3.0, 1.0], range(4), (count - 3, count))
        normal = basis.T @ basis + _JERK_PENALTY * (jerk.T @ jerk)
        bands = np.array([np.pad(normal.diagonal(k), (0, k)) for k in range(_DEGREE + 1)])
        bands[0] += _SIZE_PENALTY
        coefficients = solveh_banded(bands, basis.T @ (positions - middle), lower=True) + middle
        misfit = np.mean((basis @ coefficients - positions) ** 2, axis=0)
        return BSpline(knots, coefficients, _DEGREE), misfit / (1 - 1 / samples_per_knot)


def even_knots(end: float, spacing: float, degree: int) -> Floats:
    """For a spline that covers the time from 0 to `end`."""
    return spacing * np.arange(-degree, int(end / spacing) + degree + 2, dtype=np.float64)


def distance_to(marks: Floats, times: Floats) -> Floats:
    """From each time to the nearest of the sorted marks."""
    marks = np.concatenate([[-np.inf], marks, [np.inf]])
    after = np.searchsorted(marks, times)
    return np.asarray(np.minimum(marks[after] - times, times - marks[after - 1]))


def _unwrapped(positions: Floats, is_angle: NDArray[np.bool_], close: NDArray[np.bool_]) -> Floats:
    """Whole turns between samples that are close in time are taken out."""
    turns = np.diff(positions, axis=0) / (2 * np.pi)
    wraps = np.round(turns) * (np.abs(turns - np.round(turns)) < 0.05) * is_angle * close[:, None]
    return np.asarray(positions - 2 * np.pi * np.pad(np.cumsum(wraps, axis=0), ((1, 0), (0, 0))))


def _glitches(speeds: Floats) -> NDArray[np.bool_]:
    usual = [np.percentile(own[own > 0], 99) if own.any() else 0.0 for own in speeds.T]
    return np.asarray((speeds > _GLITCH * np.array(usual)).any(axis=1))
