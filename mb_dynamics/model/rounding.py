"""The precision of a description's geometry."""

from typing import NamedTuple

import numpy as np

from mb_dynamics.core.arrays import Floats


class Rounding(NamedTuple):
    """How far a number in a description may be from what its author meant."""

    #: The defaults cover five decimals, and the tolerances of CAD.
    length: float = 1.5e-5
    angle: float = 1.5e-5

    def units(self, size: float) -> Floats:
        """For the three shifts and the three turns of a frame."""
        return np.repeat([min(self.length, 2e-3 * size), self.angle], 3)

    def slack(self, size: float) -> float:
        """The largest unit-free misfit or singular value that rounding could cause."""
        shift, turn = self.units(size)[[0, -1]]
        return 15 * float(max(shift / size, turn))
