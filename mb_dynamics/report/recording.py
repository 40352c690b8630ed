"""The data of a report: a robot's joints over time, from a motion or from a simulation."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from mb_dynamics.core.arrays import Floats, Integers
from mb_dynamics.core.errors import MechanismError
from mb_dynamics.dynamics.set_points import ActuatorMotion
from mb_dynamics.kinematics.kinematics import Kinematics
from mb_dynamics.report.charts import evenly_spaced_rows
from mb_dynamics.solver.robot import Robot

_MAX_RETRIES = 10


class CommandedMotion(NamedTuple):
    """The set-points and loads of a motion. Each array has one row for each instant."""

    coordinates: list[str]
    x: Floats
    v: Floats
    a: Floats
    wrench: Floats
    payload: Floats
    friction_velocity: float


@dataclass(frozen=True, eq=False)
class JointHistory:
    robot: Robot
    #: A sentence that says where the data come from.
    origin: str
    times: Floats
    #: (rows, joints), as are the velocities. NaN where the tree's joint positions are singular.
    positions: Floats
    velocities: Floats
    #: Both are None if the efforts are not known, and a caution then gives the reason.
    actuators: ActuatorMotion | None = None
    accelerations: Floats | None = None
    #: The mass at the task frame's origin in each row, in kg; None if there is none.
    payload: Floats | None = None
    #: External wrenches, (rows, 6), keyed by the link at whose origin they act.
    wrenches: dict[str, Floats] = field(default_factory=dict)
    #: Only for a motion.
    set_points: CommandedMotion | None = None
    #: Only for a simulation, as it recorded them.
    energy: Floats | None = None
    loop_gap: Floats | None = None
    cautions: list[str] = field(default_factory=list)

    @property
    def duration(self) -> float:
        return float(self.times[-1] - self.times[0])

    @property
    def demand(self) -> Floats:
        """The input of `JointLimits`. The actuators are known even where passive joints are not."""
        return self.robot.joint_limits.demand(self.positions, self.velocities, self.actuators)

    def known_rows(self, most: int) -> Integers:
        """Return at most `most` evenly spaced rows among those in which all joints are known."""
        known = np.flatnonzero(np.isfinite(self.positions).all(axis=1))
        return known[evenly_spaced_rows(len(known), most)]


def rms(times: Floats, values: Floats) -> float:
    """Return the RMS over time, by the trapezoidal rule. Intervals next to a NaN are omitted."""
    squares = (values[1:] ** 2 + values[:-1] ** 2) / 2
    steps = np.diff(times) * np.isfinite(squares)
    mean = steps @ np.nan_to_num(squares) / steps.sum() if steps.any() else np.nanmean(values**2)
    return float(np.sqrt(mean))


def without_noise(table: Floats, floor: float | Floats) -> Floats:
    """Set to zero each column that stays below `floor`, and leave the others unchanged."""
    return np.where(np.nanmax(np.abs(table), axis=0) < floor, 0.0 * table, table) + 0.0


def history_of_motion(
    robot: Robot, times: Floats, set_points: CommandedMotion, actuators: ActuatorMotion
) -> JointHistory:
    """Solve for all joints, leaving `origin` empty. Rows where that fails keep their efforts."""
    kinematics = Kinematics(robot, coordinates=set_points.coordinates)
    joints = np.full((3, len(times), len(robot.joints)), np.nan)
    rows, failures = np.arange(len(times)), list[str]()
    while True:
        try:
            state = kinematics.inverse(set_points.x[rows], set_points.v[rows], set_points.a[rows])
            break
        except MechanismError as error:
            if len(rows) == 1 or "row" not in vars(error):
                raise
            row, reason = vars(error)["row"], vars(error)["reason"]
            failures.append(f"at {times[rows[row]]:g} s, {reason}")
            gives_up = len(failures) > _MAX_RETRIES and row
            rows = rows[:row] if gives_up else np.delete(rows, row)
    joints[:, rows] = state.positions, state.velocities, state.accelerations
    cautions = [
        f"The passive joints are unknown in {len(times) - len(rows)} of {len(times)} samples, "
        f"which count only in the motor figures: {failure}"
        for failure in failures[:1]
    ]
    task, has_wrench = robot.mechanism.task, set_points.wrench.any()
    return JointHistory(
        robot,
        "",
        times,
        positions=joints[0],
        velocities=joints[1],
        actuators=actuators,
        accelerations=joints[2],
        payload=set_points.payload if set_points.payload.any() else None,
        wrenches={task.link: set_points.wrench} if task and has_wrench else {},
        set_points=set_points,
        cautions=cautions,
    )
