"""The simulator's commands, from their messages. A bad one raises ValueError."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from mb_dynamics.arrays import Floats, checked
from mb_dynamics.errors import listing


def read_array(message: Any, actuators: Sequence[str]) -> Floats:
    """The efforts of a Float64MultiArray."""
    if len(message.data) != len(actuators):
        raise ValueError(
            f"it has {len(message.data)} efforts; give one for each of {listing(actuators)}"
        )
    return checked("effort", message.data, (len(actuators),))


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
