"""The controller's parameters, and the defaults that depend on the robot."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from math import inf

import numpy as np

from mb_dynamics.controller.settings import Settings, Tuning
from mb_dynamics.core.arrays import Floats
from mb_dynamics.core.errors import listing
from mb_dynamics.core.parameters import for_each, parameter
from mb_dynamics.core.records import records
from mb_dynamics.model.limits import MIN_MARGIN
from mb_dynamics.planning.search import EFFORT_SHARE, RISE_TIME, SHORTEST_RISE_TIME, SPEED_SHARE
from mb_dynamics.solver.robot import Robot
from mb_dynamics.trajectory.spline import SECOND


def _live(default: float, description: str, high: float = inf, low: float = 0) -> float:
    return parameter(default, description, (low, high), live=True)


def _timeout(description: str) -> float:
    return _live(0.1, description, low=1e-4, high=60)


def _per_actuator(description: str, default: float = -1.0) -> tuple[float, ...]:
    return parameter((default,), description, (default, inf), items=float, live=True)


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
    kp: tuple[float, ...] = _per_actuator("Position gain: one per actuator, or one for all.", 0.0)
    kd: tuple[float, ...] = _per_actuator("Velocity gain: one per actuator, or one for all.", 0.0)
    lead: float = _live(
        -1.0,
        "Seconds by which only the feedforward term is advanced: half a period plus the transport "
        "delay. Negative for half a period.",
        low=-1,
        high=0.1,
    )
    feedforward_scale: float = _live(
        1.0, "Factor on the feedforward term of every command, including the last.", high=1
    )
    payload_mass: float = _live(
        0.0, "Kilograms at the task frame's origin, until `~/payload` replaces it."
    )
    friction_velocity: float = parameter(
        0.0,
        "Friction is `tanh(v / friction_velocity)` of its full value; at 0, `sign(v)`.",
        (0, inf),
    )
    state_timeout: float = _timeout("Seconds after which a measurement is stale.")
    reference_timeout: float = _timeout("Seconds for which a streamed point or a twist holds.")
    frame_timeout: float = _timeout("Seconds after which a moving frame counts as lost.")
    wrench_timeout: float = _timeout("Seconds after which a wrench counts as zero.")
    moving_base: bool = parameter(
        False, "Take control only once `~/base_imu` has been heard, and not as on a fixed base."
    )
    base_timeout: float = _timeout("Seconds without `~/base_imu`, once heard, that cause a fault.")
    base_smoothing: float = _live(
        0.004, "The time constant, in seconds, of the base's angular acceleration.", high=1
    )
    reference_smoothing: float = _live(
        0.05,
        "Seconds to blend into a streamed point's path; a few stream periods.",
        low=0.001,
        high=1,
    )
    max_reference_jump: float = _live(
        0.01, "Largest jump of a streamed point or a moving frame, in metres or radians."
    )
    start_tolerance: float = _live(
        0.005,
        "Largest distance of a trajectory's start from the reference, in metres or radians; its "
        "velocity may differ by ten times that per second.",
    )
    max_tracking_error: float = _live(
        -1.0,
        "Tracking error that causes a fault, in radians or metres. Negative for 0.1 units; 0 for "
        "no limit.",
        low=-1,
    )
    goal_tolerance: tuple[float, ...] = _per_actuator(
        "Largest measured distance from the goal for `finished`. Negative for 0.01 units."
    )
    goal_timeout: float = _live(
        0.5, "Seconds after a trajectory's end in which the robot must arrive.", high=60
    )
    max_feedback: tuple[float, ...] = _per_actuator(
        "How far a command may lie outside the range from 0 to the model's effort. Negative for a "
        "third of the effort limit."
    )
    saturation_timeout: float = _timeout("Seconds of saturation that cause a fault.")
    max_position_jump: tuple[float, ...] = _per_actuator(
        "Largest position error from quantization and noise. Negative for 0.025 units."
    )
    stiction: tuple[float, ...] = _per_actuator(
        "Feedback below which an actuator may stick. Negative for twice the joint's friction."
    )
    min_singularity_margin: float = _live(
        MIN_MARGIN, "Least margin of a reference: 0 at a singularity, and about 1 at best.", high=1
    )
    min_stop_time: float = _live(
        0.05, "Seconds that a stop takes, unless the effort limits need more.", low=0.001, high=10
    )
    effort_share: float = _live(
        EFFORT_SHARE, "The fraction of each effort limit that a planned move uses.", 1, 0.01
    )
    speed_share: float = _live(SPEED_SHARE, "The same for the velocity limits.", 1, 0.001)
    rise_time: float = _live(
        RISE_TIME,
        "Seconds in which an effort of a planned move may change by its limit.",
        10,
        SHORTEST_RISE_TIME,
    )
    fence_lower: tuple[float, ...] = parameter(
        (), "The least value of each task coordinate, in their order.", (-inf, inf), items=float
    )
    fence_upper: tuple[float, ...] = parameter(
        (), "The greatest value of each.", (-inf, inf), items=float
    )
    max_contact_force: float = _live(0.0, "The external force that causes a fault; 0 for no limit.")
    max_contact_moment: float = _live(0.0, "The same for the external moment.")
    payload_tolerance: float = _live(
        0.0, "Kilograms by which a payload may differ from the announced one; 0 for no check."
    )
    exit_effort: str = parameter(
        "gravity",
        "The last effort before the node stops commanding.",
        choices=("gravity", "zero"),
        live=True,
    )
    max_points: int = parameter(
        100_000, "Point limit for a trajectory and the motion before it.", (16, 10_000_000)
    )

    @property
    def has_servo_drives(self) -> bool:
        return self.drive_mode in ("position", "velocity")

    def write_to(self, settings: Settings) -> None:
        """Update the settings. Each is one independent machine word, so the loop may be running."""
        settings.on_measurement = self.trigger == "joint_states"
        settings.exit_with_gravity = self.exit_effort == "gravity"
        settings.period = round(SECOND / self.rate)
        settings.lead = settings.period // 2 if self.lead < 0 else round(self.lead * SECOND)
        for name in {field.name for field in fields(self)} - {"lead"}:
            if kind := Settings.__annotations__.get(name):
                value = getattr(self, name)
                setattr(settings, name, round(value * SECOND) if kind is int else value)

    def fence_for(self, robot: Robot) -> Floats:
        """Return `Checker.fence`. Raises ValueError unless it fits the task coordinates."""
        names, sides = robot.coordinates, {"fence_lower": -inf, "fence_upper": inf}
        for side in sides:
            if len(getattr(self, side)) not in (0, len(names)):
                raise ValueError(f"parameter {side} needs one value for each of {listing(names)}")
        fence = np.column_stack(
            [getattr(self, side) or [far] * len(names) for side, far in sides.items()]
        )
        for axis in np.flatnonzero(fence[:, 0] > fence[:, 1])[:1]:
            raise ValueError(f"for {names[axis]}, parameter fence_lower is above fence_upper")
        return fence if self.fence_lower or self.fence_upper else np.zeros((0, 2))

    def tunings_for(self, robot: Robot) -> Sequence[Tuning]:
        """Return each actuator's tuning. Raises ValueError if a list has the wrong length."""
        limits = [robot.limits[name] for name in robot.actuators]
        efforts = np.array([max(map(abs, limit.effort_range)) for limit in limits])
        unit = actuator_units(robot)
        defaults = {
            "max_feedback": efforts / 3,
            "max_tracking_error": 0.1 * unit,
            "max_position_jump": 0.025 * unit,
            "goal_tolerance": 0.01 * unit,
            "stiction": _stiction(robot, efforts),
        }
        given = vars(self) | {"max_tracking_error": (self.max_tracking_error or inf,)}
        tunings = records(Tuning, len(limits))
        table = np.asarray(tunings)
        for name in ("kp", "kd", *defaults):
            values = for_each(robot.actuators, name, given[name])
            table[name] = np.where(values < 0, defaults.get(name, 0.0), values)
        table["max_drift"] = 0.1 * unit
        return tunings


