"""Incoming joint states, and the validation of their stamps and values."""

from math import isfinite, isinf, nan

from mb_dynamics.controller.modes import COMMANDS, has_trait
from mb_dynamics.controller.problems import Problem, diagnose
from mb_dynamics.controller.realtime.scheduling import JITTER, request_cycle, skip_state
from mb_dynamics.controller.state import BAD_STATE, Controller, CycleSchedule, Sample
from mb_dynamics.core.arrays import Floats, Integers
from mb_dynamics.core.jit import inner
from mb_dynamics.trajectory.spline import POSITION, SECOND, UNKNOWN, VELOCITY

# This many consistent stamps confirm a step of the clock, forward or backward. Two old stamps may
# merely have been reordered.
_CONFIRM_AHEAD, _CONFIRM_BEHIND = 2, 3


@inner
def take_state(
    controller: Controller, stamp: int, point: Floats, columns: Integers, given: int
) -> None:
    """Store a joint state for the actuators whose entry in `columns` is not negative.

    `given` is the number of valid rows of `point`: 1 for positions, or 2 with velocities. Its
    last row has the efforts, or NaN.
    """
    settings, schedule = controller.checker.settings, controller.schedule
    samples = controller.observer.samples
    if not settings.on_measurement:
        if schedule.clock == UNKNOWN:
            return
        stamp = stamp or schedule.clock
    first = 0
    while columns[first] < 0:
        first += 1
    last = samples[first]
    if stamp == last.time:
        return

    problem, value = _stamp_problem(controller, last, stamp)
    for actuator in range(len(samples)):
        velocity = point[VELOCITY, actuator] if given > VELOCITY else nan
        if columns[actuator] >= 0 and (not isfinite(point[POSITION, actuator]) or isinf(velocity)):
            problem = Problem.NOT_FINITE
    if problem != Problem.NONE:
        diagnose(controller.diagnostics[BAD_STATE], problem, controller.state.now, 0, value, 0.0)
        skip_state(controller, last.interval, problem != Problem.OUT_OF_ORDER)
        return

    # Without a steady clock, a jump ahead is attributed to lost joint states.
    is_step = stamp < last.time - JITTER or (stamp > last.time and last.arrival != UNKNOWN)
    if settings.on_measurement and is_step and _jumps(schedule, last, stamp):
        schedule.jump = stamp - last.time
    before = last.jump_stamp if last.jump_count and stamp > last.jump_stamp else last.time
    interval = stamp - before if 0 < stamp - before <= settings.state_timeout else settings.period
    is_complete, newest = True, stamp
    for actuator, sample in enumerate(samples):
        if columns[actuator] >= 0:
            sample.time, sample.position = stamp, point[POSITION, actuator]
            sample.velocity = point[VELOCITY, actuator] if given > VELOCITY else nan
            sample.effort = point[-1, actuator]
            sample.interval, sample.arrival = interval, schedule.steady
            sample.unused, sample.jump_count = True, 0
        is_complete, newest = is_complete and sample.unused, max(newest, sample.time)
    if is_complete:
        request_cycle(controller, newest)


@inner
def _stamp_problem(controller: Controller, last: Sample, stamp: int) -> tuple[Problem, float]:
    schedule, settings = controller.schedule, controller.checker.settings
    if not settings.on_measurement and abs(stamp - schedule.clock) > settings.state_timeout:
        problem = Problem.LATE if stamp < schedule.clock else Problem.EARLY
        return problem, abs(stamp - schedule.clock) / SECOND
    if not (has_trait(controller.state.mode, COMMANDS) and _jumps(schedule, last, stamp)):
        return Problem.NONE, 0.0
    is_consistent = 0 < stamp - last.jump_stamp <= settings.state_timeout
    last.jump_stamp, last.jump_count = stamp, last.jump_count + 1 if is_consistent else 1
    if last.jump_count >= (_CONFIRM_AHEAD if stamp > last.time else _CONFIRM_BEHIND):
        return Problem.NONE, 0.0
    problem = Problem.STAMP_JUMP if stamp > last.time else Problem.OUT_OF_ORDER
    return problem, abs(stamp - last.time) / SECOND


@inner
def _jumps(schedule: CycleSchedule, last: Sample, stamp: int) -> bool:
    """Return whether a stamp goes back, or further ahead than the interval or clock explains."""
    if last.time == UNKNOWN:
        return False
    waited = schedule.steady - last.arrival if last.arrival != UNKNOWN else 0
    return not 0 < stamp - last.time <= 2 * max(last.interval, waited) + JITTER
