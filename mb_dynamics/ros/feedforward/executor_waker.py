"""Wakes a node's executor only when there is something to do.

One pass of rclpy's executor costs as much as twenty control cycles. On a timer it would occupy a
core for long enough to raise the loop's latency. Polling from this thread does not.
"""

import select
import signal
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Event, Thread


@contextmanager
def executor_waker(
    period: float, has_work: Callable[[], bool], wake: Callable[[], None]
) -> Iterator[None]:
    """Call `wake` if `has_work`, and on a signal, whose handler needs the main thread awake."""
    done = Event()

    def watch() -> None:
        while not done.is_set():
            if signalled := select.select([signals], [], [], period)[0]:
                signals.recv(64)
            try:
                if signalled or has_work():
                    wake()
            except Exception:  # The main thread will raise it again, unless it was transient.
                wake()

    signals, sender = socket.socketpair()
    with signals, sender:
        sender.setblocking(False)
        before = signal.set_wakeup_fd(sender.fileno())
        thread = Thread(target=watch, name="waker", daemon=True)
        thread.start()
        try:
            yield
        finally:
            signal.set_wakeup_fd(before)
            done.set()
            sender.send(b"\0")
            thread.join()
