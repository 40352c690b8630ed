"""Reads the actuators' joint states from a ROS 2 bag, with no need of ROS."""

from array import array
from collections.abc import Iterator, Sequence
from math import isfinite
from pathlib import Path
from typing import Any

import numpy as np

from mb_dynamics.arrays import Floats
from mb_dynamics.errors import listing, unknown_name

_JOINT_STATE = "sensor_msgs/msg/JointState"
_SECOND = 10**9


def is_bag(path: Path) -> bool:
    return path.is_dir() or path.suffix in (".mcap", ".db3") or path.name == "metadata.yaml"


def read_bag(path: Path, topic: str, actuators: Sequence[str]) -> tuple[Floats, Floats, Floats]:
    """Times, positions and efforts. A value that is missing or not finite is a dropout."""
    series = {name: array("d") for name in actuators}
    named: dict[str, None] = {}
    origin = None
    for received, message in _messages(path, topic):
        stamp = message.header.stamp.sec * _SECOND + message.header.stamp.nanosec
        named.update(dict.fromkeys(message.name))
        values = message.name, message.position.tolist(), message.effort.tolist()
        for name, position, effort in zip(*values, strict=False):
            if name in series and isfinite(position + effort):
                # A driver that stamps nothing is timed by the recorder. A simulator starts at 0.
                origin = origin or (stamp, received)
                times = (stamp - origin[0]) / _SECOND, (received - origin[1]) / _SECOND
                series[name].extend((*times, position, effort))
    if missing := [name for name in actuators if name not in named]:
        raise ValueError(f"{path}: {topic} lacks {listing(missing)}; it has {listing(named)}")
    if empty := [name for name in actuators if not series[name]]:
        raise ValueError(
            f"{path}: {topic} never has both the position and the effort of {listing(empty)}; "
            "give the joints an effort state interface"
        )
    tables = [np.frombuffer(values).reshape(-1, 4) for values in series.values()]
    clock = 0 if any(table[:, 0].any() for table in tables) else 1
    return _merged([table[:, [clock, 2, 3]] for table in tables])


def _messages(path: Path, topic: str) -> Iterator[tuple[int, Any]]:
    from rosbags.rosbag2 import Reader  # slow to import
    from rosbags.typesys import Stores, get_typestore

    path.stat()
    bag = path.parent if path.name == "metadata.yaml" else path
    # Old bags do not define their types, but this one is the same in every distribution.
    types = get_typestore(Stores.ROS2_HUMBLE)
    try:
        with Reader(bag) as reader:
            states = [each for each in reader.connections if each.msgtype == _JOINT_STATE]
            if chosen := [each for each in states if each.topic.strip("/") == topic.strip("/")]:
                for _, received, data in reader.messages(chosen):
                    yield received, types.deserialize_cdr(data, _JOINT_STATE)
    except Exception as error:  # each storage and compression library has its own
        raise ValueError(
            f"{path} cannot be read as a ROS 2 bag: {str(error) or type(error).__name__}. If the "
            "recorder was killed, try `ros2 bag reindex`"
        ) from None
    if not chosen:
        topics = dict.fromkeys(each.topic for each in states)
        raise ValueError(f"{path}: {unknown_name('topic of joint states', topic, topics)}")


def _merged(tables: list[Floats]) -> tuple[Floats, Floats, Floats]:
    """Actuators that are published apart are brought to the stamps of the one with fewest."""
    times = min(tables, key=len)[:, 0]
    known, columns = np.ones(len(times), dtype=bool), []
    for table in tables:
        stamps, rows = np.unique(table[:, 0], return_index=True)
        columns.append([np.interp(times, stamps, values) for values in table[rows, 1:].T])
        if len(stamps) > 1:
            after = np.clip(np.searchsorted(stamps, times), 1, len(stamps) - 1)
            is_dense = stamps[after] - stamps[after - 1] < 2.5 * np.median(np.diff(stamps))
            known &= np.isin(times, stamps) | (
                is_dense & (stamps[0] < times) & (times < stamps[-1])
            )
    positions, efforts = np.transpose(columns, (1, 2, 0))
    return times[known], positions[known], efforts[known]
