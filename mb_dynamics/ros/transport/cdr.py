"""Read and write CDR, the wire format of ROS messages, in compiled code.

A read or write outside the buffer does nothing but mark the cursor as broken.
"""

from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from mb_dynamics.core.arrays import Floats, Integers
from mb_dynamics.core.jit import inner
from mb_dynamics.trajectory.spline import SECOND

Bytes: TypeAlias = NDArray[np.uint8]

# The first four bytes name the encoding, and alignment is counted from their end.
_PREAMBLE = 4
_LITTLE_ENDIAN = 1


class Cursor:
    offset: int
    big_endian: bool
    broken: bool


class Stream(NamedTuple):
    data: Bytes
    cursor: Cursor


class Names(NamedTuple):
    """Strings in UTF-8, each in a row that is padded with zeros."""

    text: Bytes
    lengths: Integers


def names_of(strings: list[str]) -> Names:
    encoded = [string.encode() for string in strings]
    text = np.zeros((len(encoded), max(map(len, encoded), default=0) + 1), dtype=np.uint8)
    for row, name in zip(text, encoded, strict=True):
        row[: len(name)] = list(name)
    return Names(text, np.array([len(name) for name in encoded], dtype=np.int64))


def strings_of(names: Names) -> list[str]:
    rows = zip(names.text, names.lengths, strict=True)
    return [row[: max(length, 0)].tobytes().decode(errors="replace") for row, length in rows]


@inner
def start_reading(stream: Stream) -> None:
    data, cursor = stream
    cursor.offset = _PREAMBLE
    cursor.broken = len(data) < _PREAMBLE or data[0] != 0 or data[1] > _LITTLE_ENDIAN
    cursor.big_endian = not cursor.broken and data[1] != _LITTLE_ENDIAN


@inner
def start_writing(stream: Stream) -> None:
    for index in range(_PREAMBLE):
        stream.data[index] = _LITTLE_ENDIAN if index == 1 else 0
    start_reading(stream)


@inner
def claim(stream: Stream, size: int, count: int) -> int:
    """Advance past `count` aligned items of `size` bytes. Return where they start, or -1."""
    cursor = stream.cursor
    start = cursor.offset + ((_PREAMBLE - cursor.offset) % size if count else 0)
    if cursor.broken or start + size * count > len(stream.data):
        cursor.broken = True
        return -1
    cursor.offset = start + size * count
    return start


@inner
def read_integer(stream: Stream, size: int) -> int:
    start, bits = claim(stream, size, 1), 0
    if start >= 0:
        for place in range(size):
            index = place if stream.cursor.big_endian else size - 1 - place
            bits = bits << 8 | int(np.int64(stream.data[start + index]))
    return bits


@inner
def write_integer(stream: Stream, size: int, bits: int) -> None:
    start = claim(stream, size, 1)
    if start >= 0:
        for place in range(size):
            stream.data[start + place] = bits >> 8 * place & 0xFF


@inner
def read_count(stream: Stream) -> int:
    """Read the length of a sequence or string. It may not exceed the bytes that are left."""
    count = read_integer(stream, 4)
    if count > len(stream.data) - stream.cursor.offset:
        stream.cursor.broken = True
        return 0
    return count


@inner
def read_time(stream: Stream) -> int:
    """Read a Time or a Duration, in nanoseconds."""
    seconds = read_integer(stream, 4)
    return (seconds - (seconds >> 31 << 32)) * SECOND + read_integer(stream, 4)


@inner
def read_float(stream: Stream) -> float:
    return float(np.int64(read_integer(stream, 8)).view(np.float64))


@inner
def read_name(stream: Stream, names: Names) -> int:
    """Read a string, and return its index in `names`, or -1."""
    size = read_count(stream)
    start, length = claim(stream, 1, size), max(size - 1, 0)
    for row in range(len(names.lengths) if start >= 0 else 0):
        same = names.lengths[row] == length
        for index in range(length if same else 0):
            same = same and names.text[row, index] == stream.data[start + index]
        if same:
            return row
    return -1


@inner
def store_name(stream: Stream, names: Names, row: int) -> bool:
    """Read a string into this row of `names`, unless it is empty or does not fit."""
    size = read_count(stream)
    start = claim(stream, 1, size)
    fits = start >= 0 and 1 < size <= names.text.shape[1]
    if fits:
        names.lengths[row] = size - 1
        for index in range(size):
            names.text[row, index] = stream.data[start + index]
    return fits


@inner
def skip_string(stream: Stream) -> None:
    claim(stream, 1, read_count(stream))


@inner
def read_columns(stream: Stream, columns: Integers, values: Floats) -> int:
    """Read a sequence of floats and return its length. `values[i]` gets its entry `columns[i]`."""
    count = read_count(stream)
    start = claim(stream, 8, count)
    end = stream.cursor.offset
    for index in range(len(columns) if start >= 0 else 0):
        if 0 <= columns[index] < count:
            stream.cursor.offset = start + 8 * columns[index]
            values[index] = read_float(stream)
    stream.cursor.offset = end
    return count


@inner
def write_count(stream: Stream, count: int) -> None:
    write_integer(stream, 4, count)


@inner
def write_time(stream: Stream, time: int) -> None:
    write_integer(stream, 4, time // SECOND)
    write_integer(stream, 4, time % SECOND)


@inner
def write_floats(stream: Stream, values: Floats) -> None:
    write_count(stream, len(values))
    for value in values:
        write_float(stream, value)


@inner
def write_float(stream: Stream, value: float) -> None:
    write_integer(stream, 8, int(np.float64(value).view(np.int64)))


@inner
def write_header(stream: Stream, time: int) -> None:
    """Write a header with an empty frame_id."""
    write_time(stream, time)
    write_count(stream, 1)
    write_integer(stream, 1, 0)


@inner
def write_names(stream: Stream, names: Names) -> None:
    write_count(stream, len(names.lengths))
    for row in range(len(names.lengths)):
        write_name(stream, names, row)


@inner
def write_name(stream: Stream, names: Names, row: int) -> None:
    write_count(stream, names.lengths[row] + 1)
    for index in range(names.lengths[row] + 1):
        write_integer(stream, 1, int(names.text[row, index]))
