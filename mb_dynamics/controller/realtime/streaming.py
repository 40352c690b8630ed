"""Streamed set-points. The reference blends smoothly into the extrapolation of each one."""

from math import isfinite

from mb_dynamics.controller.checking import can_follow, can_stop
from mb_dynamics.controller.model import copy_memory
from mb_dynamics.controller.modes import REFUSED, Event, next_mode
from mb_dynamics.controller.problems import Problem, copy_diagnostic, diagnose
from mb_dynamics.controller.realtime.goals import abort_goals
from mb_dynamics.controller.realtime.reference import is_braking, is_streamed, spare_slot, use_slot
from mb_dynamics.controller.realtime.transitions import STREAM_PAUSE, fire
from mb_dynamics.controller.spaces import convert_space
from mb_dynamics.controller.state import BAD_REFERENCE, CAUSE, Controller, motion_in
from mb_dynamics.core.arrays import Floats
from mb_dynamics.core.in_place import copy_rows
from mb_dynamics.core.jit import inner
from mb_dynamics.trajectory import spline
from mb_dynamics.trajectory.spline import ACCELERATION, POSITION, SECOND, UNKNOWN, VELOCITY, Spline

_MAX_LEAD = SECOND


@inner
def take_reference(
    controller: Controller, space: int, time: int, point: Floats, given: int
) -> None:
    """Follow a set-point that is valid at `time` and has `given` rows, or report why not."""
    reference, stream, now = controller.reference, controller.stream, controller.state.now
    stream.stopped = stream.stopped and now - stream.received_at < STREAM_PAUSE
    stream.received_at = now
    if controller.state.is_reserved:
        return
    if _is_admissible(controller, time, point):
        if given <= ACCELERATION:
            _estimate_acceleration(controller, space, time, point)
        slot = spare_slot(reference.active)
        if _plan_blend(controller, motion_in(reference.motions, slot), space, time, point):
            diagnose(controller.diagnostics[CAUSE], Problem.STREAM_TOOK_OVER, now, 0, 0.0, 0.0)
            abort_goals(controller.goals, controller.diagnostics[CAUSE])
            fire(controller, Event.STREAM, Problem.NONE)
            use_slot(reference.active, slot)
            stream.valid_at = time
            copy_rows(controller.set_point, point)
            return
    copy_diagnostic(controller.diagnostics[BAD_REFERENCE], controller.checker.violation)


@inner
def guard_stream(controller: Controller) -> None:
    """Stop when the stream stalls, or in the last cycle from which a stop is within the limits."""
    reference, checker, now = controller.reference, controller.checker, controller.state.now
    motion = motion_in(reference.motions, reference.active.slot)
    if now - controller.stream.valid_at > checker.settings.reference_timeout:
        fire(controller, Event.STOP, Problem.STALE_REFERENCE)
    elif not can_stop(checker, reference.memory, motion, now + checker.settings.period):
        fire(controller, Event.STOP, Problem.CANNOT_STOP)


@inner
def _is_admissible(controller: Controller, time: int, point: Floats) -> bool:
    state, checker, stream = controller.state, controller.checker, controller.stream
    problem, value = Problem.NONE, abs(time - state.now) / SECOND
    if stream.stopped:
        problem = Problem.STREAM_STOPPED
    elif (
        next_mode(state.mode, Event.STREAM) == REFUSED
        or state.now == UNKNOWN
        or state.is_paused
        or is_braking(controller.reference, state.now)
    ):
        problem = Problem.NOT_ACCEPTING
    elif not -checker.settings.reference_timeout <= time - state.now <= _MAX_LEAD:
        problem = Problem.LATE if time < state.now else Problem.EARLY
    elif is_streamed(controller.reference) and time < stream.valid_at:
        problem, value = Problem.OUT_OF_ORDER, (stream.valid_at - time) / SECOND
    for row in point:
        for number in row:
            if not isfinite(number):
                problem = Problem.NOT_FINITE
    diagnose(checker.violation, problem, state.now, 0, value, STREAM_PAUSE / SECOND)
    return problem == Problem.NONE


@inner
def _estimate_acceleration(controller: Controller, space: int, time: int, point: Floats) -> None:
    reference, previous = controller.reference, controller.set_point
    if is_streamed(reference) and space == reference.motions.spaces[reference.active.slot, 0]:
        elapsed = (time - controller.stream.valid_at) / SECOND
        for axis in range(point.shape[1]):
            change = point[VELOCITY, axis] - previous[VELOCITY, axis]
            acceleration = change / elapsed if elapsed else previous[ACCELERATION, axis]
            point[ACCELERATION, axis] = acceleration


@inner
def _plan_blend(
    controller: Controller, motion: Spline, space: int, time: int, point: Floats
) -> bool:
    """Write a quintic from the reference to the set-point's path, and check its feasibility."""
    track, checker = controller.reference.active, controller.checker
    now, start, end = controller.state.now, motion.knots[0], motion.knots[1]
    copy_memory(checker.trial, controller.reference.memory)
    if space != track.space and not convert_space(checker.model, checker.trial, track.space, 3):
        diagnose(checker.violation, Problem.UNSOLVED, now, 0, 0.0, 0.0)
        return False
    spline.extrapolate(point, (now - time) / SECOND, end)
    copy_rows(start, checker.trial.points[space] if track.exists else end)
    for axis in range(checker.model.spaces[space].width):
        jump = abs(end[POSITION, axis] - start[POSITION, axis])
        if jump > checker.settings.max_reference_jump:
            diagnose(checker.violation, Problem.REFERENCE_JUMP, now, 0, jump, 0.0)
            return False

    horizon = max(now + checker.settings.reference_smoothing, time)
    spline.extrapolate(point, (horizon - time) / SECOND, end)
    # If no other set-point follows, the acceleration fades, so that the effort does not jump.
    spline.coast(end, checker.settings.reference_smoothing / SECOND, motion.knots[2])
    motion.times[0], motion.times[1] = now, horizon
    motion.times[2] = horizon + checker.settings.reference_smoothing
    motion.spaces[0] = motion.spaces[1] = motion.spaces[2] = space
    spline.restart(motion, 3)
    is_feasible = can_follow(checker, motion, now, horizon, False)
    return is_feasible and can_stop(checker, controller.reference.memory, motion, now)
