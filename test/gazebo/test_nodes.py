"""The simulator node with `physics:=gazebo`: its drives, and under the feedforward node."""

from pathlib import Path

import numpy as np
import pytest
import yaml

from mb_dynamics.trajectory.pick_place import pick_and_place
from support import robot_named

pytestmark = pytest.mark.usefixtures("gazebo")


@pytest.mark.parametrize("mode", ["position", "velocity"])
def test_servos_brakes_and_a_wrench_act_as_in_the_builtin_physics(mode):
    from mb_dynamics.ros.simulator.parameters import SimulatorParameters
    from mb_dynamics.ros.simulator.plant import Plant  # which needs ROS

    robot, runs = robot_named("delta"), []
    actuated, rates = robot.mechanism.actuated, np.array([1.0, -0.5, 0.7])
    for physics in ("builtin", "gazebo"):
        parameters = SimulatorParameters(physics=physics, physics_step=0.00025, drive_mode=mode)
        plant = Plant(robot, parameters)
        plant.push(np.array([50.0, 0, -80, 0, 0, 0]), False, 10**7)
        runs.append([])
        for step in range(150):
            plant.take_heartbeat(not 40 <= step < 50)
            plant.drives.has_power = not 90 <= step < 100
            target = robot.home[actuated] + rates * step / 1000
            plant.command(target if mode == "position" else rates, mode)
            plant.advance()
            runs[-1].append(plant.truth[:, actuated])
    ours, gazebo = np.array(runs)
    assert np.abs(ours[-1, 0] - robot.home[actuated]).max() > 0.1
    # Euler's method gains half a step's travel at each of three starts, and one at each stop.
    assert np.abs(gazebo - ours)[:, 0].max() < 4 * 0.00025 * rates.max()
    for braked in (gazebo[40:50], gazebo[90:100]):
        assert np.ptp(braked[:, 0], axis=0).max() < 1e-6
        assert not braked[:, 2].any()


@pytest.mark.parametrize("name", ["delta", "irsbot2"])
def test_feedforward_cuts_the_tracking_error_20_fold_at_10_g(name):
    from mb_dynamics.testing import Simulation  # which needs ROS

    robot = robot_named(name)
    config = yaml.safe_load((Path(__file__).parents[2] / "config" / f"{name}.yaml").read_text())
    tuning, path = (config[f"/**/{n}"]["ros__parameters"] for n in ("feedforward", "pick_place"))
    path["approach_time"] = 0.4
    waypoints = pick_and_place(robot.coordinates, robot.home_coordinates, **path)
    times = waypoints.times / 1e9
    assert np.linalg.norm(waypoints.points[:, 2], axis=1).max() > 9.9 * 9.81

    errors = []
    for scale in (0.0, 1.0):
        controller = {**tuning, "feedforward_scale": scale}
        with Simulation(robot, controller, physics="gazebo", physics_step=0.00025) as simulation:
            simulation.send(times, *waypoints.points.transpose(1, 0, 2))
            recording = simulation.run(times[-1])
        errors.append(np.abs(recording.tracking_errors[recording.times >= times[0]]).max())
        gap = max(robot.system.at(row).loop_gap for row in recording.positions)
        print(f"{name}, feedforward × {scale:g}: {errors[-1]:.2e} rad, loop gap {gap:.1e} m")
        # The builtin physics would be below the lower bound.
        assert 1e-8 < gap < 1e-3
    assert errors[0] >= 20 * errors[1]
