"""Messages in and out of the controller, and when it runs: all that the transports share."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mb_dynamics.arrays import Floats, Integers
from mb_dynamics.control.inner import inlined, inner
from mb_dynamics.control.motion import ACTUATOR_SPACE, NEVER, POSITION, SECOND, TASK_SPACE, VELOCITY
from mb_dynamics.control.records import fence, record, records
from mb_dynamics.control.tracking.controller import (
    BAD_REFERENCE,
    BAD_STATE,
    BAD_WRENCH,
    COMMAND,
    UNKNOWN,
    Controller,
)
from mb_dynamics.control.tracking.findings import Problem, note
from mb_dynamics.control.tracking.law import control
from mb_dynamics.control.tracking.measurement import completed_at, is_fresh, take_measurement
from mb_dynamics.control.tracking.orders import Mailbox, obey
from mb_dynamics.control.tracking.spaces import WRENCH_SIZE
from mb_dynamics.control.tracking.streaming import take_reference
from mb_dynamics.control.tracking.wrench import take_wrench
from mb_dynamics.robot import Robot
from mb_dynamics.ros.cdr import Bytes, Cursor, Names, Stream, names_of, read_count, skip_string
from mb_dynamics.ros.messages import (
    match_names,
    read_joint_state,
    read_point,
    read_stamp,
    read_wrench,
    write_array,
    write_joint_state,
    writer,
)

#: The inputs, in the order in which they are taken, and what stands for no message at all.
CLOCK, WRENCH, REFERENCE, JOINT_STATES, NO_MESSAGE = range(5)
#: The outputs, in the order in which they are sent.
EFFORT_COMMAND, POSITION_COMMAND, EFFORT_REPORT = range(3)

#: An order waits no longer than this for a loop that has nothing else to do.
LONGEST_SLEEP = SECOND // 200

# A flood on one topic must not keep the loop from the others, or from its timer.
_MOST_TAKES = 100
_TASK_FRAME = 2
_DURATIONS_KEPT = 4096


class Pace:
    running: bool
    use_sim_time: bool
    lockstep: bool
    #: The node's time, and the steady time at which the loop last woke.
    clock: int
    woke: int
    #: When the next cycle is due on a timer: in simulated time, else in steady time.
    due: int
    cycles: int
    missed: int
    #: Whether a cycle has run whose duration is not yet recorded.
    cycled: bool


class Exchange(NamedTuple):
    pace: Pace
    #: The names of each space's coordinates, and of the frames that a wrench may be in.
    names: tuple[Names, Names]
    frames: Names
    #: Scratch for the message that is being read.
    cursor: Cursor
    columns: Integers
    point: Floats
    wrench: Floats
    #: A row for each output. One whose cursor's offset is not 0 is to be sent.
    outputs: Bytes
    output_cursors: Sequence[Cursor]
    #: A ring of the nanoseconds from waking to having published.
    durations: Integers


def new_exchange(robot: Robot, use_sim_time: bool, lockstep: bool) -> Exchange:
    width, task = max(len(robot.actuators), len(robot.coordinates)), robot.mechanism.task
    return Exchange(
        record(Pace, use_sim_time=use_sim_time, lockstep=lockstep, clock=UNKNOWN),
        names=(names_of(robot.actuators), names_of(robot.coordinates)),
        frames=names_of(["", robot.mechanism.root, task.link] if task else []),
        cursor=record(Cursor),
        columns=np.zeros(width, dtype=np.int64),
        point=np.zeros((3, width)),
        wrench=np.zeros(WRENCH_SIZE),
        outputs=np.array([writer(robot.actuators).data] * (EFFORT_REPORT + 1)),
        output_cursors=records(Cursor, EFFORT_REPORT + 1),
        durations=np.zeros(_DURATIONS_KEPT, dtype=np.int64),
    )


@inlined
def output(exchange: Exchange, index: int) -> Stream:
    return Stream(exchange.outputs[index], exchange.output_cursors[index])


@inner
def serve(
    controller: Controller, mailbox: Mailbox, exchange: Exchange, topic: int, data: Bytes
) -> None:
    """Deal with one message, or with NO_MESSAGE once all are taken, and fill the outputs."""
    progress, pace = controller.progress, exchange.pace
    progress.sequence += 1
    fence()
    progress.send_reference = progress.send_command = progress.send_positions = False
    stream, time = Stream(data, exchange.cursor), UNKNOWN
    # In lockstep a measurement cannot go stale, however long the simulator takes.
    on_measurement = controller.checker.settings.on_measurement
    clock = UNKNOWN if pace.lockstep and on_measurement else pace.clock
    if topic == CLOCK:
        stamp = read_stamp(stream)
        pace.clock = pace.clock if stream.cursor.broken else stamp
    elif topic == WRENCH:
        _receive_wrench(controller, exchange, stream)
    elif topic == REFERENCE:
        _receive_reference(controller, exchange, stream)
    elif topic == JOINT_STATES:
        _receive_state(controller, exchange, stream, clock)
        time = completed_at(controller) if on_measurement else UNKNOWN
    else:
        obey(controller, mailbox)
        if not on_measurement:
            time = _timer(pace, controller.checker.settings.period)
        elif is_fresh(controller, clock) and progress.repeat:
            time = progress.now

    if time != UNKNOWN:
        if on_measurement and progress.now != UNKNOWN:
            period = controller.checker.settings.period
            pace.missed += max((time - progress.now + period // 2) // period - 1, 0)
        control(controller, time, clock)
        pace.cycled = True
    fence()
    progress.sequence += 1
    _write_outputs(controller, exchange)


@inner
def most_takes(topic: int, on_measurement: bool, triggered: bool) -> int:
    """How many messages of a topic to take in one pass over them all."""
    if topic == JOINT_STATES and on_measurement:
        # Only the state that woke the loop, so that whatever came before it is taken before it.
        return 1 if triggered else 0
    return 1 if topic == NO_MESSAGE else _MOST_TAKES


@inner
def record_duration(pace: Pace, durations: Integers, steady_time: int) -> None:
    """Close the cycle that has just been published, if there was one."""
    if pace.cycled:
        durations[pace.cycles % len(durations)] = steady_time - pace.woke
        pace.cycles += 1
        pace.woke, pace.cycled = steady_time, False


@inner
def _timer(pace: Pace, period: int) -> int:
    """The node's time if a cycle is due, else UNKNOWN. Cycles that are missed are not made up."""
    time = pace.clock if pace.use_sim_time else pace.woke
    if time == UNKNOWN or pace.due - period <= time < pace.due:
        return UNKNOWN
    if time < pace.due or not pace.cycles:
        pace.due = time
    missed = (time - pace.due) // period
    pace.missed += missed
    pace.due += (missed + 1) * period
    return pace.clock


