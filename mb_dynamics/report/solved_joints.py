"""All joints along a motion. They are solved again when needed, since a long one's fill memory."""

from collections.abc import Sequence

import numpy as np

from mb_dynamics.core.arrays import Floats, Integers, row_blocks
from mb_dynamics.kinematics.joint_motion import JointSolver
from mb_dynamics.solver.robot import Robot

_PORTS = ("positions", "velocities", "accelerations")


class SolvedJoints:
    def __init__(self, robot: Robot, names: Sequence[str], *motion: Floats) -> None:
        self._kernel, self._motion = JointSolver(robot, names).kernel, motion
        self._starts: list[tuple[slice, Floats]] = []
        #: False in the rows where the tree's joint positions are singular.
        self.is_known = np.empty(len(motion[0]), dtype=bool)
        state = self._kernel.new_state()
        for block in row_blocks(len(self.is_known)):
            self._starts.append((block, state.copy()))
            self.is_known[block] = np.isfinite(self._solve(block, state)[0, :, 0])

    def __call__(self, rows: Integers) -> Floats:
        """Return the positions, velocities and accelerations, as (3, rows, joints)."""
        joints = np.empty((3, len(rows), len(self._kernel.robot.joints)))
        for block, state in self._starts:
            if (own := (block.start <= rows) & (rows < block.stop)).any():
                joints[:, own] = self._solve(block, state.copy())[:, rows[own] - block.start]
        return joints

    def first_failure(self) -> tuple[int, Exception]:
        block, state = next(start for start in self._starts if not self.is_known[start[0]].all())
        x, v, a = (part[block] for part in self._motion)
        _, row, status = self._kernel.along(state.copy(), x, v, a)
        return block.start + row, self._kernel.error(status, x[row])

    def _solve(self, block: slice, state: Floats) -> Floats:
        x, v, a = (part[block] for part in self._motion)
        outputs = self._kernel.along(state, x, v, a, only=_PORTS, skip_failures=True).outputs
        return np.array([*outputs.values()])
