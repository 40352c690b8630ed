"""Couplings, such as mimic joints, which Gazebo's dartsim does not enforce."""

import numpy as np

from mb_dynamics.model.mechanism import Coupling
from mb_dynamics.robot import Robot
from mb_dynamics.solver.system import rank


def lost_couplings(robot: Robot) -> list[Coupling]:
    """Those that neither follow from the loops nor hold a joint at home, which the model fixes."""
    mechanism, jacobian = robot.mechanism, robot.home_posture.jacobian
    geometric = len(jacobian) - len(mechanism.couplings)
    holds = len(jacobian) - len(mechanism.held)
    kept = np.vstack([jacobian[:geometric], jacobian[holds:]])
    rows = zip(mechanism.couplings, jacobian[geometric:holds], strict=False)
    return [coupling for coupling, row in rows if rank(np.vstack([kept, row])) > rank(kept)]
