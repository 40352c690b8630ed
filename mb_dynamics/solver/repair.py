"""Repairs the geometry of an overconstrained mechanism whose numbers were rounded.

Such a mechanism has some of its freedoms only because its axes are exactly parallel or its lengths
exactly equal. Rounding turns each lost freedom into a small singular value of G. So for each gap in
the singular values, greatest mobility first, this module seeks a tiny change of the frames that
makes the values below the gap zero throughout the motion.
"""

from dataclasses import replace
from itertools import compress

import numpy as np

from mb_dynamics.core.arrays import Floats
from mb_dynamics.model.mechanism import LinkFrame, Loop, LoopKind
from mb_dynamics.solver.frame_fit import MAX_TURN, Repair, fit_frames
from mb_dynamics.solver.manifold import close_loops, random_neighbour
from mb_dynamics.solver.sampling import EXACT, STEP, Samples, noise_gain
from mb_dynamics.solver.system import CLOSED, Configuration, System, null_space, singular_values

# The changes of all frames add up to at most this many times the bound of one.
_MAX_GAIN = 10.0
# The least ratio of two successive singular values that counts as a gap. The smallest values of a
# long row of loops are in the ratio 1 : 2 or 1 : 3 anyway.
_GAP = 3.1


def roughened(configuration: Configuration) -> Configuration:
    """Return the configuration in a system that tolerates the gaps that tiny changes cause."""
    lever = float(np.abs(configuration.jacobian).max(initial=1.0))
    return configuration.system.roughened(_MAX_GAIN * MAX_TURN * lever).at(configuration.positions)


def find_repairs(home: Configuration) -> tuple[Repair | None, Repair | None]:
    """Return the tiny change that gives the most freedoms, and a larger one that gives more.

    `home` must be nearly closed.
    """
    if is_clearly_exact(home):
        return None, None
    home, random = roughened(home), np.random.default_rng(0)
    # Home may be singular, so each singular value is the largest of several configurations.
    neighbours = _neighbours(home, random)
    spectra = np.array([singular_values(near.jacobian) for near in neighbours])
    larger = None
    for rank in _ranks_at_gaps(spectra.max(axis=0), home.system.closed):
        start = neighbours[spectra[:, rank - 1].argmax()]
        found = fit_frames([Samples.starting_at(start, rank)], random)
        if found and found.is_tiny:
            return found if found.shift or found.turn else None, larger
        larger = larger or found
    return None, larger


def is_clearly_exact(home: Configuration) -> bool:
    """Return whether the loops close as they move, and no other motion is almost possible."""
    if not home.system.mechanism.loops:
        return True
    home = roughened(home)
    nearby = random_neighbour(home, np.random.default_rng(0), 0.15)
    jacobian, tangents = nearby.jacobian, nearby.tangents
    # The tangents are singular vectors, so the norms of their images are singular values.
    errors = home.residual_norm, nearby.residual_norm, *np.linalg.norm(jacobian @ tangents, axis=0)
    if max(errors) > EXACT * noise_gain(home):
        return False
    # The Gram matrix is precise enough for the others, and much faster with many loops.
    narrow = jacobian if len(jacobian) > len(tangents) else jacobian.T
    rank = len(tangents) - tangents.shape[1]
    values = np.abs(np.linalg.eigvalsh(narrow.T @ narrow)[::-1][:rank]) ** 0.5
    return _ranks_at_gaps(values, home.system.closed) == [rank]


def _neighbours(home: Configuration, random: np.random.Generator) -> list[Configuration]:
    """Return nearly closed configurations along the motions that are almost possible at home."""
    motions = null_space(home.jacobian, home.system.closed)
    directions = random.normal(size=(4 if motions.size else 0, motions.shape[1])) @ motions.T
    steps = (direction * STEP / np.abs(direction).max() for direction in directions)
    found = (close_loops(home.stepped(step)) for step in steps)
    return [home, *(near for near in found if near.is_closed)]


def _ranks_at_gaps(values: Floats, tolerance: float) -> list[int]:
    """Return the ranks at which the singular values have a gap below `tolerance`, lowest first."""
    padded = np.concatenate([[np.inf], values, [0.0]])
    above, below = padded[:-1], padded[1:]
    at_gap = (below < tolerance) & (above > np.maximum(_GAP * below, CLOSED))
    return [int(rank) for rank in np.flatnonzero(at_gap)]


def repair_spins(home: Configuration, written: System) -> Repair | None:
    """Return a tiny change after which the rods' spins move nothing else, if they now do a little.

    A rod spins freely only about a line through the centres of both its balls. So the spins are
    the motions of an overconstrained mechanism, in which the other bodies are welded to the root.
    """
    mechanism, random = written.mechanism, np.random.default_rng(0)
    if not (mechanism.loops and mechanism.actuators):
        return None
    regular = random_neighbour(home, random, 0.1)
    locked = [*mechanism.actuated, *map(mechanism.joint_index.__getitem__, mechanism.held)]
    spins = regular.tangents @ null_space(regular.tangents[locked])
    # Nearly every rod closes a loop of its own.
    if not 0 < spins.shape[1] <= 2 * len(mechanism.loops):
        return None
    linear, angular = regular.center_jacobians
    rates = np.linalg.norm(np.hstack([linear / written.size, angular]) @ spins, axis=(1, 2))
    is_still = rates < _MAX_GAIN * MAX_TURN
    if rates[is_still].max(initial=0.0) < CLOSED:
        return None
    count = written.joint_count
    motions = Samples.starting_at(written.at(regular.positions), count - regular.tangents.shape[1])
    links = [joint.child for joint in compress(mechanism.moving_joints, is_still)]
    welded = _welded(motions.configurations[0], links)
    found = fit_frames([motions, Samples.starting_at(welded, count - spins.shape[1])], random)
    return found if found and found.is_tiny else None


def _welded(configuration: Configuration, links: list[str]) -> Configuration:
    """Return the configuration in a mechanism in which these links are fixed to the root."""
    mechanism = configuration.system.mechanism
    welds = (
        Loop("", LoopKind.FIXED, LinkFrame(mechanism.root, configuration.pose(frame)), frame)
        for frame in map(LinkFrame, links)
    )
    welded = replace(mechanism, loops=(*mechanism.loops, *welds))
    return System(welded, oriented=True).at(configuration.positions)
