"""Restores the mechanism that rounded numbers stand for.

An overconstrained mechanism moves only because its axes are exactly parallel, or its lengths
exactly equal. Rounded, it is strictly rigid. So we spread configurations along the motions that it
nearly has, and find the least change of its frames at which all of them close. The result is
taken only if rounding can explain that change, and if it also closes at configurations not fitted.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mb_dynamics.core.arrays import Floats
from mb_dynamics.model.mechanism import LinkFrame, Mechanism
from mb_dynamics.model.rounding import Rounding
from mb_dynamics.model.spatial import Pose, rotation_about
from mb_dynamics.solver.manifold import wander
from mb_dynamics.solver.system import CLOSED, Configuration, System, singular_values

# Below this, a misfit or a singular value is too small for anything downstream to notice.
_EXACT = 2e-12
_NOISE = 2e-14
# Some errors bind so faintly that no fit finds them. They must leave the loops well closed.
_EXACT_ENOUGH = CLOSED / 5
# A frame gathers the errors of several numbers, and of the fixed joints above it.
_MOST_ROUNDINGS = 2.5
_STEP, _STEPS_PER_WALK, _WALKS_PER_ROUND, _ROUNDS = 0.15, 5, 6, 5


class Repair(NamedTuple):
    mechanism: Mechanism
    #: The most that a frame was moved, in metres, and turned, in radians.
    shift: float
    turn: float


def repair(home: Configuration, rounding: Rounding) -> Repair | None:
    """None if the geometry is exact, or is no mobile mechanism but for rounding.

    `home` is closed to within the slack of its system.
    """
    if not home.system.mechanism.loops:
        return None
    random = np.random.default_rng(0)
    slack = home.system.negligible
    nearby = wander(home, random, _STEP)
    # The columns are singular vectors, so their images are as long as the singular values.
    values = np.linalg.norm(nearby.jacobian @ nearby.tangents, axis=0)
    if max(home.residual_norm, nearby.residual_norm, *values) < _EXACT * _noisiness(home):
        return None
    # Home may be singular, so the ranks are those of the most regular configuration near it.
    neighbours = [nearby, *(wander(home, random, 2 * _STEP) for _ in range(3))]
    start = max(neighbours, key=lambda near: _regularity(near, slack))
    for rank in _plausible_ranks(singular_values(start.jacobian), slack):
        if (found := _fit(start, rank, rounding.units(home.system.size), random)) is not None:
            return found if max(found.shift, found.turn) > 0 else None
    return None


def _noisiness(configuration: Configuration) -> float:
    """1, or more for the likes of a long chain, whose levers magnify the errors of arithmetic."""
    return max(1.0, float(np.linalg.norm(configuration.jacobian)) / 200)


def _regularity(configuration: Configuration, slack: float) -> tuple[int, float]:
    values = singular_values(configuration.jacobian)
    return int((values > slack).sum()), float(values[values > slack].min(initial=np.inf))


def _plausible_ranks(values: Floats, slack: float) -> list[int]:
    """Those at a gap in the singular values, the most mobile first."""
    padded = np.concatenate([[np.inf], values, [0.0]])
    above, below = padded[:-1], padded[1:]
    at_gap = (below < slack) & (above > np.maximum(4 * below, _EXACT))
    return [int(rank) for rank in np.flatnonzero(at_gap)[:4]]


def _fit(
    start: Configuration, rank: int, units: Floats, random: np.random.Generator
) -> Repair | None:
    """The least change at which the loops have this rank, wherever the mechanism moves."""
    written, slack = start.system.mechanism, start.system.negligible
    changes = np.zeros((len(_frames(written)), 6))
    configurations, noisiness = [_settled(start, rank)], _noisiness(start)
    most = _most_roundings(written) * units
    worst = np.inf
    for _ in range(_ROUNDS):
        before = worst
        unseen = [_walk(configurations[0], rank, random) for _ in range(_WALKS_PER_ROUND)]
        worst = (
            max(configuration.residual_norm for configuration in (configurations[0], *unseen))
            / noisiness
        )
        if worst > slack:
            return None
        if worst < (10 * _NOISE if changes.any() else _EXACT) or before / 4 < worst < _EXACT:
            break
        configurations, changes = _close_all(
            [*configurations, *unseen], rank, written, changes, units
        )
        if (np.abs(changes) > most).any():
            return None
    if worst > _EXACT_ENOUGH:
        return None
    shift, turn = np.linalg.norm(changes.reshape(-1, 2, 3), axis=2).max(axis=0)
    return Repair(configurations[0].system.mechanism, float(shift), float(turn))


def _most_roundings(mechanism: Mechanism) -> Floats:
    """For each of `_frames`. An oblique axis is rounded too, and its frame turns in its stead."""
    axes = [joint.axis for joint in mechanism.moving_joints]
    axes += [loop.axis for loop in mechanism.loops for _ in range(2)]
    components = np.count_nonzero(axes, axis=1)
    of_axis = np.sqrt(components * (components > 1))
    return _MOST_ROUNDINGS + np.outer(of_axis, [0, 0, 0, 1, 1, 1])


def _walk(configuration: Configuration, rank: int, random: np.random.Generator) -> Configuration:
    """Go some way along the motions of this rank, but not near a singular configuration."""
    direction = random.normal(size=configuration.system.joint_count)
    clearance = 0.3 * singular_values(configuration.jacobian)[:rank].min(initial=1.0)
    length = _STEP * random.uniform(0.5, 1.0)
    for _ in range(_STEPS_PER_WALK):
        motions = np.linalg.svd(configuration.jacobian)[2][rank:]
        if not motions.size:
            break
        direction = motions.T @ (motions @ direction)
        reached = _settled(
            configuration.stepped(direction * length / np.abs(direction).max()), rank
        )
        left, values, _ = np.linalg.svd(reached.jacobian, full_matrices=False)
        is_settled = np.linalg.norm(reached.residual @ left[:, :rank]) < _EXACT * _noisiness(
            reached
        )
        if is_settled and values[:rank].min(initial=1.0) > clearance:
            configuration = reached
        else:
            direction, length = -direction, 0.7 * length
    return configuration


def _settled(configuration: Configuration, rank: int) -> Configuration:
    """Newton's method on the `rank` most independent combinations of rows."""
    for _ in range(12):
        left, values, right = np.linalg.svd(configuration.jacobian, full_matrices=False)
        step = -(configuration.residual @ left[:, :rank]) / (values[:rank] + _NOISE) @ right[:rank]
        longest = np.abs(step).max()
        configuration = configuration.stepped(step / max(1.0, longest / _STEP))
        if longest < 1e-13:
            break
    return configuration


