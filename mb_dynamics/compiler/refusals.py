"""Says why a kernel has refused a set-point."""

from mb_dynamics.compiler.signature import Status
from mb_dynamics.core.arrays import Floats
from mb_dynamics.core.errors import DescriptionError, SingularityError, UnreachableError, listing
from mb_dynamics.solver.coordinates import Coordinates
from mb_dynamics.solver.idle_error import GREATEST_ERROR, how_to_lock, idle_travel
from mb_dynamics.solver.independent import idle_joints
from mb_dynamics.solver.robot import Robot


def refusal(
    robot: Robot, coordinates: Coordinates, status: int, x: Floats, boundary: Floats | None
) -> Exception:
    """Return the exception. `boundary` is where the way to `x` leaves the workspace, if it does."""
    place = coordinates.describe(x)
    if boundary is not None:
        return UnreachableError(
            f"{place} is out of reach; going straight there, the mechanism gets as far as "
            f"{coordinates.describe(boundary)}"
        )
    match Status(status):
        case Status.NOT_REACHED:
            return SingularityError(
                f"{place} is at or beyond a singular pose, such as a limb at full reach, or "
                "the way there from the last set-point is blocked or too long; if so, give "
                "set-points along the way"
            )
        case Status.NOT_HELD:
            return SingularityError(
                f"{place} is at or beyond a type II singularity, where the actuators cannot "
                "hold the mechanism and the efforts are unbounded. Keep the motion, and the "
                "straight line to it from the last set-point or from <home>, on one side. To "
                "cross on purpose, give cross_singularities=True or --cross-singularities"
            )
        case Status.INCONSISTENT:
            return UnreachableError(
                f"at {place}, the coordinates or their rates contradict each other: there are "
                "more of them than degrees of freedom. If the geometry or the values are "
                f"rounded, give only {robot.freedoms.driven}"
            )
        case Status.IDLE_ERROR:
            joints = [robot.joints[joint] for joint in idle_joints(robot)]
            return UnreachableError(
                f"at {place}, an actuator is over {idle_travel(robot):g} rad, or link "
                f"lengths, from home. There the idle spin at {listing(joints)} can change the "
                f"efforts by more than {100 * GREATEST_ERROR:g} % of their peak. "
                + how_to_lock(joints)
            )
        case Status.MASSLESS:
            return DescriptionError(
                f"at {place}, a motion of the coordinates moves no mass, so efforts do not "
                "determine its acceleration; give the links an <inertial>"
            )
        case Status.NO_TASK:
            return ValueError("a wrench or a payload needs a task link to act on; add a <task>")
        case Status.OVERFLOW:
            return ValueError(f"at {place}, the rates or the load are too large to compute")
    return ValueError(f"at {place}, a position, a rate or the load is not finite")
