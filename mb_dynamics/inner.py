"""Decorators for the functions that a `jit` function calls.

Numba makes machine code for every function in a call tree, each time with all that it calls, and
again for each literal argument. For a deep tree that takes over a minute. These
functions become machine code only as part of their caller; called from Python, they are Python.
"""

from functools import cache
from typing import Any, cast

from numba import njit, types
from numba.core import compiler
from numba.core.registry import cpu_target
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin

from mb_dynamics.by_reference import passed_as
from mb_dynamics.jit import Function


def inner(function: Function) -> Function:
    compiled = cache(lambda arguments: _compile_for_linking(function, arguments))

    class Call(AbstractTemplate):  # type: ignore[misc]
        key = function

        def generic(self, arguments: Any, keywords: Any) -> Any:
            return None if keywords else compiled(tuple(map(_plain, arguments))).signature

    @lower_builtin(function, types.VarArg(types.Any))  # type: ignore[untyped-decorator]
    def call(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        callee = compiled(signature.args)
        context.add_linking_libs([callee.library])
        return context.call_internal(builder, callee.fndesc, signature, values)

    infer_global(function, types.Function(Call))
    return function


def inlined(function: Function) -> Function:
    """For a function that returns views or structs, which a compiled call cannot."""
    return cast(Function, njit(inline="always")(function))


def _plain(kind: Any) -> Any:
    return (
        types.int64 if isinstance(kind, types.IntEnumMember) else passed_as(types.unliteral(kind))
    )


def _compile_for_linking(function: Any, arguments: Any) -> Any:
    flags = compiler.Flags()
    flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
    flags.error_model = "numpy"
    contexts = cpu_target.typing_context, cpu_target.target_context
    library = contexts[1].codegen().create_library(function.__qualname__)
    # A numba that names these steps differently merely takes them, and is slower.
    library._optimize_final_module = lambda: None
    library._finalize_final_module = lambda: setattr(library, "_finalized", True)
    return compiler.compile_extra(*contexts, function, arguments, None, flags, {}, library=library)
