"""Estimates velocities and accelerations from recorded positions.

A quintic spline is fitted at the samples' own stamps, which handles uneven steps and short
dropouts. It takes the widest knot spacing whose residual stays within the noise.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from mb_dynamics.core.arrays import Floats
from mb_dynamics.identification.recording import ActuatorLog

_DEGREE = 5
_SAMPLES_PER_KNOT: tuple[float, ...] = (3, 5, 8, 13, 20, 32, 50)
_TOLERATED_RESIDUAL = 1.15  # relative to the variance of the noise
_JERK_PENALTY, _SIZE_PENALTY = 1e-4, 1e-11  # these matter only where there are no samples
_GLITCH = 10.0  # a step this many times faster than nearly all others is not real motion


class SmoothMotion:
    """In its `times`, long gaps are shortened, and a gap is inserted where the positions jump.

    The knots are at least `least_spacing` apart, for noise that only a fit of the efforts reveals.
    """

    def __init__(
        self, recording: ActuatorLog, is_angle: NDArray[np.bool_], least_spacing: float
    ) -> None:
        steps = np.diff(recording.times)
        self.period = float(steps[steps <= 3 * np.percentile(steps, 90)].mean())
        positions = _unwrapped(recording.positions, is_angle, steps < 5 * self.period)
        self.positions = positions  # as recorded, but unwrapped
        changes = np.abs(np.diff(positions, axis=0))
        apart = (_DEGREE + 3) * max(_SAMPLES_PER_KNOT[-1] * self.period, least_spacing)
        jumps = _glitches(changes / np.maximum(steps, self.period)[:, None])
        steps = np.where(jumps, apart, np.minimum(steps, apart))
        self.times: Floats = np.concatenate([[0.0], np.cumsum(steps)])

        # A fine spline would follow an encoder's steps, so count quantization as noise.
        resolution = np.array([own[own > 0].min() if own.any() else 0.0 for own in changes.T])
        fits = {count: self._fit(positions, count) for count in _SAMPLES_PER_KNOT}
        variance = np.maximum(np.min([residual for _, residual in fits.values()], axis=0), 1e-24)
        variance = np.maximum(variance, resolution**2 / 12)
        excess = {n: (residual / variance).max() for n, (_, residual) in fits.items()}
        count: float = max(
            n for n in fits if excess[n] <= max(_TOLERATED_RESIDUAL, min(excess.values()))
        )
        count = max(count, least_spacing / self.period)
        self._spline, _ = fits.get(count) or self._fit(positions, count)
        self.knot_spacing = count * self.period
        #: The standard deviation of each actuator's velocity.
        self.velocity_noise: Floats = np.sqrt(variance * np.pi**2 / 3 / count) / self.knot_spacing

        spans = np.minimum(steps, 2 * self.period)
        #: The duration that each sample covers; 0 near ends and gaps, where rates are unreliable.
        self.weights: Floats = (np.append(spans, 0.0) + np.append(0.0, spans)) / 2
        gaps = np.flatnonzero(steps > 1.5 * self.knot_spacing)
        edges = self.times[np.sort([0, *gaps, *(gaps + 1), len(steps)])]
        self.weights[distance_to(edges, self.times) < 2 * self.knot_spacing] = 0.0

    def at(self, times: Floats, order: int) -> Floats:
        """Return the positions' derivative of this order."""
        return np.asarray(self._spline(times, order))

    def _fit(self, positions: Floats, samples_per_knot: float) -> tuple[Any, Floats]:
        """Return the spline, and the residual variance corrected for its degrees of freedom."""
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
        residual = np.mean((basis @ coefficients - positions) ** 2, axis=0)
        return BSpline(knots, coefficients, _DEGREE), residual / (1 - 1 / samples_per_knot)


def even_knots(end: float, spacing: float, degree: int) -> Floats:
    """Return uniform knots for a spline from time 0 to `end`."""
    return spacing * np.arange(-degree, int(end / spacing) + degree + 2, dtype=np.float64)


def distance_to(marks: Floats, times: Floats) -> Floats:
    """Return the distance from each time to the nearest of the sorted marks."""
    marks = np.concatenate([[-np.inf], marks, [np.inf]])
    after = np.searchsorted(marks, times)
    return np.asarray(np.minimum(marks[after] - times, times - marks[after - 1]))


def _unwrapped(positions: Floats, is_angle: NDArray[np.bool_], close: NDArray[np.bool_]) -> Floats:
    """Remove jumps of whole turns between samples that are close in time."""
    turns = np.diff(positions, axis=0) / (2 * np.pi)
    wraps = np.round(turns) * (np.abs(turns - np.round(turns)) < 0.05) * is_angle * close[:, None]
    return np.asarray(positions - 2 * np.pi * np.pad(np.cumsum(wraps, axis=0), ((1, 0), (0, 0))))


def _glitches(speeds: Floats) -> NDArray[np.bool_]:
    usual = [np.percentile(own[own > 0], 99) if own.any() else 0.0 for own in speeds.T]
    return np.asarray((speeds > _GLITCH * np.array(usual)).any(axis=1))
