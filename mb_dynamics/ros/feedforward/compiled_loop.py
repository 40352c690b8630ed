"""The control loop as one compiled function, which never needs the interpreter lock."""

from functools import partial
from typing import NamedTuple

import numpy as np

from mb_dynamics.controller.realtime.requests import Mailbox
from mb_dynamics.controller.state import Controller
from mb_dynamics.core.arrays import Integers
from mb_dynamics.core.jit import compiled_for, inner
from mb_dynamics.ros.feedforward.exchange import (
    NO_MESSAGE,
    Exchange,
    LoopState,
    max_takes,
    output,
    record_duration,
    store_clocks,
)
from mb_dynamics.ros.feedforward.serving import serve
from mb_dynamics.ros.transport import rcl
from mb_dynamics.ros.transport.cdr import Bytes
from mb_dynamics.ros.transport.rcl import OK, STEADY_CLOCK, TIMEOUT, Library, read_clock

#: In place of a topic, it makes `serve_topic` run the whole loop.
ALL_TOPICS = -1


class Handles(NamedTuple):
    """The addresses of rcl's objects, or 0 for one that is not used."""

    subscriptions: Integers
    publishers: Integers
    #: The subscription that wakes the loop, and its wait set. Without them the loop sleeps.
    wait_set: int
    trigger: int


NO_DATA = np.zeros(0, np.uint8)
#: The `library` and `handles` for a call that does not use librcl.
WITHOUT_RCL = rcl.blank_library(), Handles(np.zeros(0, np.int64), np.zeros(0, np.int64), 0, 0)


def compile_serving(controller: Controller, mailbox: Mailbox, exchange: Exchange) -> partial[int]:
    """Return `serve_topic` in machine code, with its first three arguments bound."""
    shared = controller, mailbox, exchange
    entry = compiled_for(serve_topic, *shared, *WITHOUT_RCL, NO_MESSAGE, NO_DATA)
    return partial(entry, *shared)


def serve_topic(
    controller: Controller,
    mailbox: Mailbox,
    exchange: Exchange,
    library: Library,
    handles: Handles,
    topic: int,
    data: Bytes,
) -> int:
    """Call `serve` for one message or, for ALL_TOPICS, run the loop on librcl.

    Both transports enter here, since each entry point would compile the whole controller again.
    """
    if topic == ALL_TOPICS:
        return _run(controller, mailbox, exchange, library, handles)
    return serve(controller, mailbox, exchange, topic, data)


@inner
def _run(
    controller: Controller, mailbox: Mailbox, exchange: Exchange, library: Library, handles: Handles
) -> int:
    """Run until `exchange.loop.running` is cleared or rcl fails, and return rcl's status."""
    loop, settings, status, timeout = exchange.loop, controller.checker.settings, OK, 0
    while loop.running and status == OK:
        if handles.trigger:
            status = rcl.wait(library, handles.wait_set, handles.trigger, timeout)
        elif timeout:
            rcl.sleep_until(library, loop.steady + timeout)
        triggered, status = status == OK, OK if status == TIMEOUT else status
        loop.woke = read_clock(library, STEADY_CLOCK)
        for index, publisher in enumerate(handles.publishers):
            exchange.subscribed[index] = rcl.has_subscriber(library, publisher)

        for topic in range(NO_MESSAGE + 1):
            for _ in range(max_takes(topic, settings.on_measurement, triggered)):
                if topic != NO_MESSAGE and not _take(library, handles.subscriptions[topic]):
                    break
                while not loop.use_sim_time and not _read_clocks(library, loop):
                    pass
                timeout = serve(controller, mailbox, exchange, topic, rcl.taken(library))
                status = status or _send(exchange, library, handles)
    return status


@inner
def _read_clocks(library: Library, loop: LoopState) -> bool:
    before, system = read_clock(library, STEADY_CLOCK), read_clock(library, rcl.SYSTEM_CLOCK)
    return store_clocks(loop, before, system, read_clock(library, STEADY_CLOCK))


@inner
def _take(library: Library, subscription: int) -> bool:
    """Take a message. A failure counts as a lost message, which the controller's timeouts cover."""
    return subscription != 0 and rcl.take(library, subscription) == OK


@inner
def _send(exchange: Exchange, library: Library, handles: Handles) -> int:
    status = OK
    for index, publisher in enumerate(handles.publishers):
        if exchange.output_cursors[index].offset and exchange.subscribed[index]:
            status = status or rcl.publish(library, publisher, output(exchange, index))
    record_duration(exchange.loop, exchange.durations, read_clock(library, STEADY_CLOCK))
    return status
