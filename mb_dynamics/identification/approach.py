"""Leads a robot gently into a motion, and out of it."""

from collections.abc import Sequence

import numpy as np

from mb_dynamics.arrays import Floats
from mb_dynamics.control.motion import POSITION, SECOND, VELOCITY
from mb_dynamics.control.trajectory import Waypoints
from mb_dynamics.errors import UnreachableError
from mb_dynamics.robot import Robot

# The peak speed on the way to the start: in radians or the robot's size per second, and as a share
# of a joint's limit.
_GENTLE_SPEED, _GENTLE_SHARE = 0.5, 0.1
_PEAK_OVER_MEAN = 15 / 8
# In seconds.
_SHORTEST_APPROACH, _PAUSE, _RUN_UP = 1.0, 0.25, 0.2


def approached(
    robot: Robot, pose: Floats, names: Sequence[str], times: Floats, points: Floats
) -> tuple[Waypoints, float]:
    """A trajectory from the joint positions `pose`, and when in it the motion starts.

    `points` is (rows, 1 to 3, names). A motion that starts or ends at speed gets a run-up or a
    run-out, as if it went straight on.
    """
    given = points.shape[1]
    points = np.pad(points, ((0, 0), (0, 3 - given), (0, 0)))
    velocities = points[:, VELOCITY]
    if given == 1 and len(times) > 2:
        # Rows that are far apart are waypoints, between which the robot sets out from rest.
        is_dense = np.diff(times)[[0, -1], None] < _RUN_UP / 4
        velocities = (
            np.gradient(points[:, POSITION], times, axis=0, edge_order=2)[[0, -1]] * is_dense
        )
    before, after = np.zeros((2, 1, *points.shape[1:]))
    before[0, POSITION] = points[0, POSITION] - velocities[0] * _RUN_UP / 2
    after[0, POSITION] = points[-1, POSITION] + velocities[-1] * _RUN_UP / 2
    # At rest, the pause or the end meets the motion's own acceleration at once.
    lead_in = _RUN_UP if velocities[0].any() or not points[0, 2].any() else 1e-3
    lead_out = _RUN_UP if velocities[-1].any() or not points[-1, 2].any() else 1e-3

    arrival = _approach_time(robot, pose, names, before[0, POSITION])
    start = arrival + _PAUSE + lead_in
    seconds = np.concatenate(
        [[arrival, arrival + _PAUSE], start + times, [start + times[-1] + lead_out]]
    )
    knots = np.concatenate([before, before, points, after])
    return Waypoints(list(names), np.round(seconds * SECOND).astype(np.int64), knots, given), start


def _approach_time(robot: Robot, pose: Floats, names: Sequence[str], target: Floats) -> float:
    try:
        way = np.abs(robot.pose_at(names, target, near=pose) - pose)
    except UnreachableError as error:
        raise UnreachableError(f"the motion's start: {error}") from None
    limits = np.array([limits.velocity for limits in robot.limits.values()])
    gentle = np.minimum(
        _GENTLE_SPEED * robot.home_posture.system.joint_scale, _GENTLE_SHARE * limits
    )
    return max(_SHORTEST_APPROACH, _PEAK_OVER_MEAN * float((way / gentle).max()))
