"""Streamed set-points. Each one redirects the reference onto its own extrapolation, smoothly."""

from math import isfinite

from mb_dynamics.controller.checking import can_follow, can_stop
from mb_dynamics.controller.model import fork, translate
from mb_dynamics.controller.modes import REFUSED, Event, next_mode
from mb_dynamics.controller.problems import Problem, note, pass_on
from mb_dynamics.controller.realtime.goals import abort_goals
from mb_dynamics.controller.realtime.reference import is_braking, is_streamed, spare_slot, use_slot
from mb_dynamics.controller.realtime.transitions import STREAM_SILENCE, fire
from mb_dynamics.controller.state import BAD_REFERENCE, CAUSE, Controller, motion_in
from mb_dynamics.core.arrays import Floats
from mb_dynamics.core.in_place import copy_rows
from mb_dynamics.core.jit import inner
from mb_dynamics.trajectory.spline import (
    ACCELERATION,
    POSITION,
    SECOND,
    UNKNOWN,
    VELOCITY,
    Spline,
    extrapolate,
    restart,
)

_LONGEST_PREVIEW = SECOND


@inner
def take_reference(
    controller: Controller, space: int, time: int, point: Floats, given: int
) -> None:
    """Follow a set-point that is valid at `time`, or report why not."""
    reference, stream, now = controller.reference, controller.stream, controller.state.now
    stream.times.stopped = stream.times.stopped and now - stream.times.heard < STREAM_SILENCE
    stream.times.heard = now
    if _is_admissible(controller, time, point):
        if given <= ACCELERATION:
            _estimate_acceleration(controller, space, time, point)
        slot = spare_slot(reference.track)
        if _aim(controller, motion_in(reference.motions, slot), space, time, point):
            note(controller.reports[CAUSE], Problem.STREAM_TOOK_OVER, now, 0, 0.0, 0.0)
            abort_goals(controller.goals, controller.reports[CAUSE])
            fire(controller, Event.STREAM, Problem.NONE)
            use_slot(reference.track, slot)
            stream.times.valid = time
            copy_rows(stream.point, point)
            return
    pass_on(controller.reports[BAD_REFERENCE], controller.checker.violation)


@inner
def guard_stream(controller: Controller) -> None:
    """Brake when the stream stalls, or in the last cycle from which a stop is within limits."""
    reference, checker, now = controller.reference, controller.checker, controller.state.now
    motion = motion_in(reference.motions, reference.track.slot)
    if now - controller.stream.times.valid > checker.settings.reference_timeout:
        fire(controller, Event.STOP, Problem.STALE_REFERENCE)
    elif not can_stop(checker, reference.pose, motion, now + checker.settings.period):
        fire(controller, Event.STOP, Problem.CANNOT_STOP)


@inner
def _is_admissible(controller: Controller, time: int, point: Floats) -> bool:
    state, checker, times = controller.state, controller.checker, controller.stream.times
    problem, value = Problem.NONE, abs(time - state.now) / SECOND
    if times.stopped:
        problem = Problem.STREAM_STOPPED
    elif (
        next_mode(state.mode, Event.STREAM) == REFUSED
        or state.now == UNKNOWN
        or is_braking(controller.reference, state.now)
    ):
        problem = Problem.NOT_ACCEPTING
    elif not -checker.settings.reference_timeout <= time - state.now <= _LONGEST_PREVIEW:
        problem = Problem.LATE if time < state.now else Problem.EARLY
    elif is_streamed(controller.reference) and time < times.valid:
        problem, value = Problem.OUT_OF_ORDER, (times.valid - time) / SECOND
    for row in point:
        for number in row:
            if not isfinite(number):
                problem = Problem.NOT_FINITE
    note(checker.violation, problem, state.now, 0, value, STREAM_SILENCE / SECOND)
    return problem == Problem.NONE


@inner
def _estimate_acceleration(controller: Controller, space: int, time: int, point: Floats) -> None:
    reference, previous = controller.reference, controller.stream.point
    if is_streamed(reference) and space == reference.motions.spaces[reference.track.slot, 0]:
        elapsed = (time - controller.stream.times.valid) / SECOND
        for axis in range(point.shape[1]):
            change = point[VELOCITY, axis] - previous[VELOCITY, axis]
            point[ACCELERATION, axis] = (
                change / elapsed if elapsed else previous[ACCELERATION, axis]
            )


@inner
def _aim(controller: Controller, motion: Spline, space: int, time: int, point: Floats) -> bool:
    """Write the quintic from the present reference onto the set-point's path, and check it."""
    track, checker = controller.reference.track, controller.checker
    now, start, end = controller.state.now, motion.knots[0], motion.knots[1]
    fork(checker.trial, controller.reference.pose)
    if space != track.space and not translate(checker.model, checker.trial, track.space, 3):
        note(checker.violation, Problem.UNSOLVED, now, 0, 0.0, 0.0)
        return False
    extrapolate(point, (now - time) / SECOND, end)
    copy_rows(start, checker.trial.points[space] if track.exists else end)
    for axis in range(checker.model.spaces[space].width):
        jump = abs(end[POSITION, axis] - start[POSITION, axis])
        if jump > checker.settings.max_reference_jump:
            note(checker.violation, Problem.REFERENCE_JUMP, now, 0, jump, 0.0)
            return False

    horizon = max(now + checker.settings.reference_smoothing, time)
    extrapolate(point, (horizon - time) / SECOND, end)
    motion.times[0], motion.times[1] = now, horizon
    motion.spaces[0] = motion.spaces[1] = space
    restart(motion, 2)
    return can_follow(checker, motion, now, horizon, False) and can_stop(
        checker, controller.reference.pose, motion, now
    )
