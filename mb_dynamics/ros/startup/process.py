"""Runs a node as a process, which shuts down cleanly on a signal and fails with one message."""

import gc
import os
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import fields
from queue import Empty, SimpleQueue
from threading import Event
from typing import Any, Protocol

import rclpy
from rclpy.executors import Executor, SingleThreadedExecutor
from rclpy.logging import get_logger
from rclpy.signals import SignalHandlerOptions

from mb_dynamics.core.errors import MechanismError
from mb_dynamics.ros.startup.environment import udp_only
from mb_dynamics.ros.startup.parameter_text import quote_text_arguments
from mb_dynamics.ros.startup.parameters import RobotParameters

#: What a node raises to refuse its input or to give up.
REFUSALS = (MechanismError, ValueError, OSError, RuntimeError, ImportError)

_ENDING_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)

# Names and paths that the user chooses. Any other text is one of a few fixed words.
_TEXT_PARAMETERS = [field.name for field in fields(RobotParameters)]
_MIXED_LIST = (
    "a list of parameter values mixes types. ROS reads y, n, on, off, yes, no and numbers as "
    'such unless they are quoted: write names as ["x", "y", "z"], and numbers as [1.0, 2.5]'
)


class Runnable(Protocol):
    def prepare(self) -> None:
        """Load and compile. Nothing is commanded yet, so a signal may interrupt it."""

    def run(self, executor: Executor, stopping: Event) -> None:
        """Work until done, or until `stopping` is set."""

    def destroy_node(self) -> Any: ...


class _Stopping(Event):
    """An event that a signal handler can set. A plain Event could deadlock on its own lock."""

    def __init__(self) -> None:
        super().__init__()
        #: Whether a signal also interrupts the current work.
        self.interrupts = False
        self._is_set = False
        self._wakes: SimpleQueue[None] = SimpleQueue()

    def is_set(self) -> bool:
        return self._is_set

    def set(self) -> None:
        self._is_set = True
        self._wakes.put(None)

    def wait(self, timeout: float | None = None) -> bool:
        if not self._is_set:
            with suppress(Empty):
                self._wakes.put(self._wakes.get(timeout=timeout))  # for the next waiter
        return self._is_set

    def on_signal(self, *_: object) -> None:
        # The flag is always set, since the compiler swallows exceptions in its callbacks.
        self.set()
        if self.interrupts:
            raise KeyboardInterrupt


def run_node(name: str, make_node: Callable[[], Runnable]) -> int:
    """Run a node and return the exit status. The process must then end: it now ignores signals."""
    os.environ.update(udp_only())
    stopping, node = _Stopping(), None
    signal.signal(signal.SIGINT, stopping.on_signal)
    try:
        _start_ros()
        node = make_node()
        _prepare(node, stopping)
        # Otherwise a full collection, or the exit, would traverse the compiler's objects.
        gc.freeze()
        for number in _ENDING_SIGNALS:
            signal.signal(number, stopping.on_signal)
        executor = SingleThreadedExecutor()
        executor.add_node(node)
        if not stopping.is_set():
            node.run(executor, stopping)
    except REFUSALS as error:
        get_logger(name).fatal(str(error))
        return 1
    finally:
        # Ctrl-C may come twice, from the terminal and from launch. Python drops its own handlers
        # as it exits, and the second would then kill it.
        for number in _ENDING_SIGNALS:
            signal.signal(number, signal.SIG_IGN)
        if node:
            node.destroy_node()
        rclpy.try_shutdown()
    return 0


def _start_ros() -> None:
    arguments = quote_text_arguments(sys.argv, _TEXT_PARAMETERS)
    try:
        # rclpy's own handlers would shut the context down before the last command is sent.
        rclpy.init(args=arguments, signal_handler_options=SignalHandlerOptions.NO)
    except RuntimeError as error:
        if "Sequence should be of same type" in str(error):
            raise ValueError(f"{_MIXED_LIST}. {error}") from None
        raise


def _prepare(node: Runnable, stopping: _Stopping) -> None:
    try:
        try:
            stopping.interrupts = True
            if not stopping.is_set():
                node.prepare()
        finally:
            stopping.interrupts = False
    except BaseException:
        # An import, a child process or the compiler may turn an interruption into any error.
        if not stopping.is_set():
            raise
