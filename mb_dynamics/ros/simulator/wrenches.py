"""A wrench from its message."""

from typing import Any

from mb_dynamics.core.arrays import Floats, checked
from mb_dynamics.solver.robot import Robot


def read_task_wrench(message: Any, robot: Robot) -> tuple[Floats, bool]:
    """A WrenchStamped's force and moment, and whether they are in the task link's axes.

    Raises ValueError for one that is not finite, or in neither those axes nor the root's.
    """
    task, root, frame = robot.mechanism.task, robot.mechanism.root, message.header.frame_id
    if not task:
        raise ValueError("the robot has no task link for it to act on")
    if frame not in ("", root, task.link):
        raise ValueError(f"its frame_id must be empty, '{root}' or '{task.link}', not '{frame}'")
    force, moment = message.wrench.force, message.wrench.torque
    values = [force.x, force.y, force.z, moment.x, moment.y, moment.z]
    return checked("wrench", values, (6,)), frame == task.link
