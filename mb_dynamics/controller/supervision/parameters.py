"""The controller's parameters, and the defaults that follow from the robot."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from math import inf

import numpy as np

from mb_dynamics.controller.settings import Settings, Tuning
from mb_dynamics.core.parameters import for_each, parameter
from mb_dynamics.core.records import records
from mb_dynamics.solver.robot import Robot
from mb_dynamics.trajectory.spline import SECOND

_TIMEOUT = (1e-4, 60)


def _for_each_actuator(description: str) -> tuple[float, ...]:
    return parameter((-1.0,), description, (-1, inf), items=float, live=True)


@dataclass(frozen=True)
class ControllerParameters:
    trigger: str = parameter(
        "timer",
        "Cycle on the node's clock, or once for each measurement, at its stamp.",
        choices=("timer", "joint_states"),
    )
    rate: float = parameter(
        1000.0, "Cycles per second; with `trigger: joint_states`, the rate expected.", (1, 20_000)
    )
    drive_mode: str = parameter(
        "auto",
        "What the drives follow. `auto` is `torque` unless the position or velocity commands or "
        "`~/joint_trajectory` have a subscriber.",
        choices=("auto", "torque", "position", "velocity"),
    )
    kp: tuple[float, ...] = parameter(
        (0.0,),
        "Position gain: one for each actuator, or one for all.",
        (0, inf),
        items=float,
        live=True,
    )
    kd: tuple[float, ...] = parameter(
        (0.0,),
        "Velocity gain: one for each actuator, or one for all.",
        (0, inf),
        items=float,
        live=True,
    )
    lead: float = parameter(
        -1.0,
        "Seconds by which the command's feedforward term alone is advanced: half a period plus "
        "the transport's delay. Negative for half a period.",
        (-1, 0.1),
        live=True,
    )
    feedforward_scale: float = parameter(
        1.0,
        "The share of the feedforward term that goes into each command, the last too.",
        (0, 1),
        live=True,
    )
    payload_mass: float = parameter(
        0.0,
        "Kilograms at the task frame's origin, until `~/payload` says otherwise.",
        (0, inf),
        live=True,
    )
    friction_velocity: float = parameter(
        0.0,
        "Friction is `tanh(v / friction_velocity)` of its full value; at 0, `sign(v)`.",
        (0, inf),
    )
    state_timeout: float = parameter(
        0.1, "Seconds after which a measurement is stale.", _TIMEOUT, live=True
    )
    reference_timeout: float = parameter(
        0.1, "Seconds for which a streamed point is extrapolated.", _TIMEOUT, live=True
    )
    wrench_timeout: float = parameter(
        0.1, "Seconds after which a wrench counts as zero.", _TIMEOUT, live=True
    )
    reference_smoothing: float = parameter(
        0.05,
        "Seconds in which the reference joins a streamed point's path; a few stream periods.",
        (0.001, 1),
        live=True,
    )
    max_reference_jump: float = parameter(
        0.01,
        "How far a streamed point may be from the reference, in metres or radians.",
        (0, inf),
        live=True,
    )
    start_tolerance: float = parameter(
        0.005,
        "How far a trajectory may start from the reference, in metres or radians; its velocity "
        "may differ by ten times that per second.",
        (0, inf),
        live=True,
    )
    max_tracking_error: float = parameter(
        -1.0,
        "An actuator's error that is a fault, in radians or metres. Negative for 0.1 units; 0 for "
        "no limit.",
        (-1, inf),
        live=True,
    )
    goal_tolerance: tuple[float, ...] = _for_each_actuator(
        "How near its goal an actuator must be measured for `finished`. Negative for 0.01 units."
    )
    goal_timeout: float = parameter(
        0.5, "Seconds after a trajectory's end in which the robot must arrive.", (0, 60), live=True
    )
    max_feedback: tuple[float, ...] = _for_each_actuator(
        "How far a command may lie outside the range from 0 to the model's effort. Negative for a "
        "third of the effort limit."
    )
    saturation_timeout: float = parameter(
        0.1, "Seconds for which a command may be clipped.", _TIMEOUT, live=True
    )
    max_position_jump: tuple[float, ...] = _for_each_actuator(
        "What counts and noise may add to a measured position. Negative for 0.025 units."
    )
    stiction: tuple[float, ...] = _for_each_actuator(
        "The feedback under which an actuator may stay still. Negative for twice the joint's "
        "friction."
    )
    min_singularity_margin: float = parameter(
        0.01,
        "How near to a singularity a reference may go. The margin is 0 at one and about 1 at best.",
        (0, 1),
        live=True,
    )
    min_stop_time: float = parameter(
        0.05,
        "Seconds that a stop takes, unless the effort limits need more.",
        (0.001, 10),
        live=True,
    )
    exit_effort: str = parameter(
        "gravity",
        "The last command before the node falls silent.",
        choices=("gravity", "zero"),
        live=True,
    )
    max_points: int = parameter(
        100_000, "Room for a trajectory and what runs before it.", (16, 10_000_000)
    )

    @property
    def names_a_servo_drive(self) -> bool:
        return self.drive_mode in ("position", "velocity")

    def write_to(self, settings: Settings) -> None:
        """Each setting is one word that stands alone, so the loop may be running."""
        settings.on_measurement = self.trigger == "joint_states"
        settings.exit_with_gravity = self.exit_effort == "gravity"
        settings.period = round(SECOND / self.rate)
        settings.lead = settings.period // 2 if self.lead < 0 else round(self.lead * SECOND)
        for name in {field.name for field in fields(self)} - {"lead"}:
            if kind := Settings.__annotations__.get(name):
                value = getattr(self, name)
                setattr(settings, name, round(value * SECOND) if kind is int else value)

    def tunings_for(self, robot: Robot) -> Sequence[Tuning]:
        """Raises ValueError for a list that does not fit the actuators."""
        system, actuated = robot.system, robot.mechanism.actuated
        limits = [robot.limits[name] for name in robot.actuators]
        efforts = np.array([own.effort for own in limits])
        # A radian, or for a slider the robot's size; but at most half of the actuator's range.
        halves = np.array([(own.upper - own.lower) / 2 or inf for own in limits])
        unit = np.minimum(system.joint_scale[actuated], halves)
        defaults = {
            "max_feedback": efforts / 3,
            "max_tracking_error": 0.1 * unit,
            "max_position_jump": 0.025 * unit,
            "goal_tolerance": 0.01 * unit,
            "stiction": 2 * system.tree.friction[actuated],
        }
        given = vars(self) | {"max_tracking_error": (self.max_tracking_error or inf,)}
        tunings = records(Tuning, len(limits))
        table = np.asarray(tunings)
        for name in ("kp", "kd", *defaults):
            values = for_each(robot.actuators, name, given[name])
            table[name] = np.where(values < 0, defaults.get(name, 0.0), values)
        table["max_drift"] = 0.1 * unit
        return tunings
