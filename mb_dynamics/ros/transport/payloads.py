"""A payload from and to its message."""

from typing import Any

from geometry_msgs.msg import InertiaStamped

from mb_dynamics.model.payload import Payload
from mb_dynamics.ros.transport.key_values import frame_and_name
from mb_dynamics.solver.robot import Robot
from mb_dynamics.trajectory.spline import SECOND


def read_payload(message: Any, robot: Robot) -> Payload:
    """Raises ValueError for an InertiaStamped that is impossible, or not in the task frame."""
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
    message = InertiaStamped()
    message.header.stamp.sec, message.header.stamp.nanosec = divmod(stamp, SECOND)
    body, numbers = message.inertia, payload.parameters.tolist()
    body.m, body.com.x, body.com.y, body.com.z = numbers[:4]
    body.ixx, body.ixy, body.ixz, body.iyy, body.iyz, body.izz = numbers[4:]
    return message


def stamp_of(message: Any) -> int:
    return int(message.header.stamp.sec * SECOND + message.header.stamp.nanosec)
