"""The derivatives of inverse and of forward dynamics, as one more kind of cycle."""

from typing import NamedTuple

import numpy as np
from numba import types
from numpy import ndarray
from numpy.typing import ArrayLike

from mb_dynamics.compiler.continuation import run_cycle
from mb_dynamics.compiler.kernel import Kernel
from mb_dynamics.compiler.signature import LOAD, SUCCESS
from mb_dynamics.core.arrays import Floats, checked
from mb_dynamics.core.errors import SingularityError
from mb_dynamics.core.in_place import copy_into
from mb_dynamics.core.jit import WRONG_TYPES, jit, only_for
from mb_dynamics.dynamics.cycle import MATRIX, MISSHAPEN, VECTOR, Cycle, CycleMemory
from mb_dynamics.solver.system import rank

_LOAD_SIZE = LOAD.size


class EffortDerivatives(NamedTuple):
    """Each is (actuators, coordinates)."""

    by_x: Floats
    by_v: Floats
    by_a: Floats


class AccelerationDerivatives(NamedTuple):
    #: (coordinates,) the accelerations themselves.
    a: Floats
    #: (coordinates, coordinates), as is the next.
    by_x: Floats
    by_v: Floats
    #: (coordinates, actuators)
    by_efforts: Floats


class Differentiator:
    """Runs a kernel of derivatives in place of that of `cycle`, with its loads and its state."""

    def __init__(self, kernel: Kernel, cycle: Cycle) -> None:
        self._own, self._cycle = Cycle(kernel), cycle
        self._addresses = cycle.address, self._own.address
        self._width, self._count = cycle.memory.width, len(cycle.memory.efforts)
        kind = cycle.pinned.kind
        only_for(_run_cycle, kind, kind, *[VECTOR] * 3, MATRIX, types.boolean)

    def of_efforts(
        self, x: ArrayLike, v: ArrayLike, a: ArrayLike, is_loaded: bool
    ) -> EffortDerivatives:
        count = self._count
        out = np.empty((3 * count, self._width))
        self._run(x, v, a, "a", out, is_loaded)
        if self._cycle.redistribution is not None:
            efforts, found = np.empty(count), out.reshape(3, count, -1)
            self._cycle.convert_and_run(x, v, a, efforts, is_loaded)
            found[:] = self._redistributed(np.asarray(x, dtype=float), efforts, found)
        return EffortDerivatives(out[:count], out[count:-count], out[-count:])

    def of_accelerations(
        self, x: ArrayLike, v: ArrayLike, efforts: ArrayLike, is_loaded: bool
    ) -> AccelerationDerivatives:
        width = self._width
        out = np.empty((1 + 2 * width + self._count, width))
        self._run(x, v, efforts, "efforts", out, is_loaded)
        by_x, by_v = out[1 : 1 + width], out[1 + width : 1 + 2 * width]
        return AccelerationDerivatives(out[0], by_x, by_v, out[1 + 2 * width :].reshape(width, -1))

    def _run(
        self, x: ArrayLike, v: ArrayLike, third: ArrayLike, name: str, out: Floats, is_loaded: bool
    ) -> None:
        if type(x) is type(v) is type(third) is ndarray:
            try:
                if not _run_cycle(*self._addresses, x, v, third, out, is_loaded):
                    return
            except WRONG_TYPES:
                pass
        x, v = (np.array(checked(n, each, (self._width,))) for n, each in (("x", x), ("v", v)))
        third = np.array(checked(name, third, (self._width if name == "a" else self._count,)))
        if status := _run_cycle(*self._addresses, x, v, third, out, is_loaded):
            raise self._own.kernel.error(status, x, self._own.memory.state)

    def _redistributed(self, x: Floats, efforts: Floats, found: Floats) -> Floats:
        """Correct the derivatives `found` of redundant actuators, for redistributed `efforts`.

        An actuator at a limit stays there. The others have u = J μ, so δu = δJ μ + J δμ, with δμ
        such that Jᵀ δu is the force that the variation needs.
        """
        kernel, memory, count = self._own.kernel, self._own.memory, len(x)
        transposed = kernel.outputs.view(memory.outputs, "jacobian_transposed")
        lower, upper = kernel.robot.joint_limits.effort_range
        is_free = (lower < efforts) & (efforts < upper)
        free = transposed * is_free
        if (efforts != efforts.clip(lower, upper)).any() or rank(
            free / np.abs(transposed).max()
        ) < count:
            raise SingularityError(
                f"at {kernel.coordinates.describe(x)}, the redundant actuators have no reserve, "
                "so their efforts have no derivatives; ease the motion or widen their limits"
            )
        # The actuators' velocities are J v, so for each unit v their derivative is a column of δJ.
        rows, port = np.tile(x, (count, 1)), "actuator_velocities_by_x"
        changes = kernel.along(
            memory.state.copy(), rows, np.eye(count), 0 * rows, only=[port]
        ).outputs
        inverse = np.linalg.pinv(free)
        forces = transposed @ found
        forces[0] -= (efforts - memory.efforts) @ changes[port]
        turned = np.zeros_like(found)
        turned[0] = is_free[:, None] * np.tensordot(efforts @ inverse, changes[port], 1)
        return np.asarray(turned + inverse @ (forces - free @ turned))


@jit
def _run_cycle(
    memory: CycleMemory,
    own: CycleMemory,
    x: Floats,
    v: Floats,
    third: Floats,
    out: Floats,
    is_loaded: bool,
) -> int:
    """Fill `out` with the first outputs. `third` is `a`, or efforts if the kernel takes those."""
    inputs, efforts = own.loads[0], own.loads[0][_LOAD_SIZE:]
    if not (len(x) == len(v) == memory.width and len(third) == (len(efforts) or len(x))):
        return MISSHAPEN
    copy_into(inputs, memory.loads[int(is_loaded)])
    copy_into(efforts, third)
    copy_into(own.present, memory.present)
    status = run_cycle(
        own.address, own.state, x, v, v if len(efforts) else third, inputs, own.outputs
    )
    if status == SUCCESS:
        copy_into(memory.present, own.present)
        copy_into(memory.outputs, own.outputs[len(own.outputs) - len(memory.outputs) :])
        copy_into(out.reshape(out.size), own.outputs)
    return status
