"""How the controller stops, faults, takes hold of the robot and lets go of it."""

from mb_dynamics.control.cycle import SUCCESS
from mb_dynamics.control.inner import inner
from mb_dynamics.control.motion import ACCELERATION, ACTUATOR_SPACE, POSITION, VELOCITY, hold
from mb_dynamics.control.records import copy_into
from mb_dynamics.control.tracking.checking import plan_stop
from mb_dynamics.control.tracking.controller import (
    COMMAND,
    CUT,
    FAULT,
    Controller,
    is_braking,
    is_floating,
    is_moving,
    motion_in,
    spare_slot,
    use_slot,
)
from mb_dynamics.control.tracking.findings import note
from mb_dynamics.control.tracking.spaces import (
    EFFORT,
    carry_payload,
    fork,
    solve,
    translate,
)
from mb_dynamics.control.tracking.wrench import drop_wrench


@inner
def stop(controller: Controller, cause: int, actuator: int, value: float) -> None:
    """Brake to a hold, along the path of the present motion."""
    progress, motions = controller.progress, controller.motions
    if is_moving(progress, motions) and not is_braking(progress, motions):
        motion = motion_in(motions, progress.slot)
        plan_stop(controller.checker, controller.reference, motion, progress.now)
        use_slot(progress, progress.slot)
        note(controller.findings[CUT], cause, progress.now, actuator, value)


@inner
def fault(controller: Controller, problem: int, actuator: int, value: float) -> None:
    """Latch the first fault, and brake."""
    progress = controller.progress
    if not progress.at_fault and (progress.active or progress.commanding):
        progress.at_fault = True
        progress.generation += 1
        note(controller.findings[FAULT], problem, progress.now, actuator, value)
    stop(controller, problem, actuator, value)


@inner
def stand(controller: Controller, cause: int) -> None:
    """Hold the reference's last position from now on, without braking."""
    progress = controller.progress
    if is_moving(progress, controller.motions) and not is_braking(progress, controller.motions):
        note(controller.findings[CUT], cause, progress.now, 0, 0.0)
    slot = spare_slot(progress)
    position = controller.reference.points[progress.space, POSITION]
    hold(motion_in(controller.motions, slot), progress.space, position)
    use_slot(progress, slot)
    progress.history_count = 0


@inner
def solve_measured(controller: Controller) -> bool:
    """Solve the measured pose at rest; False if there is no such pose."""
    model, point = controller.checker.model, controller.measured.points[ACTUATOR_SPACE]
    for actuator, servo in enumerate(controller.servos):
        point[POSITION, actuator] = servo.position
        point[VELOCITY, actuator] = point[ACCELERATION, actuator] = 0.0
    carry_payload(model, controller.progress.now)
    return solve(model, controller.measured, ACTUATOR_SPACE) == SUCCESS


@inner
def displacement(controller: Controller) -> float:
    """How far the actuator that is furthest from the reference is."""
    positions = controller.reference.outcomes[controller.progress.space, POSITION]
    furthest = 0.0
    for actuator, servo in enumerate(controller.servos):
        furthest = max(furthest, abs(servo.position - positions[actuator]))
    return furthest


@inner
def anchor(controller: Controller, cause: int) -> None:
    """Take the measured pose, as last solved, for the reference."""
    progress, reference, measured = controller.progress, controller.reference, controller.measured
    # Redundant actuators are measured with some disagreement, which the reference must not keep.
    copy_into(
        measured.points[ACTUATOR_SPACE, POSITION], measured.outcomes[ACTUATOR_SPACE, POSITION]
    )
    progress.in_both_spaces = translate(controller.checker.model, measured, ACTUATOR_SPACE, 1)
    fork(reference, measured)
    progress.space = ACTUATOR_SPACE
    stand(controller, cause)


@inner
def anchor_if_displaced(controller: Controller) -> None:
    """A floating robot may have been moved by hand, and its next motion starts where it is."""
    if (
        is_floating(controller.progress, controller.motions, controller.servos)
        and displacement(controller) > controller.checker.settings.start_tolerance
    ):
        anchor(controller, 0)


@inner
def release(controller: Controller) -> None:
    """Give the last command before silence."""
    progress, model = controller.progress, controller.checker.model
    if not progress.commanding:
        return
    drop_wrench(controller.wrench, model)
    # If this fails, the efforts are still those of the last pose that could be solved.
    solve_measured(controller)
    weight = controller.measured.outcomes[ACTUATOR_SPACE, EFFORT]
    settings = controller.checker.settings
    share = settings.feedforward_scale if settings.exit_with_gravity else 0.0
    for actuator, bounds in enumerate(model.bounds):
        effort = share * weight[actuator]
        controller.output[COMMAND, actuator] = min(max(effort, -bounds.effort), bounds.effort)
    progress.commanding = False
    progress.send_command = True
