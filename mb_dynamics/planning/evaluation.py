"""What a path or a motion asks of the joints, from the compiled dynamics."""

from math import inf
from typing import NamedTuple

import numpy as np

from mb_dynamics.compiler.kernel import Kernel
from mb_dynamics.compiler.redistribution import redistribute
from mb_dynamics.core.arrays import Floats
from mb_dynamics.core.errors import SingularityError, UnreachableError
from mb_dynamics.core.jit import jit
from mb_dynamics.dynamics.effort_facets import Facets, effort_facets
from mb_dynamics.model.limits import effort_usage, is_leaving_range
from mb_dynamics.trajectory.time_parameterization import UNLIMITED

#: The columns of a motion's usage: of the velocity limits, the effort limits, and their rates.
SPEED, EFFORT, EFFORT_RATE = range(3)

_PORTS = "actuator_positions", "actuator_velocities", "efforts", "margin"
# Each sample of a path is probed with these ṡ and s̈, from which `_FROM_PROBES` gives the
# coefficients of s̈, ṡ², ṡ and 1 in an effort. All move forward, so dry friction counts.
_SPEEDS, _GAINS = np.array([1.0, 2.0, 3.0, 1.0]), np.array([0.0, 0.0, 0.0, 1.0])
_FROM_PROBES = np.linalg.inv(np.column_stack([_GAINS, _SPEEDS**2, _SPEEDS, np.ones(4)]))
# With dry friction each interval has this many parts, so that its jumps can be told from a ramp.
_FRICTION_PARTS = 4
# The efforts of redundant actuators have kinks, where one of them reaches its limit.
_SHARING_PARTS = 16


class Mechanics(NamedTuple):
    """The kernels of the efforts and the passive joints, their states at the start, and a load."""

    kernel: Kernel
    state: Floats
    joints: Kernel | None
    joint_state: Floats
    load: Floats
    min_margin: float


class PathTerms(NamedTuple):
    #: The coefficients of s̈, ṡ², ṡ and 1 in what `facets` bound, as (4, samples, facets).
    coefficients: Floats
    facets: Facets
    #: Each joint's velocity is `velocities[:, 0] + ṡ velocities[:, 1]`, in units of its limit.
    velocities: Floats


