"""The recent commands as predicted accelerations, and the observer's prediction step."""

from collections.abc import Sequence

from mb_dynamics.controller.state import History, StateEstimate
from mb_dynamics.core.arrays import Floats
from mb_dynamics.core.jit import inner
from mb_dynamics.trajectory.spline import SECOND

LENGTH = 8192


@inner
def oldest(history: History) -> int:
    """Return the oldest usable row. Half the ring is spare, since new rows may be dropped."""
    return max(history.header.count - LENGTH // 2, 0)


@inner
def append(
    history: History,
    time: int,
    accelerations: Floats,
    states: Sequence[StateEstimate],
    reference: Floats,
) -> None:
    """Add a command that acts from `time`. It replaces any that would act at or after that time."""
    header = history.header
    first = oldest(history)
    while header.count > first and history.times[(header.count - 1) % LENGTH] >= time:
        header.count -= 1
    if header.count == first:
        header.count = 0
    row, before = header.count % LENGTH, (header.count - 1) % LENGTH
    for actuator, estimate in enumerate(states):
        velocity = 0.0
        if header.count:
            step = history.accelerations[before, actuator] * (time - history.times[before]) / SECOND
            velocity = history.commanded_velocities[before, actuator] + step
        history.accelerations[row, actuator] = accelerations[actuator]
        history.commanded_velocities[row, actuator] = velocity
        history.measured_velocities[row, actuator] = estimate.velocity
        history.reference_velocities[row, actuator] = reference[actuator]
    history.times[row] = time
    header.count += 1


@inner
def predict(
    history: History, actuator: int, start: StateEstimate, since: int, until: int
) -> tuple[float, float]:
    """Integrate from the state `start` at `since`. Return the position and velocity at `until`."""
    position, velocity = start.position, start.velocity
    newest, first = history.header.count - 1, oldest(history)
    row = newest
    while row >= first and history.times[row % LENGTH] > since:
        row -= 1
    while since < until:
        end = until if row >= newest else min(history.times[(row + 1) % LENGTH], until)
        acceleration = 0.0
        if row >= first:
            acceleration = history.accelerations[row % LENGTH, actuator] + start.disturbance
        elapsed = (end - since) / SECOND
        position += elapsed * (velocity + elapsed * acceleration / 2)
        velocity += elapsed * acceleration
        since, row = end, row + 1
    return position + velocity * (until - since) / SECOND, velocity