def _close_all(
    configurations: list[Configuration],
    rank: int,
    written: Mechanism,
    changes: Floats,
    units: Floats,
) -> tuple[list[Configuration], Floats]:
    """Levenberg-Marquardt on the frames, for the rows that no joint motion can mend."""
    weights = np.tile(units / units[-1], len(changes))
    worst, noisiness = np.inf, _noisiness(configurations[0])
    for _ in range(40):
        before, worst = (
            worst,
            max(configuration.residual_norm for configuration in configurations) / noisiness,
        )
        if worst < _NOISE or 0.8 * before < worst < _EXACT:
            break
        spare = [
            np.linalg.svd(configuration.jacobian)[0][:, rank:].T for configuration in configurations
        ]
        pairs = list(zip(spare, configurations, strict=True))
        residual = np.concatenate([rows @ configuration.residual for rows, configuration in pairs])
        of_frames = _FrameJacobian(configurations[0].system)
        jacobian = np.vstack([rows @ of_frames.at(configuration) for rows, configuration in pairs])
        left, values, right = np.linalg.svd(jacobian * weights, full_matrices=False)
        damping = 0.01 * np.linalg.norm(residual) + 1e-14
        step = -(residual @ left) * values / (values**2 + damping) @ right * weights
        changes = changes + step.reshape(-1, 6)
        system = System(_changed(written, changes))
        configurations = [
            _settled(system.at(configuration.positions), rank) for configuration in configurations
        ]
        if np.abs(changes / units).max() > 4 * _MOST_ROUNDINGS or np.abs(step).max() < 1e-15:
            break
    return configurations, changes


