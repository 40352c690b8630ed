"""Fits the smallest change of a mechanism's frames that makes its near motions exact.

It samples configurations along those motions, and closes them all by Levenberg-Marquardt steps in
the frames. The fit is complete when the loops also close at new samples.
"""

from typing import NamedTuple

import numpy as np

from mb_dynamics.core.arrays import Floats
from mb_dynamics.core.errors import DescriptionError
from mb_dynamics.solver.frame_changes import FrameJacobian, changed, frames_of
from mb_dynamics.solver.sampling import EXACT, NOISE, Samples
from mb_dynamics.solver.system import CLOSED, Configuration, System

#: The largest tiny change of a frame: in m, as a fraction of the longest link, and in rad. These
#: cover three decimals, and 3.14 for π.
MAX_SHIFT, MAX_RELATIVE_SHIFT, MAX_TURN = 1.25e-3, 5e-3, 3.8e-3
# A change of up to this many times those bounds is not made, but found and reported.
_REPORTED = 3.0
# Some errors are too small for the fit to find. The residual that they leave must be below this.
_EXACT_ENOUGH = CLOSED / 5
# A fit that ends above this residual shows that no geometry nearby has these motions.
_NEARLY_EXACT = 1e-8
_FIRST_WALKS, _ROUNDS = 3, 6
# A round ends after this many iterations, or this many without progress.
_ITERATIONS, _PATIENCE = 60, 10
# A step that leaves this share of the linearized residual is held back by its damping.
_STALLED = 0.99


class Repair(NamedTuple):
    #: A closed, regular configuration of the changed mechanism.
    regular: Configuration
    mobility: int
    #: The largest translation of a frame, in m, and the largest rotation, in rad.
    shift: float
    turn: float
    is_tiny: bool

    def hides_singularity_at(self, home: Configuration) -> bool:
        """Return whether home is singular to within the change, as a flat parallelogram is.

        An error ε parts the branches that cross there by about √ε.
        """
        rank = home.system.joint_count - self.mobility
        error = max(self.shift / home.system.size, self.turn)
        limit = min(1.5 * error**0.5, 0.3 * self.regular.least_singular_value(rank))
        return home.least_singular_value(rank) < limit


def fit_frames(motions: list[Samples], random: np.random.Generator) -> Repair | None:
    """Return the change that makes all `motions` exact, or None if there is no small one.

    The first are those of the mechanism itself. Any others are of the same with more loops.
    """
    fit, mobility, worst, gaps = _FrameFit(motions), motions[0].mobility, np.inf, 0.0
    # How many samples determine the frames is not known beforehand, so their number doubles.
    for count in range(_ROUNDS):
        for _ in range(_FIRST_WALKS * 2 ** max(count - 1, 0)):
            fit.motions = [samples.with_walk(random) for samples in fit.motions]
            if not count and (gaps := fit.relative_gap()) > _REPORTED:
                return None
        if not all(samples.have_moved for samples in fit.motions):
            return None
        before, worst = worst, fit.residual
        if worst < (10 * NOISE if count else EXACT) or before / 4 < worst < _EXACT_ENOUGH:
            regular, is_tiny = fit.motions[0].configurations[0], max(gaps, fit.relative_change) <= 1
            shift, turn = np.linalg.norm(fit.changes.reshape(-1, 2, 3), axis=2).max(axis=0)
            return Repair(regular, mobility, float(shift), float(turn), is_tiny)
        fit.close()
        if fit.relative_change > _REPORTED or fit.residual > _NEARLY_EXACT:
            return None
    if max(gaps, fit.relative_change) > 1:
        return None
    raise DescriptionError(
        "the geometry looks rounded: a tiny change of its frames almost gives it a mobility of "
        f"{mobility}, but none was found that closes the loops exactly as they move. Write the "
        "origins and axes of the joints and loops with more digits"
    )


def _bounds(system: System) -> Floats:
    """Return the largest tiny change of each frame, (frames, 6)."""
    sites = [system.sites.of(frame) for frame in frames_of(system.mechanism)]
    # Joints at one point stay there, so that the compiler still finds the balls that they make.
    is_apart = [b == system.joint_count or abs(pose.position).max() > CLOSED for b, pose in sites]
    shifts = min(MAX_SHIFT, MAX_RELATIVE_SHIFT * system.size) * np.array(is_apart)
    return np.column_stack([shifts, np.full_like(shifts, MAX_TURN)]).repeat(3, axis=1)


