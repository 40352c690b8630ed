"""Chooses the low-pass filter's cutoff from the recording.

An error in the positions or their stamps is differentiated twice, so its power in Y grows steeply
with frequency. Least squares then shrinks the inertias, to predict less of that noise. White noise
in the efforts does no such harm, and its power only grows in proportion to the cutoff. So the best
cutoff minimizes the residual of an unbiased model over a power of the cutoff between these two.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from mb_dynamics.core.arrays import Floats
from mb_dynamics.identification.equations import EFFORT, EFFORT_RATE, Equations
from mb_dynamics.identification.fit import residual_column
from mb_dynamics.identification.recording import ActuatorLog
from mb_dynamics.identification.regressor import JOINT_QUANTITIES
from mb_dynamics.identification.windows import FOLDS, TooLittleMotionError, falling_cutoffs, fold_of

_POWER = 1.25
# Relative to the efforts: a residual below the first holds too little noise to bias the fit, and
# lowering one below the second gains nothing.
_HARMLESS, _NEGLIGIBLE = 0.015, 0.003
_RIDGE = 1e-5  # for columns of norm 1
# However long and dense a recording is, only so many stretches of so many samples are examined,
# averaged over up to so many seconds.
_STRETCHES, _SAMPLES, _PERIOD = 4, 3000, 0.005
_FEWEST_ROWS, _MOST_ROWS = 32, 2000


class _Band:
    """The equations at one cutoff, as a linear regression with cross-validation."""

    def __init__(self, equations: Equations) -> None:
        windows, regressor = equations.windows, equations.regressor
        self.cutoff = windows.cutoff
        drives = regressor.robot.gearboxes.joints
        free = [*range(regressor.joint_column(JOINT_QUANTITIES[0], 0)), EFFORT_RATE]
        free += [regressor.joint_column(each, j) for each in JOINT_QUANTITIES for j in drives]
        target = -residual_column(equations.parameters, 0.0)
        rows = np.arange(min(len(windows.times), _MOST_ROWS))
        block = equations.rows(rows) * np.sqrt(windows.weights[rows, :, None])
        sizes = np.linalg.norm(block[..., EFFORT], axis=0) * np.sqrt(block.shape[1])
        block = np.dstack([block[..., free], block @ target])
        block /= np.where(sizes > 0, sizes, np.inf)[:, None]
        folds = (block[fold_of(len(rows)) == k].reshape(-1, len(free) + 1) for k in range(FOLDS))
        self._grams = np.array([fold.T @ fold for fold in folds])

    def models(self) -> Floats:
        """Return the ridge regression without each fold, with -1 appended for the target."""
        grams = self._grams.sum(axis=0) - self._grams
        squares = np.diag(self._grams.sum(axis=0))[:-1]
        ridge = np.diag(_RIDGE * squares + 1e-18 * squares.max())
        found = np.linalg.solve(grams[:, :-1, :-1] + ridge, grams[:, :-1, -1:])[..., 0]
        return np.column_stack([found, -np.ones(FOLDS)])

    def error(self, models: Floats) -> float:
        """Return the relative mean square error of each fold's model on that fold."""
        return float(np.einsum("fi,fij,fj", models, self._grams, models))


def best_cutoff(equations: Equations) -> float:
    """Return the best cutoff that is no higher than that of the equations."""
    own = _Band(equations)
    if own.error(own.models()) < _HARMLESS**2 or not (bands := list(_bands(equations))):
        return own.cutoff
    # The lowest band has the least noise in Y, so it tells which band's model is the least biased.
    models = min((band.models() for band in bands), key=bands[-1].error)
    seen = np.broadcast_to(models.mean(axis=0), models.shape)

    def cost(band: _Band) -> float:
        # In a short recording, extrapolating to a fold hides the noise, and seeing it overfits.
        error = np.sqrt(abs(band.error(models) * band.error(seen)))
        return float((error + _NEGLIGIBLE**2) / band.cutoff**_POWER)

    return min(bands, key=cost).cutoff


def _bands(equations: Equations) -> Iterator[_Band]:
    """Yield ever lower bands of an excerpt: those that have enough rows."""
    excerpt = _excerpt(equations)
    for cutoff in falling_cutoffs(excerpt, equations.windows.cutoff):
        try:
            windows = equations.windows.of(excerpt, cutoff)
        except TooLittleMotionError:  # noise passes for rest, so a lower band may have more rows
            continue
        if np.count_nonzero(windows.weights, axis=0).max() >= _FEWEST_ROWS:
            yield _Band(replace(equations, windows=windows))


def _excerpt(equations: Equations) -> ActuatorLog:
    windows = equations.windows
    recording, period = windows.recording, windows.motion.period
    count = max(1, int(min(_PERIOD, windows.spacing / 3) / period + 0.01))
    parts = np.array_split(windows.times, _STRETCHES)
    starts = (
        np.searchsorted(recording.times, [part[0] - windows.spacing for part in parts]) // count
    )
    groups = np.unique(starts[:, None] + np.arange(_SAMPLES))
    samples = count * groups[groups < len(recording.times) // count, None] + np.arange(count)
    samples = samples[np.ptp(recording.times[samples], axis=1) < 3 * count * period]
    columns = recording.times, windows.motion.positions, recording.efforts
    return ActuatorLog(recording.label, *(column[samples].mean(axis=1) for column in columns))
