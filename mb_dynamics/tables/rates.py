"""Adds the missing rates to a table's chunks, each with an estimate of its error."""

from collections.abc import Iterator, Mapping

import numpy as np

from mb_dynamics.core.arrays import Floats
from mb_dynamics.tables.differences import Derivatives, FiniteDifferences
from mb_dynamics.tables.noise import decimal_noise, noise_of
from mb_dynamics.tables.reading import Chunk, Table, joined
from mb_dynamics.tables.smoothing import WIDEST_WINDOW, NoisyColumn, smooth

#: Extra columns. `ERROR + rate` is the error of a source's highest rate, and `NOISE + source` the
#: noise that was smoothed away, or 0. `AT_END` marks the first and last rows, which are less
#: certain. `SAMPLED` is the time that the rates refer to.
ERROR, NOISE, AT_END, SAMPLED = "\0error ", "\0noise ", "\0at end", "\0sampled"

_BLOCK_ROWS, _PART_ROWS = 12_000, 4000
_MARGIN = WIDEST_WINDOW * 5 // 8  # the reach of a window from the rows that it serves
#: An error is negligible below this fraction of the largest rate, or below the roundoff, in SI.
_NEGLIGIBLE, _ROUNDOFF = 1e-3, 1e-6
#: Larger steps are not taken for rounding or noise, and are not smoothed.
_MOST_NOISE = {"m": 1e-3, "rad": 1e-2, "m/s": 0.1, "rad/s": 1.0}
#: Even steps replace the stamps if they cut the noise to this fraction.
_EVEN_IS_BETTER = 0.7


def with_rates(
    table: Table, chunks: Iterator[Chunk], rates: Mapping[str, tuple[str, int]]
) -> Iterator[Chunk]:
    """Add the columns in `rates`, which maps each to its source column and its order, 1 or 2."""
    waiting, done = [next(chunks)], 0
    for chunk in chunks:
        if sum(len(each.lines) for each in waiting) > _BLOCK_ROWS:
            rows = joined(waiting)
            yield from _in_parts(_differentiated(table, rows, rates).part(slice(done, -_MARGIN)))
            waiting, done = [rows.part(slice(-2 * _MARGIN, None))], _MARGIN
        waiting.append(chunk)
    if len((rows := joined(waiting)).lines) < 3:
        raise ValueError(f"{table.path} needs three rows to be differentiated; or give the rates")
    yield from _in_parts(_differentiated(table, rows, rates).part(slice(done, None)))


def _in_parts(rows: Chunk) -> Iterator[Chunk]:
    """The callers need much memory for each row, so give them fewer."""
    return (rows.part(slice(k, k + _PART_ROWS)) for k in range(0, len(rows.lines), _PART_ROWS))


def _differentiated(table: Table, chunk: Chunk, rates: Mapping[str, tuple[str, int]]) -> Chunk:
    if (stalls := np.diff(chunk.times) <= 0).any():
        raise ValueError(
            f"{table.path}:{chunk.lines[stalls.argmax() + 1]}: t does not increase; give each row "
            "its own time, with enough digits"
        )
    orders = dict(sorted(rates.values()))
    columns = chunk.columns | {AT_END: np.zeros(len(chunk.lines))}
    # An overflow gives rates that are not finite. The caller refuses them and names the row.
    with np.errstate(all="ignore"):
        times, noises = _sampling(chunk.times, {source: columns[source] for source in orders})
        differences = FiniteDifferences(times)
        results, noisy = {}, {}
        for source, order in orders.items():
            values, factor = columns[source], table.factor(source)
            noise = max(noises[source], factor * decimal_noise(values / factor))
            results[source] = found = differences.of(values, noise, order)
            is_noisy = noise * np.median(differences.gains[order - 1]) > _negligible(found, order)
            if is_noisy and noise < _MOST_NOISE[table.unit_of(source)]:
                noisy[source] = NoisyColumn(values, noise, order, found)
        smooth(times, list(noisy.values()))
    for source, order in orders.items():
        found, own = results[source], {k: rate for rate, (s, k) in rates.items() if s == source}
        columns |= {name: found.values[k] for k, name in {0: source, **own}.items()}
        is_exact = source not in noisy and found.error.max() < _negligible(found, order)
        columns[ERROR + own[order]] = np.zeros(len(times)) if is_exact else found.error
        columns[NOISE + source] = np.full(
            len(times), noisy[source].noise if source in noisy else 0.0
        )
        columns[AT_END] = np.maximum(columns[AT_END], found.at_end)
    return Chunk(chunk.lines, columns | {SAMPLED: times})


def _negligible(found: Derivatives, order: int) -> float:
    return float(_NEGLIGIBLE * np.abs(found.values[order]).max() + _ROUNDOFF)


def _sampling(stamps: Floats, columns: Mapping[str, Floats]) -> tuple[Floats, dict[str, float]]:
    """Return the times at which the rows were sampled, and each column's noise at those times.

    Stamps may be rounded or late, while the samples came at even steps. Then even steps make the
    motion smoother than the stamps do.
    """
    noises = {name: noise_of(stamps, values) for name, values in columns.items()}
    rows = np.arange(len(stamps)) - (len(stamps) - 1) / 2
    step = rows @ (stamps - stamps[0]) / (rows @ rows)
    even = stamps.mean() + step * rows
    if _ROUNDOFF * step < np.abs(stamps - even).max() < step:
        others = {name: noise_of(even, values) for name, values in columns.items()}
        if max(others.values()) < _EVEN_IS_BETTER * max(noises.values()):
            return even, others
    return stamps, noises
