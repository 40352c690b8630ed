"""Which of the controller's outputs are due, and their messages."""

from mb_dynamics.controller.modes import COMMANDS, ENABLES, Mode, has_trait
from mb_dynamics.controller.realtime.preview import RENEWAL, write_preview
from mb_dynamics.controller.state import (
    OUTPUT_EFFORT,
    Controller,
)
from mb_dynamics.core.jit import inner
from mb_dynamics.ros.feedforward.exchange import (
    EFFORT_COMMAND,
    EFFORT_REPORT,
    HEARTBEAT,
    POSITION_COMMAND,
    PREVIEW,
    VELOCITY_COMMAND,
    Exchange,
    Sent,
    output,
)
from mb_dynamics.ros.transport.messages import (
    write_array,
    write_flag,
    write_joint_state,
    write_trajectory,
)
from mb_dynamics.trajectory.spline import (
    ACTUATOR_SPACE,
    POSITION,
    SECOND,
    VELOCITY,
)

# The time between heartbeats, and the least between previews of a motion that keeps changing.
_BEAT = SECOND // 250


@inner
def write_outputs(controller: Controller, exchange: Exchange, is_idle: bool) -> None:
    loop, sent, state = exchange.loop, exchange.sent, controller.state
    fresh, command = controller.output.fresh, controller.output.command
    for cursor in exchange.output_cursors:
        cursor.offset = 0
    enabled, efforts, motion = has_trait(state.mode, ENABLES), fresh.efforts, fresh.motion
    beats = enabled != sent.enabled or abs(state.now - sent.beat) >= _BEAT
    if loop.lockstep:
        # The simulator waits for exactly one answer, also once the controller has let go.
        efforts = motion = loop.owes_answer and fresh.ever
        beats, loop.owes_answer = beats and efforts, loop.owes_answer and not efforts
    elif is_idle:
        beats = beats or loop.woke - sent.steady_beat >= _BEAT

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
        write_joint_state(
            output(exchange, EFFORT_REPORT), state.now, names, controller.output.reference
        )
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
