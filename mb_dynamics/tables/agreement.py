"""Refuses a table whose velocity or acceleration columns contradict their source columns."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from mb_dynamics.core.arrays import Floats
from mb_dynamics.core.errors import listing
from mb_dynamics.tables.noise import noise_of
from mb_dynamics.tables.reading import Chunk, Table, joined
from mb_dynamics.tables.units import SHORT_TIMES

_SPANS = (4, 16, 64, 256)  # in steps
_TOLERANCE = 0.05  # of the column's largest rate
# A column that changes by less than this fraction of another's change counts as constant.
_AT_REST = 0.01
# In SI units: an error in a rate that never matters, and the most that rounding may add.
_NEGLIGIBLE_RATE, _COARSEST_RATE = 1e-3, 0.05
_WORST_STEPS, _DEVIATIONS = 2.5, 4.0
# The rows are a motion if their mean square step is below this fraction of their variance, or if
# the rates are in proportion to the steps.
_SMOOTH, _CORRELATION = 0.2, 0.99
_STATIC_STEP = 0.5  # seconds


class _Contradiction(NamedTuple):
    line: int
    rate: str
    #: The source's change, divided by the integral of the rate.
    factor: float
    text: str


def checked_rates(
    table: Table, chunks: Iterator[Chunk], positions: Sequence[str], *orders: Mapping[str, str]
) -> Iterator[Chunk]:
    """Each of `orders` maps the rate columns of one order to their source columns."""
    recent: list[Chunk] = []
    for chunk in chunks:
        rows = joined([*recent, chunk])
        recent = [rows.part(slice(-_SPANS[-1], None))]
        for order, sources in enumerate(orders, 1):
            with np.errstate(all="ignore"):
                found = list(_contradictions(rows, positions, sources)) if sources else []
            if found:
                rates = [name for each in orders for name in each]
                # Without given velocities, the accelerations have a wrong time's factor twice.
                factor = np.median([each.factor for each in found])
                unit = _unit_of_time(table, factor, 1 if orders[0] else order)
                remedy = (
                    f"If t is in {unit}, give {table.unit_option({'t': unit})}. If not, correct"
                    if unit
                    else "Correct"
                )
                raise ValueError(
                    f"{table.path}:{min(found).line}: {listing(each.text for each in found)}. "
                    f"{remedy} the signs, or give the units with "
                    f"{table.unit_option({each.rate: 'UNIT' for each in found})}; or have the "
                    f"rates computed, with {table.omit_option(rates)}. Rows that are separate "
                    "set-points may all have the same t"
                )
        yield chunk


def _unit_of_time(table: Table, factor: float, power: int) -> str | None:
    """Return the unit that would explain a contradiction by this factor, if `t` has none."""
    fitting = (unit for unit, seconds in SHORT_TIMES.items() if 0.5 < factor / seconds**power < 2)
    return None if table.states_unit("t") else next(fitting, None)


def _contradictions(
    rows: Chunk, positions: Sequence[str], sources: Mapping[str, str]
) -> Iterator[_Contradiction]:
    """Compare each source's change with the integral of its rate, over spans of rows.

    A span may be off by the error bound of the trapezoidal rule, which allows for long steps, and
    by a few times its worst step, which allows for noise and corners.
    """
    dt, rates = np.diff(rows.times), rows.stack(list(sources)).T
    x = rows.stack(positions).T
    is_static = dt.size and np.median(dt) >= _STATIC_STEP and not rates.any()
    if len(dt) < _SPANS[0] or is_static or not np.ptp(x, axis=1).any():
        return
    is_smooth = np.mean(np.diff(x) ** 2) < _SMOOTH * x.var(axis=1).mean()
    actual = np.diff(rows.stack(list(sources.values())).T) * (dt >= 0)
    dt = np.maximum(dt, 0)
    predicted = dt * (rates[:, 1:] + rates[:, :-1]) / 2
    peaks = np.abs(rates).max(axis=1, keepdims=True)
    floor = _AT_REST * np.minimum(peaks, np.abs(actual).sum(1, keepdims=True) / dt.sum()).max()
    allowed = dt * (np.abs(np.diff(rates)) / 2 + _TOLERANCE * peaks + floor + _NEGLIGIBLE_RATE)
    for index, (rate, source) in enumerate(sources.items()):
        residuals = actual[index] - predicted[index]
        if _first_mismatch(dt, residuals, allowed[index], 0.0) is None:
            continue
        # A rounded column may stay constant for many rows, so take the resolution of any column.
        steps = np.arange(len(rows.lines), dtype=float)
        noise = max(noise_of(steps, rows.columns[name]) for name in sources.values())
        slack = allowed[index] + dt * min(2 * noise_of(steps, rates[index]), _COARSEST_RATE)
        span = _first_mismatch(dt, residuals, slack, _DEVIATIONS * noise)
        if span is None:
            continue
        sizes = np.linalg.norm(predicted[index]) * np.linalg.norm(actual[index])
        if is_smooth or abs(predicted[index] @ actual[index]) > _CORRELATION * sizes:
            said, change = predicted[index, span].sum(), actual[index, span].sum()
            text = f"changes {change / said + 0.0:.3g} times as fast as {rate} says"
            text = text if said else f"changes although {rate} is 0"
            yield _Contradiction(rows.lines[span.start], rate, change / said, f"{source} {text}")


def _first_mismatch(
    dt: Floats, residuals: Floats, allowed: Floats, resolution: float
) -> slice | None:
    if (np.abs(residuals) <= allowed).all():
        return None
    for length in (span for span in _SPANS if span <= len(dt)):
        starts = np.append(np.arange(0, len(dt) - length, length), len(dt) - length)
        steps = starts + np.arange(length)[:, None]
        own = residuals[steps]
        bound = allowed[steps].sum(axis=0) + _WORST_STEPS * np.abs(own).max(axis=0) + resolution
        for start in starts[(np.abs(own.sum(axis=0)) > bound) & dt[steps].any(axis=0)][:1]:
            return slice(start, start + length)
    return None
