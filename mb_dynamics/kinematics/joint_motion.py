"""Computes the motion of all joints from that of the coordinates, with the joints kernel."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from mb_dynamics.compiler.build import kernel_for
from mb_dynamics.compiler.kernel import Kernel
from mb_dynamics.compiler.quantities.joint_motion import trace_joint_motion
from mb_dynamics.core.arrays import Floats
from mb_dynamics.core.errors import DescriptionError, SingularityError, listing
from mb_dynamics.kinematics.analytic_jacobian import AnalyticJacobian, BatchCoordinates
from mb_dynamics.kinematics.batch import SINGULAR_PIVOT, Configurations, RowError, least_pivots
from mb_dynamics.kinematics.driving import linear_relations
from mb_dynamics.solver.freedoms import SINGULAR, joints_in
from mb_dynamics.solver.independent import idle_joints
from mb_dynamics.solver.model_warnings import RIGID
from mb_dynamics.solver.robot import Robot
from mb_dynamics.solver.system import null_space, rank, singular_values

# Below this QR pivot, G alone no longer separates the branches of a loop to full precision.
_NEAR_LOOP_SINGULARITY = 1e-3


class JointSolver:
    """Inverse kinematics in the coordinates `names`, which error messages call `what`.

    Idle joints stay at home. Unless `strict`, redundant coordinates need not be consistent.
    """

    def __init__(
        self, robot: Robot, names: Sequence[str], what: str = "coordinates", strict: bool = True
    ) -> None:
        self.coordinates = BatchCoordinates(robot, names)
        self._robot, self._what = robot, what
        self._idle = idle_joints(robot)
        count = robot.mobility - len(self._idle)
        self._strict = strict and len(names) > count

        regular = robot.freedoms.configuration
        jacobian = self.coordinates.jacobian(regular)
        reduced = self._with_locks(jacobian) @ regular.tangents
        if (missing := robot.mobility - rank(reduced)) > 0:
            free = joints_in(regular, regular.tangents @ null_space(reduced))
            raise DescriptionError(
                f"the {what} ({listing(names)}) leave {missing} of {robot.name}'s degrees of "
                f"freedom undetermined, in which {listing(free)} can move; add more {what}"
            )
        # A coordinate may move in an idle DOF, as collinear hinges do, if it does not fix that DOF.
        moves_in_idle = np.linalg.norm(jacobian @ robot.freedoms.idle, axis=1) > 1e-6
        if moves_in_idle.any() and rank(jacobian @ regular.tangents) > count:
            idle = [name for name, is_idle in zip(names, moves_in_idle, strict=True) if is_idle]
            raise DescriptionError(f"{listing(idle)} cannot be among the {what}: their DOF is idle")

    def __getstate__(self) -> dict[str, object]:
        """Leave out the kernel: machine code cannot be copied or pickled, so a copy reloads it."""
        return {name: value for name, value in vars(self).items() if name != "kernel"}

    @cached_property
    def kernel(self) -> Kernel:
        """The joints kernel, whose outputs `trace_joint_motion` defines."""
        robot, home, names = self._robot, self._robot.home_configuration, self.coordinates.names
        if robot.mobility == len(self._idle):
            raise DescriptionError(RIGID)
        if self.coordinates.includes_fixed_pose:
            raise DescriptionError(
                "the task link is fixed to the root, so its pose cannot be a coordinate"
            )
        reduced = self._with_locks(self.coordinates.jacobian(home)) @ home.tangents
        if (
            robot.freedoms.home_is_singular
            or self.coordinates.is_gimbal_locked_at_home
            or singular_values(reduced)[robot.mobility - 1] < SINGULAR
        ):
            raise SingularityError(
                f"home is a singular pose for the {self._what} ({listing(names)}), so they do not "
                "determine the assembly mode; give <home> positions away from the singularity"
            )
        return kernel_for(trace_joint_motion, robot, self.coordinates, strict=self._strict)

    def along(self, x: Floats, v: Floats, a: Floats) -> tuple[Floats, Floats, Floats]:
        """Return the joints' positions, velocities and accelerations, row by row from home."""
        joints, row, status = self.kernel.along(state := self.kernel.new_state(), x, v, a)
        if status:
            raise RowError(self.kernel.error(status, x[row], state), row)
        return joints["positions"], joints["velocities"], joints["accelerations"]

    def loop_map(self, configurations: Configurations, x: Floats | None = None) -> Floats:
        """Return H = ∂q/∂x, (rows, joints, coordinates). `x` is needed if it has a pitch."""
        jacobian = AnalyticJacobian(self.coordinates, configurations, x)
        jacobian.require_rates()
        loop_map = self._inverse(configurations, jacobian)
        for row in np.flatnonzero(np.isnan(loop_map).any(axis=(1, 2)))[:1]:
            names = listing(self.coordinates.names)
            cause = f"the pose is singular: the {self._what} ({names}) do not fix the joint rates"
            raise RowError(SingularityError(cause), int(row))
        return loop_map

    def twist_map(self, configurations: Configurations) -> Floats:
        """Return H with ω in place of the rates of roll, pitch and yaw; NaN where singular."""
        jacobian = AnalyticJacobian(self.coordinates, configurations, geometric=True)
        return self._inverse(configurations, jacobian)

    def _inverse(self, configurations: Configurations, jacobian: AnalyticJacobian) -> Floats:
        """Solve [J; G] H = [I; 0] by QR. Unlike the kernel, this works in any assembly mode."""
        scale, loops = configurations.system.joint_scale, configurations.jacobian
        count, rows = len(self.coordinates.scale), len(loops)
        task_rows = jacobian.matrix * scale / self.coordinates.scale[:, None]
        locks = np.tile(np.eye(len(scale))[self._idle], (rows, 1, 1))
        equations = np.concatenate([task_rows, loops, locks], axis=1)
        orthogonal, triangle = np.linalg.qr(equations)
        if (least_pivots(triangle) < _NEAR_LOOP_SINGULARITY).any():
            relations = np.tile(self._relations, (rows, 1, 1))
            orthogonal, triangle = np.linalg.qr(np.concatenate([equations, relations], axis=1))
        is_singular = least_pivots(triangle) < SINGULAR_PIVOT
        triangle[is_singular] = np.eye(len(scale))
        inverse = np.linalg.solve(triangle, orthogonal[:, :count].swapaxes(1, 2))
        inverse[is_singular] = np.nan
        return np.asarray(inverse * scale[:, None] / self.coordinates.scale)

    def _with_locks(self, jacobian: Floats) -> Floats:
        return np.vstack([jacobian, np.eye(len(self._robot.home))[self._idle]])

    @cached_property
    def _relations(self) -> Floats:
        """Equations that keep a parallelogram on its branch when flat, as the kernel does."""
        return linear_relations(self._robot)
