"""The data of the momentum observer and of the contact monitor. Times are in nanoseconds."""

from collections.abc import Sequence
from typing import NamedTuple

from mb_dynamics.core.arrays import Floats, Integers
from mb_dynamics.core.jit import by_reference

#: The spans of samples over which the payload is weighed: the last few, those of the present move,
#: and those since it was announced and set in motion.
RECENT, THIS_MOVE, THIS_PART = range(3)


class MomentumState:
    #: The kernel of `trace_load_regressor`, or 0 if the robot has no task link that moves.
    address: int
    moving_base_address: int
    #: The number of samples in a row that can be differenced.
    run: int
    #: Since when the drives have held the robot, or NEVER, and the time of the last estimate.
    since: int
    updated: int
    #: The mass that was announced, and how much more the part is taken to weigh.
    announced: float
    excess: float
    #: The mean square of the filtered residual that no mass explains, in effort limits, and the
    #: number of samples in it.
    noise: float
    noise_count: int
    #: The goals opened and the mode when last seen, and whether no move has carried the part yet.
    goals: int
    mode: int
    is_new_part: bool
    #: Whether the part has been weighed as present, and since when its mass has been wrong.
    was_present: bool
    wrong_since: int


class Differences:
    """An actuator's last sample, and the mean velocity and the seconds of the step before it."""

    time: int
    position: float
    effort: float
    velocity: float
    step: float
    #: The mean seconds between samples, and the number of steps in that mean.
    period: float
    count: int


class MassFit:
    """The sums of a least-squares fit of the residual r to the efforts y of a kilogram."""

    yy: float
    yr: float
    count: int


@by_reference
class MomentumObserver(NamedTuple):
    state: MomentumState
    differences: Sequence[Differences]
    fits: Sequence[MassFit]
    #: The kernel's state, its set-point, and its outputs.
    kernel_state: Floats
    point: Floats
    outputs: Floats
    #: The measured efforts at that set-point.
    efforts: Floats
    #: Both stages of the low-pass filter, each with the rows r and y.
    filtered: Floats
    #: The least-squares problem of the wrench, whose last columns regularize it.
    rows: Floats
    normal: Floats
    components: Integers
    #: The force and the moment on the task frame's origin, in the root's axes.
    wrench: Floats
