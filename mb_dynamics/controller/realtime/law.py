"""The commands: feedforward plus limited feedback, and what is left when the controller lets go."""

from mb_dynamics.controller.model import EFFORT
from mb_dynamics.controller.modes import Mode
from mb_dynamics.controller.problems import Problem, note
from mb_dynamics.controller.realtime.observer import expect, solve_pose, tracking_error
from mb_dynamics.controller.realtime.reference import look_ahead
from mb_dynamics.controller.realtime.wrench import drop_wrench
from mb_dynamics.controller.state import CLIPPED, ESCALATION, FAULT, OUTPUT_EFFORT, Controller
from mb_dynamics.core.in_place import copy_into, fill
from mb_dynamics.core.jit import inner
from mb_dynamics.trajectory.spline import ACCELERATION, ACTUATOR_SPACE, POSITION, SECOND, VELOCITY

# The share of its velocity limit at which a position command makes up a difference.
_FOLLOWING_SPEED = 0.1


@inner
def is_floating(controller: Controller) -> bool:
    """At rest with no feedback anywhere, the robot's weight is carried wherever it is put."""
    for tuning in controller.tunings:
        if tuning.kp or tuning.kd:
            return False
    is_idle = controller.state.mode in (Mode.HOLDING, Mode.FAULT_HOLDING)
    return is_idle and not controller.drives.close_the_loop


@inner
def command(controller: Controller) -> None:
    """τ = scale · τ_model(t + lead) + kp e + kd ė, within the limits."""
    checker, output, now = controller.checker, controller.output, controller.state.now
    settings = checker.settings
    source, space = checker.trial, look_ahead(controller.reference, checker, now + settings.lead)
    if is_floating(controller):
        source, space = controller.observer.pose, ACTUATOR_SPACE
    elif space < 0:
        source, space = controller.reference.pose, controller.reference.track.space

    for actuator, tuning in enumerate(controller.tunings):
        estimate, axis = controller.observer.estimates[actuator], controller.observer.axes[actuator]
        model, limit = (
            source.outcomes[space, EFFORT, actuator],
            checker.model.bounds[actuator].effort,
        )
        wanted = (
            settings.feedforward_scale * model
            + tuning.kp * tracking_error(controller, actuator)
            + tuning.kd * (output.reference[VELOCITY, actuator] - estimate.velocity)
        )
        # Feedback may always supply the model's effort, or take it back; only the rest is limited.
        effort = _clip(wanted, min(model, 0.0), max(model, 0.0), tuning.max_feedback)
        effort = _clip(effort, 0.0, 0.0, limit)
        if effort != wanted:
            note(
                controller.reports[CLIPPED],
                Problem.CLIPPED,
                now,
                actuator,
                wanted,
                effort,
            )
            axis.saturated_for += settings.period
        else:
            axis.saturated_for = max(axis.saturated_for - settings.period // 2, 0)
        output.command[OUTPUT_EFFORT, actuator] = effort
    _command_positions(controller)
    copy_into(output.command[VELOCITY], output.reference[VELOCITY])
    output.fresh.efforts = output.fresh.motion = output.fresh.ever = True
    copy_into(output.planned, source.outcomes[space, ACCELERATION])
    expect(controller, output.planned, output.command[OUTPUT_EFFORT])


@inner
def last_command(controller: Controller) -> None:
    """The robot's weight, or nothing, and no velocity."""
    checker, output, reference = controller.checker, controller.output, controller.reference
    drop_wrench(controller.wrench, checker.model)
    if _is_measurement_sound(controller) and solve_pose(controller):
        weight = controller.observer.pose.outcomes[ACTUATOR_SPACE, EFFORT]
    else:
        weight = reference.pose.outcomes[reference.track.space, EFFORT]
    share = checker.settings.feedforward_scale if checker.settings.exit_with_gravity else 0.0
    for actuator, bounds in enumerate(checker.model.bounds):
        effort = _clip(share * weight[actuator], 0.0, 0.0, bounds.effort)
        output.command[OUTPUT_EFFORT, actuator] = effort
    fill(output.command[VELOCITY], 0.0)
    output.fresh.efforts = output.fresh.motion = True


@inner
def follow_measurement(controller: Controller) -> None:
    """Keep the position command beside a released robot, lest it leap when power returns.

    The dead band lets a drive that has power stand firm.
    """
    positions = controller.output.command[POSITION]
    for actuator, tuning in enumerate(controller.tunings):
        measured = controller.observer.accepted[actuator].position
        near = _clip(positions[actuator], measured, measured, tuning.goal_tolerance / 4)
        if near != positions[actuator] and _is_measurement_sound(controller):
            speed = _FOLLOWING_SPEED * controller.checker.model.bounds[actuator].velocity
            last = positions[actuator]
            positions[actuator] = _clip(
                near, last, last, speed * max(controller.state.elapsed, 0) / SECOND
            )
            controller.output.fresh.motion = True


@inner
def would_leap(controller: Controller) -> bool:
    """Whether taking hold at a doubtful measurement would step the drives' position command."""
    if controller.state.mode != Mode.FAULT_RELEASED or not controller.drives.close_the_loop:
        return False
    for actuator, tuning in enumerate(controller.tunings):
        measured = controller.observer.accepted[actuator].position
        is_far = (
            abs(measured - controller.output.command[POSITION, actuator]) > tuning.goal_tolerance
        )
        if is_far and not (tuning.kp or tuning.kd) and _has_jumped(controller):
            return controller.output.fresh.ever
    return False


@inner
def _command_positions(controller: Controller) -> None:
    """The reference's, but with no step after a gap in the cycles or a change of reference."""
    state, output = controller.state, controller.output
    # Drives that are off must find the command at the robot when they come on.
    is_off = state.mode in (Mode.UNPOWERED, Mode.FAULT_EMERGENCY_STOP)
    is_driven = not (is_off or is_floating(controller))
    usual = 2 * max(state.elapsed_before, controller.checker.settings.period)
    seconds = min(abs(state.elapsed), usual) / SECOND
    for actuator, bounds in enumerate(controller.checker.model.bounds):
        wanted, last = output.reference[POSITION, actuator], output.command[POSITION, actuator]
        speed = max(
            abs(output.reference[VELOCITY, actuator]), abs(output.command[VELOCITY, actuator])
        )
        if is_driven:
            wanted = _clip(
                wanted, last, last, (speed + _FOLLOWING_SPEED * bounds.velocity) * seconds
            )
        output.command[POSITION, actuator] = wanted


@inner
def _has_jumped(controller: Controller) -> bool:
    for kind in (FAULT, ESCALATION):
        if controller.reports[kind].problem in (
            Problem.POSITION_JUMP,
            Problem.MEASUREMENT_UNSOLVED,
        ):
            return True
    return False


@inner
def _is_measurement_sound(controller: Controller) -> bool:
    """Whether it tells where the robot is, for all that is known."""
    if controller.state.mode == Mode.FAULT_RELEASED and _has_jumped(controller):
        return False
    for accepted in controller.observer.accepted:
        if abs(controller.state.now - accepted.time) > controller.checker.settings.state_timeout:
            return False
    return True


@inner
def _clip(value: float, low: float, high: float, margin: float) -> float:
    """Into [low − margin, high + margin]. What is not a number gives the middle."""
    if value != value:
        return (low + high) / 2
    return min(max(value, low - margin), high + margin)
