"""The planner's pick-and-place cycle, there and back, slowed down to a given cycle time."""

import numpy as np

from mb_dynamics.core.arrays import Floats, checked
from mb_dynamics.planning.planner import Planner
from mb_dynamics.solver.robot import Robot
from mb_dynamics.trajectory.pick_place import strokes
from mb_dynamics.trajectory.spline import SECOND
from mb_dynamics.trajectory.waypoints import Waypoints


def quickest_cycle(robot: Robot, center: Floats, width: float, height: float) -> Waypoints:
    """Return the cycle at full effort. It goes `width` along x and `height` up, around `center`."""
    across, up = strokes(robot.coordinates, width, height)
    start = checked("center", center, across.shape) - (across + up) / 2
    planner = Planner(robot, effort_share=1.0)
    there = planner.pick_place(start, start + across, height)
    back = planner.pick_place(start + across, start, height)
    times = np.append(there.times, there.duration + back.times[1:])
    points = np.concatenate([there.at(there.times), back.at(back.times[1:])], axis=1)
    return Waypoints(
        robot.coordinates, np.rint(times * SECOND).astype(np.int64), points.swapaxes(0, 1)
    )


def timed_cycle(quickest: Waypoints, cycle_time: float, approach_time: float) -> Waypoints:
    """Return the cycle stretched to `cycle_time`, starting after `approach_time`."""
    if (duration := round(cycle_time * SECOND)) < quickest.times[-1]:
        raise ValueError(
            f"the cycle time is {cycle_time:g} s, and within its limits the robot needs "
            f"{np.ceil(quickest.times[-1] / SECOND * 1e3) / 1e3:g} s"
        )
    cycle = quickest.lasting(duration)
    return Waypoints(cycle.names, cycle.times + round(approach_time * SECOND), cycle.points)
