"""Repairs the geometry of an overconstrained mechanism whose numbers were rounded.

Such a mechanism has some of its freedoms only because its axes are exactly parallel or its lengths
exactly equal. Rounding turns each lost freedom into a small singular value of G. For each gap in
the singular values, greatest mobility first, this module samples the motions that the mechanism
almost has, and fits the smallest change of its frames that closes all samples. The fit is accepted
if the change is tiny, and if the loops also close at samples that were held out.
"""

from typing import NamedTuple

import numpy as np

from mb_dynamics.core.arrays import Floats
from mb_dynamics.core.errors import DescriptionError
from mb_dynamics.solver.frame_changes import FrameJacobian, changed, frames_of
from mb_dynamics.solver.manifold import close_loops, random_neighbour
from mb_dynamics.solver.system import CLOSED, Configuration, System, null_space, singular_values

#: The largest tiny change of a frame: in m, as a fraction of the longest link, and in rad. These
#: cover three decimals, and 3.14 for π.
MAX_SHIFT, MAX_RELATIVE_SHIFT, MAX_TURN = 1.25e-3, 5e-3, 3.8e-3
# A change of up to this many times those bounds is not made, but found and reported.
_REPORTED = 3.0
# A residual norm or a singular value below this has no noticeable effect.
_EXACT = 2e-12
_NOISE = 2e-14
# Some errors are too small for the fit to find. The residual that they leave must be below this.
_EXACT_ENOUGH = CLOSED / 5
# A fit that ends above this residual shows that no geometry nearby has these motions.
_NEARLY_EXACT = 1e-8
# The least ratio of two successive singular values that counts as a gap.
_GAP = 2.5
_STEP, _STEPS_PER_WALK, _FIRST_WALKS, _ROUNDS = 0.25, 4, 3, 6
# A fit ends after this many iterations, or this many without progress.
_ITERATIONS, _PATIENCE = 60, 10


class Repair(NamedTuple):
    #: A closed, regular configuration of the changed mechanism.
    regular: Configuration
    mobility: int
    #: The largest translation of a frame, in m, and the largest rotation, in rad.
    shift: float
    turn: float
    is_tiny: bool

    def hides_singularity_at(self, home: Configuration) -> bool:
        """Return whether home is singular to within the change, as a flat parallelogram is.

        An error ε parts the branches that cross there by about √ε.
        """
        rank = home.system.joint_count - self.mobility
        error = max(self.shift / home.system.size, self.turn)
        limit = min(1.5 * error**0.5, 0.3 * self.regular.least_singular_value(rank))
        return home.least_singular_value(rank) < limit


def roughened(configuration: Configuration) -> Configuration:
    """Return the configuration in a system that tolerates the gaps that tiny changes cause."""
    longest_lever = float(np.abs(configuration.jacobian).max(initial=1.0))
    return configuration.system.roughened(10 * MAX_TURN * longest_lever).at(configuration.positions)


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
        found = _fit(start, rank, random)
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
    if max(errors) > _EXACT * _noise_gain(home):
        return False
    # The Gram matrix is precise enough for the others, and much faster with many loops.
    narrow = jacobian if len(jacobian) > len(tangents) else jacobian.T
    rank = len(tangents) - tangents.shape[1]
    values = np.abs(np.linalg.eigvalsh(narrow.T @ narrow)[::-1][:rank]) ** 0.5
    return _ranks_at_gaps(values, home.system.closed) == [rank]


def _noise_gain(configuration: Configuration) -> float:
    """Return the amplification of floating-point errors: 1, or more for a long chain."""
    return max(1.0, float(np.linalg.norm(configuration.jacobian)) / 200)


def _neighbours(home: Configuration, random: np.random.Generator) -> list[Configuration]:
    """Return nearly closed configurations along the motions that are almost possible at home."""
    motions = null_space(home.jacobian, home.system.closed)
    directions = random.normal(size=(4 if motions.size else 0, motions.shape[1])) @ motions.T
    steps = (direction * _STEP / np.abs(direction).max() for direction in directions)
    found = (close_loops(home.stepped(step)) for step in steps)
    return [home, *(near for near in found if near.is_closed)]


