"""Turns a recording into the linear equations `Y(q, q̇, q̈) θ = τ`.

Each sample gives one equation per actuator. A row is a weighted mean of the equations in a time
window, so τ and Y pass through the same low-pass filter and no effort is interpolated. Rows are
built in blocks, and only their Gram matrices are kept.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mb_dynamics.core.arrays import Floats, Integers
from mb_dynamics.core.errors import UnreachableError
from mb_dynamics.identification.force_distribution import JointMotion, MotionSolver
from mb_dynamics.identification.recording import ActuatorLog
from mb_dynamics.identification.regressor import Regressor
from mb_dynamics.identification.smoothing import SmoothMotion, distance_to, even_knots

#: A row holds Y, then the description's gravity effort, the recorded effort τ, and dτ/dt.
GRAVITY, EFFORT, EFFORT_RATE = -3, -2, -1
#: Windows overlap, so this many rows carry the information of one independent row.
OVERLAP = 2.09

_CUTOFF_TIMES_SPACING = 0.228  # the half-power frequency of a cubic B-spline window
_HIGHEST_CUTOFF = 12.0  # Hz; above it, a real robot is no longer rigid
# An actuator may stick below these fractions of its own peak speed and of the fastest actuator's.
_SLOW, _SLOW_AMONG_ALL = 0.02, 0.002
# A window is dropped if this fraction of it is at rest, and has half weight if this much is slow.
_RESTING, _STICKING = 0.02, 0.02
# The rows are cut into segments, and every fourth is held out for cross-validation.
_SEGMENTS, _HELD_OUT = 12, 4
_FEWEST_ROWS = 2 * _SEGMENTS
_BLOCK_SIZE = 1_000_000  # numbers


class Equations:
    def __init__(
        self,
        solver: MotionSolver,
        regressor: Regressor,
        recording: ActuatorLog,
        cutoff: float | None,
    ) -> None:
        robot, system = regressor.robot, regressor.robot.system
        self.solver, self.regressor, self.recording = solver, regressor, recording
        self.motion = SmoothMotion(recording, system.tree.slides[robot.mechanism.actuated] == 0)
        self.cutoff = cutoff or min(
            _CUTOFF_TIMES_SPACING / self.motion.knot_spacing, _HIGHEST_CUTOFF
        )
        if self.cutoff > (highest := _CUTOFF_TIMES_SPACING / (2 * self.motion.period)):
            raise ValueError(
                f"the cutoff is {cutoff:g} Hz, but {recording.label} allows {highest:.3g} at most"
            )
        spacing = _CUTOFF_TIMES_SPACING / self.cutoff
        windows = self._windows(spacing)

        # Static friction balances any small effort, so a joint at rest gives no equation.
        slow = self._slow()
        usable = windows @ self._rests(slow, spacing).astype(float) < _RESTING
        rows = np.flatnonzero(usable.any(axis=1))
        if len(rows) < _FEWEST_ROWS:
            raise ValueError(
                f"{recording.label} holds {len(rows) * spacing:.2g} s of usable motion, which is "
                "too little to fit; record the motion of `mb-dynamics excite`"
            )
        self._filter = windows[rows]
        self.usable: NDArray[np.bool_] = usable[rows]  # (rows, actuators)
        self.times: Floats = self._filter @ recording.times  # the centre of each window
        self.is_held_out = np.arange(len(rows)) * _SEGMENTS // len(rows) % _HELD_OUT == 2
        # A joint also sticks briefly whenever it reverses.
        self.weights = self.usable / (1 + (self._filter @ slow.astype(float) / _STICKING) ** 2)
        #: The weighted number of training rows of each actuator.
        self.counts: Floats = self.weights[~self.is_held_out].sum(axis=0)
        self.disagreement = 0.0  # the largest found between redundant actuators' positions

        efforts, times = recording.efforts, self.motion.times
        later, earlier = np.r_[1 : len(times), -1], np.r_[0, : len(times) - 1]
        self._rates = (efforts[later] - efforts[earlier]) / (times[later] - times[earlier])[:, None]
        #: The variance of each actuator's rows that is due to white noise.
        self.noise: Floats = np.mean(np.diff(efforts, 2, axis=0) ** 2, axis=0) / 6
        self.noise *= self._filter.power(2).sum() / len(rows)

    def gram(self, delay: float) -> Floats:
        """Return AᵀWA for each actuator, where A are its training rows and W their weights."""
        width = len(self.regressor.described) - GRAVITY
        gram = np.zeros((self.usable.shape[1], width, width))
        for rows, block in self._blocks(np.flatnonzero(~self.is_held_out), delay):
            for actuator, matrix in enumerate(gram):
                own = block[:, actuator] * np.sqrt(self.weights[rows, actuator, None])
                matrix += own.T @ own
        return gram

    def held_out(self, delay: float, columns: Floats) -> Floats:
        """Return the held-out rows times `columns`: (rows, actuators, count), NaN if unusable."""
        rows = np.flatnonzero(self.is_held_out)
        values = np.concatenate([block @ columns for _, block in self._blocks(rows, delay)])
        return np.where(self.usable[rows, :, None], values, np.nan)

    def rows(
        self, rows: Integers, delay: float, gain: Floats | float = 1.0, zero: Floats | float = 0.0
    ) -> Floats:
        """Return (rows, actuators, columns), with each position q replaced by `gain q + zero`."""
        return np.concatenate([block for _, block in self._blocks(rows, delay, gain, zero)])

    def _windows(self, spacing: float) -> Any:
        """Return the filter as a sparse (rows, samples) matrix, without half-empty windows."""
        from scipy import sparse  # slow to import
        from scipy.interpolate import BSpline

        times = self.motion.times
        basis = BSpline.design_matrix(times, even_knots(times[-1], spacing, 3), 3)
        windows = sparse.csr_matrix(basis.T @ sparse.diags(self.motion.weights))
        windows.eliminate_zeros()
        totals = windows @ np.ones(len(times))
        full = totals > 0.5 * np.percentile(totals[totals > 0], 75) if totals.any() else totals > 0
        return sparse.csr_matrix(sparse.diags(1 / totals[full]) @ windows[full])

    def _slow(self) -> NDArray[np.bool_]:
        """Return where each actuator is slow enough to stick, as (samples, actuators)."""
        scale, is_reliable = self.solver.coordinates.scale, self.motion.weights[:, None] > 0
        speeds = np.abs(self.motion.at(self.motion.times, 1)) * is_reliable
        peaks = speeds.max(axis=0)
        slow = np.maximum(_SLOW * peaks, max(_SLOW_AMONG_ALL * (peaks / scale).max(), 1e-6) * scale)
        return np.asarray(is_reliable & (speeds < np.maximum(slow, 5 * self.motion.velocity_noise)))

    def _rests(self, slow: NDArray[np.bool_], spacing: float) -> NDArray[np.bool_]:
        """Return where each actuator stays slow for longer than a quick reversal takes."""
        times, rests = self.motion.times, np.zeros_like(slow)
        for own, is_slow in zip(rests.T, slow.T, strict=True):
            middles = times[distance_to(times[~is_slow], times) > spacing]
            own[:] = is_slow & (distance_to(middles, times) <= spacing)
        return rests

    def _blocks(
        self, rows: Integers, delay: float, gain: Floats | float = 1.0, zero: Floats | float = 0.0
    ) -> Iterator[tuple[Integers, Floats]]:
        """Yield the rows in blocks, with their indices, for efforts recorded `delay` s late."""
        actuators, width = self.usable.shape[1], len(self.regressor.described) - GRAVITY
        samples_per_row = self._filter.nnz / 4 / self._filter.shape[0]
        count = max(8, int(_BLOCK_SIZE / (actuators * width * samples_per_row)))
        self.solver.go_home()
        for part in np.array_split(rows, 1 + len(rows) // count):
            windows = self._filter[part]
            samples = np.unique(windows.indices)
            times = self.motion.times[samples] - delay
            x, v, a = (gain * self.motion.at(times, order) for order in range(3))
            joints = self._joints(samples, x + zero, v, a)
            matrix, weight = self.regressor(joints)
            # Project out the internal forces of redundant actuators, which no parameter explains.
            projection = joints.distribution[:, :, self.regressor.robot.mechanism.actuated]
            recorded = np.stack([self.recording.efforts[samples], self._rates[samples]], axis=2)
            parts = matrix, weight, projection @ recorded
            windows = windows[:, samples]
            means = (windows @ each.reshape(len(samples), -1) for each in parts)
            yield part, np.concatenate([m.reshape(len(part), actuators, -1) for m in means], axis=2)

    def _joints(self, samples: Integers, x: Floats, v: Floats, a: Floats) -> JointMotion:
        joints, coordinates = self.solver.along(x, v, a), self.solver.coordinates
        if (reached := len(joints.positions)) < len(x):
            raise UnreachableError(
                f"{self.recording.label}, {self.recording.times[samples[reached]]:.3f} s after its "
                f"start: the loops do not close at {coordinates.describe(x[reached])}. Check each "
                "position's sign, zero, unit and gear ratio against the description's joint"
            )
        taken = joints.positions[:, self.regressor.robot.mechanism.actuated]
        self.disagreement = max(self.disagreement, np.abs((taken - x) / coordinates.scale).max())
        return joints
