"""When a position limit is broken, for actuators and passive joints alike."""

from typing import Any

from mb_dynamics.inner import inner

_AT_REST = 1e-9


@inner
def breaks_limit(position: Any, velocity: Any, lower: Any, upper: Any) -> Any:
    """For numbers or arrays. A joint that is found past a limit may stay there, or come back."""
    upward = (position > upper) & (velocity > _AT_REST)
    return upward | (position < lower) & (velocity < -_AT_REST)
