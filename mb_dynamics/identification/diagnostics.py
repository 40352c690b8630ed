"""Residual diagnostics: finds sensor faults that a fit absorbs into the masses.

Such a fault leaves only a small residual. It is reported if adding it to the linearized fit
explains most of the residual above the noise.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from mb_dynamics.core.arrays import Floats, Integers
from mb_dynamics.core.errors import UnreachableError
from mb_dynamics.identification.equations import EFFORT_RATE, GRAVITY, Equations
from mb_dynamics.identification.fit import Fit, residual_column, robust_stds
from mb_dynamics.identification.windows import OVERLAP

_SEGMENTS, _ROWS = 12, 24  # the sample that is examined, however long the recording is
# A fault must lower the cost by this many noise variances, and by this fraction of its excess.
_SIGNIFICANT, _OF_EXCESS = 20.0, 0.6
_NOTICEABLE = 1.3  # the residual's variance over the noise's
# Relative to the efforts: residuals below the first, and faults below the second, are ignored.
_NEGLIGIBLE, _HARMLESS = 0.001, 0.015
_STEP = 1e-4  # of the finite differences


class _Fault(NamedTuple):
    text: str
    advice: str
    effects: Floats  # (rows, actuators, actuators): ∂τ/∂(the fault in each actuator)
    prior_std: Floats | float
    is_relative: bool = False  # only differences between the actuators count as a fault


def diagnose(equations: Equations, fit: Fit) -> Iterator[str]:
    """Yield a warning about the most likely fault, if it is significant and harmful."""
    mean_squares = fit.data.efforts
    noise = fit.data.noise + _NEGLIGIBLE**2 * mean_squares
    segments = np.array_split(np.arange(len(equations.windows.times)), _SEGMENTS)
    rows = np.concatenate([segment[:_ROWS] for segment in segments])
    block = equations.rows(rows)
    weights = np.sqrt(equations.windows.weights[rows] / (OVERLAP * noise))
    slopes = block[..., :GRAVITY] @ fit.model.jacobian(fit.z)
    # Linearize about the estimate, but measure z from 0, where the prior is centred.
    errors = slopes @ fit.z - block @ residual_column(fit.parameters, fit.delay)
    errors, slopes = (errors * weights).ravel(), slopes * robust_stds(fit.z)

    def refit(*further: Floats) -> tuple[float, Floats]:
        """Return the minimum cost with `further` columns, and each actuator's coefficient."""
        columns = np.concatenate([slopes, *further], axis=2) * weights[..., None]
        left, sizes, right = np.linalg.svd(columns.reshape(len(errors), -1), full_matrices=False)
        parts = left.T @ errors * sizes / np.sqrt(1 + sizes**2)
        factors = right.T @ (parts / np.sqrt(1 + sizes**2))
        return float(errors @ errors - parts @ parts), factors[-len(noise) :]

    before, _ = refit()
    faults = list(_effort_faults(block, fit))
    # Position faults are slower to test, and masses absorb less of them.
    if np.mean(fit.residual / noise) > _NOTICEABLE:
        faults += _position_faults(equations, rows, fit)
    trials = [(*refit(fault.effects * fault.prior_std), fault) for fault in faults]
    after, amounts, fault = min(trials, key=lambda trial: trial[0])
    excess = before - (weights**2 * noise).sum()
    if before - after < max(_SIGNIFICANT + 2 * len(noise), _OF_EXCESS * excess):
        return
    amounts = amounts * fault.prior_std
    amounts -= fault.is_relative * np.median(amounts)
    harm = np.sqrt(np.mean((fault.effects * amounts) ** 2, axis=0).T / mean_squares).max(axis=1)
    faulty = np.flatnonzero(harm > max(_HARMLESS, harm.max() / 4))
    if len(faulty):
        names = equations.regressor.robot.actuators
        found = ", ".join(f"{amounts[index]:+.2g} for '{names[index]}'" for index in faulty)
        yield f"{fault.text.format(found)}, which biases the fit. {fault.advice}, and fit again"


def _effort_faults(block: Floats, fit: Fit) -> Iterator[_Fault]:
    each = np.eye(block.shape[1])
    yield _Fault(
        "the efforts' scales likely differ from one another, by a fraction of about {}",
        "Check the gear ratios and the torque constants",
        (block[..., :GRAVITY] @ fit.parameters)[..., None] * each,
        0.3,
        is_relative=True,
    )
    yield _Fault(
        "the efforts' delays likely differ from one another, by about {} in seconds",
        "Give each drive's values their own stamps",
        -block[..., EFFORT_RATE, None] * each,
        0.01,
        is_relative=True,
    )


def _position_faults(equations: Equations, rows: Integers, fit: Fit) -> list[_Fault]:
    scale = equations.solver.coordinates.scale
    steps = _STEP * np.eye(len(scale))

    def efforts(gain: Floats | float = 1.0, zero: Floats | float = 0.0) -> Floats:
        return equations.distorted(rows, gain, zero)[..., :GRAVITY] @ fit.parameters

    try:
        plain = efforts()
        zeros = np.stack([efforts(zero=-step * scale) - plain for step in steps], axis=2)
        gains = np.stack([efforts(gain=1 - step) - plain for step in steps], axis=2)
    except UnreachableError:  # the recording touches the boundary of the workspace
        return []
    offset = "the positions likely have an offset, of about {}"
    gain = "the positions' scale is likely wrong, by a fraction of about {}"
    per_offset = zeros / (_STEP * scale)
    return [
        _Fault(offset, "Check the encoders' zeros and the lengths", per_offset, 0.2 * scale),
        _Fault(gain, "Check the gear ratios and the lengths", gains / _STEP, 0.2),
    ]
