"""A route: where a move starts, and the points that it passes."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mb_dynamics.core.arrays import Floats
from mb_dynamics.core.errors import listing
from mb_dynamics.trajectory.spline import POSITION

MOST_POINTS = 2000


class Route(NamedTuple):
    """The first columns are the coordinates. Any others are interpolated along with them."""

    #: The position, velocity and acceleration, as (3, columns).
    start: Floats
    #: The via points and then the goal, as (points, columns).
    points: Floats
    goal_velocity: Floats
    blend: float
    #: The coordinates at time t are `p[:width] + t * p @ drift`, for a row p of all columns. This
    #: is how a column makes a move follow a frame of constant velocity.
    drift: Floats | None = None
    #: Whether the first point moves along with the place where a moving start can turn.
    starts_with_lift: bool = False

    def arched(self, coordinates: Sequence[str], lift: float) -> "Route":
        """Return the route up, across and down to the goal, `lift` above the higher end."""
        if "z" not in coordinates:
            raise ValueError(
                f"pick and place lifts along z, but the coordinates are {listing(coordinates)}. "
                "Name z in the task, as in LINK:x,y,z"
            )
        if not 0 <= lift < np.inf:
            raise ValueError(f"lift is {lift:g}; it must be a number of metres, 0 or more")
        up, goal = coordinates.index("z"), self.points[-1]
        points = np.array([self.start[POSITION], goal, goal])
        points[:2, up] = points[:, up].max() + lift
        return self._replace(points=points, blend=lift / 2, starts_with_lift=True)


def require_sensible(count: int, blend: float) -> None:
    if count > MOST_POINTS:
        raise ValueError(f"a move has at most {MOST_POINTS} points, not {count}")
    if not 0 <= blend < np.inf:
        raise ValueError(f"blend is {blend:g}; it must be a distance, 0 or more")
