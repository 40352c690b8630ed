"""Streamed set-points. Each one redirects the reference onto its own extrapolation, smoothly."""

from math import isfinite

from mb_dynamics.arrays import Floats
from mb_dynamics.control.inner import inner
from mb_dynamics.control.motion import (
    ACCELERATION,
    POSITION,
    SECOND,
    VELOCITY,
    Motion,
    extrapolate,
    restart,
)
from mb_dynamics.control.records import copy_rows
from mb_dynamics.control.tracking.checking import can_follow, can_stop
from mb_dynamics.control.tracking.controller import (
    BAD_REFERENCE,
    CUT,
    UNKNOWN,
    Controller,
    is_braking,
    is_moving,
    motion_in,
    spare_slot,
    use_slot,
)
from mb_dynamics.control.tracking.findings import Problem, note
from mb_dynamics.control.tracking.spaces import fork, translate
from mb_dynamics.control.tracking.transitions import anchor_if_displaced, stop

_LONGEST_PREVIEW = SECOND


@inner
def take_reference(
    controller: Controller, space: int, time: int, point: Floats, given: int
) -> None:
    """Follow a set-point that is valid at `time`, or note why not."""
    progress, finding = controller.progress, controller.checker.finding
    if _is_admissible(controller, time, point):
        anchor_if_displaced(controller)
        if given <= ACCELERATION:
            _estimate_acceleration(controller, space, time, point)
        slot = spare_slot(progress)
        if _aim(controller, motion_in(controller.motions, slot), space, time, point):
            if is_moving(progress, controller.motions) and not progress.streaming:
                note(controller.findings[CUT], Problem.STREAM_TOOK_OVER, progress.now, 0, 0.0)
            use_slot(progress, slot)
            progress.streaming, progress.stream_time = True, time
            copy_rows(controller.points[0], point)
            return
    refusal = controller.findings[BAD_REFERENCE]
    note(refusal, finding.problem, progress.now, finding.actuator, finding.value)


@inner
def guard_stream(controller: Controller) -> None:
    """Brake when the stream stalls, or in the last cycle from which a stop is within limits."""
    progress, checker = controller.progress, controller.checker
    motion = motion_in(controller.motions, progress.slot)
    next_cycle = progress.now + checker.settings.period
    if progress.now - progress.stream_time > checker.settings.reference_timeout:
        stop(controller, Problem.STALE_REFERENCE, 0, 0.0)
    elif not can_stop(checker, controller.reference, motion, next_cycle):
        stop(controller, Problem.CANNOT_STOP, 0, 0.0)


@inner
def _is_admissible(controller: Controller, time: int, point: Floats) -> bool:
    progress, checker = controller.progress, controller.checker
    problem, value = Problem.NONE, 0.0
    if (
        not progress.active
        or progress.at_fault
        or progress.now == UNKNOWN
        or is_braking(progress, controller.motions)
    ):
        problem = Problem.NOT_ACCEPTING
    elif not -checker.settings.reference_timeout <= time - progress.now <= _LONGEST_PREVIEW:
        problem, value = Problem.OUT_OF_TIME, (time - progress.now) / SECOND
    elif progress.streaming and time < progress.stream_time:
        problem, value = Problem.OUT_OF_ORDER, (progress.stream_time - time) / SECOND
    for row in point:
        for number in row:
            if not isfinite(number):
                problem = Problem.NOT_FINITE
    note(checker.finding, problem, progress.now, 0, value)
    return problem == Problem.NONE


@inner
def _estimate_acceleration(controller: Controller, space: int, time: int, point: Floats) -> None:
    progress, previous = controller.progress, controller.points[0]
    if progress.streaming and space == controller.motions.spaces[progress.slot, 0]:
        elapsed = (time - progress.stream_time) / SECOND
        for axis in range(point.shape[1]):
            change = point[VELOCITY, axis] - previous[VELOCITY, axis]
            point[ACCELERATION, axis] = (
                change / elapsed if elapsed else previous[ACCELERATION, axis]
            )


@inner
def _aim(controller: Controller, motion: Motion, space: int, time: int, point: Floats) -> bool:
    """Write the quintic from the present reference onto the set-point's path, and check it."""
    progress, checker = controller.progress, controller.checker
    now, start, end = progress.now, motion.knots[0], motion.knots[1]
    fork(checker.trial, controller.reference)
    if space != progress.space and not translate(checker.model, checker.trial, progress.space, 3):
        note(checker.finding, Problem.UNSOLVED, now, 0, 0.0)
        return False
    extrapolate(point, (now - time) / SECOND, end)
    copy_rows(start, checker.trial.points[space] if progress.has_reference else end)
    for axis in range(checker.model.spaces[space].width):
        jump = abs(end[POSITION, axis] - start[POSITION, axis])
        if jump > checker.settings.max_reference_jump:
            note(checker.finding, Problem.JUMP, now, 0, jump)
            return False

    horizon = max(now + checker.settings.reference_smoothing, time)
    extrapolate(point, (horizon - time) / SECOND, end)
    motion.times[0], motion.times[1] = now, horizon
    motion.spaces[0] = motion.spaces[1] = space
    restart(motion, 2)
    return can_follow(checker, motion, now, horizon, False) and can_stop(
        checker, controller.reference, motion, now
    )