def _frames(mechanism: Mechanism) -> list[LinkFrame]:
    """Of each moving joint, then the two of each loop."""
    ends = (end for loop in mechanism.loops for end in (loop.predecessor, loop.successor))
    return [*(LinkFrame(joint.parent, joint.origin) for joint in mechanism.moving_joints), *ends]


def _changed(mechanism: Mechanism, changes: Floats) -> Mechanism:
    """With each of `_frames` shifted, and turned about its origin, in the axes of its link."""
    frames: Iterator[LinkFrame] = map(_nudged, _frames(mechanism), changes)
    origins = {joint: next(frames).origin for joint in mechanism.moving_joints}
    return replace(
        mechanism,
        joints=tuple(replace(j, origin=origins.get(j, j.origin)) for j in mechanism.joints),
        loops=tuple(
            replace(loop, predecessor=next(frames), successor=next(frames))
            for loop in mechanism.loops
        ),
    )


def _nudged(frame: LinkFrame, change: Floats) -> LinkFrame:
    angle = float(np.linalg.norm(change[3:]))
    turn = rotation_about(change[3:] / angle, angle) if angle else np.eye(3)
    return LinkFrame(
        frame.link, Pose(turn @ frame.origin.rotation, frame.origin.position + change[:3])
    )


class _FrameJacobian:
    """(rows, 6 × frames): the wrench that a unit force of each row puts on each frame."""

    def __init__(self, system: System) -> None:
        frames, rows = _frames(system.mechanism), system.constraints
        links = [system.sites.of(LinkFrame(frame.link)) for frame in frames]
        self._bodies = np.array([link.body for link in links])
        self._axes = np.array([link.pose.rotation for link in links])
        self._origins = np.array([system.sites.of(frame).pose.position for frame in frames])
        own_ends = np.kron(
            np.eye(len(system.mechanism.loops))[rows.owner[: len(rows.first)]], [-1.0, 1.0]
        )
        sides = np.hstack([system.moves[rows.second] - system.moves[rows.first], own_ends])
        #: Each row with each frame that is in its loop, and on which side.
        self._rows, self._frames = np.nonzero(sides)
        self._sides = sides[self._rows, self._frames]

    def at(self, configuration: Configuration) -> Floats:
        system, bodies, rows = (
            configuration.system,
            configuration.bodies,
            configuration.system.constraints,
        )
        row, frame, carriers = self._rows, self._frames, bodies.rotation[self._bodies]
        origins = bodies.position[self._bodies] + np.einsum("fij,fj->fi", carriers, self._origins)
        direction = np.einsum("rij,rj->ri", bodies.rotation[rows.first], rows.direction)[row]
        measured = np.einsum("rij,rj->ri", bodies.rotation[rows.second], rows.measured)[row]
        is_offset = rows.is_offset[row, None]
        lever = measured + is_offset * (bodies.position[rows.second[row]] - origins[frame])
        wrenches = np.stack([is_offset * direction, np.cross(lever, direction)], axis=1)
        weights = (self._sides / system.row_scale[row])[:, None, None]
        jacobian = np.zeros((len(system.row_scale), len(self._bodies), 2, 3))
        jacobian[row, frame] = weights * wrenches @ (carriers @ self._axes)[frame]
        return jacobian.reshape(len(jacobian), -1)
