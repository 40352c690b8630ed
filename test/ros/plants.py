"""What the tests of the simulator node's parts share."""

import numpy as np

from mb_dynamics.ros.simulator.parameters import SimulatorParameters
from mb_dynamics.ros.simulator.plant import Plant

MOTORS, EFFORT = ["motor1", "motor2", "motor3"], np.array([1.0, -2.0, 3.0])


def plant_of(robot, **parameters):
    return Plant(robot, SimulatorParameters(**parameters))


def history(plant, steps):
    """The true and the measured states, each of shape (steps, 3, joints)."""
    rows = [plant.advance() or np.array([plant.truth, plant.measured]) for _ in range(steps)]
    return np.swapaxes(rows, 0, 1)
