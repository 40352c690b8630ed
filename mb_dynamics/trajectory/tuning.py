"""Gains and a pace that suit a robot in simulation, found from its dynamics."""

import numpy as np

from mb_dynamics.core.arrays import Floats
from mb_dynamics.dynamics.feedforward import Feedforward
from mb_dynamics.solver.robot import Robot
from mb_dynamics.trajectory.waypoints import Waypoints

_SAMPLES = 400


def critically_damped_gains(robot: Robot, frequency: float) -> tuple[Floats, Floats]:
    """Each actuator's kp and kd, in proportion to its inertia at home.

    The lightest mode has this `frequency`, in rad/s.
    """
    feedforward, home = Feedforward(robot), robot.home_coordinates
    rest = np.zeros_like(home)
    weight = feedforward(home, rest, rest)
    efforts, accelerations = [], []
    for direction in np.eye(len(home)):
        efforts.append(feedforward(home, rest, direction) - weight)
        accelerations.append(feedforward.accelerations)
    inertias = np.transpose(efforts) @ np.linalg.pinv(np.transpose(accelerations))
    own = np.diag(inertias)
    modes = np.sort(np.linalg.eigvals(inertias / own).real)
    inertia = own * modes[-robot.freedoms.driven]
    return inertia * frequency**2, 2 * inertia * frequency


def share_of_limits(robot: Robot, waypoints: Waypoints) -> float:
    """The largest share of an actuator's velocity or effort limit that a trajectory needs."""
    feedforward = Feedforward(robot)
    limits = np.array(
        [(robot.limits[name].velocity, robot.limits[name].effort) for name in robot.actuators]
    )
    needs = []
    for point in waypoints.evenly(_SAMPLES):
        effort = feedforward(*point)
        needs.append(np.column_stack([feedforward.velocities, effort]))
    return float(np.max(np.abs(needs) / limits))
