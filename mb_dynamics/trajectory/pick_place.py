"""The pick-and-place cycle by which industry compares robots: up, across, down, and back."""

from collections.abc import Sequence

import numpy as np

from mb_dynamics.core.arrays import Floats, checked
from mb_dynamics.core.errors import listing
from mb_dynamics.trajectory.spline import ACTUATOR_SPACE, POSITION, SECOND, spline_through
from mb_dynamics.trajectory.waypoints import Waypoints, sampled

STANDARD_WIDTH = 0.305
STANDARD_HEIGHT = 0.025

# Fractions of one stroke's time. The traverse overlaps half of each vertical move, which rounds the
# corners.
_VERTICAL = 0.3
_TRAVERSE = (_VERTICAL / 2, 1 - _VERTICAL / 2)


def strokes(coordinates: Sequence[str], width: float, height: float) -> tuple[Floats, Floats]:
    """Return the travel across and the travel up, in these coordinates."""
    if not {"x", "z"} <= set(coordinates):
        raise ValueError(
            f"pick and place needs the coordinates x and z, but this robot has: "
            f"{listing(coordinates)}. Name them in its task, such as LINK:x,y,z"
        )
    across, up = (np.array([name == axis for name in coordinates], dtype=float) for axis in "xz")
    return across * width, up * height


def pick_and_place(
    coordinates: Sequence[str],
    center: Floats,
    cycle_time: float,
    width: float = STANDARD_WIDTH,
    height: float = STANDARD_HEIGHT,
    approach_time: float = 1.0,
) -> Waypoints:
    """Return one cycle there and back along x, with lifts along z, after `approach_time`.

    It is a sum of minimum-jerk moves, which needs no limits and is the same for every robot.
    """
    across, up = strokes(coordinates, width, height)
    stroke = np.array([(0, _VERTICAL), _TRAVERSE, (1 - _VERTICAL, 1)])
    spans = np.rint(np.vstack([stroke, 1 + stroke]) * cycle_time / 2 * SECOND).astype(int)
    times = np.unique(spans)
    points = np.zeros((len(times), 3, len(coordinates)))
    points[:, POSITION] = checked("center", center, (len(coordinates),)) - (across + up) / 2
    for span, travel in zip(spans, (up, across, -up, up, -across, -up), strict=True):
        ends = np.zeros((2, 3, len(coordinates)))
        ends[1, POSITION] = travel
        points += sampled(spline_through(span, ends, ACTUATOR_SPACE), times).knots
    return Waypoints(list(coordinates), times + round(approach_time * SECOND), points)
