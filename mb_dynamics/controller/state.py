"""The controller's data, all allocated once. Times are in nanoseconds.

Only the control thread writes it. The supervisor's thread reads it and makes requests.
"""

from collections.abc import Sequence
from typing import NamedTuple

from mb_dynamics.controller.checking import Checker
from mb_dynamics.controller.model import KernelMemory
from mb_dynamics.controller.momentum_state import MomentumObserver
from mb_dynamics.controller.problems import Diagnostic
from mb_dynamics.controller.settings import Tuning
from mb_dynamics.core.arrays import Floats, Integers
from mb_dynamics.core.jit import by_reference, inlined
from mb_dynamics.trajectory.spline import FrameLink, Spline, SplineTiming

#: Two double buffers of motions. The supervisor writes the first, and the loop the second.
SUPERVISOR_SLOTS, LOOP_SLOTS = (0, 1), (2, 3)
LOOP_KNOTS = 3
#: How many moving frames one motion can follow, and how many the controller keeps track of.
MAX_LINKS, MAX_FRAMES = 4, 32
#: The knots have columns after the coordinates: a planned move's goal, counted from 1, its distance
#: to go, and the weights of the links.
GOAL_COLUMN, DISTANCE_COLUMN = -MAX_LINKS - 2, -MAX_LINKS - 1

#: The indices of `Controller.diagnostics`. CAUSE is the cause of the event being handled, and
#: ESCALATION that of a further fault while one is latched.
CAUSE, FAULT, ESCALATION, INTERRUPTION = range(4)
BAD_STATE, BAD_REFERENCE, BAD_WRENCH, BAD_FRAME, BAD_IMU, CLIPPED, DIAGNOSTIC_KINDS = range(4, 11)


class ControllerState:
    #: The counter of a sequence lock. It is odd while the loop writes.
    sequence: int
    mode: int
    #: The time of the last cycle, and the time at which the mode was entered.
    now: int
    since: int
    #: The last interval between two cycles, and the interval before that.
    elapsed: int
    elapsed_before: int
    #: The stamp of the external wrench in force, or UNKNOWN.
    wrench_time: int
    is_paused: bool
    #: While the supervisor plans from the reference, set-points and frames must not change it.
    is_reserved: bool


class DriveStatus:
    """What the controller has been told about the drives."""

    have_power: bool
    #: Whether they follow the position or velocity commands, with feedback of their own.
    close_the_loop: bool


class CycleSchedule:
    """When cycles run. `clock` is the node's time, and `steady` a monotonic clock, if any."""

    clock: int
    steady: int
    #: The cycle time minus the steady time, at the last cycle that was on time.
    offset: int
    #: With a timer: the steady time of the next cycle.
    due: int
    #: With cycles on measurements: how late the measurements have become, the time of the requested
    #: cycle, and the time and steady time of the last cycle that a measurement triggered.
    lag: int
    requested: int
    stamp: int
    arrival: int
    #: The time jump and the loop's stall that were detected since the last cycle.
    jump: int
    stall: int
    missed: int


class ActiveMotion:
    """Which motion the reference follows."""

    exists: bool
    slot: int
    #: Incremented whenever the motion changes.
    generation: int
    #: The space of the last set-point, and whether it could be converted to the other space.
    space: int
    in_both_spaces: bool


@by_reference
class Motions(NamedTuple):
    """The fields of `Spline`, with a row for each slot."""

    times: Integers
    spaces: Integers
    knots: Floats
    timings: Sequence[SplineTiming]
    links: Sequence[Sequence[FrameLink]]
    travels: Floats


@by_reference
class Reference(NamedTuple):
    active: ActiveMotion
    motions: Motions
    memory: KernelMemory


class FrameSample:
    #: The last stamp, or UNKNOWN, and the number of messages since the frame appeared or jumped.
    time: int
    count: int


@by_reference
class MovingFrames(NamedTuple):
    """The moving frames that have been measured, with a row for each."""

    samples: Sequence[FrameSample]
    #: The position, velocity and acceleration along the root's axes, as (frames, 3, 3).
    points: Floats
    #: The velocity that the positions show, less the one that the messages give.
    velocity_errors: Floats
    #: The quaternions x, y, z, w.
    orientations: Floats
    #: The task coordinate along each of the root's axes, or −1.
    columns: Integers
    #: Scratch for the knots of a link's travel.
    previous: Floats


class BaseState:
    #: The stamp of the last IMU message that was taken, or UNKNOWN.
    time: int
    #: Whether the base is known to move, and whether the wait for its IMU has been reported.
    is_required: bool
    is_reported: bool


@by_reference
class MeasuredBase(NamedTuple):
    state: BaseState
    #: The poses of the `frames_on_root`, in any of which an IMU may lie.
    mount_rotations: Floats
    mount_positions: Floats
    gravity: Floats  # (1, 3)
    #: Scratch for the last `root_rates`.
    previous: Floats


class StreamState:
    #: The time at which the last accepted set-point is valid, and when any set-point last arrived.
    valid_at: int
    received_at: int
    #: Whether the stream was stopped and has not paused since.
    stopped: bool