def _ranks_at_gaps(values: Floats, tolerance: float) -> list[int]:
    """Return the ranks at which the singular values have a gap below `tolerance`, lowest first."""
    padded = np.concatenate([[np.inf], values, [0.0]])
    above, below = padded[:-1], padded[1:]
    at_gap = (below < tolerance) & (above > np.maximum(_GAP * below, CLOSED))
    return [int(rank) for rank in np.flatnonzero(at_gap)]


def _bounds(system: System) -> Floats:
    """Return the largest tiny change of each frame, (frames, 6)."""
    sites = [system.sites.of(frame) for frame in frames_of(system.mechanism)]
    # Joints at one point stay there: three hinges that make a ball must still let a rod spin.
    is_apart = [body == system.joint_count or pose.position.any() for body, pose in sites]
    shifts = min(MAX_SHIFT, MAX_RELATIVE_SHIFT * system.size) * np.array(is_apart)
    return np.column_stack([shifts, np.full_like(shifts, MAX_TURN)]).repeat(3, axis=1)


def _fit(start: Configuration, rank: int, random: np.random.Generator) -> Repair | None:
    """Fit the smallest change of the frames that gives G this rank throughout the motion."""
    fit, samples = _FrameFit(start.system, rank), [_projected(start, rank)]
    mobility, worst, excess = start.system.joint_count - rank, np.inf, 0.0
    # How many samples determine the frames is not known beforehand, so their number doubles.
    for doublings in range(_ROUNDS):
        held_out = []
        for _ in range(_FIRST_WALKS * 2 ** max(doublings - 1, 0)):
            walk = _random_walk(samples[random.integers(len(samples))], rank, random)
            if not doublings:
                excess = max(excess, fit.excess_of_gaps([samples[0], *walk]))
            if excess > _REPORTED:
                return None
            held_out += walk
        if mobility and not held_out:
            return None
        samples += held_out
        before, worst = worst, _worst_residual(samples)
        if worst < (10 * _NOISE if doublings else _EXACT) or before / 4 < worst < _EXACT_ENOUGH:
            shift, turn = np.linalg.norm(fit.changes.reshape(-1, 2, 3), axis=2).max(axis=0)
            is_tiny = max(excess, fit.excess) <= 1
            return Repair(samples[0], mobility, float(shift), float(turn), is_tiny)
        samples = fit.close(samples)
        if fit.excess > _REPORTED or _worst_residual(samples) > _NEARLY_EXACT:
            return None
    if max(excess, fit.excess) > 1:
        return None
    raise DescriptionError(
        f"the geometry looks rounded: a tiny change of its frames almost gives it a mobility of "
        f"{mobility}, but none was found that closes the loops exactly as they move. Write "
        "the origins and axes of the joints and loops with more digits"
    )


def _worst_residual(samples: list[Configuration]) -> float:
    return max(sample.residual_norm for sample in samples) / _noise_gain(samples[0])


def _random_walk(
    configuration: Configuration, rank: int, random: np.random.Generator
) -> list[Configuration]:
    """Take a random walk along the motions of this rank, keeping clear of singularities."""
    direction = np.zeros(configuration.system.joint_count)
    values = np.r_[1.0, singular_values(configuration.jacobian), 0.0]
    least, spurious = values[rank : rank + 2]
    clearance, length = max(0.5 * least, (least * spurious) ** 0.5), _STEP
    walk: list[Configuration] = []
    for _ in range(3 * _STEPS_PER_WALK * (rank < len(direction))):
        motions = np.linalg.svd(configuration.jacobian)[2][rank:]
        direction = motions.T @ (motions @ (direction + random.normal(0.0, 0.3, len(direction))))
        direction /= np.abs(direction).max()
        predicted = configuration.stepped(direction * length * random.uniform(0.7, 1.0))
        reached = _projected(predicted, rank)
        left, values, _ = np.linalg.svd(reached.jacobian, full_matrices=False)
        is_solved = np.linalg.norm(reached.residual @ left[:, :rank]) < _EXACT * _noise_gain(
            reached
        )
        # A large correction may have ended on another branch.
        is_near = np.abs(predicted.step_to(reached.positions)).max() < 0.3 * length
        if is_solved and is_near and values[:rank].min(initial=1.0) > clearance:
            walk.append(configuration := reached)
            if len(walk) == _STEPS_PER_WALK:
                break
        else:
            direction, length = -direction, 0.7 * length
    return walk


