"""What every kernel takes and returns.

    int kernel(double *state, const double *x, const double *v, const double *a,
               const double *load, double *result, double final)

`final` is 1 for a cycle, and 0 for a waypoint on the way to a far set-point. A kernel writes to
`state` and `result` only if it returns SUCCESS. The state starts with the last `x`.
"""

from dataclasses import dataclass
from enum import IntEnum

FUNCTION = "kernel"
ARRAYS = ("state", "x", "v", "a", "load", "result")

#: The load: force and moment in the root's axes, then `Payload.parameters`.
WRENCH_SIZE, LOAD_SIZE = 6, 16

#: The result: four rows with one entry per actuator, then two numbers.
POSITIONS, VELOCITIES, ACCELERATIONS, EFFORTS, RESULT_ROWS = range(5)
MARGIN, ITERATIONS, RESULT_EXTRAS = range(3)


class Status(IntEnum):
    SUCCESS = 0
    #: An input is NaN or infinite.
    NOT_FINITE = 1
    #: The loops do not close near the last solution, or only in a singular pose.
    NOT_REACHED = 2
    #: The actuators do not hold the mechanism in this pose.
    NOT_HELD = 3
    #: There are more coordinates than freedoms, and their values disagree.
    INCONSISTENT = 4
    #: The efforts are too large for a double.
    OVERFLOW = 5
    #: There is a load, but no task link for it to act on.
    NO_TASK = 6


@dataclass(frozen=True)
class Options:
    """All that changes a kernel, besides the robot."""

    coordinates: tuple[str, ...]
    friction_velocity: float = 0.0
    #: Whether surplus coordinates must agree; if not, the nearest values that do are taken.
    strict: bool = True
