"""Wakes a node's executor only when there is something to do.

One pass of rclpy's executor costs as much as twenty control cycles. On a timer it would keep a core
busy for long enough to show in the loop's answer times; a glance from this thread does not.
"""

import select
import signal
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Event, Thread


@contextmanager
def lookout(
    period: float, has_news: Callable[[], bool], wake: Callable[[], None]
) -> Iterator[None]:
    """Calls `wake` on news, and on a signal, whose handler waits for the main thread to wake."""
    done = Event()

    def watch() -> None:
        while not done.is_set():
            if signalled := select.select([signals], [], [], period)[0]:
                signals.recv(64)
            try:
                if signalled or has_news():
                    wake()
            except Exception:  # the main thread will meet the cause, unless it was a passing one
                wake()

    signals, sender = socket.socketpair()
    with signals, sender:
        sender.setblocking(False)
        before = signal.set_wakeup_fd(sender.fileno())
        thread = Thread(target=watch, name="lookout", daemon=True)
        thread.start()
        try:
            yield
        finally:
            signal.set_wakeup_fd(before)
            done.set()
            sender.send(b"\0")
            thread.join()
