"""Leads a robot gently into a motion, and out of it."""

from collections.abc import Sequence

import numpy as np

from mb_dynamics.core.arrays import Floats
from mb_dynamics.core.errors import UnreachableError
from mb_dynamics.identification.linkage import Linkage, leading_actuators
from mb_dynamics.solver.robot import Robot
from mb_dynamics.trajectory.spline import ACCELERATION, POSITION, SECOND, VELOCITY
from mb_dynamics.trajectory.waypoints import Waypoints

# The peak speed on the way to the start: in radians or the robot's size per second, and as a share
# of a joint's limit.
_GENTLE_SPEED, _GENTLE_SHARE = 0.5, 0.1
_PEAK_OVER_MEAN = 15 / 8
# In seconds.
_SHORTEST_APPROACH, _PAUSE, _SHORTEST_RUN_UP, _LONGEST_RUN_UP = 1.0, 0.25, 0.01, 0.5
_POINTS_ON_THE_WAY = 100


def approached(
    robot: Robot, pose: Floats, names: Sequence[str], times: Floats, points: Floats
) -> tuple[Waypoints, int]:
    """A trajectory from the joint positions `pose`, and which of its points is the motion's first.

    `points` is (rows, 3, names), at `times` from 0. A motion that starts or ends at speed gets a
    run-up or a run-out, as if it went straight on.
    """
    run_up, before = _rest_beside(points, 0, -1.0)
    run_out, after = _rest_beside(points, -1, 1.0)
    arrival = _approach_time(robot, pose, names, before[0, POSITION])
    instants, way = np.array([arrival]), before
    if list(names) == robot.actuators and len(names) > robot.freedoms.driven:
        instants, way = _agreeing_way(robot, pose, before, arrival)
    times = times + arrival + _PAUSE + run_up
    seconds = np.concatenate([instants, [arrival + _PAUSE], times, [times[-1] + run_out]])
    knots = np.concatenate([way, before, points, after])
    return Waypoints(list(names), np.round(seconds * SECOND).astype(np.int64), knots), len(way) + 1


def _rest_beside(points: Floats, row: int, side: float) -> tuple[float, Floats]:
    """How long it takes between this row and rest, within the motion's accelerations; and where."""
    velocity, peaks = points[row, VELOCITY], np.abs(points[:, ACCELERATION]).max(axis=0)
    needed = 2 * np.abs(velocity) / np.maximum(peaks, 1e-9)
    duration = float(np.clip(needed.max(), _SHORTEST_RUN_UP, _LONGEST_RUN_UP))
    rest = np.zeros_like(points[:1])
    rest[0, POSITION] = points[row, POSITION] + side * velocity * duration / 2
    return duration, rest


def _approach_time(robot: Robot, pose: Floats, names: Sequence[str], target: Floats) -> float:
    try:
        way = np.abs(robot.positions_at(names, target, near=pose) - pose)
    except UnreachableError as error:
        raise UnreachableError(f"the motion's start: {error}") from None
    gentle, limits = _GENTLE_SPEED * robot.system.joint_scale, robot.joint_limits
    gentle[limits.joints] = np.minimum(gentle[limits.joints], _GENTLE_SHARE * limits.velocity)
    return max(_SHORTEST_APPROACH, _PEAK_OVER_MEAN * float((way / gentle).max()))


def _agreeing_way(
    robot: Robot, pose: Floats, target: Floats, duration: float
) -> tuple[Floats, Floats]:
    """Surplus actuators cannot each go straight, so they get points along the closed poses."""
    actuated, names = robot.mechanism.actuated, leading_actuators(robot)
    instants = np.linspace(0.0, duration, _POINTS_ON_THE_WAY + 1)[1:]
    ends = np.concatenate([np.zeros_like(target), target])
    ends[0, POSITION] = pose[actuated]
    leading = ends[:, :, [robot.actuators.index(name) for name in names]]
    line = Waypoints(names, np.array([0, round(duration * SECOND)]), leading)
    x, v, a = line.evenly(_POINTS_ON_THE_WAY + 1)[1:-1].swapaxes(0, 1)
    joints = Linkage(robot, names).along(x, v, a)
    if len(joints.positions) < len(x):
        raise UnreachableError("the way to the motion's start is blocked; move the robot nearer")
    return instants, np.concatenate([np.stack(joints[:3], axis=1)[:, :, actuated], target])
