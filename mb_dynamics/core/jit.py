"""The decorators for compiled functions. No other module uses numba's internals.

`jit` is for a function that Python calls, and `inner` for one that only compiled code calls.
"""

# ruff: noqa: E402 (the version is checked first)
import pickle
import sys
from collections.abc import Callable, Iterator
from functools import cache as memoized
from typing import Any, TypeVar, cast

import numpy as np

from mb_dynamics.core import cache
from mb_dynamics.core.progress import report_compiling
from mb_dynamics.core.sources import Sources

_OLDEST_NUMBA = (0, 60)
_NUMBA_ADVICE = (
    "mb_dynamics needs numba {0}.{1} or later. To install it and keep your numpy, run:\n"
    "    {2} -m pip install 'numba>={0}.{1}' 'numpy=={3}'"
).format(*_OLDEST_NUMBA, sys.executable, np.__version__)

try:
    import numba
except ImportError as error:
    raise ImportError(f"{error}. {_NUMBA_ADVICE}") from None
if numba.version_info.short < _OLDEST_NUMBA:
    raise ImportError(f"Found numba {numba.__version__}. {_NUMBA_ADVICE}")

from numba import extending, types
from numba.core import caching, cgutils, compiler, serialize
from numba.core.registry import cpu_target
from numba.core.typeconv import Conversion
from numba.core.typing import templates

Function = TypeVar("Function", bound=Callable[..., Any])
Class = TypeVar("Class", bound=type)

#: What a function that is `only_for` other types raises, in one numba or another.
WRONG_TYPES = (TypeError, numba.core.errors.NumbaError)

_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_BY_REFERENCE: set[type] = set()
_KINDS: dict[type, object] = {}


def jit(function: Function) -> Function:
    """Compile a function that releases the interpreter lock and cannot allocate.

    Without numba's runtime, code that would allocate does not compile, and no time goes to
    counting references to arrays. The function must not return an array to Python.
    """
    dispatcher = numba.njit(**_OPTIONS)(function)
    if function.__module__.startswith("mb_dynamics."):
        dispatcher._cache = _FunctionCache(function)
    return cast(Function, dispatcher)


def only_for(function: Function, *argument_types: object) -> Function:
    """Compile a `jit` function now; later calls with other types raise `WRONG_TYPES`."""
    dispatcher = cast(Any, function)
    if argument_types not in dispatcher.overloads:
        dispatcher.disable_compile(False)
        dispatcher.compile(argument_types)
        dispatcher.disable_compile()
    return function


def compiled_for(function: Function, *examples: object) -> Function:
    """Machine code for arguments of exactly these types, which the caller vouches for.

    Finding the types of nested tuples on each call would take far longer than a control cycle.
    """
    return cast(Function, _dispatcher(function).compile(tuple(map(numba.typeof, examples))))


