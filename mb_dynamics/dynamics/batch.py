"""Evaluates many independent motions in parallel."""

import numpy as np
from numpy.typing import ArrayLike

from mb_dynamics.compiler.continuation import run_rows
from mb_dynamics.compiler.kernel import Kernel
from mb_dynamics.compiler.signature import SUCCESS, WRENCH_SIZE
from mb_dynamics.core.arrays import Floats, Integers, as_plain, checked, shaped
from mb_dynamics.core.errors import located
from mb_dynamics.core.in_place import copy_into
from mb_dynamics.core.jit import jit
from mb_dynamics.core.threads import in_parallel
from mb_dynamics.dynamics.set_points import SetPoints, as_set_points
from mb_dynamics.model.payload import Payload

# A job is large enough to outweigh its hand-over, and small enough to balance the load.
_CYCLES_PER_JOB = 20_000


def follow_all(
    kernel: Kernel,
    state: Floats,
    set_points: tuple[ArrayLike, ArrayLike, ArrayLike],
    wrench: ArrayLike | None,
    payload: Payload | float | Floats | None,
    base: Floats,
    threads: int | None,
) -> Floats:
    width, actuators = len(kernel.coordinates.names), len(kernel.robot.actuators)
    if np.ndim(set_points[0]) != 3:
        raise ValueError(f"x must have shape (motions, rows, {width})")
    count, rows, _ = np.shape(set_points[0])
    if wrench is not None and np.ndim(wrench) > 1:
        wrench = checked("wrench", wrench, (count, rows, WRENCH_SIZE)).reshape(-1, WRENCH_SIZE)
    if not isinstance(payload, Payload | None) and np.ndim(payload):
        payload = checked("payload", payload, (count, rows)).ravel()
    x, v, a = (
        as_plain(shaped(name, given, (count, rows, width))).reshape(-1, width)
        for name, given in zip("xva", set_points, strict=True)
    )
    flat = as_set_points(width, x, v, a, wrench, payload, base)
    efforts, columns = np.empty((count * rows, actuators)), np.r_[kernel.outputs["efforts"]]

    def run(motions: slice) -> None:
        job = slice(motions.start * rows, motions.stop * rows)
        own = SetPoints(*(part[job] if len(part) > 1 else part for part in flat))
        memory = np.array([state, state]), kernel.outputs.pack(), columns
        row, status = _many_motions(
            kernel.address, *memory, own, rows, efforts[job], kernel.new_redistribution()
        )
        if status:
            motion, own_row = divmod(job.start + row, rows)
            raise located(
                kernel.error(status, own.x[row], memory[0][1]), motion=motion, row=own_row
            )

    per_job = _CYCLES_PER_JOB // max(rows, 1)
    in_parallel(run, count if rows else 0, per_job, threads)
    return efforts.reshape(count, rows, actuators)


@jit
def _many_motions(
    address: int,
    states: Floats,
    outputs: Floats,
    columns: Integers,
    motions: SetPoints,
    rows: int,
    out: Floats,
    redistribution: Floats | None,
) -> tuple[int, int]:
    """Run each motion in `states[1]`, starting from `states[0]`."""
    x, v, a, loads = motions
    for first in range(0, len(x), rows):
        own = slice(first, first + rows)
        copy_into(states[1], states[0])
        given = loads[own] if len(loads) > 1 else loads
        arrays = states[1:], x[own], v[own], a[own], given, outputs, columns, out[own]
        row, status = run_rows(address, *arrays, False, redistribution)
        if status != SUCCESS:
            return first + row, status
    return len(x), SUCCESS
