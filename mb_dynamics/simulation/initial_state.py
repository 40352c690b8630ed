"""Completes a few given positions and velocities to a state that satisfies the constraints."""

from collections.abc import Mapping

import numpy as np

from mb_dynamics.core.arrays import Floats, checked
from mb_dynamics.core.errors import UnreachableError
from mb_dynamics.simulation.branch import branch_near, is_singular
from mb_dynamics.simulation.stops import stops_of
from mb_dynamics.solver.coordinates import Coordinates
from mb_dynamics.solver.freedoms import SINGULAR
from mb_dynamics.solver.robot import Robot
from mb_dynamics.solver.system import Configuration, least_squares

# Redundant values must agree to about six digits.
_TOLERANCE = 1e-5


def initial_state(
    robot: Robot, positions: Mapping[str, float], velocities: Mapping[str, float]
) -> Floats:
    """Return the (2, joints) state with the given values that is nearest to rest at home."""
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
    def fit(tangents: Floats) -> Floats:
        return np.asarray(tangents @ least_squares(jacobian @ tangents, values))

    rates = fit(configuration.tangents)
    if is_singular(configuration, robot.freedoms.rank):
        # At a change point, the null space of G includes rates that are on neither branch. Try
        # home's branch first, since the given rates may fit both.
        free = configuration.system.with_tolerance(SINGULAR).at(configuration.positions).tangents
        for heading in (np.zeros_like(rates), fit(free)):
            branch = branch_near(robot, configuration, heading)
            if branch and (point := branch.at(configuration.positions / robot.system.joint_scale)):
                rates = fit(point.tangents)
                if np.allclose(jacobian @ rates, values, _TOLERANCE, _TOLERANCE):
                    break
    return rates


def _require_within_stops(robot: Robot, positions: Floats) -> None:
    """Refuse positions beyond a stop, unless home is at least as far beyond it."""
    stops, slack = stops_of(robot), _TOLERANCE * robot.system.joint_scale
    lower, upper = np.minimum(stops[0], robot.home), np.maximum(stops[1], robot.home)
    for joint in np.flatnonzero((positions < lower - slack) | (positions > upper + slack)):
        raise UnreachableError(
            f"'{robot.joints[joint]}' would start at {positions[joint]:.6g}, beyond its stops at "
            f"{stops[0, joint]:.6g} and {stops[1, joint]:.6g}"
        )


def _require_agreement(given: Coordinates, what: str, wanted: Floats, possible: Floats) -> None:
    if (np.abs(wanted - possible) > _TOLERANCE * (given.scale + np.abs(wanted))).any():
        raise UnreachableError(
            f"the loops do not allow the {what} {given.describe(wanted)}; "
            f"the nearest that they allow are {given.describe(possible)}"
        )
