"""Tracks the passive joints that have limits, so that a motion can be checked against them."""

from collections.abc import Sequence

import numpy as np

from mb_dynamics.core.arrays import Floats
from mb_dynamics.dynamics.set_points import ActuatorMotion
from mb_dynamics.kinematics.joint_motion import JointSolver
from mb_dynamics.solver.robot import Robot


class PassiveJoints:
    """If no passive joint has a limit, there is no kernel, and nothing is compiled."""

    def __init__(self, robot: Robot, coordinates: Sequence[str]) -> None:
        self._robot, self.kernel, self.state = robot, None, np.zeros(0)
        if robot.joint_limits.passive:
            self.kernel = JointSolver(robot, coordinates, strict=False).kernel
            self.state = self.kernel.new_state()

    def demand(self, x: Floats, v: Floats, actuators: ActuatorMotion) -> Floats:
        """Return the demand for `JointLimits`. The rows continue from those of the last call.

        Passive joints are NaN where they are singular, as the three hinges of a ball joint can be.
        """
        positions = velocities = np.broadcast_to(0.0, (len(x), len(self._robot.home)))
        if self.kernel:
            # A new state leaves that of a shallow copy as it is.
            ports, self.state = ("positions", "velocities"), self.state.copy()
            joints = self.kernel.along(self.state, x, v, v, only=ports, skip_failures=True)
            positions, velocities = joints.outputs.values()
        return self._robot.joint_limits.demand(positions, velocities, actuators)
