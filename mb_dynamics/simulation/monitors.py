"""Monitors of the integration, which detect an approaching loop singularity and a stall."""

from math import inf
from typing import NamedTuple

import numpy as np

from mb_dynamics.core.arrays import Floats
from mb_dynamics.core.errors import SingularityError
from mb_dynamics.core.in_place import fill
from mb_dynamics.core.jit import inner
from mb_dynamics.solver.constrained_dynamics import ConstrainedSystem

#: Larger pivots raise no alarm.
SAFE_PIVOT = 0.05
# The assumed steepest decrease of a pivot per unit of dimensionless travel of the fastest joint,
# and the travel over which its trend is extrapolated at most.
_MAX_SLOPE = 4.0
_MAX_LOOKAHEAD = 1.25


class PivotMonitor(NamedTuple):
    """Extrapolates the pivots of the constraint Jacobian, so that no step hits a singularity."""

    by_slot: Floats  # (rows,) the pivots after the last step, in pivoting order
    by_row: Floats  # (rows,) the same, by constraint row
    horizon: Floats  # (1,) the time until the first extrapolated pivot reaches zero
    alarm: Floats  # (1,) the threshold: half the peak of the smallest pivot since an alarm


def new_monitor(rows: int) -> PivotMonitor:
    return PivotMonitor(np.zeros(rows), np.zeros(rows), np.zeros(1), np.full(1, SAFE_PIVOT))


@inner
def is_alarmed(monitor: PivotMonitor, system: ConstrainedSystem) -> bool:
    """Return True each time that the smallest pivot has halved."""
    smallest = system.rows.pivots[-1] if len(system.rows.pivots) else inf
    if smallest < monitor.alarm[0]:
        monitor.alarm[0] = smallest / 2
        return True
    monitor.alarm[0] = max(monitor.alarm[0], min(smallest / 2, SAFE_PIVOT))
    return False


@inner
def time_to_singularity(monitor: PivotMonitor, system: ConstrainedSystem, rates: Floats) -> float:
    """Estimate the time until a pivot vanishes, at these joint velocities."""
    if len(system.constraints.first) == 0 or len(system.rows.pivots) == 0:
        return inf
    speed = 0.0
    for joint in range(len(rates)):
        speed = max(speed, abs(rates[joint]) / system.joint_scale[joint])
    soonest = (system.rows.pivots[-1] or 1.0) / _MAX_SLOPE / speed
    return float(min(max(monitor.horizon[0], soonest), _MAX_LOOKAHEAD / speed))


@inner
def record_step(monitor: PivotMonitor, system: ConstrainedSystem, step: float) -> None:
    """Update the horizon. Pivots swap places, so compare each both by slot and by row."""
    rows, horizon = system.rows, inf
    for slot, pivot in enumerate(rows.pivots):
        before = max(monitor.by_slot[slot], monitor.by_row[max(rows.selected[slot], 0)])
        if 0.0 < pivot < before:
            horizon = min(horizon, step * pivot / (before - pivot))
        elif before == 0.0 < pivot:
            horizon = 0.0  # a new pivot has no trend yet, and may be falling
    monitor.horizon[0] = horizon
    fill(monitor.by_row, 0.0)
    for slot, pivot in enumerate(rows.pivots):
        monitor.by_slot[slot] = pivot
        if rows.selected[slot] >= 0:
            monitor.by_row[rows.selected[slot]] = pivot


# A stall is a window of steps with a shorter mean than this, in s, and more such steps left.
_WINDOW, _MIN_MEAN_STEP, _MAX_STEPS_LEFT = 50, 1e-8, 1e4


class StallDetector:
    """Aborts an integration whose steps have become so short that it would never end."""

    def __init__(self, start: float, duration: float) -> None:
        self._start, self._duration = start, duration
        self._steps, self._since = 0, 0.0

    def record(self, steps: int, elapsed: float) -> None:
        """Count further `steps`, which have reached the time `elapsed`. Raise on a stall."""
        self._steps += steps
        if self._steps < _WINDOW:
            return
        mean = (elapsed - self._since) / self._steps
        if mean < _MIN_MEAN_STEP and self._duration - elapsed > _MAX_STEPS_LEFT * mean:
            raise SingularityError(
                f"at t={self._start + elapsed:.6g} s the steps have become too short to continue. "
                "Look for a load that is discontinuous in the state, for damping or a spring that "
                "acts on almost no mass, or for hinges in series whose axes line up"
            )
        self._steps, self._since = 0, elapsed
