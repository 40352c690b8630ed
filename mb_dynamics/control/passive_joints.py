"""The motion of the passive joints that have limits, which the control cycle does not keep."""

from collections.abc import Sequence

import numpy as np

from mb_dynamics.arrays import Floats
from mb_dynamics.compiler.continuation import SUCCESS, run_cycle
from mb_dynamics.compiler.machine_code import LoadedCode
from mb_dynamics.compiler.signature import LOAD_SIZE, Options, Purpose
from mb_dynamics.compiler.store import kernel_for
from mb_dynamics.control.position_limits import breaks_limit
from mb_dynamics.in_place import fill
from mb_dynamics.jit import jit
from mb_dynamics.model.mechanism import Limits
from mb_dynamics.robot import Robot
from mb_dynamics.solver.freedoms import joints_in


class PassiveJoints:
    """For coordinates that a `Cycle` accepts. The joints of an idle spin are left out."""

    def __init__(self, robot: Robot, coordinates: Sequence[str]) -> None:
        others = {*robot.actuators, *joints_in(robot.freedoms.posture, robot.freedoms.idle)}
        self.limits = {
            name: limits
            for name, limits in robot.limits.items()
            if name not in others and limits != Limits(effort=limits.effort)
        }
        self._columns = [robot.mechanism.joint_index[name] for name in self.limits]
        if self.limits:
            self._kernel = kernel_for(robot, Options(tuple(coordinates), purpose=Purpose.JOINTS))
            self._code, self._state = LoadedCode(self._kernel.object_code), self._kernel.new_state()

    def along(self, x: Floats, v: Floats) -> tuple[Floats, Floats]:
        """Positions and velocities, (rows, joints), going on from the last call.

        They are NaN where the description's joints are singular, as a ball's three hinges can be.
        """
        if not self.limits:
            return np.zeros((len(x), 0)), np.zeros((len(x), 0))
        table = np.empty((len(x), self._kernel.result_size))
        _follow(
            self._code.address,
            self._state,
            np.array(x, order="C"),
            np.array(v, order="C"),
            np.zeros(LOAD_SIZE),
            table,
        )
        positions, velocities = np.hsplit(table[:, :-1], 2)
        return positions[:, self._columns], velocities[:, self._columns]

    def first_excess(self, x: Floats, v: Floats) -> tuple[int, str] | None:
        """The row and a description."""
        positions, velocities = self.along(x, v)
        bounds = np.array(
            [(each.lower, each.upper, each.velocity) for each in self.limits.values()]
        )
        lower, upper, fastest = bounds.reshape(-1, 3).T
        too_fast = np.abs(velocities) > fastest
        too_far = breaks_limit(positions, velocities, lower, upper)
        for row, column in np.argwhere(too_far | too_fast)[:1]:
            name = list(self.limits)[column]
            if too_far[row, column]:
                return row, f"{name} is at {positions[row, column]:.6g}, past its position limit"
            return row, f"{name} moves at {velocities[row, column]:.6g}, past its velocity limit"
        return None


@jit
def _follow(address: int, state: Floats, x: Floats, v: Floats, load: Floats, table: Floats) -> None:
    for row in range(len(x)):
        if run_cycle(address, state, x[row], v[row], v[row], load, table[row]) != SUCCESS:
            fill(table[row], np.nan)
