"""Mutable structs that Python and compiled code share, and a memory fence between threads."""

from collections.abc import Sequence
from functools import cache
from typing import Any, TypeVar, cast, get_type_hints

import numpy as np
from numba import types
from numba.extending import intrinsic
from numpy.typing import ArrayLike

from mb_dynamics.core.jit import jit

Struct = TypeVar("Struct")

_FIELD_TYPES = {int: np.int64, float: np.float64, bool: np.bool_}


def records(layout: type[Struct], length: int, /, **values: ArrayLike) -> Sequence[Struct]:
    """Return an array of structs with the fields that `layout` annotates, 0 unless in `values`."""
    array = np.zeros(length, _dtype_of(cast(Any, layout)))
    for name, value in values.items():
        array[name] = value
    return cast(Sequence[Struct], array)


@cache
def _dtype_of(layout: type) -> Any:
    fields = [(name, _FIELD_TYPES[kind]) for name, kind in get_type_hints(layout).items()]
    return np.dtype((np.record, np.dtype(fields, align=True)))


def record(layout: type[Struct], **values: float) -> Struct:
    return records(layout, 1, **values)[0]


def duplicate(shared: Struct) -> Struct:
    """Return a deep copy of an array, a struct, or a named tuple of those."""
    if isinstance(shared, tuple):
        return cast(Struct, type(shared)(*map(duplicate, shared)))
    return cast(Struct, cast(Any, shared).copy())


@jit
def fence() -> None:
    """Make all earlier reads and writes of this thread take effect before any later one."""
    _fence()


@intrinsic  # type: ignore[untyped-decorator]
def _fence(typing_context: Any = None) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.fence("seq_cst")
        return context.get_dummy_value()

    return types.void(), generate
