"""Finds home: the closed configuration that is nearest to the description's guess."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mb_dynamics.core.arrays import Floats
from mb_dynamics.core.errors import DescriptionError, listing
from mb_dynamics.model.mechanism import Mechanism
from mb_dynamics.solver.constraints import constraint_names
from mb_dynamics.solver.frame_fit import Repair
from mb_dynamics.solver.manifold import close_loops, project_to_tangent
from mb_dynamics.solver.repair import find_repairs, is_clearly_exact, repair_spins, roughened
from mb_dynamics.solver.system import CLOSED, Configuration, System

# Within this many radians of the guess, the only competing assembly mode is the mirror image.
_UNAMBIGUOUS = 0.2
# The guess is ambiguous between modes whose distances from it are within this ratio.
_AMBIGUITY_RATIO = 1.25
_MAX_MODES = 8
# A guess within this many radians of a closed configuration identifies it.
_PRECISE = 0.01
_RESTART_SPREADS = np.linspace(0.2, 2.0, 16)
# Mechanisms with many loops get fewer restarts, which are slow and seldom close every loop.
_RESTART_BUDGET = 640
# The cost of restarting one loop grows with the joint count, so large mechanisms get fewer tries.
_TRIES_PER_LOOP, _LOOP_RESTART_BUDGET, _MIN_LOOP_RESTARTS = 5, 2400, 4


class Assembly(NamedTuple):
    #: The mechanism, with rounded geometry made exact as `repair` records.
    mechanism: Mechanism
    home: Floats
    #: The joint positions of other assembly modes that fit the description about as well as home.
    other_modes: list[Floats]
    repair: Repair | None
    #: A change that would give more freedoms, but is too large to be due to rounding.
    declined: Repair | None
    #: The least-squares loop gap of the geometry as it was written, in m.
    loop_gap: float
    #: Whether only rounding may keep home off a singularity, and so choose its branch.
    is_nearly_singular: bool


def assemble(mechanism: Mechanism) -> Assembly:
    """Close the loops, and repair rounded geometry if necessary. The result is deterministic."""
    guess = np.array([mechanism.home_guess.get(name, 0.0) for name in mechanism.joint_index])
    written = System(mechanism, oriented=True).at(guess)
    modes, repair, declined = _modes_as_written(written), None, None
    if not (modes and is_clearly_exact(modes[0])):
        modes, repair, declined = _modes_with_repair(written, modes)
    if with_spins := repair_spins(modes[0], written.system):
        modes, repair = _repaired_modes(with_spins, written), with_spins
    home = modes[0]
    if home.step_to(guess).any():
        home = _nearest_to(home, guess, 1e-12)
    gap = (close_loops(roughened(written.system.at(home.positions))) if repair else home).loop_gap
    others = _other_modes(home, modes, guess)
    is_singular = repair is not None and repair.hides_singularity_at(home)
    mechanism = home.system.mechanism
    return Assembly(mechanism, home.positions, others, repair, declined, gap, is_singular)


def _modes_as_written(guess: Configuration) -> list[Configuration]:
    """Return the assembly modes, or none if the loops close only roughly or not at all."""
    nearest = close_loops(roughened(guess))
    if nearest.is_closed and nearest.residual_norm > CLOSED:
        return []
    try:
        return _assembly_modes(guess)
    except DescriptionError:
        return []


def _modes_with_repair(
    guess: Configuration, as_written: list[Configuration]
) -> tuple[list[Configuration], Repair | None, Repair | None]:
    """Return the assembly modes, the repair if there is one, and any larger one."""
    # A loop that merely comes near to closing has no repair, so go on to the next mode.
    for start in _assembly_modes(roughened(guess))[:_MAX_MODES]:
        repair, declined = find_repairs(start)
        if repair or declined or start.residual_norm < CLOSED:
            break

    def modes_with(repair: Repair | None) -> list[Configuration]:
        return _repaired_modes(repair, guess) if repair else as_written or _assembly_modes(guess)

    modes = modes_with(repair)
    # Home may turn out to be in another mode, which needs another repair.
    home = modes[0]
    if np.abs(start.step_to(home.positions)).max() > _UNAMBIGUOUS and not is_clearly_exact(home):
        repair, declined = find_repairs(guess.system.at(home.positions))
        modes = modes_with(repair)
    return modes, repair, declined


def _repaired_modes(repair: Repair, guess: Configuration) -> list[Configuration]:
    return _assembly_modes(repair.regular.system.at(guess.positions), [repair.regular])


def _assembly_modes(
    start: Configuration, seeds: Sequence[Configuration] = ()
) -> list[Configuration]:
    """Return closed configurations at local minima of the distance to `start`, nearest first.

    If `start` is far from closed, the search also sets out from the `seeds`.
    """
    guess = start.positions
    if start.residual_norm < 0.01 * CLOSED:
        return [start]
    attempts = [close_loops(start)]
    offset, random = attempts[0].step_to(guess), np.random.default_rng(0)
    is_far = not attempts[0].is_closed or np.abs(offset).max() > _UNAMBIGUOUS
    if is_far:
        attempts += map(close_loops, seeds)
        loops = len(start.system.mechanism.loops)
        for spread in _RESTART_SPREADS[: max(2, _RESTART_BUDGET // (loops or 1))]:
            attempts.append(close_loops(start.stepped(random.normal(0.0, spread, len(guess)))))
    elif np.abs(offset).max() > _PRECISE:
        attempts.append(
            close_loops(start.stepped(offset))
        )  # the mirror image of a nearly flat loop
    closed = [_nearest_to(found, guess, 1e-3) for found in attempts if found.is_closed]
    if not closed:
        raise _open_loop_error(min(attempts, key=lambda found: found.residual_norm))
    if is_far:
        best = min(closed, key=lambda found: _distance(found, guess))
        closed += _restart_single_loops(best, guess, random)
    # Mirror images are equally near. Treat them as tied, so that rounding does not choose.
    distances = np.array([_distance(configuration, guess) for configuration in closed])
    order = np.argsort(np.maximum(distances, distances.min() + 1e-4), kind="stable")
    return [closed[index] for index in order]


def _restart_single_loops(
    best: Configuration, guess: Floats, random: np.random.Generator
) -> list[Configuration]:
    """Find more assembly modes by restarting one loop of the best configuration at a time.

    The number of modes is exponential in the loops, so a restart of all seldom finds the best.
    """
    system, rows, found = best.system, best.system.constraints, []
    _, firsts = np.unique(rows.owner[: len(rows.first)], return_index=True)
    loops = system.supports[rows.first[firsts]] != system.supports[rows.second[firsts]]
    failures = np.zeros(len(loops))
    for _ in range(max(_MIN_LOOP_RESTARTS, _LOOP_RESTART_BUDGET // system.joint_count)):
        offset = best.step_to(guess)
        # Try the loop that is farthest from the guess. Each failure lowers its priority.
        priority = np.abs(offset * loops).max(axis=1) / (1 + failures)
        priority[failures >= _TRIES_PER_LOOP] = 0.0
        if not priority.any():
            break
        loop = int(priority.argmax())
        spread = 0.4 * failures[loop]
        step = offset + random.normal(0.0, spread, len(offset)) if spread else 2 * offset
        trial = close_loops(best.stepped(step * loops[loop]))
        failures[loop] += 1
        if trial.is_closed:
            found.append(_nearest_to(trial, guess, 1e-3))
            if _distance(found[-1], guess) < _distance(best, guess) - _PRECISE:
                best = found[-1]
                failures[(loops & loops[loop]).any(axis=1)] = 0
    return found


def _distance(configuration: Configuration, guess: Floats) -> float:
    return float(np.linalg.norm(configuration.positions - guess))


def _other_modes(home: Configuration, found: list[Configuration], guess: Floats) -> list[Floats]:
    """Return the joint positions of the other assembly modes that fit the description."""
    modes, radius = [home], _AMBIGUITY_RATIO * _distance(home, guess)
    near = [other for other in found[1:] if _distance(other, guess) < radius]
    for configuration in (*_within_limits(home), *near):
        # Compare body origins, since a ball joint has many sets of angles for one pose.
        origins = configuration.bodies.position
        separation = min(np.abs(origins - mode.bodies.position).max() for mode in modes)
        if configuration.is_closed and separation > 0.02 * home.system.size:
            modes.append(configuration)
    return [mode.positions for mode in modes[1:_MAX_MODES]]


def _within_limits(home: Configuration) -> list[Configuration]:
    """If home violates the limits, seek a mode within them: some files select their mode so."""
    mechanism = home.system.mechanism
    lower, upper = np.array([(j.limits.lower, j.limits.upper) for j in mechanism.moving_joints]).T
    outside = np.abs(np.clip(home.positions, lower, upper) - home.positions) > _UNAMBIGUOUS
    if not (mechanism.loops and outside.any()):
        return []
    start = home.positions.copy()
    ranged = upper - lower < 2 * np.pi
    start[ranged] = (lower[ranged] + upper[ranged]) / 2
    found = close_loops(home.system.at(start))
    return [found] if ((lower <= found.positions) & (found.positions <= upper)).all() else []


def _nearest_to(configuration: Configuration, guess: Floats, tolerance: float) -> Configuration:
    """Minimize the distance to `guess` on the constraint manifold, by projected gradient steps."""
    system = configuration.system
    periodic = (system.tree.slides == 0) & ~system.constraints.weights.any(axis=0)
    turns = np.round((configuration.positions - guess) / (2 * np.pi)) * periodic
    configuration = system.at(configuration.positions - 2 * np.pi * turns)
    descent, step_size = project_to_tangent(configuration, guess - configuration.positions), 1.0
    for _ in range(200):
        if np.abs(descent).max() < tolerance or step_size < 1e-6:
            break
        step = step_size * descent / max(1.0, step_size * np.abs(descent).max() / 0.3)
        trial = close_loops(system.at(configuration.positions + step))
        farther = _distance(trial, guess) - _distance(configuration, guess)
        # After a step along an infinitesimal motion, closing the loops undoes the step.
        is_undone = step @ (trial.positions - configuration.positions) < 0.1 * step @ step
        if not trial.is_closed or farther > 1e-12 or is_undone:
            step_size /= 4
            continue
        previous, configuration = descent, trial
        descent = project_to_tangent(trial, guess - trial.positions)
        curvature = float(step @ (previous - descent))
        step_size = float(step @ step) / curvature if curvature > 0 else 1.0  # Barzilai-Borwein
    return configuration


def _open_loop_error(best: Configuration) -> DescriptionError:
    system, rows = best.system, best.system.constraints
    worst = int(np.bincount(rows.owner, best.residual**2).argmax())
    residual, offsets = best.residual * (rows.owner == worst), np.flatnonzero(rows.is_offset)
    gap, angle = np.linalg.norm(residual[offsets]), np.linalg.norm(np.delete(residual, offsets))
    in_loops, couplings = system.mechanism.joints_in_loops, system.mechanism.couplings
    suspects = [each.name for each in couplings if in_loops.issuperset(each.weights)]
    hint = (
        f". If the <mimic> or coupling of {listing(suspects)} only approximates a loop, remove it"
    )
    return DescriptionError(
        f"{constraint_names(system.mechanism)[worst]} cannot close: at best it stays open by "
        f"{gap * system.size:.2g} m and {angle:.2g} rad. Check its frames, its axes and the "
        "lengths of its links, give more digits if they are rounded, or give <home> positions "
        f"nearer the assembled pose{hint if suspects else ''}"
    )
