"""The low-pass filter of a recording: overlapping time windows, and the weight of each in a fit."""

from collections.abc import Iterator
from contextlib import suppress
from copy import copy
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mb_dynamics.core.arrays import Floats
from mb_dynamics.identification.recording import ActuatorLog
from mb_dynamics.identification.smoothing import SmoothMotion, distance_to, even_knots
from mb_dynamics.solver.robot import Robot

#: Windows overlap, so this many rows carry the information of one independent row.
OVERLAP = 2.09
#: An event whose time is known to within a row affects at most this many rows on each side.
REACH = 3

# The half-power frequency of a cubic B-spline window, times the spacing of its knots.
_CUTOFF_TIMES_SPACING = 0.228

# Hz. Above the second, a real robot is no longer rigid. Below the first, events are blurred.
_USUAL_CUTOFFS = 4.0, 12.0
_STEP = 2**0.5  # between the cutoffs that are tried
# The efforts are nonlinear in the motion, so its spline must pass more than the filter does.
_KNOTS_PER_WINDOW = 2.0
# An actuator may stick below these fractions of its own peak speed and of the fastest actuator's.
_SLOW, _SLOW_AMONG_ALL = 0.02, 0.002
# A window is dropped if this fraction of it is at rest, and has half weight if this much is slow.
_RESTING, _STICKING = 0.02, 0.02
# The rows are cut into segments, and every fourth is held out for cross-validation.
SEGMENTS, FOLDS = 12, 4
FEWEST_ROWS = 2 * SEGMENTS


class TooLittleMotionError(ValueError):
    """Too few windows of a recording are filled with motion."""


