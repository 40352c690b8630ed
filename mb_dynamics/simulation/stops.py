"""Where a simulated joint stops."""

import numpy as np

from mb_dynamics.core.arrays import Floats
from mb_dynamics.solver.robot import Robot

_FAR_OUTSIDE = 0.1


def stops_of(robot: Robot) -> Floats:
    """(2, joints): the lower and the upper limits.

    A loop's joint that is far outside its limits at home has those of another assembly mode,
    which would jam this one. It gets no stops.
    """
    stops = np.array([(limits.lower, limits.upper) for limits in robot.limits.values()]).T
    excess = np.abs(np.clip(robot.home, *stops) - robot.home)
    in_loop = np.array([joint in robot.mechanism.joints_in_loops for joint in robot.joints])
    is_far = excess > _FAR_OUTSIDE * robot.system.joint_scale
    stops[:, in_loop & is_far] = [[-np.inf], [np.inf]]
    return stops
