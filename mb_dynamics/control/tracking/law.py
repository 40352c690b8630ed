"""One control cycle: advance the reference, then add feedback to the feedforward."""

from mb_dynamics.arrays import Floats
from mb_dynamics.control.cycle import SUCCESS
from mb_dynamics.control.inner import inner
from mb_dynamics.control.motion import (
    ACTUATOR_SPACE,
    NEVER,
    POSITION,
    SECOND,
    VELOCITY,
    extrapolate,
    quintic,
)
from mb_dynamics.control.records import copy_into
from mb_dynamics.control.tracking.controller import (
    BAD_WRENCH,
    COMMAND,
    FEEDFORWARD,
    SATURATION,
    UNKNOWN,
    Controller,
    is_braking,
    is_floating,
    is_moving,
    motion_in,
)
from mb_dynamics.control.tracking.findings import Problem, note
from mb_dynamics.control.tracking.measurement import is_fresh
from mb_dynamics.control.tracking.spaces import EFFORT, follow, fork, translate
from mb_dynamics.control.tracking.streaming import guard_stream
from mb_dynamics.control.tracking.transitions import (
    anchor,
    displacement,
    fault,
    release,
    solve_measured,
    stand,
)
from mb_dynamics.control.tracking.wrench import add_wrench, drop_wrench


@inner
def control(controller: Controller, time: int, clock: int) -> None:
    """Run the cycle for the instant `time`, and mark in `progress` what there is to send."""
    progress, servos = controller.progress, controller.servos
    _advance_time(controller, time)
    for servo in servos:
        servo.unused = False
    has_pose = is_fresh(controller, clock) and _follow_measurement(controller)
    progress.send_reference = progress.has_reference and _advance_reference(controller)
    if has_pose and progress.active and not (progress.commanding or progress.at_fault):
        _take_hold(controller)
    if not (progress.active or is_moving(progress, controller.motions)):
        release(controller)
    if progress.commanding:
        _command(controller)
    if progress.streaming:
        guard_stream(controller)
    progress.answered, progress.repeat = progress.send_command, False


@inner
def _advance_time(controller: Controller, time: int) -> None:
    progress, checker, wrench = controller.progress, controller.checker, controller.wrench
    timeout, moving = checker.settings.state_timeout, is_moving(progress, controller.motions)
    gap = 0 if progress.now == UNKNOWN else time - progress.now
    # A standing robot is no worse off for a cycle that comes late or a clock that is nudged.
    backward, forward = gap < (0 if moving else -timeout), gap > timeout
    if backward or (forward and (moving or checker.settings.on_measurement)):
        if progress.commanding or moving:
            fault(controller, Problem.TIME_JUMP, 0, gap / SECOND)
        release(controller)
    if gap < 0 or forward:
        # What was under way goes on from where it was.
        controller.motions.timings[progress.slot].delay += gap
        progress.generation += 1
        progress.history_count = 0
    if gap < 0:
        drop_wrench(wrench, checker.model)
        for row in range(1, len(checker.model.payload_times)):
            if checker.model.payload_times[row] != NEVER:
                checker.model.payload_times[row] += gap
    progress.now = time
    if (
        wrench.header.time != UNKNOWN
        and time - wrench.header.time > checker.settings.wrench_timeout
    ):
        drop_wrench(wrench, checker.model)
        note(controller.findings[BAD_WRENCH], Problem.STALE_WRENCH, time, 0, 0.0)


@inner
def _follow_measurement(controller: Controller) -> bool:
    """Solving every measured pose keeps track of the assembly mode, however the robot is moved."""
    if solve_measured(controller):
        return True
    fault(controller, Problem.MEASUREMENT_UNSOLVED, 0, 0.0)
    release(controller)
    return False


@inner
def _solve_reference(controller: Controller, time: int) -> int:
    """Solve the motion at `time` in the trial workspace. Return its space, or -1 on failure."""
    model, trial = controller.checker.model, controller.checker.trial
    fork(trial, controller.reference)
    motion = motion_in(controller.motions, controller.progress.slot)
    space, status = follow(model, trial, motion, time)
    if status == SUCCESS and add_wrench(controller.wrench, model, trial, space) == SUCCESS:
        return space
    return -1


