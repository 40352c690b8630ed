"""When a cycle runs, for which instant, and whether time has run on properly since the last."""

from mb_dynamics.controller.modes import COMMANDS, has_trait
from mb_dynamics.controller.state import Controller, CycleSchedule
from mb_dynamics.core.jit import inner
from mb_dynamics.trajectory.spline import SECOND, UNKNOWN

#: Stamps and clocks may be off by this much without having been set.
JITTER = SECOND // 200

# States are overdue after this share of their timeout.
_OVERDUE = 0.1


@inner
def set_clocks(controller: Controller, clock: int, steady: int) -> None:
    """Tell the node's time, and that of a clock that is never set. Either may be UNKNOWN."""
    schedule, settings = controller.schedule, controller.checker.settings
    waited = steady - schedule.steady if schedule.steady != UNKNOWN else 0
    if settings.on_measurement and waited > settings.state_timeout:
        schedule.stall = waited if has_trait(controller.state.mode, COMMANDS) else 0
    schedule.clock, schedule.steady = clock, steady


@inner
def request_cycle(controller: Controller, stamp: int) -> None:
    """With cycles on measurements: a state is complete.

    If the clock has run cycles past its stamp, time does not go back. States then count as that
    much late, until they catch up.
    """
    schedule, settings, state = controller.schedule, controller.checker.settings, controller.state
    if not settings.on_measurement:
        return
    lag = 0
    if has_trait(state.mode, COMMANDS) and schedule.arrival != UNKNOWN and not schedule.jump:
        behind = schedule.steady + schedule.offset - stamp
        was_overtaken = state.now > max(schedule.stamp, stamp + schedule.lag)
        lag = max(behind if was_overtaken else min(behind, schedule.lag), 0)
    if not lag and schedule.steady != UNKNOWN:
        schedule.offset = stamp - schedule.steady
    if schedule.stamp != UNKNOWN:
        gap = stamp + lag - schedule.stamp
        schedule.missed += max((gap + settings.period // 2) // settings.period - 1, 0)
    schedule.requested = schedule.stamp = stamp + lag
    schedule.lag, schedule.arrival = lag, schedule.steady


@inner
def skip_state(controller: Controller, interval: int, takes_a_turn: bool) -> None:
    """A state was ignored, and the model answers in its place."""
    state = controller.state
    if controller.checker.settings.on_measurement and has_trait(state.mode, COMMANDS):
        controller.schedule.requested = state.now + (interval if takes_a_turn else 0)


@inner
def repeat_cycle(controller: Controller) -> None:
    """Answer the last state again, since the next may wait for that."""
    schedule, settings = controller.schedule, controller.checker.settings
    is_fresh = schedule.arrival == UNKNOWN or (
        schedule.steady - schedule.arrival <= settings.state_timeout
    )
    if settings.on_measurement and is_fresh:
        schedule.requested = controller.state.now


@inner
def is_overdue(controller: Controller) -> bool:
    """Whether the states that should trigger the cycles have ceased, so the clock must."""
    schedule, settings = controller.schedule, controller.checker.settings
    if not has_trait(controller.state.mode, COMMANDS) or schedule.steady == UNKNOWN:
        return False
    if schedule.arrival == UNKNOWN:
        schedule.arrival, schedule.offset = schedule.steady, schedule.stamp - schedule.steady
    interval = max(controller.observer.samples[0].interval, settings.period)
    patience = min(max(_OVERDUE * settings.state_timeout, 2.5 * interval), settings.state_timeout)
    return schedule.steady - schedule.arrival > patience


@inner
def next_cycle(controller: Controller, is_idle: bool) -> int:
    """The instant of the cycle that is to run now, or UNKNOWN.

    The clock starts one only if the loop `is_idle`, with no message waiting.
    """
    schedule, settings = controller.schedule, controller.checker.settings
    time, schedule.requested = schedule.requested, UNKNOWN
    if time != UNKNOWN or not is_idle:
        return time
    if not settings.on_measurement:
        return _timer(schedule, settings.period)
    if schedule.stall:
        return controller.state.now
    if is_overdue(controller):
        time = schedule.stamp + schedule.steady - schedule.arrival
    return time if time - controller.state.now >= settings.period * 3 // 4 else UNKNOWN


@inner
def _timer(schedule: CycleSchedule, period: int) -> int:
    """Cycles that are missed are not made up."""
    steady, is_first = schedule.steady, schedule.due == UNKNOWN
    if steady == UNKNOWN or schedule.due - period <= steady < schedule.due:
        return UNKNOWN
    offset = schedule.clock - steady
    if not is_first and (steady < schedule.due - period - JITTER):
        schedule.jump = steady - schedule.due
    elif not is_first and abs(offset - schedule.offset) > JITTER:
        schedule.jump = offset - schedule.offset
    if is_first or steady < schedule.due:
        schedule.due = steady
    missed = (steady - schedule.due) // period
    schedule.missed += missed
    schedule.due += (missed + 1) * period
    schedule.offset = offset
    return schedule.clock
