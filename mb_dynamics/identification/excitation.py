"""`excite`: a motion from whose recording a fit learns much."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import chain
from math import ceil, inf

import numpy as np

from mb_dynamics.core.arrays import Floats
from mb_dynamics.core.errors import UnreachableError
from mb_dynamics.identification.feasible_region import Room
from mb_dynamics.identification.fit import sizes_of
from mb_dynamics.identification.fourier import HIGHEST_FREQUENCY, Wave, Waves
from mb_dynamics.identification.linkage import Linkage, leading_actuators
from mb_dynamics.identification.links import described_links
from mb_dynamics.identification.regressor import Regressor
from mb_dynamics.identification.unknowns import Unknowns, joint_values
from mb_dynamics.solver.robot import Robot

DURATION, EVERY, SHARE = 30.0, 0.01, 0.5

_LONGEST_PERIOD, _SHORTEST_DURATION = 10.0, 2.0
_MOST_ROWS = 10**7
# The powers of the frequency by which the candidates fall. A small room wants a low one.
_SLOPES = np.linspace(-0.75, 1.5, 12)
_REFINEMENTS, _CHANGE = 32, 0.3
# Of the efforts, for a row of the search.
_NOISE = 0.01
# The winner is checked this many times as densely, with so much to spare for what lies between.
_DENSER, _SPARE = 8, 0.01
_SEARCHES, _ATTEMPTS = 2, 30


@dataclass(frozen=True, eq=False)
class Excitation:
    #: The names of the columns: the robot's coordinates, or else its actuators.
    coordinates: list[str]
    times: Floats
    x: Floats  # (rows, coordinates), as are the next two
    v: Floats
    a: Floats
    #: After each, the robot is at rest where it started.
    period: float


def excite(
    robot: Robot,
    *,
    duration: float = DURATION,
    every: float = EVERY,
    share: float = SHARE,
    bounds: Mapping[str, tuple[float, float]] | None = None,
    seed: int = 0,
) -> Excitation:
    """A smooth periodic motion for `identify`, of `duration` seconds with a row `every` so many.

    It uses `share` of the velocity limits, and of what gravity leaves of the effort limits.
    `bounds` keeps coordinates or joints within (lower, upper). Another `seed` gives another motion.
    """
    _check(duration, every, share)
    period = duration / ceil(duration / _LONGEST_PERIOD)
    are_independent = len(robot.coordinates) == robot.freedoms.driven
    regressor = Regressor(robot)
    names = robot.coordinates if are_independent else leading_actuators(robot)
    waves = Waves(Room(Linkage(robot, names), bounds or {}), regressor, period, share)
    random, dense = np.random.default_rng(seed), _DENSER * waves.samples
    for attempt in range(_ATTEMPTS):
        # Once the room has walls, another search does better than shrinking the first winner.
        if attempt < _SEARCHES:
            best = _most_informative(waves, regressor, random)
        wave = waves.largest(best, dense, _SPARE)
        if wave and not waves.wall_off_singularities(best := wave.coefficients, dense // 2):
            break
    else:
        raise _no_motion(robot)

    times = np.linspace(0.0, duration, ceil(duration / every - 1e-9) + 1)
    x, v, a = waves.at((1 - _SPARE) * best, times)
    x[-1], v[-1], a[-1] = x[0], 0.0, 0.0
    if names != robot.coordinates:
        x, v, a = (part[:, robot.mechanism.actuated] for part in waves.joints(x, v, a)[:3])
        names = robot.actuators
    return Excitation(names, times, x, v, a, period)


def typical_motion(linkage: Linkage, regressor: Regressor) -> Wave:
    """One like `excite`'s, but without its search."""
    waves = Waves(Room(linkage, {}), regressor, _LONGEST_PERIOD, SHARE)
    if not (wave := waves.largest(waves.random(np.random.default_rng(0), 0.0), waves.samples)):
        raise _no_motion(regressor.robot)
    return wave


def _check(duration: float, every: float, share: float) -> None:
    if not _SHORTEST_DURATION <= duration < inf:
        raise ValueError(
            f"the duration is {duration:g}; it must be {_SHORTEST_DURATION:g} s or more"
        )
    if not duration / _MOST_ROWS <= every <= (longest := 0.15 / HIGHEST_FREQUENCY):
        raise ValueError(
            f"a row every {every:g} s will not do; choose from {duration / _MOST_ROWS:g} to "
            f"{longest:g} s"
        )
    if not 0 < share <= 1:
        raise ValueError(f"the share of the limits is {share:g}; it must be above 0, and at most 1")


def _most_informative(waves: Waves, regressor: Regressor, random: np.random.Generator) -> Floats:
    """Of random motions, the one that most shrinks the volume of doubt about the unknowns; and
    then the same among random changes to it."""
    drafts = (waves.largest(waves.random(random, slope), waves.samples) for slope in _SLOPES)
    if not (first := next(filter(None, drafts), None)):
        raise _no_motion(regressor.robot)
    efforts = np.sqrt(np.mean(first.efforts**2, axis=0))[:, None]
    efforts = np.maximum(efforts, 1e-3 * efforts.max())
    sizes = sizes_of(np.mean((first.matrix / efforts) ** 2, axis=0))
    values = joint_values(regressor, sizes, regressor.robot.actuators)
    links = described_links(regressor)
    unknowns = Unknowns(regressor, [[link] for link in links], [[value] for value in values])
    jacobian = unknowns.jacobian(unknowns.start())

    def refined(wave: Wave) -> Wave | None:
        change = waves.random(random, random.choice(_SLOPES))
        own, other = (np.linalg.norm(each, axis=(0, 1)) for each in (wave.coefficients, change))
        change *= _CHANGE * own / other
        return waves.largest(wave.coefficients + change, waves.samples)

    def information(wave: Wave) -> float:
        rows = (wave.matrix / (_NOISE * efforts)).reshape(-1, len(jacobian)) @ jacobian
        return float(np.linalg.slogdet(np.eye(unknowns.count) + rows.T @ rows)[1])

    best, most = first, information(first)
    for draft in chain(drafts, (refined(best) for _ in range(_REFINEMENTS))):
        if draft and (gained := information(draft)) > most:
            best, most = draft, gained
    return best.coefficients


def _no_motion(robot: Robot) -> UnreachableError:
    return UnreachableError(f"no motion of {robot.name} was found that stays within its limits")
