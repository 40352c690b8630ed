"""Makes smoothed rows agree with each other, for a controller that interpolates between them."""

import numpy as np

from mb_dynamics.core.arrays import Floats
from mb_dynamics.tables.differences import FiniteDifferences
from mb_dynamics.tables.rates import ERROR, NOISE, SAMPLED
from mb_dynamics.tables.reading import Chunk

_STIFFEST = 1e5  # the largest ratio of the two weights that double precision solves well


def as_one_curve(rows: Chunk, name: str) -> Floats:
    """Return the positions, velocities and accelerations of the curve nearest to a column's.

    Neighbouring rows come from different polynomials. Between them a spline would have the
    acceleration `gap / step²`, which is as large as that of the noise was.
    """
    from scipy.sparse import diags, identity  # slow to import
    from scipy.sparse.linalg import spsolve

    times, x, a = rows.columns[SAMPLED], rows.columns[name], rows.columns[f"{name}_acc"]
    steps, count = np.diff(times), len(times)
    before, after = (2 / (own * (steps[1:] + steps[:-1])) for own in (steps[:-1], steps[1:]))
    second = diags([before, -before - after, after], [0, 1, 2], (count - 2, count))
    # Least squares in the positions and accelerations, each weighted by the inverse of its error.
    noise, errors = rows.columns[NOISE + name].max(), rows.columns[f"{ERROR}{name}_acc"][1:-1]
    weights = noise / np.maximum(errors, noise * before / _STIFFEST)
    weighted = second.T @ diags(weights**2)
    shift = spsolve(
        (identity(count) + weighted @ second).tocsc(), weighted @ (a[1:-1] - second @ x)
    )
    return FiniteDifferences(times).of(x + shift, 0.0, 2).values
