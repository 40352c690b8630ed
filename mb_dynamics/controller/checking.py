"""Checks of a motion against the robot's limits, and the planning of stops along its path.

The utilization of a set-point is the largest ratio of a velocity or an effort to its limit.
"""

from math import inf
from typing import NamedTuple

from mb_dynamics.compiler.signature import SUCCESS, Status, port
from mb_dynamics.controller.model import (
    EFFORT,
    MARGIN,
    JointBounds,
    KernelMemory,
    Model,
    clip,
    copy_memory,
    limit_to_name,
    share_efforts,
    solve,
    solve_at,
    solve_joints,
)
from mb_dynamics.controller.problems import Diagnostic, Problem, copy_diagnostic, diagnose
from mb_dynamics.controller.settings import Settings
from mb_dynamics.controller.spaces import convert_space
from mb_dynamics.core.arrays import Floats, Integers
from mb_dynamics.core.in_place import fill, inner_product
from mb_dynamics.core.jit import by_reference, inner
from mb_dynamics.model.limits import effort_usage, is_leaving_range, overshoot
from mb_dynamics.trajectory import spline
from mb_dynamics.trajectory.spline import (
    ACCELERATION,
    ACTUATOR_SPACE,
    POSITION,
    TASK_SPACE,
    VELOCITY,
    Spline,
)

# A spline segment is sampled once per period, within these bounds on the number of samples.
_MIN_SAMPLES, _MAX_SAMPLES = 5, 2000
_STOP_SAMPLES = 20
_STOP_ATTEMPTS, _STOP_TIME_FACTOR = 16, 1.4
#: The fractions of the effort limits that a stop may use, tried in turn. Those above 1 exceed the
#: limits as little as possible.
_STOP_UTILIZATIONS = (1.0, 1.5, 3.0, 1e300)
#: A stop leaves a reserve for feedback, if it then takes at most so many times as long.
_GENTLE_UTILIZATION, _GENTLE_FACTOR = 0.8, 2
_CONSISTENCY_TOLERANCE = 1e-3
_IDLE_ERROR, _NOT_REACHED = Status.IDLE_ERROR.value, Status.NOT_REACHED.value

#: A joint's position, velocity and effort.
Demand = tuple[float, float, float]


@by_reference
class Checker(NamedTuple):
    model: Model
    settings: Settings
    #: The configuration that the checks move. The reference itself stays where it is.
    trial: KernelMemory
    #: Why the last check failed, and scratch for the worst violation so far.
    violation: Diagnostic
    worst: Diagnostic
    #: The least and the greatest value of each task coordinate. Without a fence it has no rows.
    fence: Floats


@inner
def can_follow(checker: Checker, motion: Spline, start: int, end: int, both_spaces: bool) -> bool:
    """Move `checker.trial` along a motion, between knots too. Return whether it is within limits.

    If velocities or efforts exceed their limits, the violation is the one of highest utilization.
    Set `both_spaces` for a motion that changes space on the way, to keep both up to date.
    """
    time, peak, violation = start, 0.0, checker.violation
    while time <= end:
        knot = spline.knot_before(motion, time)
        last = end
        if knot + 1 < motion.timing.count:
            # Stop a nanosecond early, since the acceleration may jump at the knot.
            last = min(end, motion.times[knot + 1] - 1)
        samples = (last - time) // checker.settings.period + 1
        samples = min(max(samples, _MIN_SAMPLES), _MAX_SAMPLES)
        for index in range(samples + 1):
            instant = last - (last - time) // samples * (samples - index) if index else time
            space, utilization = _check_instant(checker, motion, instant, 1.0)
            if utilization == inf:
                return False
            if utilization > peak and overshoot(utilization, 0.0, 1.0) > 0:
                peak = utilization
                copy_diagnostic(checker.worst, violation)
            if both_spaces:
                convert_space(checker.model, checker.trial, space, 1)
        time = last + 1
    if peak:
        copy_diagnostic(violation, checker.worst)
    return not peak


@inner
def can_hold(checker: Checker, space: int) -> bool:
    """Return whether the actuators can hold the model's load at rest, at `checker.trial`."""
    model, trial = checker.model, checker.trial
    fill(trial.points[space, VELOCITY], 0.0)
    fill(trial.points[space, ACCELERATION], 0.0)
    is_solved = solve(model, trial, space) == SUCCESS
    for actuator, bounds in enumerate(model.bounds):
        effort = trial.outputs[space, EFFORT, actuator] if is_solved else inf
        if overshoot(effort, bounds.min_effort, bounds.effort) > 0:
            limit = limit_to_name(effort, bounds)
            diagnose(checker.violation, Problem.CANNOT_HOLD, 0, actuator, effort, limit)
            return False
    for motor in range(model.motor_limits.shape[1]):
        effort, limit = _motor_effort(model, motor, trial.outputs[space, EFFORT])
        if overshoot(effort, -limit, limit) > 0:
            index = len(model.bounds) + motor
            diagnose(checker.violation, Problem.CANNOT_HOLD, 0, index, effort, limit)
            return False
    return True


