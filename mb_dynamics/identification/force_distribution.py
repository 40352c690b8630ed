"""Solves for the joints' motion, and for the distribution of joint efforts onto the actuators."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mb_dynamics.compiler.requirements import drivable_coordinates
from mb_dynamics.core.arrays import Floats
from mb_dynamics.kinematics.joint_motion import JointSolver
from mb_dynamics.solver.robot import Robot


class JointMotion(NamedTuple):
    positions: Floats  # (rows, joints), as are the next two
    velocities: Floats
    accelerations: Floats
    #: (rows, actuators, joints): the actuator efforts of least norm for a unit effort at a joint.
    distribution: Floats
    margins: Floats  # (rows,): the distance from a singularity


class MotionSolver:
    """Reaches each row continuously from the previous one, even across calls.

    Results end before the first unreachable row. Redundant coordinates need not be consistent.
    """

    def __init__(self, robot: Robot, names: Sequence[str]) -> None:
        self.robot = robot
        self.coordinates = drivable_coordinates(robot, names)
        self.home = self.coordinates.at(robot.home_configuration)
        self._kernel = JointSolver(robot, names, strict=False).kernel
        self.go_home()

    def go_home(self) -> None:
        self._state = self._kernel.new_state()

    def from_home(self, x: Floats, v: Floats, a: Floats) -> JointMotion:
        self.go_home()
        return self.along(x, v, a)

    def along(self, x: Floats, v: Floats, a: Floats) -> JointMotion:
        # Each row is followed by one for a unit rate of each coordinate, which gives ∂q/∂x.
        count = len(self.home)
        calls = np.repeat([x, v, a], 1 + count, axis=1)
        calls[1].reshape(len(x), 1 + count, count)[:, 1:] = np.eye(count)
        outputs, reached, _ = self._kernel.along(self._state, calls[0], calls[1], calls[2])
        rows = reached // (1 + count)
        positions, velocities, accelerations, margins = (
            each[: rows * (1 + count)].reshape(rows, 1 + count, *each.shape[1:])
            for each in outputs.values()
        )
        own = (np.ascontiguousarray(each[:, 0]) for each in (positions, velocities, accelerations))
        return JointMotion._make([*own, self._distribution(velocities[:, 1:]), margins[:, 0]])

    def _distribution(self, influence: Floats) -> Floats:
        """By virtual work, `u = (∂q_actuated/∂x)⁺ᵀ (∂q/∂x)ᵀ τ`. `influence` is (∂q/∂x)ᵀ."""
        robot, driven = self.robot, self.robot.freedoms.driven
        if list(self.coordinates.names) == robot.actuators and len(robot.actuators) == driven:
            return influence
        influence = influence * self.coordinates.scale[:, None]
        actuated = influence[:, :, robot.mechanism.actuated]
        squares, left = np.linalg.eigh(actuated @ actuated.swapaxes(1, 2))
        squares, left = np.maximum(squares[:, -driven:], 1e-30), left[:, :, -driven:]
        inverse = (left / squares[:, None]) @ left.swapaxes(1, 2)
        return np.asarray(actuated.swapaxes(1, 2) @ inverse @ influence)


def independent_actuators(robot: Robot) -> list[str]:
    """Return one actuator per driven DOF, choosing the best conditioned set at home."""
    from scipy.linalg import qr  # slow to import

    if not 0 < robot.freedoms.driven < len(robot.actuators):
        return robot.actuators
    order = qr(robot.home_configuration.tangents[robot.mechanism.actuated].T, pivoting=True)[-1]
    return [robot.actuators[index] for index in sorted(order[: robot.freedoms.driven])]
