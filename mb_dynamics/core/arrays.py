"""Array types, and the check that every public function makes of its arrays."""

from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats: TypeAlias = NDArray[np.float64]
Integers: TypeAlias = NDArray[np.int64]


def shaped(name: str, values: ArrayLike, shape: tuple[int, ...]) -> Floats:
    """Return `values` as contiguous floats, or raise ValueError if they are misshapen."""
    try:
        array = np.asarray(values)
        if array.dtype.kind == "c":
            raise TypeError("it is complex")
        array = np.asarray(array, np.float64, "C")
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be real numbers of shape {shape}: {error}") from None
    if array.shape != shape:
        raise ValueError(f"{name} must have shape {shape}, not {array.shape}")
    return array


def checked(name: str, values: ArrayLike, shape: tuple[int, ...]) -> Floats:
    """Like `shaped`, and also raise ValueError unless every value is finite."""
    array = shaped(name, values, shape)
    if not np.isfinite(array).all():
        index = tuple(int(i) for i in np.argwhere(~np.isfinite(array))[0])
        raise ValueError(f"{name}{list(index) or ''} is {array[index]}, which is not finite")
    return array


def as_plain(array: Floats) -> Floats:
    """Copy a read-only or a strided array. To numba it is another type, which needs compiling."""
    return (
        array if array.flags.carray and array.dtype == float else np.array(array, float, order="C")
    )


def row_blocks(count: int, length: int = 10_000) -> list[slice]:
    """Cut this many rows into blocks, so that work on a long table needs little memory."""
    return [slice(first, min(first + length, count)) for first in range(0, count, length)]


def frozen(values: ArrayLike) -> Floats:
    """Return a read-only copy, for arrays that are shared or part of an immutable object."""
    array = np.array(values, dtype=np.float64)
    array.flags.writeable = False
    return array
