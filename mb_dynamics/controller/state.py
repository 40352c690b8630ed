"""Everything that the control cycle remembers, allocated once.

One thread, the loop, changes it. Another reads it and makes requests: see `supervisor`.
"""

from collections.abc import Sequence
from typing import NamedTuple

from mb_dynamics.controller.checking import Checker
from mb_dynamics.controller.model import KernelMemory
from mb_dynamics.controller.problems import Report
from mb_dynamics.controller.settings import Tuning
from mb_dynamics.core.arrays import Floats, Integers
from mb_dynamics.core.jit import by_reference, inlined
from mb_dynamics.trajectory.spline import Spline, SplineTiming

#: The supervisor writes the first two motions and the loop the other two, each in turns.
PLANNED_SLOTS, OWN_SLOTS = (0, 1), (2, 3)
OWN_KNOTS = 2

#: What each of `Controller.reports` is about. CAUSE is that of the event in hand, and ESCALATION
#: that of a further fault while one is latched.
CAUSE, FAULT, ESCALATION, INTERRUPTION, BAD_STATE, BAD_REFERENCE, BAD_WRENCH, CLIPPED = range(8)
REPORT_KINDS = 8


class ControllerState:
    #: Odd while the loop is changing something.
    sequence: int
    mode: int
    #: The instant of the last cycle, and that at which the mode was entered.
    now: int
    since: int
    #: The time from the cycle before to the last, and the same one cycle earlier.
    elapsed: int
    elapsed_before: int


class DriveStatus:
    """What the controller is told of them."""

    have_power: bool
    #: Whether they follow the position or velocity commands, with feedback of their own.
    close_the_loop: bool


class CycleSchedule:
    """When cycles run. `steady` is a clock that nobody sets, where there is one."""

    clock: int
    steady: int
    #: The lead of the cycles' time over the steady time, when last they were on time.
    offset: int
    #: On a timer: the steady time of the next cycle.
    due: int
    #: On measurements: by how much they have become late; the time of the cycle that is asked for;
    #: and the time and the steady time of the last that a state asked for.
    lag: int
    requested: int
    stamp: int
    arrival: int
    #: By how much time has been found to jump, and the loop to stall, since the last cycle.
    jump: int
    stall: int
    missed: int


class Track:
    """Which motion the reference follows."""

    exists: bool
    slot: int
    #: A count of the changes to the motion.
    generation: int
    #: The space of the last point, and whether the other one could follow.
    space: int
    in_both_spaces: bool


@by_reference
class Motions(NamedTuple):
    """The fields of `Spline`, with a row for each slot."""

    times: Integers
    spaces: Integers
    knots: Floats
    timings: Sequence[SplineTiming]


@by_reference
class Reference(NamedTuple):
    track: Track
    motions: Motions
    pose: KernelMemory


class StreamTimes:
    #: For when the last accepted point is valid, and when the last point of any kind came.
    valid: int
    heard: int
    #: Whether it was stopped, and has not fallen silent since.
    stopped: bool


class SetPointStream(NamedTuple):
    times: StreamTimes
    point: Floats


class Sample:
    """An actuator's last measurement whose stamp is believed. The velocity may be NaN."""

    time: int
    position: float
    velocity: float
    #: Since the one before.
    interval: int
    #: The steady time at which it came, and whether no cycle has used it yet.
    arrival: int
    unused: bool
    #: The last stamp that did not follow on, and how many such have followed on each other.
    odd_stamp: int
    odd_stamps: int


class Signal:
    """How an actuator's accepted position, or velocity, has behaved."""

    value: float
    #: Its last change, and the stamp of that.
    step: float
    changed: int
    #: The smallest change that it has shown, or 0.
    resolution: float
    #: The share of its changes at rest that were noise.
    noise: float


class StateEstimate:
    """An actuator's state at some time."""

    time: int
    position: float
    velocity: float
    #: The acceleration that the model leaves out.
    disturbance: float


class Axis:
    """What the observer and the monitors keep of one actuator."""

    #: Its diagonal entry of the mass matrix.
    inertia: float
    #: The reference's position when the measured one last changed.
    reference_at_change: float
    #: The recent travel that its measured velocities do not account for. Once that has been too
    #: much it is NaN, and they are no longer used.
    unaccounted: float
    #: Measurements in a row that were impossible, and that were too fast.
    outliers: int
    overspeeds: int
    #: For how long its samples have come too late for its gains, and its command been clipped.
    late_for: int
    saturated_for: int
    #: The position up to which it may yield.
    yield_end: float


class HistoryHeader:
    count: int


@by_reference
class History(NamedTuple):
    """A ring, with a row for each command."""

    header: HistoryHeader
    #: From when it acts.
    times: Integers
    #: What it causes by the model, and the integral of that up to its time.
    accelerations: Floats
    commanded_velocities: Floats
    #: The robot's and the reference's, when it was given.
    measured_velocities: Floats
    reference_velocities: Floats


class Beliefs:
    """What has been found out about the measurements."""

    #: How much later than their stamps say the robot answers.
    delay: int
    #: Since when an unsafe delay has explained them in every cycle, or NEVER.
    delay_fits_since: int
    #: The actuator whose measurement froze, where, and the sign of the way it should have gone.
    frozen: int
    frozen_at: float
    direction: float


NO_ACTUATOR = -1


@by_reference
class Observer(NamedTuple):
    beliefs: Beliefs
    samples: Sequence[Sample]
    #: The last sample that the model found possible.
    accepted: Sequence[StateEstimate]
    #: Dead reckoning, from the last accepted sample that a change of position has followed.
    reckoned: Sequence[StateEstimate]
    #: The state now, on which feedback acts.
    estimates: Sequence[StateEstimate]
    positions: Sequence[Signal]
    velocities: Sequence[Signal]
    axes: Sequence[Axis]
    history: History
    #: The estimated positions, solved at rest.
    pose: KernelMemory


class WrenchHeader:
    time: int


class Goal:
    """A request that has been accepted, and what became of it."""

    end: int
    deadline: int
    is_stop: bool
    outcome: int


class GoalCounts:
    opened: int
    #: All before this one have an outcome.
    settled: int
    #: Since when the tracking error has been within the goal tolerance, or NEVER.
    on_target_since: int


@by_reference
class Goals(NamedTuple):
    """A ring, with the cause of each goal that is aborted."""

    counts: GoalCounts
    goals: Sequence[Goal]
    causes: Sequence[Report]


class Fresh:
    """Which outputs are new, and so are to be sent."""

    reference: bool
    efforts: bool
    #: The positions and the velocities.
    motion: bool
    #: Whether there has been any command, so that the last one can be repeated or amended.
    ever: bool


@by_reference
class Output(NamedTuple):
    fresh: Fresh
    #: Each has the rows POSITION, VELOCITY and OUTPUT_EFFORT.
    reference: Floats
    command: Floats
    #: The accelerations that the command's feedforward is for.
    planned: Floats


OUTPUT_EFFORT = 2


@by_reference
class Controller(NamedTuple):
    state: ControllerState
    drives: DriveStatus
    schedule: CycleSchedule
    tunings: Sequence[Tuning]
    checker: Checker
    reference: Reference
    stream: SetPointStream
    wrench: WrenchHeader
    observer: Observer
    goals: Goals
    reports: Sequence[Report]
    output: Output


@inlined
def motion_in(motions: Motions, slot: int) -> Spline:
    return Spline(
        motions.times[slot], motions.spaces[slot], motions.knots[slot], motions.timings[slot]
    )
