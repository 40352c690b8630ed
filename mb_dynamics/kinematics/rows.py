"""Questions that are asked of one pose or of one in each row, and answered in kind."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import ArrayLike

from mb_dynamics.core.arrays import Floats, checked
from mb_dynamics.core.errors import located
from mb_dynamics.solver.system import System

#: An array with rows, or None, or a named tuple or a dictionary of those.
Answer = TypeVar("Answer")

_NUMBERS_AT_A_TIME = 1_000_000


class RowError(Exception):
    """An error, and the row that it is about."""

    def __init__(self, cause: Exception, row: int) -> None:
        self.cause, self.row = cause, row


def as_rows(width: int, **arrays: ArrayLike | None) -> list[Floats]:
    """Each as (rows, width). All must be shaped as the first is, or be None for zeros."""
    name, first = next(iter(arrays.items()))
    if first is None:
        raise ValueError(f"{name} must have shape ({width},), or one such row for each pose")
    shape = np.shape(first if isinstance(first, np.ndarray) else np.asarray(first, dtype=object))
    shape = (shape[0], width) if len(shape) > 1 else (width,)
    return [
        np.array(np.zeros(shape) if given is None else checked(name, given, shape), ndmin=2)
        for name, given in arrays.items()
    ]


def in_chunks(system: System, compute: Callable[..., Answer], *arrays: Floats) -> Answer:
    """`compute` for a few rows at a time, so that the mechanism's matrices take little memory."""
    count = system.joint_count
    length = max(1, _NUMBERS_AT_A_TIME // (count * (count + len(system.row_scale) + 30)))
    answers = []
    for first in range(0, max(len(arrays[0]), 1), length):
        try:
            answers.append(compute(*(array[first : first + length] for array in arrays)))
        except RowError as error:
            raise RowError(error.cause, first + error.row) from None
    return cast(Answer, _mapped(np.concatenate, answers))


def like(given: ArrayLike, answer: Answer) -> Answer:
    """The answer's only row, if no rows were given."""
    return answer if np.ndim(given) > 1 else _mapped(lambda parts: parts[0][0], [answer])


@contextmanager
def naming_the_row(given: ArrayLike) -> Iterator[None]:
    try:
        yield
    except RowError as error:
        raise located(error.cause, row=error.row) if np.ndim(given) > 1 else error.cause from None


def _mapped(combine: Callable[[Any], Any], answers: Any) -> Any:
    """One answer, each of whose arrays combines its counterparts in all `answers`."""
    first = answers[0]
    if isinstance(first, dict):
        return {name: _mapped(combine, [answer[name] for answer in answers]) for name in first}
    if isinstance(first, tuple):
        return type(first)(*(_mapped(combine, parts) for parts in zip(*answers, strict=True)))
    return None if first is None else combine(answers)
