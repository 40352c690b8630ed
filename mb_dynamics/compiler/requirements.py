"""Checks that a robot's efforts are determined by a motion of its coordinates."""

from collections.abc import Sequence

import numpy as np

from mb_dynamics.core.errors import DescriptionError, SingularityError, listing
from mb_dynamics.solver.coordinates import Coordinates, as_names
from mb_dynamics.solver.freedoms import SINGULAR, joints_in
from mb_dynamics.solver.idle_error import require_small_idle_error
from mb_dynamics.solver.model_warnings import (
    RIGID,
    SINGULAR_HOME,
    ambiguities,
    describe_jammed,
    describe_uncontrolled,
)
from mb_dynamics.solver.motors import describe_surplus
from mb_dynamics.solver.robot import Robot
from mb_dynamics.solver.system import null_space, rank, singular_values


def drivable_coordinates(robot: Robot, given: Sequence[str] | None = None) -> Coordinates:
    """Return the given coordinates or the robot's own, or raise if they determine no efforts."""
    robot.refuse_likely_mistakes()
    home = robot.home_configuration
    if jammed := describe_jammed(home, robot.freedoms):
        raise DescriptionError(jammed)
    for reason in ambiguities(robot.assembly):
        raise DescriptionError(reason)
    coordinates = Coordinates(home, robot.coordinates if given is None else as_names(given))
    freedoms, names = robot.freedoms, listing(coordinates.names)
    if not robot.actuators:
        raise DescriptionError(
            f"{robot.name} has no actuators, so {listing(robot.joints)} move freely. Name "
            "the driven joints with --actuators A,B or actuators=[...], or in <ros2_control>, "
            "<transmission> or <actuator>"
        )
    if freedoms.uncontrolled.size:
        raise DescriptionError(
            f"{robot.name} has too few actuators: {describe_uncontrolled(freedoms)}. No efforts "
            "can hold that; add an actuator, check the joints' axes, or fix a joint with "
            "--lock JOINT, lock=[...] or <lock joint=...>"
        )
    if not freedoms.driven:
        raise DescriptionError(f"{RIGID} that the actuators could drive")
    if freedoms.home_is_singular:
        raise SingularityError(SINGULAR_HOME)
    if robot.mechanism.presumed:
        raise DescriptionError(describe_surplus(freedoms))

    if coordinates.includes_fixed_pose:
        raise DescriptionError("the task link is fixed to the root, so its pose is no coordinate")
    if coordinates.is_gimbal_locked_at_home:
        raise SingularityError(
            "at home the task link's pitch is ±π/2, where roll and yaw cannot be told apart; "
            "fix a link to it whose x axis is not along the root's z, and make that the task link"
        )

    configuration = freedoms.configuration
    jacobian = coordinates.jacobian(configuration)
    is_idle = np.linalg.norm(jacobian @ freedoms.idle, axis=1) > 1e-6
    if idle := [name for name, flag in zip(coordinates.names, is_idle, strict=True) if flag]:
        raise DescriptionError(f"the coordinates {listing(idle)} are idle: no actuator moves them")
    if (fixed := rank(jacobian @ configuration.tangents)) < freedoms.driven:
        loose = configuration.tangents @ null_space(jacobian @ configuration.tangents)
        free = [joint for joint in joints_in(configuration, loose) if joint in robot.actuators]
        raise DescriptionError(
            f"the coordinates ({names}) fix only {fixed} of {robot.name}'s {freedoms.driven} "
            f"degrees of freedom, and leave {listing(free)} undetermined; add coordinates"
        )
    if singular_values(coordinates.jacobian(home) @ home.tangents)[fixed - 1] < SINGULAR:
        raise SingularityError(
            f"home is a singular pose for the coordinates ({names}), so they do not determine "
            "the motion from there; give <home> positions that are clear of it"
        )
    require_small_idle_error(robot)
    return coordinates


def require_independent(robot: Robot, coordinates: Coordinates, who_needs: str) -> None:
    if (count := len(coordinates.names)) > (driven := robot.freedoms.driven):
        raise DescriptionError(
            f"the coordinates ({listing(coordinates.names)}) are {count} for {robot.name}'s "
            f"{driven} degrees of freedom, and {who_needs} independent ones; name "
            f"{driven} as coordinates"
        )
