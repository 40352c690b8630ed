"""Waypoints from and to a JointTrajectory."""

import numpy as np
from builtin_interfaces.msg import Duration
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

from mb_dynamics.ros.transport.cdr import Stream, claim, read_count
from mb_dynamics.ros.transport.messages import read_points
from mb_dynamics.trajectory.spline import SECOND
from mb_dynamics.trajectory.waypoints import Waypoints

_SMALLEST_POINT = 24


def read_text(stream: Stream) -> str:
    size = read_count(stream)
    start = claim(stream, 1, size)
    return stream.data[start : start + size][:-1].tobytes().decode(errors="replace")


def read_waypoints(stream: Stream) -> Waypoints | None:
    """Read on from a serialized trajectory's header. None if it has no points."""
    names = [read_text(stream) for _ in range(read_count(stream))]
    count = read_count(stream)
    if stream.cursor.broken or count * _SMALLEST_POINT > len(stream.data):
        raise ValueError("the message is damaged, or not in plain CDR")
    if not count:
        return None
    if count * len(names) * 8 > len(stream.data):
        raise ValueError(f"its points must each have {len(names)} positions, one for each name")

    times, given = np.zeros((2, count), dtype=np.int64)
    points = np.zeros((count, 3, len(names)))
    read_points(stream, np.arange(len(names)), times, points, given)
    for index in np.flatnonzero(given < 0)[:1]:
        raise ValueError(
            f"point {index}: it needs {len(names)} positions, one for each name, and may add "
            "as many velocities, and then as many accelerations"
        )
    for index in np.flatnonzero(given != given[0])[:1]:
        raise ValueError(
            f"point {index}: it does not give the same fields as point 0; "
            "give velocities and accelerations for all points or for none"
        )
    return Waypoints(names, times, points, int(given[0]))


def trajectory_message(waypoints: Waypoints, name: str = "") -> JointTrajectory:
    """A trajectory that starts at once, and whose outcome is told under `name`."""
    message = JointTrajectory(joint_names=list(waypoints.names))
    message.header.frame_id = name and f"#{name}"
    for time, point in zip(waypoints.times.tolist(), waypoints.points.tolist(), strict=True):
        fields = zip(
            ("positions", "velocities", "accelerations"), point[: waypoints.given], strict=False
        )
        after = Duration(sec=time // SECOND, nanosec=time % SECOND)
        message.points.append(JointTrajectoryPoint(time_from_start=after, **dict(fields)))
    return message
