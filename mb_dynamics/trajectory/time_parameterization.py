"""Time-optimal path parameterization: the greatest ṡ(s) within effort and velocity limits.

At each sample an effort is `inertia s̈ + quadratic ṡ² + linear ṡ + constant`, and s̈ is constant
over each step. A backward pass finds the speeds from which the robot can still stop in time, and a
forward pass accelerates as hard as it can below them. Damping is linear in ṡ, which makes the
problem nonconvex in ṡ², so each speed is found by a search and not by a linear program.
"""

from math import inf, sqrt
from typing import NamedTuple

from mb_dynamics.core.arrays import Floats
from mb_dynamics.core.jit import inner, jit

#: In robot lengths per second. If a path may go faster, only rounding errors bound its speed.
UNLIMITED = 1e5


class PathProblem(NamedTuple):
    steps: Floats  # (samples,) in s, to the next sample
    speeds: Floats  # (samples,) ṡ
    lower: Floats  # (samples, efforts), as are the other bound and the coefficients
    upper: Floats
    inertia: Floats
    quadratic: Floats
    linear: Floats
    constant: Floats


@jit
def fill_speeds(problem: PathProblem, scans: int, bisections: int) -> None:
    """Lower `speeds`, which come as the velocity limits allow, and are 0 at the ends of a leg.

    Samples with no step between them get one speed. The counts set the effort of each search.
    """
    steps, speeds = problem.steps, problem.speeds
    for sample in range(len(steps) - 2, -1, -1):
        if steps[sample] == 0:
            speeds[sample] = min(speeds[sample], speeds[sample + 1])
        elif speeds[sample] > 0:
            speeds[sample] = _greatest_speed(problem, sample, scans, bisections)
    for sample in range(len(steps) - 1):
        most = _acceleration_range(problem, sample, speeds[sample])[1] if steps[sample] else 0.0
        squared = max(speeds[sample] ** 2 + 2 * steps[sample] * most, 0.0)
        speeds[sample + 1] = min(speeds[sample + 1], sqrt(squared))


@inner
def _greatest_speed(problem: PathProblem, sample: int, scans: int, bisections: int) -> float:
    """Return the ṡ up to which all speeds are feasible, by a scan and then bisection."""
    low, high = 0.0, max(problem.speeds[sample + 1], 1e-9)
    while high < problem.speeds[sample] and _is_feasible(problem, sample, high):
        high *= 2.0
    high = min(high, problem.speeds[sample])
    spacing = high / scans
    for scan in range(1, scans + 1):
        if not _is_feasible(problem, sample, scan * spacing):
            high = scan * spacing
            break
        low = scan * spacing
    for _ in range(bisections if low < high else 0):
        middle = (low + high) / 2
        low, high = (middle, high) if _is_feasible(problem, sample, middle) else (low, middle)
    return low


@inner
def _is_feasible(problem: PathProblem, sample: int, speed: float) -> bool:
    least, most = _acceleration_range(problem, sample, speed)
    return least <= most


@inner
def _acceleration_range(problem: PathProblem, sample: int, speed: float) -> tuple[float, float]:
    """Return the range of s̈ that keeps the limits at both ends of a step, and the next ṡ too."""
    two_steps = 2 * problem.steps[sample]
    least, most = -(speed**2) / two_steps, (problem.speeds[sample + 1] ** 2 - speed**2) / two_steps
    for end in range(2):
        at = sample + end
        for index in range(problem.lower.shape[1]):
            quadratic = problem.quadratic[at, index]
            slope = problem.inertia[at, index] + end * two_steps * quadratic
            effort = (quadratic * speed + problem.linear[at, index]) * speed
            effort += problem.constant[at, index]
            down, up = problem.lower[at, index] - effort, problem.upper[at, index] - effort
            if slope != 0:
                first, second = down / slope, up / slope
                least, most = max(least, min(first, second)), min(most, max(first, second))
            elif not down <= 0 <= up:
                least = inf
    return least, most
