"""The simulated time."""

from mb_dynamics.core.arrays import Floats
from mb_dynamics.core.jit import inner


@inner
def advance_clock(clock: Floats, dt: float) -> None:
    """Add `dt` to `clock[0]` by Kahan summation, so that 1,000 steps of 1 ms make exactly 1.0."""
    increment = dt - clock[1]
    time = clock[0] + increment
    clock[0], clock[1] = time, (time - clock[0]) - increment
