"""What can go wrong around a control cycle, as compiled code records it and as people read it."""

from collections.abc import Sequence
from enum import IntEnum, auto

from mb_dynamics.inner import inner


class Problem(IntEnum):
    NONE = 0
    UNSOLVED = auto()
    NEAR_SINGULARITY = auto()
    POSITION_LIMIT = auto()
    VELOCITY_LIMIT = auto()
    EFFORT_LIMIT = auto()
    INCONSISTENT = auto()
    CANNOT_STOP = auto()
    MALFORMED = auto()
    NOT_FINITE = auto()
    WRONG_NAMES = auto()
    WRONG_FRAME = auto()
    OUT_OF_ORDER = auto()
    OUT_OF_TIME = auto()
    JUMP = auto()
    NOT_ACCEPTING = auto()
    NO_TASK = auto()
    STALE_MEASUREMENT = auto()
    STALE_REFERENCE = auto()
    STALE_WRENCH = auto()
    TRACKING_ERROR = auto()
    MEASUREMENT_UNSOLVED = auto()
    TIME_JUMP = auto()
    STOP_REQUESTED = auto()
    DEACTIVATED = auto()
    STREAM_TOOK_OVER = auto()
    MEASURED_ELSEWHERE = auto()
    NOT_ONE_POINT = auto()
    PAYLOAD_CHANGED = auto()


class Finding:
    """The latest problem of one kind, and how many there have been."""

    problem: int
    time: int
    actuator: int
    value: float
    count: int


_EXPLANATIONS = {
    Problem.NONE: "",
    Problem.UNSOLVED: "the reference is out of reach or singular, or its efforts are not finite",
    Problem.NEAR_SINGULARITY: "the singularity margin is {value:.3g}, under min_singularity_margin",
    Problem.POSITION_LIMIT: "{actuator} is at {value:.6g}, past its position limit",
    Problem.VELOCITY_LIMIT: "{actuator} needs a velocity of {value:.6g}, past its velocity limit",
    Problem.EFFORT_LIMIT: "{actuator} needs an effort of {value:.6g}, past its effort limit",
    Problem.INCONSISTENT: "{actuator} is {value:.3g} from where the other actuators put it",
    Problem.CANNOT_STOP: "from there the robot could not stop within its reach and limits",
    Problem.MALFORMED: "its arrays do not have one value for each name",
    Problem.NOT_FINITE: "it holds a number that is not finite",
    Problem.WRONG_NAMES: "its joint_names are neither the task coordinates nor the actuators",
    Problem.WRONG_FRAME: "its frame_id is not empty, the root link or the task link",
    Problem.OUT_OF_ORDER: "it is {value:.3g} s older than the one before",
    Problem.OUT_OF_TIME: (
        "its stamp is {value:+.3g} s from the node's time; check the clocks and use_sim_time"
    ),
    Problem.JUMP: "it is a jump of {value:.3g} from the present reference, over max_reference_jump",
    Problem.NOT_ACCEPTING: "the node is inactive, braking or at fault, or has no time yet",
    Problem.NO_TASK: "the robot has no task link to act on",
    Problem.STALE_MEASUREMENT: "the measurement of {actuator} is stale, after {value:.3g} s",
    Problem.STALE_REFERENCE: "the streamed reference stalled for longer than reference_timeout",
    Problem.STALE_WRENCH: "it is older than wrench_timeout, and now counts as zero",
    Problem.TRACKING_ERROR: "the tracking error of {actuator} is {value:.3g}, over its maximum",
    Problem.MEASUREMENT_UNSOLVED: (
        "the loops do not close at the measured pose, or it is singular; check signs and zeros"
    ),
    Problem.TIME_JUMP: "time jumped by {value:+.3g} s",
    Problem.STOP_REQUESTED: "a stop was requested",
    Problem.DEACTIVATED: "the node was deactivated",
    Problem.STREAM_TOOK_OVER: "a streamed reference took over",
    Problem.MEASURED_ELSEWHERE: "the first measurement found the robot elsewhere",
    Problem.PAYLOAD_CHANGED: "with the new payload, the rest of the trajectory is past a limit",
    Problem.NOT_ONE_POINT: "it must have exactly one point, with positions and velocities",
}


@inner
def note(finding: Finding, problem: int, time: int, actuator: int, value: float) -> None:
    finding.problem = problem
    finding.time = time
    finding.actuator = actuator
    finding.value = value
    finding.count += 1


def explain(finding: Finding, actuators: Sequence[str]) -> str:
    text = _EXPLANATIONS[Problem(finding.problem)]
    return text.format(actuator=actuators[finding.actuator], value=finding.value)
