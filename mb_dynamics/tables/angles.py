"""Undoes the jumps of 2π in an angle that was wrapped to one turn."""

from collections.abc import Iterator, Sequence

import numpy as np

from mb_dynamics.tables.reading import Chunk, Table

_TURN = 2 * np.pi
_WRAPPED_RANGE = _TURN + 0.01
# With a velocity, the unwrapped step is within this share of the predicted one, and this many rad.
_SHARE, _LARGEST_MISMATCH = 0.25, 0.5
# No joint turns once within this many seconds from rest to rest, so noise is allowed for too.
_SHORT_STEP, _NOISE = 0.1, 0.05


def unwrapped(table: Table, chunks: Iterator[Chunk], names: Sequence[str]) -> Iterator[Chunk]:
    """Unwrap the angles among `names`. A jump that the velocity does not explain away stays."""
    angles = [name for name in names if table.unit_of(name) == "rad"]
    turns, last = dict.fromkeys(angles, 0.0), None
    for chunk in chunks:
        last = last or chunk.part(slice(1))
        steps, columns = np.diff(chunk.times, prepend=last.times), dict(chunk.columns)
        for name in angles:
            values = np.append(last.columns[name], columns[name])
            jumps = np.diff(values)
            is_jump, wraps = np.abs(jumps) > np.pi, np.sign(jumps)
            is_inside = np.maximum(np.abs(values[1:]), np.abs(values[:-1])) < _WRAPPED_RANGE
            if (rate := f"{name}_vel") in columns:
                speeds = np.append(last.columns[rate], columns[rate])
                predicted = steps * (speeds[1:] + speeds[:-1]) / 2
                slack = _SHARE * np.abs(predicted) + _NOISE * (steps > 0) * (steps < _SHORT_STEP)
                mismatch = np.abs(jumps - _TURN * wraps - predicted)
                is_wrap = is_jump & is_inside & (mismatch < np.minimum(slack, _LARGEST_MISMATCH))
            else:
                is_wrap = is_jump & is_inside & (np.abs(jumps - _TURN * wraps) < np.pi / 2)
                for row in np.flatnonzero(is_jump & ~is_wrap)[:1]:
                    option = table.unit_option(dict.fromkeys(angles, "deg"))
                    raise ValueError(
                        f"{table.path}:{chunk.lines[row]}: {name} jumps by more than π, and not by "
                        f"a turn. If angles are in degrees, give {option}; if not, give more "
                        "rows, or the rates"
                    )
            counts = turns[name] + np.cumsum(wraps * is_wrap)
            columns[name], turns[name] = columns[name] - _TURN * counts, counts[-1]
        last = chunk.part(slice(-1, None))
        yield Chunk(chunk.lines, columns)
