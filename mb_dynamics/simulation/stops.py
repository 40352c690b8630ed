"""The positions of the joint stops in a simulation."""

import numpy as np
from numpy.typing import NDArray

from mb_dynamics.core.arrays import Floats
from mb_dynamics.core.errors import DescriptionError
from mb_dynamics.solver.robot import Robot

_FAR_OUTSIDE = 0.1


def stops_of(robot: Robot) -> Floats:
    """Return the lower and upper stops, (2, joints): the position limits that do not jam a loop."""
    return np.where(_would_jam(robot), [[-np.inf], [np.inf]], _position_limits(robot))


def refuse_stops_of_another_mode(robot: Robot) -> None:
    if "home" in robot.mechanism.trusted:
        return
    for index in np.flatnonzero(_would_jam(robot)):
        lower, upper = _position_limits(robot)[:, index]
        raise DescriptionError(
            f"at home '{robot.joints[index]}' is at {robot.home[index]:.4g}, far beyond its stops "
            f"at {lower:.4g} and {upper:.4g}, which may belong to another assembly mode. Give "
            '<home> positions within the limits; --trust home or trust=["home"] simulates this '
            "mode without such stops"
        )


def _position_limits(robot: Robot) -> Floats:
    return np.array([(limits.lower, limits.upper) for limits in robot.limits.values()]).T


def _would_jam(robot: Robot) -> NDArray[np.bool_]:
    """Return whether each joint is in a loop, and far beyond a limit at home."""
    excess = np.abs(robot.home.clip(*_position_limits(robot)) - robot.home)
    in_loop = np.array([joint in robot.mechanism.joints_in_loops for joint in robot.joints])
    return np.asarray(in_loop & (excess > _FAR_OUTSIDE * robot.system.joint_scale))
