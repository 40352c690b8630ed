"""The control law: PD feedback with model feedforward and saturation, and the final command."""

from mb_dynamics.controller.model import EFFORT, clip, scale_efforts, share_efforts
from mb_dynamics.controller.modes import Mode
from mb_dynamics.controller.problems import Problem, diagnose
from mb_dynamics.controller.realtime.observer import record_command, solve_estimate, tracking_error
from mb_dynamics.controller.realtime.position_command import command_positions, is_measurement_valid
from mb_dynamics.controller.realtime.reference import look_ahead
from mb_dynamics.controller.realtime.wrench import drop_wrench
from mb_dynamics.controller.state import CLIPPED, OUTPUT_EFFORT, Controller
from mb_dynamics.core.in_place import add_scaled, copy_into, fill
from mb_dynamics.core.jit import inner
from mb_dynamics.model.limits import saturate
from mb_dynamics.trajectory.spline import ACCELERATION, ACTUATOR_SPACE, VELOCITY


@inner
def is_floating(controller: Controller) -> bool:
    """Return whether the robot is only gravity-compensated: idle, with no feedback anywhere."""
    for tuning in controller.tunings:
        if tuning.kp or tuning.kd:
            return False
    is_idle = controller.state.mode in (Mode.HOLDING, Mode.FAULT_HOLDING)
    return is_idle and not controller.drives.close_the_loop


@inner
def command(controller: Controller) -> None:
    """Command τ = scale · τ_model(t + lead) + kp e + kd ė, saturated, with e = q_ref − q."""
    checker, output, now = controller.checker, controller.output, controller.state.now
    settings = checker.settings
    source, space = checker.trial, look_ahead(controller.reference, checker, now + settings.lead)
    if is_floating(controller):
        source, space = controller.observer.memory, ACTUATOR_SPACE
    elif space < 0:
        source, space = controller.reference.memory, controller.reference.active.space

    efforts, excess = output.command[OUTPUT_EFFORT], output.withheld
    for actuator, tuning in enumerate(controller.tunings):
        estimate, model = (
            controller.observer.estimates[actuator],
            source.outputs[space, EFFORT, actuator],
        )
        wanted = (
            settings.feedforward_scale * model
            + tuning.kp * tracking_error(controller, actuator)
            + tuning.kd * (output.reference[VELOCITY, actuator] - estimate.velocity)
        )
        # Feedback may always supply or cancel the model's effort. Only the excess is limited.
        efforts[actuator] = clip(wanted, min(model, 0.0), max(model, 0.0), tuning.max_feedback)
        excess[actuator] = wanted - efforts[actuator]
    share_efforts(checker.model, source.outputs[space], efforts, 1.0)
    add_scaled(excess, 1.0, efforts)  # now the unsaturated efforts
    saturate(efforts, checker.model.effort_range, checker.model.motor_limits)
    for actuator, axis in enumerate(controller.observer.axes):
        unsaturated = excess[actuator]
        if efforts[actuator] != unsaturated:
            diagnose(
                controller.diagnostics[CLIPPED],
                Problem.CLIPPED,
                now,
                actuator,
                unsaturated,
                efforts[actuator],
            )
            axis.saturated_for += settings.period
        else:
            axis.saturated_for = max(axis.saturated_for - settings.period // 2, 0)
    command_positions(controller, is_floating(controller))
    copy_into(output.command[VELOCITY], output.reference[VELOCITY])
    output.flags.efforts = output.flags.motion = output.flags.has_commanded = True
    copy_into(output.planned, source.outputs[space, ACCELERATION])
    record_command(controller, output.planned, output.command[OUTPUT_EFFORT])


@inner
def last_command(controller: Controller) -> None:
    """Command zero velocity, and the gravity effort or zero, as the robot is released."""
    checker, output, reference = controller.checker, controller.output, controller.reference
    drop_wrench(controller)
    if is_measurement_valid(controller) and solve_estimate(controller):
        gravity = controller.observer.memory.outputs[ACTUATOR_SPACE, EFFORT]
    else:
        gravity = reference.memory.outputs[reference.active.space, EFFORT]
    scale = checker.settings.feedforward_scale if checker.settings.exit_with_gravity else 0.0
    scale_efforts(checker.model, scale, gravity, output.command[OUTPUT_EFFORT])
    fill(output.command[VELOCITY], 0.0)
    output.flags.efforts = output.flags.motion = True
