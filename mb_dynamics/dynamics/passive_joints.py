"""The motion of the passive joints that have limits."""

from collections.abc import Sequence

import numpy as np

from mb_dynamics.compiler.continuation import SUCCESS, run_cycle
from mb_dynamics.compiler.machine_code import LoadedCode
from mb_dynamics.compiler.signature import LOAD_SIZE, Options, Purpose
from mb_dynamics.compiler.store import kernel_for
from mb_dynamics.core.arrays import Floats
from mb_dynamics.core.in_place import fill
from mb_dynamics.core.jit import jit
from mb_dynamics.model.mechanism import Limits
from mb_dynamics.solver.freedoms import joints_in
from mb_dynamics.solver.robot import Robot


class PassiveJoints:
    """For coordinates that a `Cycle` accepts. The joints of an idle spin are left out."""

    def __init__(self, robot: Robot, coordinates: Sequence[str]) -> None:
        others = {*robot.actuators, *joints_in(robot.freedoms.configuration, robot.freedoms.idle)}
        self.limits = {
            name: limits
            for name, limits in robot.limits.items()
            if name not in others and limits != Limits(effort=limits.effort)
        }
        self._columns = [robot.mechanism.joint_index[name] for name in self.limits]
        #: The kernel's address and state, for compiled callers. Without limits there is none.
        self.address, self.state = 0, np.zeros(0)
        if self.limits:
            self._kernel = kernel_for(robot, Options(tuple(coordinates), purpose=Purpose.JOINTS))
            self._code = LoadedCode(self._kernel.object_code)
            self.address, self.state = self._code.address, self._kernel.new_state()

    def along(self, x: Floats, v: Floats) -> tuple[Floats, Floats]:
        """Positions and velocities, (rows, joints), going on from the last call.

        They are NaN where the description's joints are singular, as a ball's three hinges can be.
        """
        if not self.limits:
            return np.zeros((len(x), 0)), np.zeros((len(x), 0))
        table = np.empty((len(x), self._kernel.result_size))
        _follow(
            self.address,
            self.state,
            np.array(x, order="C"),
            np.array(v, order="C"),
            np.zeros(LOAD_SIZE),
            table,
        )
        positions, velocities = np.hsplit(table[:, :-1], 2)
        return positions[:, self._columns], velocities[:, self._columns]


@jit
def _follow(address: int, state: Floats, x: Floats, v: Floats, load: Floats, table: Floats) -> None:
    for row in range(len(x)):
        if run_cycle(address, state, x[row], v[row], v[row], load, table[row]) != SUCCESS:
            fill(table[row], np.nan)
