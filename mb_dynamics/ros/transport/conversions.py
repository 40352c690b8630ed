"""Conversions between ROS messages and payloads, wrenches, waypoints and status values."""

from typing import Any

import numpy as np
from builtin_interfaces.msg import Duration
from diagnostic_msgs.msg import DiagnosticStatus, KeyValue
from geometry_msgs.msg import InertiaStamped, PoseStamped
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

from mb_dynamics.core.arrays import Floats, checked
from mb_dynamics.core.errors import listing
from mb_dynamics.model.payload import Payload
from mb_dynamics.model.spatial import Pose, quaternion_of, rotation_from_quaternion
from mb_dynamics.ros.transport.cdr import Stream, claim, read_count
from mb_dynamics.ros.transport.messages import read_points
from mb_dynamics.solver.robot import Robot
from mb_dynamics.trajectory.spline import SECOND
from mb_dynamics.trajectory.waypoints import Waypoints

# In seconds of wall time.
DIAGNOSTICS_PERIOD, WARNING_DURATION = 1.0, 5.0
#: The bytes of a serialized JointTrajectoryPoint whose arrays are empty.
_SMALLEST_POINT = 24


def read_payload(message: Any, robot: Robot) -> Payload:
    """Return an InertiaStamped's payload. Raise ValueError if impossible or in a wrong frame."""
    task, body = robot.mechanism.task, message.inertia
    frame, _ = frame_and_name(message.header.frame_id)
    if not task:
        raise ValueError("the robot has no task link to carry it")
    if frame not in ("", task.link):
        raise ValueError(f"its frame_id must be empty or '{task.link}', not '{frame}'")
    inertia = [
        [body.ixx, body.ixy, body.ixz],
        [body.ixy, body.iyy, body.iyz],
        [body.ixz, body.iyz, body.izz],
    ]
    return Payload(body.m, [body.com.x, body.com.y, body.com.z], inertia)


def payload_message(payload: Payload, stamp: int) -> InertiaStamped:
    message = stamped(InertiaStamped(), stamp)
    body, numbers = message.inertia, payload.parameters.tolist()
    body.m, body.com.x, body.com.y, body.com.z = numbers[:4]
    body.ixx, body.ixy, body.ixz, body.iyy, body.iyz, body.izz = numbers[4:]
    return message


def stamped(message: Any, stamp: int, frame: str = "") -> Any:
    """Fill in a message's header, and return the message."""
    header = message.header
    (header.stamp.sec, header.stamp.nanosec), header.frame_id = divmod(max(stamp, 0), SECOND), frame
    return message


def pose_message(pose: Pose) -> PoseStamped:
    message = PoseStamped()
    at, turn = message.pose.position, message.pose.orientation
    at.x, at.y, at.z = pose.position.tolist()
    turn.x, turn.y, turn.z, turn.w = quaternion_of(pose.rotation).tolist()
    return message


def read_pose(pose: Any) -> tuple[Floats, Floats | None]:
    """Return a Pose's position, and its rotation unless the quaternion is all zeros."""
    at, turn = pose.position, pose.orientation
    quaternion = checked("its orientation", [turn.x, turn.y, turn.z, turn.w], (4,))
    rotation = rotation_from_quaternion(quaternion) if quaternion.any() else None
    return checked("its position", [at.x, at.y, at.z], (3,)), rotation


def read_move(message: Any, coordinates: list[str]) -> tuple[list[str], Floats]:
    """Return the names and points of a trajectory without times. No names mean all coordinates."""
    names = list(message.joint_names) or coordinates * bool(len(message.points[0].positions))
    for index, point in enumerate(message.points):
        if len(point.positions) != len(names):
            raise ValueError(f"point {index}: it needs one position for each of {listing(names)}")
        time = point.time_from_start
        if time.sec or time.nanosec or any(point.velocities) or any(point.accelerations):
            raise ValueError(
                f"point {index}: a move has only positions, since the node times it; send a timed "
                "motion to ~/trajectory"
            )
    return names, np.array([point.positions for point in message.points], dtype=float)


def stamp_of(message: Any) -> int:
    """Return the stamp in a message's header, in nanoseconds."""
    return int(message.header.stamp.sec * SECOND + message.header.stamp.nanosec)


def read_task_wrench(message: Any, robot: Robot) -> tuple[Floats, bool]:
    """Return a WrenchStamped's force and moment, and whether they are in the task link's axes.

    Raise ValueError if it is not finite, or is in neither those axes nor the root's.
    """
    task, root, frame = robot.mechanism.task, robot.mechanism.root, message.header.frame_id
    if not task:
        raise ValueError("the robot has no task link for it to act on")
    if frame not in ("", root, task.link):
        raise ValueError(f"its frame_id must be empty, '{root}' or '{task.link}', not '{frame}'")
    force, moment = message.wrench.force, message.wrench.torque
    values = [force.x, force.y, force.z, moment.x, moment.y, moment.z]
    return checked("wrench", values, (6,)), frame == task.link


def read_text(stream: Stream) -> str:
    size = read_count(stream)
    start = claim(stream, 1, size)
    return stream.data[start : start + size][:-1].tobytes().decode(errors="replace")


def read_waypoints(stream: Stream) -> Waypoints | None:
    """Read what follows the header of a serialized trajectory. Return None if it has no points."""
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
    """Return a trajectory that starts at once, and whose outcome is reported under `name`."""
    message = JointTrajectory(joint_names=list(waypoints.names))
    message.header.frame_id = name and f"#{name}"
    for time, point in zip(waypoints.times.tolist(), waypoints.points.tolist(), strict=True):
        fields = zip(
            ("positions", "velocities", "accelerations"), point[: waypoints.given], strict=False
        )
        after = Duration(sec=time // SECOND, nanosec=time % SECOND)
        message.points.append(JointTrajectoryPoint(time_from_start=after, **dict(fields)))
    return message


def status_message(node: Any, robot: str, level: bytes, text: str, **values: object) -> Any:
    pairs = [KeyValue(key=key, value=str(value)) for key, value in values.items()]
    name = node.get_fully_qualified_name()
    return DiagnosticStatus(level=level, name=name, message=text, hardware_id=robot, values=pairs)


def values_of(status: Any) -> dict[str, str]:
    return {pair.key: pair.value for pair in status.values}


def frame_and_name(frame_id: str) -> tuple[str, str]:
    """Split a frame_id such as `base#pick-7` into the frame and the name of the request."""
    frame, _, name = frame_id.partition("#")
    return frame, name


def seconds(stamp: int) -> str:
    return f"{stamp // SECOND}.{stamp % SECOND:09d}"
