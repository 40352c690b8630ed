"""Whether the robot can follow a motion, and how soon it can stop on it."""

from math import inf
from typing import NamedTuple

from mb_dynamics.compiler.signature import SUCCESS, port
from mb_dynamics.controller.model import (
    EFFORT,
    MARGIN,
    Bounds,
    KernelMemory,
    Model,
    follow,
    fork,
    solve,
    solve_joints,
    translate,
)
from mb_dynamics.controller.problems import Problem, Report, note, pass_on
from mb_dynamics.controller.settings import Settings
from mb_dynamics.core.arrays import Integers
from mb_dynamics.core.in_place import fill
from mb_dynamics.core.jit import by_reference, inner
from mb_dynamics.model.limits import overshoot
from mb_dynamics.trajectory.spline import (
    ACCELERATION,
    ACTUATOR_SPACE,
    NEVER,
    POSITION,
    VELOCITY,
    Spline,
    knot_before,
    progress_at,
)

# Samples between two knots: one each period, within these bounds.
_FEWEST_SAMPLES, _MOST_SAMPLES = 5, 2000
_STOP_SAMPLES = 20
_STOP_ATTEMPTS, _GENTLER = 16, 1.4
#: The share of each effort limit that a stop may use: first leaving room for feedback, then all,
#: and where even that will not do, as little more as possible.
_STOP_EFFORTS = (0.8, 1.0, 1.5, 3.0, 1e300)
_CONSISTENT = 1e-3
_AT_REST = 1e-9


@by_reference
class Checker(NamedTuple):
    model: Model
    settings: Settings
    #: Where the checks move the robot to.
    trial: KernelMemory
    #: Why the last check failed, and scratch for that.
    violation: Report
    worst: Report


@inner
def can_follow(checker: Checker, motion: Spline, start: int, end: int, both_spaces: bool) -> bool:
    """Walk the trial pose along a motion, between its knots too, and say if it is within limits.

    Of the velocities and efforts that are not, the violation is the largest for its limit.
    A motion that changes space on the way needs `both_spaces` kept up.
    """
    time, peak, violation = start, 0.0, checker.violation
    while time <= end:
        knot = knot_before(motion, time)
        last = end
        if knot + 1 < motion.timing.count:
            # A nanosecond short, since the acceleration may jump at the knot.
            last = min(end, motion.times[knot + 1] - 1)
        samples = (last - time) // checker.settings.period + 1
        samples = min(max(samples, _FEWEST_SAMPLES), _MOST_SAMPLES)
        for index in range(samples + 1):
            instant = last - (last - time) // samples * (samples - index) if index else time
            space, share = _visit(checker, motion, instant)
            if share == inf:
                return False
            if share > peak and overshoot(share, 0.0, 1.0) > 0:
                peak = share
                pass_on(checker.worst, violation)
            if both_spaces:
                translate(checker.model, checker.trial, space, 1)
        time = last + 1
    if peak:
        pass_on(violation, checker.worst)
    return not peak


@inner
def can_hold(checker: Checker, space: int) -> bool:
    """Whether the actuators can bear the model's load, at rest at the trial pose."""
    model, trial = checker.model, checker.trial
    fill(trial.points[space, VELOCITY], 0.0)
    fill(trial.points[space, ACCELERATION], 0.0)
    is_solved = solve(model, trial, space) == SUCCESS
    for actuator, bounds in enumerate(model.bounds):
        effort = trial.outcomes[space, EFFORT, actuator] if is_solved else inf
        if overshoot(effort, -bounds.effort, bounds.effort) > 0:
            note(checker.violation, Problem.CANNOT_HOLD, 0, actuator, effort, bounds.effort)
            return False
    return True


@inner
def visit_all(checker: Checker, motion: Spline, times: Integers) -> bool:
    """Walk the trial pose through `times` in both spaces, whatever the limits."""
    for time in times:
        space, status = follow(checker.model, checker.trial, motion, time)
        if status != SUCCESS:
            return False
        translate(checker.model, checker.trial, space, 1)
        for each in range(2):
            solve_joints(checker.model, checker.trial, each)
    return True


@inner
def can_stop(checker: Checker, start: KernelMemory, motion: Spline, time: int) -> bool:
    """Whether an ordinary stop along the motion's path from `time` is within the limits."""
    return _find_stop(checker, start, motion, time, 1.0, _GENTLER) > 0


