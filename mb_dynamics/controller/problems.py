"""The reasons for refusals, warnings and faults: codes for compiled code, messages for users."""

from collections.abc import Sequence
from enum import IntEnum

from mb_dynamics.core.jit import inner


class Problem(IntEnum):
    """The problems are numbered from 0. Each declares its message for the user."""

    message: str

    def __new__(cls, message: str) -> "Problem":
        problem = int.__new__(cls, len(cls.__members__))
        problem._value_, problem.message = int(problem), message
        return problem

    NONE = ""
    # Why a motion is infeasible.
    UNSOLVED = "the reference is out of reach or singular, or its efforts are not finite"
    IDLE_ERROR = "so far from home, a freely spinning rod makes the efforts inexact; see lock"
    NEAR_SINGULARITY = (
        "the singularity margin is {value:.3g}, under min_singularity_margin, {limit:.3g}"
    )
    POSITION_LIMIT = "{joint} is at {value:.6g}, past its position limit of {limit:.6g}"
    VELOCITY_LIMIT = (
        "{joint} needs a velocity of {value:.6g}, past its velocity limit of {limit:.6g}"
    )
    EFFORT_LIMIT = "{joint} needs an effort of {value:.6g}, past its effort limit of {limit:.6g}"
    FENCE = "{joint} is at {value:.6g}, outside the fence at {limit:.6g}"
    INCONSISTENT = "{joint} is {value:.3g} from where the other actuators put it"
    # Why a message is refused or a command is limited.
    MALFORMED = "its arrays do not have one value for each name"
    NOT_FINITE = "it contains a number that is not finite"
    WRONG_NAMES = "its joint_names are neither the task coordinates nor the actuators"
    WRONG_FRAME = "its frame_id is neither empty nor the root link"
    WRONG_WRENCH_FRAME = "its frame_id is not empty, the root link or the task link"
    NOT_ONE_POINT = "it must have exactly one point, with positions and velocities"
    NO_TASK = "the robot has no task link to act on"
    OUT_OF_ORDER = "it is {value:.3g} s older than the one before"
    LATE = "it is late by {value:.3g} s; check the clocks and use_sim_time"
    EARLY = (
        "it is stamped {value:.3g} s ahead of the node's time; check the clocks and use_sim_time"
    )
    STAMP_JUMP = "its stamp jumps {value:.3g} s ahead of the one before"
    WRONG_VELOCITY = (
        "the velocities of {joint} contradict its positions, which are used alone from now on"
    )
    REFERENCE_JUMP = (
        "it is a jump of {value:.3g} from the present reference, over max_reference_jump"
    )
    FRAME_TURNS = "it turns, and the node follows only frames that keep their orientation"
    FRAME_OFF_AXIS = "it moves at {value:.3g} m/s along an axis that is no task coordinate"
    FRAME_NAME = "its child_frame_id is empty or too long, or too many other frames are current"
    IMU_FRAME = "its frame_id is neither empty nor a link that is fixed to the root"
    IMU_WITHOUT_ACCELERATION = "it has no linear_acceleration"
    IMU_IMPLAUSIBLE = (
        "its linear_acceleration is {value:.3g} at the start; it must be in m/s² and include "
        "gravity, so that it is {limit:.3g} at rest"
    )
    NOT_ACCEPTING = "the node is inactive, unpowered, paused, braking or at fault, or has no time"
    STREAM_STOPPED = (
        "this stream was stopped; a new one may start after {limit:.3g} s without a point"
    )
    CANNOT_HOLD = (
        "to hold it at rest, {joint} needs an effort of {value:.6g}, past its effort limit of "
        "{limit:.6g}"
    )
    STALE_WRENCH = "it is older than wrench_timeout, and now counts as zero"
    CLIPPED = (
        "{joint} is clipped from {value:.4g} to {limit:.4g} by max_feedback or its effort limit, "
        "or by that of a coupled motor"
    )
    # Faults.
    STALE_MEASUREMENT = "the measurement of {joint} is stale, after {value:.3g} s"
    POSITION_JUMP = (
        "the measured position of {joint} jumped by {value:.3g}, which the robot cannot do; "
        "check the encoder, and raise max_position_jump if it is coarse"
    )
    VELOCITY_JUMP = (
        "the measured velocity of {joint} jumped by {value:.3g}, which the robot cannot do"
    )
    STUCK = (
        "the measurement of {joint} is frozen: its encoder is stuck, its driver repeats old "
        "values or is late, its drive has no power, or it is blocked by a brake, an obstacle or "
        "friction above its stiction"
    )
    BLOCKED = "{joint} moved back, so it had been blocked"
    LOOP_DELAY = (
        "the states or the commands are late: {joint} responds after {value:.3g} s, and its gains "
        "are safe up to {limit:.2g} s; reduce the delay, or lower kp and kd"
    )
    MEASUREMENT_UNSOLVED = (
        "the measured positions are singular or do not close the loops; check signs and zeros"
    )
    TIME_JUMP = (
        "time jumped by {value:+.3g} s: a clock was set, the node stalled, or states were lost"
    )
    BASE_UNKNOWN = "no usable message has come on ~/base_imu within base_timeout"
    STALL = "the node stalled, or its clock jumped, for {value:.3g} s"
    OVERSPEED = "overspeed: {joint} moves at {value:.3g}, past its velocity limit of {limit:.3g}"
    TRACKING_ERROR = (
        "the tracking error of {joint} is {value:.3g}, over max_tracking_error, {limit:.3g}"
    )
    SATURATION = (
        "the command of {joint} stays saturated at {value:.3g}: the robot meets an obstacle or "
        "an unknown load, its drive has no power, or the loop is unstable"
    )
    CONTACT_FORCE = (
        "an external force of {value:.3g} N, over max_contact_force, {limit:.3g}: the robot has "
        "hit something, or its payload is not as announced"
    )
    CONTACT_MOMENT = "an external moment of {value:.3g} N m, over max_contact_moment, {limit:.3g}"
    NO_EFFORTS = (
        "contact and payload cannot be checked: the joint states have no efforts, or too many gaps"
    )
    # Why a motion did not finish.
    PAYLOAD_MISSING = "the part is missing or too light: it weighs {value:.3f} kg, not {limit:.3g}"
    PAYLOAD_DROPPED = "the part was dropped: {value:.3f} kg is left of {limit:.3g}"
    PAYLOAD_HEAVY = "the part is doubled or too heavy: it weighs {value:.3f} kg, not {limit:.3g}"
    PAUSED = "the node was paused, and this kind of motion cannot wait"
    CANNOT_RESCALE = "at the new speed, the rest of the motion is past a limit"
    FRAME_LOST = "the moving frame has not been updated for {value:.3g} s, over frame_timeout"
    FRAME_JUMP = "the moving frame jumped or turned"
    FRAME_TOO_FAST = "the robot could not follow the moving frame within its reach and limits"
    STOP_REQUESTED = "a stop was requested"
    DEACTIVATED = "the node was deactivated"
    NO_POWER = "the drives have no power"
    REPLACED = "another trajectory replaced it"
    STREAM_TOOK_OVER = "a streamed reference took over"
    STALE_REFERENCE = "the streamed reference stalled for longer than reference_timeout"
    CANNOT_STOP = "from there the robot could not stop within its reach and limits"
    MEASURED_ELSEWHERE = "the first measurement found the robot elsewhere"
    PAYLOAD_CHANGED = "with the new payload, the rest of the trajectory is past a limit"
    NOT_ARRIVED = (
        "the robot did not arrive: {joint} is {value:.3g} from its goal, and goal_tolerance is "
        "{limit:.3g}"
    )
    NOT_AT_REST = "the reference has stopped, but the robot is still moving"
    NOT_SEEN = "no measurement has changed to show that the robot arrived"


class Diagnostic:
    """The latest problem in one category, and the number of problems so far."""

    problem: int
    time: int
    #: An index into the actuators, then the passive joints that have limits, then the coordinates.
    joint: int
    value: float
    limit: float
    count: int


@inner
def diagnose(
    report: Diagnostic, problem: int, time: int, joint: int, value: float, limit: float
) -> None:
    report.problem, report.time, report.joint = problem, time, joint
    report.value, report.limit = value, limit
    report.count += 1


@inner
def copy_diagnostic(report: Diagnostic, cause: Diagnostic) -> None:
    diagnose(report, cause.problem, cause.time, cause.joint, cause.value, cause.limit)


def explain(report: Diagnostic, joints: Sequence[str]) -> str:
    text = list(Problem)[report.problem].message
    return text.format(joint=joints[report.joint], value=report.value, limit=report.limit)
