"""The units of joints and coordinates, and the formatting of numbers."""

from typing import NamedTuple

import numpy as np

from mb_dynamics.solver.robot import Robot


class Units(NamedTuple):
    position: str
    speed: str
    effort: str


ANGULAR, LINEAR = Units("rad", "rad/s", "N m"), Units("m", "m/s", "N")


def units_of(robot: Robot, name: str) -> Units:
    """Return the units of a joint, or of a coordinate of the task link's pose."""
    joints, task = robot.mechanism.joint_index, robot.mechanism.task
    if name in ("x", "y", "z") and (name not in joints or (task and name in task.coordinates)):
        return LINEAR
    return LINEAR if name in joints and robot.system.tree.slides[joints[name]] else ANGULAR


def quantity(value: float, unit: str = "", digits: int = 4) -> str:
    if not np.isfinite(value):
        return "–"
    digits = max(digits, len(f"{abs(value):.0f}")) if abs(value) < 1e7 else digits
    return f"{value + 0.0:.{digits}g} {unit}".strip().replace("-", "−")


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}" + "s" * (count != 1)