@inner
def _write_outputs(controller: Controller, exchange: Exchange) -> None:
    progress, values = controller.progress, controller.output
    for cursor in exchange.output_cursors:
        cursor.offset = 0
    if progress.send_command:
        write_array(output(exchange, EFFORT_COMMAND), values[COMMAND])
    if progress.send_positions:
        write_array(output(exchange, POSITION_COMMAND), values[POSITION])
    if progress.send_reference:
        names = exchange.names[ACTUATOR_SPACE]
        write_joint_state(output(exchange, EFFORT_REPORT), progress.now, names, values)


@inner
def _receive_state(controller: Controller, exchange: Exchange, stream: Stream, clock: int) -> None:
    columns, point = exchange.columns, exchange.point
    stamp, given = read_joint_state(stream, exchange.names[ACTUATOR_SPACE], columns, point)
    if given > 0:
        take_measurement(controller, stamp, clock, point, columns, given)
    elif given < 0:
        note(controller.findings[BAD_STATE], Problem.MALFORMED, controller.progress.now, 0, 0.0)


@inner
def _receive_reference(controller: Controller, exchange: Exchange, stream: Stream) -> None:
    now, problem = controller.progress.now, Problem.WRONG_NAMES
    for space in (ACTUATOR_SPACE, TASK_SPACE):
        names = exchange.names[space]
        stamp = read_stamp(stream)
        skip_string(stream)
        count, found = match_names(stream, names, exchange.columns)
        if count == found == len(names.lengths):
            points = read_count(stream)
            after, given = read_point(stream, exchange.columns, count, exchange.point)
            if points == 1 and given > VELOCITY:
                time = min((stamp or now) + after, NEVER)
                take_reference(controller, space, time, exchange.point, given)
                return
            problem = Problem.NOT_ONE_POINT
    note(controller.findings[BAD_REFERENCE], problem, now, 0, 0.0)


@inner
def _receive_wrench(controller: Controller, exchange: Exchange, stream: Stream) -> None:
    stamp, frame = read_wrench(stream, exchange.frames, exchange.wrench)
    if frame >= 0 and not stream.cursor.broken:
        take_wrench(controller, stamp, exchange.wrench, frame == _TASK_FRAME)
        return
    problem = Problem.MALFORMED if stream.cursor.broken else Problem.WRONG_FRAME
    problem = problem if len(exchange.frames.lengths) else Problem.NO_TASK
    note(controller.findings[BAD_WRENCH], problem, controller.progress.now, 0, 0.0)
