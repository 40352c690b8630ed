"""The reference: the active motion, its set-point in each cycle, and how it is stopped or reset."""

from mb_dynamics.compiler.signature import SUCCESS
from mb_dynamics.controller.checking import Checker, plan_stop
from mb_dynamics.controller.model import KernelMemory, copy_memory, solve_at, solve_joints
from mb_dynamics.controller.spaces import convert_space
from mb_dynamics.controller.state import LOOP_SLOTS, ActiveMotion, Reference, motion_in
from mb_dynamics.core.in_place import copy_into
from mb_dynamics.core.jit import inner
from mb_dynamics.trajectory import spline
from mb_dynamics.trajectory.spline import ACTUATOR_SPACE, NEVER, POSITION


@inner
def spare_slot(track: ActiveMotion) -> int:
    """Return the slot of the loop's own double buffer that is not in use."""
    return LOOP_SLOTS[1] if track.slot == LOOP_SLOTS[0] else LOOP_SLOTS[0]


@inner
def use_slot(track: ActiveMotion, slot: int) -> None:
    track.slot = slot
    track.generation += 1
    track.exists = True


@inner
def has_stream(slot: int, timing: spline.SplineTiming) -> bool:
    """Return whether a slot has a running stream, the loop's only motion with several knots."""
    return slot >= LOOP_SLOTS[0] and timing.count > 1 and timing.stop_start == NEVER


@inner
def is_streamed(reference: Reference) -> bool:
    return has_stream(reference.active.slot, reference.motions.timings[reference.active.slot])


@inner
def needs_frame(motion: spline.Spline, now: int) -> bool:
    """Return whether a motion still depends on a moving frame. A stop keeps its forecast."""
    for link in motion.links:
        if link.source != spline.NO_SOURCE and now < link.until:
            return motion.timing.stop_start == NEVER
    return False


@inner
def follows_frame(reference: Reference, now: int) -> bool:
    return needs_frame(motion_in(reference.motions, reference.active.slot), now)


@inner
def at_rest_from(reference: Reference) -> int:
    """Return the time at which the reference comes to rest. It is NEVER for any running stream."""
    if is_streamed(reference):
        return NEVER
    return spline.rest_time(motion_in(reference.motions, reference.active.slot))


@inner
def is_braking(reference: Reference, now: int) -> bool:
    has_stop = reference.motions.timings[reference.active.slot].stop_start != NEVER
    return has_stop and now < at_rest_from(reference)


@inner
def runs_trajectory(reference: Reference, now: int) -> bool:
    is_under_way = now < at_rest_from(reference) and not is_braking(reference, now)
    return is_under_way and not is_streamed(reference)


@inner
def look_ahead(reference: Reference, checker: Checker, time: int) -> int:
    """Solve the motion at `time` in `checker.trial`. Return its space, or -1 on failure."""
    copy_memory(checker.trial, reference.memory)
    motion = motion_in(reference.motions, reference.active.slot)
    space, status = solve_at(checker.model, checker.trial, motion, time)
    return space if status == SUCCESS else -1


@inner
def advance(reference: Reference, checker: Checker, now: int) -> bool:
    """Move the reference to its set-point at `now`. Return whether that could be solved."""
    track, space = reference.active, look_ahead(reference, checker, now)
    if space < 0:
        return False
    copy_memory(reference.memory, checker.trial)
    if track.in_both_spaces or space != track.space:
        track.in_both_spaces = convert_space(checker.model, reference.memory, space, 1)
    track.space = space
    # Checks start from this configuration, so the passive joints must be up to date.
    for each in range(2):
        if each == space or track.in_both_spaces:
            solve_joints(checker.model, reference.memory, each)
    return True


@inner
def brake(reference: Reference, checker: Checker, now: int) -> None:
    """Stop along the path of the present motion."""
    track = reference.active
    if now < at_rest_from(reference) and not is_braking(reference, now):
        plan_stop(checker, reference.memory, motion_in(reference.motions, track.slot), now)
        use_slot(track, track.slot)


@inner
def hold_position(reference: Reference) -> None:
    """Hold the last position from now on, without decelerating."""
    track = reference.active
    slot = spare_slot(track)
    spline.hold(
        motion_in(reference.motions, slot), track.space, reference.memory.points[track.space, 0]
    )
    use_slot(track, slot)


@inner
def restart_at(reference: Reference, checker: Checker, memory: KernelMemory) -> None:
    """Hold a configuration that has been solved at rest in actuator space."""
    # Measurements of redundant actuators disagree slightly, and the reference must be consistent.
    copy_into(memory.points[ACTUATOR_SPACE, POSITION], memory.outputs[ACTUATOR_SPACE, POSITION])
    reference.active.in_both_spaces = convert_space(checker.model, memory, ACTUATOR_SPACE, 1)
    copy_memory(reference.memory, memory)
    reference.active.space = ACTUATOR_SPACE
    hold_position(reference)
