"""The simulated time."""

from mb_dynamics.core.arrays import Floats
from mb_dynamics.core.jit import inner


@inner
def tick(clock: Floats, dt: float) -> None:
    """Add to `clock[0]` by Kahan's method, so that a thousand milliseconds make 1.0 exactly."""
    gain = dt - clock[1]
    time = clock[0] + gain
    clock[0], clock[1] = time, (time - clock[0]) - gain
