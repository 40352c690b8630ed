"""What the tests of copies share with the process that they start."""

import numpy as np


def drag(time, positions, velocities):
    return [np.sin(40 * time) - velocities[0], 0, 0, 0, 0.1, 0]


def advanced(simulator, steps):
    for _ in range(steps):
        simulator.step(np.full(len(simulator.robot.actuators), 0.3), 1e-3)
    return simulator
