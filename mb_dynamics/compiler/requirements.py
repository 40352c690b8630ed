"""What a robot and its coordinates must be for efforts to exist."""

from collections.abc import Sequence

import numpy as np

from mb_dynamics.core.errors import DescriptionError, SingularityError, listing
from mb_dynamics.solver.coordinates import Coordinates, as_names
from mb_dynamics.solver.freedoms import SINGULAR, joints_in
from mb_dynamics.solver.model_warnings import RIGID, SINGULAR_HOME, describe_uncontrolled
from mb_dynamics.solver.robot import Robot
from mb_dynamics.solver.system import null_space, rank, singular_values


def drivable_coordinates(robot: Robot, given: Sequence[str] | None = None) -> Coordinates:
    """The given coordinates or the robot's own, if efforts can be computed for them."""
    coordinates = Coordinates(
        robot.home_configuration, robot.coordinates if given is None else as_names(given)
    )
    freedoms, names = robot.freedoms, listing(coordinates.names)
    if not robot.actuators:
        raise DescriptionError(
            f"{robot.name} has no actuators, so {listing(robot.joints)} move freely. Name "
            "the driven joints in <ros2_control>, <transmission> or <actuator>, or as actuators"
        )
    if freedoms.uncontrolled.size:
        raise DescriptionError(
            f"{robot.name} has too few actuators: {describe_uncontrolled(freedoms)}. No efforts "
            "can hold that; add an actuator, or check the joints' axes"
        )
    if not freedoms.driven:
        raise DescriptionError(f"{RIGID} that the actuators could drive")
    if freedoms.home_is_singular:
        raise SingularityError(SINGULAR_HOME)

    if coordinates.include_fixed_pose:
        raise DescriptionError("the task link is fixed to the root, so its pose is no coordinate")
    if coordinates.is_gimbal_locked_at_home:
        raise SingularityError(
            "at home the task link's pitch is ±π/2, where roll and yaw cannot be told apart; "
            "fix a link to it whose x axis is not along the root's z, and make that the task link"
        )

    configuration = freedoms.configuration
    jacobian = coordinates.jacobian(configuration)
    spun = np.linalg.norm(jacobian @ freedoms.idle, axis=1) > 1e-6
    if idle := [name for name, is_idle in zip(coordinates.names, spun, strict=True) if is_idle]:
        raise DescriptionError(f"no actuator can move the coordinates {listing(idle)}: they idle")
    if (fixed := rank(jacobian @ configuration.tangents)) < freedoms.driven:
        loose = configuration.tangents @ null_space(jacobian @ configuration.tangents)
        still_free = [
            joint for joint in joints_in(configuration, loose) if joint in robot.actuators
        ]
        raise DescriptionError(
            f"the coordinates ({names}) fix only {fixed} of {robot.name}'s {freedoms.driven} "
            f"freedoms, and leave {listing(still_free)} open; add coordinates"
        )
    home = robot.home_configuration
    if singular_values(coordinates.jacobian(home) @ home.tangents)[fixed - 1] < SINGULAR:
        raise SingularityError(
            f"home is a singular pose for the coordinates ({names}), from which they leave the way "
            "open; give <home> positions that are clear of it"
        )
    return coordinates
