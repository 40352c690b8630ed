"""Reads the simulator's commands from their messages. A bad one raises ValueError."""

from collections.abc import Callable, Sequence
from math import isfinite, isnan
from typing import Any

import numpy as np

from mb_dynamics.core.arrays import Floats, checked
from mb_dynamics.core.errors import listing
from mb_dynamics.core.records import record
from mb_dynamics.ros.transport.cdr import Cursor
from mb_dynamics.ros.transport.messages import read_array

_PLURALS = {"position": "positions", "velocity": "velocities", "effort": "efforts"}


class ArrayReader:
    """Reads serialized Float64MultiArrays, since rclpy's objects cost ten steps of physics."""

    def __init__(self, actuators: Sequence[str], quantity: str = "effort") -> None:
        self._actuators, self._quantity, self._cursor = actuators, quantity, record(Cursor)
        # So that nothing is left to compile once time runs.
        read_array(np.zeros(0, dtype=np.uint8), self._cursor, np.zeros(0))

    def __call__(self, message: bytes) -> Floats:
        values = np.empty(len(self._actuators))
        count = read_array(np.frombuffer(bytearray(message), np.uint8), self._cursor, values)
        if count < 0:
            raise ValueError("the message is damaged, or not in plain CDR")
        if count != len(values):
            names, plural = listing(self._actuators), _PLURALS[self._quantity]
            raise ValueError(f"it has {count} {plural}; give one for each of {names}")
        is_finite = all(map(isfinite, values.tolist()))
        return values if is_finite else checked(self._quantity, values, values.shape)


def read_joint_command(
    message: Any, actuators: Sequence[str], followed: str, latest: Callable[[str], Floats]
) -> dict[str, Floats]:
    """Return a JointState's commands by quantity: the one `followed`, and any effort offset.

    Actuators that it does not name keep their `latest` command. ros2_control's topic-based hardware
    names all of its joints, but fills each array only for those with such a command interface.
    """
    names = list(message.name)
    named = [name for name in names if name in actuators]
    if not named or len(set(named)) < len(named):
        raise ValueError(f"it names {listing(names)}; name each of {listing(actuators)} once")
    commands, others = {}, len(names) - len(named)
    for quantity, plural in _PLURALS.items():
        values = getattr(message, quantity)
        if quantity not in (followed, "effort"):
            if len(values) > others:
                taken = "efforts alone" if followed == "effort" else _PLURALS[followed]
                raise ValueError(
                    f"it has {plural} for actuators, which take {taken}; "
                    "remove that command interface, or change drive_mode"
                )
        elif len(values) in (len(names), len(named)):
            given = dict(zip(names if len(values) == len(names) else named, values, strict=True))
            # An interface that no controller has claimed holds NaN.
            if quantity == followed or not all(isnan(given[name]) for name in named):
                held = zip(actuators, latest(quantity), strict=True)
                merged = [given.get(name, value) for name, value in held]
                commands[quantity] = checked(quantity, merged, (len(actuators),))
        elif quantity == followed or len(values) > others:
            raise ValueError(
                f"it has {len(values)} {plural}; give one for each name, "
                f"or for each of {listing(named)}"
            )
    return commands


def is_idle(message: Any, followed: str) -> bool:
    """Return whether this is what that hardware sends before any controller is active."""
    values = getattr(message, followed)
    return bool(len(values)) and not np.nan_to_num(values).any()
