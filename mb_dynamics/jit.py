"""The decorator for compiled functions that Python calls; `inner` is for those that it does not.

Numba's own cache misses an edit to a callee in another file and trusts a damaged entry, so
compiled functions go to `mb_dynamics.cache`, under a hash of all the source they can reach.
"""

import pickle
import re
import sys
from collections.abc import Callable
from functools import cache as memoized
from pathlib import Path
from typing import Any, TypeVar, cast

import numpy as np

from mb_dynamics import cache
from mb_dynamics.progress import report_compiling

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

from numba.core import caching, compiler, serialize  # noqa: E402

Function = TypeVar("Function", bound=Callable[..., Any])

#: What a function that is `only_for` other types raises, in one numba or another.
WRONG_TYPES = (TypeError, numba.core.errors.NumbaError)

_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_PACKAGE_PARENT = Path(__file__).parent.parent
_IMPORT = re.compile(r"^from (mb_dynamics[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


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
    if not dispatcher.signatures:
        dispatcher.compile(argument_types)
        dispatcher.disable_compile()
    return function


def compiled_for(function: Function, *examples: object) -> Function:
    """Machine code for arguments of exactly these types, which the caller vouches for.

    Finding the types of nested tuples on each call would take far longer than a control cycle.
    """
    return cast(Function, _dispatcher(function).compile(tuple(map(numba.typeof, examples))))


@memoized
def _dispatcher(function: Callable[..., Any]) -> Any:
    return jit(function)


@memoized
def source_digest(module: str) -> str:
    """A hash of a module's source and of all that it imports from this package."""
    return cache.key_of(*map(_source, sorted(modules_reached_from(module))))


def modules_reached_from(module: str) -> set[str]:
    reached, waiting = set(), [module]
    while waiting:
        name = waiting.pop()
        if name not in reached:
            reached.add(name)
            waiting += _imports(name)
    return reached


@memoized
def _source(module: str) -> str:
    """Empty for a name that is not a module's file."""
    path = _PACKAGE_PARENT.joinpath(*module.split(".")).with_suffix(".py")
    return path.read_text(encoding="utf-8") if path.is_file() else ""


@memoized
def _imports(module: str) -> list[str]:
    found = []
    for package, names in _IMPORT.findall(_source(module)):
        found += [package, *(f"{package}.{name}" for name in re.findall(r"\w+", names))]
    return [name for name in found if _source(name)]


class _FunctionCache(caching.NullCache):  # type: ignore[misc]
    def __init__(self, function: Callable[..., Any]) -> None:
        self._name = (function.__module__, function.__qualname__)
        # Read now: the files may be replaced before the first call compiles what was imported.
        self._sources = source_digest(function.__module__)

    def load_overload(self, signature: Any, context: Any) -> Any:
        stored = cache.read(self._key(signature, context.codegen()))
        if stored is None:
            report_compiling(self._name[0])
            return None
        return compiler.CompileResult._rebuild(context, *pickle.loads(stored))

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if not compiled.library.has_dynamic_globals:
            cache.write(self._key(signature, compiled.codegen), serialize.dumps(compiled._reduce()))

    def _key(self, signature: Any, codegen: Any) -> str:
        versions = (sys.version, numba.__version__, np.__version__)
        return cache.key_of(
            self._name, self._sources, str(signature), versions, codegen.magic_tuple()
        )