def _projected(configuration: Configuration, rank: int) -> Configuration:
    """Solve the `rank` most independent combinations of constraints by Newton's method."""
    for _ in range(12):
        left, values, right = np.linalg.svd(configuration.jacobian, full_matrices=False)
        step = -(configuration.residual @ left[:, :rank]) / (values[:rank] + _NOISE) @ right[:rank]
        longest = np.abs(step).max()
        configuration = configuration.stepped(step / max(1.0, longest / _STEP))
        if longest < 1e-13:
            break
    return configuration


class _FrameFit:
    """Levenberg-Marquardt on the frames, for the residuals that no joint motion can remove."""

    def __init__(self, written: System, rank: int) -> None:
        self._rank, self._bounds = rank, _bounds(written)
        #: The changes so far, in units of their bounds.
        self._relative = np.zeros(self._bounds.size)

    @property
    def changes(self) -> Floats:
        return self._relative.reshape(-1, 6) * self._bounds

    @property
    def excess(self) -> float:
        """The largest translation or rotation, in units of its bound."""
        return float(np.linalg.norm(self._relative.reshape(-1, 3), axis=1).max())

    def excess_of_gaps(self, samples: list[Configuration]) -> float:
        """Return the largest residual, in units of what independent tiny changes add up to."""
        normals = np.linalg.svd([sample.jacobian for sample in samples])[0][:, :, self._rank :]
        rows = normals @ (normals.swapaxes(1, 2) @ self._linearized(samples))
        reach = np.linalg.norm(rows[..., :-1], axis=2) + CLOSED
        return float((np.abs(rows[..., -1]) / reach).max())

    def close(self, samples: list[Configuration]) -> list[Configuration]:
        """Change the frames until the samples close, and return them in the changed mechanism.

        Where families of mobile geometries meet, as planar and Bennett linkages do, the valley of
        the residual is curved. So a step may raise the residual, and the best iterate is kept.
        """
        best, least, stalled = (samples, self._relative), np.inf, 0
        for _ in range(_ITERATIONS):
            worst = _worst_residual(samples)
            stalled = 0 if worst < 0.9 * least else stalled + 1
            if worst < least:
                best, least = (samples, self._relative), worst
            patience = 2 if least < _EXACT else _PATIENCE
            if worst < _NOISE or stalled > patience or self.excess > _REPORTED:
                break
            samples = self._stepped(samples)
        samples, self._relative = best
        return samples

    def _stepped(self, samples: list[Configuration]) -> list[Configuration]:
        """Take one step in the frames, and the step in each sample's joints that goes with it."""
        system, rank = samples[0].system, self._rank
        left, values, right = np.linalg.svd([sample.jacobian for sample in samples])
        rows = left.swapaxes(1, 2) @ self._linearized(samples)
        step = self._damped_step(np.vstack(rows[:, rank:]))
        self._relative = self._relative + step
        weights = rows[:, :rank] @ np.r_[step, 1.0] / values[:, :rank]
        moves = np.einsum("sr,srj->sj", weights, right[:, :rank]) * system.joint_scale
        system = System(
            changed(system.mechanism, step.reshape(-1, 6) * self._bounds), oriented=True
        )
        return [system.at(s.positions - move) for s, move in zip(samples, moves, strict=True)]

    def _linearized(self, samples: list[Configuration]) -> Floats:
        """Return [∂g/∂changes, g] for each sample, with the changes in units of their bounds."""
        of_frames, bounds = FrameJacobian(samples[0].system), self._bounds.ravel()
        return np.array([np.c_[of_frames.at(s) * bounds, s.residual] for s in samples])

    def _damped_step(self, rows: Floats) -> Floats:
        """Solve the rows [A, r] by least squares, damped so as to be no longer than the changes."""
        matrix, residual = rows[:, :-1], rows[:, -1]
        used, error = matrix.any(axis=0), float(np.linalg.norm(residual))
        step = np.zeros(len(used))
        if error and used.any():
            size = np.linalg.norm(self._relative) + 30 * error / np.linalg.norm(matrix)
            damping = error / size * np.eye(used.sum(), used.sum() + 1)
            upper = np.linalg.qr(np.vstack([rows[:, np.r_[used, True]], damping]), mode="r")
            step[used] = -np.linalg.solve(upper[: len(damping), :-1], upper[: len(damping), -1])
        return step
