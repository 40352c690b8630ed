"""Messages into and out of the controller: all that the transports share."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mb_dynamics.arrays import Floats, Integers
from mb_dynamics.compiler.signature import WRENCH_SIZE
from mb_dynamics.control.motion import (
    ACTUATOR_SPACE,
    NEVER,
    POSITION,
    SECOND,
    TASK_SPACE,
    UNKNOWN,
    VELOCITY,
)
from mb_dynamics.control.records import fence, record, records
from mb_dynamics.controller.cycle import poll
from mb_dynamics.controller.measurement import take_state
from mb_dynamics.controller.modes import COMMANDS, ENABLES, Mode, has_trait
from mb_dynamics.controller.preview import MOST_ROWS, RENEWAL, Preview, new_preview, write_preview
from mb_dynamics.controller.problems import Problem, note
from mb_dynamics.controller.requests import Mailbox
from mb_dynamics.controller.scheduling import is_overdue, set_clocks
from mb_dynamics.controller.state import (
    BAD_REFERENCE,
    BAD_STATE,
    BAD_WRENCH,
    OUTPUT_EFFORT,
    Controller,
)
from mb_dynamics.controller.streaming import take_reference
from mb_dynamics.controller.wrench import take_wrench
from mb_dynamics.inner import inlined, inner
from mb_dynamics.robot import Robot
from mb_dynamics.ros.cdr import Bytes, Cursor, Names, Stream, names_of, read_count, read_name
from mb_dynamics.ros.feedforward_parameters import FeedforwardParameters
from mb_dynamics.ros.messages import (
    match_names,
    read_flag,
    read_joint_state,
    read_point,
    read_stamp,
    read_wrench,
    write_array,
    write_flag,
    write_joint_state,
    write_trajectory,
    writer,
)

#: The inputs, in the order in which they are taken, and what stands for no message at all.
CLOCK, DRIVES_ENABLED, WRENCH, REFERENCE, JOINT_STATES, NO_MESSAGE = range(6)
#: The outputs, in the order in which they are sent. In lockstep the efforts complete an answer.
HEARTBEAT, POSITION_COMMAND, VELOCITY_COMMAND, EFFORT_COMMAND, EFFORT_REPORT, PREVIEW = range(6)

# A request waits no longer than this for a loop that has nothing else to do.
_LONGEST_SLEEP = SECOND // 200
# The time between heartbeats, and the least between previews of a motion that keeps changing.
_BEAT = SECOND // 250
# A flood on one topic must not keep the loop from the others, or from its timer.
_MOST_TAKES = 100
_TASK_FRAME = 2
_DURATIONS_KEPT = 4096


class Loop:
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


class Exchange(NamedTuple):
    loop: Loop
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
        record(Loop, use_sim_time=use_sim_time, clock=UNKNOWN, steady=UNKNOWN, **options),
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
def serve(
    controller: Controller, mailbox: Mailbox, exchange: Exchange, topic: int, data: Bytes
) -> int:
    """Deal with one message, or with NO_MESSAGE once all are taken, and fill the outputs.

    Return how long the loop may wait for its trigger, or sleep.
    """
    state, loop, heard = controller.state, exchange.loop, exchange.heard
    state.sequence += 1
    fence()
    stream = Stream(data, exchange.cursor)
    if topic == CLOCK:
        stamp = read_stamp(stream)
        loop.clock = loop.steady = loop.clock if stream.cursor.broken else stamp
    # In lockstep a measurement cannot go stale, however long the simulator takes.
    if not loop.lockstep:
        set_clocks(controller, loop.clock, loop.steady)
    if loop.detects_drives:
        controller.drives.close_the_loop = (
            heard[POSITION_COMMAND] or heard[VELOCITY_COMMAND] or heard[PREVIEW]
        )

    if topic == DRIVES_ENABLED:
        has_power = read_flag(stream)
        controller.drives.have_power = (
            controller.drives.have_power if stream.cursor.broken else has_power
        )
    elif topic == WRENCH:
        _receive_wrench(controller, exchange, stream)
    elif topic == REFERENCE:
        _receive_reference(controller, exchange, stream)
    elif topic == JOINT_STATES:
        _receive_state(controller, exchange, stream)
    loop.cycled = poll(controller, mailbox, topic == NO_MESSAGE)
    loop.owes_answer = loop.owes_answer or (loop.cycled and topic == JOINT_STATES)
    patience = _patience(controller, loop)
    fence()
    state.sequence += 1
    _write_outputs(controller, exchange, topic == NO_MESSAGE)
    return patience


@inner
def tell_clocks(loop: Loop, steady_before: int, system: int, steady: int) -> bool:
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
def record_duration(loop: Loop, durations: Integers, steady_time: int) -> None:
    """Close the cycle that has just been published, if there was one."""
    if loop.cycled:
        durations[loop.cycles % len(durations)] = steady_time - loop.woke
        loop.cycles += 1
        loop.woke, loop.cycled = steady_time, False


@inner
def _patience(controller: Controller, loop: Loop) -> int:
    settings = controller.checker.settings
    if settings.on_measurement:
        return min(settings.period, _LONGEST_SLEEP) if is_overdue(controller) else _LONGEST_SLEEP
    if loop.use_sim_time:
        return _LONGEST_SLEEP
    return min(max(controller.schedule.due - loop.steady, 0), _LONGEST_SLEEP)


@inner
def _write_outputs(controller: Controller, exchange: Exchange, is_idle: bool) -> None:
    loop, sent, state = exchange.loop, exchange.sent, controller.state
    fresh, reference, command, _ = controller.output
    for cursor in exchange.output_cursors:
        cursor.offset = 0
    enabled, efforts, motion = has_trait(state.mode, ENABLES), fresh.efforts, fresh.motion
    is_due = abs(state.now - sent.beat) >= _BEAT or loop.woke - sent.steady_beat >= _BEAT
    beats = enabled != sent.enabled or (is_due and (is_idle or loop.cycled))
    if loop.lockstep:
        # The simulator waits for exactly one answer, also once the controller has let go.
        beats = efforts = motion = loop.owes_answer and fresh.ever
        loop.owes_answer = loop.owes_answer and not efforts

    if beats:
        sent.enabled, sent.beat, sent.steady_beat = enabled, state.now, loop.woke
        write_flag(output(exchange, HEARTBEAT), enabled)
    if motion:
        write_array(output(exchange, POSITION_COMMAND), command[POSITION])
        write_array(output(exchange, VELOCITY_COMMAND), command[VELOCITY])
    if efforts:
        write_array(output(exchange, EFFORT_COMMAND), command[OUTPUT_EFFORT])
    names = exchange.names[ACTUATOR_SPACE]
    if fresh.reference:
        write_joint_state(output(exchange, EFFORT_REPORT), state.now, names, reference)
    if exchange.heard[PREVIEW] and _renews_preview(controller, sent, loop.cycled):
        times, rows = exchange.preview.times, exchange.preview.rows
        count = write_preview(controller, exchange.preview)
        if count:
            write_trajectory(
                output(exchange, PREVIEW), times[0], names, times[:count], rows[:count]
            )


@inner
def _renews_preview(controller: Controller, sent: Sent, cycled: bool) -> bool:
    state, fresh = controller.state, controller.output.fresh
    if not (fresh.motion or (cycled and fresh.ever and state.mode == Mode.FAULT_RELEASED)):
        return False
    generation = controller.reference.track.generation
    may_tell = abs(state.now - sent.changed_preview) >= _BEAT or not has_trait(state.mode, COMMANDS)
    if generation != sent.generation and may_tell:
        sent.changed_preview = state.now
    elif abs(state.now - sent.preview) < RENEWAL:
        return False
    sent.generation, sent.preview = generation, state.now
    return True


@inner
def _receive_state(controller: Controller, exchange: Exchange, stream: Stream) -> None:
    columns, point = exchange.columns, exchange.point
    stamp, given = read_joint_state(stream, exchange.names[ACTUATOR_SPACE], columns, point)
    if given > 0:
        take_state(controller, stamp, point, columns, given)
    elif given < 0:
        _refuse(controller, BAD_STATE, Problem.MALFORMED)


@inner
def _receive_reference(controller: Controller, exchange: Exchange, stream: Stream) -> None:
    problem = Problem.WRONG_NAMES
    for space in (ACTUATOR_SPACE, TASK_SPACE):
        names = exchange.names[space]
        stamp = read_stamp(stream)
        frame = read_name(stream, exchange.frames)
        count, found = match_names(stream, names, exchange.columns)
        if count == found == len(names.lengths):
            points = read_count(stream)
            after, given = read_point(stream, exchange.columns, count, exchange.point)
            problem = Problem.NOT_ONE_POINT if 0 <= frame < _TASK_FRAME else Problem.WRONG_FRAME
            if points == 1 and given > VELOCITY and problem != Problem.WRONG_FRAME:
                time = min((stamp or controller.state.now) + after, NEVER)
                take_reference(controller, space, time, exchange.point, given)
                return
    _refuse(controller, BAD_REFERENCE, problem)


@inner
def _receive_wrench(controller: Controller, exchange: Exchange, stream: Stream) -> None:
    stamp, frame = read_wrench(stream, exchange.frames, exchange.wrench)
    if len(exchange.frames.lengths) <= _TASK_FRAME:
        _refuse(controller, BAD_WRENCH, Problem.NO_TASK)
    elif stream.cursor.broken:
        _refuse(controller, BAD_WRENCH, Problem.MALFORMED)
    elif frame < 0:
        _refuse(controller, BAD_WRENCH, Problem.WRONG_WRENCH_FRAME)
    else:
        take_wrench(controller, stamp, exchange.wrench, frame == _TASK_FRAME)


@inner
def _refuse(controller: Controller, kind: int, problem: int) -> None:
    note(controller.reports[kind], problem, controller.state.now, 0, 0.0, 0.0)
