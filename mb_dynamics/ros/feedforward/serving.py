"""Pass one message to the controller, run the cycle that is due, and serialize the outputs."""

from mb_dynamics.controller.modes import COMMANDS, ENABLES, Mode, has_trait
from mb_dynamics.controller.problems import Problem, diagnose
from mb_dynamics.controller.realtime.base import take_imu
from mb_dynamics.controller.realtime.cycle import poll
from mb_dynamics.controller.realtime.frames import lost_frame, take_frame
from mb_dynamics.controller.realtime.measurement import take_state
from mb_dynamics.controller.realtime.preview import PREVIEW_PERIOD, write_preview
from mb_dynamics.controller.realtime.progress import write_progress
from mb_dynamics.controller.realtime.requests import Mailbox
from mb_dynamics.controller.realtime.scheduling import is_overdue, set_clocks
from mb_dynamics.controller.realtime.streaming import take_reference
from mb_dynamics.controller.realtime.wrench import take_wrench
from mb_dynamics.controller.state import (
    BAD_FRAME,
    BAD_IMU,
    BAD_REFERENCE,
    BAD_STATE,
    BAD_WRENCH,
    OUTPUT_EFFORT,
    Controller,
)
from mb_dynamics.core.jit import inner
from mb_dynamics.core.records import fence
from mb_dynamics.ros.feedforward.exchange import (
    BASE_IMU,
    CLOCK,
    DRIVES_ENABLED,
    EFFORT_COMMAND,
    EFFORT_REPORT,
    EXTERNAL_WRENCH,
    FRAMES,
    HEARTBEAT,
    JOINT_STATES,
    NO_MESSAGE,
    POSITION_COMMAND,
    PREVIEW,
    PROGRESS,
    REFERENCE,
    VELOCITY_COMMAND,
    WRENCH,
    Exchange,
    LastSent,
    LoopState,
    output,
)
from mb_dynamics.ros.transport import messages
from mb_dynamics.ros.transport.cdr import Bytes, Stream, read_count, read_name, store_name
from mb_dynamics.trajectory.spline import (
    ACTUATOR_SPACE,
    NEVER,
    POSITION,
    SECOND,
    TASK_SPACE,
    UNKNOWN,
    VELOCITY,
)

# This bounds how long a request waits for an idle loop.
_LONGEST_SLEEP = SECOND // 200
#: The period of the heartbeat, and the shortest period of the previews of a changing motion.
_HEARTBEAT_PERIOD = SECOND // 250
#: The indices in `Exchange.frames`.
_ROOT_FRAME, _TASK_FRAME = 1, 2


@inner
def serve(
    controller: Controller, mailbox: Mailbox, exchange: Exchange, topic: int, data: Bytes
) -> int:
    """Handle one message, or NO_MESSAGE once all are taken, and fill the exchange's outputs.

    Return the nanoseconds for which the loop may then wait for its trigger, or sleep.
    """
    state, loop, subscribed = controller.state, exchange.loop, exchange.subscribed
    state.sequence += 1  # While this is odd, other threads do not trust what they read.
    fence()
    stream = Stream(data, exchange.cursor)
    if topic == CLOCK:
        stamp = messages.read_stamp(stream)
        loop.clock = loop.steady = loop.clock if stream.cursor.broken else stamp
    # In lockstep a measurement cannot go stale, however long the simulator takes.
    if not loop.lockstep:
        set_clocks(controller, loop.clock, loop.steady)
    if loop.detects_drives:
        controller.drives.close_the_loop = (
            subscribed[POSITION_COMMAND] or subscribed[VELOCITY_COMMAND] or subscribed[PREVIEW]
        )

    if topic == DRIVES_ENABLED:
        has_power = messages.read_flag(stream)
        if not stream.cursor.broken:
            controller.drives.have_power = has_power
    elif topic == WRENCH:
        _receive_wrench(controller, exchange, stream)
    elif topic == BASE_IMU:
        _receive_imu(controller, exchange, stream)
    elif topic == FRAMES:
        _receive_frame(controller, exchange, stream)
    elif topic == REFERENCE:
        _receive_reference(controller, exchange, stream)
    elif topic == JOINT_STATES:
        _receive_state(controller, exchange, stream)
    loop.cycled = poll(controller, mailbox, topic == NO_MESSAGE)
    loop.owes_answer = loop.owes_answer or (loop.cycled and topic == JOINT_STATES)
    timeout = _timeout(controller, loop)
    fence()
    state.sequence += 1
    _write_outputs(controller, exchange, topic == NO_MESSAGE)
    return timeout


