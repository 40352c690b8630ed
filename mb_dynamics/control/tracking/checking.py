"""Whether the robot can follow a motion, and how soon it can stop on it."""

from typing import NamedTuple

from mb_dynamics.arrays import Floats, Integers
from mb_dynamics.control.cycle import SUCCESS
from mb_dynamics.control.inner import inner
from mb_dynamics.control.motion import (
    ACTUATOR_SPACE,
    NEVER,
    POSITION,
    VELOCITY,
    Motion,
    knot_before,
)
from mb_dynamics.control.records import copy_into
from mb_dynamics.control.tracking.findings import Finding, Problem, note
from mb_dynamics.control.tracking.settings import Settings
from mb_dynamics.control.tracking.spaces import (
    EFFORT,
    MARGIN,
    Model,
    Workspace,
    follow,
    fork,
    translate,
)

# Samples between two knots: one each period, within these bounds.
_FEWEST_SAMPLES, _MOST_SAMPLES = 5, 2000
_STOP_SAMPLES = 24
_STOP_ATTEMPTS, _STOP_GROWTH = 16, 1.4
#: The share of each effort limit that a stop may use: first leaving room for feedback, then all,
#: and where even that will not do, as little more as possible.
_STOP_EFFORTS = (0.8, 1.0, 1.5, 3.0, 1e300)
_AT_REST = 1e-9
_CONSISTENT = 1e-3


class Checker(NamedTuple):
    model: Model
    settings: Settings
    #: Where the checks move the robot to.
    trial: Workspace
    #: Why the last check failed.
    finding: Finding


@inner
def can_follow(checker: Checker, motion: Motion, start: int, end: int, both_spaces: bool) -> bool:
    """Walk the trial pose along a motion, between its knots too, as far as it is within limits.

    A motion that changes space on the way needs `both_spaces` kept up.
    """
    time = start
    while True:
        knot = knot_before(motion, time)
        last = end
        if knot + 1 < motion.timing.count:
            # A nanosecond short, since the acceleration may jump at the knot.
            last = min(end, motion.times[knot + 1] - 1)
        samples = (last - time) // checker.settings.period + 1
        samples = min(max(samples, _FEWEST_SAMPLES), _MOST_SAMPLES)
        for index in range(samples + 1):
            instant = last - (last - time) // samples * (samples - index) if index else time
            space = _visit(checker, motion, instant, 1.0)
            if space < 0:
                return False
            if both_spaces:
                translate(checker.model, checker.trial, space, 1)
        if last >= end:
            return True
        time = last + 1


@inner
def tabulate(checker: Checker, motion: Motion, times: Integers, table: Floats) -> bool:
    """Walk the trial pose through `times` in both spaces, whatever the limits.

    Each row of `table` gets the actuators' positions, velocities, accelerations and efforts.
    """
    for row in range(len(times)):
        space, status = follow(checker.model, checker.trial, motion, times[row])
        if status != SUCCESS:
            return False
        translate(checker.model, checker.trial, space, 1)
        for column in range(EFFORT + 1):
            copy_into(table[row, column], checker.trial.outcomes[space, column])
    return True


@inner
def shortest_stop(
    checker: Checker, start: Workspace, motion: Motion, time: int, effort_share: float
) -> int:
    """How long a stop along the motion's path from `time` must take; 0 if none will do."""
    timing = motion.timing
    timing.stop_start = time - timing.delay
    timing.stop_duration = checker.settings.min_stop_time
    found = 0
    for _ in range(_STOP_ATTEMPTS):
        fork(checker.trial, start)
        passed = 0
        while passed <= _STOP_SAMPLES:
            instant = time + timing.stop_duration * passed // _STOP_SAMPLES
            if _visit(checker, motion, instant, effort_share) < 0:
                break
            passed += 1
        if passed > _STOP_SAMPLES:
            found = timing.stop_duration
        # A gentler stop runs further along the same path, which helps only with effort.
        if found or checker.finding.problem != Problem.EFFORT_LIMIT:
            break
        timing.stop_duration = int(timing.stop_duration * _STOP_GROWTH)
    timing.stop_start, timing.stop_duration = NEVER, 0
    return found


@inner
def plan_stop(checker: Checker, start: Workspace, motion: Motion, time: int) -> None:
    """Make the motion stop on its own path, from `time` on, as soon as the limits allow."""
    duration = 0
    for effort_share in _STOP_EFFORTS:
        duration = duration or shortest_stop(checker, start, motion, time, effort_share)
    motion.timing.stop_start = time - motion.timing.delay
    motion.timing.stop_duration = duration or checker.settings.min_stop_time


@inner
def _visit(checker: Checker, motion: Motion, time: int, effort_share: float) -> int:
    """Move the trial pose to the motion's point. Return its space, or -1 if it breaks a limit."""
    model, trial, finding = checker.model, checker.trial, checker.finding
    space, status = follow(model, trial, motion, time)
    if status != SUCCESS:
        note(finding, Problem.UNSOLVED, time, 0, float(status))
        return -1
    margin = trial.outcomes[space, MARGIN, 0]
    if margin < checker.settings.min_singularity_margin:
        note(finding, Problem.NEAR_SINGULARITY, time, 0, margin)
        return -1

    for actuator, bounds in enumerate(model.bounds):
        position = trial.outcomes[space, POSITION, actuator]
        velocity = trial.outcomes[space, VELOCITY, actuator]
        effort = trial.outcomes[space, EFFORT, actuator]
        offset = trial.points[space, POSITION, actuator] - position
        # A robot that is found past a limit may stay there, or come back.
        if (position > bounds.upper and velocity > _AT_REST) or (
            position < bounds.lower and velocity < -_AT_REST
        ):
            problem, value = Problem.POSITION_LIMIT, position
        elif abs(velocity) > bounds.velocity:
            problem, value = Problem.VELOCITY_LIMIT, velocity
        elif abs(effort) > effort_share * bounds.effort:
            problem, value = Problem.EFFORT_LIMIT, effort
        elif space == ACTUATOR_SPACE and abs(offset) > _CONSISTENT:
            problem, value = Problem.INCONSISTENT, offset
        else:
            continue
        note(finding, problem, time, actuator, value)
        return -1
    return space
