"""A consistent state from a few given positions and velocities."""

from collections.abc import Mapping

import numpy as np

from mb_dynamics.core.arrays import Floats, checked
from mb_dynamics.core.errors import UnreachableError
from mb_dynamics.simulation.branch import branch_near, is_singular, rank_of
from mb_dynamics.simulation.stops import stops_of
from mb_dynamics.solver.coordinates import Coordinates
from mb_dynamics.solver.freedoms import SINGULAR
from mb_dynamics.solver.robot import Robot
from mb_dynamics.solver.system import Configuration, least_squares

# Values that say the same thing twice must agree as well as six typed digits can.
_DISAGREEMENT = 1e-5


def initial_state(
    robot: Robot, positions: Mapping[str, float], velocities: Mapping[str, float]
) -> Floats:
    """Joint positions and velocities, (2, joints), that differ least from rest at home."""
    configuration = robot.home_configuration
    if positions:
        given = Coordinates(robot.home_configuration, list(positions))
        values = checked("positions", list(positions.values()), (len(positions),))
        configuration = given.reach(values, configuration)
        _require_agreement(given, "positions", values, given.at(configuration))
        _require_within_stops(robot, configuration.positions)
    rates = np.zeros_like(robot.home)
    if velocities:
        given = Coordinates(robot.home_configuration, list(velocities))
        values = checked("velocities", list(velocities.values()), (len(velocities),))
        jacobian = given.jacobian(configuration)
        rates = _nearest_rates(robot, configuration, jacobian, values / given.scale)
        _require_agreement(given, "velocities", values, jacobian @ rates * given.scale)
    return np.array([configuration.positions, rates * configuration.system.joint_scale])


def _nearest_rates(
    robot: Robot, configuration: Configuration, jacobian: Floats, values: Floats
) -> Floats:
    def along(tangents: Floats) -> Floats:
        return np.asarray(tangents @ least_squares(jacobian @ tangents, values))

    rates = along(configuration.tangents)
    if is_singular(configuration, rank_of(robot)):
        # At a change point, the loops seem to allow rates that are on neither branch. Home's
        # branch comes first, since the given rates may fit both.
        free = configuration.system.loosened(SINGULAR).at(configuration.positions).tangents
        for heading in (np.zeros_like(rates), along(free)):
            branch = branch_near(robot, configuration, heading)
            if branch and (
                point := branch.at(configuration.positions / configuration.system.joint_scale)
            ):
                rates = along(point.tangents)
                if np.allclose(jacobian @ rates, values, _DISAGREEMENT, _DISAGREEMENT):
                    break
    return rates


def _require_within_stops(robot: Robot, positions: Floats) -> None:
    """Or at least no farther outside than at home."""
    stops, slack = stops_of(robot), _DISAGREEMENT * robot.system.joint_scale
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
