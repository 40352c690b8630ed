"""Searches for a D-optimal excitation: the motion that best determines the parameters."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import chain
from math import ceil, inf

import numpy as np

from mb_dynamics.core.arrays import Floats
from mb_dynamics.core.errors import UnreachableError
from mb_dynamics.identification.feasible_region import FeasibleRegion
from mb_dynamics.identification.fit import scales_of
from mb_dynamics.identification.force_distribution import MotionSolver, independent_actuators
from mb_dynamics.identification.fourier import HIGHEST_FREQUENCY, FourierSeries, PeriodicMotion
from mb_dynamics.identification.joint_parameters import joint_parameters
from mb_dynamics.identification.links import described_links
from mb_dynamics.identification.parametrization import Parametrization
from mb_dynamics.identification.regressor import Regressor
from mb_dynamics.solver.robot import Robot

DURATION, EVERY, SHARE = 30.0, 0.01, 0.5

_LONGEST_PERIOD, _SHORTEST_DURATION = 10.0, 2.0
_MOST_ROWS = 10**7
# Amplitudes fall as frequency^-slope. A small feasible region needs a low slope.
_SLOPES = np.linspace(-0.75, 1.5, 12)
_REFINEMENTS, _PERTURBATION = 32, 0.3
_NOISE = 0.01  # assumed in each sample, relative to the efforts
# The result is checked at this many times more samples, with a margin for the gaps between them.
_DENSER, _MARGIN = 8, 0.01
_SEARCHES, _ATTEMPTS = 2, 30


@dataclass(frozen=True, eq=False)
class Excitation:
    coordinates: list[str]  # the robot's coordinates, or else its actuators
    times: Floats
    x: Floats  # (rows, coordinates), as are the next two
    v: Floats
    a: Floats
    period: float  # after each period, the robot is at rest at its start


def excite(
    robot: Robot,
    *,
    duration: float = DURATION,
    every: float = EVERY,
    share: float = SHARE,
    bounds: Mapping[str, tuple[float, float]] | None = None,
    seed: int = 0,
) -> Excitation:
    """Return a periodic motion for `identify`, `duration` s long and sampled each `every` s.

    It uses the fraction `share` of the velocity limits, and of the effort limits less gravity.
    `bounds` keeps coordinates or joints within (lower, upper). Another `seed` gives another motion.
    """
    _check(duration, every, share)
    period = duration / ceil(duration / _LONGEST_PERIOD)
    are_independent = len(robot.coordinates) == robot.freedoms.driven
    regressor = Regressor(robot)
    names = robot.coordinates if are_independent else independent_actuators(robot)
    solver = MotionSolver(robot, names)
    series = FourierSeries(FeasibleRegion(solver, bounds or {}), regressor, period, share)
    random, dense = np.random.default_rng(seed), _DENSER * series.samples
    for attempt in range(_ATTEMPTS):
        # After the first cuts into the region, a new search beats scaling the old result down.
        if attempt < _SEARCHES:
            best = _d_optimal(series, regressor, random)
        motion = series.largest(best, dense, _MARGIN)
        if motion and not series.cut_off_singularities(best := motion.coefficients, dense // 2):
            break
    else:
        raise _no_motion(robot)

    times = np.linspace(0.0, duration, ceil(duration / every - 1e-9) + 1)
    x, v, a = series.at((1 - _MARGIN) * best, times)
    x[-1], v[-1], a[-1] = x[0], 0.0, 0.0
    if names != robot.coordinates:
        x, v, a = (part[:, robot.mechanism.actuated] for part in solver.from_home(x, v, a)[:3])
        names = robot.actuators
    return Excitation(names, times, x, v, a, period)


def typical_motion(solver: MotionSolver, regressor: Regressor) -> PeriodicMotion:
    """Return a motion like that of `excite`, without the optimization."""
    series = FourierSeries(FeasibleRegion(solver, {}), regressor, _LONGEST_PERIOD, SHARE)
    if not (motion := series.largest(series.random(np.random.default_rng(0), 0.0), series.samples)):
        raise _no_motion(regressor.robot)
    return motion


def _check(duration: float, every: float, share: float) -> None:
    if not (shortest := _SHORTEST_DURATION) <= duration < inf:
        raise ValueError(f"the duration is {duration:g}; it must be {shortest:g} s or more")
    if not (low := duration / _MOST_ROWS) <= every <= (high := 0.15 / HIGHEST_FREQUENCY):
        raise ValueError(f"a row every {every:g} s is out of range; choose {low:g} to {high:g} s")
    if not 0 < share <= 1:
        raise ValueError(f"the share of the limits is {share:g}; it must be above 0 and at most 1")


def _d_optimal(series: FourierSeries, regressor: Regressor, random: np.random.Generator) -> Floats:
    """Maximize `log det(I + JᵀJ)`, where J = ∂τ/∂z in units of the noise, by random search."""
    candidates = (series.largest(series.random(random, slope), series.samples) for slope in _SLOPES)
    if not (first := next(filter(None, candidates), None)):
        raise _no_motion(regressor.robot)
    efforts = np.sqrt(np.mean(first.efforts**2, axis=0))[:, None]
    efforts = np.maximum(efforts, 1e-3 * efforts.max())
    sizes = scales_of(np.mean((first.matrix / efforts) ** 2, axis=0))
    values = [value for value in joint_parameters(regressor, sizes) if not value.is_optional]
    links = described_links(regressor)
    model = Parametrization(regressor, [[link] for link in links], [[value] for value in values])
    jacobian = model.jacobian(model.start())

    def perturbed(motion: PeriodicMotion) -> PeriodicMotion | None:
        change = series.random(random, random.choice(_SLOPES))
        own, other = (np.linalg.norm(each, axis=(0, 1)) for each in (motion.coefficients, change))
        change *= _PERTURBATION * own / other
        return series.largest(motion.coefficients + change, series.samples)

    def information(motion: PeriodicMotion) -> float:
        rows = (motion.matrix / (_NOISE * efforts)).reshape(-1, len(jacobian)) @ jacobian
        return float(np.linalg.slogdet(np.eye(model.count) + rows.T @ rows)[1])

    best, most = first, information(first)
    for candidate in chain(candidates, (perturbed(best) for _ in range(_REFINEMENTS))):
        if candidate and (gained := information(candidate)) > most:
            best, most = candidate, gained
    return best.coefficients


def _no_motion(robot: Robot) -> UnreachableError:
    return UnreachableError(f"no motion of {robot.name} was found that stays within its limits")
