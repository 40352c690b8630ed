"""A load that the task link carries."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from mb_dynamics.core.arrays import Floats, checked, frozen
from mb_dynamics.model.mechanism import Mechanism
from mb_dynamics.model.spatial import Inertia

PAYLOAD_SIZE = 10
#: The index of each entry of the inertia matrix among `Payload.parameters`.
PAYLOAD_INERTIA = np.array([[4, 5, 6], [5, 7, 8], [6, 8, 9]])


class Payload:
    """A rigid body fixed to the task link, and given in that link's frame.

    `mass` is in kg and `center`, its centre of mass, in m. `inertia` is about that centre, in
    kg m²: a symmetric 3×3 matrix, or its three diagonal entries. Without it the mass is a point.
    """

    def __init__(
        self, mass: float, center: ArrayLike = (0.0, 0.0, 0.0), inertia: ArrayLike | None = None
    ) -> None:
        self.body = Inertia(
            float(checked("the payload's mass", mass, ())),
            frozen(checked("the payload's center", center, (3,))),
            frozen(np.zeros((3, 3)) if inertia is None else _checked_inertia(inertia)),
        )
        if self.mass < 0:
            raise ValueError(f"the payload's mass is {self.mass:g}; it must not be negative")
        #: The mass, the centre, then the inertia's xx, xy, xz, yy, yz and zz.
        self.parameters = frozen([self.mass, *self.center, *self.inertia[np.triu_indices(3)]])

    @staticmethod
    def from_parameters(parameters: Floats) -> Payload:
        return Payload(parameters[0], parameters[1:4], parameters[PAYLOAD_INERTIA])

    def __repr__(self) -> str:
        return f"Payload({self.mass}, {self.center.tolist()}, {self.inertia.tolist()})"

    @property
    def mass(self) -> float:
        return self.body.mass

    @property
    def center(self) -> Floats:
        return self.body.center

    @property
    def inertia(self) -> Floats:
        return self.body.rotational


Payloads: TypeAlias = Payload | float | Sequence[Payload | float] | Floats


def as_payload(payload: Payload | float) -> Payload:
    """Convert a number to a point mass at the task frame's origin."""
    return payload if isinstance(payload, Payload) else Payload(payload)


def carried_by(mechanism: Mechanism, payload: Payload | float) -> Payload:
    """Convert as `as_payload` does, but refuse a load if the mechanism has no task link."""
    payload = as_payload(payload)
    if mechanism.task is None and payload.parameters.any():
        raise ValueError("a payload needs a task link to carry it; add a <task>")
    return payload


def payload_rows(payload: Payloads, rows: int) -> Floats:
    """Return the `parameters` of one payload, or a row of them for each of `rows`."""
    if isinstance(payload, Payload) or not (isinstance(payload, Sequence) or np.ndim(payload)):
        return as_payload(payload).parameters  # type: ignore[arg-type]
    if isinstance(payload, Sequence) and any(isinstance(each, Payload) for each in payload):
        parameters = [as_payload(each).parameters for each in payload]
        return checked("payload", parameters, (rows, PAYLOAD_SIZE))
    table = np.zeros((rows, PAYLOAD_SIZE))
    table[:, 0] = masses = checked("payload", payload, (rows,))  # type: ignore[arg-type]
    if (masses < 0).any():
        raise ValueError(f"the payload's mass is negative in row {np.argmax(masses < 0)}")
    return table


def _checked_inertia(inertia: ArrayLike) -> Floats:
    name = "the payload's inertia"
    if np.ndim(inertia) == 1:
        inertia = np.diag(checked(name, inertia, (3,)))
    matrix = checked(name, inertia, (3, 3))
    tolerance = 1e-9 * np.abs(matrix).max()
    if np.abs(matrix - matrix.T).max() > tolerance:
        raise ValueError(f"{name} is not symmetric")
    if np.linalg.eigvalsh(matrix)[0] < -tolerance:
        raise ValueError(f"{name} has a negative moment")
    return matrix
