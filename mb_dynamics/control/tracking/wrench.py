"""The external wrench: taken as it comes, turned into the root frame, dropped when stale."""

from math import cos, isfinite, sin

from mb_dynamics.arrays import Floats
from mb_dynamics.control.cycle import SUCCESS
from mb_dynamics.control.inner import inner
from mb_dynamics.control.motion import POSITION, SECOND, TASK_SPACE
from mb_dynamics.control.records import copy_into
from mb_dynamics.control.tracking.controller import BAD_WRENCH, UNKNOWN, Controller, Wrench
from mb_dynamics.control.tracking.findings import Problem, note
from mb_dynamics.control.tracking.spaces import WRENCH_SIZE, Model, Workspace, solve, translate

_UNREACHED = -1


@inner
def take_wrench(controller: Controller, time: int, values: Floats, in_task_frame: bool) -> None:
    """A bad wrench leaves the last one in force until that goes stale."""
    wrench, now = controller.wrench, controller.progress.now
    if now == UNKNOWN:
        return
    time = time or now
    problem, value = Problem.NONE, 0.0
    if in_task_frame and not wrench.header.orientation_known:
        problem = Problem.UNKNOWN_ORIENTATION
    elif abs(time - now) > controller.checker.settings.wrench_timeout:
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
    for component in range(WRENCH_SIZE):
        wrench.values[component] = model.load[component] = 0.0


@inner
def add_wrench(wrench: Wrench, model: Model, work: Workspace, space: int) -> int:
    """Solve the point last solved in `space` again under the wrench, if there is one.

    The model keeps it as its load, so that a stop is planned against it.
    """
    if wrench.header.time == UNKNOWN:
        return SUCCESS
    if wrench.header.in_task_frame and not (
        space == TASK_SPACE or translate(model, work, space, 1)
    ):
        return _UNREACHED
    copy_into(model.load, wrench.values)
    if wrench.header.in_task_frame:
        for axis in range(3):
            column = wrench.angle_columns[axis]
            angle = wrench.constant_angles[axis]
            if column >= 0:
                angle = work.points[TASK_SPACE, POSITION, column]
            _turn(model.load[:3], axis, angle)
            _turn(model.load[3:], axis, angle)
    return solve(model, work, space)


@inner
def _turn(vector: Floats, axis: int, angle: float) -> None:
    first, second = (axis + 1) % 3, (axis + 2) % 3
    along, across = vector[first], vector[second]
    vector[first] = cos(angle) * along - sin(angle) * across
    vector[second] = sin(angle) * along + cos(angle) * across
