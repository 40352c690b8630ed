"""Refuses a time column without a unit that is more probably not in seconds."""

from collections.abc import Iterator, Sequence

import numpy as np

from mb_dynamics.tables.reading import Chunk, Table

#: Read as milliseconds, a shorter step would be a rate of over 25 kHz.
_SHORTEST_STEP = 0.04
#: Given velocities that agree with the time speak for seconds, but may have been computed from it.
_SHORTEST_STEP_WITH_RATES = 0.5
#: The largest speed and mean acceleration, in SI, that are still plausible in milliseconds.
_SLOW = {"m": (0.03, 1e-3), "rad": (0.7, 2e-2)}
#: A file of efforts is refused with this many rows, if it outlasts the simulation by this factor.
_MANY_ROWS, _OUTLASTS = 5, 100


def checked_motion_time(
    table: Table, chunks: Iterator[Chunk], names: Sequence[str]
) -> Iterator[Chunk]:
    """Refuse, after its last chunk, a motion that has long steps and is slow throughout."""
    looks_slow, moves, step = not table.states_unit("t"), False, 0.0
    has_rates = any(f"{name}_vel" in table.header for name in names)
    for chunk in chunks:
        if looks_slow and np.ptp(chunk.times):
            step = float(np.median(np.diff(chunk.times)))
            for name in names:
                speeds = chunk.columns[f"{name}_vel"]
                mean_acceleration = np.abs(np.diff(speeds)).sum() / np.ptp(chunk.times)
                speed, acceleration = _SLOW[table.unit_of(name)]
                looks_slow &= bool(
                    np.abs(speeds).max() < speed and mean_acceleration < acceleration
                )
                moves |= bool(np.ptp(chunk.columns[name]) and speeds.any())
            looks_slow &= step >= (_SHORTEST_STEP_WITH_RATES if has_rates else _SHORTEST_STEP)
        yield chunk
    if looks_slow and moves:
        raise _refusal(table, step, "the motion is so slow that only gravity and friction act")


def check_schedule_time(table: Table, rows: Chunk, duration: float) -> None:
    """Refuse a file of efforts of which a simulation would use next to nothing."""
    times = rows.columns["t"]
    if not table.states_unit("t") and len(times) >= _MANY_ROWS:
        step = float(np.median(np.diff(rows.times)))
        if step >= _SHORTEST_STEP and np.ptp(times) > _OUTLASTS * duration:
            raise _refusal(table, step, f"the file lasts {np.ptp(times):g} s")


def _refusal(table: Table, step: float, finding: str) -> ValueError:
    likely = "ms" if step < 100 else "us" if step < 1e5 else "ns"
    return ValueError(
        f"{table.path}: t has no unit, and steps of {step:.3g}. In seconds, {finding}. Give the "
        f"unit of time, as with {table.unit_option('t', likely)}, or with [s] if it is seconds"
    )