@inner
def visit_times(checker: Checker, motion: Spline, times: Integers) -> bool:
    """Move `checker.trial` through `times` in both spaces, ignoring the limits."""
    for time in times:
        space, status = solve_at(checker.model, checker.trial, motion, time)
        if status != SUCCESS:
            return False
        convert_space(checker.model, checker.trial, space, 1)
        for each in range(2):
            solve_joints(checker.model, checker.trial, each)
    return True


@inner
def can_stop(checker: Checker, start: KernelMemory, motion: Spline, time: int) -> bool:
    """Return whether a stop along the motion's path, starting at `time`, is within the limits."""
    return _find_stop(checker, start, motion, time, 1.0, _STOP_TIME_FACTOR, spline.NEVER) > 0


@inner
def plan_stop(checker: Checker, start: KernelMemory, motion: Spline, time: int) -> None:
    """Make the motion stop along its path, starting at `time`, as quickly as the limits allow."""
    duration = 0
    for allowed in _STOP_UTILIZATIONS:
        # A stop shorter than `min_stop_time` may end before the path becomes demanding.
        for factor in (1 / _STOP_TIME_FACTOR, _STOP_TIME_FACTOR):
            duration = duration or _find_stop(
                checker, start, motion, time, allowed, factor, spline.NEVER
            )
    longest, gentle = _GENTLE_FACTOR * max(duration, checker.settings.min_stop_time), 0
    for factor in (1 / _STOP_TIME_FACTOR, _STOP_TIME_FACTOR):
        gentle = gentle or _find_stop(
            checker, start, motion, time, _GENTLE_UTILIZATION, factor, longest
        )
    motion.timing.stop_start = time - motion.timing.delay
    motion.timing.stop_duration = gentle or duration or checker.settings.period


@inner
def _find_stop(
    checker: Checker,
    start: KernelMemory,
    motion: Spline,
    time: int,
    allowed: float,
    factor: float,
    longest: int,
) -> int:
    """Scale `min_stop_time` by `factor` until a stop is within limits. Return that time, or 0."""
    timing = motion.timing
    timing.stop_start = time - timing.delay
    timing.stop_duration = checker.settings.min_stop_time
    found = 0
    for _ in range(_STOP_ATTEMPTS):
        copy_memory(checker.trial, start)
        instant, end = time, time + timing.stop_duration
        while not found and _is_stop_within_limits(checker, motion, instant, allowed):
            found = timing.stop_duration if instant == end else 0
            instant = min(instant + _stop_step(motion, instant, checker.settings.period), end)
        # A longer stop runs further along the same path, which helps only with an effort limit.
        helps = factor < 1 or checker.violation.problem == Problem.EFFORT_LIMIT
        if found or instant == time or not helps:
            break
        timing.stop_duration = max(int(timing.stop_duration * factor), checker.settings.period)
        if timing.stop_duration > longest:
            break
    timing.stop_start, timing.stop_duration = spline.NEVER, 0
    return found


@inner
def _is_stop_within_limits(checker: Checker, motion: Spline, time: int, allowed: float) -> bool:
    """Check one instant of a stop. If it may exceed effort limits, it may also start too fast."""
    _, utilization = _check_instant(checker, motion, time, min(allowed, 1.0))
    is_speed = checker.violation.problem == Problem.VELOCITY_LIMIT
    limit = max(allowed, 1.0) if is_speed else allowed
    return utilization < inf and overshoot(utilization, 0.0, limit) <= 0