def inner(function: Function) -> Function:
    """Compile a function only as part of its callers. Called from Python, it is plain Python.

    Numba would generate machine code for each function of a call tree, with all its callees, and
    again for each literal argument. That takes over a minute for a deep tree.
    """
    compiled = memoized(lambda arguments: _compile_for_linking(function, arguments))

    class Call(templates.AbstractTemplate):  # type: ignore[misc]
        key = function

        def generic(self, arguments: Any, keywords: Any) -> Any:
            return None if keywords else compiled(tuple(map(_passed_as, arguments))).signature

    @extending.lower_builtin(function, types.VarArg(types.Any))  # type: ignore[untyped-decorator]
    def call(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        callee = compiled(signature.args)
        context.add_linking_libs([callee.library])
        return context.call_internal(builder, callee.fndesc, signature, values)

    templates.infer_global(function, types.Function(Call))
    return function


def inlined(function: Function) -> Function:
    """For a function that returns views or structs, which a compiled call cannot."""
    return cast(Function, numba.njit(inline="always")(function))


def by_reference(layout: Class) -> Class:
    """Pass this named tuple to `inner` functions by address. They can only read fields by name.

    Numba would pass one argument for each word of each array in it. With a hundred arrays, that
    is most of the generated code and of the compile time.
    """
    _BY_REFERENCE.add(layout)
    return layout


class Pinned:
    """A `by_reference` tuple at a fixed address, for as long as this object lives.

    A function that is `only_for` its `kind` takes its `address` from Python, and receives the
    tuple. Passing the tuple itself would unpack each of its arrays on every call.
    """

    def __init__(self, layout: tuple[Any, ...]) -> None:
        self._layout, self._words = layout, np.array([*_words(layout)], dtype=np.int64)
        self.address: Any = self._words.ctypes.data

    @property
    def kind(self) -> object:
        """Numba's type for it. That is slow to find, so a class must always have the same."""
        if type(self._layout) not in _KINDS:
            _KINDS[type(self._layout)] = _Address(numba.typeof(self._layout))
        return _KINDS[type(self._layout)]


def machine() -> tuple[str, str, str]:
    """The triple, the CPU and the CPU features that numba compiles for."""
    return cast(tuple[str, str, str], cpu_target.target_context.codegen().magic_tuple())


@extending.intrinsic  # type: ignore[untyped-decorator]
def bytes_at(typing_context: Any, address: Any, length: Any) -> Any:
    """View memory as an array, like `numba.carray` but without numba's runtime."""
    kind = types.uint8[::1]

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        array, one = context.make_array(kind)(context, builder), cgutils.intp_t(1)
        data = builder.inttoptr(values[0], array.data.type)
        context.populate_array(
            array, data=data, shape=[values[1]], strides=[one], itemsize=one, meminfo=None
        )
        return array._getvalue()

    return kind(types.int64, types.int64), generate


@memoized
def _dispatcher(function: Callable[..., Any]) -> Any:
    return jit(function)


class _FunctionCache(caching.NullCache):  # type: ignore[misc]
    """Numba's own cache misses an edit to a callee in another file, and trusts a damaged entry."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._name = (function.__module__, function.__qualname__)
        self._sources = Sources.of(function.__module__)

    def load_overload(self, signature: Any, context: Any) -> Any:
        stored = cache.read(self._key(signature))
        if stored is None:
            report_compiling(self._name[0])
            return None
        return compiler.CompileResult._rebuild(context, *pickle.loads(stored))

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if not compiled.library.has_dynamic_globals:
            cache.write(self._key(signature), serialize.dumps(compiled._reduce()))

    def _key(self, signature: Any) -> str:
        versions = (sys.version, numba.__version__, np.__version__)
        return cache.key_of(self._name, self._sources.digest, str(signature), versions, machine())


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


def _words(value: Any) -> Iterator[int]:
    """Yield numba's own representation of an array, a 64-bit number or a tuple of those."""
    if isinstance(value, tuple):
        for field in value:
            yield from _words(field)
    elif isinstance(value, np.ndarray):
        yield from (0, 0, value.size, value.itemsize, value.ctypes.data)
        yield from (*value.shape, *value.strides)
    else:
        yield np.asarray(value).view(np.int64).item()


def _passed_as(kind: Any) -> Any:
    """The numba type in which an `inner` function receives a value of this type."""
    if isinstance(kind, types.IntEnumMember):
        return types.int64
    is_marked = getattr(kind, "instance_class", None) in _BY_REFERENCE
    return _Address(kind) if is_marked else types.unliteral(kind)


class _Address(types.Type):  # type: ignore[misc]
    def __init__(self, target: Any) -> None:
        self.target = target
        super().__init__(f"&{target}")

    @property
    def key(self) -> Any:
        return self.target

    @property
    def mangling_args(self) -> Any:
        return self.target.instance_class.__name__, ()

    def can_convert_from(self, context: Any, other: Any) -> Any:
        return Conversion.safe if other in (self.target, types.int64) else None


@extending.register_model(_Address)
class _AddressModel(extending.models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: _Address) -> None:
        super().__init__(manager, kind, manager.lookup(kind.target).get_value_type().as_pointer())


@extending.unbox(_Address)  # type: ignore[untyped-decorator]
def _unbox_address(kind: _Address, address: Any, unboxing: Any) -> Any:
    pointer, wanted = unboxing.pyapi.long_as_voidptr(address), unboxing.context.get_value_type(kind)
    return extending.NativeValue(unboxing.builder.bitcast(pointer, wanted))


@templates.infer_getattr
class _Fields(templates.AttributeTemplate):  # type: ignore[misc]
    key = _Address

    def generic_resolve(self, kind: _Address, name: str) -> Any:
        fields = kind.target.fields
        return _passed_as(kind.target[fields.index(name)]) if name in fields else None


@extending.lower_getattr_generic(_Address)  # type: ignore[untyped-decorator]
def _field(context: Any, builder: Any, kind: _Address, address: Any, name: str) -> Any:
    index = kind.target.fields.index(name)
    field = cgutils.gep_inbounds(builder, address, 0, index)
    return field if isinstance(_passed_as(kind.target[index]), _Address) else builder.load(field)


@extending.lower_cast(types.BaseNamedTuple, _Address)  # type: ignore[untyped-decorator]
def _address_of(context: Any, builder: Any, source: Any, target: Any, value: Any) -> Any:
    return cgutils.alloca_once_value(builder, value)
