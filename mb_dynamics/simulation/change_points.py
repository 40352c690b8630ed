"""When a motion passed a change point, and by which branch."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from mb_dynamics.arrays import Floats
from mb_dynamics.errors import listing
from mb_dynamics.simulation.branch import Branch, is_singular, jacobian_slope

# Nearer than this, a posture is on neither side.
_DEAD_BAND = 1e-9


@dataclass(frozen=True)
class ChangePoint:
    """A posture at which links line up, so that the loops could go on in two ways."""

    time: float
    loops: tuple[str, ...]
    #: The joints' rates on the branch taken and on the other, with the fastest at ±1.
    branch: dict[str, float]
    other_branch: dict[str, float]

    def __str__(self) -> str:
        differences = {j: abs(rate - self.other_branch[j]) for j, rate in self.branch.items()}
        moving = [j for j, rate in self.branch.items() if abs(rate) + differences[j] > 1e-3]
        telling = set(sorted(moving, key=differences.__getitem__)[-6:])
        joints = [joint for joint in moving if joint in telling]
        taken, other = (
            " : ".join(f"{round(rates[joint], 3) + 0.0:g}" for joint in joints)
            for rates in (self.branch, self.other_branch)
        )
        return (
            f"t={self.time:.6g} s: a change point of {listing(self.loops)}. It took the branch on "
            f"which {' : '.join(joints)} move as {taken}, not as {other}"
        )


def side_of(branch: Branch, positions: Floats) -> float:
    """-1, 0 or 1, for these unit-free positions."""
    distance = _distance(branch, positions)
    return float(np.sign(distance)) if abs(distance) > _DEAD_BAND else 0.0


def change_point_between(
    branch: Branch, start: float, end: float, before: Floats, after: Floats
) -> ChangePoint | None:
    """For a step between these unit-free states, which ended on another side."""
    from scipy.interpolate import CubicHermiteSpline  # slow to import
    from scipy.optimize import brentq

    path: Callable[..., Floats] = CubicHermiteSpline(
        (0.0, end - start), (before[0], after[0]), (before[1], after[1])
    )
    elapsed = 0.0
    if side_of(branch, before[0]):
        elapsed = brentq(lambda t: _distance(branch, path(t)), 0.0, end - start, xtol=1e-14)
    point = branch.at(path(elapsed))
    if point is None or not is_singular(branch.posture(point.positions), branch.rank):
        return None
    velocities = path(elapsed, 1) if elapsed else after[1]
    taken = point.tangents @ (branch.along.T @ velocities)
    # Just beside the crossing, the row that vanishes can be told from the redundant ones.
    beside = branch.posture(
        point.positions + 1e-6 * point.tangents @ (branch.along.T @ branch.across)
    )
    left, _, right = np.linalg.svd(beside.jacobian, full_matrices=False)
    row, aside = left[:, branch.rank - 1], right[branch.rank - 1]
    # The branches are the two lines on which that row's second derivative vanishes.
    bend = row @ jacobian_slope(beside, aside)
    other = (bend @ aside) * taken - 2 * (bend @ taken) * aside
    system = branch.system
    mechanism, owners = system.mechanism, set(system.constraints.owner[np.abs(row) > 1e-3])
    loops = tuple(loop.name for index, loop in enumerate(mechanism.loops) if index in owners)

    def by_name(rates: Floats) -> dict[str, float]:
        rates = rates * system.joint_scale
        return dict(zip(mechanism.joint_index, (rates / np.abs(rates).max()).tolist(), strict=True))

    other *= 1 if other @ taken >= 0 else -1
    return ChangePoint(start + elapsed, loops, by_name(taken), by_name(other))


def _distance(branch: Branch, positions: Floats) -> float:
    """Past the crossing, to first order: the weakest row's strength over its growth."""
    if (point := branch.at(positions)) is None:
        return 0.0
    posture, weakest = branch.posture(point.positions), branch.rank - 1
    left, values, right = np.linalg.svd(posture.jacobian, full_matrices=False)
    if values[weakest] < 1e-13:
        return 0.0
    onward = point.tangents @ (branch.along.T @ branch.across)
    growth = left[:, weakest] @ jacobian_slope(posture, onward) @ right[weakest]
    return float(values[weakest] / growth)
