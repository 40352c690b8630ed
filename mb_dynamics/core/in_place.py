"""Vector operations for compiled code, which must not allocate as numpy's operations do."""

from typing import Any

from mb_dynamics.core.arrays import Floats
from mb_dynamics.core.jit import inner


@inner
def copy_into(target: Any, source: Any) -> None:
    """Copy as many entries as the shorter of the two has."""
    for index in range(min(len(target), len(source))):
        target[index] = source[index]


@inner
def copy_rows(target: Any, source: Any) -> None:
    for row in range(len(source)):
        copy_into(target[row], source[row])


@inner
def fill(target: Floats, value: float) -> None:
    for index in range(len(target)):
        target[index] = value


@inner
def add_scaled(target: Floats, factor: float, source: Floats) -> None:
    for index in range(len(target)):
        target[index] += factor * source[index]


@inner
def inner_product(a: Floats, b: Floats) -> float:
    total = 0.0
    for index in range(len(a)):
        total += a[index] * b[index]
    return total
