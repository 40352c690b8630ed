"""What can go wrong around a control cycle, as compiled code records it and as people read it."""

from collections.abc import Sequence
from enum import IntEnum, auto

from mb_dynamics.core.jit import inner


class Problem(IntEnum):
    NONE = 0
    # Of a motion.
    UNSOLVED = auto()
    NEAR_SINGULARITY = auto()
    POSITION_LIMIT = auto()
    VELOCITY_LIMIT = auto()
    EFFORT_LIMIT = auto()
    INCONSISTENT = auto()
    # Of a message.
    MALFORMED = auto()
    NOT_FINITE = auto()
    WRONG_NAMES = auto()
    WRONG_FRAME = auto()
    WRONG_WRENCH_FRAME = auto()
    NOT_ONE_POINT = auto()
    NO_TASK = auto()
    OUT_OF_ORDER = auto()
    LATE = auto()
    EARLY = auto()
    STAMP_JUMP = auto()
    WRONG_VELOCITY = auto()
    REFERENCE_JUMP = auto()
    NOT_ACCEPTING = auto()
    STREAM_STOPPED = auto()
    CANNOT_HOLD = auto()
    STALE_WRENCH = auto()
    CLIPPED = auto()
    # Faults.
    STALE_MEASUREMENT = auto()
    POSITION_JUMP = auto()
    VELOCITY_JUMP = auto()
    STUCK = auto()
    BLOCKED = auto()
    LOOP_DELAY = auto()
    MEASUREMENT_UNSOLVED = auto()
    TIME_JUMP = auto()
    STALL = auto()
    OVERSPEED = auto()
    TRACKING_ERROR = auto()
    SATURATION = auto()
    # Why a motion did not finish.
    STOP_REQUESTED = auto()
    DEACTIVATED = auto()
    NO_POWER = auto()
    REPLACED = auto()
    STREAM_TOOK_OVER = auto()
    STALE_REFERENCE = auto()
    CANNOT_STOP = auto()
    MEASURED_ELSEWHERE = auto()
    PAYLOAD_CHANGED = auto()
    NOT_ARRIVED = auto()
    NOT_AT_REST = auto()
    NOT_SEEN = auto()


class Report:
    """The latest problem of one kind, and how many there have been."""

    problem: int
    time: int
    #: Counted through the actuators, and then through the passive joints that have limits.
    joint: int
    value: float
    limit: float
    count: int


