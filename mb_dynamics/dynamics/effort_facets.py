"""The generalized forces that the actuators can exert within their limits, as inequalities.

These forces Jᵀ u form a zonotope. With n degrees of freedom, each facet is parallel to n − 1 rows
of J. Its normal is thus a motion y = J w in which those actuators stand still, and the power y · u
is the same for all efforts u that exert one force. Without redundancy, each y moves one actuator
or coupled motor.

Load friction is not linear in the motion. So each facet is repeated for both signs of the friction
of each drive that it involves: a timing never counts on load friction to help it brake.
"""

from itertools import combinations, product
from math import comb
from typing import NamedTuple

import numpy as np

from mb_dynamics.core.arrays import Floats, Integers
from mb_dynamics.core.errors import DescriptionError
from mb_dynamics.model.friction import sliding_directions
from mb_dynamics.model.limits import half_range
from mb_dynamics.solver.robot import Robot

_MOST_FACETS = 4000
_AT_REST = 1e-9


class Facets(NamedTuple):
    """Some efforts within the limits exert the same force as u if lower ≤ powers ≤ upper."""

    #: (rows, facets, efforts) the weights of all efforts that have limits, less load friction.
    normals: Floats
    lower: Floats  # (rows, facets), as are the next two
    upper: Floats
    #: How far these bounds move if every actuator's limits widen by 100 %.
    half_range: Floats
    #: (facets, drives) the weights of the drives' loads.
    load_weights: Floats
    robot: Robot

    def of(self, efforts: Floats, velocities: Floats) -> Floats:
        """Return the powers, given efforts and velocities as (…, rows, actuators)."""
        gearboxes, limits, losses = self.robot.gearboxes, self.robot.joint_limits, 0.0
        if gearboxes.has_load_friction:
            velocities = velocities @ gearboxes.gearing.T
            sliding = velocities, sliding_directions(velocities, np.ones(1), 0.0)
            losses = gearboxes.loads(efforts, *sliding) @ self.load_weights.T
            efforts = efforts - gearboxes.included_friction(efforts, *sliding)
        elif self.normals.shape[1] == efforts.shape[-1] == self.robot.freedoms.driven:
            return efforts
        bounded = efforts @ limits.effort_map.T
        return np.asarray((self.normals @ bounded[..., None])[..., 0] + losses)

    @property
    def by_actuator(self) -> Floats:
        """The powers of each actuator's unit load, as (rows, facets, actuators)."""
        losses = self.load_weights @ self.robot.gearboxes.effort_map
        return np.asarray(self.normals @ self.robot.joint_limits.effort_map + losses)

    def usage(self, powers: Floats) -> Floats:
        """Return the least usage of the limits that each facet allows, given `of(efforts)`."""
        beyond = np.maximum(powers - self.upper, self.lower - powers)
        return np.asarray(np.maximum(1 + beyond / self.half_range, 0.0))

    def overload(self, row: int, facet: int, power: float) -> tuple[str, float]:
        """Say what the facet's main actuator needs if all are loaded alike. Add its limit."""
        normal, lower, upper, half = (part[row, facet] for part in self[:4])
        limits = self.robot.joint_limits
        halves = np.array(list(map(half_range, *limits.effort_bounds)))
        actuator = int(np.abs(normal * halves).argmax())
        is_upper = (power - upper > lower - power) == (normal[actuator] > 0)
        limit = limits.effort_bounds[int(is_upper), actuator]
        excess = max(power - upper, lower - power) / half * halves[actuator]
        effort = limit + (excess if is_upper else -excess)
        worst = ", counting load friction against it," * bool(self.load_weights[facet].any())
        needs = f"'{limits.names[actuator]}' needs an effort of {effort:.4g}{worst}"
        return f"{needs} even at the lowest speed", limit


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
    lower, upper = robot.joint_limits.effort_bounds
    halves = np.array(list(map(half_range, lower.tolist(), upper.tolist())))
    if count == rank:
        bounded, weights = _load_weights(robot)
        own = np.eye(len(lower)), lower, upper, halves
        normals, lower, upper, halves = (part[None, bounded].repeat(rows, axis=0) for part in own)
        return Facets(normals, lower, upper, halves, weights, robot)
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
    lower, upper = (normals * least).sum(axis=2), (normals * most).sum(axis=2)
    return Facets(normals, lower, upper, halves, np.zeros((normals.shape[1], count)), robot)


def _load_weights(robot: Robot) -> tuple[Integers, Floats]:
    """Return the index of the effort that each facet bounds, and the facets' `load_weights`."""
    gearboxes, effort_map = robot.gearboxes, robot.joint_limits.effort_map
    if not gearboxes.has_load_friction:
        return np.arange(len(effort_map)), 0 * effort_map
    shares = effort_map @ gearboxes.gearing.T
    shares = np.where(np.abs(shares) > _AT_REST, shares * gearboxes.load_friction, 0.0)
    facets = [
        (index, weights)
        for index, row in enumerate(shares)
        for weights in product(*({share, -share} for share in row))
    ]
    bounded, weights = zip(*facets, strict=True)
    return np.array(bounded), np.array(weights)
