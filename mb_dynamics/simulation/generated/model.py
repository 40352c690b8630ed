"""What all simulators of one robot share: their coordinates, kernels and ranges."""

from functools import cache, partial
from math import inf

import numpy as np

from mb_dynamics.compiler.build import kernel_for
from mb_dynamics.compiler.kernel import Kernel
from mb_dynamics.compiler.quantities.equations_of_motion import trace_equations_of_motion
from mb_dynamics.core.arrays import Floats, Integers
from mb_dynamics.core.errors import MechanismError
from mb_dynamics.simulation.generated.regular_range import (
    JointStateFunction,
    singularity_free_ranges,
)
from mb_dynamics.solver.coordinates import Coordinates
from mb_dynamics.solver.independent import idle_joints, independent_rows
from mb_dynamics.solver.model_warnings import ambiguities
from mb_dynamics.solver.robot import Robot
from mb_dynamics.solver.system import null_space, rank

# The mass matrix is dense but for the spins, so the general solver's linear cost soon wins.
_MOST_FREEDOMS, _MOST_SPINS = 12, 24


class GeneratedModel:
    """It never changes, so copies of a simulator share it. Machine code is left out of a pickle."""

    @staticmethod
    def of(robot: Robot) -> "GeneratedModel | None":
        """Return None for a robot that only the general solver suits."""
        spins = robot.freedoms.idle.shape[1]
        if not (0 < robot.mobility <= _MOST_FREEDOMS + spins and spins <= _MOST_SPINS):
            return None
        if robot.freedoms.home_is_singular or any(ambiguities(robot.assembly)):
            return None
        try:
            return GeneratedModel(robot)
        except MechanismError:
            return None

    def __init__(self, robot: Robot) -> None:
        self.robot, self.coordinates = robot, _independent_coordinates(robot)
        self.kernel = cache(self._kernel)
        self.rows_for = cache(self._rows_for)
        kernel = self.kernel(False, False)
        home, spins = kernel.code.home[: robot.mobility], len(idle_joints(robot))
        at_home = _outputs(kernel, kernel.new_state(), home, 0 * home)
        assert at_home is not None
        self._loop_map = at_home["loop_map"]
        directions = np.diag(self.coordinates.scale)[: robot.mobility - spins]
        follower = partial(_new_follower, kernel)
        self.ranges = singularity_free_ranges(robot, home, directions, follower)
        #: The time in which the stiffest damping takes all but 1 / e of a velocity.
        self.damping_time = _damping_time(at_home["mass"], at_home["damping"])

    def __reduce__(self) -> tuple[object, ...]:
        return GeneratedModel, (self.robot,)

    def __deepcopy__(self, memo: object) -> "GeneratedModel":
        return self

    def _kernel(self, moving_base: bool, scaled_masses: bool) -> Kernel:
        options = {"moving_base": moving_base, "scaled_masses": scaled_masses}
        return kernel_for(trace_equations_of_motion, self.robot, self.coordinates, **options)

    def _rows_for(self, names: tuple[str, ...]) -> tuple[Integers, Floats] | None:
        """Return the rows of `reach` for these names, and the home of any spins that it adds.

        Return None unless they fix all coordinates, except for spins that move no other joint.
        """
        robot, own = self.robot, self.coordinates.slots
        count, first_joint = len(robot.joints), 6
        slots = Coordinates(robot.home_configuration, names).slots
        if any(slot < first_joint and slot not in own for slot in slots):
            return None
        rows = [count + own.index(slot) if slot in own else slot - first_joint for slot in slots]
        rates = np.vstack([self._loop_map, np.eye(len(own))]) * self.coordinates.scale
        spins = [
            (count + own.index(first_joint + joint), robot.home[joint])
            for joint in idle_joints(robot)
            if first_joint + joint in own and first_joint + joint not in slots
            if np.count_nonzero(self._loop_map[:, own.index(first_joint + joint)]) == 1
        ]
        rows += [row for row, _ in spins]
        if rank(rates[rows]) < len(own):
            return None
        return np.array(rows, dtype=np.int64), np.array([home for _, home in spins])


def _independent_coordinates(robot: Robot) -> Coordinates:
    """Prefer the robot's own coordinates, then its actuators, and end with the idle joints."""
    home, idle = robot.home_configuration, idle_joints(robot)
    own = Coordinates(home, robot.coordinates)
    usable = [] if own.includes_fixed_pose or own.is_gimbal_locked_at_home else robot.coordinates
    names = list(dict.fromkeys([*usable, *robot.actuators, *robot.joints]))
    motions = home.tangents @ null_space(home.tangents[idle]) if idle else home.tangents
    rates = Coordinates(home, names).jacobian(home) @ motions
    rates[[names.index(robot.joints[joint]) for joint in idle]] = 0.0
    rows = independent_rows(rates, range(len({*usable, *robot.actuators})), least=0.02)
    return Coordinates(home, [*(names[row] for row in rows), *(robot.joints[j] for j in idle)])


def _outputs(kernel: Kernel, state: Floats, x: Floats, v: Floats) -> dict[str, Floats] | None:
    outputs, _, status = kernel.along(state, x[None], v[None], v[None])
    return None if status else {name: rows[0] for name, rows in outputs.items()}


def _new_follower(kernel: Kernel) -> JointStateFunction:
    state = kernel.new_state()

    def follow(x: Floats, v: Floats) -> Floats | None:
        outputs = _outputs(kernel, state, x, v)
        return None if outputs is None else np.array([outputs["positions"], outputs["velocities"]])

    return follow


def _damping_time(*lower_triangles: Floats) -> float:
    mass, damping = (triangle + np.tril(triangle, -1).T for triangle in lower_triangles)
    rate = np.abs(np.linalg.eigvals(np.linalg.pinv(mass) @ damping)).max()
    return float(1 / rate) if rate else inf
