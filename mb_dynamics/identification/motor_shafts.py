"""Gives each coupled motor the shaft that has its rotor and friction, for the fit."""

from dataclasses import replace

from mb_dynamics.description.motors import with_coupled_motors
from mb_dynamics.description.source import open_document
from mb_dynamics.identification.markup import Markup
from mb_dynamics.identification.rewriting import setting
from mb_dynamics.solver.robot import Robot


def with_motor_shafts(robot: Robot) -> Robot:
    """Return the robot as if each of its coupled motors had a <motor>. Its `urdf` stays."""
    motors = robot.gearboxes.motors.values()
    if all(motor.shaft in robot.joints for motor in motors):
        return robot
    markup, mechanism = Markup(robot.urdf), robot.assembly.mechanism
    for motor in motors:
        setting(markup.root, "motor", {"name": motor.name})
    shafts = {motor.shaft for motor in mechanism.motors}
    mechanism = replace(
        mechanism,
        couplings=tuple(each for each in mechanism.couplings if shafts.isdisjoint(each.weights)),
        home_guess=dict(zip(robot.joints, robot.home.tolist(), strict=True)),
    )
    mechanism = with_coupled_motors(mechanism, open_document(markup.edited(), {}))
    return Robot(mechanism, robot.urdf, path=robot.path)
