"""Converts the set-points and loads that a user passes to the arrays that a kernel takes."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from mb_dynamics.compiler.signature import LOAD, PAYLOAD, WRENCH, WRENCH_SIZE
from mb_dynamics.core.arrays import Floats, checked, shaped
from mb_dynamics.model.payload import PAYLOAD_SIZE, Payload, Payloads, as_payload, payload_rows


class SetPoints(NamedTuple):
    x: Floats  # (rows, coordinates), as are v and a
    v: Floats
    a: Floats
    loads: Floats  # (rows or 1, LOAD.size)


class ActuatorMotion(NamedTuple):
    """The actuators' motion and efforts. Each field is (rows, actuators)."""

    positions: Floats
    velocities: Floats
    accelerations: Floats
    efforts: Floats


def set_load(load: Floats, wrench: ArrayLike | None, payload: Payload | float | None) -> None:
    """Fill in one load. A plain mass skips the checks of `Payload`, which cost several cycles."""
    load[WRENCH] = 0.0 if wrench is None else checked("wrench", wrench, (WRENCH_SIZE,))
    if type(payload) is float and payload >= 0:
        load[PAYLOAD] = 0.0
        load[PAYLOAD.start] = payload
    else:
        load[PAYLOAD] = 0.0 if payload is None else as_payload(payload).parameters


def as_set_points(
    width: int,
    x: ArrayLike,
    v: ArrayLike,
    a: ArrayLike,
    wrench: ArrayLike | None = None,
    payload: Payloads | None = None,
) -> SetPoints:
    """Raise ValueError for a wrong shape. The kernel itself detects values that are not finite."""
    rows = len(x) if isinstance(x, Sequence) or np.ndim(x) else 1  # type: ignore[arg-type]
    x, v, a = map(shaped, "xva", (x, v, a), [(rows, width)] * 3)
    wrench = np.zeros(WRENCH_SIZE) if wrench is None else wrench
    shape = (rows, WRENCH_SIZE) if np.ndim(wrench) > 1 else (WRENCH_SIZE,)
    wrench = checked("wrench", wrench, shape)
    payloads = np.zeros(PAYLOAD_SIZE) if payload is None else payload_rows(payload, rows)
    count = rows if max(wrench.ndim, payloads.ndim) > 1 else 1
    return SetPoints(x, v, a, LOAD.pack((count,), wrench=wrench, payload=payloads))
