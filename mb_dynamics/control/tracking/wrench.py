"""The external wrench: taken as it comes, and dropped when stale."""

from math import isfinite

from mb_dynamics.arrays import Floats
from mb_dynamics.compiler.signature import IN_TASK_FRAME, WRENCH_SIZE
from mb_dynamics.control.cycle import SUCCESS
from mb_dynamics.control.motion import SECOND
from mb_dynamics.control.tracking.controller import BAD_WRENCH, UNKNOWN, Controller, Wrench
from mb_dynamics.control.tracking.findings import Problem, note
from mb_dynamics.control.tracking.spaces import Model, Workspace, solve
from mb_dynamics.in_place import copy_into
from mb_dynamics.inner import inner


@inner
def take_wrench(controller: Controller, time: int, values: Floats, in_task_frame: bool) -> None:
    """A bad wrench leaves the last one in force until that goes stale."""
    wrench, now = controller.wrench, controller.progress.now
    if now == UNKNOWN:
        return
    time = time or now
    problem, value = Problem.NONE, 0.0
    if abs(time - now) > controller.checker.settings.wrench_timeout:
        problem, value = Problem.OUT_OF_TIME, (time - now) / SECOND
    elif time < wrench.header.time:
        problem, value = Problem.OUT_OF_ORDER, (wrench.header.time - time) / SECOND
    for component in values:
        if not isfinite(component):
            problem = Problem.NOT_FINITE
    if problem != Problem.NONE:
        note(controller.findings[BAD_WRENCH], problem, now, 0, value)
        return
    wrench.header.time = time
    wrench.header.in_task_frame = in_task_frame
    copy_into(wrench.values, values)


@inner
def drop_wrench(wrench: Wrench, model: Model) -> None:
    wrench.header.time = UNKNOWN
    wrench.header.in_task_frame = False
    model.load[IN_TASK_FRAME] = 0.0
    for component in range(WRENCH_SIZE):
        wrench.values[component] = model.load[component] = 0.0


@inner
def add_wrench(wrench: Wrench, model: Model, work: Workspace, space: int) -> int:
    """Solve the point last solved in `space` again under the wrench, if there is one.

    The model keeps it as its load, so that a stop is planned against it.
    """
    if wrench.header.time == UNKNOWN:
        return SUCCESS
    copy_into(model.load, wrench.values)
    model.load[IN_TASK_FRAME] = wrench.header.in_task_frame
    return solve(model, work, space)
