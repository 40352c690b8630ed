"""The messages that are too frequent or too long for rclpy's Python objects."""

from collections.abc import Sequence

import numpy as np

from mb_dynamics.core.arrays import Floats, Integers
from mb_dynamics.core.jit import inner, jit
from mb_dynamics.core.records import record
from mb_dynamics.ros.transport.cdr import (
    Cursor,
    Names,
    Stream,
    claim,
    read_byte,
    read_columns,
    read_count,
    read_float,
    read_name,
    read_time,
    skip_string,
    start_reading,
    start_writing,
    write_byte,
    write_count,
    write_floats,
    write_header,
    write_names,
    write_time,
)
from mb_dynamics.trajectory.spline import ACCELERATION, POSITION, VELOCITY


def reader(message: bytes) -> Stream:
    # A copy, since numba would compile everything again for an array that is read-only.
    return Stream(np.frombuffer(message, dtype=np.uint8).copy(), record(Cursor))


def writer(names: Sequence[str], rows: int = 1) -> Stream:
    """Room for any message here with these names and, for a trajectory, this many points."""
    size = 64 + sum(len(name.encode()) + 8 for name in names) + rows * (48 + 32 * len(names))
    return Stream(np.zeros(size, dtype=np.uint8), record(Cursor))


def written(stream: Stream) -> bytes:
    return stream.data[: stream.cursor.offset].tobytes()


@inner
def read_stamp(stream: Stream) -> int:
    """Start on a Clock, or on a message with a header, whose frame_id comes next."""
    start_reading(stream)
    return read_time(stream)


@inner
def match_names(stream: Stream, names: Names, columns: Integers) -> tuple[int, int]:
    """Read a list of names, and write where in it each of `names` is, or -1.

    Return its length, and how many of `names` it has: -1 if it has one twice.
    """
    for index in range(len(columns)):
        columns[index] = -1
    count, found, repeated = read_count(stream), 0, False
    for column in range(count):
        index = read_name(stream, names)
        if index >= 0:
            repeated = repeated or columns[index] >= 0
            columns[index] = column
            found += 1
    return count, -1 if repeated else found


@inner
def read_joint_state(
    stream: Stream, names: Names, columns: Integers, point: Floats
) -> tuple[int, int]:
    """Return the stamp and how many rows of `point` were given.

    That is 0 for a message about other joints, and -1 for a malformed one.
    """
    stamp = read_stamp(stream)
    skip_string(stream)
    count, found = match_names(stream, names, columns)
    positions = read_columns(stream, columns, point[POSITION])
    velocities = read_columns(stream, columns, point[VELOCITY])
    if not found and not stream.cursor.broken:
        return stamp, 0
    if stream.cursor.broken or found < 0 or positions != count or velocities not in (0, count):
        return stamp, -1
    return stamp, 2 if velocities else 1


@inner
def read_point(stream: Stream, columns: Integers, count: int, point: Floats) -> tuple[int, int]:
    """Read a JointTrajectoryPoint for `count` names, but for its efforts.

    Return its time and how many rows it gives, which is -1 if it is malformed.
    """
    given, complete = 0, True
    for order in range(ACCELERATION + 1):
        for axis in range(point.shape[1]):
            point[order, axis] = 0.0
        length = read_columns(stream, columns, point[order])
        if length:
            complete = complete and length == count and given == order
            given += 1
    claim(stream, 8, read_count(stream))
    time = read_time(stream)
    return time, given if given and complete and not stream.cursor.broken else -1


@jit
def read_points(
    stream: Stream, columns: Integers, times: Integers, points: Floats, given: Integers
) -> None:
    for row in range(len(times)):
        times[row], given[row] = read_point(stream, columns, len(columns), points[row])


@inner
def read_wrench(stream: Stream, frames: Names, values: Floats) -> tuple[int, int]:
    """Return the stamp, and which of `frames` it is in, or -1."""
    stamp = read_stamp(stream)
    frame = read_name(stream, frames)
    for component in range(len(values)):
        values[component] = read_float(stream)
    return stamp, frame


@inner
def read_flag(stream: Stream) -> bool:
    """A Bool."""
    start_reading(stream)
    return read_byte(stream) != 0


@inner
def write_flag(stream: Stream, value: bool) -> None:
    start_writing(stream)
    write_byte(stream, int(value))


@jit
def write_clock(stream: Stream, time: int) -> None:
    start_writing(stream)
    write_time(stream, time)


@inner
def write_joint_state(stream: Stream, time: int, names: Names, rows: Floats) -> None:
    """The first three `rows` are the positions, velocities and efforts."""
    start_writing(stream)
    write_header(stream, time)
    write_names(stream, names)
    for row in range(3):
        write_floats(stream, rows[row])


@inner
def write_array(stream: Stream, values: Floats) -> None:
    """A Float64MultiArray with no dimensions and no offset."""
    start_writing(stream)
    write_count(stream, 0)
    write_count(stream, 0)
    write_floats(stream, values)


@inner
def write_trajectory(
    stream: Stream, stamp: int, names: Names, times: Integers, table: Floats
) -> None:
    start_writing(stream)
    write_header(stream, stamp)
    write_names(stream, names)
    write_count(stream, len(times))
    for row in range(len(times)):
        for values in table[row]:
            write_floats(stream, values)
        write_time(stream, times[row] - stamp)
