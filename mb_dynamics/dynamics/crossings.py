"""Finds singular poses that a motion passes between its rows.

A kernel checks the straight line from one set-point to the next. But where a mechanism crosses a
type II singularity, its actuators only touch the edge of their range and turn back, so that line
misses it. With the rows' times, their rates give the curve between them.
"""

import numpy as np

from mb_dynamics.compiler.kernel import Kernel
from mb_dynamics.core.arrays import Floats
from mb_dynamics.core.errors import SingularityError, located
from mb_dynamics.model.limits import MIN_MARGIN

# The margin falls linearly towards a singularity, so at the nearest row it is at most a third of a
# neighbour's. Rows with less than this share are looked into.
_DIP = 0.5
# Unbounded efforts grow as 1 / margin, so between two rows by a factor of about `_SAMPLES`. Those
# of a parallelogram that passes its flat pose do not grow.
_SAMPLES, _GROWTH = 128, 8.0


def require_no_crossing(
    kernel: Kernel, state: Floats, times: Floats, x: Floats, v: Floats, a: Floats
) -> None:
    """Raise if the efforts are unbounded between rows. The rows' own failures are not reported."""
    margins = kernel.along(state.copy(), x, v, a, only=["margin"]).outputs["margin"]
    padded, state, done = np.r_[0.0, margins, 0.0], state.copy(), 0
    for row in np.flatnonzero(margins < _DIP * np.maximum(padded[:-2], padded[2:])).tolist():
        near = slice(max(row - 1, 0), min(row + 2, len(margins)))
        if (np.diff(times[near]) <= 0).any():
            continue
        kernel.along(state, *(part[done : near.start + 1] for part in (x, v, a)), only=["margin"])
        done, curve = near.start, _interpolated(*(part[near] for part in (times, x, v, a)))
        found = kernel.along(state.copy(), *curve, only=["efforts", "margin"], skip_failures=True)
        efforts, margin = np.abs(found.outputs["efforts"]).max(axis=1), found.outputs["margin"]
        spikes = np.nan_to_num(efforts) > _GROWTH * efforts[[0, -1]].max()
        if spikes.any() and not margin.min() > MIN_MARGIN:
            raise located(_error(kernel, curve[0][np.nanargmax(efforts)]), row=row)


def drives_coordinates(kernel: Kernel) -> bool:
    """Return whether all actuators are coordinates. Then no set-point lies beyond a crossing."""
    return set(kernel.robot.actuators) <= set(kernel.coordinates.names)


def _interpolated(times: Floats, *motion: Floats) -> list[Floats]:
    """Return x, v and a along the quintic spline through these rows."""
    from scipy.interpolate import BPoly  # slow to import

    spline = BPoly.from_derivatives(times, np.stack(motion, axis=1))
    samples = np.linspace(times[:-1], times[1:], _SAMPLES, axis=1).ravel()
    return [spline(samples, order) for order in range(3)]


def _error(kernel: Kernel, x: Floats) -> SingularityError:
    way_on = (
        "The actuators' positions are the same on both sides, so to cross on purpose, give the "
        "motion of a task link or a passive joint, and"
        if drives_coordinates(kernel)
        else "To cross on purpose, give"
    )
    return SingularityError(
        f"between the rows, near {kernel.coordinates.describe(x)}, the motion meets a singularity, "
        "where the efforts are unbounded. Keep it clear of that pose, or give more rows if it is. "
        f"{way_on} cross_singularities=True or --cross-singularities"
    )
