"""The external wrench: taken as it comes, and dropped when stale."""

from math import isfinite

from mb_dynamics.compiler.signature import IN_TASK_FRAME, WRENCH
from mb_dynamics.controller.checking import can_hold
from mb_dynamics.controller.model import Model, carry_payload, fork
from mb_dynamics.controller.problems import Problem, note, pass_on
from mb_dynamics.controller.state import BAD_WRENCH, Controller, WrenchHeader
from mb_dynamics.core.arrays import Floats
from mb_dynamics.core.in_place import fill
from mb_dynamics.core.jit import inner
from mb_dynamics.trajectory.spline import SECOND, UNKNOWN


@inner
def take_wrench(controller: Controller, time: int, values: Floats, in_task_frame: bool) -> None:
    """A bad wrench leaves the last one in force until that goes stale. `values` is spoilt."""
    checker, now, report = controller.checker, controller.state.now, controller.reports[BAD_WRENCH]
    if now == UNKNOWN:
        return
    time = time or now
    problem, value = Problem.NONE, abs(time - now) / SECOND
    if abs(time - now) > checker.settings.wrench_timeout:
        problem = Problem.LATE if time < now else Problem.EARLY
    elif time < controller.wrench.time:
        problem, value = Problem.OUT_OF_ORDER, (controller.wrench.time - time) / SECOND
    for component in values:
        if not isfinite(component):
            problem = Problem.NOT_FINITE
    if problem != Problem.NONE:
        note(report, problem, now, 0, value, 0.0)
        return

    was_in_task_frame = _exchange(checker.model, values, in_task_frame)
    fork(checker.trial, controller.reference.pose)
    carry_payload(checker.model, now)
    if can_hold(checker, controller.reference.track.space):
        controller.wrench.time = time
    else:
        _exchange(checker.model, values, was_in_task_frame)
        pass_on(report, checker.violation)


@inner
def drop_stale_wrench(controller: Controller) -> None:
    wrench, checker, now = controller.wrench, controller.checker, controller.state.now
    if wrench.time != UNKNOWN and now - wrench.time > checker.settings.wrench_timeout:
        drop_wrench(wrench, checker.model)
        note(controller.reports[BAD_WRENCH], Problem.STALE_WRENCH, now, 0, 0.0, 0.0)


@inner
def drop_wrench(wrench: WrenchHeader, model: Model) -> None:
    wrench.time = UNKNOWN
    fill(model.load[WRENCH], 0.0)
    model.load[IN_TASK_FRAME] = 0.0


@inner
def _exchange(model: Model, values: Floats, in_task_frame: bool) -> bool:
    """Swap a wrench with the model's, and return whether that was in the task frame."""
    wrench = model.load[WRENCH]
    for component in range(len(wrench)):
        wrench[component], values[component] = values[component], wrench[component]
    was_in_task_frame = bool(model.load[IN_TASK_FRAME])
    model.load[IN_TASK_FRAME] = in_task_frame
    return was_in_task_frame
