"""The names and SI units of the columns that a robot's tables may have."""

import argparse

from mb_dynamics.model.mechanism import POSE_COORDINATES, JointKind
from mb_dynamics.solver.robot import Robot
from mb_dynamics.tables.units import rate_of

RATES = ("", "_vel", "_acc")
WRENCH = {
    f"{part}_{axis}": unit for part, unit in (("force", "N"), ("moment", "N m")) for axis in "xyz"
}
PAYLOAD = "payload_mass"


def add_columns_option(parser: argparse.ArgumentParser) -> None:
    names = 'a table\'s own column names, for ours; a unit may follow, as in "Zeit=t [ms],Weg 1=x"'
    parser.add_argument(
        "--columns", action=_Joined, default="", metavar="THEIRS=OURS,...", help=names
    )


class _Joined(argparse.Action):
    """Joins the values of a repeated option, since messages suggest one more."""

    def __call__(self, _: object, found: argparse.Namespace, value: object, *__: object) -> None:
        found.columns = f"{found.columns},{value}".removeprefix(",")


def known_columns(robot: Robot) -> dict[str, str]:
    joints = {
        joint.name: "m" if joint.kind is JointKind.SLIDER else "rad"
        for joint in robot.mechanism.moving_joints
    }
    task = robot.mechanism.task
    pose = {
        name: "m" if name in ("x", "y", "z") else "rad"
        for name in POSE_COORDINATES
        if task and (name in task.coordinates or name not in joints)
    }
    rates = {
        name + rate: rate_of(unit, order)
        for name, unit in (joints | pose).items()
        for order, rate in enumerate(RATES)
    }
    efforts = {f"{name}_effort": "N" if joints[name] == "m" else "N m" for name in robot.actuators}
    return rates | efforts | dict.fromkeys(motor_columns(robot), "N m") | WRENCH | {PAYLOAD: "kg"}


def motor_columns(robot: Robot) -> list[str]:
    """Return the headings of the coupled motors' efforts, which are before their reductions."""
    return [f"{motor.name}_effort" for motor in robot.gearboxes.motors.values()]
