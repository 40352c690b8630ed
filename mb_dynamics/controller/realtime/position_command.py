"""The position command, which is rate-limited so that a drive that follows it never jumps."""

from mb_dynamics.controller.model import clip
from mb_dynamics.controller.modes import Mode
from mb_dynamics.controller.problems import Problem
from mb_dynamics.controller.realtime.observer import are_fresh
from mb_dynamics.controller.state import ESCALATION, FAULT, Controller
from mb_dynamics.core.jit import inner
from mb_dynamics.trajectory.spline import POSITION, SECOND, VELOCITY

# The fraction of the velocity limit at which a position command catches up with its target.
_CATCH_UP = 0.1


@inner
def command_positions(controller: Controller, is_floating: bool) -> None:
    """Command the reference's positions, with no step after missed cycles or a new reference."""
    state, output = controller.state, controller.output
    # While the drives are off, the command must stay at the robot, ready for power to return.
    is_off = state.mode in (Mode.UNPOWERED, Mode.FAULT_EMERGENCY_STOP)
    is_driven = not (is_off or is_floating)
    max_elapsed = 2 * max(state.elapsed_before, controller.checker.settings.period)
    seconds = min(abs(state.elapsed), max_elapsed) / SECOND
    for actuator, bounds in enumerate(controller.checker.model.bounds):
        target, last = output.reference[POSITION, actuator], output.command[POSITION, actuator]
        velocity = output.reference[VELOCITY, actuator]
        speed = max(abs(velocity), abs(output.command[VELOCITY, actuator]))
        if is_driven:
            target = clip(target, last, last, (speed + _CATCH_UP * bounds.velocity) * seconds)
        output.command[POSITION, actuator] = target


@inner
def follow_measurement(controller: Controller) -> None:
    """Keep the command near a released robot, so that it does not jump when power returns.

    A dead band lets a drive that still has power hold its position.
    """
    positions = controller.output.command[POSITION]
    for actuator, tuning in enumerate(controller.tunings):
        measured = controller.observer.accepted[actuator].position
        near = clip(positions[actuator], measured, measured, tuning.goal_tolerance / 4)
        if near != positions[actuator] and is_measurement_valid(controller):
            speed = _CATCH_UP * controller.checker.model.bounds[actuator].velocity
            last, step = positions[actuator], speed * max(controller.state.elapsed, 0) / SECOND
            positions[actuator] = clip(near, last, last, step)
            controller.output.flags.motion = True


@inner
def would_jump(controller: Controller) -> bool:
    """Return whether a reset would step the position command to a measurement that has jumped."""
    if controller.state.mode != Mode.FAULT_RELEASED or not controller.drives.close_the_loop:
        return False
    for actuator, tuning in enumerate(controller.tunings):
        measured = controller.observer.accepted[actuator].position
        step = abs(measured - controller.output.command[POSITION, actuator])
        has_gains = tuning.kp != 0 or tuning.kd != 0
        if step > tuning.goal_tolerance and not has_gains and _has_jumped(controller):
            return controller.output.flags.has_commanded
    return False


@inner
def is_measurement_valid(controller: Controller) -> bool:
    """Return whether the accepted measurements are recent and not known to be wrong."""
    if controller.state.mode == Mode.FAULT_RELEASED and _has_jumped(controller):
        return False
    return are_fresh(controller, controller.observer.accepted)


@inner
def _has_jumped(controller: Controller) -> bool:
    causes = (Problem.POSITION_JUMP, Problem.MEASUREMENT_UNSOLVED)
    reports = controller.diagnostics
    return reports[FAULT].problem in causes or reports[ESCALATION].problem in causes
