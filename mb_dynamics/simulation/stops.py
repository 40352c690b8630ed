"""The positions of the joint stops in a simulation."""

import numpy as np

from mb_dynamics.core.arrays import Floats
from mb_dynamics.core.errors import DescriptionError
from mb_dynamics.solver.robot import Robot

_FAR_OUTSIDE = 0.1


def stops_of(robot: Robot) -> Floats:
    """Return the lower and upper stops, (2, joints), which are the position limits."""
    return np.array([(limits.lower, limits.upper) for limits in robot.limits.values()]).T


def refuse_stops_of_another_mode(robot: Robot) -> None:
    """Refuse a loop whose home is far beyond a stop, which would jam it."""
    stops = stops_of(robot)
    is_far = np.abs(robot.home.clip(*stops) - robot.home) > _FAR_OUTSIDE * robot.system.joint_scale
    for index in np.flatnonzero(is_far):
        if (joint := robot.joints[index]) in robot.mechanism.joints_in_loops:
            raise DescriptionError(
                f"at home '{joint}' is at {robot.home[index]:.4g}, far beyond its stops at "
                f"{stops[0, index]:.4g} and {stops[1, index]:.4g}, which may belong to another "
                "assembly mode; give <home> positions within the limits, or widen them"
            )
