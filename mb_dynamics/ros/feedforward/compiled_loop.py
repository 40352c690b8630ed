"""The control loop as one compiled function, which never needs the interpreter lock."""

from typing import NamedTuple

from mb_dynamics.controller.realtime.requests import Mailbox
from mb_dynamics.controller.state import Controller
from mb_dynamics.core.arrays import Integers
from mb_dynamics.core.jit import inner, jit
from mb_dynamics.ros.feedforward.exchange import (
    NO_MESSAGE,
    Exchange,
    LoopState,
    most_takes,
    output,
    record_duration,
    tell_clocks,
)
from mb_dynamics.ros.feedforward.serving import serve
from mb_dynamics.ros.transport.rcl import (
    OK,
    STEADY_CLOCK,
    SYSTEM_CLOCK,
    TIMEOUT,
    Library,
    is_heard,
    publish,
    read_clock,
    sleep_until,
    take,
    taken,
    wait,
)


class Handles(NamedTuple):
    """Addresses of rcl's objects; 0 for one that is not used."""

    subscriptions: Integers
    publishers: Integers
    #: The subscription that wakes the loop, and its wait set. Without them it sleeps.
    trigger: int
    wait_set: int


@jit
def run_compiled(
    controller: Controller, mailbox: Mailbox, exchange: Exchange, library: Library, handles: Handles
) -> int:
    """Run until `exchange.loop.running` is cleared or rcl fails, and return rcl's status."""
    loop, settings, status, patience = exchange.loop, controller.checker.settings, OK, 0
    while loop.running and status == OK:
        if handles.trigger:
            status = wait(library, handles.wait_set, handles.trigger, patience)
        elif patience:
            sleep_until(library, loop.steady + patience)
        triggered, status = status == OK, OK if status == TIMEOUT else status
        loop.woke = read_clock(library, STEADY_CLOCK)
        for index, publisher in enumerate(handles.publishers):
            exchange.heard[index] = is_heard(library, publisher)

        for topic in range(NO_MESSAGE + 1):
            for _ in range(most_takes(topic, settings.on_measurement, triggered)):
                if topic != NO_MESSAGE and not _take(library, handles.subscriptions[topic]):
                    break
                while not loop.use_sim_time and not _read_clocks(library, loop):
                    pass
                patience = serve(controller, mailbox, exchange, topic, taken(library))
                status = status or _send(exchange, library, handles)
    return status


@inner
def _read_clocks(library: Library, loop: LoopState) -> bool:
    before, system = read_clock(library, STEADY_CLOCK), read_clock(library, SYSTEM_CLOCK)
    return tell_clocks(loop, before, system, read_clock(library, STEADY_CLOCK))


@inner
def _take(library: Library, subscription: int) -> bool:
    """A take that fails is a message lost, which the controller's timeouts deal with."""
    return subscription != 0 and take(library, subscription) == OK


@inner
def _send(exchange: Exchange, library: Library, handles: Handles) -> int:
    status = OK
    for index, publisher in enumerate(handles.publishers):
        if exchange.output_cursors[index].offset and exchange.heard[index]:
            status = status or publish(library, publisher, output(exchange, index))
    record_duration(exchange.loop, exchange.durations, read_clock(library, STEADY_CLOCK))
    return status
