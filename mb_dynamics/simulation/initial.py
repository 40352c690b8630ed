"""A consistent state from a few given positions and velocities."""

from collections.abc import Mapping

import numpy as np

from mb_dynamics.arrays import Floats, checked
from mb_dynamics.errors import UnreachableError
from mb_dynamics.robot import Robot
from mb_dynamics.solver.coordinates import Coordinates
from mb_dynamics.solver.system import least_squares

# Values that say the same thing twice must agree as well as six typed digits can.
_DISAGREEMENT = 1e-5


def initial_state(
    robot: Robot, positions: Mapping[str, float], velocities: Mapping[str, float]
) -> Floats:
    """Joint positions and velocities, (2, joints), that differ least from rest at home."""
    posture = robot.home_posture
    if positions:
        given = Coordinates(robot.home_posture, list(positions))
        values = checked("positions", list(positions.values()), (len(positions),))
        posture = given.reach(values, posture)
        _require_agreement(given, "positions", values, given.at(posture))
    rates = np.zeros_like(robot.home)
    if velocities:
        given = Coordinates(robot.home_posture, list(velocities))
        values = checked("velocities", list(velocities.values()), (len(velocities),))
        jacobian = given.jacobian(posture)
        rates = posture.tangents @ least_squares(jacobian @ posture.tangents, values / given.scale)
        _require_agreement(given, "velocities", values, jacobian @ rates * given.scale)
    return np.array([posture.positions, rates * posture.system.joint_scale])


def _require_agreement(given: Coordinates, what: str, wanted: Floats, possible: Floats) -> None:
    if (np.abs(wanted - possible) > _DISAGREEMENT * (given.scale + np.abs(wanted))).any():
        raise UnreachableError(
            f"the loops do not allow the {what} {given.describe(wanted)}; "
            f"the nearest that they allow are {given.describe(possible)}"
        )