class _FrameFit:
    """Levenberg-Marquardt on the frames, for the residuals that no joint motion can remove."""

    def __init__(self, motions: list[Samples]) -> None:
        self.motions = motions
        self._bounds = max((_bounds(samples.system) for samples in motions), key=len)
        #: The changes so far, in units of their bounds.
        self._relative: Floats = np.zeros(self._bounds.size)

    @property
    def changes(self) -> Floats:
        return self._relative.reshape(-1, 6) * self._bounds

    @property
    def relative_change(self) -> float:
        """The largest translation or rotation, in units of its bound."""
        return float(np.linalg.norm(self._relative.reshape(-1, 3), axis=1).max())

    @property
    def residual(self) -> float:
        return max(samples.residual for samples in self.motions)

    def relative_gap(self) -> float:
        """Return the largest residual, over the root sum of squares of what tiny changes close."""
        gap = 0.0
        for samples in self.motions:
            for sample, linear in zip(samples.configurations, self._linear(samples), strict=True):
                left = np.linalg.svd(sample.jacobian, full_matrices=False)[0][:, : samples.rank]
                rows = linear - left @ (left.T @ linear)
                reach = np.linalg.norm(rows[:, :-1], axis=1) + CLOSED
                gap = max(gap, float((np.abs(rows[:, -1]) / reach).max()))
        return gap

    def close(self) -> None:
        """Change the frames until the samples close.

        Where families of mobile geometries meet, as planar and Bennett linkages do, the valley of
        the residual is curved. So a step may raise the residual, and the best iterate is kept.
        """
        best, least, stalled = (self.motions, self._relative), np.inf, 0
        for _ in range(_ITERATIONS):
            stalled = 0 if self.residual < 0.9 * least else stalled + 1
            if self.residual < least:
                best, least = (self.motions, self._relative), self.residual
            patience = 2 if least < EXACT else _PATIENCE
            if least < NOISE or stalled > patience or self.relative_change > _REPORTED:
                break
            self._step()
        self.motions, self._relative = best

    def _step(self) -> None:
        """Take one step in the frames, and the step in each sample's joints that goes with it."""
        equations, responses = [], []
        for samples in self.motions:
            left, values, right = np.linalg.svd([each.jacobian for each in samples.configurations])
            rows, rank = left.swapaxes(1, 2) @ self._linear(samples), samples.rank
            equations += list(rows[:, rank:])
            responses.append(
                right[:, :rank].swapaxes(1, 2) / values[:, None, :rank] @ rows[:, :rank]
            )
        step = self._damped_step(np.vstack(equations))
        self._relative, change = self._relative + step, step.reshape(-1, 6) * self._bounds
        self.motions = [
            samples.moved(changed(samples.system.mechanism, change), -response @ np.r_[step, 1.0])
            for samples, response in zip(self.motions, responses, strict=True)
        ]

    def _linear(self, samples: Samples) -> Floats:
        """Return [∂g/∂changes, g] for each sample, with the changes in units of their bounds."""
        of_frames, bounds = FrameJacobian(samples.system), self._bounds.ravel()
        linear = np.zeros(
            (len(samples.configurations), len(samples.system.row_scale), len(bounds) + 1)
        )
        for rows, sample in zip(linear, samples.configurations, strict=True):
            jacobian = of_frames.at(sample)
            own = slice(jacobian.shape[1])
            rows[:, own], rows[:, -1] = jacobian * bounds[own], sample.residual
        return linear

    def _damped_step(self, rows: Floats) -> Floats:
        """Solve the rows [A, r] by least squares, damped so as to be no longer than the changes.

        Where the residual hardly depends on a frame, only a longer step makes any progress.
        """
        matrix, residual = rows[:, :-1], rows[:, -1]
        used, error = matrix.any(axis=0), float(np.linalg.norm(residual))
        step = np.zeros(matrix.shape[1])
        if not (error and used.any()):
            return step
        rows = np.asarray(np.linalg.qr(rows[:, np.r_[used, True]], "r"))
        size = float(np.linalg.norm(self._relative) + 30 * error / np.linalg.norm(matrix))
        step[used], left = _least_squares(rows, error / size)
        if error > EXACT and left > _STALLED * error:
            while (size := 10 * size) < 1:
                longer, left = _least_squares(rows, error / size)
                if left < error / 2:
                    step[used] = longer
                    break
        return step


def _least_squares(rows: Floats, damping: float) -> tuple[Floats, float]:
    """Return the x that minimizes |A x + r|² + |damping x|² for the rows [A, r], and |A x + r|."""
    count = rows.shape[1] - 1
    upper = np.asarray(np.linalg.qr(np.vstack([rows, damping * np.eye(count, count + 1)]), "r"))
    solution = -np.linalg.solve(upper[:count, :-1], upper[:count, -1])
    return solution, float(np.linalg.norm(rows @ np.r_[solution, 1.0]))