@inner
def _timeout(controller: Controller, loop: LoopState) -> int:
    settings = controller.checker.settings
    if settings.on_measurement:
        return min(settings.period, _LONGEST_SLEEP) if is_overdue(controller) else _LONGEST_SLEEP
    if loop.use_sim_time:
        return _LONGEST_SLEEP
    return min(max(controller.schedule.due - loop.steady, 0), _LONGEST_SLEEP)


@inner
def _receive_state(controller: Controller, exchange: Exchange, stream: Stream) -> None:
    columns, point = exchange.columns, exchange.point
    stamp, given = messages.read_joint_state(stream, exchange.names[ACTUATOR_SPACE], columns, point)
    if given > 0:
        take_state(controller, stamp, point, columns, given)
    elif given < 0:
        _refuse(controller, BAD_STATE, Problem.MALFORMED)


@inner
def _receive_reference(controller: Controller, exchange: Exchange, stream: Stream) -> None:
    problem = Problem.WRONG_NAMES
    for space in (ACTUATOR_SPACE, TASK_SPACE):
        names = exchange.names[space]
        stamp = messages.read_stamp(stream)
        frame = read_name(stream, exchange.frames)
        count, found = messages.match_names(stream, names, exchange.columns)
        if count == found == len(names.lengths):
            points = read_count(stream)
            after, given = messages.read_point(stream, exchange.columns, count, exchange.point)
            problem = Problem.NOT_ONE_POINT if 0 <= frame < _TASK_FRAME else Problem.WRONG_FRAME
            if points == 1 and given > VELOCITY and problem != Problem.WRONG_FRAME:
                time = min((stamp or controller.state.now) + after, NEVER)
                take_reference(controller, space, time, exchange.point, given)
                return
    _refuse(controller, BAD_REFERENCE, problem)


@inner
def _receive_wrench(controller: Controller, exchange: Exchange, stream: Stream) -> None:
    stamp, frame = messages.read_wrench(stream, exchange.frames, exchange.wrench)
    if len(exchange.frames.lengths) <= _TASK_FRAME:
        _refuse(controller, BAD_WRENCH, Problem.NO_TASK)
    elif stream.cursor.broken:
        _refuse(controller, BAD_WRENCH, Problem.MALFORMED)
    elif frame < 0:
        _refuse(controller, BAD_WRENCH, Problem.WRONG_WRENCH_FRAME)
    else:
        take_wrench(controller, stamp, exchange.wrench, frame == _TASK_FRAME)


@inner
def _receive_imu(controller: Controller, exchange: Exchange, stream: Stream) -> None:
    stamp, frame = messages.read_stamp(stream), read_name(stream, exchange.imu_frames)
    has_acceleration = messages.read_imu(stream, exchange.imu)
    # Even a useless message says that the base moves, so that the fixed one's model is wrong.
    controller.base.state.is_required = True
    if stream.cursor.broken:
        _refuse(controller, BAD_IMU, Problem.MALFORMED)
    elif frame < 0:
        _refuse(controller, BAD_IMU, Problem.IMU_FRAME)
    elif not has_acceleration:
        _refuse(controller, BAD_IMU, Problem.IMU_WITHOUT_ACCELERATION)
    else:
        take_imu(controller, frame, stamp, exchange.imu)


