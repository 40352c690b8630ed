"""Reads the actuators' joint states from a ROS 2 bag, without needing ROS."""

from array import array
from collections.abc import Iterator, Sequence
from math import isfinite, nan
from pathlib import Path
from typing import Any

import numpy as np

from mb_dynamics.core.arrays import Floats
from mb_dynamics.core.errors import listing, unknown_name

_JOINT_STATE = "sensor_msgs/msg/JointState"
_SECOND = 10**9
_STAMPED = 0.01  # the fraction of the messages that must have distinct stamps


def is_bag(path: Path) -> bool:
    return path.is_dir() or path.suffix in (".mcap", ".db3") or path.name == "metadata.yaml"


def read_bag(path: Path, topic: str, actuators: Sequence[str]) -> list[Floats]:
    """Return rows of (time, position, effort) for each actuator. A missing stamp is NaN."""
    series = {name: array("d") for name in actuators}
    named: dict[str, None] = {}
    first_stamp = first_received = 0
    for received, message in _messages(path, topic):
        stamp = message.header.stamp.sec * _SECOND + message.header.stamp.nanosec
        named.update(dict.fromkeys(message.name))
        values = message.name, message.position.tolist(), message.effort.tolist()
        for name, position, effort in zip(*values, strict=False):
            if name in series and isfinite(position + effort):
                first_stamp, first_received = first_stamp or stamp, first_received or received
                stamped = (stamp - first_stamp) / _SECOND if stamp else nan
                arrival = (received - first_received) / _SECOND
                series[name].extend((stamped, arrival, position, effort))
    if missing := [name for name in actuators if name not in named]:
        raise ValueError(f"{path}: {topic} lacks {listing(missing)}; it has {listing(named)}")
    if empty := [name for name in actuators if not series[name]]:
        raise ValueError(
            f"{path}: {topic} never has both the position and the effort of {listing(empty)}; "
            "give the joints an effort state interface"
        )
    tables = [np.frombuffer(values).reshape(-1, 4) for values in series.values()]
    # If the driver leaves its messages unstamped, use the times at which they were recorded.
    is_stamped = all(len(np.unique(t[np.isfinite(t[:, 0]), 0])) > _STAMPED * len(t) for t in tables)
    return [table[:, [0 if is_stamped else 1, 2, 3]] for table in tables]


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
    except Exception as error:  # each storage and compression library raises its own type
        raise ValueError(
            f"{path} cannot be read as a ROS 2 bag: {str(error) or type(error).__name__}. If the "
            "recorder was killed, try `ros2 bag reindex`"
        ) from None
    if not chosen:
        topics = dict.fromkeys(each.topic for each in states)
        raise ValueError(f"{path}: {unknown_name('topic of joint states', topic, topics)}")
