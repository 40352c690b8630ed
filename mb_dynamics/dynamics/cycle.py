"""A robot's compiled cycle, for callers that are compiled themselves."""

from collections.abc import Sequence

from numpy.typing import ArrayLike

from mb_dynamics.compiler.continuation import SUCCESS, run_cycle
from mb_dynamics.compiler.machine_code import LoadedCode
from mb_dynamics.compiler.requirements import require_drivable
from mb_dynamics.compiler.signature import (
    IN_TASK_FRAME,
    LOAD_SIZE,
    WRENCH_SIZE,
    Options,
    Purpose,
    Status,
)
from mb_dynamics.compiler.store import kernel_for
from mb_dynamics.core.arrays import Floats, checked
from mb_dynamics.core.errors import DescriptionError, SingularityError, UnreachableError, listing
from mb_dynamics.model.payload import Payload, as_payload
from mb_dynamics.solver.coordinates import Coordinates
from mb_dynamics.solver.robot import Robot

__all__ = ["LOAD_SIZE", "SUCCESS", "Cycle", "run_cycle", "set_load"]


def set_load(load: Floats, wrench: ArrayLike | None, payload: Payload | float | None) -> None:
    load[:WRENCH_SIZE] = 0.0 if wrench is None else checked("wrench", wrench, (WRENCH_SIZE,))
    if type(payload) is float and payload >= 0:
        load[WRENCH_SIZE:] = 0.0
        load[WRENCH_SIZE] = payload
    else:
        load[WRENCH_SIZE:IN_TASK_FRAME] = 0.0 if payload is None else as_payload(payload).parameters


class Cycle:
    """Holds the code that `run_cycle` calls at `address`. It has no state of its own."""

    def __init__(
        self,
        robot: Robot,
        coordinates: Sequence[str] | None = None,
        friction_velocity: float = 0.0,
        strict: bool = True,
        purpose: Purpose = Purpose.EFFORTS,
    ) -> None:
        if isinstance(coordinates, str):
            coordinates = coordinates.replace(",", " ").split()
        self.coordinates = list(robot.coordinates if coordinates is None else coordinates)
        self.takes_load = robot.mechanism.task is not None
        self._robot = robot
        self._measure = Coordinates(robot.home_configuration, self.coordinates)
        require_drivable(robot, self._measure)
        has_surplus = len(self.coordinates) > robot.freedoms.driven
        if has_surplus and purpose is Purpose.FORCES:
            raise DescriptionError(
                f"the coordinates ({listing(self.coordinates)}) are {len(self.coordinates)} for "
                f"{robot.name}'s {robot.freedoms.driven} freedoms, and a mass matrix needs "
                f"independent ones; name {robot.freedoms.driven} as coordinates"
            )
        self.options = Options(
            self._measure.names, float(friction_velocity), strict or not has_surplus, purpose
        )
        self.kernel = kernel_for(robot, self.options)
        self._code = LoadedCode(self.kernel.object_code)
        self.address = self._code.address

    def new_state(self) -> Floats:
        return self.kernel.new_state()

    def new_result(self) -> Floats:
        return self.kernel.new_result()

    def error(self, status: int, x: Floats) -> Exception:
        """The exception that explains why the cycle failed at `x`."""
        place = self._measure.describe(x)
        match Status(status):
            case Status.NOT_REACHED:
                return self._why_not_reached(x)
            case Status.NOT_HELD:
                return SingularityError(
                    f"{place} is a singular pose: the actuators cannot hold the mechanism there"
                )
            case Status.INCONSISTENT:
                return UnreachableError(
                    f"at {place}, the coordinates or their rates contradict each other: there are "
                    f"{len(x)} of them for {self._robot.freedoms.driven} freedoms"
                )
            case Status.NO_TASK:
                return ValueError("a wrench or a payload needs a task link to act on; add a <task>")
            case Status.OVERFLOW:
                return ValueError(f"at {place}, the rates or the load are too large to compute")
        return ValueError(f"at {place}, a position, a rate or the load is not finite")

    def _why_not_reached(self, x: Floats) -> Exception:
        try:
            self._measure.reach(x, self._robot.home_configuration)
        except UnreachableError as error:
            return error
        return SingularityError(
            f"{self._measure.describe(x)} is at or beyond a singular pose, such as a limb at full "
            "reach, or the way there from the last set-point is blocked or too long; if so, give "
            "set-points along the way"
        )
