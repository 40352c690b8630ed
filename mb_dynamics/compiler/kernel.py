"""`Kernel`: a traced function of one robot, as machine code that can be called."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from mb_dynamics.compiler.continuation import run_rows
from mb_dynamics.compiler.machine_code import LoadedCode
from mb_dynamics.compiler.redistribution import new_workspace
from mb_dynamics.compiler.signature import Ports, Status
from mb_dynamics.core.arrays import Floats
from mb_dynamics.core.errors import DescriptionError, SingularityError, UnreachableError, listing
from mb_dynamics.solver.coordinates import Coordinates
from mb_dynamics.solver.idle_error import GREATEST_ERROR, how_to_lock, idle_travel
from mb_dynamics.solver.independent import idle_joints
from mb_dynamics.solver.robot import Robot


@dataclass(frozen=True, eq=False)
class KernelCode:
    """A compiled kernel, as the cache stores it."""

    object_code: bytes
    constants: list[float]
    inputs: Ports
    outputs: Ports
    #: The kernel's state at home.
    home: Floats
    #: The number of lanes of each block of limbs, and the number of unknowns of Newton's method.
    lanes: tuple[int, ...]
    unknowns: int
    operations: dict[str, int]


class Results(NamedTuple):
    #: The outputs by name. They end before the row that failed, if one did.
    outputs: dict[str, Floats]
    rows: int
    status: int


class Kernel:
    """A kernel holds no state. Compiled callers pass its `address` to `run_cycle`."""

    def __init__(self, robot: Robot, coordinates: Coordinates, code: KernelCode) -> None:
        self.robot, self.coordinates, self.code = robot, coordinates, code
        self.inputs, self.outputs = code.inputs, code.outputs
        self._loaded = LoadedCode(code.object_code, code.constants)
        self.address = self._loaded.address
        self._select = cache(code.outputs.select)

    def new_redistribution(self) -> Floats | None:
        """Return the workspace for `redistribute`, or None without redundant actuators."""
        if "jacobian_transposed" not in self.outputs.shapes:
            return None
        limits, rank = self.robot.joint_limits.effort_range, self.robot.freedoms.driven
        return new_workspace(limits, rank, self.outputs)

    def new_state(self) -> Floats:
        """Return the memory that `run_cycle` works in, with the robot at home."""
        home, width = self.code.home, len(self.coordinates.names)
        return np.concatenate([home, home, home[:width], np.zeros(width + self.outputs.size)])

    def along(
        self,
        state: Floats,
        x: Floats,
        v: Floats,
        a: Floats,
        inputs: Floats | None = None,
        *,
        only: Sequence[str] = (),
        skip_failures: bool = False,
        last: Floats | None = None,
        redistribution: Floats | None = None,
    ) -> Results:
        """Evaluate each row of `x`, `v` and `a` in turn, and advance `state`.

        `state` and `inputs` are one vector, or one for each row. `only` selects outputs. With
        `skip_failures`, a row that fails gives NaN. `last` receives the last row's output vector.
        With the workspace `redistribution`, the efforts are kept within their limits.
        """
        wanted, columns = self._select(*only)
        given = x, v, a, self.inputs.pack() if inputs is None else inputs
        vector = self.outputs.pack() if last is None else last
        table = np.empty((len(x), wanted.size))
        x, v, a, inputs = map(_as_rows, given)
        arrays = state.reshape(-1, state.shape[-1]), x, v, a, inputs, vector
        rows, status = run_rows(
            self.address, *arrays, columns, table, skip_failures, redistribution
        )
        outputs = {name: wanted.view(table[:rows], name) for name in wanted.shapes}
        return Results(outputs, rows, status)

    def error(self, status: int, x: Floats, start: Floats | None = None) -> Exception:
        """Return the exception for a failure at `x`, coming from the joint positions `start`."""
        place = self.coordinates.describe(x)
        if status in (Status.NOT_REACHED, Status.NOT_HELD):
            try:
                self.coordinates.reach(
                    x, self.robot.system.at(self.robot.home if start is None else start)
                )
            except UnreachableError as error:
                return error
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
                    f"rounded, give only {self.robot.freedoms.driven}"
                )
            case Status.IDLE_ERROR:
                joints = [self.robot.joints[joint] for joint in idle_joints(self.robot)]
                return UnreachableError(
                    f"at {place}, an actuator is over {idle_travel(self.robot):g} rad, or link "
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


def _as_rows(array: Floats) -> Floats:
    # To numba a read-only or a strided array is another type, for which it would compile again.
    is_plain = array.flags.carray and array.dtype == float
    return np.array(array, float, order="C", ndmin=2) if array.ndim < 2 or not is_plain else array
