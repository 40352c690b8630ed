"""The memory of one `Feedforward`, and the compiled calls that Python makes on it."""

from typing import NamedTuple

import numpy as np
from numba import types
from numpy import ndarray
from numpy.typing import ArrayLike

from mb_dynamics.compiler.continuation import find_fold, run_cycle, run_rows
from mb_dynamics.compiler.kernel import Kernel
from mb_dynamics.compiler.redistribution import redistribute_outputs
from mb_dynamics.compiler.signature import BASE, SUCCESS
from mb_dynamics.core.arrays import Floats, Integers, as_plain, checked
from mb_dynamics.core.errors import located
from mb_dynamics.core.in_place import copy_into
from mb_dynamics.core.jit import WRONG_TYPES, Pinned, by_reference, jit, only_for
from mb_dynamics.dynamics.set_points import as_set_points
from mb_dynamics.model.payload import Payloads

#: The status of a call whose arrays have the wrong sizes.
MISSHAPEN = -1

VECTOR, MATRIX = types.float64[::1], types.float64[:, ::1]


@by_reference
class CycleMemory(NamedTuple):
    address: int
    width: int
    #: (2, inputs): those of a call without a load, which hold any lasting base, and of one with.
    loads: Floats
    state: Floats
    outputs: Floats
    #: The part of the state that a cycle leaves to the next, and the efforts among the outputs.
    present: Floats
    efforts: Floats
    saved: Floats  # scratch for `present` and `outputs`


class Cycle:
    """A kernel of `Efforts` with its memory, which starts at home."""

    def __init__(self, kernel: Kernel) -> None:
        robot, state = kernel.robot, kernel.new_state()
        outputs = kernel.outputs.pack(actuator_positions=robot.home[robot.mechanism.actuated])
        present = state[: len(kernel.code.home)]
        self.kernel, self.redistribution = kernel, kernel.new_redistribution()
        self.memory = CycleMemory(
            address=kernel.address,
            width=len(kernel.coordinates.names),
            loads=kernel.inputs.pack((2,)),
            state=state,
            outputs=outputs,
            present=present,
            efforts=outputs[kernel.outputs["efforts"]],
            saved=np.zeros(len(present) + len(outputs)),
        )
        self.pinned = Pinned(self.memory)
        self.address, self._unloaded = self.pinned.address, self.memory.loads[:1]

    def compile(self) -> None:
        """Fix the types of `one_cycle` and `many_cycles`, so that any others raise."""
        workspace = types.none if self.redistribution is None else VECTOR
        first = self.pinned.kind, workspace
        only_for(one_cycle, *first, *[VECTOR] * 4, types.boolean)
        only_for(many_cycles, *first, *[MATRIX] * 4, types.int64[::1], MATRIX)
        # So that not even the first refusal has to wait for a compiler.
        only_for(find_fold, types.int64, MATRIX, *[VECTOR] * 4, types.int64)

    def convert_and_run(
        self, x: ArrayLike, v: ArrayLike, a: ArrayLike, out: Floats, is_loaded: bool
    ) -> None:
        """Run one cycle on arguments of any type, or raise what is wrong with them."""
        shape, count = (self.memory.width,), len(self.memory.efforts)
        x, v, a = (np.array(checked(n, each, shape)) for n, each in (("x", x), ("v", v), ("a", a)))
        fits = isinstance(out, ndarray) and out.shape == (count,) and out.dtype == float
        if not (fits and out.flags.writeable):
            raise ValueError(f"out must be a writable array of {count} float64 numbers")
        efforts = np.empty(count)
        if status := one_cycle(self.address, self.redistribution, x, v, a, efforts, is_loaded):
            raise self.kernel.error(status, x, self.memory.state)
        out[:] = efforts

    def follow(
        self,
        columns: Integers,
        x: ArrayLike,
        v: ArrayLike,
        a: ArrayLike,
        wrench: ArrayLike | None,
        payload: Payloads | None,
        base: Floats | None,
    ) -> Floats:
        """Return these `columns` of the outputs for each row. `base` is as from `base_rates`."""
        is_unloaded = wrench is None and payload is None and base is None
        if is_unloaded and type(x) is type(v) is type(a) is ndarray:
            try:
                table = np.empty((len(x), len(columns)))
                arrays = x, v, a, self._unloaded, columns, table
                if not many_cycles(self.address, self.redistribution, *arrays)[1]:
                    return table
            except WRONG_TYPES:
                pass
        base = self._unloaded[0, BASE] if base is None else base
        x, v, a, loads = as_set_points(self.memory.width, x, v, a, wrench, payload, base)
        table = np.empty((len(x), len(columns)))
        arrays = as_plain(x), as_plain(v), as_plain(a), loads, columns, table
        row, status = many_cycles(self.address, self.redistribution, *arrays)
        if status:
            raise located(self.kernel.error(status, x[row], self.memory.state), row=row)
        return table

    def continue_from(self, loads: Floats, present: Floats, outputs: Floats) -> None:
        self.memory.loads[:], self.memory.present[:], self.memory.outputs[:] = (
            loads,
            present,
            outputs,
        )

    @property
    def progress(self) -> tuple[Floats, Floats, Floats]:
        """The arguments of `continue_from`."""
        return self.memory.loads, self.memory.present, self.memory.outputs


@jit
def one_cycle(
    memory: CycleMemory,
    redistribution: Floats | None,
    x: Floats,
    v: Floats,
    a: Floats,
    out: Floats,
    is_loaded: bool,
) -> int:
    if not (len(x) == len(v) == len(a) == memory.width and len(out) == len(memory.efforts)):
        return MISSHAPEN
    load = memory.loads[int(is_loaded)]
    status = run_cycle(memory.address, memory.state, x, v, a, load, memory.outputs)
    if status == SUCCESS:
        if redistribution is not None:
            redistribute_outputs(memory.outputs, redistribution)
        copy_into(out, memory.efforts)
    return status


@jit
def many_cycles(
    memory: CycleMemory,
    redistribution: Floats | None,
    x: Floats,
    v: Floats,
    a: Floats,
    loads: Floats,
    columns: Integers,
    table: Floats,
) -> tuple[int, int]:
    """Do as `run_rows`, but undo all rows if one fails."""
    if not x.shape == v.shape == a.shape == (len(table), memory.width):
        return 0, MISSHAPEN
    saved_outputs = memory.saved[len(memory.present) :]
    copy_into(memory.saved, memory.present)
    copy_into(saved_outputs, memory.outputs)
    arrays = memory.state.reshape((1, len(memory.state))), x, v, a, loads, memory.outputs
    row, status = run_rows(memory.address, *arrays, columns, table, False, redistribution)
    if status != SUCCESS:
        copy_into(memory.present, memory.saved)
        copy_into(memory.outputs, saved_outputs)
    return row, status
