"""A robot's compiled cycle, and the machine code behind it."""

from dataclasses import dataclass

import numpy as np

from mb_dynamics.core.arrays import Floats


@dataclass(frozen=True, eq=False)
class Kernel:
    """What the cache holds."""

    object_code: bytes
    #: The kernel's own state at home.
    home: Floats
    coordinate_count: int
    result_size: int
    #: The number of lanes of each block of limbs, and the unknowns of Newton's method in all.
    lanes: tuple[int, ...]
    unknowns: int
    operations: dict[str, int]

    def new_state(self) -> Floats:
        """The memory that `continuation.run_cycle` works in, at home."""
        spare = np.zeros(self.coordinate_count + self.result_size)
        return np.concatenate([self.home, self.home, self.home[: self.coordinate_count], spare])

    def new_result(self) -> Floats:
        return np.zeros(self.result_size)