@inner
def plan_stop(checker: Checker, start: KernelMemory, motion: Spline, time: int) -> None:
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
    start: KernelMemory,
    motion: Spline,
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
        while not found and _is_within(checker, motion, instant, effort_share):
            found = timing.stop_duration if instant == end else 0
            instant = min(instant + _stop_step(motion, instant, checker.settings.period), end)
        # A gentler stop runs further along the same path, which helps only with effort.
        helps = factor < 1 or checker.violation.problem == Problem.EFFORT_LIMIT
        if found or instant == time or not helps:
            break
        timing.stop_duration = max(int(timing.stop_duration * factor), checker.settings.period)
    timing.stop_start, timing.stop_duration = NEVER, 0
    return found


@inner
def _is_within(checker: Checker, motion: Spline, time: int, effort_share: float) -> bool:
    """A stop that may take more than the effort limits may also start too fast."""
    _, share = _visit(checker, motion, time)
    is_speed = checker.violation.problem == Problem.VELOCITY_LIMIT
    return share <= (max(effort_share, 1.0) if is_speed else effort_share)


@inner
def _stop_step(motion: Spline, time: int, period: int) -> int:
    """A step that misses no peak: neither of the stop, nor of the piece of path under it."""
    step = motion.timing.stop_duration // _STOP_SAMPLES + 1
    along, _, _ = progress_at(motion.timing, time)
    knot = knot_before(motion, along)
    if knot + 1 < motion.timing.count:
        start, end = motion.times[knot], motion.times[knot + 1]
        step = min(step, max(period, min((end - start) // _STOP_SAMPLES, end - along)))
    return step


@inner
def _visit(checker: Checker, motion: Spline, time: int) -> tuple[int, float]:
    """Move the trial pose to the motion's point. Return its space, and its share of the limits.

    That is the largest velocity or effort over its limit, or infinite for a pose that will not do.
    The violation says which.
    """
    model, trial, violation = checker.model, checker.trial, checker.violation
    space, status = follow(model, trial, motion, time)
    if status != SUCCESS:
        note(violation, Problem.UNSOLVED, time, 0, float(status), 0.0)
        return space, inf
    margin, least = trial.outcomes[space, MARGIN, 0], checker.settings.min_singularity_margin
    if margin < least:
        note(violation, Problem.NEAR_SINGULARITY, time, 0, margin, least)
        return space, inf

    share, outcome = 0.0, trial.outcomes[space]
    for joint, bounds in enumerate(model.bounds):
        needs = outcome[POSITION, joint], outcome[VELOCITY, joint], outcome[EFFORT, joint]
        share = _larger_share(violation, share, time, joint, bounds, needs)
        offset = trial.points[space, POSITION, joint] - outcome[POSITION, joint]
        if space == ACTUATOR_SPACE and abs(offset) > _CONSISTENT:
            note(violation, Problem.INCONSISTENT, time, joint, offset, _CONSISTENT)
            return space, inf
    if solve_joints(model, trial, space):
        positions = port(model.joint_outputs, model.joint_ports[POSITION])
        velocities = port(model.joint_outputs, model.joint_ports[VELOCITY])
        for index, bounds in enumerate(model.passive_bounds):
            needs = positions[bounds.joint], velocities[bounds.joint], 0.0
            share = _larger_share(violation, share, time, len(model.bounds) + index, bounds, needs)
    return space, share


@inner
def _larger_share(
    violation: Report,
    share: float,
    time: int,
    joint: int,
    bounds: Bounds,
    needs: tuple[float, float, float],
) -> float:
    position, velocity, effort = needs
    # A joint that is found past a limit may stay there, or come back.
    limit = bounds.upper if position > bounds.upper else bounds.lower
    is_leaving = abs(velocity) > _AT_REST and (velocity > 0) == (position > bounds.upper)
    if share < inf and is_leaving and overshoot(position, bounds.lower, bounds.upper) > 0:
        note(violation, Problem.POSITION_LIMIT, time, joint, position, limit)
        return inf
    if abs(velocity) > share * bounds.velocity:
        share = abs(velocity) / bounds.velocity
        note(violation, Problem.VELOCITY_LIMIT, time, joint, velocity, bounds.velocity)
    if abs(effort) > share * bounds.effort:
        share = abs(effort) / bounds.effort
        note(violation, Problem.EFFORT_LIMIT, time, joint, effort, bounds.effort)
    return share
