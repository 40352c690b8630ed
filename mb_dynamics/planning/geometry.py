"""The path of a route: its corners, those of its moving ends, and where its frames carry it."""

from math import sqrt

import numpy as np

from mb_dynamics.core.arrays import Floats
from mb_dynamics.core.errors import UnreachableError
from mb_dynamics.planning.polyline import Polyline, blended
from mb_dynamics.planning.route import Route
from mb_dynamics.planning.smoothing import Window
from mb_dynamics.solver.coordinates import Coordinates
from mb_dynamics.trajectory.spline import ACCELERATION, POSITION, SECOND, VELOCITY, Spline
from mb_dynamics.trajectory.waypoints import sampled

# In robot sizes, and per second: slower counts as at rest, and farther as out of any reach.
_AT_REST, _FARTHEST = 1e-4, 1e6
# Where coordinates are of both kinds, a radian counts as this fraction of the robot's size.
_RADIAN = 0.1
# Changing to a moving frame counts as the distance that the frame travels in this many seconds.
_FRAME_CHANGE_TIME = 0.05
# The bounds on how much one attempt lengthens the way to a moving end's corner.
_LEAST_GROWTH, _MOST_GROWTH = 1.25, 20.0


class RouteGeometry:
    """Lengths are in robot sizes. `scaling` is that of the move's speed."""

    def __init__(self, route: Route, coordinates: Coordinates, scaling: float) -> None:
        self._route, self._width = route, len(coordinates.names)
        is_length = coordinates.are_lengths
        size = float(coordinates.scale[is_length.argmax()])
        self._blend, self._at_rest = route.blend / size, _AT_REST * scaling
        self._metric = np.zeros(route.points.shape[1])
        own = self._metric[: self._width]
        own[:] = np.where(is_length, 1 / size, _RADIAN if is_length.any() else 1.0)
        if route.drift is not None:
            speeds = np.linalg.norm(route.drift * own, axis=1)
            self._metric += (speeds + _AT_REST * route.drift.any(axis=1)) * _FRAME_CHANGE_TIME
        if np.abs(np.vstack([route.start, route.points]) * self._metric).max() > _FARTHEST:
            raise UnreachableError("a position or a velocity is far beyond the robot's reach")
        #: ṡ at the start and at the goal of the last path, and the distances to their corners.
        self.end_speeds, self._leads = (0.0, 0.0), [0.0, 0.0]
        #: Fractions of the path, and when the last attempt passed them.
        self._schedule = np.zeros((2, 1))

    def new_path(self, window: Window) -> Polyline:
        route, start = self._route, window.before(self._route.start)
        first, last = self.end_speeds = (
            self._speed(start[VELOCITY]),
            self._speed(route.goal_velocity),
        )
        for end, speed in enumerate(self.end_speeds):
            self._leads[end] = max(self._leads[end], speed * window.seconds)
        points, radii = [start[POSITION], *route.points], [self._blend] * (len(route.points) - 1)
        if first:
            corner = start[POSITION] + start[VELOCITY] * self._leads[0] / first
            if route.starts_with_lift:
                points[1] = np.where(points[1] == route.start[POSITION], corner, points[1])
            points.insert(1, corner)
            radii.insert(0, self._leads[0])
        points[-1] = window.ending(points[-1], route.goal_velocity)
        if last:
            points.insert(-1, points[-1] - route.goal_velocity * self._leads[1] / last)
            radii.append(self._leads[1])
        return blended(np.array(points), radii, self._metric)

    def lengthen_lead(self, end: int, feasible_speed: float) -> None:
        """Give the start (0) or the goal (1) more room. Braking takes a distance of v² / 2a."""
        growth = 1.05 * (self.end_speeds[end] / max(feasible_speed, 1e-9)) ** 2
        self._leads[end] *= min(max(growth, _LEAST_GROWTH), _MOST_GROWTH)

    def adjust_limits(self, path: Polyline, speeds: Floats, corner_time: float) -> None:
        """Adapt the greatest ṡ to the corners and the ends. Spend `corner_time` near each via."""
        if path.blends:  # Where the path nearly reverses, the limit peaks between two samples.
            inner, beside = speeds[1:-1], np.minimum(speeds[:-2], speeds[2:])
            np.minimum(inner, beside, out=inner, where=path.turns[1:-1] > 0)
        if corner_time or any(self.end_speeds):
            s = _distances(path)
            if corner_time:
                slow = 2 * self._blend / corner_time
                is_via = (s > 2 * self._leads[0]) & (s[-1] - s >= 2 * self._leads[1])
                speeds[is_via & (speeds * path.turns > slow)] = slow
            for speed, lead, away in zip(self.end_speeds, self._leads, (s, s[-1] - s), strict=True):
                if speed:  # An end may be above the limit.
                    np.maximum(speeds, speed * np.sqrt(np.maximum(1 - away / lead, 0)), out=speeds)
        speeds[0], speeds[-1] = self.end_speeds
        speeds[path.stops] = 0.0

    def misses_a_corner(self, path: Polyline, times: Floats, motion: Spline) -> bool:
        """Return whether a motion, at the samples at `times`, cuts a via point too much."""
        vias = dict(enumerate(self._route.points[:-1], 1 + bool(self.end_speeds[0])))
        if not (blends := [(vias[point], row) for point, row in path.blends if point in vias]):
            return False
        corners, rows = zip(*blends, strict=True)
        instants = (times[list(rows)] * SECOND).astype(np.int64)
        misses = sampled(motion, instants).knots[:, POSITION] - corners
        return bool(np.linalg.norm(misses * self._metric, axis=1).max() > self._blend)

    def schedule(self, path: Polyline, times: Floats) -> None:
        """Where the frames will be depends on the timing, so the next attempt assumes this one."""
        if self._route.drift is not None:
            self._schedule = np.array([_fractions(path), times])

    def samples_of(self, path: Polyline) -> tuple[Floats, Floats]:
        """Return the arguments of `Evaluator.along_path`."""
        width, drift = self._width, self._route.drift
        x, terms = path.x[:, :width], np.zeros((4, len(path.x), width))
        terms[1], terms[2] = path.tangents[:, :width], path.curvatures[:, :width]
        if drift is not None:
            times = np.interp(_fractions(path), *self._schedule)[:, None]
            velocity, slope, bend = (each @ drift for each in path[:3])
            x = x + times * velocity
            terms += [velocity, times * slope, times * bend, 2 * slope]
        return np.ascontiguousarray(x), terms

    def set_points_of(self, motion: Spline) -> Floats:
        """Return the coordinates and their rates at the knots."""
        points = motion.knots[:, :, : self._width]
        if self._route.drift is not None:
            carried = motion.knots @ self._route.drift
            points = points + carried * motion.times[:, None, None] / SECOND
            points[:, VELOCITY:] += carried[:, :ACCELERATION] * [[1.0], [2.0]]
        return points

    def _speed(self, velocity: Floats) -> float:
        scaled = velocity * self._metric
        speed = sqrt(scaled @ scaled)
        return speed if speed > self._at_rest else 0.0


def _distances(path: Polyline) -> Floats:
    return np.asarray(path.steps.cumsum() - path.steps)


def _fractions(path: Polyline) -> Floats:
    distances = _distances(path)
    return np.asarray(distances / (distances[-1] or 1.0))