@inner
def _advance_reference(controller: Controller) -> bool:
    progress, reference = controller.progress, controller.reference
    space = _solve_reference(controller, progress.now)
    if space < 0:
        # The wrench may be the cause. If it is not, there is no path left to brake along.
        drop_wrench(controller.wrench, controller.checker.model)
        if _solve_reference(controller, progress.now) < 0:
            stand(controller, Problem.UNSOLVED)
        fault(controller, Problem.UNSOLVED, 0, 0.0)
        space = _solve_reference(controller, progress.now)
    if space < 0:
        release(controller)
        return False

    fork(reference, controller.checker.trial)
    if progress.in_both_spaces or space != progress.space:
        progress.in_both_spaces = translate(controller.checker.model, reference, space, 1)
    progress.space = space
    copy_into(controller.output[POSITION], reference.outcomes[space, POSITION])
    copy_into(controller.output[VELOCITY], reference.outcomes[space, VELOCITY])
    copy_into(controller.output[FEEDFORWARD], reference.outcomes[space, EFFORT])

    times = controller.history_times
    if (
        not progress.history_count
        or times[(progress.history_count - 1) % len(times)] < progress.now
    ):
        progress.history_count += 1
    row = (progress.history_count - 1) % len(times)
    times[row] = progress.now
    for order in range(3):
        copy_into(controller.history[row, order], reference.outcomes[space, order])
    return True


@inner
def _take_hold(controller: Controller) -> None:
    """Start to command. A motion that is under way goes on only if the robot is on it."""
    progress, motions = controller.progress, controller.motions
    under_way = is_moving(progress, motions) and not is_braking(progress, motions)
    is_on_it = displacement(controller) <= controller.checker.settings.start_tolerance
    if not (progress.send_reference and under_way and is_on_it):
        anchor(controller, Problem.MEASURED_ELSEWHERE)
        progress.send_reference = _advance_reference(controller)
    progress.commanding = progress.send_reference


@inner
def _command(controller: Controller) -> None:
    progress, checker = controller.progress, controller.checker
    settings, past = checker.settings, controller.points[1]
    floating = is_floating(progress, controller.motions, controller.servos)
    efforts = controller.output[COMMAND]
    _find_feedforward(controller, floating, efforts)
    worst, worst_error = 0, 0.0
    for actuator, servo in enumerate(controller.servos):
        _recall(controller, servo.time, past)
        error = past[POSITION, actuator] - servo.position
        feedback = servo.kp * error + servo.kd * (past[VELOCITY, actuator] - servo.velocity)
        effort = settings.feedforward_scale * efforts[actuator] + feedback
        limit = checker.model.bounds[actuator].effort
        if not abs(effort) <= limit:
            note(
                controller.findings[SATURATION],
                Problem.EFFORT_LIMIT,
                progress.now,
                actuator,
                effort,
            )
            effort = limit if effort > 0 else -limit if effort < 0 else 0.0
        efforts[actuator] = effort
        if abs(error) > abs(worst_error):
            worst, worst_error = actuator, error
    progress.send_command = progress.send_positions = True
    if not floating and 0 < settings.max_tracking_error < abs(worst_error):
        fault(controller, Problem.TRACKING_ERROR, worst, worst_error)


@inner
def _find_feedforward(controller: Controller, floating: bool, efforts: Floats) -> None:
    checker = controller.checker
    if floating:
        add_wrench(controller.wrench, checker.model, controller.measured, ACTUATOR_SPACE)
        copy_into(efforts, controller.measured.outcomes[ACTUATOR_SPACE, EFFORT])
        return
    space = _solve_reference(controller, controller.progress.now + checker.settings.lead)
    if space >= 0:
        copy_into(efforts, checker.trial.outcomes[space, EFFORT])
    else:
        copy_into(efforts, controller.output[FEEDFORWARD])
        fault(controller, Problem.UNSOLVED, 0, 0.0)


@inner
def _recall(controller: Controller, time: int, point: Floats) -> None:
    """Write the actuators' reference at a measurement's time, from the cycles around it."""
    times, history = controller.history_times, controller.history
    newest = controller.progress.history_count - 1
    cycle = newest
    while times[cycle % len(times)] > time and cycle > max(0, newest + 1 - len(times)):
        cycle -= 1
    before, after = cycle % len(times), (cycle + 1) % len(times)
    elapsed = (time - times[before]) / SECOND
    if cycle == newest or elapsed <= 0:
        extrapolate(history[before], elapsed, point)
    else:
        duration = (times[after] - times[before]) / SECOND
        quintic(history[before], history[after], duration, elapsed, point)
