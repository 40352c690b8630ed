"""Through numba's LLVM: from IR to object code, and from that to an address that numba can call."""

from typing import Any

import llvmlite
from llvmlite import binding, ir
from numba import types
from numba.extending import intrinsic

from mb_dynamics.compiler.signature import ARRAYS, FUNCTION
from mb_dynamics.core.jit import machine


def target() -> tuple[str, str, str, str]:
    """All that object code depends on: the triple, CPU and features of numba's target, and LLVM."""
    return *machine(), llvmlite.__version__


def compile_ir(text: str) -> bytes:
    """The graph is simplified already, so LLVM only selects and schedules instructions."""
    module = binding.parse_assembly(text)
    module.triple = target()[0]
    module.verify()
    return bytes(_target_machine().emit_object(module))


class LoadedCode:
    """Object code in executable memory, for as long as this object lives."""

    def __init__(self, object_code: bytes) -> None:
        self._engine = binding.create_mcjit_compiler(binding.parse_assembly(""), _target_machine())
        self._engine.add_object_file(binding.ObjectFileRef.from_data(object_code))
        self._engine.finalize_object()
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
        status = builder.call(
            builder.inttoptr(arguments[0], kernel_type), [*pointers, arguments[2]]
        )
        return builder.sext(status, ir.IntType(64))

    fitting = [kind.dtype == types.float64 and kind.layout == "C" for kind in arrays]
    if fitting == [True] * len(ARRAYS):
        return types.int64(types.int64, arrays, types.float64), generate
    return None


#: In compiled code: `call_kernel(address, (state, x, v, a, inputs, outputs), final) -> status`.
call_kernel = intrinsic(_typed_call)
