"""Refuses a time column without a unit that is more probably not in seconds."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from mb_dynamics.tables.rates import ERROR
from mb_dynamics.tables.reading import Chunk, Table
from mb_dynamics.tables.units import SHORT_TIMES

#: Read as milliseconds, a shorter step would be a rate of over 25 kHz.
_SHORTEST_STEP = 0.04
#: Given velocities that agree with the time speak for seconds, but may have been computed from it.
_SHORTEST_STEP_WITH_RATES = 0.5
#: The largest speed and mean acceleration, in SI, that are still plausible in milliseconds.
_SLOW = {"m": (0.03, 1e-3), "rad": (0.7, 2e-2)}
#: A file of efforts is refused with this many rows, if it outlasts the simulation by this factor.
_MANY_ROWS, _OUTLASTS = 5, 100
#: In fewer rows, the errors of the rates come from the long steps, and not from noise.
_ROWS_WITH_NOISE = 30


def checked_motion_time(
    table: Table, chunks: Iterator[Chunk], names: Sequence[str]
) -> Iterator[Chunk]:
    """Refuse, after its last chunk, a motion that has long steps and is slow throughout."""
    has_rates = any(f"{name}_vel" in table.header for name in names)
    pace, moves, step = 0.0, False, np.inf
    for chunk in chunks:
        if not table.states_unit("t") and np.ptp(chunk.times):
            step = min(step, float(np.median(np.diff(chunk.times))))
            for name in names:
                pace = max(pace, _pace(chunk, name, table.unit_of(name)))
                moves |= bool(np.ptp(chunk.columns[name]) and chunk.columns[f"{name}_vel"].any())
        yield chunk
    if moves and pace < 1 and step >= (_SHORTEST_STEP_WITH_RATES if has_rates else _SHORTEST_STEP):
        finding = "the motion is so slow that only gravity and friction act"
        raise _refusal(table, step, finding, lambda unit: pace < unit)


def _pace(chunk: Chunk, name: str, unit: str) -> float:
    """Return how many times as fast as `_SLOW` a coordinate moves, its noise aside."""
    speeds, duration = chunk.columns[f"{name}_vel"], np.ptp(chunk.times)
    errors = chunk.columns.get(f"{ERROR}{name}_acc", np.zeros(1))
    noise = np.median(errors) * (len(speeds) >= _ROWS_WITH_NOISE)
    speed = np.abs(speeds).max() - noise * duration / len(speeds)
    acceleration = max(np.abs(np.diff(speeds)).sum() / duration - noise, 0)
    return float(max(speed / _SLOW[unit][0], np.sqrt(acceleration / _SLOW[unit][1])))


def check_schedule_time(table: Table, rows: Chunk, duration: float) -> None:
    """Refuse a file of efforts of which a simulation would use next to nothing."""
    times = rows.columns["t"]
    if not table.states_unit("t") and len(times) >= _MANY_ROWS:
        step, length = float(np.median(np.diff(rows.times))), float(np.ptp(times))

        def outlasts(unit: float) -> bool:
            return unit * length > _OUTLASTS * duration

        if step >= _SHORTEST_STEP and outlasts(1.0):
            raise _refusal(table, step, f"the file lasts {length:g} s", outlasts)


def _refusal(
    table: Table, step: float, finding: str, is_too_long: Callable[[float], bool]
) -> ValueError:
    """Suggest the longest unit in which the finding, or the long steps, would go away."""
    fitting = (
        name
        for name, unit in SHORT_TIMES.items()
        if unit * step < _SHORTEST_STEP or not is_too_long(unit)
    )
    option = table.unit_option({"t": next(fitting, "ns")})
    return ValueError(
        f"{table.path}: t has no unit, and steps of {step:.3g}. In seconds, {finding}. Give the "
        f"unit of time, as with {option}, or with [s] if it is seconds"
    )
