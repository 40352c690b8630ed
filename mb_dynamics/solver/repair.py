"""Repairs the geometry of an overconstrained mechanism whose numbers were rounded.

Such a mechanism moves only because its axes are exactly parallel or its lengths exactly equal, so
rounding makes it rigid. This module samples configurations along the motions that it almost has,
and fits the smallest change of its frames that closes all of them. The fit is accepted only if
rounding can explain the change, and if the loops also close at configurations that were held out.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mb_dynamics.core.arrays import Floats
from mb_dynamics.model.mechanism import LinkFrame, Mechanism
from mb_dynamics.model.rounding import Rounding
from mb_dynamics.model.spatial import Pose, rotation_about
from mb_dynamics.solver.manifold import random_neighbour
from mb_dynamics.solver.system import CLOSED, Configuration, System, singular_values

# A residual norm or a singular value below this has no noticeable effect.
_EXACT = 2e-12
_NOISE = 2e-14
# Some errors are too small for the fit to find. The residual that they leave must be below this.
_EXACT_ENOUGH = CLOSED / 5
# A frame accumulates the rounding errors of several numbers, and of the fixed joints above it.
_MAX_ROUNDINGS = 2.5
_STEP, _STEPS_PER_WALK, _WALKS_PER_ROUND, _ROUNDS = 0.15, 5, 6, 5


class Repair(NamedTuple):
    mechanism: Mechanism
    #: The largest translation of a frame, in m, and the largest rotation, in rad.
    shift: float
    turn: float


def repair(home: Configuration, rounding: Rounding) -> Repair | None:
    """Return the repair, or None if the geometry is exact or rounding does not explain it.

    `home` must be closed to within the tolerance of its system.
    """
    if not home.system.mechanism.loops:
        return None
    random = np.random.default_rng(0)
    tolerance = home.system.negligible
    nearby = random_neighbour(home, random, _STEP)
    # The tangents are singular vectors, so the norms of their images are singular values.
    values = np.linalg.norm(nearby.jacobian @ nearby.tangents, axis=0)
    if max(home.residual_norm, nearby.residual_norm, *values) < _EXACT * _noise_gain(home):
        return None
    # Home may be singular, so take the ranks at the best-conditioned configuration near it.
    neighbours = [nearby, *(random_neighbour(home, random, 2 * _STEP) for _ in range(3))]
    start = max(neighbours, key=lambda near: _conditioning(near, tolerance))
    for rank in _plausible_ranks(singular_values(start.jacobian), tolerance):
        if (found := _fit(start, rank, rounding.units(home.system.size), random)) is not None:
            return found if max(found.shift, found.turn) > 0 else None
    return None


def _noise_gain(configuration: Configuration) -> float:
    """Return the amplification of floating-point errors: 1, or more for a long chain."""
    return max(1.0, float(np.linalg.norm(configuration.jacobian)) / 200)


def _conditioning(configuration: Configuration, tolerance: float) -> tuple[int, float]:
    """Return the numerical rank of G and its smallest nonzero singular value."""
    rank = int((singular_values(configuration.jacobian) > tolerance).sum())
    return rank, configuration.least_singular_value(rank)


def _plausible_ranks(values: Floats, tolerance: float) -> list[int]:
    """Return the ranks at which the singular values have a gap, lowest first."""
    padded = np.concatenate([[np.inf], values, [0.0]])
    above, below = padded[:-1], padded[1:]
    at_gap = (below < tolerance) & (above > np.maximum(4 * below, _EXACT))
    return [int(rank) for rank in np.flatnonzero(at_gap)[:4]]


def _fit(
    start: Configuration, rank: int, units: Floats, random: np.random.Generator
) -> Repair | None:
    """Fit the smallest change of the frames that gives G this rank throughout the motion."""
    written, tolerance = start.system.mechanism, start.system.negligible
    changes = np.zeros((len(_frames(written)), 6))
    samples, noise_gain = [_projected(start, rank)], _noise_gain(start)
    max_changes, worst = _max_changes(written) * units, np.inf
    for _ in range(_ROUNDS):
        before = worst
        held_out = [_random_walk(samples[0], rank, random) for _ in range(_WALKS_PER_ROUND)]
        worst = max(sample.residual_norm for sample in (samples[0], *held_out)) / noise_gain
        if worst > tolerance:
            return None
        if worst < (10 * _NOISE if changes.any() else _EXACT) or before / 4 < worst < _EXACT:
            break
        samples, changes = _fit_frames(samples + held_out, rank, written, changes, units)
        if (np.abs(changes) > max_changes).any():
            return None
    if worst > _EXACT_ENOUGH:
        return None
    shift, turn = np.linalg.norm(changes.reshape(-1, 2, 3), axis=2).max(axis=0)
    return Repair(samples[0].system.mechanism, float(shift), float(turn))


def _max_changes(mechanism: Mechanism) -> Floats:
    """Return the largest change of each of `_frames`, (frames, 6), in units of the rounding."""
    axes = [joint.axis for joint in mechanism.moving_joints]
    axes += [loop.axis for loop in mechanism.loops for _ in range(2)]
    # An oblique axis is rounded too, and the fit corrects that by rotating its frame.
    components = np.count_nonzero(axes, axis=1)
    of_axis = np.sqrt(components * (components > 1))
    return _MAX_ROUNDINGS + np.outer(of_axis, [0, 0, 0, 1, 1, 1])


def _random_walk(
    configuration: Configuration, rank: int, random: np.random.Generator
) -> Configuration:
    """Take a random walk along the motions of this rank, keeping clear of singularities."""
    direction = random.normal(size=configuration.system.joint_count)
    clearance = 0.3 * singular_values(configuration.jacobian)[:rank].min(initial=1.0)
    length = _STEP * random.uniform(0.5, 1.0)
    for _ in range(_STEPS_PER_WALK):
        motions = np.linalg.svd(configuration.jacobian)[2][rank:]
        if not motions.size:
            break
        direction = motions.T @ (motions @ direction)
        step = direction * length / np.abs(direction).max()
        reached = _projected(configuration.stepped(step), rank)
        left, values, _ = np.linalg.svd(reached.jacobian, full_matrices=False)
        error = np.linalg.norm(reached.residual @ left[:, :rank])
        if error < _EXACT * _noise_gain(reached) and values[:rank].min(initial=1.0) > clearance:
            configuration = reached
        else:
            direction, length = -direction, 0.7 * length
    return configuration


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


def _fit_frames(
    samples: list[Configuration], rank: int, written: Mechanism, changes: Floats, units: Floats
) -> tuple[list[Configuration], Floats]:
    """Fit the frames by Levenberg-Marquardt, to the residuals that no joint motion can remove."""
    weights = np.tile(units / units[-1], len(changes))
    worst, noise_gain = np.inf, _noise_gain(samples[0])
    for _ in range(40):
        before, worst = worst, max(sample.residual_norm for sample in samples) / noise_gain
        if worst < _NOISE or 0.8 * before < worst < _EXACT:
            break
        # Project onto the left null space of G, which the joints cannot affect.
        pairs = [(np.linalg.svd(sample.jacobian)[0][:, rank:].T, sample) for sample in samples]
        residual = np.concatenate([rows @ sample.residual for rows, sample in pairs])
        of_frames = _FrameJacobian(samples[0].system)
        jacobian = np.vstack([rows @ of_frames.at(sample) for rows, sample in pairs])
        left, values, right = np.linalg.svd(jacobian * weights, full_matrices=False)
        damping = 0.01 * np.linalg.norm(residual) + 1e-14
        step = -(residual @ left) * values / (values**2 + damping) @ right * weights
        changes = changes + step.reshape(-1, 6)
        system = System(_changed(written, changes))
        samples = [_projected(system.at(sample.positions), rank) for sample in samples]
        if np.abs(changes / units).max() > 4 * _MAX_ROUNDINGS or np.abs(step).max() < 1e-15:
            break
    return samples, changes


def _frames(mechanism: Mechanism) -> list[LinkFrame]:
    """Return the frame of each moving joint, followed by the two frames of each loop."""
    ends = (end for loop in mechanism.loops for end in (loop.predecessor, loop.successor))
    return [*(LinkFrame(joint.parent, joint.origin) for joint in mechanism.moving_joints), *ends]


def _changed(mechanism: Mechanism, changes: Floats) -> Mechanism:
    """Return the mechanism with each of `_frames` translated and rotated, in its link's axes."""
    frames = map(_displaced, _frames(mechanism), changes)
    origins = {joint: next(frames).origin for joint in mechanism.moving_joints}
    joints = [replace(j, origin=origins.get(j, j.origin)) for j in mechanism.joints]
    loops = [replace(k, predecessor=next(frames), successor=next(frames)) for k in mechanism.loops]
    return replace(mechanism, joints=tuple(joints), loops=tuple(loops))


