"""When a motion passed a change point, and by which branch."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from mb_dynamics.core.arrays import Floats
from mb_dynamics.core.errors import listing
from mb_dynamics.model.spatial import unit
from mb_dynamics.simulation.branch import Branch, jacobian_slope
from mb_dynamics.solver.freedoms import SINGULAR
from mb_dynamics.solver.manifold import close
from mb_dynamics.solver.system import Configuration

# In unit-free travel of the joints: crossings that are nearer to each other count as one.
_SAME_PLACE = 1e-7


@dataclass(frozen=True)
class ChangePoint:
    """A configuration at which links line up, so that the loops could go on in two ways."""

    time: float
    loops: tuple[str, ...]
    #: The joints' rates on the branch taken, with the fastest at ±1.
    branch: dict[str, float]
    #: The same for the other; empty if none was found, as when redundant links rule it out.
    other_branch: dict[str, float]

    def __str__(self) -> str:
        other = self.other_branch or dict.fromkeys(self.branch, 0.0)
        differences = {joint: abs(rate - other[joint]) for joint, rate in self.branch.items()}
        moving = [j for j, rate in self.branch.items() if abs(rate) + differences[j] > 1e-3]
        telling = set(sorted(moving, key=differences.__getitem__)[-6:])
        joints = [joint for joint in moving if joint in telling]
        taken, left = (
            " : ".join(f"{round(rates[joint], 3) + 0.0:g}" for joint in joints)
            for rates in (self.branch, other)
        )
        return (
            f"t={self.time:.6g} s: a change point of {listing(self.loops)}. It took the branch on "
            f"which {' : '.join(joints)} move as {taken}, "
            + (f"not as {left}" if self.other_branch else "and no other was found")
        )


def change_points_between(
    branch: Branch, start: float, end: float, before: Floats, after: Floats
) -> list[ChangePoint]:
    """Those of one step between these unit-free states. One at its very end is left to the next."""
    from scipy.interpolate import CubicHermiteSpline  # slow to import

    travel, duration = float(np.abs(after[0] - before[0]).max()), end - start
    if travel < 1e-14:
        return []
    path = CubicHermiteSpline(
        (0, 1), (before[0], after[0]), duration * np.array([before[1], after[1]])
    )
    left = np.linalg.svd(branch.beside().jacobian, full_matrices=False)[0][:, : branch.rank]

    def square_jacobian(share: float) -> Floats:
        positions = path(share)
        point = branch.at(positions)
        jacobian = branch.configuration(point.positions if point else positions).jacobian
        return np.asarray(left.T @ jacobian @ branch.normal)

    found, last, slack = [], -np.inf, 1e-10 / travel
    for share in sorted(_singular_shares(square_jacobian, slack)):
        if (share - last) * travel > _SAME_PLACE and (point := branch.at(path(share))):
            heading = path(share, 1) if share * travel > _SAME_PLACE else after[0] - before[0]
            taken = point.tangents @ (branch.along.T @ heading)
            # Just beside the crossing, the rows that vanish can be told from the redundant ones.
            onward = point.tangents @ (branch.along.T @ branch.across)
            beside = branch.configuration(point.positions + 1e-6 * onward)
            found += _described(beside, branch.rank, start + share * duration, taken)
            last = share
    return found


def _singular_shares(matrix_at: Callable[[float], Floats], slack: float) -> list[float]:
    """Where a smooth square matrix is singular between 0 and 1, both moved back by `slack`."""
    from scipy.linalg import eigvals

    def roots_of_secant(low: float, high: float) -> Floats:
        first, second = matrix_at(low), matrix_at(high)
        roots = eigvals(first, first - second)
        roots = roots[np.isfinite(roots)]
        return np.asarray(low + (high - low) * roots[np.abs(roots.imag) < 0.1].real)

    shares = np.sort(roots_of_secant(0.0, 1.0))
    shares = shares[(-slack <= shares) & (shares < 1 - slack)]
    for width in (0.03, 1e-3, 1e-3):
        for index, share in enumerate(shares):
            # The nearest roots, in order, so that two close ones do not merge.
            cluster = np.abs(shares - share) < width
            roots = roots_of_secant(share - width, share + width)
            nearest = np.sort(roots[np.argsort(np.abs(roots - share))[: cluster.sum()]])
            if len(nearest) == cluster.sum():
                shares[index] = nearest[cluster[:index].sum()]
    return [float(share) if share > slack else 0.0 for share in shares.clip(0.0, 1.0)]


def _described(beside: Configuration, rank: int, time: float, taken: Floats) -> list[ChangePoint]:
    system, mechanism = beside.system, beside.system.mechanism
    left, values, right = np.linalg.svd(beside.jacobian, full_matrices=False)
    if not (weak := np.flatnonzero(values[:rank] < SINGULAR)).size:
        return []
    owners = set(system.constraints.owner[np.abs(left[:, weak]).max(axis=1) > 1e-3])
    loops = tuple(loop.name for index, loop in enumerate(mechanism.loops) if index in owners)

    def by_name(rates: Floats) -> dict[str, float]:
        rates = rates * system.joint_scale
        return dict(zip(mechanism.joint_index, (rates / np.abs(rates).max()).tolist(), strict=True))

    # The branches are the two lines on which the weak row's second derivative vanishes.
    aside = right[rank - 1]
    bend = left[:, rank - 1] @ jacobian_slope(beside, aside)
    other = unit((bend @ aside) * taken - 2 * (bend @ taken) * aside)
    other *= np.copysign(1, other @ taken)
    aimed = beside.stepped(1e-3 * other)
    reached = close(aimed)
    exists = reached.is_closed and np.abs(aimed.step_to(reached.positions)).max() < 5e-5
    return [ChangePoint(time, loops, by_name(taken), by_name(other) if exists else {})]
