"""Turns a recording into the linear equations `Y(q, q̇, q̈) θ = τ`.

Each sample gives one equation per actuator. A row is a weighted mean of the equations in a time
window, so τ and Y pass through the same low-pass filter and no effort is interpolated. The rows of
a long recording are not kept, but built in blocks whenever they are needed.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from mb_dynamics.core.arrays import Floats, Integers
from mb_dynamics.core.errors import UnreachableError
from mb_dynamics.identification.force_distribution import JointMotion, MotionSolver
from mb_dynamics.identification.regressor import Regressor
from mb_dynamics.identification.windows import FilterWindows

#: A row holds Y, then the description's gravity effort, the recorded effort τ, and dτ/dt.
GRAVITY, EFFORT, EFFORT_RATE = -3, -2, -1

_BLOCK_SIZE, _MOST_KEPT = 1_000_000, 4_000_000  # numbers


@dataclass(eq=False)
class Equations:
    solver: MotionSolver
    regressor: Regressor
    windows: FilterWindows
    #: The θ that predicts the drives' loads, in which their friction is not linear.
    parameters: Floats
    delay: float = 0.0  # how late the efforts were recorded
    #: The times at which the regressor's payload is picked up and put down, in turn.
    handovers: Floats = field(default_factory=lambda: np.array([-np.inf]))
    #: The largest found between redundant actuators' positions.
    disagreement: float = field(default=0.0, init=False)

    def gram(self, rows: Integers) -> Floats:
        """Return AᵀWA for each actuator, where A are these rows and W their weights."""
        weights = self.windows.weights
        gram = np.zeros((weights.shape[1], self._width, self._width))
        for part, block in self._blocks(rows):
            for actuator, matrix in enumerate(gram):
                own = block[:, actuator] * np.sqrt(weights[part, actuator, None])
                matrix += own.T @ own
        return gram

    def products(self, rows: Integers, columns: Floats) -> Floats:
        """Return these rows times the matrix `columns`, as (rows, actuators, its columns)."""
        return np.concatenate([block @ columns for _, block in self._blocks(rows)])

    def rows(self, rows: Integers) -> Floats:
        """Return (rows, actuators, columns)."""
        return np.concatenate([block for _, block in self._blocks(rows)])

    def distorted(self, rows: Integers, gain: Floats | float, zero: Floats | float) -> Floats:
        """Return the `rows` with each position q replaced by `gain q + zero`."""
        return np.concatenate([block for _, block in self._built(rows, gain, zero)])

    @property
    def _width(self) -> int:
        return len(self.parameters) - GRAVITY

    @cached_property
    def _all_rows(self) -> Floats:
        return self.distorted(np.arange(len(self.windows.times)), 1.0, 0.0)

    @cached_property
    def _recorded(self) -> Floats:
        """τ and dτ/dt, as (samples, actuators, 2)."""
        efforts, times = self.windows.recording.efforts, self.windows.motion.times
        later, earlier = np.r_[1 : len(times), -1], np.r_[0, : len(times) - 1]
        rates = (efforts[later] - efforts[earlier]) / (times[later] - times[earlier])[:, None]
        return np.stack([efforts, rates], axis=2)

    def _blocks(self, rows: Integers) -> Iterator[tuple[Integers, Floats]]:
        if self.windows.weights.size * self._width <= _MOST_KEPT:
            return iter([(rows, self._all_rows[rows])])
        return self._built(rows, 1.0, 0.0)

    def _built(
        self, rows: Integers, gain: Floats | float, zero: Floats | float
    ) -> Iterator[tuple[Integers, Floats]]:
        """Yield the rows in blocks, with their indices."""
        motion, recording, every = self.windows.motion, self.windows.recording, self.windows.filter
        actuated = self.regressor.robot.mechanism.actuated
        samples_per_row = every.nnz / 4 / every.shape[0]
        count = max(8, int(_BLOCK_SIZE / (len(actuated) * self._width * samples_per_row)))
        self.solver.go_home()
        for part in np.array_split(rows, 1 + len(rows) // count):
            windows = every[part]
            samples = np.unique(windows.indices)
            times = motion.times[samples] - self.delay
            x, v, a = (gain * motion.at(times, order) for order in range(3))
            joints = self._joints(samples, x + zero, v, a)
            is_carrying = np.searchsorted(self.handovers, recording.times[samples]) % 2
            matrix, weight = self.regressor(joints, self.parameters, is_carrying)
            # Project out the internal forces of redundant actuators, which no parameter explains.
            parts = matrix, weight, joints.distribution[:, :, actuated] @ self._recorded[samples]
            windows = windows[:, samples]
            means = (windows @ each.reshape(len(samples), -1) for each in parts)
            shape = len(part), len(actuated), -1
            yield part, np.concatenate([mean.reshape(shape) for mean in means], axis=2)

    def _joints(self, samples: Integers, x: Floats, v: Floats, a: Floats) -> JointMotion:
        joints, coordinates = self.solver.along(x, v, a), self.solver.coordinates
        recording = self.windows.recording
        if (reached := len(joints.positions)) < len(x):
            raise UnreachableError(
                f"{recording.label}, {recording.times[samples[reached]]:.3f} s after its "
                f"start: the loops do not close at {coordinates.describe(x[reached])}. Check each "
                "position's sign, zero, unit and gear ratio against the description's joint"
            )
        taken = joints.positions[:, self.regressor.robot.mechanism.actuated]
        self.disagreement = max(self.disagreement, np.abs((taken - x) / coordinates.scale).max())
        return joints
