"""The outcome of each accepted trajectory and stop. The loop decides it, so no cycle is missed."""

from enum import IntEnum, auto

from mb_dynamics.controller.modes import Mode
from mb_dynamics.controller.problems import Diagnostic, Problem, copy_diagnostic, diagnose
from mb_dynamics.controller.realtime.momentum_observer import doubts_payload, payload_mass
from mb_dynamics.controller.realtime.observer import AT_REST, tracking_error
from mb_dynamics.controller.realtime.stuck_sensor import constant_for, may_be_stuck
from mb_dynamics.controller.state import Controller, Goal, Goals, motion_in
from mb_dynamics.core.jit import inner
from mb_dynamics.trajectory.spline import (
    NEVER,
    NO_SOURCE,
    POSITION,
    SECOND,
    UNKNOWN,
    VELOCITY,
    reached_at,
    travel_at,
)

MAX_GOALS = 1024

# The robot must stay within the tolerance this long, so that swinging through is no arrival.
_DWELL_TIME = SECOND // 50
# At a goal in a moving frame, the reference must be within these metres of the measured frame.
_FRAME_TOLERANCE = 1e-3


class Outcome(IntEnum):
    PENDING = 0
    FINISHED = auto()
    ABORTED = auto()
    STOPPED = auto()
    #: The reference has reached its end, but there were no measurements.
    UNVERIFIED = auto()


@inner
def open_goal(controller: Controller, start: int, end: int, is_stop: bool) -> int:
    """Add a goal and return its number. Earlier goals must be reached by a trajectory's `start`."""
    goals, timeout = controller.goals, controller.checker.settings.goal_timeout
    counts = goals.counts
    for number in range(counts.settled, counts.opened):
        earlier = goals.goals[number % MAX_GOALS]
        if earlier.outcome == Outcome.PENDING and not is_stop:
            earlier.deadline = min(earlier.deadline, start)
            if not _has_ended(controller, earlier, start):
                diagnose(goals.causes[number % MAX_GOALS], Problem.REPLACED, start, 0, 0.0, 0.0)
                earlier.outcome = Outcome.ABORTED.value
    goal = goals.goals[counts.opened % MAX_GOALS]
    goal.end, goal.deadline, goal.is_stop = end, end + timeout, is_stop
    goal.outcome = Outcome.PENDING.value
    counts.opened += 1
    return counts.opened - 1


@inner
def abort_goals(goals: Goals, cause: Diagnostic) -> None:
    """Abort all pending goals, except that a stop request does not abort an earlier stop."""
    for number in range(goals.counts.settled, goals.counts.opened):
        goal = goals.goals[number % MAX_GOALS]
        is_kept = goal.is_stop and cause.problem == Problem.STOP_REQUESTED
        if goal.outcome == Outcome.PENDING and not is_kept:
            copy_diagnostic(goals.causes[number % MAX_GOALS], cause)
            goal.outcome = Outcome.ABORTED.value


@inner
def update_goals(controller: Controller) -> None:
    """Decide the goals that have ended. Arrival needs a measurement taken after the goal's end."""
    goals, now, observer = controller.goals, controller.state.now, controller.observer
    counts, measured_until, worst, worst_ratio = goals.counts, _with_frame_until(controller), 0, 0.0
    is_at_rest = True
    for actuator, tuning in enumerate(controller.tunings):
        accepted = observer.accepted[actuator]
        # A sensor that may be stuck shows only where the robot was at its last change.
        is_unreliable = may_be_stuck(controller, actuator) or constant_for(controller, actuator) > 0
        seen = observer.positions[actuator].changed_at if is_unreliable else accepted.time
        measured_until = min(measured_until, seen)
        limit = controller.checker.model.bounds[actuator].velocity
        is_at_rest = is_at_rest and abs(accepted.velocity) <= AT_REST * limit
        ratio = abs(tracking_error(controller, actuator)) / tuning.goal_tolerance
        if ratio > worst_ratio:
            worst, worst_ratio = actuator, ratio
    counts.on_target_since = NEVER if worst_ratio > 1 else min(counts.on_target_since, now)

    grace_time = 2 * controller.checker.settings.state_timeout
    while counts.settled < counts.opened:
        row = counts.settled % MAX_GOALS
        goal = goals.goals[row]
        is_measured = measured_until >= goal.end
        has_dwelt = now - counts.on_target_since >= _DWELL_TIME and not doubts_payload(controller)
        has_dwelt = has_dwelt or now >= goal.deadline
        if goal.outcome != Outcome.PENDING:
            counts.settled += 1
        elif not _has_ended(controller, goal, now):
            return
        elif controller.state.mode == Mode.WAITING:
            goal.outcome = Outcome.STOPPED.value if goal.is_stop else Outcome.UNVERIFIED.value
        elif is_measured and goal.is_stop and is_at_rest:
            goal.outcome = Outcome.STOPPED.value
        elif is_measured and not goal.is_stop and worst_ratio <= 1 and has_dwelt:
            goal.outcome, goal.payload_mass = Outcome.FINISHED.value, payload_mass(controller)
        elif now >= goal.deadline + (0 if is_measured else grace_time):
            problem = Problem.NOT_AT_REST if goal.is_stop else Problem.NOT_ARRIVED
            problem = problem if is_measured else Problem.NOT_SEEN
            error, tuning = abs(tracking_error(controller, worst)), controller.tunings[worst]
            diagnose(goals.causes[row], problem, now, worst, error, tuning.goal_tolerance)
            goal.outcome = Outcome.ABORTED.value
        else:
            return


@inner
def _has_ended(controller: Controller, goal: Goal, time: int) -> bool:
    """Return whether the reference is at the goal by then. A pause holds it short of its end."""
    timing = controller.reference.motions.timings[controller.reference.active.slot]
    return goal.end <= (time if goal.is_stop else reached_at(timing, time))


@inner
def _with_frame_until(controller: Controller) -> int:
    """Return when the goal's frame was last measured where the reference has it, or NEVER."""
    frames, now = controller.frames, controller.state.now
    motion = motion_in(controller.reference.motions, controller.reference.active.slot)
    for index, link in enumerate(motion.links):
        if link.source != NO_SOURCE and link.until == NEVER and motion.timing.stop_start == NEVER:
            point, time = frames.points[link.source], frames.samples[link.source].time
            for axis, column in enumerate(frames.columns):
                forecast = point[POSITION, axis] + point[VELOCITY, axis] * (now - time) / SECOND
                if (
                    column >= 0
                    and abs(travel_at(motion, index, now, column)[0] - forecast) > _FRAME_TOLERANCE
                ):
                    return UNKNOWN
            return time
    return NEVER
