"""Adds a slow approach before a motion, and ramps from and to rest."""

from collections.abc import Sequence

import numpy as np

from mb_dynamics.core.arrays import Floats
from mb_dynamics.core.errors import UnreachableError
from mb_dynamics.identification.force_distribution import MotionSolver, independent_actuators
from mb_dynamics.solver.robot import Robot
from mb_dynamics.trajectory.spline import ACCELERATION, POSITION, SECOND, VELOCITY
from mb_dynamics.trajectory.waypoints import Waypoints

# The approach's peak speed, in radians or robot sizes per second, and relative to a joint's limit.
_APPROACH_SPEED, _SPEED_FRACTION = 0.5, 0.1
_PEAK_OVER_MEAN = 15 / 8  # the speed of a quintic from rest to rest
_SHORTEST_APPROACH, _PAUSE, _SHORTEST_RAMP, _LONGEST_RAMP = 1.0, 0.25, 0.01, 0.5  # seconds
_APPROACH_POINTS = 100


def with_approach(
    robot: Robot, pose: Floats, names: Sequence[str], times: Floats, points: Floats
) -> tuple[Waypoints, int]:
    """Return a trajectory from the joint positions `pose`, and the index of `points[0]` in it.

    `points` has shape (rows, 3, names), at `times` from 0. A motion that starts or ends at speed
    is extended by a straight ramp from or to rest.
    """
    ramp_up, before = _ramp(points, 0, -1.0)
    ramp_down, after = _ramp(points, -1, 1.0)
    arrival = _approach_time(robot, pose, names, before[0, POSITION])
    instants, travel = np.array([arrival]), before
    if list(names) == robot.actuators and len(names) > robot.freedoms.driven:
        instants, travel = _closed_approach(robot, pose, before, arrival)
    times = times + arrival + _PAUSE + ramp_up
    seconds = np.concatenate([instants, [arrival + _PAUSE], times, [times[-1] + ramp_down]])
    knots = np.concatenate([travel, before, points, after])
    stamps = np.round(seconds * SECOND).astype(np.int64)
    return Waypoints(list(names), stamps, knots), len(travel) + 1


def _ramp(points: Floats, row: int, side: float) -> tuple[float, Floats]:
    """Return the duration of a ramp between this row and rest, and the set-point at rest."""
    velocity, peaks = points[row, VELOCITY], np.abs(points[:, ACCELERATION]).max(axis=0)
    needed = 2 * np.abs(velocity) / np.maximum(peaks, 1e-9)
    duration = float(np.clip(needed.max(), _SHORTEST_RAMP, _LONGEST_RAMP))
    rest = np.zeros_like(points[:1])
    rest[0, POSITION] = points[row, POSITION] + side * velocity * duration / 2
    return duration, rest


def _approach_time(robot: Robot, pose: Floats, names: Sequence[str], target: Floats) -> float:
    try:
        travel = np.abs(robot.positions_at(names, target, near=pose) - pose)
    except UnreachableError as error:
        raise UnreachableError(f"the motion's start: {error}") from None
    speeds, limits = _APPROACH_SPEED * robot.system.joint_scale, robot.joint_limits
    speeds[limits.joints] = np.minimum(speeds[limits.joints], _SPEED_FRACTION * limits.velocity)
    return max(_SHORTEST_APPROACH, _PEAK_OVER_MEAN * float((travel / speeds).max()))


def _closed_approach(
    robot: Robot, pose: Floats, target: Floats, duration: float
) -> tuple[Floats, Floats]:
    """Return waypoints that keep the loops closed, as redundant actuators cannot move freely."""
    actuated, names = robot.mechanism.actuated, independent_actuators(robot)
    instants = np.linspace(0.0, duration, _APPROACH_POINTS + 1)[1:]
    ends = np.concatenate([np.zeros_like(target), target])
    ends[0, POSITION] = pose[actuated]
    driving = ends[:, :, [robot.actuators.index(name) for name in names]]
    line = Waypoints(names, np.array([0, round(duration * SECOND)]), driving)
    x, v, a = line.evenly(_APPROACH_POINTS + 1)[1:-1].swapaxes(0, 1)
    joints = MotionSolver(robot, names).along(x, v, a)
    if len(joints.positions) < len(x):
        raise UnreachableError("the path to the motion's start is blocked; move the robot nearer")
    return instants, np.concatenate([np.stack(joints[:3], axis=1)[:, :, actuated], target])
