"""The motion on which cycles are timed."""

import numpy as np

import mb_dynamics as mb
from mb_dynamics.core.arrays import Floats

STEP = 1e-3
ROWS = 10_000


def brisk_motion(robot: mb.Robot, amplitude: float, rows: int = ROWS) -> tuple[Floats, ...]:
    """Sines of 3 to 5 Hz about home, which repeat each second. At 0.1 m they pass 10 g."""
    count = len(robot.coordinates)
    rates = 2 * np.pi * np.resize([5.0, 3.0, 4.0], count)
    phases = np.outer(np.arange(rows) * STEP, rates) + np.arange(count)
    sway = amplitude * np.sin(phases)
    return robot.home_coordinates + sway, amplitude * rates * np.cos(phases), -(rates**2) * sway
