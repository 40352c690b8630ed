"""`Kernel`: a traced function of one robot, as machine code that can be called."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from mb_dynamics.compiler.continuation import find_fold, run_rows
from mb_dynamics.compiler.machine_code import LoadedCode
from mb_dynamics.compiler.redistribution import new_workspace
from mb_dynamics.compiler.refusals import refusal
from mb_dynamics.compiler.signature import Ports, Status
from mb_dynamics.core.arrays import Floats, as_plain
from mb_dynamics.solver.coordinates import Coordinates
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
        x, v, a, inputs = (as_plain(array if array.ndim > 1 else array[None]) for array in given)
        arrays = state.reshape(-1, state.shape[-1]), x, v, a, inputs, vector
        rows, status = run_rows(
            self.address, *arrays, columns, table, skip_failures, redistribution
        )
        outputs = {name: wanted.view(table[:rows], name) for name in wanted.shapes}
        return Results(outputs, rows, status)

    def error(self, status: int, x: Floats, state: Floats | None = None) -> Exception:
        """Return the exception for a failure at `x`, which has left this `state` if it is given."""
        may_be_outside = status in (Status.NOT_REACHED, Status.NOT_HELD)
        boundary = self._boundary(x, self.code.home) if may_be_outside else None
        if boundary is not None and state is not None:
            # The trial state may have got around whatever blocks the way from home.
            boundary = self._boundary(x, state[len(self.code.home) :][: len(self.code.home)])
        return refusal(self.robot, self.coordinates, status, x, boundary)

    def _boundary(self, x: Floats, start: Floats) -> Floats | None:
        """Return where the straight line from a state to `x` leaves the workspace, if it does."""
        states, spare = np.array([start] * 3), np.zeros(len(x) + self.outputs.size)
        arrays = states, np.array(x, dtype=float), self.coordinates.scale, self.inputs.pack(), spare
        is_outside = find_fold(self.address, *arrays, self.outputs["margin"].start)
        return states[0, : len(x)] if is_outside else None
