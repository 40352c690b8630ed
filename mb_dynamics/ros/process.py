"""A node as a process: it starts, ends in order on a signal, and fails with one clear message."""

import gc
import os
import signal
from collections.abc import Callable
from threading import Event
from typing import Any, Protocol

import rclpy
from rclpy.executors import Executor, SingleThreadedExecutor
from rclpy.logging import get_logger
from rclpy.signals import SignalHandlerOptions

from mb_dynamics.errors import MechanismError
from mb_dynamics.ros.middleware import udp_only

#: What a node raises to refuse its input or to give up.
REFUSALS = (MechanismError, ValueError, OSError, RuntimeError, ImportError)

_ENDING_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class Runnable(Protocol):
    def prepare(self) -> None:
        """Load and compile. Nothing is commanded yet, so a signal may interrupt it."""

    def run(self, executor: Executor, stopping: Event) -> None:
        """Work until done, or until `stopping` is set."""

    def destroy_node(self) -> Any: ...


def run_node(name: str, make_node: Callable[[], Runnable]) -> int:
    """Return the exit status."""
    os.environ.update(udp_only())
    # rclpy's own handlers would shut the context down before the last command is sent.
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    stopping, node = Event(), None

    def interrupt(*_: object) -> None:
        # The compiler swallows an exception that meets one of its callbacks.
        stopping.set()
        raise KeyboardInterrupt

    try:
        signal.signal(signal.SIGINT, interrupt)
        node = make_node()
        node.prepare()
        # Else a full collection, or the exit, would walk through all that the compiler has left.
        gc.freeze()
        for number in _ENDING_SIGNALS:
            signal.signal(number, lambda *_: stopping.set())
        executor = SingleThreadedExecutor()
        executor.add_node(node)
        if not stopping.is_set():
            node.run(executor, stopping)
    except KeyboardInterrupt:
        pass
    except REFUSALS as error:
        get_logger(name).fatal(str(error))
        return 1
    finally:
        if node:
            node.destroy_node()
        rclpy.shutdown()
    return 0
