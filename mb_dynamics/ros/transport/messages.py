"""Compiled readers and writers of messages that are too frequent or long for rclpy's objects."""

from collections.abc import Sequence

import numpy as np

from mb_dynamics.core.arrays import Floats, Integers
from mb_dynamics.core.in_place import fill
from mb_dynamics.core.jit import inner, jit
from mb_dynamics.core.records import record
from mb_dynamics.ros.transport import cdr
from mb_dynamics.ros.transport.cdr import Bytes, Cursor, Names, Stream
from mb_dynamics.trajectory.spline import ACCELERATION, POSITION, VELOCITY

_POSE_SIZE, _COVARIANCE_SIZE = 7, 36


def reader(message: bytes) -> Stream:
    # A copy, since numba would compile everything again for an array that is read-only.
    return Stream(np.frombuffer(message, dtype=np.uint8).copy(), record(Cursor))


def writer(names: Sequence[str], rows: int = 1) -> Stream:
    """Allocate a stream that holds any of these messages, with up to `rows` trajectory points."""
    size = 64 + sum(len(name.encode()) + 8 for name in names) + rows * (48 + 32 * len(names))
    return Stream(np.zeros(size, dtype=np.uint8), record(Cursor))


def written(stream: Stream) -> bytes:
    return stream.data[: stream.cursor.offset].tobytes()


@inner
def read_stamp(stream: Stream) -> int:
    """Return the time at the start of a Clock or of a header. A header's frame_id comes next."""
    cdr.start_reading(stream)
    return cdr.read_time(stream)


@inner
def match_names(stream: Stream, names: Names, columns: Integers) -> tuple[int, int]:
    """Read a list of names, and store in `columns` the index in it of each of `names`, or -1.

    Return the list's length, and how many of `names` it contains, or -1 if one is repeated.
    """
    for index in range(len(columns)):
        columns[index] = -1
    count, found, repeated = cdr.read_count(stream), 0, False
    for column in range(count):
        index = cdr.read_name(stream, names)
        if index >= 0:
            repeated = repeated or columns[index] >= 0
            columns[index] = column
            found += 1
    return count, -1 if repeated else found


@inner
def read_joint_state(
    stream: Stream, names: Names, columns: Integers, point: Floats
) -> tuple[int, int]:
    """Read positions and velocities into `point`. Return the stamp and the number of rows given.

    That number is 0 for a message about other joints, and -1 for a malformed one. The last row
    gets the efforts, or NaN.
    """
    stamp = read_stamp(stream)
    cdr.skip_string(stream)
    count, found = match_names(stream, names, columns)
    positions = cdr.read_columns(stream, columns, point[POSITION])
    velocities = cdr.read_columns(stream, columns, point[VELOCITY])
    if not found and not stream.cursor.broken:
        return stamp, 0
    if stream.cursor.broken or found < 0 or positions != count or velocities not in (0, count):
        return stamp, -1
    if cdr.read_columns(stream, columns, point[-1]) != count or stream.cursor.broken:
        fill(point[-1], np.nan)
    return stamp, 2 if velocities else 1


@inner
def read_point(stream: Stream, columns: Integers, count: int, point: Floats) -> tuple[int, int]:
    """Read a JointTrajectoryPoint for `count` names into `point`, skipping its efforts.

    Return its time and the number of rows given, which is -1 if it is malformed.
    """
    given, complete = 0, True
    for order in range(ACCELERATION + 1):
        for axis in range(point.shape[1]):
            point[order, axis] = 0.0
        length = cdr.read_columns(stream, columns, point[order])
        if length:
            complete = complete and length == count and given == order
            given += 1
    cdr.claim(stream, 8, cdr.read_count(stream))
    time = cdr.read_time(stream)
    return time, given if given and complete and not stream.cursor.broken else -1


