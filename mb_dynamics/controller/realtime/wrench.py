"""The external wrench, which is validated on arrival and counts as zero once it is stale."""

from math import isfinite

from mb_dynamics.compiler.signature import IN_TASK_FRAME, WRENCH
from mb_dynamics.controller.checking import can_hold
from mb_dynamics.controller.model import Model, copy_memory, select_payload
from mb_dynamics.controller.problems import Problem, copy_diagnostic, diagnose
from mb_dynamics.controller.state import BAD_WRENCH, Controller
from mb_dynamics.core.arrays import Floats
from mb_dynamics.core.in_place import fill
from mb_dynamics.core.jit import inner
from mb_dynamics.trajectory.spline import SECOND, UNKNOWN


@inner
def take_wrench(controller: Controller, time: int, values: Floats, in_task_frame: bool) -> None:
    """Apply a wrench, or report why not and keep the previous one. `values` is overwritten."""
    checker, now, report = (
        controller.checker,
        controller.state.now,
        controller.diagnostics[BAD_WRENCH],
    )
    if now == UNKNOWN:
        return
    time = time or now
    problem, value = Problem.NONE, abs(time - now) / SECOND
    if abs(time - now) > checker.settings.wrench_timeout:
        problem = Problem.LATE if time < now else Problem.EARLY
    elif time < controller.state.wrench_time:
        problem, value = Problem.OUT_OF_ORDER, (controller.state.wrench_time - time) / SECOND
    for component in values:
        if not isfinite(component):
            problem = Problem.NOT_FINITE
    if problem != Problem.NONE:
        diagnose(report, problem, now, 0, value, 0.0)
        return

    was_in_task_frame = _swap(checker.model, values, in_task_frame)
    copy_memory(checker.trial, controller.reference.memory)
    select_payload(checker.model, now)
    if can_hold(checker, controller.reference.active.space):
        controller.state.wrench_time = time
    else:
        _swap(checker.model, values, was_in_task_frame)
        copy_diagnostic(report, checker.violation)


@inner
def drop_stale_wrench(controller: Controller) -> None:
    time, now = controller.state.wrench_time, controller.state.now
    if time != UNKNOWN and now - time > controller.checker.settings.wrench_timeout:
        drop_wrench(controller)
        diagnose(controller.diagnostics[BAD_WRENCH], Problem.STALE_WRENCH, now, 0, 0.0, 0.0)


@inner
def drop_wrench(controller: Controller) -> None:
    controller.state.wrench_time, load = UNKNOWN, controller.checker.model.load
    fill(load[WRENCH], 0.0)
    load[IN_TASK_FRAME] = 0.0


@inner
def _swap(model: Model, values: Floats, in_task_frame: bool) -> bool:
    """Swap a wrench with the model's, and return whether the old one was in the task frame."""
    wrench = model.load[WRENCH]
    for component in range(len(wrench)):
        wrench[component], values[component] = values[component], wrench[component]
    was_in_task_frame = bool(model.load[IN_TASK_FRAME])
    model.load[IN_TASK_FRAME] = in_task_frame
    return was_in_task_frame
