"""A Delta takes parts off a moving belt, sorts them by weight, and stops at an obstacle."""

import numpy as np

from mb_dynamics.client import MotionError
from mb_dynamics.testing import Simulation

BELT_SPEED, BELT_HEIGHT, PICK_FROM = 0.3, -0.85, -0.25
OVER_BINS = [0, -0.2, -0.8, 0]
LIGHT_BIN, HEAVY_BIN = [-0.15, -0.25, -0.85, 0], [0.15, -0.25, -0.85, 0]
CONTROLLER = {"kp": [1300, 1300, 1300, 30], "kd": [28, 28, 28, 0.6], "effort_share": 0.6}
CONTROLLER |= {"max_contact_force": 35.0, "payload_tolerance": 0.4}
SENSORS = {"encoder_resolution": 2 * np.pi / 2**17, "effort_noise": [3.2, 3.2, 3.2, 0.24]}


def random_parts(count, seed=0):
    """Rows of x, y and yaw in the belt's frame, as a camera would give them, and the true mass."""
    random = np.random.default_rng(seed)
    x = PICK_FROM - np.cumsum(random.uniform(0.12, 0.25, count))
    y, yaw = random.uniform(0.1, 0.25, count), random.uniform(-1.5, 1.5, count)
    return np.column_stack([x, y, yaw, random.choice([0.3, 0.7], count)])


def sort(simulation, parts):
    """Return the weights. Something gets in the way of the last part."""
    robot, weights, belt = simulation.client(), [], np.array([BELT_SPEED, 0, 0])
    simulation.every(0.01, lambda: simulation.move_frame("belt", belt * simulation.time, belt))
    obstacle = {0.25: lambda: simulation.push([0, 60, 0, 0, 0, 0])}  # 0.25 m before the goal

    def release():
        simulation.carry(0.0, tell_controller=False)  # a real gripper would open here
        robot.carry(0.0)

    for number, (x, y, yaw, mass) in enumerate(parts, 1):
        robot.sleep(max((PICK_FROM - x) / BELT_SPEED - robot.time, 0))
        robot.pick_place([x, y, BELT_HEIGHT, yaw], frame="belt")
        simulation.carry(mass, tell_controller=False)  # and close here
        robot.carry(0.5)
        robot.sleep(0.03)
        try:
            move = robot.pick_place(OVER_BINS, before_goal=obstacle if number == len(parts) else {})
        except MotionError as error:
            print(f"part {number}: {error}")
            break
        weights.append(move.payload_mass)
        robot.carry(weights[-1])
        robot.move_to(HEAVY_BIN if weights[-1] > 0.5 else LIGHT_BIN, before_goal={0.001: release})
        print(f"part {number}: {weights[-1]:.3f} kg")
    return weights


if __name__ == "__main__":
    with Simulation("delta4", CONTROLLER, **SENSORS) as simulation:
        sort(simulation, random_parts(8))
