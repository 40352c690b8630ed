"""Differentiates columns by finite differences, one chunk at a time, at even or uneven steps."""

from collections.abc import Iterator, Mapping

import numpy as np

from mb_dynamics.core.arrays import Floats
from mb_dynamics.tables.reading import ELAPSED, Chunk, Table

#: The derivatives at a row are those of the polynomial through this many rows around it.
_STENCIL = 5


def with_rates(
    table: Table, chunks: Iterator[Chunk], rates: Mapping[str, tuple[str, int]]
) -> Iterator[Chunk]:
    """Add the columns in `rates`, which maps each to its source column and its order, 1 or 2."""
    rows, done = next(chunks), 0
    for chunk in chunks:
        if len(rows.lines) >= _STENCIL:
            yield _differentiated(table, rows, rates, slice(done, -(_STENCIL // 2)))
            rows, done = _slice(rows, slice(-_STENCIL, None)), _STENCIL - _STENCIL // 2
        columns = {name: np.append(rows.columns[name], new) for name, new in chunk.columns.items()}
        rows = Chunk(rows.lines + chunk.lines, columns)
    if len(rows.lines) < 3:
        raise ValueError(f"{table.path} needs three rows to be differentiated; or give the rates")
    yield _differentiated(table, rows, rates, slice(done, None))


def _slice(chunk: Chunk, rows: slice) -> Chunk:
    return Chunk(chunk.lines[rows], {name: column[rows] for name, column in chunk.columns.items()})


def _differentiated(
    table: Table, chunk: Chunk, rates: Mapping[str, tuple[str, int]], wanted: slice
) -> Chunk:
    times, count = chunk.columns.get(ELAPSED, chunk.columns["t"]), len(chunk.lines)
    if (stalls := np.diff(times) <= 0).any():
        raise ValueError(f"{table.path}:{chunk.lines[stalls.argmax() + 1]}: t does not increase")
    rows, width = np.arange(count)[wanted, None], min(_STENCIL, count)
    window = np.clip(rows - width // 2, 0, count - width) + np.arange(width)
    others = window[window != rows].reshape(len(rows), width - 1)
    result = _slice(chunk, wanted)
    # An overflow gives rates that are not finite. The caller refuses them and names the row.
    with np.errstate(all="ignore"):
        weights = _weights(times[others] - times[rows])
        for name, (source, order) in rates.items():
            values = chunk.columns[source]
            if table.unit_of(source) == "rad" and (jumps := np.abs(np.diff(values)) > np.pi).any():
                raise ValueError(
                    f"{table.path}:{chunk.lines[jumps.argmax() + 1]}: {source} jumps by more than "
                    "π; angles must not be wrapped, and degrees need (deg) in the header"
                )
            # Subtracting the row's own value gives a constant column a rate of exactly 0.
            result.columns[name] = (weights[order - 1] * (values[others] - values[rows])).sum(1)
    return result


def _weights(offsets: Floats) -> tuple[Floats, Floats]:
    """Return the weights of the first and second derivative at 0, for samples at `offsets`.

    They are the derivatives of the Lagrange basis polynomials on the nodes 0 and `offsets`.
    """
    first = 1 / offsets
    for index, node in enumerate(offsets.T):
        for other in np.delete(offsets, index, axis=1).T:
            first[:, index] *= other / (other - node)
    return first, 2 * first * (1 / offsets - (1 / offsets).sum(axis=1, keepdims=True))
