"""Finds the quickest motion along a route whose efforts change no faster than they may.

1. `geometry` makes the route a polyline. A moving start or goal adds a corner in its direction.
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
from mb_dynamics.planning.geometry import RouteGeometry
from mb_dynamics.planning.polyline import Polyline
from mb_dynamics.planning.route import Route
from mb_dynamics.planning.smoothing import Window, arrival_times, flatten_peaks, smoothed
from mb_dynamics.trajectory.spline import POSITION, SECOND, VELOCITY, Spline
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


@dataclass(frozen=True)
class MoveLimits:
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


def quickest(
    mechanics: Mechanics, route: Route, shares: MoveLimits, scaling: float = 1.0
) -> Spline:
    """Return the motion from the time 0, or raise a MechanismError with the cause.

    With a `scaling` below 1, it is about as much slower.
    """
    search = _Search(mechanics, route, shares, scaling)
    for _ in range(_MOST_ATTEMPTS):
        if motion := search.attempt():
            return motion
    raise UnreachableError(search.obstacle)


class _Search:
    def __init__(
        self, mechanics: Mechanics, route: Route, shares: MoveLimits, scaling: float
    ) -> None:
        self._route, self._evaluator = route, Evaluator(mechanics)
        self._coordinates, rise = mechanics.kernel.coordinates, shares.rise_time / scaling
        self._geometry = RouteGeometry(route, self._coordinates, scaling)
        self._end = np.array([route.points[-1], route.goal_velocity, 0 * route.goal_velocity])
        self._has_moving_end = bool(route.start[VELOCITY:].any() or route.goal_velocity.any())

        ceiling = 1 - _OVERSHOOT_TIME / shares.rise_time
        self._ceilings = _AT_KNOTS * [1.0, ceiling, 1 / shares.rise_time]
        effort = min(shares.effort_share, ceiling)
        # A frame's own speed does not scale, so there only the speed along the path is scaled.
        in_total = scaling if route.drift is None else 1.0
        self._allowed = _AT_KNOTS * [shares.speed_share * in_total, effort, 1 / shares.rise_time]
        # What the attempts adjust: the fractions of the allowed ṡ and of the effort that gravity
        # leaves, and the ramp's seconds.
        self._speed, self._effort = _FIRST_AIM * scaling / in_total, _FIRST_AIM * scaling**2
        # On a straight line, efforts reverse only at the peak of the speed, where a cruise helps.
        self._cruises = len(route.points) == 1 and not self._has_moving_end
        self._ramp = (_CRUISING_SWING if self._cruises else _FULL_SWING) * effort * rise
        self._longest_step = float(np.clip(_STEP / scaling, *rise / _STEPS_IN_A_RISE))
        self._window = Window.of(self._ramp, self._longest_step)
        self._failures, self._is_timed, self._slows_at_corners = 0, False, False
        self._path: tuple[Polyline, PathTerms] | None = None
        #: Why the last attempt failed.
        self.obstacle = "no timing was found"

    def attempt(self) -> Spline | None:
        window, route, geometry = self._window, self._route, self._geometry
        if self._path is None or self._has_moving_end or route.drift is not None:
            path = geometry.new_path(window)
            self._path = path, self._terms_along(path)
        path, terms = self._path
        speeds = self._speeds(path, terms)
        if not self._can_meet_ends(speeds):
            return None
        times = arrival_times(path, speeds, window)
        if not times[-1] < _LONGEST_DURATION:
            raise UnreachableError("within these limits, the move would take over an hour")
        lagging = times + window.width / 2
        geometry.schedule(path, lagging)
        if self._refine(times[-1]):
            return None
        motion = smoothed(path, speeds, times, window, route.start, self._end)
        if not self._slows_at_corners and geometry.misses_a_corner(path, lagging, motion):
            self._slows_at_corners = True
            return None
        return None if self._tighten(self._excess(motion), times[-1]) else motion

    def _terms_along(self, path: Polyline) -> PathTerms:
        x, rates = self._geometry.samples_of(path)
        try:
            terms = self._evaluator.along_path(x, rates)
        except MechanismError as error:
            raise self._refusal(error) from None
        usage = terms.facets.usage(terms.coefficients[-1])
        if usage.max() >= self._allowed[EFFORT]:
            raise self._too_weak(x, terms, usage)
        return terms

    def _speeds(self, path: Polyline, terms: PathTerms) -> Floats:
        speeds, (coefficients, facets, velocities) = np.empty(len(path.steps)), terms
        fill_speed_limits(velocities, self._allowed[SPEED], speeds)
        speeds *= self._speed
        # The average keeps within the blend of a corner if the robot stays near it for a window.
        self._geometry.adjust_limits(path, speeds, self._window.width * self._slows_at_corners)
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

    def _can_meet_ends(self, speeds: Floats) -> bool:
        """Return whether the timing has the ends' speeds. If not, give it more room for them."""
        is_met = True
        for end, (name, found) in enumerate((("start", speeds[0]), ("goal", speeds[-1]))):
            if found < self._geometry.end_speeds[end] * (1 - _ROUNDING):
                self._geometry.lengthen_lead(end, found)
                self.obstacle, is_met = f"the {name}'s velocity is too high for the limits", False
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

    def _excess(self, motion: Spline) -> Floats:
        """Return the greatest ratio of each kind of usage to what is allowed."""
        parts, knots = self._evaluator.parts, np.arange(len(motion.times))
        if parts > 1:
            instants = np.interp(np.arange(knots[-1] * parts + 1) / parts, knots, motion.times)
            motion = sampled(motion, instants.astype(np.int64))
        times, points = motion.times / SECOND, self._geometry.set_points_of(motion)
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
        points = np.vstack([route.start[POSITION], route.points])[:, : len(self._coordinates.names)]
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
        power = terms.coefficients[-1, sample, facet]
        needs, limit = terms.facets.overload(sample, facet, power)
        return UnreachableError(
            f"at {self._coordinates.describe(x[sample])}, {needs}. Its limit is {limit:.4g}, and "
            f"effort_share allows {self._allowed[EFFORT]:.0%} of its range"
        )