@inner
def _receive_frame(controller: Controller, exchange: Exchange, stream: Stream) -> None:
    if controller.state.now == UNKNOWN:
        return
    stamp, parent = messages.read_stamp(stream), read_name(stream, exchange.frames)
    at_name, row = stream.cursor.offset, read_name(stream, exchange.moving_frames)
    messages.read_odometry(stream, exchange.odometry)
    if stream.cursor.broken or not 0 <= parent < _TASK_FRAME:
        _refuse(
            controller,
            BAD_FRAME,
            Problem.MALFORMED if stream.cursor.broken else Problem.WRONG_FRAME,
        )
        return
    if row < 0:
        row, stream.cursor.offset = lost_frame(controller), at_name
        if row < 0 or not store_name(stream, exchange.moving_frames, row):
            _refuse(controller, BAD_FRAME, Problem.FRAME_NAME)
            return
    take_frame(controller, row, stamp, exchange.odometry)


@inner
def _refuse(controller: Controller, kind: int, problem: int) -> None:
    diagnose(controller.diagnostics[kind], problem, controller.state.now, 0, 0.0, 0.0)


@inner
def _write_outputs(controller: Controller, exchange: Exchange, is_idle: bool) -> None:
    """Serialize the outputs that are due."""
    loop, sent, state = exchange.loop, exchange.sent, controller.state
    flags, command = controller.output.flags, controller.output.command
    for cursor in exchange.output_cursors:
        cursor.offset = 0
    enabled, efforts, motion = has_trait(state.mode, ENABLES), flags.efforts, flags.motion
    is_due = enabled != sent.enabled or abs(state.now - sent.heartbeat_time) >= _HEARTBEAT_PERIOD
    if loop.lockstep:
        # The simulator waits for exactly one answer, even after the robot is released.
        efforts = motion = loop.owes_answer and flags.has_commanded
        is_due, loop.owes_answer = is_due and efforts, loop.owes_answer and not efforts
    elif is_idle:
        is_due = is_due or loop.woke - sent.heartbeat_steady_time >= _HEARTBEAT_PERIOD

    if is_due:
        sent.enabled = enabled
        sent.heartbeat_time, sent.heartbeat_steady_time = state.now, loop.woke
        messages.write_flag(output(exchange, HEARTBEAT), enabled)
    if motion:
        messages.write_array(output(exchange, POSITION_COMMAND), command[POSITION])
        messages.write_array(output(exchange, VELOCITY_COMMAND), command[VELOCITY])
    if efforts:
        messages.write_array(output(exchange, EFFORT_COMMAND), command[OUTPUT_EFFORT])
    names = exchange.names[ACTUATOR_SPACE]
    if flags.reference:
        report = output(exchange, EFFORT_REPORT)
        messages.write_joint_state(report, state.now, names, controller.output.reference)
    if flags.wrench and exchange.subscribed[EXTERNAL_WRENCH]:
        stream, wrench = output(exchange, EXTERNAL_WRENCH), controller.momentum.wrench
        messages.write_wrench(stream, state.now, exchange.frames, _ROOT_FRAME, wrench)
    if flags.reference and exchange.subscribed[PROGRESS]:
        write_progress(controller, exchange.progress)
        messages.write_array(output(exchange, PROGRESS), exchange.progress)
    if exchange.subscribed[PREVIEW] and _is_preview_due(controller, sent, loop.cycled):
        times, rows = exchange.preview.times, exchange.preview.rows
        count = write_preview(controller, exchange.preview)
        if count:
            preview = output(exchange, PREVIEW)
            messages.write_trajectory(preview, times[0], names, times[:count], rows[:count])


@inner
def _is_preview_due(controller: Controller, sent: LastSent, cycled: bool) -> bool:
    """Return whether to send a preview now, and if so note it in `sent`."""
    state, flags = controller.state, controller.output.flags
    if not (flags.motion or (cycled and flags.has_commanded and state.mode == Mode.FAULT_RELEASED)):
        return False
    generation = controller.reference.active.generation
    may_send = abs(state.now - sent.changed_preview_time) >= _HEARTBEAT_PERIOD
    if generation != sent.generation and (may_send or not has_trait(state.mode, COMMANDS)):
        sent.changed_preview_time = state.now
    elif abs(state.now - sent.preview_time) < PREVIEW_PERIOD:
        return False
    sent.generation, sent.preview_time = generation, state.now
    return True
