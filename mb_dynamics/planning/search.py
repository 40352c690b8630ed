"""Finds the quickest motion along a route whose efforts change no faster than they may.

1. The route becomes a `polyline`. A moving start or goal adds a corner in its own direction.
2. `fill_speeds` times it optimally, within the effort and velocity limits. Its efforts jump.
3. A moving average turns the jumps into ramps. Were the dynamics linear, every limit would hold.
4. The exact dynamics check the result. Whatever is exceeded is tightened, and the steps repeat.
"""

from dataclasses import dataclass
from math import inf, sqrt

import numpy as np

from mb_dynamics.core.arrays import Floats
from mb_dynamics.core.errors import DescriptionError, MechanismError, UnreachableError, listing
from mb_dynamics.planning.evaluation import (
    EFFORT,
    SPEED,
    Evaluator,
    Mechanics,
    PathTerms,
    fill_speed_limits,
)
from mb_dynamics.planning.polyline import Polyline, blended
from mb_dynamics.planning.route import Route
from mb_dynamics.planning.smoothing import Window, arrival_times, flatten_peaks, smoothed
from mb_dynamics.trajectory.spline import ACCELERATION, POSITION, SECOND, VELOCITY, Spline
from mb_dynamics.trajectory.time_parameterization import UNLIMITED, PathProblem, fill_speeds
from mb_dynamics.trajectory.waypoints import sampled

EFFORT_SHARE, SPEED_SHARE, RISE_TIME = 0.8, 1.0, 0.01
SHORTEST_RISE_TIME = 0.001

# The limits are checked at the knots, and these fractions of them leave room for what lies between.
_AT_KNOTS = np.array([0.997, 0.998, 0.985])
# Quintics through rows 1 ms apart overshoot the end of a ramp by up to this many seconds of it.
_OVERSHOOT_TIME = 1e-4
# The first attempt aims below the limits, and expects an effort to jump by these multiples of
# its limit, with and without a cruise between accelerating and braking.
_FIRST_AIM, _CRUISING_SWING, _FULL_SWING = 0.993, 1.1, 2.08
# The seconds between knots, within bounds on the steps in a rise time and on the number of knots.
_STEP, _STEPS_IN_A_RISE, _FEWEST_KNOTS, _MOST_KNOTS = 0.00125, np.array([400, 8]), 60, 50_000
_MOST_ATTEMPTS, _BISECTIONS = 60, 14
_ROUNDING = 1e-9
_LONGEST_DURATION = 3600.0
# In robot sizes, and per second: slower counts as at rest, and farther as out of any reach.
_AT_REST, _FARTHEST = 1e-4, 1e6
# Where coordinates are of both kinds, a radian counts as this fraction of the robot's size.
_RADIAN = 0.1
# Changing to a moving frame counts as the distance that the frame travels in this many seconds.
_FRAME_CHANGE_TIME = 0.05


@dataclass(frozen=True)
class Shares:
    """How much of the limits a motion may use."""

    effort_share: float = EFFORT_SHARE
    speed_share: float = SPEED_SHARE
    rise_time: float = RISE_TIME

    def __post_init__(self) -> None:
        for name in ("effort_share", "speed_share"):
            if not 0 < getattr(self, name) <= 1:
                raise ValueError(f"{name} is {getattr(self, name)}; it must be above 0, up to 1")
        if not SHORTEST_RISE_TIME <= self.rise_time < inf:
            raise ValueError(
                f"rise_time is {self.rise_time}; it must be at least {SHORTEST_RISE_TIME} s"
            )


def quickest(mechanics: Mechanics, route: Route, shares: Shares, scaling: float = 1.0) -> Spline:
    """Return the motion from the time 0, or raise a MechanismError with the cause.

    With a `scaling` below 1, it is about as much slower.
    """
    search = _Search(mechanics, route, shares, scaling)
    for _ in range(_MOST_ATTEMPTS):
        if motion := search.attempt():
            return motion
    raise UnreachableError(search.obstacle)


