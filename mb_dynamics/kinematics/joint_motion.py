"""The motion of all joints from that of some coordinates. Nothing else calls the joints kernel."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from mb_dynamics.compiler.build import kernel_for
from mb_dynamics.compiler.kernel import Kernel
from mb_dynamics.compiler.quantities.joint_motion import trace_joint_motion
from mb_dynamics.core.arrays import Floats
from mb_dynamics.core.errors import DescriptionError, SingularityError, listing
from mb_dynamics.kinematics.configurations import Configurations
from mb_dynamics.kinematics.coordinate_rates import Gradients, Measure
from mb_dynamics.kinematics.roles import linear_relations
from mb_dynamics.kinematics.rows import RowError
from mb_dynamics.solver.freedoms import SINGULAR, joints_in
from mb_dynamics.solver.independent import idle_joints
from mb_dynamics.solver.model_warnings import RIGID
from mb_dynamics.solver.robot import Robot
from mb_dynamics.solver.system import null_space, rank, singular_values

# Below this pivot, G alone no longer tells the branches of a loop apart to full precision.
_NEARLY_FLAT = 1e-3
_LEAST_PIVOT = 1e-9


class JointSolver:
    """Idle joints stay at home. Unless `strict`, redundant coordinates need not agree.

    Messages call the coordinates `what`.
    """

    def __init__(
        self, robot: Robot, names: Sequence[str], what: str = "coordinates", strict: bool = True
    ) -> None:
        self.measure = Measure(robot, names)
        self._robot, self._what = robot, what
        self._idle = idle_joints(robot)
        self._strict = strict and len(names) > robot.mobility - len(self._idle)

        regular = robot.freedoms.configuration
        jacobian = self.measure.jacobian(regular)
        fixing = self._with_locks(jacobian) @ regular.tangents
        if (missing := robot.mobility - rank(fixing)) > 0:
            loose = joints_in(regular, regular.tangents @ null_space(fixing))
            raise DescriptionError(
                f"the {what} ({listing(names)}) leave {missing} of {robot.name}'s freedoms open, "
                f"in which {listing(loose)} can move; add to them"
            )
        # A joint may take part in an idle motion, as two hinges in line do, if it does not fix it.
        spun = np.linalg.norm(jacobian @ robot.freedoms.idle, axis=1) > 1e-6
        if spun.any() and rank(jacobian @ regular.tangents) > robot.mobility - len(self._idle):
            idle = [name for name, is_idle in zip(names, spun, strict=True) if is_idle]
            raise DescriptionError(f"{listing(idle)} cannot be among the {what}: they idle")

    def __getstate__(self) -> dict[str, object]:
        """Loaded code can be neither copied nor pickled, so a copy loads its own."""
        return {name: value for name, value in vars(self).items() if name != "kernel"}

    @cached_property
    def kernel(self) -> Kernel:
        """See `trace_joint_motion` for its outputs."""
        robot, home, names = self._robot, self._robot.home_configuration, self.measure.names
        if robot.mobility == len(self._idle):
            raise DescriptionError(RIGID)
        if self.measure.include_fixed_pose:
            raise DescriptionError(
                "the task link is fixed to the root, so its pose is no coordinate"
            )
        fixing = self._with_locks(self.measure.jacobian(home)) @ home.tangents
        if (
            robot.freedoms.home_is_singular
            or self.measure.is_gimbal_locked_at_home
            or singular_values(fixing)[robot.mobility - 1] < SINGULAR
        ):
            raise SingularityError(
                f"home is a singular pose for the {self._what} ({listing(names)}), from which they "
                "leave the way open; give <home> positions that are clear of it"
            )
        return kernel_for(trace_joint_motion, robot, self.measure, strict=self._strict)

    def along(self, x: Floats, v: Floats, a: Floats) -> tuple[Floats, Floats, Floats]:
        """Positions, velocities and accelerations for each row in turn, from home."""
        joints, row, status = self.kernel.along(self.kernel.new_state(), x, v, a)
        if status:
            start = joints["positions"][-1] if row else None
            raise RowError(self.kernel.error(status, x[row], start), row)
        return joints["positions"], joints["velocities"], joints["accelerations"]

    def loop_map(self, configurations: Configurations, x: Floats | None = None) -> Floats:
        """H = ∂q/∂x, as (rows, joints, coordinates). A pitch among the coordinates needs `x`."""
        gradients = Gradients(self.measure, configurations, x)
        gradients.require_rates()
        loop_map = self._inverse(configurations, gradients)
        for row in np.flatnonzero(np.isnan(loop_map).any(axis=(1, 2)))[:1]:
            names = listing(self.measure.names)
            cause = f"the pose is singular: the {self._what} ({names}) do not fix the joints' rates"
            raise RowError(SingularityError(cause), int(row))
        return loop_map

    def twist_map(self, configurations: Configurations) -> Floats:
        """As `loop_map`, but by the angular velocity where possible, and NaN where singular."""
        return self._inverse(configurations, Gradients(self.measure, configurations, of_spin=True))

    def _inverse(self, configurations: Configurations, gradients: Gradients) -> Floats:
        """Solve [J; G] H = [1; 0] by QR. This works in any assembly mode, unlike the kernel."""
        scale, loops = configurations.system.joint_scale, configurations.jacobian
        count, rows = len(self.measure.scale), len(loops)
        own = gradients.jacobian * scale / self.measure.scale[:, None]
        locks = np.tile(np.eye(len(scale))[self._idle], (rows, 1, 1))
        equations = np.concatenate([own, loops, locks], axis=1)
        orthogonal, triangle = np.linalg.qr(equations)
        if (_least_pivots(triangle) < _NEARLY_FLAT).any():
            relations = np.tile(self._relations, (rows, 1, 1))
            orthogonal, triangle = np.linalg.qr(np.concatenate([equations, relations], axis=1))
        is_singular = _least_pivots(triangle) < _LEAST_PIVOT
        triangle[is_singular] = np.eye(len(scale))
        inverse = np.linalg.solve(triangle, orthogonal[:, :count].swapaxes(1, 2))
        inverse[is_singular] = np.nan
        return np.asarray(inverse * scale[:, None] / self.measure.scale)

    def _with_locks(self, jacobian: Floats) -> Floats:
        return np.vstack([jacobian, np.eye(len(self._robot.home))[self._idle]])

    @cached_property
    def _relations(self) -> Floats:
        """They keep a parallelogram on its branch through its flat pose, as the kernel does."""
        return linear_relations(self._robot)


def _least_pivots(triangles: Floats) -> Floats:
    return np.asarray(np.abs(np.diagonal(triangles, axis1=1, axis2=2)).min(axis=1))
