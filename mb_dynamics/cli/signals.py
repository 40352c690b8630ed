"""Lets a command remove its temporary files before SIGTERM or SIGHUP ends it."""

import os
import signal
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from threading import Timer, current_thread, main_thread
from typing import Any

_RETRY_SECONDS = 0.05


@contextmanager
def unwinding_on_signals() -> Iterator[None]:
    """Raise KeyboardInterrupt in the block at either signal, and afterwards end by that signal."""
    received: list[int] = []
    report_unraisable = sys.unraisablehook

    def interrupt(number: int, _: object) -> None:
        if not received:  # A second signal must not interrupt the cleanup.
            received.append(number)
            raise KeyboardInterrupt

    def send_again(unraisable: Any) -> None:
        # Python drops an exception that is raised in a finalizer, or in a callback from LLVM.
        if received and unraisable.exc_type is KeyboardInterrupt:
            Timer(_RETRY_SECONDS, os.kill, (os.getpid(), received.pop())).start()
        else:
            report_unraisable(unraisable)

    def end() -> None:
        for number in received:
            signal.raise_signal(number)

    with ExitStack() as stack:
        stack.callback(end)
        stack.callback(setattr, sys, "unraisablehook", report_unraisable)
        sys.unraisablehook = send_again
        for number in (signal.SIGTERM, signal.SIGHUP) if current_thread() is main_thread() else ():
            if signal.getsignal(number) == signal.SIG_DFL:  # nohup ignores SIGHUP
                stack.callback(signal.signal, number, signal.signal(number, interrupt))
        yield
