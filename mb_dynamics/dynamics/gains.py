"""Feedback gains that suit a robot in simulation."""

import numpy as np

from mb_dynamics.core.arrays import Floats
from mb_dynamics.dynamics.task_space import terms_at_rest
from mb_dynamics.model.payload import Payload
from mb_dynamics.solver.independent import independent_coordinates
from mb_dynamics.solver.robot import Robot


def actuator_inertias(robot: Robot, payload: float = 0.0) -> Floats:
    """Return the inertia matrix at home, in actuator coordinates."""
    names = independent_coordinates(robot, robot.coordinates)
    home = robot.coordinates_at(robot.home, names)
    terms = terms_at_rest(robot, names, home[None], np.array([-1]), Payload(payload))
    return np.asarray(terms.distribution[0] @ terms.mass[0] @ terms.distribution[0].T)


def critically_damped_gains(robot: Robot, frequency: float) -> tuple[Floats, Floats]:
    """Return each actuator's kp = m ω² and kd = 2 m ω, with m proportional to its inertia at home.

    They are scaled so that the mode of least inertia has this `frequency` ω, in rad/s.
    """
    inertias = actuator_inertias(robot)
    own = np.diag(inertias)
    modes = np.sort(np.linalg.eigvals(inertias / own).real)
    inertia = own * modes[-robot.freedoms.driven]
    return inertia * frequency**2, 2 * inertia * frequency
