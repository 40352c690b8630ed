"""The joint ranges in which the generated kernel's steps meet no change point.

A kernel has no equation for a joint that it solves explicitly, so it takes a parallelogram through
its flat pose without noticing. Such poses are located in advance, along each coordinate from home,
and left to the general solver, which reports them.
"""

from collections.abc import Callable

import numpy as np

from mb_dynamics.core.arrays import Floats
from mb_dynamics.simulation.branch import is_singular, steps_to_singularities
from mb_dynamics.simulation.stops import stops_of
from mb_dynamics.solver.robot import Robot

#: Takes coordinates and their rates to the (2, joints) state, or to None if they are out of reach.
JointStateFunction = Callable[[Floats, Floats], Floats | None]

# The clearance from a singularity and the longest search step, in dimensionless joint travel.
_CLEARANCE, _MAX_STEP = 0.12, 0.3
_MAX_STEPS = 100


def singularity_free_ranges(
    robot: Robot, home: Floats, directions: Floats, new_follower: Callable[[], JointStateFunction]
) -> Floats:
    """Return the ranges' lower and upper ends, (2, joints), from a search along ± `directions`."""
    stops, ranges = stops_of(robot), np.outer([-np.inf, np.inf], np.ones(len(robot.joints)))
    for direction in (*directions, *-directions) if robot.mechanism.loops else ():
        if found := _first_singularity(robot, stops, home, direction, new_follower()):
            positions, step = found
            moves = np.abs(step) > 0.1 * np.abs(step).max()
            ranges[0] = np.where(moves & (step < 0), np.maximum(ranges[0], positions), ranges[0])
            ranges[1] = np.where(moves & (step > 0), np.minimum(ranges[1], positions), ranges[1])
    return ranges


def _first_singularity(
    robot: Robot, stops: Floats, home: Floats, direction: Floats, follow: JointStateFunction
) -> tuple[Floats, Floats] | None:
    """Return the joint positions just before the first singularity, and the direction to it."""
    system, rank, travel = robot.system, robot.freedoms.rank, 0.0
    for _ in range(_MAX_STEPS):
        if (state := follow(home + travel * direction, direction)) is None:
            return None
        configuration, rates = system.at(state[0]), state[1] / system.joint_scale
        if is_singular(configuration, rank):
            return state[0], rates
        steps = steps_to_singularities(configuration, rank)
        ahead = [step for step in steps if np.isfinite(step).all() and step @ rates > 0]
        distance = float(np.linalg.norm(ahead[0])) if ahead else np.inf
        if distance < _CLEARANCE:
            return state[0], ahead[0]
        if travel > 2 * np.pi or (np.clip(state[0], *stops) != state[0]).any():
            return None
        travel += min(distance / 2, _MAX_STEP) / float(np.linalg.norm(rates))
    return None
