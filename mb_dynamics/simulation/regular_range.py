"""The joint ranges in which the generated steps meet no change point.

A kernel has no equation for an explicit joint, so it takes a parallelogram through its flat pose
without noticing. Such poses are sought beforehand, along each coordinate from home, and left to
the general solver, which reports them.
"""

from collections.abc import Callable

import numpy as np

from mb_dynamics.core.arrays import Floats
from mb_dynamics.simulation.branch import is_singular, rank_of, ways_to_singularities
from mb_dynamics.simulation.stops import stops_of
from mb_dynamics.solver.robot import Robot

#: From coordinates and their rates, the (2, joints) state; None if they are out of reach.
Follower = Callable[[Floats, Floats], Floats | None]

# In unit-free travel of the joints.
_BERTH, _LONGEST_STRIDE = 0.12, 0.3
_MOST_STRIDES = 100


def clear_ranges(robot: Robot, scales: Floats, new_follower: Callable[[], Follower]) -> Floats:
    """(2, joints): the lower and the upper ends, within the stops."""
    stops = stops_of(robot)
    ranges = stops.copy()
    for heading in np.vstack([np.diag(scales), -np.diag(scales)]) if robot.mechanism.loops else ():
        if met := _first_singularity(robot, stops, heading, new_follower()):
            positions, way = met
            leads = np.abs(way) > 0.1 * np.abs(way).max()
            ranges[0] = np.where(leads & (way < 0), np.maximum(ranges[0], positions), ranges[0])
            ranges[1] = np.where(leads & (way > 0), np.minimum(ranges[1], positions), ranges[1])
    return ranges


def _first_singularity(
    robot: Robot, stops: Floats, heading: Floats, follow: Follower
) -> tuple[Floats, Floats] | None:
    """The joint positions just short of it, and the way on to it."""
    system, rank, home, gone = (
        robot.system,
        rank_of(robot),
        robot.home_coordinates,
        0.0,
    )
    for _ in range(_MOST_STRIDES):
        if (state := follow(home + gone * heading, heading)) is None:
            return None
        configuration, rates = system.at(state[0]), state[1] / system.joint_scale
        if is_singular(configuration, rank):
            return state[0], rates
        ahead = [way for way in ways_to_singularities(configuration, rank) if way @ rates > 0]
        distance = float(np.linalg.norm(ahead[0])) if ahead else np.inf
        if distance < _BERTH:
            return state[0], ahead[0]
        if gone > 2 * np.pi or (np.clip(state[0], *stops) != state[0]).any():
            return None
        gone += min(distance / 2, _LONGEST_STRIDE) / float(np.linalg.norm(rates))
    return None
