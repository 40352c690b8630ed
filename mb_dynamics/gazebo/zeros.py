"""The configuration that a model is written in.

In Gazebo every joint starts at 0, and a weld holds its links as they start. So the file must show
a closed configuration, and only the joints that are at 0 in it keep their zeros.
"""

from collections.abc import Sequence

import numpy as np

from mb_dynamics.core.errors import UnreachableError
from mb_dynamics.simulation.stops import stops_of
from mb_dynamics.solver.coordinates import Coordinates
from mb_dynamics.solver.robot import Robot
from mb_dynamics.solver.system import Configuration, rank, singular_values

#: In radians, or longest links.
AT_ZERO = 1e-9
#: The least share of home's distance from a singularity that the start keeps.
_CLEARANCE = 0.05


def starting_configuration(robot: Robot) -> Configuration:
    """Home, with as many actuators as possible brought to 0 from there."""
    if configuration := _with_zeros(robot, robot.actuators, robot.home_configuration):
        return configuration
    configuration, kept = robot.home_configuration, list[str]()
    for actuator in robot.actuators:
        if trial := _with_zeros(robot, [*kept, actuator], configuration):
            configuration, kept = trial, [*kept, actuator]
    return configuration


def _with_zeros(robot: Robot, joints: Sequence[str], start: Configuration) -> Configuration | None:
    """None if it is out of reach, beyond a stop, or so singular that it has no one way out."""
    home = robot.home_configuration
    coordinates = Coordinates(home, joints)
    if np.abs(coordinates.at(start) / coordinates.scale).max(initial=0.0) < AT_ZERO:
        return start
    try:
        configuration = coordinates.reach(np.zeros(len(joints)), start)
    except UnreachableError:
        return None
    lower, upper = stops_of(robot)
    slack = AT_ZERO * home.system.joint_scale
    # Home itself may be a little beyond a stop.
    lower, upper = np.minimum(lower, robot.home) - slack, np.maximum(upper, robot.home) + slack
    driven = np.eye(len(robot.joints))[robot.mechanism.actuated]
    at_home, there = (np.vstack([each.jacobian, driven]) for each in (home, configuration))
    weakest = rank(at_home) - 1
    is_good = (
        np.abs(coordinates.at(configuration) / coordinates.scale).max() < AT_ZERO
        and ((lower <= configuration.positions) & (configuration.positions <= upper)).all()
        and singular_values(there)[weakest] > _CLEARANCE * singular_values(at_home)[weakest]
    )
    return configuration if is_good else None
