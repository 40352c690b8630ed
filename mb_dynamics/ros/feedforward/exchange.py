"""The memory that both transports use: the order of the topics, clocks and message buffers."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mb_dynamics.compiler.signature import WRENCH_SIZE
from mb_dynamics.controller.realtime.base import IMU_SIZE
from mb_dynamics.controller.realtime.frames import MEASUREMENT_SIZE
from mb_dynamics.controller.realtime.preview import MAX_ROWS, Preview, new_preview
from mb_dynamics.controller.realtime.progress import Progress
from mb_dynamics.controller.state import MAX_FRAMES, Controller
from mb_dynamics.controller.supervision.allocation import frames_on_root
from mb_dynamics.core.arrays import Floats, Integers
from mb_dynamics.core.jit import by_reference, inlined, inner
from mb_dynamics.core.records import record, records
from mb_dynamics.ros.transport.cdr import Bytes, Cursor, Names, Stream, names_of
from mb_dynamics.ros.transport.messages import writer
from mb_dynamics.solver.robot import Robot
from mb_dynamics.trajectory.spline import SECOND, UNKNOWN

#: The inputs, in the order in which they are taken. NO_MESSAGE ends each pass over them.
CLOCK, DRIVES_ENABLED, BASE_IMU, WRENCH, FRAMES, REFERENCE, JOINT_STATES, NO_MESSAGE = range(8)
#: The outputs, in the order in which they are sent. In lockstep the efforts end an answer.
HEARTBEAT, POSITION_COMMAND, VELOCITY_COMMAND, EFFORT_COMMAND, EFFORT_REPORT = range(5)
EXTERNAL_WRENCH, PROGRESS, PREVIEW = range(5, 8)

# A flood on one topic must not starve the other topics or the timer.
_MAX_TAKES = 100
_DURATIONS_KEPT = 4096
_LONGEST_NAME = 255


class LoopState:
    running: bool
    use_sim_time: bool
    lockstep: bool
    #: Whether to infer from the commands' subscribers that the drives close the loop.
    detects_drives: bool
    #: The node's time, the steady time of that reading, and the steady time of the last waking.
    clock: int
    steady: int
    woke: int
    cycles: int
    #: Whether a cycle has run whose duration is not yet recorded.
    cycled: bool
    #: In lockstep: whether a state awaits its answer.
    owes_answer: bool


class LastSent:
    """The last heartbeat and preview that were sent. Times are the node's, unless named steady."""

    enabled: bool
    heartbeat_time: int
    heartbeat_steady_time: int
    #: The generation of the reference that the last preview showed.
    generation: int
    preview_time: int
    changed_preview_time: int


@by_reference
class Exchange(NamedTuple):
    loop: LoopState
    sent: LastSent
    #: The names of each space's coordinates, and of the frames: none, the root and the task link.
    names: tuple[Names, Names]
    frames: Names
    #: The names of the rows of `Controller.frames`. An unused row has the length −1.
    moving_frames: Names
    imu_frames: Names
    #: Working memory for the message that is being read.
    cursor: Cursor
    columns: Integers
    point: Floats
    wrench: Floats
    odometry: Floats
    imu: Floats
    progress: Floats
    preview: Preview
    #: For each output: whether it has a subscriber, its buffer and its cursor. It is due to be
    #: sent if the cursor's offset is not 0.
    subscribed: NDArray[np.bool_]
    outputs: Bytes
    output_cursors: Sequence[Cursor]
    #: A ring buffer of each cycle's nanoseconds from waking to having published.
    durations: Integers


def new_exchange(robot: Robot, controller: Controller, **options: bool) -> Exchange:
    """Allocate an exchange. The `options` are fields of `LoopState`."""
    width, task = max(len(robot.actuators), len(robot.coordinates)), robot.mechanism.task
    return Exchange(
        record(LoopState, clock=UNKNOWN, steady=UNKNOWN, **options),
        record(LastSent),
        names=(names_of(robot.actuators), names_of(robot.coordinates)),
        frames=names_of(["", robot.mechanism.root, *([task.link] if task else [])]),
        moving_frames=Names(
            np.zeros((MAX_FRAMES, _LONGEST_NAME + 1), np.uint8), np.full(MAX_FRAMES, -1)
        ),
        imu_frames=names_of(list(frames_on_root(robot))),
        cursor=record(Cursor),
        columns=np.zeros(width, dtype=np.int64),
        point=np.zeros((3, width)),
        wrench=np.zeros(WRENCH_SIZE),
        odometry=np.zeros(MEASUREMENT_SIZE),
        imu=np.zeros(IMU_SIZE),
        progress=np.zeros(len(Progress._fields)),
        preview=new_preview(controller),
        subscribed=np.zeros(PREVIEW + 1, dtype=bool),
        outputs=np.array(
            [writer([*robot.actuators, robot.mechanism.root], MAX_ROWS).data] * (PREVIEW + 1)
        ),
        output_cursors=records(Cursor, PREVIEW + 1),
        durations=np.zeros(_DURATIONS_KEPT, dtype=np.int64),
    )


@inlined
def output(exchange: Exchange, index: int) -> Stream:
    return Stream(exchange.outputs[index], exchange.output_cursors[index])


@inner
def store_clocks(loop: LoopState, steady_before: int, system: int, steady: int) -> bool:
    """Store the times. Return False if a preemption between the readings may look like a jump."""
    loop.clock, loop.steady = system, steady
    return steady - steady_before < SECOND // 1000


@inner
def max_takes(topic: int, on_measurement: bool, triggered: bool) -> int:
    """Return how many messages of a topic to take in one pass over the inputs."""
    if topic == JOINT_STATES and on_measurement:
        # Take only the state that woke the loop, so that all earlier messages precede it.
        return 1 if triggered else 0
    return 1 if topic == NO_MESSAGE else _MAX_TAKES


@inner
def record_duration(loop: LoopState, durations: Integers, steady_time: int) -> None:
    """Record the duration of the cycle that has just been published, if there was one."""
    if loop.cycled:
        durations[loop.cycles % len(durations)] = steady_time - loop.woke
        loop.cycles += 1
        loop.woke, loop.cycled = steady_time, False
