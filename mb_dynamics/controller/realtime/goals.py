"""What becomes of each accepted trajectory and stop. The loop decides, so no instant is missed."""

from enum import IntEnum, auto

from mb_dynamics.controller.modes import Mode
from mb_dynamics.controller.problems import Problem, Report, note, pass_on
from mb_dynamics.controller.realtime.freezing import has_fallen_silent, is_suspect
from mb_dynamics.controller.realtime.observer import AT_REST, tracking_error
from mb_dynamics.controller.state import Controller, Goals
from mb_dynamics.core.jit import inner
from mb_dynamics.trajectory.spline import NEVER

MOST_GOALS = 1024

# A robot that only swings through its goal has not arrived.
_DWELL = 20_000_000


class Outcome(IntEnum):
    PENDING = 0
    FINISHED = auto()
    ABORTED = auto()
    STOPPED = auto()
    #: The reference has run to its end, and nothing was measured.
    UNVERIFIED = auto()


@inner
def open_goal(goals: Goals, start: int, end: int, timeout: int, is_stop: bool) -> int:
    """Return its number. Those before it must be reached by its `start`."""
    counts = goals.counts
    for number in range(counts.settled, counts.opened):
        earlier = goals.goals[number % MOST_GOALS]
        if earlier.outcome == Outcome.PENDING and not is_stop:
            earlier.deadline = min(earlier.deadline, start)
            if earlier.end > start:
                note(goals.causes[number % MOST_GOALS], Problem.REPLACED, start, 0, 0.0, 0.0)
                earlier.outcome = Outcome.ABORTED.value
    goal = goals.goals[counts.opened % MOST_GOALS]
    goal.end, goal.deadline, goal.is_stop = end, end + timeout, is_stop
    goal.outcome = Outcome.PENDING.value
    counts.opened += 1
    return counts.opened - 1


@inner
def abort_goals(goals: Goals, cause: Report) -> None:
    """All that are pending, except that one stop does not spoil another."""
    for number in range(goals.counts.settled, goals.counts.opened):
        goal = goals.goals[number % MOST_GOALS]
        is_spared = goal.is_stop and cause.problem == Problem.STOP_REQUESTED
        if goal.outcome == Outcome.PENDING and not is_spared:
            pass_on(goals.causes[number % MOST_GOALS], cause)
            goal.outcome = Outcome.ABORTED.value


@inner
def judge_goals(controller: Controller) -> None:
    """A trajectory is finished once a measurement from after its end finds the robot there."""
    goals, now, observer = controller.goals, controller.state.now, controller.observer
    counts, measured_until, worst, share = goals.counts, NEVER, 0, 0.0
    is_at_rest = True
    for actuator, tuning in enumerate(controller.tunings):
        accepted = observer.accepted[actuator]
        # A measurement that may have frozen shows only where the robot was until then.
        is_doubted = is_suspect(controller, actuator) or has_fallen_silent(controller, actuator)
        seen = observer.positions[actuator].changed if is_doubted else accepted.time
        measured_until = min(measured_until, seen)
        fastest = controller.checker.model.bounds[actuator].velocity
        is_at_rest = is_at_rest and abs(accepted.velocity) <= AT_REST * fastest
        own_share = abs(tracking_error(controller, actuator)) / tuning.goal_tolerance
        if own_share > share:
            worst, share = actuator, own_share
    counts.on_target_since = NEVER if share > 1 else min(counts.on_target_since, now)

    patience = 2 * controller.checker.settings.state_timeout
    while counts.settled < counts.opened:
        row = counts.settled % MOST_GOALS
        goal = goals.goals[row]
        if goal.outcome != Outcome.PENDING:
            counts.settled += 1
        elif now < goal.end:
            return
        elif controller.state.mode == Mode.WAITING:
            goal.outcome = Outcome.STOPPED.value if goal.is_stop else Outcome.UNVERIFIED.value
        elif measured_until >= goal.end and goal.is_stop and is_at_rest:
            goal.outcome = Outcome.STOPPED.value
        elif (
            measured_until >= goal.end
            and not goal.is_stop
            and share <= 1
            and (now - counts.on_target_since >= _DWELL or now >= goal.deadline)
        ):
            goal.outcome = Outcome.FINISHED.value
        elif now >= goal.deadline + (0 if measured_until >= goal.end else patience):
            error, tolerance = (
                tracking_error(controller, worst),
                controller.tunings[worst].goal_tolerance,
            )
            problem = Problem.NOT_AT_REST if goal.is_stop else Problem.NOT_ARRIVED
            problem = problem if measured_until >= goal.end else Problem.NOT_SEEN
            note(goals.causes[row], problem, now, worst, abs(error), tolerance)
            goal.outcome = Outcome.ABORTED.value
        else:
            return
