"""The greatest speed along a path that limits on efforts and rates allow.

At each sample an effort is `inertia s̈ + quadratic ṡ² + linear ṡ + constant`, and s̈ is constant
over each step. A pass backwards finds the speeds from which the robot can still stop in time, and
a pass forwards accelerates as hard as it can below them. Damping, being linear in ṡ, makes the
problem nonconvex in ṡ², so each speed is found by search and not by a linear program.
"""

from math import inf, sqrt
from typing import NamedTuple

from mb_dynamics.core.arrays import Floats
from mb_dynamics.core.jit import inner, jit

#: In lengths of the robot per second. A path that may go faster is bound by rounding alone.
UNLIMITED = 1e5

_SCANS = 32
_HALVINGS = 45


class Efforts(NamedTuple):
    """Each is (samples, actuators)."""

    inertia: Floats
    quadratic: Floats
    linear: Floats
    constant: Floats


@jit
def fill_speeds(efforts: Efforts, limits: Floats, steps: Floats, speeds: Floats) -> None:
    """`speeds` comes with the greatest ṡ that the rates allow, which is 0 at the ends of a leg."""
    for sample in range(len(steps) - 2, -1, -1):
        if speeds[sample] > 0:
            speeds[sample] = _fastest(efforts, limits, steps, speeds, sample)
    for sample in range(len(steps) - 1):
        if steps[sample] > 0:
            _, most = _accelerations(efforts, limits, steps, speeds, sample, speeds[sample])
            squared = max(speeds[sample] ** 2 + 2 * steps[sample] * most, 0.0)
            speeds[sample + 1] = min(speeds[sample + 1], sqrt(squared))


@inner
def _fastest(efforts: Efforts, limits: Floats, steps: Floats, speeds: Floats, sample: int) -> float:
    """The speed up to which every one leaves some acceleration that is allowed."""
    low, high = 0.0, 1e-9
    while high < speeds[sample] and _can_go_on(efforts, limits, steps, speeds, sample, high):
        high *= 2.0
    high = min(high, speeds[sample])
    stride = high / _SCANS
    for scan in range(1, _SCANS + 1):
        if not _can_go_on(efforts, limits, steps, speeds, sample, scan * stride):
            high = scan * stride
            break
        low = scan * stride
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        if _can_go_on(efforts, limits, steps, speeds, sample, middle):
            low = middle
        else:
            high = middle
    return low


@inner
def _can_go_on(
    efforts: Efforts, limits: Floats, steps: Floats, speeds: Floats, sample: int, speed: float
) -> bool:
    least, most = _accelerations(efforts, limits, steps, speeds, sample, speed)
    return least <= most


@inner
def _accelerations(
    efforts: Efforts, limits: Floats, steps: Floats, speeds: Floats, sample: int, speed: float
) -> tuple[float, float]:
    """The range of s̈ that keeps the limits at both ends of a step, and ends slowly enough."""
    reach = 2 * steps[sample]
    least, most = -(speed**2) / reach, (speeds[sample + 1] ** 2 - speed**2) / reach
    for end in range(2):
        at = sample + end
        for actuator in range(len(limits)):
            quadratic = efforts.quadratic[at, actuator]
            slope = efforts.inertia[at, actuator] + end * reach * quadratic
            effort = (quadratic * speed + efforts.linear[at, actuator]) * speed
            effort += efforts.constant[at, actuator]
            if slope != 0:
                middle, room = -effort / slope, limits[actuator] / abs(slope)
                least, most = max(least, middle - room), min(most, middle + room)
            elif abs(effort) > limits[actuator]:
                least = inf
    return least, most
