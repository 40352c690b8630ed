"""Many independent motions, spread over the cores."""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from numpy.typing import ArrayLike

from mb_dynamics.compiler.signature import WRENCH_SIZE
from mb_dynamics.core.arrays import Floats, checked, shaped
from mb_dynamics.core.errors import located
from mb_dynamics.core.in_place import copy_into
from mb_dynamics.core.jit import jit
from mb_dynamics.dynamics.cycle import SUCCESS, Cycle
from mb_dynamics.dynamics.entry_points import many_cycles
from mb_dynamics.dynamics.set_points import SetPoints, as_set_points
from mb_dynamics.model.payload import Payload

# Enough work for a thread to be worth handing over, and little enough to even out the load.
_CYCLES_PER_JOB = 20_000


def follow_all(
    cycle: Cycle,
    memory: Floats,
    actuators: int,
    set_points: tuple[ArrayLike, ArrayLike, ArrayLike],
    wrench: ArrayLike | None,
    payload: Payload | float | Floats | None,
    threads: int | None,
) -> Floats:
    if np.ndim(set_points[0]) != 3:
        raise ValueError(f"x must have shape (motions, rows, {len(cycle.coordinates)})")
    if threads is not None and threads < 1:
        raise ValueError(f"threads is {threads}; it must be at least 1")
    (count, rows, _), width = np.shape(set_points[0]), len(cycle.coordinates)
    if wrench is not None and np.ndim(wrench) > 1:
        wrench = checked("wrench", wrench, (count, rows, WRENCH_SIZE)).reshape(-1, WRENCH_SIZE)
    if not isinstance(payload, Payload | None) and np.ndim(payload):
        payload = checked("payload", payload, (count, rows)).ravel()
    x, v, a = (
        shaped(name, given, (count, rows, width)).reshape(-1, width)
        for name, given in zip("xva", set_points, strict=True)
    )
    flat = as_set_points(width, x, v, a, wrench, payload)
    efforts = np.empty((count * rows, actuators))

    def run(job: slice) -> tuple[int, int]:
        share = SetPoints(*(part[job] if len(part) > 1 else part for part in flat))
        row, status = _many_motions(memory, memory.copy(), share, rows, efforts[job])
        return job.start + row, status

    length = max(rows, 1) * max(1, _CYCLES_PER_JOB // max(rows, 1))
    jobs = [slice(first, first + length) for first in range(0, count * rows, length)]
    with ThreadPoolExecutor(threads or _cores()) as pool:
        for row, status in pool.map(run, jobs):
            if status:
                pool.shutdown(cancel_futures=True)
                raise located(cycle.error(status, flat.x[row]), motion=row // rows, row=row % rows)
    return efforts.reshape(count, rows, actuators)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@jit
def _many_motions(
    start: Floats, memory: Floats, motions: SetPoints, rows: int, out: Floats
) -> tuple[int, int]:
    x, v, a, wrenches, payloads = motions
    for first in range(0, len(x), rows):
        last = first + rows
        copy_into(memory, start)
        row, status = many_cycles(
            memory,
            x[first:last],
            v[first:last],
            a[first:last],
            wrenches[first:last] if len(wrenches) > 1 else wrenches,
            payloads[first:last] if len(payloads) > 1 else payloads,
            out[first:last],
        )
        if status != SUCCESS:
            return first + row, status
    return len(x), SUCCESS
