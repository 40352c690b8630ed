"""What it means for a motion to be within limits. Every tool and the node decide it here.

Each joint's position and velocity count, and the effort of each actuator and coupled motor. A joint
that takes part in an idle degree of freedom has no limits, because its motion is arbitrary.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from math import inf, isnan
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mb_dynamics.core.arrays import Floats
from mb_dynamics.core.in_place import add_scaled, inner_product
from mb_dynamics.core.jit import inner
from mb_dynamics.model.gearboxes import Gearboxes
from mb_dynamics.model.mechanism import Limits, Mechanism

KINDS = ("position", "velocity", "effort")
#: The singularity margin below which the node refuses a motion, by default.
MIN_MARGIN = 0.01

# Rounding may take a value this far past its limit, and a simulated joint this far into its stop.
_TOLERANCE = 1e-8
_ZERO_VELOCITY = 1e-9


@inner
def overshoot(value: Any, lower: Any, upper: Any) -> Any:
    """Return how far a value or an array lies outside its limits. Only a violation is positive."""
    return np.maximum(value - upper, lower - value) - _TOLERANCE * np.minimum(1 + abs(value), 1e4)


@inner
def is_leaving_range(position: float, velocity: float, lower: float, upper: float) -> bool:
    """A joint that is already past a position limit may stay there or move back."""
    is_outward = abs(velocity) > _ZERO_VELOCITY and (velocity > 0) == (position > upper)
    return is_outward and overshoot(position, lower, upper) > 0


@inner
def half_range(lower: float, upper: float) -> float:
    """Return the effort that counts as 100 %. A range that is open at one end gets 1."""
    return (upper - lower) / 2 if upper - lower < inf else 1.0


@inner
def effort_usage(effort: float, lower: float, upper: float) -> float:
    """Return 0 in the middle of the range, and 1 at either limit."""
    return max(1 + max(effort - upper, lower - effort) / half_range(lower, upper), 0.0)


@inner
def saturate(efforts: Floats, effort_range: Floats, motor_limits: Floats) -> None:
    """Bring the actuators' `efforts` within their limits and their motors'. NaN counts as 0."""
    usages, full_efforts = motor_limits[0], motor_limits[1]
    _clip(efforts, effort_range)
    for motor, row in enumerate(usages):
        used = inner_product(row, efforts)
        add_scaled(efforts, min(max(used, -1.0), 1.0) - used, full_efforts[motor])
    _clip(efforts, effort_range)
    # Clipping a joint can overload a motor again. Scaling them all down cannot.
    excess = 1.0
    for row in usages:
        excess = max(excess, abs(inner_product(row, efforts)))
    for actuator in range(len(efforts) if excess > 1.0 else 0):
        if inner_product(usages[:, actuator], usages[:, actuator]):
            efforts[actuator] /= excess


@inner
def _clip(efforts: Floats, effort_range: Floats) -> None:
    for actuator, effort in enumerate(efforts):
        lower, upper = effort_range[0, actuator], effort_range[1, actuator]
        efforts[actuator] = min(max(0.0 if isnan(effort) else effort, lower), upper)


class Violation(NamedTuple):
    joint: str
    #: One of `KINDS`.
    kind: str
    row: int
    value: float
    limit: float


class JointLimits:
    """The limits that count: the actuators', the coupled motors', and the other passive joints'.

    A *demand* is what a motion asks of these joints, as (rows, KINDS, joints). NaN stands for an
    unknown value, which violates nothing.
    """

    def __init__(self, mechanism: Mechanism, idle: Collection[str], gearboxes: Gearboxes) -> None:
        described = mechanism.moving_joints
        shafts = {
            joint: drive
            for drive, joint in enumerate(gearboxes.joints)
            if joint not in mechanism.actuated and described[joint].limits.effort < inf
        }
        #: The indices of the passive joints that have a limit, and of all that count.
        self.passive = [*shafts] + [
            index
            for index, joint in enumerate(described)
            if index not in (*mechanism.actuated, *shafts)
            and joint.name not in idle
            and replace(joint.limits, effort=inf, min_effort=None, rated_effort=inf) != Limits()
        ]
        self.joints = mechanism.actuated + self.passive
        self.names = [described[index].name for index in self.joints]
        limits = [described[index].limits for index in self.joints]
        table = [(each.lower, each.upper, each.velocity, *each.effort_range) for each in limits]
        columns, count = np.reshape(table, (-1, 5)).T.copy(), len(mechanism.actuated)
        self.lower, self.upper, self.velocity, self.min_effort, self.effort = columns
        drives, bounded = list(shafts.values()), count + len(shafts)
        self.min_effort[bounded:], self.effort[bounded:] = -inf, inf
        #: The least and the greatest effort of each actuator, as (2, actuators).
        self.effort_range = columns[-2:, :count].copy()
        #: Takes the actuators' efforts to all that have limits, and those limits as (2, efforts).
        self.effort_map = np.vstack([np.eye(count), gearboxes.effort_map[drives]])
        self.effort_bounds = columns[-2:, :bounded].copy()
        full = self.effort[count:bounded, None]
        #: (2, motors, actuators) for each coupled motor with an effort limit: the fraction of that
        #: which an actuator's unit effort uses, and the actuators' efforts from all of it.
        self.motor_limits = np.array(
            [self.effort_map[count:] / full, gearboxes.gearing[drives] * full]
        )
        #: (passive joints, actuators) gives the speed of each motor's shaft, and 0 for the others.
        self.shaft_speeds = _shaft_speeds(mechanism, self.names[count:])

    def demand(self, positions: Floats, velocities: Floats, actuators: Any = None) -> Floats:
        """Build a demand from rows of all joints. An `ActuatorMotion` replaces its own joints'."""
        demand = np.stack([each[:, self.joints] for each in (positions, velocities, velocities)], 1)
        demand[:, -1] = 0.0
        if actuators is not None:
            driven = actuators.positions, actuators.velocities, actuators.efforts
            bounded, count = self.effort_map.shape
            demand[:, :, :count] = np.stack(driven, axis=1)
            demand[:, -1, count:bounded] = actuators.efforts @ self.effort_map[count:].T
        return demand

    def admit(self, positions: Floats) -> NDArray[np.bool_]:
        """Return whether each of `joints` is within its range, given all joints' positions."""
        return np.asarray(overshoot(positions[..., self.joints], self.lower, self.upper) <= 0)

    def usage(self, demand: Floats) -> tuple[Floats, Floats]:
        """Return the fraction of each velocity limit, and of each effort limit, that a row uses."""
        _, velocities, efforts = np.nan_to_num(demand).swapaxes(0, 1)
        halves = list(map(half_range, self.min_effort, self.effort))
        beyond = np.maximum(efforts - self.effort, self.min_effort - efforts)
        return np.abs(velocities) / self.velocity, np.maximum(1 + beyond / halves, 0.0)

    def violations(self, demand: Floats) -> list[Violation]:
        """List each joint's worst violation of each end of its range, and of each other limit."""
        unbounded, found = np.full(len(self.joints), inf), []
        kinds = [0, 0, 1, 2]
        lower = np.array([self.lower, -unbounded, -self.velocity, self.min_effort])
        upper = np.array([unbounded, self.upper, self.velocity, self.effort])
        # A column's extremes clear most limits at once. NaN clears none.
        columns = np.moveaxis(demand, 0, -1).copy()  # numpy is slow to reduce narrow rows
        extremes = np.array([columns.min(-1, initial=inf), columns.max(-1, initial=-inf)])
        with np.errstate(invalid="ignore"):
            is_clear = (overshoot(extremes[:, kinds], lower, upper) <= 0).all(axis=0)
        for joint, bound in np.argwhere(~is_clear.T):
            kind, bounds = kinds[bound], (lower[bound, joint], upper[bound, joint])
            overshoots = np.fmax(overshoot(demand[:, kind, joint], *bounds), 0.0)
            if not overshoots.any():
                continue
            row = int(overshoots.argmax())
            value = float(demand[row, kind, joint])
            limit = float(np.clip(value, *bounds))
            found.append(Violation(self.names[joint], KINDS[kind], row, value, limit))
        return found


def _shaft_speeds(mechanism: Mechanism, joints: Sequence[str]) -> Floats:
    actuators = [actuator.joint for actuator in mechanism.actuators]
    rows = np.zeros((len(joints), len(actuators)))
    for motor in mechanism.motors:
        if motor.shaft in joints and {*actuators, *mechanism.held}.issuperset(motor.ratios):
            ratios = np.array([motor.ratios.get(name, 0.0) for name in actuators])
            rows[joints.index(motor.shaft)] = ratios / motor.gear_ratio
    return rows


def worst_of(violations: Iterable[Violation]) -> list[Violation]:
    """Merge the violations in several parts of one motion, in the order in which they occur."""
    worst: dict[tuple[str, str, bool], Violation] = {}
    for each in violations:
        limit = each.joint, each.kind, each.kind == "position" and each.value > each.limit
        worst[limit] = max(worst.get(limit, each), each, key=lambda v: abs(v.value - v.limit))
    return sorted(worst.values(), key=lambda each: (each.row, each.joint, each.kind))
