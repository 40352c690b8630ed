"""The precision of a description's geometry."""

from typing import NamedTuple

import numpy as np

from mb_dynamics.core.arrays import Floats


class Rounding(NamedTuple):
    """The largest rounding errors of the lengths (m) and angles (rad) in a description."""

    #: The defaults cover five decimals, and the tolerances of CAD.
    length: float = 1.5e-5
    angle: float = 1.5e-5

    def units(self, size: float) -> Floats:
        """Return the rounding errors of the three translations and three rotations of a frame."""
        return np.repeat([min(self.length, 2e-3 * size), self.angle], 3)

    def tolerance(self, size: float) -> float:
        """Return the largest dimensionless residual or singular value that rounding can cause."""
        length, angle = self.units(size)[[0, -1]]
        return 15 * float(max(length / size, angle))
