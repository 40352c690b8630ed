"""Sees a singularity of the loops coming, by the pivots of their rows, so that no step hits it."""

from math import inf
from typing import NamedTuple

import numpy as np

from mb_dynamics.core.arrays import Floats
from mb_dynamics.core.in_place import fill
from mb_dynamics.core.jit import inner
from mb_dynamics.solver.response import ConstrainedSystem

#: Larger pivots raise no alarm.
SAFE_PIVOT = 0.05
# In unit-free travel of the fastest joint: the most that a pivot is taken to fall by, and how far
# its trend is trusted.
_STEEPEST_FALL = 4.0
_SIGHT = 1.25


class Lookout(NamedTuple):
    by_slot: Floats  # (rows,) the pivots after the last step
    by_row: Floats  # (rows,) the same
    horizon: Floats  # (1,) the time in which their trend would take one to zero
    alarm: Floats  # (1,) half the least pivot since the last alarm, at its highest


def new_lookout(rows: int) -> Lookout:
    return Lookout(np.zeros(rows), np.zeros(rows), np.zeros(1), np.full(1, SAFE_PIVOT))


@inner
def is_alarmed(lookout: Lookout, plant: ConstrainedSystem) -> bool:
    """True each time that the least pivot has halved."""
    least = plant.rows.pivots[-1] if len(plant.rows.pivots) else inf
    if least < lookout.alarm[0]:
        lookout.alarm[0] = least / 2
        return True
    lookout.alarm[0] = max(lookout.alarm[0], min(least / 2, SAFE_PIVOT))
    return False


@inner
def time_to_singularity(lookout: Lookout, plant: ConstrainedSystem, velocities: Floats) -> float:
    if len(plant.constraints.first) == 0 or len(plant.rows.pivots) == 0:
        return inf
    speed = 0.0
    for joint in range(len(velocities)):
        speed = max(speed, abs(velocities[joint]) / plant.joint_scale[joint])
    soonest = (plant.rows.pivots[-1] or 1.0) / _STEEPEST_FALL / speed
    return float(min(max(lookout.horizon[0], soonest), _SIGHT / speed))


@inner
def note_step(lookout: Lookout, plant: ConstrainedSystem, step: float) -> None:
    """Pivots change places as they pass each other, so each is held to its place and to its row."""
    rows, horizon = plant.rows, inf
    for slot, pivot in enumerate(rows.pivots):
        before = max(lookout.by_slot[slot], lookout.by_row[max(rows.chosen[slot], 0)])
        if 0.0 < pivot < before:
            horizon = min(horizon, step * pivot / (before - pivot))
        elif before == 0.0 < pivot:
            horizon = 0.0  # seen for the first time, so it may be falling
    lookout.horizon[0] = horizon
    fill(lookout.by_row, 0.0)
    for slot, pivot in enumerate(rows.pivots):
        lookout.by_slot[slot] = pivot
        if rows.chosen[slot] >= 0:
            lookout.by_row[rows.chosen[slot]] = pivot
