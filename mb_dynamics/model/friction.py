"""The friction law of a joint, d q̇ + (f + μ |τ_L|) sgn(q̇) + a |q̇| + o, and its spring k (q − q₀).

These are the efforts that the joint takes, so they act with the opposite sign. Only a drive has
load friction μ, and its load τ_L is its effort without this friction. The functions accept numbers,
arrays and traced symbols alike.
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
def friction_effort(law: Any, velocity: Any, direction: Any) -> Any:
    """Return all but load friction. `law` is (d, f, a, o), and `direction` sgn(q̇), from −1 to 1."""
    return law[0] * velocity + law[1] * direction + law[2] * abs(velocity) + law[3]


@inner
def load_friction_effort(share: Any, load: Any, direction: Any) -> Any:
    return share * abs(load) * direction


@inner
def load_of(share: Any, effort: Any, driving: Any) -> Any:
    """Solve effort = τ_L + μ |τ_L| sgn(q̇) for the load. `driving` is sgn(effort) sgn(q̇)."""
    return effort / (1 + share * driving)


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