class FilterWindows:
    """Each window gives one row of equations. Without a `cutoff`, it follows the positions' spline.

    `scale` is the size of a typical position of each actuator.
    """

    def __init__(
        self, robot: Robot, recording: ActuatorLog, scale: Floats, cutoff: float | None
    ) -> None:
        self.recording, is_angle = (
            recording,
            robot.system.tree.slides[robot.mechanism.actuated] == 0,
        )
        self._robot, self._scale, self._events = robot, scale, np.zeros(0)
        # Closer knots only add noise, which no filter takes out of sgn(q̇) and |τ_L| again.
        knot_spacing = _CUTOFF_TIMES_SPACING / (cutoff or _USUAL_CUTOFFS[1]) / _KNOTS_PER_WINDOW
        self.motion = motion = SmoothMotion(recording, is_angle, knot_spacing)
        highest = _CUTOFF_TIMES_SPACING / (2 * motion.period)
        usual = float(np.clip(_CUTOFF_TIMES_SPACING / motion.knot_spacing, *_USUAL_CUTOFFS))
        self.cutoff = cutoff or min(usual, highest / 1.5)
        if self.cutoff > highest:
            raise ValueError(
                f"the cutoff is {cutoff:g} Hz, but {recording.label} allows {highest:.3g} at most"
            )
        self.spacing = _CUTOFF_TIMES_SPACING / self.cutoff
        windows = self._filter()

        # Static friction balances any small effort, so a joint or motor at rest gives no equation.
        gearing = np.unique(np.vstack([np.eye(len(scale)), robot.gearboxes.gearing]), axis=0)
        slow = self._slow(gearing, scale)
        slow, rests = (each @ (gearing != 0) for each in (slow, self._rests(slow)))
        usable = windows @ rests.astype(float) < _RESTING
        rows = np.flatnonzero(usable.any(axis=1))
        if len(rows) < FEWEST_ROWS:
            raise TooLittleMotionError(
                f"{recording.label} holds {len(rows) * self.spacing:.2g} s of usable motion, which "
                "is too little to fit; record the motion of `mb-dynamics excite`"
            )
        self.filter = windows[rows]  # sparse, (rows, samples)
        self.times: Floats = self.filter @ recording.times  # the centre of each window
        self.is_held_out = fold_of(len(rows)) == 2
        # A joint also sticks briefly whenever it reverses.
        sticking = self.filter @ slow.astype(float) / _STICKING
        self.weights: Floats = usable[rows] / (1 + sticking**2)  # (rows, actuators)
        #: The variance of each actuator's rows that is due to white noise.
        self.noise: Floats = np.mean(np.diff(recording.efforts, 2, axis=0) ** 2, axis=0) / 6
        self.noise *= self.filter.power(2).sum() / len(rows)

    def of(self, recording: ActuatorLog, cutoff: float) -> "FilterWindows":
        """Return the windows of the same robot and events, for another recording or cutoff."""
        return FilterWindows(self._robot, recording, self._scale, cutoff).avoiding(self._events)

    def avoiding(self, events: Floats) -> "FilterWindows":
        """Return a copy without weight on the windows that may reach one of these times."""
        others = copy(self)
        is_clear = distance_to(events, self.times) > REACH * self.spacing
        others.weights, others._events = self.weights * is_clear[:, None], events
        return others

    def _filter(self) -> Any:
        """Return the filter as a sparse (rows, samples) matrix, without half-empty windows."""
        from scipy import sparse  # slow to import
        from scipy.interpolate import BSpline

        times = self.motion.times
        basis = BSpline.design_matrix(times, even_knots(times[-1], self.spacing, 3), 3)
        windows = sparse.csr_matrix(basis.T @ sparse.diags(self.motion.weights))
        windows.eliminate_zeros()
        totals = windows @ np.ones(len(times))
        full = totals > 0.5 * np.percentile(totals[totals > 0], 75) if totals.any() else totals > 0
        return sparse.csr_matrix(sparse.diags(1 / totals[full]) @ windows[full])

    def _slow(self, gearing: Floats, scale: Floats) -> NDArray[np.bool_]:
        """Return where each row of `gearing` turns slowly enough to stick, as (samples, rows)."""
        motion, is_reliable = self.motion, self.motion.weights[:, None] > 0
        speeds = np.abs(motion.at(motion.times, 1) @ gearing.T) * is_reliable
        peaks, scale, noise = speeds.max(axis=0), np.abs(gearing) @ scale, motion.velocity_noise
        slow = np.maximum(_SLOW * peaks, max(_SLOW_AMONG_ALL * (peaks / scale).max(), 1e-6) * scale)
        return np.asarray(is_reliable & (speeds < np.maximum(slow, 5 * np.abs(gearing) @ noise)))

    def _rests(self, slow: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """Return where each column stays slow for longer than a quick reversal takes."""
        times, rests = self.motion.times, np.zeros_like(slow)
        for own, is_slow in zip(rests.T, slow.T, strict=True):
            middles = times[distance_to(times[~is_slow], times) > self.spacing]
            own[:] = is_slow & (distance_to(middles, times) <= self.spacing)
        return rests


def first_windows(
    robot: Robot, recording: ActuatorLog, scale: Floats, cutoff: float | None
) -> FilterWindows:
    """Without a `cutoff`, lower the usual one if the positions' noise hides the motion."""
    try:
        return FilterWindows(robot, recording, scale, cutoff)
    except TooLittleMotionError:
        highest = _CUTOFF_TIMES_SPACING * len(recording.times) / np.ptp(recording.times) / 3
        for lower in () if cutoff else falling_cutoffs(recording, min(_USUAL_CUTOFFS[0], highest)):
            with suppress(TooLittleMotionError):
                return FilterWindows(robot, recording, scale, lower)
        raise


def falling_cutoffs(recording: ActuatorLog, cutoff: float) -> Iterator[float]:
    """Yield this cutoff and ever lower ones, for as long as the samples could fill enough rows."""
    steps = np.diff(recording.times)
    duration = np.minimum(steps, 3 * np.percentile(steps, 90)).sum() if len(steps) else 0.0
    while duration * cutoff / _CUTOFF_TIMES_SPACING >= FEWEST_ROWS:
        yield cutoff
        cutoff /= _STEP


def fold_of(count: int) -> NDArray[np.int64]:
    """Return the fold of cross-validation for each of so many rows."""
    return np.arange(count) * SEGMENTS // count % FOLDS
