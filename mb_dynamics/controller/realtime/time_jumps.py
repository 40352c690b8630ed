"""The controller's time, and the response to a jump of the clock or a stall of the loop."""

from mb_dynamics.controller.modes import COMMANDS, Event, has_trait
from mb_dynamics.controller.problems import Problem
from mb_dynamics.controller.realtime.observer import resynchronize
from mb_dynamics.controller.realtime.reference import at_rest_from
from mb_dynamics.controller.realtime.transitions import fire_for
from mb_dynamics.controller.realtime.wrench import drop_wrench
from mb_dynamics.controller.state import Controller
from mb_dynamics.core.jit import inner
from mb_dynamics.trajectory.spline import NEVER, SECOND, UNKNOWN


@inner
def advance_time(controller: Controller, time: int) -> None:
    """Set the cycle's time. After a jump, shift the motion so that it continues where it was."""
    state, schedule, checker = controller.state, controller.schedule, controller.checker
    gap = 0 if state.now == UNKNOWN else time - state.now
    timeout = checker.settings.state_timeout
    is_moving = state.now < at_rest_from(controller.reference)
    jump, stall = schedule.jump or (gap if abs(gap) > timeout else 0), schedule.stall
    state.now, schedule.jump, schedule.stall = time, 0, 0
    state.elapsed_before, state.elapsed = state.elapsed, 0 if jump or stall else gap
    if not (jump or stall):
        return

    controller.reference.motions.timings[controller.reference.active.slot].delay += gap
    controller.reference.active.generation += 1
    controller.stream.received_at += gap
    state.since += gap
    if gap < 0:
        drop_wrench(controller)
        for row in range(1, len(checker.model.payload_times)):
            if checker.model.payload_times[row] != NEVER:
                checker.model.payload_times[row] += gap
    resynchronize(controller.observer, time)
    # A late cycle or a small step of the clock does no harm to a robot at rest.
    is_lost = jump < -timeout or (checker.settings.on_measurement and max(jump, stall) > timeout)
    has_goal = controller.goals.counts.settled < controller.goals.counts.opened
    if is_moving or has_goal or (is_lost and has_trait(state.mode, COMMANDS)):
        problem, seconds = Problem.TIME_JUMP if jump else Problem.STALL, (jump or stall) / SECOND
        fire_for(controller, Event.LOSS_OF_CONTROL, problem, 0, seconds, 0.0)