@inner
def _stop_step(motion: Spline, time: int, period: int) -> int:
    """Return a time step that resolves both the stop and the spline segment under it."""
    step = motion.timing.stop_duration // _STOP_SAMPLES + 1
    path_time, _, _ = spline.progress_at(motion.timing, time)
    knot = spline.knot_before(motion, path_time)
    if knot + 1 < motion.timing.count:
        start, end = motion.times[knot], motion.times[knot + 1]
        step = min(step, max(period, min((end - start) // _STOP_SAMPLES, end - path_time)))
    return step


@inner
def _check_instant(checker: Checker, motion: Spline, time: int, goal: float) -> tuple[int, float]:
    """Move `checker.trial` to the set-point at `time`, and return its space and utilization.

    An infeasible configuration has infinite utilization. `checker.violation` gives the reason.
    Redundant actuators share their load so as to reach the utilization `goal`, if they can.
    """
    model, trial, violation = checker.model, checker.trial, checker.violation
    space, status = solve_at(model, trial, motion, time)
    if status != SUCCESS:
        problem = Problem.IDLE_ERROR if status == _IDLE_ERROR else Problem.UNSOLVED
        diagnose(violation, problem, time, 0, float(status), 0.0)
        return space, inf
    margin, min_margin = trial.outputs[space, MARGIN, 0], checker.settings.min_singularity_margin
    if margin < min_margin:
        diagnose(violation, Problem.NEAR_SINGULARITY, time, 0, margin, min_margin)
        return space, inf

    peak, outcome = 0.0, trial.outputs[space]
    if goal < 1.0:
        share_efforts(model, outcome, outcome[EFFORT], goal)
    for joint, bounds in enumerate(model.bounds):
        demand = outcome[POSITION, joint], outcome[VELOCITY, joint], outcome[EFFORT, joint]
        peak = _raise_peak(violation, peak, time, joint, bounds, demand)
        offset = trial.points[space, POSITION, joint] - outcome[POSITION, joint]
        if space == ACTUATOR_SPACE and abs(offset) > _CONSISTENCY_TOLERANCE:
            diagnose(violation, Problem.INCONSISTENT, time, joint, offset, _CONSISTENCY_TOLERANCE)
            return space, inf
    for motor in range(model.motor_limits.shape[1]):
        demand = 0.0, 0.0, _motor_effort(model, motor, outcome[EFFORT])[0]
        index = len(model.bounds) + motor
        peak = _raise_peak(violation, peak, time, index, model.passive_bounds[motor], demand)
    if solve_joints(model, trial, space):
        positions = port(model.joint_outputs, model.joint_ports[POSITION])
        velocities = port(model.joint_outputs, model.joint_ports[VELOCITY])
        for index, bounds in enumerate(model.passive_bounds):
            demand = positions[bounds.joint], velocities[bounds.joint], 0.0
            peak = _raise_peak(violation, peak, time, len(model.bounds) + index, bounds, demand)
    if len(checker.fence) and peak < inf and not _is_within_fence(checker, space, time):
        return space, inf
    return space, peak


@inner
def _motor_effort(model: Model, motor: int, efforts: Floats) -> tuple[float, float]:
    """Return the effort at a coupled motor's shaft, and its limit."""
    limit = model.passive_bounds[motor].effort
    return limit * inner_product(model.motor_limits[0, motor], efforts), limit


@inner
def _is_within_fence(checker: Checker, space: int, time: int) -> bool:
    model, point = checker.model, checker.trial.points[TASK_SPACE]
    if space != TASK_SPACE and not convert_space(model, checker.trial, space, 2):
        diagnose(checker.violation, Problem.UNSOLVED, time, 0, float(_NOT_REACHED), 0.0)
        return False
    for axis in range(len(checker.fence)):
        position = point[POSITION, axis]
        lower = checker.fence[axis, 0]
        upper = checker.fence[axis, 1]
        if is_leaving_range(position, point[VELOCITY, axis], lower, upper):
            index = len(model.bounds) + len(model.passive_bounds) + axis
            limit = clip(position, lower, upper, 0.0)
            diagnose(checker.violation, Problem.FENCE, time, index, position, limit)
            return False
    return True


@inner
def _raise_peak(
    violation: Diagnostic, peak: float, time: int, joint: int, bounds: JointBounds, demand: Demand
) -> float:
    """Return the larger of `peak` and this joint's utilization. Report a new peak."""
    position, velocity, effort = demand
    if peak < inf and is_leaving_range(position, velocity, bounds.lower, bounds.upper):
        limit = bounds.upper if position > bounds.upper else bounds.lower
        diagnose(violation, Problem.POSITION_LIMIT, time, joint, position, limit)
        return inf
    if abs(velocity) > peak * bounds.velocity:
        peak = abs(velocity) / bounds.velocity
        diagnose(violation, Problem.VELOCITY_LIMIT, time, joint, velocity, bounds.velocity)
    usage = effort_usage(effort, bounds.min_effort, bounds.effort)
    if usage > peak:
        peak = usage
        diagnose(
            violation, Problem.EFFORT_LIMIT, time, joint, effort, limit_to_name(effort, bounds)
        )
    return peak
