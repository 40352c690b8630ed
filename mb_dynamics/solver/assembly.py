"""Finds home: the closed configuration nearest the description's guess."""

from typing import NamedTuple

import numpy as np

from mb_dynamics.core.arrays import Floats
from mb_dynamics.core.errors import DescriptionError
from mb_dynamics.model.mechanism import Mechanism
from mb_dynamics.model.rounding import Rounding
from mb_dynamics.solver.constraints import owners
from mb_dynamics.solver.manifold import along_closure, close
from mb_dynamics.solver.repair import Repair, repair
from mb_dynamics.solver.system import CLOSED, Configuration, System

# Nearer than this to the guess, in radians, a closure has no rival but its mirror image.
_UNRIVALLED = 0.2
# A guess does not choose between closures whose distances from it are within this ratio.
_AS_NEAR = 1.25
_MOST_MODES = 8
# A guess this near to a closure, in radians, is that closure.
_PRECISE = 0.01
_RESTART_SPREADS = np.linspace(0.2, 2.0, 16)
# Restarts of very many loops at once are slow, and hardly ever close them all.
_RESTARTED_LOOPS = 640
# Each try takes time in proportion to the joints, so a large mechanism gets fewer.
_TRIES_PER_LOOP, _REFOLDED_JOINTS, _FEWEST_REFOLDS = 5, 2400, 4


class Assembly(NamedTuple):
    #: With rounded geometry made exact, as `repair` says.
    mechanism: Mechanism
    home: Floats
    #: Joint positions in other assembly modes, that the description fits about as well as home.
    rivals: list[Floats]
    repair: Repair | None
    #: Of the geometry as it was written, at its least-squares closure, in metres.
    loop_gap: float


def assemble(mechanism: Mechanism, rounding: Rounding) -> Assembly:
    """The same mechanism always gives the same home."""
    exact = System(mechanism, oriented=True)
    loose = exact.loosened(rounding.slack(exact.size))
    guess = np.array([mechanism.home_guess.get(name, 0.0) for name in mechanism.joint_index])
    rough = _closures(loose.at(guess))
    if repaired := repair(rough[0], rounding):
        exact = System(repaired.mechanism, oriented=True)
    closures = [close(exact.at(configuration.positions)) for configuration in rough]
    if not closures[0].is_closed:
        closures = _closures(exact.at(guess))
    home = _approach(closures[0], guess, 1e-12) if closures[0].step_to(guess).any() else closures[0]
    written = close(loose.at(home.positions)) if repaired else home
    return Assembly(
        exact.mechanism, home.positions, _rivals(home, closures, guess), repaired, written.loop_gap
    )


