"""The generalized forces that the actuators can exert within their limits, as inequalities.

These forces Jᵀ u form a zonotope. With n degrees of freedom, each facet is parallel to n − 1 rows
of J. Its normal is thus a motion y = J w in which those actuators stand still, and the power y · u
is the same for all efforts u that exert one force. Without redundancy, each y moves one actuator.
"""

from itertools import combinations
from math import comb
from typing import NamedTuple

import numpy as np

from mb_dynamics.core.arrays import Floats
from mb_dynamics.core.errors import DescriptionError
from mb_dynamics.model.limits import JointLimits, half_range
from mb_dynamics.solver.robot import Robot

_MOST_FACETS = 4000
_AT_REST = 1e-9


class Facets(NamedTuple):
    """Some efforts within the limits exert the same force as u if lower ≤ normals u ≤ upper."""

    normals: Floats  # (rows, facets, actuators)
    lower: Floats  # (rows, facets), as are the next two
    upper: Floats
    #: How far these bounds move if every actuator's limits widen by 100 %.
    half_range: Floats

    def of(self, efforts: Floats) -> Floats:
        """Return normals u, given u as (…, rows, actuators)."""
        return np.asarray((self.normals @ efforts[..., None])[..., 0])

    def usage(self, powers: Floats) -> Floats:
        """Return the least usage of the limits that each facet allows, given `of(efforts)`."""
        beyond = np.maximum(powers - self.upper, self.lower - powers)
        return np.asarray(np.maximum(1 + beyond / self.half_range, 0.0))

    def overload(
        self, limits: JointLimits, row: int, facet: int, power: float
    ) -> tuple[str, float, float]:
        """Return the facet's main actuator, its effort if all are loaded alike, and its limit."""
        normal, lower, upper, half = (part[row, facet] for part in self)
        halves = np.array(list(map(half_range, *limits.effort_range)))
        actuator = int(np.abs(normal * halves).argmax())
        is_upper = (power - upper > lower - power) == (normal[actuator] > 0)
        limit = limits.effort_range[int(is_upper), actuator]
        excess = max(power - upper, lower - power) / half * halves[actuator]
        return limits.names[actuator], limit + (excess if is_upper else -excess), limit


def facet_count(robot: Robot) -> int:
    count = comb(len(robot.actuators), robot.freedoms.driven - 1)
    if count > _MOST_FACETS:
        raise DescriptionError(
            f"the {len(robot.actuators)} actuators of {robot.name} can share a load in {count} "
            f"extreme ways, and at most {_MOST_FACETS} are supported; name fewer as actuators"
        )
    return count


def effort_facets(robot: Robot, jacobians: Floats) -> Facets:
    """`jacobians` has J for each row, as (rows, actuators, coordinates)."""
    rows, count, _ = jacobians.shape
    rank = robot.freedoms.driven
    lower, upper = robot.joint_limits.effort_range
    halves = np.array(list(map(half_range, lower.tolist(), upper.tolist())))
    if count == rank:
        parts = np.eye(count), lower, upper, halves
        return Facets(*(part[None].repeat(rows, axis=0) for part in parts))
    basis = np.linalg.svd(jacobians, full_matrices=False)[0][:, :, :rank]
    normals = np.empty((rows, facet_count(robot), count))
    for facet, resting in enumerate(combinations(range(count), rank - 1)):
        direction = np.linalg.qr(basis[:, resting].swapaxes(1, 2), "complete")[0][:, :, -1:]
        normals[:, facet] = (basis @ direction)[:, :, 0]
    normals[np.abs(normals) < _AT_REST] = 0.0
    # An actuator at rest adds nothing, even if it has no limit.
    least = np.where(normals > 0, lower, np.where(normals < 0, upper, 0.0))
    most = np.where(normals > 0, upper, np.where(normals < 0, lower, 0.0))
    halves = np.abs(normals) @ halves
    return Facets(normals, (normals * least).sum(axis=2), (normals * most).sum(axis=2), halves)
