"""A recording as linear equations in the robot's parameters.

Each sample gives one equation for each actuator. A row is a weighted mean of those within a
window, so the efforts and the regressor pass through the very same low-pass filter, and no sample
is ever interpolated. Rows are made a few at a time, and only their products are kept.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mb_dynamics.core.arrays import Floats, Integers
from mb_dynamics.core.errors import UnreachableError
from mb_dynamics.identification.linkage import JointMotion, Linkage
from mb_dynamics.identification.recording import ActuatorLog
from mb_dynamics.identification.regressor import Regressor
from mb_dynamics.identification.smoothing import SmoothMotion, distance_to, even_knots

#: A row is the regressor's, then the described weight, the recorded effort, and that effort's rate.
WEIGHT, EFFORT, EFFORT_RATE = -3, -2, -1
#: Windows overlap, so that it takes this many rows to tell as much as an independent one.
ROWS_PER_FACT = 2.09

# The windows are cubic B-splines, which halve the power at this frequency times their spacing.
_CUTOFF_TIMES_SPACING = 0.228
# In hertz. Above it, a real robot is no longer rigid.
_HIGHEST_CUTOFF = 12.0
# Of its peak speed, and of the fastest actuator's, below which an actuator may be stuck.
_SLOW, _SLOW_AMONG_ALL = 0.02, 0.002
# The share of a window that is at rest if it is left out, and slow if its weight is halved.
_RESTING, _STICKING = 0.02, 0.02
# The rows are cut into so many stretches, of which every fourth is held out.
_STRETCHES, _HELD_OUT = 12, 4
_FEWEST_ROWS = 2 * _STRETCHES
_NUMBERS_AT_A_TIME = 1_000_000


class Equations:
    def __init__(
        self, linkage: Linkage, regressor: Regressor, recording: ActuatorLog, cutoff: float | None
    ) -> None:
        robot, system = regressor.robot, regressor.robot.system
        self.linkage, self.regressor, self.recording = linkage, regressor, recording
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

        # A joint at rest takes any effort within its friction, which tells nothing.
        slow = self._slow()
        usable = windows @ self._rests(slow, spacing).astype(float) < _RESTING
        rows = np.flatnonzero(usable.any(axis=1))
        if len(rows) < _FEWEST_ROWS:
            raise ValueError(
                f"{recording.label} holds {len(rows) * spacing:.2g} s of usable motion, which is "
                "too little to fit; record the motion of `mb-dynamics excite`"
            )
        self._filter = windows[rows]
        #: (rows, actuators): which equations count.
        self.usable: NDArray[np.bool_] = usable[rows]
        #: The middle of each row's window, in the recording's time.
        self.times: Floats = self._filter @ recording.times
        self.is_held_out = np.arange(len(rows)) * _STRETCHES // len(rows) % _HELD_OUT == 2
        # It also sticks for a moment wherever it turns round.
        self.weights = self.usable / (1 + (self._filter @ slow.astype(float) / _STICKING) ** 2)
        #: The number of each actuator's rows that are fitted, by their weights.
        self.counts: Floats = self.weights[~self.is_held_out].sum(axis=0)
        #: The most by which surplus actuators have been found to disagree.
        self.disagreement = 0.0

        efforts, times = recording.efforts, self.motion.times
        later, earlier = np.r_[1 : len(times), -1], np.r_[0, : len(times) - 1]
        self._rates = (efforts[later] - efforts[earlier]) / (times[later] - times[earlier])[:, None]
        #: The variance that noise which is white adds to each actuator's rows.
        self.noise: Floats = np.mean(np.diff(efforts, 2, axis=0) ** 2, axis=0) / 6
        self.noise *= self._filter.power(2).sum() / len(rows)

    def products(self, delay: float) -> Floats:
        """For each actuator, AᵀA of its rows that are not held out."""
        width = len(self.regressor.described) - WEIGHT
        products = np.zeros((self.usable.shape[1], width, width))
        for rows, block in self._blocks(np.flatnonzero(~self.is_held_out), delay):
            for actuator, product in enumerate(products):
                own = block[:, actuator] * np.sqrt(self.weights[rows, actuator, None])
                product += own.T @ own
        return products

    def held_out(self, delay: float, columns: Floats) -> Floats:
        """The held-out rows times `columns`: (rows, actuators, count), NaN where unusable."""
        rows = np.flatnonzero(self.is_held_out)
        values = np.concatenate([block @ columns for _, block in self._blocks(rows, delay)])
        return np.where(self.usable[rows, :, None], values, np.nan)

    def rows(
        self, rows: Integers, delay: float, gain: Floats | float = 1.0, zero: Floats | float = 0.0
    ) -> Floats:
        """(rows, actuators, columns), had the positions been `gain` times theirs plus `zero`."""
        return np.concatenate([block for _, block in self._blocks(rows, delay, gain, zero)])

    def _windows(self, spacing: float) -> Any:
        """(rows, samples), sparse; without the windows that are half empty."""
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
        """(samples, actuators): where it may be stuck."""
        scale, is_sure = self.linkage.coordinates.scale, self.motion.weights[:, None] > 0
        speeds = np.abs(self.motion.at(self.motion.times, 1)) * is_sure
        peaks = speeds.max(axis=0)
        slow = np.maximum(_SLOW * peaks, max(_SLOW_AMONG_ALL * (peaks / scale).max(), 1e-6) * scale)
        return np.asarray(is_sure & (speeds < np.maximum(slow, 5 * self.motion.velocity_noise)))

    def _rests(self, slow: NDArray[np.bool_], spacing: float) -> NDArray[np.bool_]:
        """Where it stays slow for longer than a brisk reversal takes."""
        times, rests = self.motion.times, np.zeros_like(slow)
        for own, is_slow in zip(rests.T, slow.T, strict=True):
            middles = times[distance_to(times[~is_slow], times) > spacing]
            own[:] = is_slow & (distance_to(middles, times) <= spacing)
        return rests

    def _blocks(
        self, rows: Integers, delay: float, gain: Floats | float = 1.0, zero: Floats | float = 0.0
    ) -> Iterator[tuple[Integers, Floats]]:
        """Some rows at a time, as (rows, actuators, columns), for efforts recorded `delay` late."""
        actuators, width = self.usable.shape[1], len(self.regressor.described) - WEIGHT
        samples_per_row = self._filter.nnz / 4 / self._filter.shape[0]
        count = max(8, int(_NUMBERS_AT_A_TIME / (actuators * width * samples_per_row)))
        self.linkage.go_home()
        for part in np.array_split(rows, 1 + len(rows) // count):
            windows = self._filter[part]
            samples = np.unique(windows.indices)
            times = self.motion.times[samples] - delay
            x, v, a = (gain * self.motion.at(times, order) for order in range(3))
            joints = self._joints(samples, x + zero, v, a)
            matrix, weight = self.regressor(joints)
            # Surplus actuators also strain against each other, which no parameter explains.
            working = joints.shares[:, :, self.regressor.robot.mechanism.actuated]
            recorded = np.stack([self.recording.efforts[samples], self._rates[samples]], axis=2)
            parts = matrix, weight, working @ recorded
            windows = windows[:, samples]
            means = (windows @ each.reshape(len(samples), -1) for each in parts)
            yield part, np.concatenate([m.reshape(len(part), actuators, -1) for m in means], axis=2)

    def _joints(self, samples: Integers, x: Floats, v: Floats, a: Floats) -> JointMotion:
        joints, coordinates = self.linkage.along(x, v, a), self.linkage.coordinates
        if (reached := len(joints.positions)) < len(x):
            raise UnreachableError(
                f"{self.recording.label}, {self.recording.times[samples[reached]]:.3f} s after its "
                f"start: the loops do not close at {coordinates.describe(x[reached])}. Check each "
                "position's sign, zero, unit and gear ratio: it must be the joint's, as described"
            )
        taken = joints.positions[:, self.regressor.robot.mechanism.actuated]
        self.disagreement = max(self.disagreement, np.abs((taken - x) / coordinates.scale).max())
        return joints
