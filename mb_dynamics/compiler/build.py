"""Builds the `Kernel` of a traced function: traces it, emits code, verifies it and caches it."""

import gc
import pickle
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import fields, is_dataclass
from pkgutil import iter_modules

import numpy as np

from mb_dynamics.compiler import machine_code, quantities
from mb_dynamics.compiler.continuation import run_cycle
from mb_dynamics.compiler.emit.llvm import to_llvm
from mb_dynamics.compiler.emit.walk import operation_counts
from mb_dynamics.compiler.kernel import Kernel, KernelCode
from mb_dynamics.compiler.symbolic.program import Program
from mb_dynamics.compiler.verification import verify
from mb_dynamics.core import cache
from mb_dynamics.core.progress import report_compiling
from mb_dynamics.core.sources import Sources
from mb_dynamics.model.mechanism import Limits
from mb_dynamics.solver.coordinates import Coordinates
from mb_dynamics.solver.robot import Robot

# Read now: the files may be replaced before the first call compiles what was imported.
_COMPILER = Sources.of(__name__)
for _module in iter_modules(quantities.__path__, f"{quantities.__name__}."):
    Sources.of(_module.name)


def kernel_for(
    trace: Callable[..., Program], robot: Robot, coordinates: Coordinates, **options: float
) -> Kernel:
    """Return the kernel of `trace(robot, coordinates, **options)`, from the cache if possible."""
    # Home follows from the mechanism, but for last bits that may vary with numpy's build.
    given = robot.mechanism, np.round(robot.home, 6) + 0.0, coordinates.names, options
    source = trace.__name__, Sources.of(trace.__module__).digest, _COMPILER.digest
    key = cache.key_of(_exact(given), source, machine_code.target())
    if stored := cache.read(key):
        return Kernel(robot, coordinates, pickle.loads(stored))
    report_compiling(f"tracing the dynamics of {robot.name}")
    with ExitStack() as afterwards:
        if gc.isenabled():
            # The growing graph would set off many collections, which can free none of it.
            gc.disable()
            afterwards.callback(gc.enable)
        kernel = build_kernel(trace(robot, coordinates, **options), robot, coordinates, options)
    cache.write(key, pickle.dumps(kernel.code))
    return kernel


def build_kernel(
    program: Program, robot: Robot, coordinates: Coordinates, options: Mapping[str, float]
) -> Kernel:
    report_compiling(f"generating the code of {robot.name}")
    text, constants = to_llvm(program)
    code = KernelCode(
        object_code=machine_code.compile_ir(text),
        constants=constants,
        inputs=program.inputs,
        outputs=program.outputs,
        home=np.array(program.state),
        lanes=program.lanes,
        unknowns=sum(unknown.symbol.node.lanes for unknown in program.unknowns),
        operations=operation_counts(program),
    )
    kernel = Kernel(robot, coordinates, code)
    # One call at home fills in what the state remembers of the last call.
    x, outputs = code.home[: len(coordinates.names)].copy(), code.outputs.pack()
    state = kernel.new_state()
    run_cycle(kernel.address, state, x, 0 * x, 0 * x, code.inputs.pack(), outputs)
    code.home[:] = state[: len(code.home)]
    verify(kernel, options)
    return kernel


def _exact(value: object) -> object:
    """Return plain data whose `repr` shows every bit of `value`. Limits do not affect a kernel."""
    if isinstance(value, Limits):
        return None
    if is_dataclass(value):
        return [_exact(getattr(value, field.name)) for field in fields(value)]
    if isinstance(value, Mapping):
        return _exact(tuple(value.items()))
    if isinstance(value, tuple):
        return [_exact(item) for item in value]
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else value
