"""Kernels from the cache, built when it has none."""

import pickle
from collections.abc import Mapping
from dataclasses import fields, is_dataclass

import numpy as np

from mb_dynamics.compiler import build, machine_code
from mb_dynamics.compiler.kernel import Kernel
from mb_dynamics.compiler.signature import Options
from mb_dynamics.core import cache
from mb_dynamics.core.sources import Sources
from mb_dynamics.solver.robot import Robot

_COMPILER = Sources.of(build.__name__)


def kernel_for(robot: Robot, options: Options) -> Kernel:
    # Home follows from the mechanism, but for last bits that may vary with numpy's build.
    home = np.round(robot.home, 6) + 0.0
    key = cache.key_of(
        _exact((robot.mechanism, home, options)), _COMPILER.digest, machine_code.target()
    )
    if stored := cache.read(key):
        kernel: Kernel = pickle.loads(stored)
        return kernel
    kernel = build.build_kernel(robot, options, *build.traced(robot, options))
    cache.write(key, pickle.dumps(kernel))
    return kernel


def _exact(value: object) -> object:
    """Plain data whose `repr` shows every bit of `value`."""
    if is_dataclass(value):
        return [_exact(getattr(value, field.name)) for field in fields(value)]
    if isinstance(value, Mapping):
        return _exact(tuple(value.items()))
    if isinstance(value, tuple):
        return [_exact(item) for item in value]
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else value
