"""Calls from compiled code into librcl, the C library under rclpy, and into libc.

Their signatures are the same from Humble to Kilted. Addresses are passed as integers, since
numba cannot cache a function that refers to a ctypes pointer.
"""

import ctypes
import re
import time
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from mb_dynamics.core.arrays import Integers
from mb_dynamics.core.jit import bytes_at, inlined, inner, jit
from mb_dynamics.core.records import record
from mb_dynamics.ros.transport.cdr import Bytes, Stream
from mb_dynamics.trajectory.spline import SECOND

OK, TIMEOUT, NOTHING_TO_TAKE = 0, 2, 401
STEADY_CLOCK, SYSTEM_CLOCK = time.CLOCK_MONOTONIC, time.CLOCK_REALTIME

_ABSOLUTE_TIME = 1
# The words of an rcl_serialized_message_t. Its allocator takes the last five.
_BUFFER, _LENGTH, _CAPACITY, _MESSAGE_WORDS = 0, 1, 2, 8
_FIRST_CAPACITY = 1 << 16


class Functions:
    """The address of each C function, by its name."""

    rcl_wait_set_clear: int
    rcl_wait_set_add_subscription: int
    rcl_wait: int
    rcl_take_serialized_message: int
    rcl_publish_serialized_message: int
    rcl_publisher_get_subscription_count: int
    clock_gettime: int
    clock_nanosleep: int


class Library(NamedTuple):
    functions: Functions
    #: A serialized message whose buffer belongs to rcutils, since a take may reallocate it.
    received: Integers
    #: A serialized message that points into a buffer of ours.
    sent: Integers
    scratch: Integers


class _Allocator(ctypes.Structure):
    _fields_ = (("words", ctypes.c_void_p * 5),)


def blank_library() -> Library:
    received, sent, scratch = np.zeros((3, _MESSAGE_WORDS), dtype=np.int64)
    return Library(record(Functions), received, sent, scratch)


def open_library() -> Library:
    """Look up the functions. Raise OSError or AttributeError without a suitable librcl."""
    if ctypes.sizeof(ctypes.c_void_p) != 8:
        raise OSError("the compiled loop needs a 64-bit system")
    rcl = _loaded_librcl()
    functions, received, sent, _ = library = blank_library()
    for name in Functions.__annotations__:
        # A library's handle finds the symbols of its dependencies too.
        setattr(functions, name, ctypes.cast(getattr(rcl, name), ctypes.c_void_p).value or 0)
    rcl.rcutils_get_default_allocator.restype = _Allocator
    allocator = rcl.rcutils_get_default_allocator()
    message, capacity = ctypes.c_void_p(received.ctypes.data), ctypes.c_size_t(_FIRST_CAPACITY)
    status = rcl.rcutils_uint8_array_init(message, capacity, ctypes.byref(allocator))
    expected = [0, _FIRST_CAPACITY, *(word or 0 for word in allocator.words)]
    if status != OK or list(received[_LENGTH:]) != expected:
        raise OSError("a serialized message is not laid out as expected")
    sent[:] = received
    return library


def close_library(library: Library) -> None:
    _loaded_librcl().rcutils_uint8_array_fini(ctypes.c_void_p(library.received.ctypes.data))


def _loaded_librcl() -> ctypes.CDLL:
    """Open the same file that rclpy uses. A wheel may have added a hash to its name."""
    found = re.search(r"/.*/librcl(-\w+)?\.so[.\d]*$", Path("/proc/self/maps").read_text(), re.M)
    if not found:
        raise OSError("librcl is not loaded")
    return ctypes.CDLL(found[0])


@jit
def wait(library: Library, wait_set: int, subscription: int, timeout: int) -> int:
    """Wait until a subscription has a message, for at most `timeout` nanoseconds."""
    functions = library.functions
    status = _call(functions.rcl_wait_set_clear, (wait_set,))
    status = status or _call(functions.rcl_wait_set_add_subscription, (wait_set, subscription, 0))
    status = status or _call(functions.rcl_wait, (wait_set, timeout))
    return int(status)


@jit
def take(library: Library, subscription: int) -> int:
    # The message info is left out, since its size differs between distributions.
    arguments = (subscription, np.int64(library.received.ctypes.data), 0, 0)
    return int(_call(library.functions.rcl_take_serialized_message, arguments))


@inlined
def taken(library: Library) -> Bytes:
    """Return the last message that was taken. It is valid until the next take."""
    message = library.received
    data: Bytes = bytes_at(message[_BUFFER], message[_LENGTH])
    return data


@inner
def publish(library: Library, publisher: int, stream: Stream) -> int:
    message = library.sent
    message[_BUFFER] = stream.data.ctypes.data
    message[_LENGTH] = message[_CAPACITY] = stream.cursor.offset
    arguments = (publisher, np.int64(message.ctypes.data), 0)
    return int(_call(library.functions.rcl_publish_serialized_message, arguments))


@inner
def has_subscriber(library: Library, publisher: int) -> bool:
    count = library.scratch
    arguments = (publisher, np.int64(count.ctypes.data))
    status = _call(library.functions.rcl_publisher_get_subscription_count, arguments)
    return bool(status != OK or count[0] > 0)


@inner
def read_clock(library: Library, clock: int) -> int:
    timespec = library.scratch
    _call(library.functions.clock_gettime, (clock, np.int64(timespec.ctypes.data)))
    return int(timespec[0] * SECOND + timespec[1])


@inner
def sleep_until(library: Library, steady_time: int) -> None:
    timespec = library.scratch
    timespec[0], timespec[1] = divmod(steady_time, SECOND)
    arguments = (STEADY_CLOCK, _ABSOLUTE_TIME, np.int64(timespec.ctypes.data), 0)
    _call(library.functions.clock_nanosleep, arguments)


@intrinsic  # type: ignore[untyped-decorator]
def _call(typing_context: Any, address: Any, arguments: Any) -> Any:
    """Call a C function whose arguments are integers or pointers, and which returns an int."""
    words = types.UniTuple(types.int64, len(arguments))

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = ir.FunctionType(ir.IntType(32), [ir.IntType(64)] * words.count)
        function = builder.inttoptr(values[0], kind.as_pointer())
        unpacked = [builder.extract_value(values[1], i) for i in range(words.count)]
        return builder.call(function, unpacked)

    return types.int32(types.int64, words), generate
