"""The reference: the motion in use, its point in each cycle, and how it is stopped or replaced."""

from mb_dynamics.compiler.signature import SUCCESS
from mb_dynamics.controller.checking import Checker, plan_stop
from mb_dynamics.controller.model import (
    KernelMemory,
    follow,
    fork,
    solve_joints,
    translate,
)
from mb_dynamics.controller.state import OWN_SLOTS, Reference, Track, motion_in
from mb_dynamics.core.in_place import copy_into
from mb_dynamics.core.jit import inner
from mb_dynamics.trajectory.spline import (
    ACTUATOR_SPACE,
    NEVER,
    POSITION,
    VELOCITY,
    SplineTiming,
    hold,
    rest_time,
)


@inner
def spare_slot(track: Track) -> int:
    """The loop's own slot that is not in use."""
    return OWN_SLOTS[1] if track.slot == OWN_SLOTS[0] else OWN_SLOTS[0]


@inner
def use_slot(track: Track, slot: int) -> None:
    track.slot = slot
    track.generation += 1
    track.exists = True


@inner
def holds_a_stream(slot: int, timing: SplineTiming) -> bool:
    """One that is running. Only a stream gives the loop's own slots more than one knot."""
    return slot >= OWN_SLOTS[0] and timing.count > 1 and timing.stop_start == NEVER


@inner
def is_streamed(reference: Reference) -> bool:
    return holds_a_stream(reference.track.slot, reference.motions.timings[reference.track.slot])


@inner
def at_rest_from(reference: Reference) -> int:
    """NEVER for a stream, even one that stands still."""
    if is_streamed(reference):
        return NEVER
    return rest_time(motion_in(reference.motions, reference.track.slot))


@inner
def is_braking(reference: Reference, now: int) -> bool:
    has_stop = reference.motions.timings[reference.track.slot].stop_start != NEVER
    return has_stop and now < at_rest_from(reference)


@inner
def look_ahead(reference: Reference, checker: Checker, time: int) -> int:
    """Solve the motion at `time` in the trial workspace. Return its space, or -1 on failure."""
    fork(checker.trial, reference.pose)
    motion = motion_in(reference.motions, reference.track.slot)
    space, status = follow(checker.model, checker.trial, motion, time)
    return space if status == SUCCESS else -1


@inner
def advance(reference: Reference, checker: Checker, now: int) -> bool:
    """Move the reference's pose on to `now`; False if that cannot be solved."""
    track, space = reference.track, look_ahead(reference, checker, now)
    if space < 0:
        return False
    fork(reference.pose, checker.trial)
    if track.in_both_spaces or space != track.space:
        track.in_both_spaces = translate(checker.model, reference.pose, space, 1)
    track.space = space
    # Checks set out from here, so the passive joints must keep up.
    for each in range(2):
        if each == space or track.in_both_spaces:
            solve_joints(checker.model, reference.pose, each)
    return True


@inner
def brake(reference: Reference, checker: Checker, now: int) -> None:
    """Stop along the path of the present motion."""
    track = reference.track
    if now < at_rest_from(reference) and not is_braking(reference, now):
        plan_stop(checker, reference.pose, motion_in(reference.motions, track.slot), now)
        use_slot(track, track.slot)


@inner
def stand(reference: Reference) -> None:
    """Hold the last position from now on, without braking."""
    track = reference.track
    slot = spare_slot(track)
    hold(motion_in(reference.motions, slot), track.space, reference.pose.points[track.space, 0])
    use_slot(track, slot)


@inner
def restart_at(reference: Reference, checker: Checker, pose: KernelMemory) -> None:
    """Hold a pose that has been solved at rest in actuator space."""
    # Redundant actuators are measured with some disagreement, which the reference must not keep.
    copy_into(pose.points[ACTUATOR_SPACE, POSITION], pose.outcomes[ACTUATOR_SPACE, POSITION])
    reference.track.in_both_spaces = translate(checker.model, pose, ACTUATOR_SPACE, 1)
    fork(reference.pose, pose)
    reference.track.space = ACTUATOR_SPACE
    stand(reference)


@inner
def set_velocity(reference: Reference, now: int, actuator: int, velocity: float) -> None:
    """Let a reference that has just been restarted set out at a velocity."""
    reference.motions.times[reference.track.slot, 0] = now
    reference.motions.knots[reference.track.slot, 0, VELOCITY, actuator] = velocity