class _Search:
    def __init__(self, mechanics: Mechanics, route: Route, shares: Shares, scaling: float) -> None:
        self._route, self._evaluator, self._scaling = route, Evaluator(mechanics), scaling
        self._coordinates = coordinates = mechanics.kernel.coordinates
        self._width, self._rise = len(coordinates.names), shares.rise_time / scaling
        self._metric, self._unit = self._new_metric()
        if np.abs(np.vstack([route.start, route.points]) * self._metric).max() > _FARTHEST:
            raise UnreachableError("a position or a velocity is far beyond the robot's reach")
        self._end = np.array([route.points[-1], route.goal_velocity, 0 * route.goal_velocity])
        self._has_moving_end = bool(route.start[VELOCITY:].any() or route.goal_velocity.any())

        ceiling = 1 - _OVERSHOOT_TIME / shares.rise_time
        self._ceilings = _AT_KNOTS * [1.0, ceiling, 1 / shares.rise_time]
        effort = min(shares.effort_share, ceiling)
        # A frame's own speed does not scale, so there only the speed along the path is scaled.
        in_total = scaling if route.drift is None else 1.0
        self._allowed = _AT_KNOTS * [shares.speed_share * in_total, effort, 1 / shares.rise_time]
        # What the attempts adjust: the fractions of the allowed ṡ and of the effort that gravity
        # leaves, the ramp's seconds, and the distances to the corners of a moving start and goal.
        self._speed, self._effort = _FIRST_AIM * scaling / in_total, _FIRST_AIM * scaling**2
        # On a straight line, efforts reverse only at the peak of the speed, where a cruise helps.
        self._cruises = len(route.points) == 1 and not self._has_moving_end
        self._ramp = (_CRUISING_SWING if self._cruises else _FULL_SWING) * effort * self._rise
        self._longest_step = float(np.clip(_STEP / scaling, *self._rise / _STEPS_IN_A_RISE))
        self._window = Window.of(self._ramp, self._longest_step)
        self._leads = [0.0, 0.0]
        self._failures, self._is_timed, self._slows_at_corners = 0, False, False
        #: The last path and its terms, and the fraction of it that was passed at each time.
        self._path: tuple[Polyline, PathTerms] | None = None
        self._progress = np.zeros((2, 1))
        #: Why the last attempt failed.
        self.obstacle = "no timing was found"

    def attempt(self) -> Spline | None:
        window, route = self._window, self._route
        start = window.before(route.start) if self._has_moving_end else route.start
        ends = self._speed_of(start[VELOCITY]), self._speed_of(route.goal_velocity)
        if self._path is None or self._has_moving_end or route.drift is not None:
            path = self._new_path(start, ends)
            self._path = path, self._terms_along(path)
        path, terms = self._path
        speeds = self._speeds(path, terms, ends)
        if not self._can_meet(ends, speeds):
            return None
        times = arrival_times(path, speeds, window)
        if not times[-1] < _LONGEST_DURATION:
            raise UnreachableError("within these limits, the move would take over an hour")
        if route.drift is not None:
            self._progress = np.array([_fractions(path), times + window.width / 2])
        if self._refine(times[-1]):
            return None
        motion = smoothed(path, speeds, times, window, route.start, self._end)
        if not self._slows_at_corners and self._misses_a_corner(path, times, motion, ends):
            self._slows_at_corners = True
            return None
        return None if self._tighten(self._excess(motion), times[-1]) else motion

    def _new_metric(self) -> tuple[Floats, float]:
        """Return the weights that make a difference a length in robot sizes, and that size."""
        coordinates, route = self._coordinates, self._route
        is_length = coordinates.are_lengths
        unit = float(coordinates.scale[is_length.argmax()])
        metric = np.zeros(route.points.shape[1])
        metric[: self._width] = np.where(is_length, 1 / unit, _RADIAN if is_length.any() else 1.0)
        if route.drift is not None:
            speeds = np.linalg.norm(route.drift * metric[: self._width], axis=1)
            metric += (speeds + _AT_REST * route.drift.any(axis=1)) * _FRAME_CHANGE_TIME
        return metric, unit

    def _speed_of(self, velocity: Floats) -> float:
        scaled = velocity * self._metric
        speed = sqrt(scaled @ scaled)
        return speed if speed > _AT_REST * self._scaling else 0.0

    def _new_path(self, start: Floats, ends: tuple[float, float]) -> Polyline:
        route, window = self._route, self._window
        self._leads = [max(lead, v * window.seconds) for lead, v in zip(self._leads, ends)]  # noqa: B905
        points = [start[POSITION], *route.points]
        radii = [route.blend / self._unit] * (len(route.points) - 1)
        if ends[0]:
            corner = start[POSITION] + start[VELOCITY] * self._leads[0] / ends[0]
            if route.starts_with_lift:
                is_level = points[1] == route.start[POSITION]
                points[1] = np.where(is_level, corner, points[1])
            points.insert(1, corner)
            radii.insert(0, self._leads[0])
        points[-1] = window.ending(points[-1], route.goal_velocity)
        if ends[1]:
            points.insert(-1, points[-1] - route.goal_velocity * self._leads[1] / ends[1])
            radii.append(self._leads[1])
        return blended(np.array(points), radii, self._metric)

    def _terms_along(self, path: Polyline) -> PathTerms:
        width, drift = self._width, self._route.drift
        x, terms = path.x[:, :width], np.zeros((4, len(path.x), width))
        terms[1], terms[2] = path.tangents[:, :width], path.curvatures[:, :width]
        if drift is not None:
            # Where the frames will be depends on the timing, so take that of the last attempt.
            times = np.interp(_fractions(path), *self._progress)[:, None]
            velocity, slope, bend = (each @ drift for each in path[:3])
            x = x + times * velocity
            terms += [velocity, times * slope, times * bend, 2 * slope]
        try:
            found = self._evaluator.along_path(np.ascontiguousarray(x), terms)
        except MechanismError as error:
            raise self._refusal(error) from None
        usage = found.facets.usage(found.coefficients[-1])
        if usage.max() >= self._allowed[EFFORT]:
            raise self._too_weak(x, found, usage)
        return found

    def _speeds(self, path: Polyline, terms: PathTerms, ends: tuple[float, float]) -> Floats:
        speeds, (coefficients, facets, velocities) = np.empty(len(path.steps)), terms
        fill_speed_limits(velocities, self._allowed[SPEED], speeds)
        speeds *= self._speed
        if path.blends:  # where the path nearly reverses, the limit peaks between two samples
            inner = speeds[1:-1]
            np.minimum(
                inner, np.minimum(speeds[:-2], speeds[2:]), out=inner, where=path.turns[1:-1] > 0
            )
        s = _distances(path) if any(ends) or self._slows_at_corners else speeds
        if self._slows_at_corners:
            # The average keeps within `blend` of a corner if the robot stays near it long enough.
            slow = 2 * self._route.blend / self._unit / self._window.width
            is_via = (s > 2 * self._leads[0]) & (s[-1] - s >= 2 * self._leads[1])
            speeds[is_via & (speeds * path.turns > slow)] = slow
        for speed, lead, distances in zip(ends, self._leads, (s, s[-1] - s), strict=True):
            if speed:  # it may be above the limit at first
                speeds = np.maximum(speeds, speed * np.sqrt(np.maximum(1 - distances / lead, 0.0)))
        speeds[0], speeds[-1] = ends
        speeds[path.stops] = 0.0
        reserve = (1 - self._allowed[EFFORT]) * facets.half_range
        bounds = facets.lower + reserve, facets.upper - reserve
        inertia, quadratic, linear = coefficients[:3] / self._effort
        problem = PathProblem(
            path.steps, speeds, *bounds, inertia, quadratic, linear, coefficients[3]
        )
        fill_speeds(problem, 1, _BISECTIONS)
        if self._cruises and self._is_timed:
            flatten_peaks(path.steps, speeds, self._ramp)
            fill_speeds(problem, 1, _BISECTIONS)
        if speeds.max() > UNLIMITED * self._speed / 2 and path.steps.any():
            raise DescriptionError(
                f"no effort or velocity limit of {listing(self._evaluator.limits.names)} bounds "
                "this move's speed; give them a <limit>"
            )
        return speeds

    def _can_meet(self, ends: tuple[float, float], speeds: Floats) -> bool:
        """Return whether the timing has the ends' speeds. If not, give it more room for them."""
        is_met = True
        for end, (wanted, found) in enumerate(zip(ends, (speeds[0], speeds[-1]), strict=True)):
            if found < wanted * (1 - _ROUNDING):
                self._leads[end] *= min(max(1.05 * (wanted / max(found, 1e-9)) ** 2, 1.25), 20.0)
                self.obstacle = (
                    f"the {('start', 'goal')[end]}'s velocity is too high for the limits"
                )
                is_met = False
        return is_met

    def _refine(self, duration: float) -> bool:
        """Suit the window to a motion of this duration. Return whether that changed anything."""
        is_first, self._is_timed = not self._is_timed, True
        if is_first and self._cruises and duration:
            # A short move is quickest with so little effort that its ramps meet.
            gentler = min((duration / self._ramp) ** (2 / 3) / 2, 1.0)
            self._effort, self._ramp = self._effort * gentler, self._ramp * gentler
            self._window = self._window_for(duration / sqrt(gentler))
            return True
        window = self._window_for(duration)
        if 0.7 < window.step / self._window.step < 1.4:
            return is_first and self._route.drift is not None
        self._window = window
        return True

    def _window_for(self, duration: float) -> Window:
        step = min(self._longest_step, (duration + self._ramp) / _FEWEST_KNOTS)
        return Window.of(self._ramp, max(step, duration / _MOST_KNOTS))

    def _misses_a_corner(
        self, path: Polyline, times: Floats, motion: Spline, ends: tuple[float, float]
    ) -> bool:
        """Return whether the average has cut a via point by more than the blend."""
        vias = dict(enumerate(self._route.points[:-1], 1 + bool(ends[0])))
        if not (blends := [(vias[point], row) for point, row in path.blends if point in vias]):
            return False
        corners, rows = zip(*blends, strict=True)
        instants = (times[list(rows)] + self._window.width / 2) * SECOND
        misses = sampled(motion, instants.astype(np.int64)).knots[:, POSITION] - corners
        miss = np.linalg.norm(misses * self._metric, axis=1).max() * self._unit
        return bool(miss > self._route.blend)

    def _excess(self, motion: Spline) -> Floats:
        """Return the greatest ratio of each kind of usage to what is allowed."""
        parts, drift = self._evaluator.parts, self._route.drift
        if parts > 1:
            rows = np.arange((len(motion.times) - 1) * parts + 1) / parts
            motion = sampled(
                motion, np.interp(rows, range(len(motion.times)), motion.times).astype(int)
            )
        times, points = motion.times / SECOND, motion.knots[:, :, : self._width]
        if drift is not None:
            carried = motion.knots @ drift
            points = points + carried * times[:, None, None]
            points[:, VELOCITY:] += carried[:, :ACCELERATION] * [[1.0], [2.0]]
        try:
            usage = self._evaluator.usage(times, points, self._allowed[EFFORT])
        except MechanismError as error:
            raise self._refusal(error) from None
        # Redundant actuators share their load so as to be exactly at what is allowed.
        ratios = usage / self._allowed - _ROUNDING
        for kind in (SPEED, EFFORT) if self._has_moving_end else ():
            if ratios[0, kind] > 0.9:
                # A start that is at or above a share needs time to come down to it.
                first = parts * (self._window.count + 1)
                end = first + int(np.append(ratios[first:, kind] <= 1, True).argmax())
                ratios[:end, kind] = usage[:end, kind] / max(self._ceilings[kind], usage[0, kind])
                if usage[0, kind] > 1 + _ROUNDING:
                    what = ("velocity", "effort")[kind]
                    raise UnreachableError(
                        f"the start needs {usage[0, kind]:.0%} of a {what} limit"
                    )
        if ratios[-1, SPEED] > 1 and usage[-1, SPEED] > usage[0, SPEED]:
            raise UnreachableError(
                f"the goal's velocity needs {usage[-1, SPEED]:.1%} of a velocity limit, and "
                f"{self._allowed[SPEED]:.1%} may be used"
            )
        return np.asarray(ratios.max(axis=0))

    def _tighten(self, excess: Floats, duration: float) -> bool:
        """Aim lower wherever the motion exceeds a limit. Return whether it does anywhere."""
        speed, effort, rate = excess.tolist()
        if max(speed, effort, rate) <= 1:
            return False
        self._failures += 1
        margin, what = 1.002 ** (self._failures**2), ("velocity", "effort", "effort's rate")
        self.obstacle = (
            f"no timing keeps the {what[excess.argmax()]} within its limit"
            + "; the start or the goal may be too fast" * self._has_moving_end
        )
        if speed > 1:
            self._speed /= min(speed * margin, 2.0)
        if effort > 1:
            self._effort /= min(effort**1.3 * margin, 2.0)
        if rate > 1:
            self._ramp *= min(rate * margin, 2.0)
            self._window = self._window_for(duration)
        return True

    def _refusal(self, error: MechanismError) -> Exception:
        """Blame the first point that is impossible itself, or else the way to it."""
        route, reason = self._route, str(error)
        names = ["the start", *(f"via point {i}" for i in range(len(route.points) - 1)), "the goal"]
        points = np.vstack([route.start[POSITION], route.points])[:, : self._width]
        if route.drift is None:
            for name, point in zip(names, points, strict=True):
                try:
                    self._evaluator.require_possible(point, is_start=name == names[0])
                except MechanismError as own:
                    return type(own)(f"{name} is impossible: {own}")
        if self._has_moving_end:
            reason += "; the start or the goal may be too fast to turn in time"
        return type(error)(f"the way to the goal is blocked: {reason}")

    def _too_weak(self, x: Floats, terms: PathTerms, usage: Floats) -> Exception:
        sample, facet = divmod(int(usage.argmax()), usage.shape[1])
        power, limits = terms.coefficients[-1, sample, facet], self._evaluator.limits
        name, effort, limit = terms.facets.overload(limits, sample, facet, power)
        return UnreachableError(
            f"at {self._coordinates.describe(x[sample])}, '{name}' needs an effort of {effort:.4g} "
            f"even at the lowest speed. Its limit is {limit:.4g}, and effort_share allows "
            f"{self._allowed[EFFORT]:.0%} of its range"
        )


def _distances(path: Polyline) -> Floats:
    return np.asarray(path.steps.cumsum() - path.steps)


def _fractions(path: Polyline) -> Floats:
    distances = _distances(path)
    return np.asarray(distances / (distances[-1] or 1.0))
