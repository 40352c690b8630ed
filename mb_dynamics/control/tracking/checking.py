"""Whether the robot can follow a motion, and how soon it can stop on it."""

from typing import NamedTuple

from mb_dynamics.arrays import Floats, Integers
from mb_dynamics.control.cycle import SUCCESS
from mb_dynamics.control.motion import (
    ACTUATOR_SPACE,
    NEVER,
    POSITION,
    VELOCITY,
    Motion,
    knot_before,
    progress_at,
)
from mb_dynamics.control.position_limits import breaks_limit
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
from mb_dynamics.in_place import copy_into
from mb_dynamics.inner import inner

# Samples between two knots: one each period, within these bounds.
_FEWEST_SAMPLES, _MOST_SAMPLES = 5, 2000
_STOP_SAMPLES = 20
_STOP_ATTEMPTS, _GENTLER = 16, 1.4
#: The share of each effort limit that a stop may use: first leaving room for feedback, then all,
#: and where even that will not do, as little more as possible.
_STOP_EFFORTS = (0.8, 1.0, 1.5, 3.0, 1e300)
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
def can_stop(checker: Checker, start: Workspace, motion: Motion, time: int) -> bool:
    """Whether an ordinary stop along the motion's path from `time` is within the limits."""
    return _find_stop(checker, start, motion, time, 1.0, _GENTLER) > 0


@inner
def plan_stop(checker: Checker, start: Workspace, motion: Motion, time: int) -> None:
    """Make the motion stop on its own path, from `time` on, as soon as the limits allow."""
    duration = 0
    for effort_share in _STOP_EFFORTS:
        # A stop in less than the usual time may end before the path gets demanding.
        for factor in (1 / _GENTLER, _GENTLER):
            duration = duration or _find_stop(checker, start, motion, time, effort_share, factor)
    motion.timing.stop_start = time - motion.timing.delay
    motion.timing.stop_duration = duration or checker.settings.period


@inner
def _find_stop(
    checker: Checker,
    start: Workspace,
    motion: Motion,
    time: int,
    effort_share: float,
    factor: float,
) -> int:
    """Scale the usual duration by `factor` until a stop is within limits; 0 if it never is."""
    timing = motion.timing
    timing.stop_start = time - timing.delay
    timing.stop_duration = checker.settings.min_stop_time
    found = 0
    for _ in range(_STOP_ATTEMPTS):
        fork(checker.trial, start)
        instant, end = time, time + timing.stop_duration
        while not found and _visit(checker, motion, instant, effort_share) >= 0:
            found = timing.stop_duration if instant == end else 0
            instant = min(instant + _stop_step(motion, instant, checker.settings.period), end)
        # A gentler stop runs further along the same path, which helps only with effort.
        helps = factor < 1 or checker.finding.problem == Problem.EFFORT_LIMIT
        if found or instant == time or not helps:
            break
        timing.stop_duration = max(int(timing.stop_duration * factor), checker.settings.period)
    timing.stop_start, timing.stop_duration = NEVER, 0
    return found


@inner
def _stop_step(motion: Motion, time: int, period: int) -> int:
    """A step that misses no peak: neither of the stop, nor of the piece of path under it."""
    step = motion.timing.stop_duration // _STOP_SAMPLES + 1
    along, _, _ = progress_at(motion.timing, time)
    knot = knot_before(motion, along)
    if knot + 1 < motion.timing.count:
        start, end = motion.times[knot], motion.times[knot + 1]
        step = min(step, max(period, min((end - start) // _STOP_SAMPLES, end - along)))
    return step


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
        if breaks_limit(position, velocity, bounds.lower, bounds.upper):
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
