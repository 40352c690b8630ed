"""Estimates the error of a column's values from the values themselves.

The digits do not tell it: float32 numbers and encoder counts are printed with many, and an exact
value may have few.
"""

from math import comb

import numpy as np

from mb_dynamics.core.arrays import Floats

_ORDERS = (3, 4, 5, 6)
#: Below this many rows, rounding may by chance not alternate.
_FEW_ROWS = 30
_ROUNDOFF = 1e-13


def noise_of(times: Floats, values: Floats) -> float:
    """Return the standard deviation of the larger errors in `values`, or 0 if they show none.

    An error in one value makes k successive differences of order k alternate in sign. A smooth
    motion does not, and neither does a jump in its velocity or acceleration.
    """
    steps = np.diff(values)
    if not steps.any() or (len(values) >= _FEW_ROWS and np.count_nonzero(steps) == 1):
        return float(np.abs(steps).max() / np.sqrt(12))  # At an end, this would not alternate.
    differences, noise = values, 0.0
    for order in range(1, min(_ORDERS[-1], len(values) // 2) + 1):
        step = (times[order:] - times[:-order]) / order
        differences = np.diff(differences) / step
        if order not in _ORDERS:
            continue
        scaled = differences * step**order / np.sqrt(comb(2 * order, order))
        runs = np.array([scaled[k : len(scaled) - order + 1 + k] for k in range(order)])
        runs[::2] *= -1
        low, high = runs.min(axis=0), runs.max(axis=0)
        # The terms of a single step differ by a factor of up to 10.
        alternates = (12 * low > high) & (low > 0) | (12 * high < low) & (high < 0)
        power = (runs * runs).mean(axis=0)[alternates]
        if power.any():  # Weighted by itself, so that the rows at rest do not count.
            noise = max(noise, float(np.sqrt(power @ power / power.sum())))
    return noise


def decimal_noise(values: Floats) -> float:
    """Return the rounding error of a few values with up to six decimals, unless on a parabola."""
    roundoff = _ROUNDOFF * np.abs(values).max()
    if len(values) < _FEW_ROWS and (np.abs(np.diff(values, 3)) > roundoff).any():
        for decimals in range(3, 7):
            if (np.abs(values - values.round(decimals)) <= roundoff).all():
                return float(10.0**-decimals / np.sqrt(12))
    return 0.0