_EXPLANATIONS = {
    Problem.NONE: "",
    Problem.UNSOLVED: "the reference is out of reach or singular, or its efforts are not finite",
    Problem.NEAR_SINGULARITY: (
        "the singularity margin is {value:.3g}, under min_singularity_margin, {limit:.3g}"
    ),
    Problem.POSITION_LIMIT: "{joint} is at {value:.6g}, past its position limit of {limit:.6g}",
    Problem.VELOCITY_LIMIT: (
        "{joint} needs a velocity of {value:.6g}, past its velocity limit of {limit:.6g}"
    ),
    Problem.EFFORT_LIMIT: (
        "{joint} needs an effort of {value:.6g}, past its effort limit of {limit:.6g}"
    ),
    Problem.INCONSISTENT: "{joint} is {value:.3g} from where the other actuators put it",
    Problem.MALFORMED: "its arrays do not have one value for each name",
    Problem.NOT_FINITE: "it holds a number that is not finite",
    Problem.WRONG_NAMES: "its joint_names are neither the task coordinates nor the actuators",
    Problem.WRONG_FRAME: "its frame_id is neither empty nor the root link",
    Problem.WRONG_WRENCH_FRAME: "its frame_id is not empty, the root link or the task link",
    Problem.NOT_ONE_POINT: "it must have exactly one point, with positions and velocities",
    Problem.NO_TASK: "the robot has no task link to act on",
    Problem.OUT_OF_ORDER: "it is {value:.3g} s older than the one before",
    Problem.LATE: "it is late by {value:.3g} s; check the clocks and use_sim_time",
    Problem.EARLY: (
        "it is stamped {value:.3g} s ahead of the node's time; check the clocks and use_sim_time"
    ),
    Problem.STAMP_JUMP: "its stamp leaps {value:.3g} s ahead of the one before",
    Problem.WRONG_VELOCITY: (
        "the velocities of {joint} contradict its positions, which are used alone from now on"
    ),
    Problem.REFERENCE_JUMP: (
        "it is a jump of {value:.3g} from the present reference, over max_reference_jump"
    ),
    Problem.NOT_ACCEPTING: "the node is inactive, unpowered, braking or at fault, or has no time",
    Problem.STREAM_STOPPED: (
        "this stream was stopped; a new one may start after {limit:.3g} s without a point"
    ),
    Problem.CANNOT_HOLD: (
        "to hold it at rest, {joint} needs an effort of {value:.6g}, past its effort limit of "
        "{limit:.6g}"
    ),
    Problem.STALE_WRENCH: "it is older than wrench_timeout, and now counts as zero",
    Problem.CLIPPED: (
        "{joint} gets {limit:.4g} and not {value:.4g}, for max_feedback or its effort limit"
    ),
    Problem.STALE_MEASUREMENT: "the measurement of {joint} is stale, after {value:.3g} s",
    Problem.POSITION_JUMP: (
        "the measured position of {joint} jumped by {value:.3g}, which the robot cannot do; "
        "check the encoder, or for a coarse one, max_position_jump"
    ),
    Problem.VELOCITY_JUMP: (
        "the measured velocity of {joint} jumped by {value:.3g}, which the robot cannot do"
    ),
    Problem.STUCK: (
        "the measurement of {joint} is frozen: its "
        "encoder is stuck, its driver repeats old values or is late, its drive has no power, or "
        "it is blocked by a brake, an obstacle or more than its stiction"
    ),
    Problem.BLOCKED: "{joint} moved back, so it had been blocked",
    Problem.LOOP_DELAY: (
        "the states or the commands are late: {joint} answers after {value:.3g} s, and its gains "
        "are safe up to {limit:.2g} s; cut the delay, or lower kp and kd"
    ),
    Problem.MEASUREMENT_UNSOLVED: (
        "the loops do not close at the measured pose, or it is singular; check signs and zeros"
    ),
    Problem.TIME_JUMP: (
        "time jumped by {value:+.3g} s: a clock was set, the node stalled, or states were lost"
    ),
    Problem.STALL: "the node stalled, or its clock jumped, for {value:.3g} s",
    Problem.OVERSPEED: (
        "overspeed: {joint} moves at {value:.3g}, past its velocity limit of {limit:.3g}"
    ),
    Problem.TRACKING_ERROR: (
        "the tracking error of {joint} is {value:.3g}, over max_tracking_error, {limit:.3g}"
    ),
    Problem.SATURATION: (
        "the command of {joint} stays saturated at {value:.3g}: the robot meets an obstacle or "
        "an unknown load, its drive has no power, or the loop is unstable"
    ),
    Problem.STOP_REQUESTED: "a stop was requested",
    Problem.DEACTIVATED: "the node was deactivated",
    Problem.NO_POWER: "the drives have no power",
    Problem.REPLACED: "another trajectory replaced it",
    Problem.STREAM_TOOK_OVER: "a streamed reference took over",
    Problem.STALE_REFERENCE: "the streamed reference stalled for longer than reference_timeout",
    Problem.CANNOT_STOP: "from there the robot could not stop within its reach and limits",
    Problem.MEASURED_ELSEWHERE: "the first measurement found the robot elsewhere",
    Problem.PAYLOAD_CHANGED: "with the new payload, the rest of the trajectory is past a limit",
    Problem.NOT_AT_REST: "the reference has stopped, but the robot is still moving",
    Problem.NOT_SEEN: "no measurement has changed to show that the robot arrived",
    Problem.NOT_ARRIVED: (
        "the robot did not arrive: {joint} is {value:.3g} from its goal, and goal_tolerance is "
        "{limit:.3g}"
    ),
}


@inner
def note(report: Report, problem: int, time: int, joint: int, value: float, limit: float) -> None:
    report.problem = problem
    report.time = time
    report.joint = joint
    report.value = value
    report.limit = limit
    report.count += 1


@inner
def pass_on(report: Report, cause: Report) -> None:
    note(report, cause.problem, cause.time, cause.joint, cause.value, cause.limit)


def explain(report: Report, joints: Sequence[str]) -> str:
    text = _EXPLANATIONS[Problem(report.problem)]
    return text.format(joint=joints[report.joint], value=report.value, limit=report.limit)
