"""Keeps the control thread on time: Linux's real-time options, and an executor that sleeps."""

import ctypes
import os
import platform
import select
import signal
import socket
import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Event, Thread

from mb_dynamics.ros.feedforward.parameters import FeedforwardParameters

_LOCK_ALL_PAGES = 3
# The C library has no wrapper for sched_setattr on the systems that ROS runs on.
_SCHED_SETATTR = {"x86_64": 314, "aarch64": 274}.get(platform.machine())
_RESET_ON_FORK = 1
_SHORTEST_SLICE, _LONGEST_SLICE = 100_000, 100_000_000


def shorten_time_slice(thread_id: int) -> None:
    """Let the loop and the middleware's threads preempt the calling thread as soon as they wake.

    From Linux 6.12, a thread with a shorter time slice runs first, though it gets no more time.
    This needs no privilege, and older kernels ignore it.
    """
    for thread, nanoseconds in ((thread_id, _SHORTEST_SLICE), (0, _LONGEST_SLICE)):
        if _SCHED_SETATTR and os.sched_getscheduler(thread) == os.SCHED_OTHER:
            nice = os.getpriority(os.PRIO_PROCESS, thread)
            # struct sched_attr: size, policy, flags, nice, priority, runtime, deadline, period.
            request = struct.pack(
                "IIQiIQQQ", 48, os.SCHED_OTHER, _RESET_ON_FORK, nice, 0, nanoseconds, 0, 0
            )
            ctypes.CDLL(None).syscall(_SCHED_SETATTR, thread, request, 0)


def request_realtime(thread_id: int, parameters: FeedforwardParameters) -> Iterator[str]:
    """Apply the user's real-time options, and yield a warning for each that is denied."""
    if parameters.cpu_affinity:
        try:
            os.sched_setaffinity(thread_id, parameters.cpu_affinity)
        except OSError as error:
            yield (
                f"cpu_affinity {list(parameters.cpu_affinity)} is not in effect: {error.strerror}; "
                f"this process may use {sorted(os.sched_getaffinity(0))}"
            )
    if parameters.realtime_priority:
        try:
            priority = os.sched_param(parameters.realtime_priority)
            os.sched_setscheduler(thread_id, os.SCHED_FIFO, priority)
        except OSError as error:
            yield (
                f"realtime_priority is not in effect: {error.strerror}; "
                "raise this user's rtprio in /etc/security/limits.conf"
            )
    if parameters.lock_memory and ctypes.CDLL(None, use_errno=True).mlockall(_LOCK_ALL_PAGES):
        yield (
            f"lock_memory is not in effect: {os.strerror(ctypes.get_errno())}; "
            "set this user's memlock to unlimited in /etc/security/limits.conf"
        )


@contextmanager
def executor_waker(
    period: Callable[[], float], has_work: Callable[[], bool], wake: Callable[[], None]
) -> Iterator[None]:
    """Call `wake` if `has_work`, and on a signal, whose handler needs the main thread awake.

    One pass of rclpy's executor costs as much as twenty control cycles. On a timer it would occupy
    a core for long enough to raise the loop's latency. Polling from a thread does not.
    """
    done = Event()

    def watch() -> None:
        while not done.is_set():
            if signalled := select.select([signals], [], [], period())[0]:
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
