"""Passing a change point (bifurcation): the constraints there, and a record of the passage."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from mb_dynamics.core.arrays import Floats
from mb_dynamics.core.errors import listing
from mb_dynamics.model.spatial import unit
from mb_dynamics.simulation.branch import Branch, jacobian_derivative
from mb_dynamics.simulation.dynamics import SimulationData
from mb_dynamics.solver.constraints import Constraints
from mb_dynamics.solver.freedoms import SINGULAR
from mb_dynamics.solver.manifold import close_loops
from mb_dynamics.solver.system import Configuration

# Change points that are closer than this, in dimensionless joint travel, count as one.
_SAME_POINT = 1e-7


@dataclass(frozen=True)
class ChangePoint:
    """A configuration at which links line up, so that the motion has two possible branches."""

    time: float
    loops: tuple[str, ...]
    #: The joint rates on the branch that was taken, scaled so that the fastest is ±1.
    branch: dict[str, float]
    #: The same for the other branch. It is empty if there is none, as with a redundant link.
    other_branch: dict[str, float]

    def __str__(self) -> str:
        other = self.other_branch or dict.fromkeys(self.branch, 0.0)
        differences = {joint: abs(rate - other[joint]) for joint, rate in self.branch.items()}
        moving = [j for j, rate in self.branch.items() if abs(rate) + differences[j] > 1e-3]
        distinctive = set(sorted(moving, key=differences.__getitem__)[-6:])
        joints = [joint for joint in moving if joint in distinctive]
        taken, left = (
            " : ".join(f"{round(rates[joint], 3) + 0.0:g}" for joint in joints)
            for rates in (self.branch, other)
        )
        return (
            f"t={self.time:.6g} s: a change point of {listing(self.loops)}. It took the branch on "
            f"which {' : '.join(joints)} move as {taken}, "
            + (f"not as {left}" if self.other_branch else "and no other was found")
        )


class BranchConstraints:
    """Replaces the loop constraints near a change point by the tangent plane of a `Branch`.

    The rows are linear, like couplings, and `linearize` updates them at every evaluation.
    """

    def __init__(self, branch: Branch, data: SimulationData) -> None:
        self.branch = branch
        rank, system = branch.rank, data.system
        no_loops = {name: rows[:0] for name, rows in system.constraints._asdict().items()}
        weights = np.zeros((rank, len(system.joint_scale)))
        rows = Constraints(**no_loops)._replace(weights=weights, target=np.zeros(rank))
        scratch = system.rows._replace(jacobian=np.zeros_like(weights))
        system = system._replace(constraints=rows, row_scale=np.ones(rank), rows=scratch)
        self.data = data._replace(system=system, residual=np.zeros(rank), drift=np.zeros(rank))

    def linearize(self, time: float, state: Floats) -> None:
        branch, data, scale = self.branch, self.data, self.data.system.joint_scale
        data.system.rows.prepared_at[:] = np.nan
        if (point := branch.at(*(state / scale))) is None:
            data.drift[:] = data.system.constraints.target[:] = np.nan  # rejects the step
            return
        weights = branch.normal.T - branch.normal.T @ point.tangents @ branch.tangent.T
        data.system.constraints.weights[:] = weights / scale
        data.system.constraints.target[:] = weights @ point.positions
        data.drift[:] = branch.normal.T @ point.bias

    def is_outside(self, positions: Floats) -> bool:
        across, along = self.branch.offsets(positions / self.data.system.joint_scale)
        return abs(across) > 2.5 or along > 2.0


def passed_between(
    branch: Branch, start: float, end: float, before: Floats, after: Floats
) -> list[ChangePoint]:
    """Return the change points in the time [start, end), between two dimensionless states."""
    from scipy.interpolate import CubicHermiteSpline  # slow to import

    travel, duration = float(np.abs(after[0] - before[0]).max()), end - start
    if travel < 1e-14:
        return []
    slopes = duration * np.array([before[1], after[1]])
    path = CubicHermiteSpline((0, 1), (before[0], after[0]), slopes)
    regular = branch.node_past_center().jacobian
    left = np.linalg.svd(regular, full_matrices=False)[0][:, : branch.rank]

    def square_jacobian(s: float) -> Floats:
        positions = path(s)
        point = branch.at(positions)
        jacobian = branch.configuration(point.positions if point else positions).jacobian
        return np.asarray(left.T @ jacobian @ branch.normal)

    found, last, slack = [], -np.inf, 1e-10 / travel
    for s in sorted(_singular_fractions(square_jacobian, slack)):
        if (s - last) * travel > _SAME_POINT and (point := branch.at(path(s))):
            heading = path(s, 1) if s * travel > _SAME_POINT else after[0] - before[0]
            taken = point.tangents @ (branch.tangent.T @ heading)
            # Just beside the change point, vanishing rows can be told from redundant ones.
            across = point.tangents @ (branch.tangent.T @ branch.across)
            nearby = branch.configuration(point.positions + 1e-6 * across)
            found += _describe(nearby, branch.rank, start + s * duration, taken)
            last = s
    return found


def _singular_fractions(matrix_at: Callable[[float], Floats], slack: float) -> list[float]:
    """Return the s in [-slack, 1 - slack) at which a smooth square matrix A(s) is singular."""
    from scipy.linalg import eigvals

    def roots_of_secant(low: float, high: float) -> Floats:
        first, second = matrix_at(low), matrix_at(high)
        roots = eigvals(first, first - second)
        roots = roots[np.isfinite(roots)]
        return np.asarray(low + (high - low) * roots[np.abs(roots.imag) < 0.1].real)

    fractions = np.sort(roots_of_secant(0.0, 1.0))
    fractions = fractions[(-slack <= fractions) & (fractions < 1 - slack)]
    for width in (0.03, 1e-3, 1e-3):
        for index, s in enumerate(fractions):
            # Match the refined roots in order, so that two close ones do not merge.
            cluster = np.abs(fractions - s) < width
            roots = roots_of_secant(s - width, s + width)
            nearest = np.sort(roots[np.argsort(np.abs(roots - s))[: cluster.sum()]])
            if len(nearest) == cluster.sum():
                fractions[index] = nearest[cluster[:index].sum()]
    return [float(s) if s > slack else 0.0 for s in fractions.clip(0.0, 1.0)]


def _describe(nearby: Configuration, rank: int, time: float, taken: Floats) -> list[ChangePoint]:
    system, mechanism = nearby.system, nearby.system.mechanism
    left, values, right = np.linalg.svd(nearby.jacobian, full_matrices=False)
    if not (weak := np.flatnonzero(values[:rank] < SINGULAR)).size:
        return []
    owners = set(system.constraints.owner[np.abs(left[:, weak]).max(axis=1) > 1e-3])
    loops = tuple(loop.name for index, loop in enumerate(mechanism.loops) if index in owners)

    def by_name(rates: Floats) -> dict[str, float]:
        rates = rates * system.joint_scale
        return dict(zip(mechanism.joint_index, (rates / np.abs(rates).max()).tolist(), strict=True))

    # The branches are the two directions in which the singular row's second derivative is zero.
    null_vector = right[rank - 1]
    hessian_row = left[:, rank - 1] @ jacobian_derivative(nearby, null_vector)
    other = unit((hessian_row @ null_vector) * taken - 2 * (hessian_row @ taken) * null_vector)
    other *= np.copysign(1, other @ taken)
    predicted = nearby.stepped(1e-3 * other)
    corrected = close_loops(predicted)
    exists = corrected.is_closed and np.abs(predicted.step_to(corrected.positions)).max() < 5e-5
    return [ChangePoint(time, loops, by_name(taken), by_name(other) if exists else {})]
