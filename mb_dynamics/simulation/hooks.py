"""Callbacks from the compiled integrator into Python, for what it cannot evaluate itself."""

import ctypes
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from mb_dynamics.core.arrays import Floats, Integers
from mb_dynamics.core.in_place import copy_rows
from mb_dynamics.core.jit import inner

#: What a hook is called for: to set the loads, to set the constraint rows, or to replace
#: `Hooks.efforts` by the accelerations that they cause.
LOADS, ROWS, ACCELERATIONS = range(3)

Hook = Callable[[float, Floats], None]


class Hooks(NamedTuple):
    addresses: Integers  # (3,) 0 where there is no hook
    failed: Integers  # (1,) set before each call, and cleared by a hook that returns
    state: Floats  # (2, joints) the argument of the hook
    efforts: Floats  # (joints,)

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy has no hook connected, since the addresses belong to the original."""
        return Hooks, (np.zeros_like(self.addresses), *self[1:])


class HookRegistry:
    """Keeps the callbacks alive, and stores their exceptions, which compiled code cannot pass."""

    def __init__(self, joints: int) -> None:
        addresses, failed = np.zeros(3, dtype=np.int64), np.zeros(1, dtype=np.int64)
        self.hooks = Hooks(addresses, failed, np.zeros((2, joints)), np.zeros(joints))
        self._callbacks: dict[int, object] = {}
        self._errors: list[BaseException] = []

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_callbacks": {}, "_errors": []}

    def connect(self, purpose: int, hook: Hook | None) -> None:
        hooks, errors = self.hooks, self._errors
        if hook is None:
            hooks.addresses[purpose] = 0
            self._callbacks.pop(purpose, None)
            return

        def guarded(time: float) -> None:
            try:
                # A trial step that has overflowed will be rejected anyway, so skip the hook.
                if np.isfinite(hooks.state).all():
                    hook(time, hooks.state)
                hooks.failed[0] = 0
            except BaseException as error:
                errors.append(error)

        self._callbacks[purpose] = callback = ctypes.CFUNCTYPE(None, ctypes.c_double)(guarded)
        hooks.addresses[purpose] = ctypes.cast(callback, ctypes.c_void_p).value or 0

    def raise_failure(self) -> None:
        if self.hooks.failed[0]:
            self.hooks.failed[0] = 0
            # Only an interrupt can end a hook outside its `try` block.
            raise self._errors.pop() if self._errors else KeyboardInterrupt


@inner
def call_hook(hooks: Hooks, purpose: int, time: float, state: Floats) -> None:
    if hooks.addresses[purpose] and not hooks.failed[0]:
        copy_rows(hooks.state, state)
        hooks.failed[0] = 1
        _call(hooks.addresses[purpose], time)


def _typed_call(typing_context: Any, address: Any, time: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = ir.FunctionType(ir.VoidType(), [ir.DoubleType()]).as_pointer()
        builder.call(builder.inttoptr(arguments[0], kind), [arguments[1]])
        return context.get_dummy_value()

    return types.none(types.int64, types.float64), generate


_call = intrinsic(_typed_call)
