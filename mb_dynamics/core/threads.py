"""Runs independent jobs on several cores."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from math import ceil
from numbers import Integral
from typing import TypeVar

Result = TypeVar("Result")


def in_parallel(
    work: Callable[[slice], Result], count: int, most_per_job: int, threads: int | None
) -> Iterator[Result]:
    """Yield in order the result of `work` for each slice of `count` items. It must free the GIL."""
    if threads is not None and not (isinstance(threads, Integral) and threads >= 1):
        raise ValueError(f"threads is {threads}; it must be at least 1, and a whole number")
    threads = threads or _cores()
    length = max(1, min(most_per_job, ceil(count / threads)))
    jobs = [slice(first, min(first + length, count)) for first in range(0, count, length)]
    if min(threads, len(jobs)) <= 1:
        yield from map(work, jobs)
        return
    with ThreadPoolExecutor(threads) as pool:
        yield from pool.map(work, jobs)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
