"""What all simulators of one robot share: their coordinates, kernels and ranges."""

from collections.abc import Sequence
from functools import cache
from math import inf

import numpy as np

from mb_dynamics.compiler.build import kernel_for
from mb_dynamics.compiler.kernel import Kernel
from mb_dynamics.compiler.quantities.equations_of_motion import trace_equations_of_motion
from mb_dynamics.compiler.reference import mass_from_factors
from mb_dynamics.core.arrays import Floats, Integers
from mb_dynamics.core.errors import MechanismError
from mb_dynamics.model.mechanism import POSE_COORDINATES
from mb_dynamics.simulation.generated.coordinates import state_coordinates, with_platform_as_task
from mb_dynamics.simulation.generated.regular_range import (
    outputs_at,
    singularity_free_ranges,
)
from mb_dynamics.solver.coordinates import Coordinates
from mb_dynamics.solver.independent import idle_joints
from mb_dynamics.solver.model_warnings import ambiguities
from mb_dynamics.solver.robot import Robot
from mb_dynamics.solver.system import rank

# The mass matrix is dense but for the spins, so the general solver's linear cost soon wins.
_MOST_FREEDOMS, _MOST_SPINS = 12, 24
_FIRST_JOINT = len(POSE_COORDINATES)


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
        self.robot, self._traced = robot, with_platform_as_task(robot)
        self.coordinates = state_coordinates(self._traced)
        self.kernel = cache(self._kernel)
        self.rows_for = cache(self._rows_for)
        self.coordinate_rows = self._rows_of(robot.coordinates)
        kernel = self.kernel(False, False)
        home = kernel.code.home[: robot.mobility]
        at_home = outputs_at(kernel, kernel.new_state(), home, 0 * home)
        if np.isnan(at_home["margin"]):
            raise MechanismError("at home, a motion moves no mass")
        self._loop_map, self.ranges = at_home["loop_map"], singularity_free_ranges(kernel)
        #: The time in which the stiffest damping takes all but 1 / e of a velocity.
        self.damping_time = _damping_time(at_home["factors"], at_home["damping"])
        self.widths = _widths(kernel)

    def __reduce__(self) -> tuple[object, ...]:
        return GeneratedModel, (self.robot,)

    def __deepcopy__(self, memo: object) -> "GeneratedModel":
        return self

    def _rows_of(self, names: Sequence[str]) -> list[int] | None:
        """Return where these are among the joints and then the coordinates, if they all are."""
        slots = Coordinates(self.robot.home_configuration, names).slots
        own, count = self.coordinates.slots, len(self.robot.joints)
        if any(slot < _FIRST_JOINT and slot not in own for slot in slots):
            return None
        return [count + own.index(slot) if slot in own else slot - _FIRST_JOINT for slot in slots]

    def _kernel(self, moving_base: bool, scaled_masses: bool) -> Kernel:
        options = {"moving_base": moving_base, "scaled_masses": scaled_masses}
        return kernel_for(trace_equations_of_motion, self._traced, self.coordinates, **options)

    def _rows_for(self, names: tuple[str, ...]) -> tuple[Integers, list[float]] | None:
        """Return the rows of `reach` for these names, and the home of any spins that it adds.

        Return None unless they fix all coordinates, except for spins that move no other joint.
        """
        if (rows := self._rows_of(names)) is None:
            return None
        robot, idle = self.robot, idle_joints(self.robot)
        count, first = len(robot.joints), robot.mobility - len(idle)
        spins = {
            count + column: robot.home[joint]
            for column, joint in enumerate(idle, first)
            if count + column not in rows and np.count_nonzero(self._loop_map[:, column]) == 1
        }
        rows += spins
        rates = np.vstack([self._loop_map, np.eye(robot.mobility)]) * self.coordinates.scale
        if rank(rates[rows]) < robot.mobility:
            return None
        return np.array(rows, dtype=np.int64), [*spins.values()]


def _widths(kernel: Kernel) -> Integers:
    """Return one more than the last column of each row that the kernel writes in L or in D."""
    outputs, x = (
        np.full(kernel.outputs.size, np.nan),
        kernel.code.home[None, : kernel.robot.mobility],
    )
    kernel.along(kernel.new_state(), x, 0 * x, 0 * x, last=outputs)
    is_written = ~np.isnan([kernel.outputs.view(outputs, name) for name in ("factors", "damping")])
    return np.array((np.tril(is_written.any(axis=0), -1) * np.arange(1, x.size + 1)).max(axis=1))


def _damping_time(factors: Floats, lower: Floats) -> float:
    mass, damping = mass_from_factors(factors), lower + np.tril(lower, -1).T
    rate = np.abs(np.linalg.eigvals(np.linalg.pinv(mass) @ damping)).max()
    return float(1 / rate) if rate else inf
