"""How far the reference has come, for a client that must act at a point on the path."""

from typing import NamedTuple

from mb_dynamics.controller.realtime.reference import at_rest_from
from mb_dynamics.controller.state import DISTANCE_COLUMN, GOAL_COLUMN, Controller, motion_in
from mb_dynamics.core.arrays import Floats
from mb_dynamics.core.jit import inner
from mb_dynamics.trajectory.spline import SECOND, column_at, knot_before, progress_at


class Progress(NamedTuple):
    time: float
    mode: float
    is_at_rest: float
    #: All goals before this one have an outcome.
    settled: float
    #: The goal of the planned move that the reference is on, or −1, and the distance to it.
    goal: float
    distance: float


@inner
def write_progress(controller: Controller, values: Floats) -> None:
    reference, now = controller.reference, controller.state.now
    motion = motion_in(reference.motions, reference.active.slot)
    time = max(progress_at(motion.timing, now)[0], motion.times[0])
    knot = knot_before(motion, time)
    values[0], values[1] = now / SECOND, controller.state.mode
    values[2], values[3] = now >= at_rest_from(reference), controller.goals.counts.settled
    values[4] = column_at(motion, knot, time, GOAL_COLUMN)[0] - 1
    values[5] = column_at(motion, knot, time, DISTANCE_COLUMN)[0]
