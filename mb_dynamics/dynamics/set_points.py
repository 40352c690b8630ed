"""Converts the set-points and loads that a user passes to the arrays that a kernel takes."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from mb_dynamics.compiler.signature import BASE, LOAD, PAYLOAD, WRENCH, WRENCH_SIZE
from mb_dynamics.core.arrays import Floats, checked, shaped
from mb_dynamics.model.base_motion import BaseMotion, base_parameters, root_rates
from mb_dynamics.model.payload import Payload, Payloads, as_payload, payload_rows
from mb_dynamics.solver.robot import Robot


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
    base: Floats | None = None,
) -> SetPoints:
    """Raise ValueError for a wrong shape. The kernel itself detects values that are not finite."""
    rows = len(x) if isinstance(x, Sequence) or np.ndim(x) else 1  # type: ignore[arg-type]
    x, v, a = map(shaped, "xva", (x, v, a), [(rows, width)] * 3)
    parts = [] if base is None else [(BASE, base)]
    if wrench is not None:
        shape = (rows, WRENCH_SIZE) if np.ndim(wrench) > 1 else (WRENCH_SIZE,)
        parts.append((WRENCH, checked("wrench", wrench, shape)))
    if payload is not None:
        parts.append((PAYLOAD, payload_rows(payload, rows)))
    loads = np.zeros((rows if any(part.ndim > 1 for _, part in parts) else 1, LOAD.size))
    for port, part in parts:
        loads[:, port] = part
    return SetPoints(x, v, a, loads)


def base_rates(robot: Robot, base: BaseMotion, rows: tuple[int, ...] = ()) -> Floats:
    """Return the kernel's input for a base: one vector, or a row for each of these `rows`."""
    rates = root_rates(base_parameters(base, rows), robot.mechanism.gravity)
    return rates.reshape(-1, 9) if rates.ndim > 2 else rates.ravel()
