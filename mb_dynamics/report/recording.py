"""The data of a report: a robot's joints over time, from a motion or from a simulation."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mb_dynamics.core.arrays import Floats, Integers, row_blocks
from mb_dynamics.core.errors import located
from mb_dynamics.dynamics.set_points import ActuatorMotion, as_set_points
from mb_dynamics.model.limits import Violation, worst_of
from mb_dynamics.report.charts import evenly_spaced_rows
from mb_dynamics.report.solved_joints import SolvedJoints
from mb_dynamics.solver.robot import Robot


class CommandedMotion(NamedTuple):
    """The set-points and loads of a motion. Each array has one row for each instant."""

    coordinates: list[str]
    x: Floats
    v: Floats
    a: Floats
    wrench: Floats
    payload: Floats
    friction_velocity: float

    def loads_in(self, block: slice) -> Floats:
        """Return the efforts kernel's inputs in these rows."""
        x, v, a, wrench, payload = (part[block] for part in self[1:6])
        return as_set_points(len(self.coordinates), x, v, a, wrench, payload).loads


@dataclass(frozen=True, eq=False)
class JointHistory:
    robot: Robot
    #: A sentence that says where the data come from.
    origin: str
    times: Floats
    #: Takes rows to the joints' positions, velocities and accelerations, (3, rows, joints).
    joints: Callable[[Integers], Floats]
    #: False where the tree's joint positions are singular, and the joints are NaN.
    is_known: NDArray[np.bool_]
    #: None if the efforts are not known. A caution then says why, and the accelerations are NaN.
    actuators: ActuatorMotion | None = None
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

    @cached_property
    def positions(self) -> Floats:
        """(rows, joints), as are the velocities. For a long motion, ask `joints` for some rows."""
        return self.joints(np.arange(len(self.times)))[0, :]

    @cached_property
    def velocities(self) -> Floats:
        return self.joints(np.arange(len(self.times)))[1, :]

    def demand(self, block: slice = slice(None)) -> Floats:
        """The input of `JointLimits`. The actuators are known even where passive joints are not."""
        positions, velocities, _ = self.joints(np.arange(*block.indices(len(self.times))))
        actuators = self.actuators and ActuatorMotion(*(part[block] for part in self.actuators))
        return self.robot.joint_limits.demand(positions, velocities, actuators)

    def violations(self) -> list[Violation]:
        return worst_of(
            each._replace(row=block.start + each.row)
            for block in row_blocks(len(self.times))
            for each in self.robot.joint_limits.violations(self.demand(block))
        )

    def known_rows(self, most: int) -> Integers:
        """Return at most `most` evenly spaced rows among those in which all joints are known."""
        known = np.flatnonzero(self.is_known)
        return known[evenly_spaced_rows(len(known), most)]


def stored_joints(
    positions: Floats, velocities: Floats, accelerations: Floats | float = np.nan
) -> tuple[Callable[[Integers], Floats], NDArray[np.bool_]]:
    """Return the `joints` and `is_known` of a history whose rows are all at hand."""
    parts = np.broadcast_arrays(positions, velocities, accelerations)
    return lambda rows: np.array([part[rows] for part in parts]), np.ones(len(positions), bool)


def rms(times: Floats, values: Floats) -> float:
    """Return the RMS over time, by the trapezoidal rule. Intervals next to a NaN are omitted."""
    squares = (values[1:] ** 2 + values[:-1] ** 2) / 2
    steps = np.diff(times) * np.isfinite(squares)
    mean = steps @ np.nan_to_num(squares) / steps.sum() if steps.any() else np.nanmean(values**2)
    return float(np.sqrt(mean))


def without_noise(table: Floats, floor: float | Floats) -> Floats:
    """Set to zero each column that stays below `floor`, and leave the others unchanged."""
    is_noise = np.maximum(np.nanmax(table, axis=0), -np.nanmin(table, axis=0)) < floor
    return np.where(is_noise, 0.0 * table + 0.0, table) if is_noise.any() else table


def history_of_motion(
    robot: Robot, times: Floats, set_points: CommandedMotion, actuators: ActuatorMotion
) -> JointHistory:
    """Solve for all joints, leaving `origin` empty. Rows where that fails keep their efforts."""
    joints, cautions = SolvedJoints(robot, *set_points[:4]), []
    if unknown := np.count_nonzero(~joints.is_known):
        row, error = joints.first_failure()
        if unknown == len(times):
            raise located(error, row=row)
        cautions.append(
            f"The passive joints are unknown in {unknown} of {len(times)} samples, "
            f"which count only in the motor figures: at {times[row]:g} s, {error}"
        )
    task, has_wrench = robot.mechanism.task, set_points.wrench.any()
    return JointHistory(
        robot,
        "",
        times,
        joints,
        joints.is_known,
        actuators=actuators,
        payload=set_points.payload if set_points.payload.any() else None,
        wrenches={task.link: set_points.wrench} if task and has_wrench else {},
        set_points=set_points,
        cautions=cautions,
    )
