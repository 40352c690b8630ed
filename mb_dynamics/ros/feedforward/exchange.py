"""What the transports share: the order of the topics, the clocks, and room for the messages."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mb_dynamics.compiler.signature import WRENCH_SIZE
from mb_dynamics.controller.realtime.preview import MOST_ROWS, Preview, new_preview
from mb_dynamics.controller.state import (
    Controller,
)
from mb_dynamics.core.arrays import Floats, Integers
from mb_dynamics.core.jit import by_reference, inlined, inner
from mb_dynamics.core.records import record, records
from mb_dynamics.ros.feedforward.parameters import FeedforwardParameters
from mb_dynamics.ros.transport.cdr import Bytes, Cursor, Names, Stream, names_of
from mb_dynamics.ros.transport.messages import (
    writer,
)
from mb_dynamics.solver.robot import Robot
from mb_dynamics.trajectory.spline import (
    SECOND,
    UNKNOWN,
)

#: The inputs, in the order in which they are taken, and what stands for no message at all.
CLOCK, DRIVES_ENABLED, WRENCH, REFERENCE, JOINT_STATES, NO_MESSAGE = range(6)
#: The outputs, in the order in which they are sent. In lockstep the efforts complete an answer.
HEARTBEAT, POSITION_COMMAND, VELOCITY_COMMAND, EFFORT_COMMAND, EFFORT_REPORT, PREVIEW = range(6)

# A flood on one topic must not keep the loop from the others, or from its timer.
_MOST_TAKES = 100
_DURATIONS_KEPT = 4096


class LoopState:
    running: bool
    use_sim_time: bool
    lockstep: bool
    #: Whether the subscribers tell if the drives close the loop.
    detects_drives: bool
    #: The node's time, the steady time that goes with it, and that at which the loop last woke.
    clock: int
    steady: int
    woke: int
    cycles: int
    #: Whether a cycle has run whose duration is not yet recorded.
    cycled: bool
    #: In lockstep: whether a state awaits its answer.
    owes_answer: bool


class Sent:
    """The last heartbeat and preview, each with its time in cycles; and the beat's steady time."""

    enabled: bool
    beat: int
    steady_beat: int
    generation: int
    preview: int
    changed_preview: int


@by_reference
class Exchange(NamedTuple):
    loop: LoopState
    sent: Sent
    #: The names of each space's coordinates, and of the frames: none, the root and the task link.
    names: tuple[Names, Names]
    frames: Names
    #: Scratch for the message that is being read.
    cursor: Cursor
    columns: Integers
    point: Floats
    wrench: Floats
    preview: Preview
    #: For each output: whether it has a subscriber, and a row. One whose cursor's offset is not 0
    #: is to be sent.
    heard: NDArray[np.bool_]
    outputs: Bytes
    output_cursors: Sequence[Cursor]
    #: A ring of the nanoseconds from waking to having published.
    durations: Integers


def new_exchange(
    robot: Robot, controller: Controller, parameters: FeedforwardParameters, use_sim_time: bool
) -> Exchange:
    width, task = max(len(robot.actuators), len(robot.coordinates)), robot.mechanism.task
    options = {"lockstep": parameters.lockstep, "detects_drives": parameters.drive_mode == "auto"}
    return Exchange(
        record(LoopState, use_sim_time=use_sim_time, clock=UNKNOWN, steady=UNKNOWN, **options),
        record(Sent),
        names=(names_of(robot.actuators), names_of(robot.coordinates)),
        frames=names_of(["", robot.mechanism.root, *([task.link] if task else [])]),
        cursor=record(Cursor),
        columns=np.zeros(width, dtype=np.int64),
        point=np.zeros((3, width)),
        wrench=np.zeros(WRENCH_SIZE),
        preview=new_preview(controller),
        heard=np.zeros(PREVIEW + 1, dtype=bool),
        outputs=np.array([writer(robot.actuators, MOST_ROWS).data] * (PREVIEW + 1)),
        output_cursors=records(Cursor, PREVIEW + 1),
        durations=np.zeros(_DURATIONS_KEPT, dtype=np.int64),
    )


@inlined
def output(exchange: Exchange, index: int) -> Stream:
    return Stream(exchange.outputs[index], exchange.output_cursors[index])


@inner
def tell_clocks(loop: LoopState, steady_before: int, system: int, steady: int) -> bool:
    """False if the thread was interrupted between the readings, which would look like a jump."""
    loop.clock, loop.steady = system, steady
    return steady - steady_before < SECOND // 1000


@inner
def most_takes(topic: int, on_measurement: bool, triggered: bool) -> int:
    """How many messages of a topic to take in one pass over them all."""
    if topic == JOINT_STATES and on_measurement:
        # Only the state that woke the loop, so that whatever came before it is taken before it.
        return 1 if triggered else 0
    return 1 if topic == NO_MESSAGE else _MOST_TAKES


@inner
def record_duration(loop: LoopState, durations: Integers, steady_time: int) -> None:
    """Close the cycle that has just been published, if there was one."""
    if loop.cycled:
        durations[loop.cycles % len(durations)] = steady_time - loop.woke
        loop.cycles += 1
        loop.woke, loop.cycled = steady_time, False
