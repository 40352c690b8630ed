"""Runs independent jobs on several cores."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from math import ceil
from numbers import Integral
from typing import TypeVar

from mb_dynamics.core.arrays import row_blocks

Result = TypeVar("Result")


def in_parallel(
    work: Callable[[slice], Result], count: int, most_per_job: int, threads: int | None
) -> list[Result]:
    """List in order the result of `work` for each slice of `count` items. It must free the GIL."""
    if threads is not None and not (isinstance(threads, Integral) and threads >= 1):
        raise ValueError(f"threads is {threads}; it must be at least 1, and a whole number")
    threads = threads or _cores()
    length = max(1, min(most_per_job, ceil(count / threads)))
    jobs = row_blocks(count, length)
    if min(threads, len(jobs)) <= 1:
        return list(map(work, jobs))
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(work, jobs))


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
