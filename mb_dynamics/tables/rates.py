"""Differentiates columns that come a chunk at a time, at even or uneven steps."""

from collections.abc import Iterator, Mapping

import numpy as np

from mb_dynamics.core.arrays import Floats
from mb_dynamics.tables.reading import ELAPSED, Chunk, Table

#: Each row's rates are those of the polynomial through this many rows around it.
STENCIL = 5


def with_rates(
    table: Table, chunks: Iterator[Chunk], rates: Mapping[str, tuple[str, int]]
) -> Iterator[Chunk]:
    """Add the columns in `rates`, each the first or second derivative of another."""
    rows, done = next(chunks), 0
    for chunk in chunks:
        if len(rows.lines) >= STENCIL:
            yield _differentiated(table, rows, rates, slice(done, -(STENCIL // 2)))
            rows, done = _part(rows, slice(-STENCIL, None)), STENCIL - STENCIL // 2
        columns = {name: np.append(rows.columns[name], new) for name, new in chunk.columns.items()}
        rows = Chunk(rows.lines + chunk.lines, columns)
    if len(rows.lines) < 3:
        raise ValueError(f"{table.path} needs three rows to be differentiated; or give the rates")
    yield _differentiated(table, rows, rates, slice(done, None))


def _part(chunk: Chunk, rows: slice) -> Chunk:
    return Chunk(chunk.lines[rows], {name: column[rows] for name, column in chunk.columns.items()})


def _differentiated(
    table: Table, chunk: Chunk, rates: Mapping[str, tuple[str, int]], wanted: slice
) -> Chunk:
    times, count = chunk.columns.get(ELAPSED, chunk.columns["t"]), len(chunk.lines)
    if (stalls := np.diff(times) <= 0).any():
        raise ValueError(f"{table.path}:{chunk.lines[stalls.argmax() + 1]}: t does not increase")
    rows, width = np.arange(count)[wanted, None], min(STENCIL, count)
    window = np.clip(rows - width // 2, 0, count - width) + np.arange(width)
    others = window[window != rows].reshape(len(rows), width - 1)
    result = _part(chunk, wanted)
    # Overflow gives rates that are not finite, which the caller refuses with their row.
    with np.errstate(all="ignore"):
        weights = _weights(times[others] - times[rows])
        for name, (source, order) in rates.items():
            values = chunk.columns[source]
            if table.unit_of(source) == "rad" and (jumps := np.abs(np.diff(values)) > np.pi).any():
                raise ValueError(
                    f"{table.path}:{chunk.lines[jumps.argmax() + 1]}: {source} jumps by more than "
                    "π; angles must not be wrapped, and degrees need (deg) in the header"
                )
            # Differences, so that a constant column has a rate of exactly 0.
            result.columns[name] = (weights[order - 1] * (values[others] - values[rows])).sum(1)
    return result


def _weights(offsets: Floats) -> tuple[Floats, Floats]:
    """The first two derivatives at 0 of Lagrange's basis on 0 and each row of `offsets`."""
    first = 1 / offsets
    for index, node in enumerate(offsets.T):
        for other in np.delete(offsets, index, axis=1).T:
            first[:, index] *= other / (other - node)
    return first, 2 * first * (1 / offsets - (1 / offsets).sum(axis=1, keepdims=True))