class Evaluator:
    """Its methods raise a MechanismError at a pose that is impossible."""

    def __init__(self, mechanics: Mechanics) -> None:
        self._mechanics, self._kernel = mechanics, mechanics.kernel
        robot = self._kernel.robot
        self.limits, self._redistribution = robot.joint_limits, self._kernel.new_redistribution()
        self._ports = _PORTS + ("jacobian_transposed",) * (self._redistribution is not None)
        self._passive = np.array(self.limits.passive, dtype=np.int64)
        has_jumps = robot.system.tree.friction.any() or robot.gearboxes.has_load_friction
        self._friction_parts = _FRICTION_PARTS if has_jumps else 1
        #: How many rows `usage` needs for each interval between two knots.
        self.parts = self._friction_parts * (1 if self._redistribution is None else _SHARING_PARTS)

    def along_path(self, x: Floats, terms: Floats) -> PathTerms:
        """`terms` has, for each sample, v = t₀ + t₁ ṡ and a = t₁ s̈ + t₂ ṡ² + t₃ ṡ."""
        count, width = x.shape
        rows = np.empty((3, 4 * count, width))
        _fill_probes(x, terms, rows)
        outputs = self._outputs(*rows)
        # Velocities are affine in ṡ, so the passive joints need only the first two probes.
        firsts = np.ascontiguousarray(rows[:2].reshape(2, count, 4, width)[:, :, :2])
        actuators = (
            each.reshape(count, 4, -1)[:, :2].reshape(2 * count, -1) for each in outputs[:2]
        )
        _, velocities = self._joints(*firsts.reshape(2, -1, width), *actuators)
        transposed = (
            outputs[4][::4] if len(outputs) > 4 else np.empty((count, 0, len(outputs[2].T)))
        )
        facets = effort_facets(self._kernel.robot, transposed.swapaxes(1, 2))
        probed = (outputs[port].reshape(count, 4, -1).swapaxes(0, 1) for port in (2, 1))
        powers = (_FROM_PROBES @ facets.of(*probed).swapaxes(0, 1)).swapaxes(0, 1)
        velocities = np.array([[2.0, -1.0], [-1.0, 1.0]]) @ velocities.reshape(count, 2, -1)
        return PathTerms(np.ascontiguousarray(powers), facets, velocities / self.limits.velocity)

    def usage(self, times: Floats, rows: Floats, share: float) -> Floats:
        """Return the usage at each row of x, v and a. An effort's rate is in limits per second.

        Redundant actuators count as sharing their load so as to keep within `share`.
        """
        x, v, a = np.ascontiguousarray(rows.swapaxes(0, 1))
        positions, velocities, efforts, _, *transposed = self._outputs(x, v, a)
        positions, velocities = self._joints(x, v, positions, velocities)
        self._require_in_range(x, positions, velocities)
        efforts = shared = np.ascontiguousarray(efforts)
        if self._redistribution is not None:
            shared, jacobians = efforts.copy(), np.ascontiguousarray(transposed[0])
            _share(shared, jacobians, self._redistribution, share)
            _share(efforts, jacobians, self._redistribution, 1.0)
        usage, limits = np.zeros((len(x), 3)), self.limits
        if limits.motor_limits.size:
            efforts = shared = efforts @ limits.effort_map.T
        _fill_usage(velocities, limits.velocity, shared, limits.effort_bounds, usage)
        _fill_rates(times, efforts, limits.effort_bounds, self._friction_parts, usage)
        return usage

    def require_possible(self, point: Floats, is_start: bool) -> None:
        """Raise if the robot cannot be at this point. Only a start may be outside the limits."""
        x, rest = point[None], np.zeros((1, len(point)))
        positions = self._joints(x, rest, *self._outputs(x, rest, rest)[:2])[0]
        if not is_start:
            outward = np.where(positions > self.limits.upper, 1.0, -1.0)
            self._require_in_range(x, positions, outward)

    def _outputs(self, x: Floats, v: Floats, a: Floats) -> list[Floats]:
        kernel, mechanics = self._kernel, self._mechanics
        state = mechanics.state.copy()
        outputs, row, status = kernel.along(state, x, v, a, mechanics.load, only=self._ports)
        if status:
            raise kernel.error(status, x[row])
        margins = outputs["margin"]
        if margins.min() < mechanics.min_margin:
            row = int(margins.argmin())
            cause = (
                f"at {kernel.coordinates.describe(x[row])}, the singularity margin is "
                f"{margins[row]:.3g}, under {mechanics.min_margin:.3g}"
            )
            raise SingularityError(cause)
        return list(outputs.values())

    def _joints(self, x: Floats, v: Floats, positions: Floats, velocities: Floats) -> Floats:
        """Return the positions and velocities of all joints that have limits."""
        limits, (_, _, joints, state, *_) = self.limits, self._mechanics
        motion, count = np.empty((2, len(x), len(limits.joints))), positions.shape[1]
        motion[0, :, :count], motion[1, :, :count] = positions, velocities
        if joints:
            ports = "positions", "velocities"
            found = joints.along(state.copy(), x, v, v, only=ports, skip_failures=True).outputs
            for own, every in zip(motion, found.values(), strict=True):
                own[:, count:] = every[:, self._passive]
        return motion

    def _require_in_range(self, x: Floats, positions: Floats, velocities: Floats) -> None:
        limits = self.limits
        row, joint = _farthest_outside(positions, velocities, limits.lower, limits.upper)
        if row >= 0:
            value = positions[row, joint]
            cause = (
                f"at {self._kernel.coordinates.describe(x[row])}, the position of "
                f"'{limits.names[joint]}' is {value:.4g}, beyond its limit of "
                f"{np.clip(value, limits.lower[joint], limits.upper[joint]):.4g}"
            )
            raise UnreachableError(cause)


