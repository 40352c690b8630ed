"""Compiles IR to object code with numba's LLVM, and loads it so that numba can call it."""

from collections.abc import Sequence
from ctypes import c_double
from typing import Any

import llvmlite
from llvmlite import binding, ir
from numba import types
from numba.extending import intrinsic

from mb_dynamics.compiler.signature import ARRAYS, CONSTANTS, FUNCTION
from mb_dynamics.core import cache
from mb_dynamics.core.jit import machine
from mb_dynamics.core.sources import Sources

_SOURCES = Sources.of(__name__)


def target() -> tuple[str, str, str, str]:
    """Return what object code depends on: numba's triple, CPU and features, and LLVM's version."""
    return *machine(), llvmlite.__version__


def compile_ir(text: str) -> bytes:
    """Return the object code. The graph is simplified already, so LLVM optimizes no further.

    The IR holds no constants, so robots that differ only in their numbers share one cache entry.
    """
    key = cache.key_of(text, target(), _SOURCES.digest)
    if not (object_code := cache.read(key)):
        module = binding.parse_assembly(text)
        module.triple = target()[0]
        module.verify()
        cache.write(key, object_code := bytes(_target_machine().emit_object(module)))
    return object_code


class LoadedCode:
    """Object code and its constants in executable memory, for as long as this object lives."""

    def __init__(self, object_code: bytes, constants: Sequence[float]) -> None:
        self._engine = binding.create_mcjit_compiler(binding.parse_assembly(""), _target_machine())
        self._engine.add_object_file(binding.ObjectFileRef.from_data(object_code))
        self._engine.finalize_object()
        table = self._engine.get_global_value_address(CONSTANTS)
        (c_double * len(constants)).from_address(table)[:] = [*constants]
        self.address: int = self._engine.get_function_address(FUNCTION)


def _target_machine() -> Any:
    triple, cpu, features, _ = target()
    return binding.Target.from_triple(triple).create_target_machine(cpu, features, opt=3, jit=True)


def _typed_call(typing_context: Any, address: Any, arrays: Any, final: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointers = [
            context.make_array(kind)(context, builder, builder.extract_value(arguments[1], i)).data
            for i, kind in enumerate(arrays)
        ]
        parameters = [pointer.type for pointer in pointers] + [ir.DoubleType()]
        kernel_type = ir.FunctionType(ir.IntType(32), parameters).as_pointer()
        kernel = builder.inttoptr(arguments[0], kernel_type)
        return builder.sext(builder.call(kernel, [*pointers, arguments[2]]), ir.IntType(64))

    fitting = [kind.dtype == types.float64 and kind.layout == "C" for kind in arrays]
    if fitting == [True] * len(ARRAYS):
        return types.int64(types.int64, arrays, types.float64), generate
    return None


#: In compiled code: `call_kernel(address, (state, x, v, a, inputs, outputs), final) -> status`.
call_kernel = intrinsic(_typed_call)
