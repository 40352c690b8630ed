"""The simulator's commands, from their messages. A bad one raises ValueError."""

from collections.abc import Sequence
from math import isfinite
from typing import Any

import numpy as np

from mb_dynamics.arrays import Floats, checked
from mb_dynamics.control.records import record
from mb_dynamics.errors import listing
from mb_dynamics.jit import jit
from mb_dynamics.ros.cdr import (
    Bytes,
    Cursor,
    Stream,
    claim,
    read_count,
    read_float,
    skip_string,
    start_reading,
)


class ArrayReader:
    """Reads serialized Float64MultiArrays, since rclpy's objects cost ten steps of physics."""

    def __init__(self, actuators: Sequence[str]) -> None:
        self._actuators, self._cursor = actuators, record(Cursor)
        # So that nothing is left to compile once time runs.
        _read_array(np.zeros(0, dtype=np.uint8), self._cursor, np.zeros(0))

    def __call__(self, message: bytes) -> Floats:
        efforts = np.empty(len(self._actuators))
        count = _read_array(np.frombuffer(bytearray(message), np.uint8), self._cursor, efforts)
        if count < 0:
            raise ValueError("the message is damaged, or not in plain CDR")
        if count != len(efforts):
            names = listing(self._actuators)
            raise ValueError(f"it has {count} efforts; give one for each of {names}")
        is_finite = all(map(isfinite, efforts.tolist()))
        return efforts if is_finite else checked("effort", efforts, efforts.shape)


@jit
def _read_array(data: Bytes, cursor: Cursor, values: Floats) -> int:
    """Return how many values it has, or -1. As in ros2_control, the layout does not count."""
    stream = Stream(data, cursor)
    start_reading(stream)
    for _ in range(read_count(stream)):
        skip_string(stream)
        claim(stream, 4, 2)
    claim(stream, 4, 1)
    count = read_count(stream)
    for index in range(min(count, len(values))):
        values[index] = read_float(stream)
    return -1 if cursor.broken else count


def read_joint_command(message: Any, actuators: Sequence[str], last: Floats) -> Floats:
    """The efforts of a JointState, and `last` for the actuators that it does not name.

    ros2_control's topic-based hardware names all of its joints, but fills each array only for
    those that have such a command interface.
    """
    names = list(message.name)
    ours = [name for name in names if name in actuators]
    if not ours or len(set(ours)) < len(ours):
        raise ValueError(f"it names {listing(names)}; name each of {listing(actuators)} once")
    if max(len(message.position), len(message.velocity)) > len(names) - len(ours):
        raise ValueError(
            "it has positions or velocities for actuators, which take efforts alone; "
            "give them no other command interface"
        )
    if len(message.effort) not in (len(names), len(ours)):
        raise ValueError(
            f"it has {len(message.effort)} efforts; give one for each name, "
            f"or for each of {listing(ours)}"
        )
    owners = names if len(message.effort) == len(names) else ours
    given = dict(zip(owners, message.effort, strict=True))
    efforts = [given.get(name, held) for name, held in zip(actuators, last, strict=True)]
    return checked("effort", efforts, last.shape)


def is_idle(message: Any) -> bool:
    """Whether a JointState is what that hardware sends before any controller is active."""
    return bool(len(message.effort)) and not np.nan_to_num(message.effort).any()
