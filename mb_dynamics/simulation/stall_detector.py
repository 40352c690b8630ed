"""Gives up an integration that would never end."""

from mb_dynamics.core.errors import SingularityError

# So many steps are judged together. They are hopeless if this short, with this many more to go.
_SAMPLE, _TOO_SHORT, _TOO_MANY = 50, 1e-8, 1e4


class Pace:
    def __init__(self, start: float, duration: float) -> None:
        self._start, self._duration = start, duration
        self._steps, self._since = 0, 0.0

    def note(self, steps: int, elapsed: float) -> None:
        """These further steps have led to `elapsed`."""
        self._steps += steps
        if self._steps < _SAMPLE:
            return
        mean = (elapsed - self._since) / self._steps
        if mean < _TOO_SHORT and self._duration - elapsed > _TOO_MANY * mean:
            raise SingularityError(
                f"at t={self._start + elapsed:.6g} s the steps have become too short to get on. "
                "Look for a load that switches on the state, for damping or a spring on next to "
                "no mass, or for hinges in series that line up"
            )
        self._steps, self._since = 0, elapsed
