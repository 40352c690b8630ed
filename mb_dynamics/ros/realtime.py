"""Ask Linux to keep the loop on time. Each request that is denied gives a warning."""

import ctypes
import os
from collections.abc import Iterator

from mb_dynamics.ros.feedforward_parameters import FeedforwardParameters

_LOCK_PRESENT_AND_FUTURE = 3


def request_realtime(thread_id: int, parameters: FeedforwardParameters) -> Iterator[str]:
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
    if parameters.lock_memory and ctypes.CDLL(None, use_errno=True).mlockall(
        _LOCK_PRESENT_AND_FUTURE
    ):
        yield (
            f"lock_memory is not in effect: {os.strerror(ctypes.get_errno())}; "
            "set this user's memlock to unlimited in /etc/security/limits.conf"
        )
