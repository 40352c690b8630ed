"""A consistent state from a few given positions and velocities."""

from collections.abc import Mapping

import numpy as np

from mb_dynamics.arrays import Floats, checked
from mb_dynamics.errors import UnreachableError
from mb_dynamics.robot import Robot
from mb_dynamics.simulation.branch import branch_near, is_singular, rank_of
from mb_dynamics.simulation.stops import stops_of
from mb_dynamics.solver.coordinates import Coordinates
from mb_dynamics.solver.freedoms import SINGULAR
from mb_dynamics.solver.system import Posture, least_squares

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
        _require_within_stops(robot, posture.positions)
    rates = np.zeros_like(robot.home)
    if velocities:
        given = Coordinates(robot.home_posture, list(velocities))
        values = checked("velocities", list(velocities.values()), (len(velocities),))
        jacobian = given.jacobian(posture)
        rates = _nearest_rates(robot, posture, jacobian, values / given.scale)
        _require_agreement(given, "velocities", values, jacobian @ rates * given.scale)
    return np.array([posture.positions, rates * posture.system.joint_scale])


def _nearest_rates(robot: Robot, posture: Posture, jacobian: Floats, values: Floats) -> Floats:
    def along(tangents: Floats) -> Floats:
        return np.asarray(tangents @ least_squares(jacobian @ tangents, values))

    rates = along(posture.tangents)
    if is_singular(posture, rank_of(robot)):
        # At a change point, the loops seem to allow rates that are on neither branch. Home's
        # branch comes first, since the given rates may fit both.
        free = posture.system.loosened(SINGULAR).at(posture.positions).tangents
        for heading in (np.zeros_like(rates), along(free)):
            branch = branch_near(robot, posture, heading)
            if branch and (point := branch.at(posture.positions / posture.system.joint_scale)):
                rates = along(point.tangents)
                if np.allclose(jacobian @ rates, values, _DISAGREEMENT, _DISAGREEMENT):
                    break
    return rates


def _require_within_stops(robot: Robot, positions: Floats) -> None:
    """Or at least no farther outside than at home."""
    stops, slack = stops_of(robot), _DISAGREEMENT * robot.home_posture.system.joint_scale
    lower, upper = np.minimum(stops[0], robot.home), np.maximum(stops[1], robot.home)
    for joint in np.flatnonzero((positions < lower - slack) | (positions > upper + slack)):
        raise UnreachableError(
            f"'{robot.joints[joint]}' would start at {positions[joint]:.6g}, beyond its stops at "
            f"{stops[0, joint]:.6g} and {stops[1, joint]:.6g}"
        )


def _require_agreement(given: Coordinates, what: str, wanted: Floats, possible: Floats) -> None:
    if (np.abs(wanted - possible) > _DISAGREEMENT * (given.scale + np.abs(wanted))).any():
        raise UnreachableError(
            f"the loops do not allow the {what} {given.describe(wanted)}; "
            f"the nearest that they allow are {given.describe(possible)}"
        )
