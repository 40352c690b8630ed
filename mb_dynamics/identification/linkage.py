"""The motion of every joint, and its share in each actuator's, along a motion of coordinates."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mb_dynamics.compiler.continuation import SUCCESS, run_cycle
from mb_dynamics.compiler.machine_code import LoadedCode
from mb_dynamics.compiler.requirements import require_drivable
from mb_dynamics.compiler.signature import LOAD_SIZE, Options, Purpose
from mb_dynamics.compiler.store import kernel_for
from mb_dynamics.core.arrays import Floats
from mb_dynamics.core.jit import jit
from mb_dynamics.solver.coordinates import Coordinates
from mb_dynamics.solver.robot import Robot

# Of a central difference, in radians. Truncation and the kernel's tolerance then weigh alike.
_NUDGE = 3e-5


class JointMotion(NamedTuple):
    positions: Floats  # (rows, joints), as are the next two
    velocities: Floats
    accelerations: Floats
    #: (rows, actuators, joints): the actuators' efforts, of least norm, for a unit one at a joint.
    shares: Floats
    #: (rows,): how far the coordinates are from a singularity, where it is 0.
    margins: Floats


class Linkage:
    """Each row is reached continuously from the last, which may be that of an earlier call.

    Results end before the first row that cannot be reached. Surplus coordinates need not agree.
    """

    def __init__(self, robot: Robot, names: Sequence[str]) -> None:
        self.robot = robot
        self.coordinates = Coordinates(robot.home_configuration, names)
        require_drivable(robot, self.coordinates)
        self.home = self.coordinates.at(robot.home_configuration)
        self._kernel = kernel_for(robot, Options(tuple(names), purpose=Purpose.JOINTS))
        self._code = LoadedCode(self._kernel.object_code)
        self.go_home()

    def go_home(self) -> None:
        self._state = self._kernel.new_state()

    def along(self, x: Floats, v: Floats, a: Floats) -> JointMotion:
        count, scale = len(self.home), self.coordinates.scale
        speeds = np.abs(v / scale).max(axis=1, keepdims=True)
        steps = _NUDGE / np.where(speeds > 1e-100, speeds, 1.0)
        # For each row: a step behind, a step ahead, and then a unit rate of each coordinate.
        places, rates = np.empty((2, len(x), 2 + count, count))
        places[:], rates[:, :2], rates[:, 2:] = x[:, None], v[:, None], np.eye(count)
        places[:, 0] -= steps * v
        places[:, 1] += steps * v
        results = np.empty((len(x), 2 + count, self._kernel.result_size))
        rows = _follow(self._code.address, self._state, places, rates, np.zeros(LOAD_SIZE), results)

        positions, velocities = np.split(results[:rows, :, :-1], 2, axis=2)
        influence = velocities[:, 2:]
        bias = (velocities[:, 1] - velocities[:, 0]) / (2 * steps[:rows])
        return JointMotion(
            np.ascontiguousarray(positions[:, -1]),
            np.einsum("rc,rcj->rj", v[:rows], influence),
            np.einsum("rc,rcj->rj", a[:rows], influence) + bias,
            self._shares(influence),
            results[:rows, -1, -1].copy(),
        )

    def _shares(self, influence: Floats) -> Floats:
        """By virtual work, from the joints' rates for a unit rate of each coordinate."""
        robot, driven = self.robot, self.robot.freedoms.driven
        if list(self.coordinates.names) == robot.actuators and len(robot.actuators) == driven:
            return influence
        influence = influence * self.coordinates.scale[:, None]
        actuated = influence[:, :, robot.mechanism.actuated]
        squares, left = np.linalg.eigh(actuated @ actuated.swapaxes(1, 2))
        squares, left = np.maximum(squares[:, -driven:], 1e-30), left[:, :, -driven:]
        inverse = (left / squares[:, None]) @ left.swapaxes(1, 2)
        return np.asarray(actuated.swapaxes(1, 2) @ inverse @ influence)


def leading_actuators(robot: Robot) -> list[str]:
    """One for each freedom: of surplus ones, those that hold the robot best at home."""
    from scipy.linalg import qr  # slow to import

    if not 0 < robot.freedoms.driven < len(robot.actuators):
        return robot.actuators
    order = qr(robot.home_configuration.tangents[robot.mechanism.actuated].T, pivoting=True)[-1]
    return [robot.actuators[index] for index in sorted(order[: robot.freedoms.driven])]


@jit
def _follow(address: int, state: Floats, x: Floats, v: Floats, load: Floats, out: Floats) -> int:
    """Returns the number of rows reached."""
    for row in range(len(x)):
        for call in range(x.shape[1]):
            rate = v[row, call]
            if run_cycle(address, state, x[row, call], rate, rate, load, out[row, call]) != SUCCESS:
                return row
    return len(x)
