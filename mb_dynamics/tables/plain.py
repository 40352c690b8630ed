"""Parses rows that are only numbers, as a program writes them, many times as fast as `csv` does."""

from itertools import repeat

import numpy as np
import orjson

from mb_dynamics.core.arrays import Floats

_NUMBER = b"+-.0123456789eE "


def plain_numbers(lines: list[str], separator: str, width: int) -> Floats | None:
    """Return (lines, width), or None unless every cell is a number that JSON allows."""
    if set(map(str.count, lines, repeat(separator))) != {width - 1}:
        return None
    text, ends = "".join(lines).encode().removesuffix(b"\n"), f"{separator}\n".encode()
    if text.translate(None, _NUMBER + ends):
        return None
    try:
        numbers = orjson.loads(b"[" + text.translate(bytes.maketrans(ends, b",,")) + b"]")
        return np.array(numbers, dtype=float).reshape(len(lines), width)
    except ValueError:
        return None
