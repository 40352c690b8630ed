"""Converts poses and twists of the task frame, and points in other frames, to task coordinates."""

from collections.abc import Sequence

import numpy as np

from mb_dynamics.compiler.kernel import Kernel
from mb_dynamics.core.arrays import Floats
from mb_dynamics.core.errors import MechanismError, listing
from mb_dynamics.model.mechanism import POSE_COORDINATES, LinkFrame
from mb_dynamics.model.spatial import Pose
from mb_dynamics.solver.angles import nearest_rpy, rpy_axes
from mb_dynamics.solver.coordinates import Coordinates
from mb_dynamics.solver.system import least_squares

# What the robot cannot set must agree with a goal pose to within these metres and radians.
_POSITION_TOLERANCE, _ANGLE_TOLERANCE = 1e-3, 1e-2
_ROUNDING = 1e-6
_YAW = POSE_COORDINATES.index("yaw")


def pose_columns(coordinates: Coordinates) -> list[int]:
    """Return the index among the coordinates of each of x, y, z, roll, pitch and yaw, or −1."""
    return [coordinates.slots.index(slot) if slot in coordinates.slots else -1 for slot in range(6)]


class TaskFrame:
    """`here` is the task coordinates of the reference. Methods raise ValueError with the cause."""

    def __init__(self, kernel: Kernel) -> None:
        self._robot, self._coordinates = kernel.robot, kernel.coordinates
        self._columns = np.array(pose_columns(kernel.coordinates))
        self._is_set = self._columns >= 0
        self.position_columns: list[int] = self._columns[:3].tolist()
        self._near = self._robot.home_configuration

    def from_frame(self, frame: Pose, here: Floats, names: Sequence[str], points: Floats) -> Floats:
        """Return rows of task coordinates, given some of them in a frame. The others stay."""
        rows, given = np.tile(here, (len(points), 1)), dict(zip(names, points.T, strict=True))
        for name, values in given.items():
            rows[:, self._coordinates.names.index(name)] = values
        origin = self._pose_values(here)[:3]
        local = np.tile(frame.inverse().apply(origin), (len(points), 1))
        for slot, name in enumerate(POSE_COORDINATES):
            if name in given and self._is_set[slot] and slot < 3:
                local[:, slot] = given[name]
            elif name in given and self._is_set[slot]:
                rows[:, self._columns[slot]] += _yaw_of(frame) * (slot == _YAW)
        positions, is_set = local @ frame.rotation.T + frame.position, self._is_set[:3]
        if np.abs(positions - origin)[:, ~is_set].max(initial=0.0) > _ROUNDING:
            raise ValueError(f"its frame is turned so that it leads out of {self._own}")
        rows[:, self._columns[:3][is_set]] = positions[:, is_set]
        return rows

    def goal_at(
        self, frame: Pose, here: Floats, position: Floats, rotation: Floats | None
    ) -> tuple[list[str], Floats]:
        """Return the names and values of a move to a pose in a frame. Angles turn the short way."""
        is_given = self._is_set & (np.arange(6) < (3 if rotation is None else 6))
        if not is_given.any():
            raise ValueError(f"it gives none of {self._own}; use ~/move")
        values, origin = np.append(position, np.zeros(3)), self._coordinates.angle_origin
        if rotation is not None and self._is_set[3:].any():
            rotation = frame.rotation @ rotation
            near = self._pose_values(here)[3:] - origin.offset
            values[3:] = nearest_rpy(rotation @ origin.frame.origin.rotation, near) + origin.offset
            values[_YAW] -= _yaw_of(frame)
        names = [name for name, is_in in zip(POSE_COORDINATES, is_given, strict=True) if is_in]
        try:
            reached = self._pose_at(self.from_frame(frame, here, names, values[None, is_given])[0])
        except MechanismError as error:
            raise ValueError(f"the goal is impossible: {error}") from None
        miss = np.linalg.norm(reached.position - frame.apply(position)) * is_given[:3].any()
        wanted = rotation if rotation is not None and is_given[3:].any() else reached.rotation
        turn = np.linalg.norm(reached.rotation - wanted) / 2**0.5
        if miss > _POSITION_TOLERANCE or turn > _ANGLE_TOLERANCE:
            raise ValueError(
                f"the robot can set only {self._own}, and would miss this pose by {miss:.3g} m and "
                f"{turn:.3g} rad; correct the rest of it, or use ~/move"
            )
        return names, values[None, is_given]

    def rates_of(self, here: Floats, twist: Floats, in_task_frame: bool) -> Floats:
        """Return the coordinates' rates for a twist. What the robot cannot set is left out."""
        if not self._is_set.any():
            raise ValueError(f"none of {self._own} belongs to the task frame's pose")
        linear, angular = twist.reshape(2, 3)
        try:
            if in_task_frame:
                linear, angular = [linear, angular] @ self._pose_at(here).rotation.T
        except MechanismError as error:
            raise ValueError(str(error)) from None
        axes = rpy_axes(self._pose_values(here)[3:] - self._coordinates.angle_origin.offset)
        rates, is_set = np.zeros(len(here)), self._is_set
        rates[self._columns[:3][is_set[:3]]] = linear[is_set[:3]]
        if is_set[3:].any():
            rates[self._columns[3:][is_set[3:]]] = least_squares(axes[:, is_set[3:]], angular)
        return rates

    @property
    def _own(self) -> str:
        return f"the task coordinates ({listing(self._coordinates.names)})"

    def _pose_values(self, here: Floats) -> Floats:
        """Return all six pose coordinates. Those that the robot cannot set are as at home."""
        origin = self._coordinates.angle_origin
        position = self._robot.home_configuration.pose(origin.frame).position
        return np.where(
            self._is_set, here[self._columns], [*position, *origin.at_home + origin.offset]
        )

    def _pose_at(self, values: Floats) -> Pose:
        try:
            self._near = self._coordinates.reach(values, self._near)
        except MechanismError:  # The straight way from the last pose may leave the workspace.
            self._near = self._coordinates.reach(values, self._robot.home_configuration)
        return self._near.pose(LinkFrame(self._coordinates.angle_origin.frame.link))


def _yaw_of(frame: Pose) -> float:
    if frame.rotation[2, 2] < 1 - _ROUNDING:
        raise ValueError("its frame is tilted, so only positions can be given in it")
    return float(np.arctan2(frame.rotation[1, 0], frame.rotation[0, 0]))
