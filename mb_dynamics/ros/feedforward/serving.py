"""One message into the controller, and the cycle that is then due."""

from mb_dynamics.controller.problems import Problem, note
from mb_dynamics.controller.realtime.cycle import poll
from mb_dynamics.controller.realtime.measurement import take_state
from mb_dynamics.controller.realtime.requests import Mailbox
from mb_dynamics.controller.realtime.scheduling import is_overdue, set_clocks
from mb_dynamics.controller.realtime.streaming import take_reference
from mb_dynamics.controller.realtime.wrench import take_wrench
from mb_dynamics.controller.state import (
    BAD_REFERENCE,
    BAD_STATE,
    BAD_WRENCH,
    Controller,
)
from mb_dynamics.core.jit import inner
from mb_dynamics.core.records import fence
from mb_dynamics.ros.feedforward.exchange import (
    CLOCK,
    DRIVES_ENABLED,
    JOINT_STATES,
    NO_MESSAGE,
    POSITION_COMMAND,
    PREVIEW,
    REFERENCE,
    VELOCITY_COMMAND,
    WRENCH,
    Exchange,
    LoopState,
)
from mb_dynamics.ros.feedforward.outputs import write_outputs
from mb_dynamics.ros.transport.cdr import Bytes, Stream, read_count, read_name
from mb_dynamics.ros.transport.messages import (
    match_names,
    read_flag,
    read_joint_state,
    read_point,
    read_stamp,
    read_wrench,
)
from mb_dynamics.trajectory.spline import (
    ACTUATOR_SPACE,
    NEVER,
    SECOND,
    TASK_SPACE,
    VELOCITY,
)

# A request waits no longer than this for a loop that has nothing else to do.
_LONGEST_SLEEP = SECOND // 200
#: In `Exchange.frames`.
_TASK_FRAME = 2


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
    write_outputs(controller, exchange, topic == NO_MESSAGE)
    return patience


@inner
def _patience(controller: Controller, loop: LoopState) -> int:
    settings = controller.checker.settings
    if settings.on_measurement:
        return min(settings.period, _LONGEST_SLEEP) if is_overdue(controller) else _LONGEST_SLEEP
    if loop.use_sim_time:
        return _LONGEST_SLEEP
    return min(max(controller.schedule.due - loop.steady, 0), _LONGEST_SLEEP)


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
