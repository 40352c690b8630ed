"""Everything that the control cycle remembers, allocated once.

One thread, the loop, changes it. Another reads it and gives orders: see `supervisor`.
"""

from collections.abc import Sequence
from typing import NamedTuple

from mb_dynamics.arrays import Floats, Integers
from mb_dynamics.control.motion import NEVER, Motion, Timing, rest_time
from mb_dynamics.control.tracking.checking import Checker
from mb_dynamics.control.tracking.findings import Finding
from mb_dynamics.control.tracking.spaces import Workspace
from mb_dynamics.inner import inlined, inner

#: A time that is not known yet.
UNKNOWN = -NEVER

#: The supervisor writes the first two motions and the loop the other two, each in turns.
PLANNED_SLOTS, OWN_SLOTS = (0, 1), (2, 3)
OWN_KNOTS = 2

#: What each of `Controller.findings` is about. CUT says why a motion ended before its time.
FAULT, CUT, BAD_STATE, BAD_REFERENCE, BAD_WRENCH, SATURATION = range(6)
FINDING_KINDS = 6

#: The row of `Controller.output` after the reference's position, velocity and effort.
FEEDFORWARD, COMMAND = 2, 3


class Progress:
    #: Odd while the loop is changing something.
    sequence: int
    #: The instant of the last cycle.
    now: int
    #: The motion in use, and a count of the changes to it.
    slot: int
    generation: int
    #: The space of the reference's last point, and whether the other one could follow.
    space: int
    in_both_spaces: bool
    has_reference: bool
    active: bool
    commanding: bool
    at_fault: bool
    #: Whether the last cycle gave a command, and whether it should run again to give one.
    answered: bool
    repeat: bool
    streaming: bool
    stream_time: int
    history_count: int
    #: Which rows of the output are waiting to be sent.
    send_reference: bool
    send_command: bool
    send_positions: bool


class Servo:
    """One actuator's gains and its last measurement."""

    kp: float
    kd: float
    time: int
    position: float
    velocity: float
    #: The node's clock when it came, and whether no cycle has used it yet.
    arrival: int
    unused: bool


class WrenchHeader:
    time: int
    in_task_frame: bool


class Wrench(NamedTuple):
    """The last wrench received."""

    header: WrenchHeader
    values: Floats


class Motions(NamedTuple):
    """The fields of `Motion`, with a row for each slot."""

    times: Integers
    spaces: Integers
    knots: Floats
    timings: Sequence[Timing]


class Controller(NamedTuple):
    progress: Progress
    checker: Checker
    motions: Motions
    reference: Workspace
    measured: Workspace
    servos: Sequence[Servo]
    wrench: Wrench
    #: A ring of the actuators' reference points in recent cycles.
    history_times: Integers
    history: Floats
    #: The last streamed point, then one for scratch.
    points: Floats
    findings: Sequence[Finding]
    output: Floats


@inlined
def motion_in(motions: Motions, slot: int) -> Motion:
    return Motion(
        motions.times[slot], motions.spaces[slot], motions.knots[slot], motions.timings[slot]
    )


@inner
def spare_slot(progress: Progress) -> int:
    """The loop's own slot that is not in use."""
    return OWN_SLOTS[1] if progress.slot == OWN_SLOTS[0] else OWN_SLOTS[0]


@inner
def use_slot(progress: Progress, slot: int) -> None:
    progress.slot = slot
    progress.generation += 1
    progress.streaming = False
    progress.has_reference = True


@inner
def is_moving(progress: Progress, motions: Motions) -> bool:
    """True too for a motion that has yet to start, and for a stream that stands still."""
    return progress.streaming or progress.now < rest_time(motion_in(motions, progress.slot))


@inner
def is_braking(progress: Progress, motions: Motions) -> bool:
    return motions.timings[progress.slot].stop_start != NEVER and is_moving(progress, motions)


@inner
def is_floating(progress: Progress, motions: Motions, servos: Sequence[Servo]) -> bool:
    """Idle with zero gains, the controller only carries the robot's weight, wherever it is."""
    for servo in servos:
        if servo.kp or servo.kd:
            return False
    return progress.commanding and not is_moving(progress, motions)