def actuator_units(robot: Robot) -> Floats:
    """Return a radian, or the robot's size for a prismatic joint, but at most half the range."""
    limits = [robot.limits[name] for name in robot.actuators]
    halves = np.array([(limit.upper - limit.lower) / 2 or inf for limit in limits])
    return np.asarray(np.minimum(robot.system.joint_scale[robot.mechanism.actuated], halves))


def _stiction(robot: Robot, efforts: Floats) -> Floats:
    """Return twice the dry friction that acts on each actuator, and its load friction at most."""
    gearboxes, friction = robot.gearboxes, robot.system.tree.friction
    shafts = np.isin(gearboxes.joints, robot.mechanism.actuated, invert=True)
    loads = np.abs(gearboxes.effort_map) @ efforts
    drives = 2 * friction[gearboxes.joints] * shafts + gearboxes.load_friction * loads
    return np.asarray(2 * friction[robot.mechanism.actuated] + drives @ np.abs(gearboxes.gearing))


def require_limits(robot: Robot) -> None:
    for name in robot.actuators:
        limits = robot.limits[name]
        if not (0 < limits.effort < inf and 0 < limits.velocity < inf):
            raise ValueError(
                f"actuator {name} needs positive limits before it may be driven: "
                'give its joint a <limit effort="..." velocity="..."/>; in MJCF, a forcerange and '
                f'<custom><numeric name="velocity_limit:{name}" data="..."/>'
            )