@jit
def read_points(
    stream: Stream, columns: Integers, times: Integers, points: Floats, given: Integers
) -> None:
    for row in range(len(times)):
        times[row], given[row] = read_point(stream, columns, len(columns), points[row])


@inner
def read_wrench(stream: Stream, frames: Names, values: Floats) -> tuple[int, int]:
    """Read a WrenchStamped. Return its stamp, and the index of its frame in `frames` or -1."""
    stamp = read_stamp(stream)
    frame = cdr.read_name(stream, frames)
    for component in range(len(values)):
        values[component] = cdr.read_float(stream)
    return stamp, frame


@inner
def read_odometry(stream: Stream, values: Floats) -> None:
    """Read the pose and the twist that follow an Odometry's child_frame_id."""
    for index in range(len(values)):
        if index == _POSE_SIZE:
            cdr.claim(stream, 8, _COVARIANCE_SIZE)
        values[index] = cdr.read_float(stream)


@inner
def read_imu(stream: Stream, values: Floats) -> bool:
    """Read an Imu's angular velocity and acceleration after its header. Return if it has the last.

    A covariance that starts with −1 marks a value as absent, and that reads as 0.
    """
    cdr.claim(stream, 8, 4 + 9)  # the orientation
    is_given = False
    for first in (0, 3):
        for index in range(first, first + 3):
            values[index] = cdr.read_float(stream)
        is_given = cdr.read_float(stream) != -1.0
        cdr.claim(stream, 8, 8)
        if not is_given:
            fill(values[first : first + 3], 0.0)
    return is_given


@inner
def write_wrench(stream: Stream, time: int, frames: Names, frame: int, values: Floats) -> None:
    cdr.start_writing(stream)
    cdr.write_time(stream, time)
    cdr.write_name(stream, frames, frame)
    for value in values:
        cdr.write_float(stream, value)


@jit
def read_array(data: Bytes, cursor: Cursor, values: Floats) -> int:
    """Read a Float64MultiArray and return its length, or -1. Like ros2_control, skip its layout."""
    stream = Stream(data, cursor)
    cdr.start_reading(stream)
    for _ in range(cdr.read_count(stream)):
        cdr.skip_string(stream)
        cdr.claim(stream, 4, 2)
    cdr.claim(stream, 4, 1)
    count = cdr.read_count(stream)
    for index in range(min(count, len(values))):
        values[index] = cdr.read_float(stream)
    return -1 if cursor.broken else count


@inner
def read_flag(stream: Stream) -> bool:
    """Read a Bool."""
    cdr.start_reading(stream)
    return cdr.read_integer(stream, 1) != 0


@inner
def write_flag(stream: Stream, value: bool) -> None:
    cdr.start_writing(stream)
    cdr.write_integer(stream, 1, int(value))


@jit
def write_clock(stream: Stream, time: int) -> None:
    cdr.start_writing(stream)
    cdr.write_time(stream, time)


@inner
def write_joint_state(stream: Stream, time: int, names: Names, rows: Floats) -> None:
    """Write a JointState. The first three `rows` are the positions, velocities and efforts."""
    cdr.start_writing(stream)
    cdr.write_header(stream, time)
    cdr.write_names(stream, names)
    for row in range(3):
        cdr.write_floats(stream, rows[row])


@inner
def write_array(stream: Stream, values: Floats) -> None:
    """Write a Float64MultiArray with an empty layout."""
    cdr.start_writing(stream)
    cdr.write_count(stream, 0)
    cdr.write_count(stream, 0)
    cdr.write_floats(stream, values)


@inner
def write_trajectory(
    stream: Stream, stamp: int, names: Names, times: Integers, table: Floats
) -> None:
    cdr.start_writing(stream)
    cdr.write_header(stream, stamp)
    cdr.write_names(stream, names)
    cdr.write_count(stream, len(times))
    for row in range(len(times)):
        for values in table[row]:
            cdr.write_floats(stream, values)
        cdr.write_time(stream, times[row] - stamp)
