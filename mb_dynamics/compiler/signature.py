"""What every kernel takes and returns.

    int kernel(double *state, const double *x, const double *v, const double *a,
               const double *load, double *result, double final)

`final` is 1 for a cycle, and 0 for a waypoint on the way to a far set-point. A kernel writes to
`state` and `result` only if it returns SUCCESS. The state starts with the last `x`.
"""

from dataclasses import dataclass
from enum import Enum, IntEnum, auto
from math import inf

FUNCTION = "kernel"
ARRAYS = ("state", "x", "v", "a", "load", "result")

#: The load: force and moment, `Payload.parameters`, and last a 0 if that wrench is in the root's
#: axes, or a 1 if it is in the task frame's.
WRENCH_SIZE, PAYLOAD_SIZE = 6, 10
IN_TASK_FRAME = WRENCH_SIZE + PAYLOAD_SIZE
LOAD_SIZE = IN_TASK_FRAME + 1

#: The result: four rows with one entry per actuator, then two numbers.
POSITIONS, VELOCITIES, ACCELERATIONS, EFFORTS, RESULT_ROWS = range(5)
MARGIN, ITERATIONS, RESULT_EXTRAS = range(3)

#: What a force on the coordinates is for. The load's has the sign of the wrench, so it subtracts.
INERTIA, GRAVITY, FRICTION, SPRING, LOAD, CAUSES = range(6)


class Status(IntEnum):
    SUCCESS = 0
    NOT_FINITE = 1
    NOT_REACHED = 2
    NOT_HELD = 3
    INCONSISTENT = 4
    OVERFLOW = 5
    NO_TASK = 6
    NEGATIVE_PAYLOAD = 7


MEANINGS = {
    Status.SUCCESS: "The result is valid.",
    Status.NOT_FINITE: "An input is NaN or infinite.",
    Status.NOT_REACHED: "The set-point is out of reach, or at or beyond a singular pose.",
    Status.NOT_HELD: "The pose is singular: the actuators cannot hold the mechanism there.",
    Status.INCONSISTENT: "There are more coordinates than freedoms, and their values disagree.",
    Status.OVERFLOW: "The rates or the load are too large to compute with.",
    Status.NO_TASK: "There is a load, but no task link for it to act on.",
    Status.NEGATIVE_PAYLOAD: "The payload's mass, or a moment of its inertia, is negative.",
}


class Purpose(Enum):
    #: The control cycle, whose result is as above.
    EFFORTS = auto()
    #: The result is the positions and the velocities of the description's joints, and the margin.
    JOINTS = auto()
    #: `a` holds the efforts. The result is the coordinates' accelerations, then as for JOINTS.
    ACCELERATIONS = auto()
    #: The load goes on with a weight for the body that each of the description's joints carries,
    #: and then with one for each joint's own rotor, friction and spring. The result is rows with
    #: one entry per coordinate: the causes, J, and the pseudo-inverse of Jᵀ. Last is the margin.
    FORCES = auto()


@dataclass(frozen=True)
class Options:
    """All that changes a kernel, besides the robot."""

    coordinates: tuple[str, ...]
    friction_velocity: float = 0.0
    #: Whether surplus coordinates must agree; if not, the nearest values that do are taken.
    strict: bool = True
    purpose: Purpose = Purpose.EFFORTS

    def __post_init__(self) -> None:
        speed = self.friction_velocity
        if not (speed == 0 or 1e-12 <= speed < inf):
            raise ValueError(f"the friction velocity is {speed}; it must be 0 or a positive speed")