def _displaced(frame: LinkFrame, change: Floats) -> LinkFrame:
    angle = float(np.linalg.norm(change[3:]))
    turn = rotation_about(change[3:] / angle, angle) if angle else np.eye(3)
    origin = Pose(turn @ frame.origin.rotation, frame.origin.position + change[:3])
    return LinkFrame(frame.link, origin)


class _FrameJacobian:
    """∂g/∂frames, (rows, 6 × frames): the wrench of each row's unit force on each frame."""

    def __init__(self, system: System) -> None:
        frames, rows = _frames(system.mechanism), system.constraints
        links = [system.sites.of(LinkFrame(frame.link)) for frame in frames]
        self._bodies = np.array([link.body for link in links])
        self._axes = np.array([link.pose.rotation for link in links])
        self._origins = np.array([system.sites.of(frame).pose.position for frame in frames])
        in_loop = np.eye(len(system.mechanism.loops))[rows.owner[: len(rows.first)]]
        own_ends = np.kron(in_loop, [-1.0, 1.0])
        sides = np.hstack([system.supports[rows.second] - system.supports[rows.first], own_ends])
        #: The pairs of a row and a frame in its loop, and the side of the loop (±1) of each.
        self._rows, self._frames = np.nonzero(sides)
        self._sides = sides[self._rows, self._frames]

    def at(self, configuration: Configuration) -> Floats:
        system, bodies = configuration.system, configuration.bodies
        rows = system.constraints
        row, frame, rotations = self._rows, self._frames, bodies.rotation[self._bodies]
        origins = bodies.position[self._bodies] + np.einsum("fij,fj->fi", rotations, self._origins)
        direction = np.einsum("rij,rj->ri", bodies.rotation[rows.first], rows.direction)[row]
        measured = np.einsum("rij,rj->ri", bodies.rotation[rows.second], rows.measured)[row]
        is_offset = rows.is_offset[row, None]
        lever = measured + is_offset * (bodies.position[rows.second[row]] - origins[frame])
        wrenches = np.stack([is_offset * direction, np.cross(lever, direction)], axis=1)
        weights = (self._sides / system.row_scale[row])[:, None, None]
        jacobian = np.zeros((len(system.row_scale), len(self._bodies), 2, 3))
        jacobian[row, frame] = weights * wrenches @ (rotations @ self._axes)[frame]
        return jacobian.reshape(len(jacobian), -1)
