"""The greatest factor by which a whole motion can be sped up within the joints' limits."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from mb_dynamics.compiler.kernel import Kernel
from mb_dynamics.core.arrays import Floats, row_blocks
from mb_dynamics.trajectory.demands import PathDemands
from mb_dynamics.trajectory.time_parameterization import UNLIMITED

_ROUNDING = 1e-9
# The rates may be off by this fraction of the path's length, which allows for few or rounded rows.
_DISAGREEMENT = 0.4


class Scaling(NamedTuple):
    factor: float
    #: Where a limit binds: the row, and the place in a flattened row of `PathDemands.usage`.
    row: int
    column: int


def greatest_scaling(
    kernel: Kernel, loads_in: Callable[[slice], Floats], times: Floats, *motion: Floats
) -> Scaling:
    """Find the greatest feasible factor, even if a slower one is infeasible, block by block."""
    (x, v, a), scale = motion, kernel.coordinates.scale
    if len(times) < 2 or (np.diff(times) <= 0).any():
        raise ValueError("times must be two or more, each later than the one before")
    if not (v.any() or a.any()):
        raise ValueError("the motion stands still: v and a are zero throughout")
    _require_agreement(times, scale, x, v, a)
    # At unit speed the efforts' terms are of similar size, however slow the given motion is.
    speed, acceleration = (
        (np.maximum(r.max(axis=0), -r.min(axis=0)) / scale).max() for r in (v, a)
    )
    unit = max(speed, acceleration**0.5)

    def blocks() -> Iterator[tuple[PathDemands, Floats, Floats]]:
        path = None
        for block in row_blocks(len(x)):
            rows = np.arange(block.start, block.stop)
            path = PathDemands(kernel, loads_in(block), rows, x[block], after=path)
            yield path, v[block] / unit, a[block] / unit**2

    # A block may be infeasible at a factor that a later one needs, so repeat until all agree.
    factor, before, binding = UNLIMITED, np.inf, None
    while factor < before:
        before = factor
        for block in blocks():
            if (own := _greatest_up_to(factor, *block)) < factor:
                factor, binding = own, block
    if binding is None:
        raise block[0].unlimited()
    path, v, a = binding
    _, usage = path.usage(v * factor, a * factor**2)
    sample, column = divmod(int(usage.argmax()), usage[0].size)
    return Scaling(factor / unit, int(path.rows[sample]), column)


def _greatest_up_to(factor: float, path: PathDemands, v: Floats, a: Floats) -> float:
    fastest, (quadratic, linear, constant) = path.scaling(v, a)
    factor, facets = min(factor, fastest.min()), path.facets
    with np.errstate(all="ignore"):
        # The factors at which an effort meets a limit: a quadratic's roots, without cancellation.
        offsets = np.array([constant - facets.upper, constant - facets.lower])
        half = -(linear + np.copysign(np.sqrt(linear**2 - 4 * quadratic * offsets), linear)) / 2
        roots = np.nan_to_num(np.concatenate([half / quadratic, offsets / half]), posinf=0.0)
    while (
        broken := facets.usage((quadratic * factor + linear) * factor + constant) > 1 + _ROUNDING
    ).any():
        below = np.where(broken, np.where(roots < factor, roots, 0.0).max(axis=0), np.inf)
        row, facet = divmod(int(below.argmin()), below.shape[1])
        if (factor := below.min()) <= 0:
            raise path.too_weak(row, facet, constant[row, facet])
    return float(factor)


def _require_agreement(times: Floats, scale: Floats, *motion: Floats) -> None:
    """Check that v and a, which give the efforts, are the derivatives of x at these times."""
    error = length = 0.0
    for block in row_blocks(len(times) - 1):
        rows = slice(block.start, block.stop + 1)
        (x, v, a), steps = (part[rows] / scale for part in motion), np.diff(times[rows])[:, None]
        by_rates = steps * (v[:-1] + v[1:]) / 2 + steps**2 * (a[:-1] - a[1:]) / 12
        displacements = np.diff(x, axis=0)
        error += np.abs(by_rates - displacements).sum()
        length += np.abs(displacements).sum()
    if error > _DISAGREEMENT * length:
        raise ValueError(
            "v and a are not the rates of x at these times; check their units, or give more rows"
        )
