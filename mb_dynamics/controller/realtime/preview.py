"""A preview of the coming commands, for a downstream controller that follows trajectories.

Every preview ends in a stop along the path, so the robot comes to rest if no other follows.
"""

from typing import NamedTuple

import numpy as np

from mb_dynamics.compiler.signature import SUCCESS
from mb_dynamics.controller.checking import can_follow, can_stop, plan_stop
from mb_dynamics.controller.model import EFFORT, KernelMemory, copy_memory, scale_efforts, solve_at
from mb_dynamics.controller.modes import COMMANDS, has_trait
from mb_dynamics.controller.realtime.reference import follows_frame, is_streamed
from mb_dynamics.controller.state import OUTPUT_EFFORT, Controller
from mb_dynamics.core.arrays import Floats, Integers
from mb_dynamics.core.in_place import copy_into, fill
from mb_dynamics.core.jit import by_reference, inner
from mb_dynamics.core.records import duplicate, record
from mb_dynamics.trajectory import spline
from mb_dynamics.trajectory.spline import ACCELERATION, NEVER, POSITION, SECOND, Spline

#: A preview is renewed this often, and whenever the motion changes.
PREVIEW_PERIOD = SECOND // 50

# The stop starts this long after the next preview is due, so that several in a row may be lost.
_RESERVE = SECOND // 10
# The first point lies this far back, for a receiver whose clock is a little behind.
_LEAD_IN = SECOND // 100
_PATH_ROWS, _STOP_ROWS = 120, 30
MAX_ROWS = 1 + _PATH_ROWS + _STOP_ROWS


@by_reference
class Preview(NamedTuple):
    times: Integers
    #: For each time, the actuators' positions, velocities, accelerations and efforts.
    rows: Floats
    #: Scratch.
    timing: spline.SplineTiming
    memory: KernelMemory


def new_preview(controller: Controller) -> Preview:
    return Preview(
        np.zeros(MAX_ROWS, dtype=np.int64),
        np.zeros((MAX_ROWS, EFFORT + 1, len(controller.tunings))),
        record(spline.SplineTiming),
        duplicate(controller.reference.memory),
    )


@inner
def write_preview(controller: Controller, preview: Preview) -> int:
    """Fill the preview, and return its number of rows, or 0 if there is none."""
    now, checker, reference = controller.state.now, controller.checker, controller.reference
    # A stamp of 0 would mean "on arrival".
    if now <= 1:
        return 0
    if not has_trait(controller.state.mode, COMMANDS):
        return _write_standstill(controller, preview)
    motions, slot, timing = reference.motions, reference.active.slot, preview.timing
    original = motions.timings[slot]
    timing.count, timing.delay = original.count, original.delay
    timing.stop_start, timing.stop_duration = original.stop_start, original.stop_duration
    motion = Spline(
        motions.times[slot],
        motions.spaces[slot],
        motions.knots[slot],
        timing,
        motions.links[slot],
        motions.travels[slot],
    )

    step = max(checker.settings.period, (PREVIEW_PERIOD + _RESERVE) // _PATH_ROWS)
    count = max((PREVIEW_PERIOD + _RESERVE) // step, 2)
    # Beyond its last point, a stream has not been checked. Nor has the way with a moving frame.
    while count > 1 and (is_streamed(reference) or follows_frame(reference, now)):
        if _can_continue(controller, preview, motion, now + (count - 1) * step):
            break
        count //= 2
    copy_memory(preview.memory, reference.memory)
    for row in range(count):
        if not _write_row(controller, preview, motion, row + 1, now + row * step):
            return 0

    start = preview.times[count]
    if start < spline.rest_time(motion) and timing.stop_start == NEVER:
        plan_stop(checker, preview.memory, motion, start)
    duration = max(spline.rest_time(motion) - start, _STOP_ROWS * step)
    for row in range(1, _STOP_ROWS + 1):
        time = start + duration * row // _STOP_ROWS
        if not _write_row(controller, preview, motion, count + row, time):
            return 0

    preview.times[0] = max(now - _LEAD_IN, 1)
    spline.extrapolate(preview.rows[1], (preview.times[0] - now) / SECOND, preview.rows[0])
    copy_into(preview.rows[0, EFFORT], preview.rows[1, EFFORT])
    return 1 + count + _STOP_ROWS


@inner
def _can_continue(controller: Controller, preview: Preview, motion: Spline, time: int) -> bool:
    """Return whether the motion is within the limits until `time`, and can stop from there."""
    checker = controller.checker
    copy_memory(checker.trial, controller.reference.memory)
    if not can_follow(checker, motion, controller.state.now, time, False):
        return False
    copy_memory(preview.memory, checker.trial)
    return can_stop(checker, preview.memory, motion, time)


@inner
def _write_row(
    controller: Controller, preview: Preview, motion: Spline, row: int, time: int
) -> bool:
    checker = controller.checker
    model, settings, trial = checker.model, checker.settings, checker.trial
    space, status = solve_at(model, preview.memory, motion, time)
    if status != SUCCESS:
        return False
    preview.times[row] = time
    for order in range(ACCELERATION + 1):
        copy_into(preview.rows[row, order], preview.memory.outputs[space, order])
    copy_memory(trial, preview.memory)
    space, status = solve_at(model, trial, motion, time + settings.lead)
    efforts = trial.outputs[space, EFFORT]
    scale_efforts(model, settings.feedforward_scale, efforts, preview.rows[row, EFFORT])
    return status == SUCCESS


@inner
def _write_standstill(controller: Controller, preview: Preview) -> int:
    now, command = controller.state.now, controller.output.command
    preview.times[0], preview.times[1] = max(now - _LEAD_IN, 1), now + SECOND
    for row in preview.rows[:2]:
        for order in range(EFFORT):
            fill(row[order], 0.0)
        copy_into(row[POSITION], command[POSITION])
        copy_into(row[EFFORT], command[OUTPUT_EFFORT])
    return 2
