"""Joint states as they come: which ones have stamps and numbers that can be believed."""

from math import isfinite, isinf, nan

from mb_dynamics.controller.modes import COMMANDS, has_trait
from mb_dynamics.controller.problems import Problem, note
from mb_dynamics.controller.realtime.scheduling import JITTER, request_cycle, skip_state
from mb_dynamics.controller.state import BAD_STATE, Controller, CycleSchedule, Sample
from mb_dynamics.core.arrays import Floats, Integers
from mb_dynamics.core.jit import inner
from mb_dynamics.trajectory.spline import POSITION, SECOND, UNKNOWN, VELOCITY

# So many stamps that follow on each other prove a step of the clock. Two old ones may just be
# reordered.
_PROOF_AHEAD, _PROOF_BEHIND = 2, 3


@inner
def take_state(
    controller: Controller, stamp: int, point: Floats, columns: Integers, given: int
) -> None:
    """Keep a message's values for the actuators whose entry in `columns` is not negative.

    Where `given` is 1, there are no velocities.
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
        note(controller.reports[BAD_STATE], problem, controller.state.now, 0, value, 0.0)
        skip_state(controller, last.interval, problem != Problem.OUT_OF_ORDER)
        return

    # Without a clock, a leap ahead is taken for states that were lost.
    is_step = stamp < last.time - JITTER or (stamp > last.time and last.arrival != UNKNOWN)
    if settings.on_measurement and is_step and _leaps(schedule, last, stamp):
        schedule.jump = stamp - last.time
    before = last.odd_stamp if last.odd_stamps and stamp > last.odd_stamp else last.time
    interval = stamp - before if 0 < stamp - before <= settings.state_timeout else settings.period
    is_complete, newest = True, stamp
    for actuator, sample in enumerate(samples):
        if columns[actuator] >= 0:
            sample.time, sample.position = stamp, point[POSITION, actuator]
            sample.velocity = point[VELOCITY, actuator] if given > VELOCITY else nan
            sample.interval, sample.arrival = interval, schedule.steady
            sample.unused, sample.odd_stamps = True, 0
        is_complete, newest = is_complete and sample.unused, max(newest, sample.time)
    if is_complete:
        request_cycle(controller, newest)


@inner
def _stamp_problem(controller: Controller, last: Sample, stamp: int) -> tuple[Problem, float]:
    schedule, settings = controller.schedule, controller.checker.settings
    if not settings.on_measurement and abs(stamp - schedule.clock) > settings.state_timeout:
        problem = Problem.LATE if stamp < schedule.clock else Problem.EARLY
        return problem, abs(stamp - schedule.clock) / SECOND
    if not (has_trait(controller.state.mode, COMMANDS) and _leaps(schedule, last, stamp)):
        return Problem.NONE, 0.0
    follows_on = 0 < stamp - last.odd_stamp <= settings.state_timeout
    last.odd_stamp, last.odd_stamps = stamp, last.odd_stamps + 1 if follows_on else 1
    if last.odd_stamps >= (_PROOF_AHEAD if stamp > last.time else _PROOF_BEHIND):
        return Problem.NONE, 0.0
    problem = Problem.STAMP_JUMP if stamp > last.time else Problem.OUT_OF_ORDER
    return problem, abs(stamp - last.time) / SECOND


@inner
def _leaps(schedule: CycleSchedule, last: Sample, stamp: int) -> bool:
    """Whether a stamp goes back, or further ahead than the usual interval or the clock explains."""
    if last.time == UNKNOWN:
        return False
    waited = schedule.steady - last.arrival if last.arrival != UNKNOWN else 0
    return not 0 < stamp - last.time <= 2 * max(last.interval, waited) + JITTER
