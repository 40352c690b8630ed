"""Admission of a payload into the loop's schedule of payloads."""

import numpy as np

from mb_dynamics.controller.checking import can_hold
from mb_dynamics.controller.supervision.handover import traverse
from mb_dynamics.controller.supervision.supervisor import Supervisor
from mb_dynamics.core.jit import jit
from mb_dynamics.model.payload import Payload
from mb_dynamics.trajectory.spline import NEVER, UNKNOWN, require_near
from mb_dynamics.trajectory.waypoints import sampled

can_hold_load = jit(can_hold)


def admit_payload(supervisor: Supervisor, payload: Payload, stamp: int) -> None:
    """Apply a payload from `stamp`, or at once if that is 0, until a later payload applies.

    Raises ValueError if the actuators could not hold it at the place where it is picked up.
    """
    present, checker = supervisor.checkpoint()
    now, model = present.now, checker.model
    require_near(stamp, now)
    schedule = {
        start if start > now else -NEVER: parameters
        for start, parameters in zip(model.payload_times, model.payloads.copy(), strict=True)
        if start != NEVER
    }
    schedule[stamp if stamp and stamp > now else -NEVER] = payload.parameters
    if len(schedule) > len(model.payloads):
        raise ValueError(f"{len(model.payloads) - 1} payloads are already waiting for their time")
    starts = sorted(schedule)
    model.payload_times[:] = NEVER
    model.payload_times[: len(starts)] = starts
    model.payloads[: len(starts)] = np.array([schedule[start] for start in starts])

    now = 0 if now == UNKNOWN else now
    due = max(stamp, now)
    traverse(checker, present.motion, now, due)
    space = int(sampled(present.motion, [due]).spaces[0])
    if not can_hold_load(checker, space) and payload.mass:
        raise ValueError(
            f"its mass is {payload.mass:g} kg, and {supervisor.explain(checker.violation)}"
        )
    supervisor.set_payloads(model.payload_times, model.payloads)
