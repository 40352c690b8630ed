"""What the supervisor asks of the loop. The loop obeys between cycles, and never waits."""

from enum import IntEnum
from typing import NamedTuple

from mb_dynamics.arrays import Floats, Integers
from mb_dynamics.control.inner import inner
from mb_dynamics.control.records import copy_into, copy_rows, fence
from mb_dynamics.control.tracking.controller import Controller, is_floating, use_slot
from mb_dynamics.control.tracking.findings import Problem
from mb_dynamics.control.tracking.transitions import anchor, anchor_if_displaced, release, stop


class Request(IntEnum):
    ACTIVATE = 1
    #: Brake, and let go once at rest.
    DEACTIVATE = 2
    #: Let go now.
    RELEASE = 3
    STOP = 4
    ANCHOR_IF_DISPLACED = 5
    FOLLOW = 6
    SET_GAINS = 7
    SET_PAYLOADS = 8


class Order:
    request: int
    #: The order stands from when `issued` is raised until `obeyed` catches up.
    issued: int
    obeyed: int
    granted: bool
    #: STOP: why.
    cause: int
    #: FOLLOW: the new motion, the one that it was planned from, and until when the two agree.
    slot: int
    generation: int
    deadline: int


class Mailbox(NamedTuple):
    order: Order
    #: Rows kp and kd.
    gains: Floats
    payload_times: Integers
    payloads: Floats


@inner
def obey(controller: Controller, mailbox: Mailbox) -> None:
    order, progress = mailbox.order, controller.progress
    if order.obeyed == order.issued:
        return
    fence()
    order.granted = True
    if order.request == Request.ACTIVATE:
        progress.active, progress.at_fault = True, False
        progress.repeat = not progress.answered
    elif order.request == Request.DEACTIVATE:
        progress.active = False
        stop(controller, Problem.DEACTIVATED, 0, 0.0)
    elif order.request == Request.RELEASE:
        release(controller)
        progress.answered = progress.answered or progress.send_command
    elif order.request == Request.STOP:
        stop(controller, order.cause, 0, 0.0)
    elif order.request == Request.ANCHOR_IF_DISPLACED:
        anchor_if_displaced(controller)
    elif order.request == Request.FOLLOW:
        order.granted = progress.now <= order.deadline and order.generation == progress.generation
        if order.granted:
            use_slot(progress, order.slot)
    elif order.request == Request.SET_GAINS:
        _set_gains(controller, mailbox.gains)
    elif order.request == Request.SET_PAYLOADS:
        model = controller.checker.model
        copy_into(model.payload_times, mailbox.payload_times)
        copy_rows(model.payloads, mailbox.payloads)
    fence()
    order.obeyed = order.issued


@inner
def _set_gains(controller: Controller, gains: Floats) -> None:
    # Gains that are switched on hold the robot where it is, not where it was last held.
    if is_floating(controller.progress, controller.motions, controller.servos):
        anchor(controller, Problem.NONE)
    for actuator, servo in enumerate(controller.servos):
        servo.kp, servo.kd = gains[0, actuator], gains[1, actuator]
