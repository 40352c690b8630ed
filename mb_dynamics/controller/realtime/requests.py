"""The supervisor's requests, which the loop handles between cycles without ever waiting."""

from collections.abc import Sequence
from enum import IntEnum, auto
from typing import NamedTuple

from mb_dynamics.controller.modes import Event, Mode
from mb_dynamics.controller.problems import Problem
from mb_dynamics.controller.realtime.goals import MAX_GOALS, open_goal
from mb_dynamics.controller.realtime.law import is_floating
from mb_dynamics.controller.realtime.position_command import would_jump
from mb_dynamics.controller.realtime.reference import (
    at_rest_from,
    brake,
    follows_frame,
    is_streamed,
    use_slot,
)
from mb_dynamics.controller.realtime.scheduling import repeat_cycle
from mb_dynamics.controller.realtime.transitions import fire, reset_reference, stop_stream
from mb_dynamics.controller.settings import Tuning
from mb_dynamics.controller.state import Controller
from mb_dynamics.core.arrays import Floats, Integers
from mb_dynamics.core.in_place import copy_into, copy_rows
from mb_dynamics.core.jit import inner
from mb_dynamics.core.records import fence

NO_GOAL = -1


class RequestKind(IntEnum):
    EVENT = 0
    FOLLOW = auto()
    #: Like FOLLOW, for the same goals at other times.
    RETIME = auto()
    SET_PAUSED = auto()
    SET_RESERVED = auto()
    SET_TUNINGS = auto()
    SET_PAYLOADS = auto()


class Request:
    kind: int
    #: The request is pending from when `issued` is incremented until `handled` equals it.
    issued: int
    handled: int
    #: For EVENT: the event, and the problem that causes it.
    event: int
    cause: int
    #: For FOLLOW: the new motion's slot, the generation it was planned from, and its start and end.
    slot: int
    generation: int
    start: int
    end: int
    #: For SET_PAUSED and SET_RESERVED.
    flag: bool
    #: The reply, and the goal of the trajectory or of a requested stop that is in progress.
    granted: bool
    goal: int


class Mailbox(NamedTuple):
    request: Request
    tunings: Sequence[Tuning]
    payload_times: Integers
    payloads: Floats
    #: For RETIME: the end and the deadline of each goal.
    goal_times: Integers


@inner
def handle(controller: Controller, mailbox: Mailbox) -> None:
    request = mailbox.request
    if request.handled == request.issued:
        return
    fence()
    request.granted, request.goal = True, NO_GOAL
    if request.kind == RequestKind.EVENT:
        _handle_event(controller, request)
    elif request.kind in (RequestKind.FOLLOW, RequestKind.RETIME):
        _follow(controller, mailbox)
    elif request.kind == RequestKind.SET_PAUSED:
        _set_paused(controller, request.flag)
    elif request.kind == RequestKind.SET_RESERVED:
        controller.state.is_reserved = request.flag
    elif request.kind == RequestKind.SET_TUNINGS:
        # Gains that are switched on must hold the robot where it is now.
        if is_floating(controller):
            reset_reference(controller)
        copy_into(controller.tunings, mailbox.tunings)
    else:
        model = controller.checker.model
        copy_into(model.payload_times, mailbox.payload_times)
        copy_rows(model.payloads, mailbox.payloads)
    fence()
    request.handled = request.issued


@inner
def _handle_event(controller: Controller, request: Request) -> None:
    state = controller.state
    if request.event == Event.RESET and would_jump(controller):
        request.granted = False
        return
    request.granted = fire(controller, request.event, request.cause)
    if request.cause == Problem.STOP_REQUESTED:
        stop_stream(controller)
        rest = at_rest_from(controller.reference)
        if request.granted and state.now < rest:
            request.goal = open_goal(controller, state.now, rest, True)
    if request.granted and state.mode == Mode.WAITING and request.event != Event.STOP:
        repeat_cycle(controller)


@inner
def _follow(controller: Controller, mailbox: Mailbox) -> None:
    request, track, counts = mailbox.request, controller.reference.active, controller.goals.counts
    request.granted = (
        controller.state.now <= request.start
        and request.generation == track.generation
        and fire(controller, Event.TRAJECTORY, Problem.NONE)
    )
    if not request.granted:
        return
    if is_streamed(controller.reference):
        stop_stream(controller)
    if request.kind == RequestKind.FOLLOW:
        request.goal = open_goal(controller, request.start, request.end, False)
    else:
        for number in range(counts.settled, counts.opened):
            goal, times = controller.goals.goals[number % MAX_GOALS], mailbox.goal_times
            goal.end, goal.deadline = times[number % MAX_GOALS, 0], times[number % MAX_GOALS, 1]
    use_slot(track, request.slot)


@inner
def _set_paused(controller: Controller, is_paused: bool) -> None:
    """A pause stops along the path and keeps the goals. Resuming is the supervisor's job."""
    reference, now = controller.reference, controller.state.now
    controller.state.is_paused = is_paused
    if is_paused and (is_streamed(reference) or follows_frame(reference, now)):
        fire(controller, Event.STOP, Problem.PAUSED)
        stop_stream(controller)
    elif is_paused:
        brake(reference, controller.checker, now)