@jit
def fill_speed_limits(velocities: Floats, share: float, speeds: Floats) -> None:
    """Write the greatest ṡ at which no joint exceeds this share of its velocity limit."""
    for sample in range(len(speeds)):
        speeds[sample] = UNLIMITED
        for joint in range(velocities.shape[2]):
            offset, slope = velocities[sample, 0, joint], velocities[sample, 1, joint]
            room = share - (offset if slope > 0 else -offset)
            if room < speeds[sample] * abs(slope):  # never for NaN
                speeds[sample] = max(room, 0.0) / abs(slope)


@jit
def _fill_probes(x: Floats, terms: Floats, rows: Floats) -> None:
    for row in range(rows.shape[1]):
        sample, speed, gain = row // 4, _SPEEDS[row % 4], _GAINS[row % 4]
        for axis in range(x.shape[1]):
            t = terms[:, sample, axis]
            rows[0, row, axis] = x[sample, axis]
            rows[1, row, axis] = t[0] + t[1] * speed
            rows[2, row, axis] = t[1] * gain + (t[2] * speed + t[3]) * speed


@jit
def _farthest_outside(
    positions: Floats, velocities: Floats, lower: Floats, upper: Floats
) -> tuple[int, int]:
    """Return the row and the joint of the worst violation of a position limit, or −1."""
    found, farthest = (-1, 0), 0.0
    for row in range(len(positions)):
        for joint in range(len(lower)):
            position = positions[row, joint]
            beyond = max(position - upper[joint], lower[joint] - position)
            if beyond > farthest and is_leaving_range(
                position, velocities[row, joint], lower[joint], upper[joint]
            ):
                found, farthest = (row, joint), beyond
    return found


@jit
def _share(efforts: Floats, jacobians: Floats, workspace: Floats, share: float) -> None:
    for row in range(len(efforts)):
        redistribute(efforts[row], jacobians[row], workspace, share)


@jit
def _fill_usage(
    velocities: Floats, limits: Floats, efforts: Floats, effort_range: Floats, usage: Floats
) -> None:
    for row in range(len(usage)):
        for joint in range(len(limits)):
            if abs(velocities[row, joint]) > usage[row, SPEED] * limits[joint]:  # never for NaN
                usage[row, SPEED] = abs(velocities[row, joint]) / limits[joint]
        for actuator in range(efforts.shape[1]):
            lower, upper = effort_range[0, actuator], effort_range[1, actuator]
            used = effort_usage(efforts[row, actuator], lower, upper)
            usage[row, EFFORT] = max(usage[row, EFFORT], used)


@jit
def _fill_rates(
    times: Floats, efforts: Floats, effort_range: Floats, parts: int, usage: Floats
) -> None:
    """The jerk is constant between knots, so a part that changes faster has a jump of friction."""
    for first in range(0, len(times) - 1, parts):
        step = times[first + 1] - times[first]
        for actuator in range(efforts.shape[1]):
            own = efforts[first : first + parts + 1, actuator]
            lower, upper = effort_range[0, actuator], effort_range[1, actuator]
            limit = max(upper, -lower) if lower > -inf else upper
            least = inf
            for part in range(parts):
                least = min(least, abs(own[part + 1] - own[part]) / limit)
            usage[first, EFFORT_RATE] = max(usage[first, EFFORT_RATE], least / step)
            for part in range(parts):
                if abs(own[part + 1] - own[part]) > 1.5 * least * limit:
                    # The ramp may peak at the jump, which lies anywhere between these two rows.
                    for row in (part, part + 1):
                        used = effort_usage(own[row], lower, upper) + least
                        usage[first + row, EFFORT] = max(usage[first + row, EFFORT], used)
