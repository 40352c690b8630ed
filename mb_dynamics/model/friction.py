"""The friction law of a joint, and its spring: τ = d q̇ + f sgn(q̇) + k (q − q₀).

These are the efforts that the joint takes, so they act with the opposite sign. The functions accept
numbers, arrays and traced symbols alike.
"""

from collections.abc import Callable
from math import inf
from typing import Any

import numpy as np

from mb_dynamics.core.arrays import Floats
from mb_dynamics.core.jit import inner

# A joint that is this much slower than the mechanism is at rest but for rounding.
_AT_REST = 1e-9


@inner
def friction_effort(damping: Any, friction: Any, velocity: Any, direction: Any) -> Any:
    """Return viscous plus Coulomb friction. `direction` is sgn(q̇), from −1 to 1."""
    return damping * velocity + friction * direction


@inner
def spring_effort(stiffness: Any, rest_position: Any, position: Any) -> Any:
    return stiffness * (position - rest_position)


def sliding_direction(
    velocity: Any, speed: Any, friction_velocity: float, apply: Callable[..., Any]
) -> Any:
    """tanh(q̇ / friction_velocity) or, if that velocity is 0, the sign of q̇.

    `speed` is the whole mechanism's, in this joint's units. `apply` evaluates a named function.
    """
    if friction_velocity:
        return apply("tanh", velocity * (1 / friction_velocity))
    return apply("sign", velocity, speed * _AT_REST)


def sliding_directions(velocities: Floats, scale: Floats, friction_velocity: float) -> Floats:
    """Return the `sliding_direction` of all joints, which lie along the last axis."""
    functions: Any = {"tanh": np.tanh, "sign": lambda v, least: np.sign(v) * (abs(v) > least)}
    speed = np.abs(velocities / scale).max(axis=-1, keepdims=True) * scale
    found = sliding_direction(velocities, speed, friction_velocity, lambda f, *x: functions[f](*x))
    return np.asarray(found)


def checked_friction_velocity(speed: float) -> float:
    if not (speed == 0 or 1e-12 <= speed < inf):
        raise ValueError(f"the friction velocity is {speed}; it must be 0 or a positive speed")
    return float(speed)
