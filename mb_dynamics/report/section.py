"""What each part of the page hands over."""

from collections.abc import Sequence
from typing import NamedTuple
from xml.etree.ElementTree import Element

from mb_dynamics.model.mechanism import JointKind
from mb_dynamics.solver.robot import Robot

NO_EFFORTS = "the efforts are not known; the top of the page says why"


class Section(NamedTuple):
    contents: Sequence[Element]
    #: Its findings, for the top of the page.
    tiles: Sequence[Element] = ()


class Units(NamedTuple):
    position: str
    speed: str
    effort: str


TURNING, SLIDING = Units("rad", "rad/s", "N m"), Units("m", "m/s", "N")


def units_of(robot: Robot, name: str) -> Units:
    """Of a joint, or of a coordinate of the task link's pose."""
    mechanism = robot.mechanism
    is_pose = mechanism.task and name in mechanism.task.coordinates and len(name) == 1
    if name not in mechanism.joint_index or (is_pose and name in "xyz"):
        return SLIDING if name in ("x", "y", "z") else TURNING
    slides = mechanism.moving_joints[mechanism.joint_index[name]].kind is JointKind.SLIDER
    return SLIDING if slides else TURNING
