"""The positions of the joint stops in a simulation."""

import numpy as np

from mb_dynamics.core.arrays import Floats
from mb_dynamics.solver.robot import Robot

_FAR_OUTSIDE = 0.1


def stops_of(robot: Robot) -> Floats:
    """Return the lower and upper stops, (2, joints), which are the position limits.

    A joint in a loop gets no stops if home is far outside its limits. Such limits belong to another
    assembly mode, and would jam this one.
    """
    stops = np.array([(limits.lower, limits.upper) for limits in robot.limits.values()]).T
    excess = np.abs(np.clip(robot.home, *stops) - robot.home)
    in_loop = np.array([joint in robot.mechanism.joints_in_loops for joint in robot.joints])
    is_far = excess > _FAR_OUTSIDE * robot.system.joint_scale
    stops[:, in_loop & is_far] = [[-np.inf], [np.inf]]
    return stops