class Sample:
    """An actuator's last measurement with a plausible stamp. Velocity and effort may be NaN."""

    time: int
    position: float
    velocity: float
    effort: float
    #: The time since the previous sample.
    interval: int
    #: The steady time at which it arrived, and whether it has yet to be used by a cycle.
    arrival: int
    unused: bool
    #: The last discontinuous stamp, and how many such stamps in a row were consistent.
    jump_stamp: int
    jump_count: int


class SignalStatistics:
    """Statistics of an actuator's accepted positions or velocities, to detect a stuck sensor."""

    value: float
    #: The last change of the value, and its stamp.
    step: float
    changed_at: int
    #: The smallest change seen so far, or 0.
    resolution: float
    #: The fraction of the recent changes at rest that were noise.
    noise: float


class StateEstimate:
    """An actuator's estimated state at one instant."""

    time: int
    position: float
    velocity: float
    #: The acceleration that the model does not explain.
    disturbance: float


class ActuatorMonitor:
    """The observer's and the monitors' data for one actuator."""

    #: Its diagonal entry of the mass matrix.
    inertia: float
    #: The reference's position when the measured one last changed.
    reference_at_change: float
    #: The leaky integral of the travel that the measured velocities do not explain. Once it has
    #: exceeded its threshold it is NaN, and the velocities are no longer used.
    travel_residual: float
    #: The numbers of consecutive outliers and of consecutive measurements of overspeed.
    outliers: int
    overspeeds: int
    #: How long its samples have been too old for its gains, and its command has been saturated.
    late_for: int
    saturated_for: int
    #: The position up to which it may yield.
    yield_end: float


class HistoryHeader:
    count: int


@by_reference
class History(NamedTuple):
    """A ring buffer with a row for each command."""

    header: HistoryHeader
    #: The time from which the command acts.
    times: Integers
    #: The acceleration that the model predicts for it, and the integral of that up to its time.
    accelerations: Floats
    commanded_velocities: Floats
    #: The robot's and the reference's velocities when the command was given.
    measured_velocities: Floats
    reference_velocities: Floats


class SensorFaults:
    """The sensor faults that have been identified."""

    #: The estimated loop delay that the stamps do not show.
    delay: int
    #: Since when an unsafe delay has fitted the measurements in every cycle, or NEVER.
    delay_fits_since: int
    #: The actuator whose sensor is stuck, its reading, and the sign of its predicted travel.
    stuck: int
    stuck_position: float
    stuck_direction: float


NO_ACTUATOR = -1


@by_reference
class Observer(NamedTuple):
    faults: SensorFaults
    samples: Sequence[Sample]
    #: The estimate at the last sample that passed the innovation gate.
    accepted: Sequence[StateEstimate]
    #: Dead reckoning from the last accepted sample that was followed by a change of position.
    dead_reckoned: Sequence[StateEstimate]
    #: The estimate for the cycle's time, on which feedback acts.
    estimates: Sequence[StateEstimate]
    positions: Sequence[SignalStatistics]
    velocities: Sequence[SignalStatistics]
    axes: Sequence[ActuatorMonitor]
    history: History
    #: The estimated positions, solved at rest.
    memory: KernelMemory


class Goal:
    """An accepted trajectory or stop, and its outcome."""

    end: int
    deadline: int
    is_stop: bool
    outcome: int
    #: The payload's mass as weighed on the way, or NaN.
    payload_mass: float


class GoalCounts:
    opened: int
    #: All goals before this one have an outcome.
    settled: int
    #: Since when the tracking error has been within the goal tolerance, or NEVER.
    on_target_since: int


@by_reference
class Goals(NamedTuple):
    """A ring buffer of goals, with the cause of each one that was aborted."""

    counts: GoalCounts
    goals: Sequence[Goal]
    causes: Sequence[Diagnostic]


class OutputFlags:
    """Which outputs are new and must be published."""

    reference: bool
    wrench: bool
    efforts: bool
    #: The positions and the velocities.
    motion: bool
    #: Whether any command has been sent, so that the last one can be repeated or amended.
    has_commanded: bool


@by_reference
class Output(NamedTuple):
    flags: OutputFlags
    #: Each has the rows POSITION, VELOCITY and OUTPUT_EFFORT.
    reference: Floats
    command: Floats
    #: The accelerations for which the feedforward was computed.
    planned: Floats
    #: The part of each effort that `max_feedback` took away.
    withheld: Floats


OUTPUT_EFFORT = 2


@by_reference
class Controller(NamedTuple):
    state: ControllerState
    drives: DriveStatus
    schedule: CycleSchedule
    tunings: Sequence[Tuning]
    checker: Checker
    reference: Reference
    stream: StreamState
    #: The last accepted set-point of the stream.
    set_point: Floats
    frames: MovingFrames
    base: MeasuredBase
    observer: Observer
    momentum: MomentumObserver
    goals: Goals
    diagnostics: Sequence[Diagnostic]
    output: Output


@inlined
def motion_in(motions: Motions, slot: int) -> Spline:
    return Spline(
        motions.times[slot],
        motions.spaces[slot],
        motions.knots[slot],
        motions.timings[slot],
        motions.links[slot],
        motions.travels[slot],
    )
