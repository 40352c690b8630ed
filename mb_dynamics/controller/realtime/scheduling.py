"""When a cycle runs and for which instant, and the detection of clock jumps and stalls."""

from mb_dynamics.controller.modes import COMMANDS, has_trait
from mb_dynamics.controller.state import Controller, CycleSchedule
from mb_dynamics.core.jit import inner
from mb_dynamics.trajectory.spline import SECOND, UNKNOWN

#: Stamps and clocks may be off by this much without counting as a jump.
JITTER = SECOND // 200

# Joint states are overdue after this fraction of state_timeout.
_OVERDUE = 0.1


@inner
def set_clocks(controller: Controller, clock: int, steady: int) -> None:
    """Set the node's time and the monotonic time. Either may be UNKNOWN."""
    schedule, settings = controller.schedule, controller.checker.settings
    waited = steady - schedule.steady if schedule.steady != UNKNOWN else 0
    if settings.on_measurement and waited > settings.state_timeout:
        schedule.stall = waited if has_trait(controller.state.mode, COMMANDS) else 0
    schedule.clock, schedule.steady = clock, steady


@inner
def request_cycle(controller: Controller, stamp: int) -> None:
    """Request a cycle for a complete joint state, if measurements trigger the cycles.

    Time never goes back. If the watchdog has run cycles past the stamp, joint states count as that
    much late until they catch up.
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
def skip_state(controller: Controller, interval: int, advances_time: bool) -> None:
    """Request a cycle on the prediction alone, in place of a joint state that was ignored."""
    state = controller.state
    if controller.checker.settings.on_measurement and has_trait(state.mode, COMMANDS):
        controller.schedule.requested = state.now + (interval if advances_time else 0)


@inner
def repeat_cycle(controller: Controller) -> None:
    """Answer the last joint state again, since a sender in lockstep may be waiting for that."""
    schedule, settings = controller.schedule, controller.checker.settings
    is_fresh = schedule.arrival == UNKNOWN or (
        schedule.steady - schedule.arrival <= settings.state_timeout
    )
    if settings.on_measurement and is_fresh:
        schedule.requested = controller.state.now


@inner
def is_overdue(controller: Controller) -> bool:
    """The watchdog: return whether joint states have ceased, so the clock must trigger cycles."""
    schedule, settings = controller.schedule, controller.checker.settings
    if not has_trait(controller.state.mode, COMMANDS) or schedule.steady == UNKNOWN:
        return False
    if schedule.arrival == UNKNOWN:
        schedule.arrival, schedule.offset = schedule.steady, schedule.stamp - schedule.steady
    interval = max(controller.observer.samples[0].interval, settings.period)
    timeout = min(max(_OVERDUE * settings.state_timeout, 2.5 * interval), settings.state_timeout)
    return schedule.steady - schedule.arrival > timeout


@inner
def next_cycle(controller: Controller, is_idle: bool) -> int:
    """Return the instant of the cycle that is to run now, or UNKNOWN.

    The clock triggers a cycle only if the loop `is_idle`, with no message waiting.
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
    """Return the node's time if a periodic cycle is due, or UNKNOWN. Missed cycles are skipped."""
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