def _closures(start: Configuration) -> list[Configuration]:
    """Closed configurations, each locally nearest to `start`. The nearest comes first."""
    guess = start.positions
    if start.residual_norm < 0.01 * CLOSED:
        return [start]
    attempts = [close(start)]
    way, random = attempts[0].step_to(guess), np.random.default_rng(0)
    is_open = not attempts[0].is_closed or np.abs(way).max() > _UNRIVALLED
    if is_open:
        loops = len(start.system.mechanism.loops)
        for spread in _RESTART_SPREADS[: max(2, _RESTARTED_LOOPS // (loops or 1))]:
            attempts.append(close(start.stepped(random.normal(0.0, spread, len(guess)))))
    elif np.abs(way).max() > _PRECISE:
        attempts.append(close(start.stepped(way)))  # a nearly flat loop folds the other way too
    closed = [_approach(found, guess, 1e-3) for found in attempts if found.is_closed]
    if not closed:
        raise DescriptionError(
            _why_open(min(attempts, key=lambda configuration: configuration.residual_norm))
        )
    if is_open:
        closed += _refolded(min(closed, key=lambda found: _distance(found, guess)), guess, random)
    # Of mirror images, which are equally near, rounding must not choose.
    distances = np.array([_distance(configuration, guess) for configuration in closed])
    order = np.argsort(np.maximum(distances, distances.min() + 1e-4), kind="stable")
    return [closed[index] for index in order]


def _refolded(
    best: Configuration, guess: Floats, random: np.random.Generator
) -> list[Configuration]:
    """Closures found by restarting one loop of the best so far, and keeping the others.

    Modes multiply with the loops, so restarts of all of them at once seldom get each one right.
    """
    system, found = best.system, []
    rows = system.constraints
    _, firsts = np.unique(rows.owner[: len(rows.first)], return_index=True)
    loops = system.moves[rows.first[firsts]] != system.moves[rows.second[firsts]]
    failures = np.zeros(len(loops))
    for _ in range(max(_FEWEST_REFOLDS, _REFOLDED_JOINTS // system.joint_count)):
        way = best.step_to(guess)
        # The loop that is farthest from the guess comes first, and less so with each failure.
        promise = np.abs(way * loops).max(axis=1) / (1 + failures) * (failures < _TRIES_PER_LOOP)
        if not promise.any():
            break
        loop = int(promise.argmax())
        step = (
            way + random.normal(0.0, 0.4 * failures[loop], len(way)) if failures[loop] else 2 * way
        )
        trial = close(best.stepped(step * loops[loop]))
        failures[loop] += 1
        if trial.is_closed:
            found.append(_approach(trial, guess, 1e-3))
            if _distance(found[-1], guess) < _distance(best, guess) - _PRECISE:
                best = found[-1]
                failures[(loops & loops[loop]).any(axis=1)] = 0
    return found


def _distance(configuration: Configuration, guess: Floats) -> float:
    return float(np.linalg.norm(configuration.positions - guess))


def _rivals(home: Configuration, closures: list[Configuration], guess: Floats) -> list[Floats]:
    """Told apart by where the joints are, since a ball joint has many angles for one pose."""
    modes, reach = [home], _AS_NEAR * _distance(home, guess)
    near = [other for other in closures[1:] if _distance(other, guess) < reach]
    for configuration in (*_within_limits(home), *near):
        apart = min(
            np.abs(configuration.bodies.position - mode.bodies.position).max() for mode in modes
        )
        if configuration.is_closed and apart > 0.02 * home.system.size:
            modes.append(configuration)
    return [mode.positions for mode in modes[1:_MOST_MODES]]


def _within_limits(home: Configuration) -> list[Configuration]:
    """A closure that the limits allow, if they exclude home: some files show their mode so."""
    mechanism = home.system.mechanism
    lower, upper = np.array([(j.limits.lower, j.limits.upper) for j in mechanism.moving_joints]).T
    outside = np.abs(np.clip(home.positions, lower, upper) - home.positions) > _UNRIVALLED
    if not (mechanism.loops and outside.any()):
        return []
    start = home.positions.copy()
    ranged = upper - lower < 2 * np.pi
    start[ranged] = (lower[ranged] + upper[ranged]) / 2
    found = close(home.system.at(start))
    return [found] if ((lower <= found.positions) & (found.positions <= upper)).all() else []


def _approach(configuration: Configuration, guess: Floats, tolerance: float) -> Configuration:
    """Slide along the closed configurations to where the guess is nearest."""
    system = configuration.system
    periodic = (system.tree.slides == 0) & ~system.constraints.weights.any(axis=0)
    turns = np.round((configuration.positions - guess) / (2 * np.pi)) * periodic
    configuration = system.at(configuration.positions - 2 * np.pi * turns)
    pull, gain = along_closure(configuration, guess - configuration.positions), 1.0
    for _ in range(200):
        if np.abs(pull).max() < tolerance or gain < 1e-6:
            break
        step = gain * pull / max(1.0, gain * np.abs(pull).max() / 0.3)
        trial = close(system.at(configuration.positions + step))
        farther = _distance(trial, guess) - _distance(configuration, guess)
        # A motion that exists to first order only leads back to where it began.
        is_undone = step @ (trial.positions - configuration.positions) < 0.1 * step @ step
        if not trial.is_closed or farther > 1e-12 or is_undone:
            gain /= 4
            continue
        previous, pull, configuration = pull, along_closure(trial, guess - trial.positions), trial
        curvature = float(step @ (previous - pull))
        gain = float(step @ step) / curvature if curvature > 0 else 1.0  # Barzilai-Borwein
    return configuration


def _why_open(best: Configuration) -> str:
    system = best.system
    rows = system.constraints
    worst = int(np.bincount(rows.owner, best.residual**2).argmax())
    in_metres = np.zeros(len(rows.owner), dtype=bool)
    in_metres[: len(rows.is_offset)] = rows.is_offset
    gap, turn = (
        np.linalg.norm(best.residual[(rows.owner == worst) & kind])
        for kind in (in_metres, ~in_metres)
    )
    return (
        f"{owners(system.mechanism)[worst]} cannot close: at best it stays open by "
        f"{gap * system.size:.2g} m and {turn:.2g} rad. Check its frames and axes and the lengths "
        "of its links, give more digits if they are rounded, or give <home> positions nearer the "
        "assembled pose"
    )
