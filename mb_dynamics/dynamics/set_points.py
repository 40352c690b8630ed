"""A whole motion with its loads, in the arrays that compiled code takes."""

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from mb_dynamics.compiler.signature import PAYLOAD_SIZE, WRENCH_SIZE
from mb_dynamics.core.arrays import Floats, checked, shaped
from mb_dynamics.model.payload import Payload, as_payload

Payloads: TypeAlias = Payload | float | Sequence[Payload | float] | Floats


class SetPoints(NamedTuple):
    x: Floats  # (rows, coordinates), as are v and a
    v: Floats
    a: Floats
    wrenches: Floats  # (rows or 1, 6)
    payloads: Floats  # (rows or 1, 10)


class ActuatorMotion(NamedTuple):
    """Each is (rows, actuators)."""

    positions: Floats
    velocities: Floats
    accelerations: Floats
    efforts: Floats


def as_set_points(
    width: int,
    x: ArrayLike,
    v: ArrayLike,
    a: ArrayLike,
    wrench: ArrayLike | None = None,
    payload: Payloads | None = None,
) -> SetPoints:
    """Raises ValueError for what does not fit. The cycle itself finds what is not finite."""
    rows = len(x) if isinstance(x, Sequence) or np.ndim(x) else 1  # type: ignore[arg-type]
    wrench = np.zeros(WRENCH_SIZE) if wrench is None else wrench
    wrench_shape = (rows, WRENCH_SIZE) if np.ndim(wrench) > 1 else (WRENCH_SIZE,)
    arrays = (
        *(shaped(name, given, (rows, width)) for name, given in zip("xva", (x, v, a), strict=True)),
        checked("wrench", wrench, wrench_shape).reshape(-1, WRENCH_SIZE),
        _payload_rows(0.0 if payload is None else payload, rows),
    )
    # To numba a read-only array is another type, for which it would compile again.
    return SetPoints(*(np.require(array, requirements=["C", "A", "W"]) for array in arrays))


def _payload_rows(payload: Payloads, rows: int) -> Floats:
    if isinstance(payload, Payload) or not (isinstance(payload, Sequence) or np.ndim(payload)):
        return as_payload(payload).parameters[None]  # type: ignore[arg-type]
    if isinstance(payload, Sequence) and any(isinstance(each, Payload) for each in payload):
        parameters = [as_payload(each).parameters for each in payload]
        return checked("payload", parameters, (rows, PAYLOAD_SIZE))
    table = np.zeros((rows, PAYLOAD_SIZE))
    table[:, 0] = masses = checked("payload", payload, (rows,))  # type: ignore[arg-type]
    if (masses < 0).any():
        raise ValueError(f"the payload's mass is negative in row {np.argmax(masses < 0)}")
    return table
