"""Faults of a recording that a fit takes into the masses, so that it still looks good.

Each leaves a small trace in the misfit. It is suspected if, were it fitted along with the
unknowns, it would explain most of what noise does not.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from mb_dynamics.core.arrays import Floats, Integers
from mb_dynamics.core.errors import UnreachableError
from mb_dynamics.identification.equations import EFFORT_RATE, ROWS_PER_FACT, WEIGHT, Equations
from mb_dynamics.identification.fit import Evidence, Fit, misfit_column, widened

# So many stretches of so many rows are looked at, however long the recording is.
_STRETCHES, _ROWS = 12, 24
# What a fault must explain: in variances of the noise, and as a share of what exceeds the noise.
_BEYOND_CHANCE, _OF_EXCESS = 20.0, 0.6
# The misfit's power, as a multiple of the noise's.
_NOTICEABLE = 1.3
# As shares of the efforts: the misfit that is not looked into, and the fault that is not told.
_NEGLIGIBLE, _HARMLESS = 0.001, 0.015
_NUDGE = 1e-4


class _Fault(NamedTuple):
    text: str
    advice: str
    #: (rows, actuators, actuators): what a unit of it in each actuator adds to the efforts.
    effects: Floats
    #: The amount that would be no surprise.
    doubts: Floats | float
    #: What all actuators have in common is no fault, or cannot be told.
    is_relative: bool = False


def suspicions(equations: Equations, evidence: Evidence, fit: Fit, delay: float) -> Iterator[str]:
    noise = evidence.noise + _NEGLIGIBLE**2 * evidence.efforts
    stretches = np.array_split(np.arange(len(equations.times)), _STRETCHES)
    rows = np.concatenate([stretch[:_ROWS] for stretch in stretches])
    block = equations.rows(rows, delay)
    weights = np.sqrt(equations.weights[rows] / (ROWS_PER_FACT * noise))
    slopes = block[..., :WEIGHT] @ fit.unknowns.jacobian(fit.values)
    # To first order about the fit, but from the description, to which the doubts belong.
    errors = slopes @ fit.values - block @ misfit_column(fit.parameters, fit.delay)
    errors, slopes = (errors * weights).ravel(), slopes * widened(fit.values)

    def refit(*further: Floats) -> tuple[float, Floats]:
        """The cost that is left, and the last columns' factors, one for each actuator."""
        columns = np.concatenate([slopes, *further], axis=2) * weights[..., None]
        left, sizes, right = np.linalg.svd(columns.reshape(len(errors), -1), full_matrices=False)
        parts = left.T @ errors * sizes / np.sqrt(1 + sizes**2)
        factors = right.T @ (parts / np.sqrt(1 + sizes**2))
        return float(errors @ errors - parts @ parts), factors[-len(noise) :]

    before, _ = refit()
    faults = list(_of_efforts(block, evidence, fit))
    # These take longer, and masses mimic them less well.
    if np.mean(fit.misfit / noise) > _NOTICEABLE:
        faults += _of_positions(equations, rows, delay, fit)
    trials = [(*refit(fault.effects * fault.doubts), fault) for fault in faults]
    after, amounts, fault = min(trials, key=lambda trial: trial[0])
    excess = before - (weights**2 * noise).sum()
    if before - after < max(_BEYOND_CHANCE + 2 * len(noise), _OF_EXCESS * excess):
        return
    amounts = amounts * fault.doubts
    amounts -= fault.is_relative * np.median(amounts)
    harm = np.sqrt(np.mean((fault.effects * amounts) ** 2, axis=0).T / evidence.efforts).max(axis=1)
    blamed = np.flatnonzero(harm > max(_HARMLESS, harm.max() / 4))
    if len(blamed):
        names = equations.regressor.robot.actuators
        found = ", ".join(f"{amounts[index]:+.2g} for '{names[index]}'" for index in blamed)
        yield f"{fault.text.format(found)}, which falsifies the fit. {fault.advice}, and fit again"


def _of_efforts(block: Floats, evidence: Evidence, fit: Fit) -> Iterator[_Fault]:
    each = np.eye(block.shape[1])
    yield _Fault(
        "the efforts likely have an offset, of about {}",
        "Subtract it from the log, or describe the spring or the cable that causes it",
        np.tile(each, (len(block), 1, 1)),
        0.3 * np.sqrt(evidence.efforts),
    )
    yield _Fault(
        "the efforts' scales likely differ from one another, by a share of about {}",
        "Check the gear ratios and the torque constants",
        (block[..., :WEIGHT] @ fit.parameters)[..., None] * each,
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


def _of_positions(equations: Equations, rows: Integers, delay: float, fit: Fit) -> Iterator[_Fault]:
    scale = equations.linkage.coordinates.scale
    nudges = _NUDGE * np.eye(len(scale))

    def efforts(gain: Floats | float = 1.0, zero: Floats | float = 0.0) -> Floats:
        return equations.rows(rows, delay, gain, zero)[..., :WEIGHT] @ fit.parameters

    try:
        plain = efforts()
        zeros = np.stack([efforts(zero=-nudge * scale) - plain for nudge in nudges], axis=2)
        gains = np.stack([efforts(gain=1 - nudge) - plain for nudge in nudges], axis=2)
    except UnreachableError:  # it went to the very edge of the workspace
        return
    yield _Fault(
        "the positions likely have an offset, of about {}",
        "Check the encoders' zeros and the lengths",
        zeros / (_NUDGE * scale),
        0.2 * scale,
    )
    yield _Fault(
        "the positions' scale is likely wrong, by a share of about {}",
        "Check the gear ratios and the lengths",
        gains / _NUDGE,
        0.2,
    )
