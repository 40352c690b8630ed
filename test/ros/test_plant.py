"""The simulator node's steps, loads and sensors, without a process."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from ros.plants import EFFORT, history, plant_of

import mb_dynamics as mb


def test_a_command_acts_after_its_delay_even_within_a_step(delta):
    plant, twin = plant_of(delta, command_delay=0.00125), mb.Simulator(delta)
    states = []
    for scale in (1, 2, 3):
        plant.command(scale * EFFORT)
        states += list(history(plant, 1)[0])
    for scale, seconds in ((1, 0.001), (2, 0.00075)):
        twin.step(scale * EFFORT, seconds)
    assert_allclose(states[0][0], delta.home, atol=1e-10, err_msg="braked until it acts")
    assert_allclose(states[-1][:2], [twin.positions, twin.velocities], atol=1e-9)
    applied = np.array(states)[:, 2, delta.mechanism.actuated]
    assert_allclose(applied, np.outer([0, 0.75, 1.75], EFFORT))


def test_the_mean_of_equal_efforts_is_exact(delta):
    plant, applied = plant_of(delta, step=0.007, command_delay=0.0003), []
    for _ in range(3):
        plant.command(EFFORT / 3)
        applied += list(history(plant, 1)[0, :, 2][:, delta.mechanism.actuated])
    assert_array_equal(applied[1:], [EFFORT / 3] * 2)


@pytest.mark.parametrize(("physics_step", "pieces"), [(0.0, 50), (0.0005, 100)])
def test_a_long_step_is_as_exact_as_short_ones(delta, physics_step, pieces):
    plant, twin = plant_of(delta, step=0.05, physics_step=physics_step), mb.Simulator(delta)
    plant.command(EFFORT)
    plant.advance()
    for _ in range(pieces):
        twin.step(EFFORT, 0.05 / pieces)
    assert_allclose(plant.truth[:2], [twin.positions, twin.velocities], rtol=0, atol=1e-12)


def test_a_payload_counts_from_its_stamp_even_within_a_step(delta):
    plant, twin = plant_of(delta), mb.Simulator(delta)
    plant.carry(mb.Payload(0.0), 1_900_000)
    plant.carry(mb.Payload(5.0), 1_250_000)
    plant.command(EFFORT)
    for twin.payload, seconds in ((0.0, 1.25e-3), (5.0, 0.65e-3), (0.0, 0.1e-3)):
        twin.step(EFFORT, seconds)
    assert_allclose(history(plant, 2)[0, -1, 1], twin.velocities, rtol=0, atol=1e-11)


def test_a_wrench_acts_from_its_stamp_until_the_next():
    robot, wrench = mb.load("delta4"), np.array([30.0, -20, 10, 0.1, 0.2, 0.3])
    plant, twin = plant_of(robot), mb.Simulator(robot)
    for scale, turns, stamp in ((0, False, 30.5), (1, False, 0.25), (2, True, 20)):
        plant.push(scale * wrench, turns, round(stamp * 1e6))
    plant.command(np.zeros(4))
    for scale, turns, span in ((0, False, 0.25), (1, False, 19.75), (2, True, 10.5), (0, 0, 1.5)):
        twin.set_wrench("tool", scale * wrench, turns_with_link=turns)
        for _ in range(round(span * 4)):
            twin.step(np.zeros(4), 0.00025)
    assert_allclose(history(plant, 32)[0, -1, :2], [twin.positions, twin.velocities], atol=1e-6)


def test_a_runaway_stops_unless_the_physics_is_fine_enough():
    robot = mb.load(Path(__file__).parents[1] / "data" / "four_bar" / "robot.urdf")
    coarse, fine = (plant_of(robot, effort_limit=(0.0,), physics_step=h) for h in (0.0, 1e-4))
    for plant in (coarse, fine):
        plant.command(np.array([-1e3]))
    with pytest.raises(mb.SingularityError, match=f"diverges, with '{robot.actuators[0]}' at 1"):
        history(coarse, 1000)
    history(fine, coarse.time // 10**6)
    assert_allclose(fine.truth[1], coarse.truth[1], rtol=0.01)


def test_a_reset_forgets_the_commands_on_their_way(delta):
    plant = plant_of(delta, command_delay=0.002)
    plant.command(EFFORT)
    plant.reset()
    assert_allclose(history(plant, 5)[0, -1, 0], delta.home, atol=1e-10)


@pytest.mark.parametrize(
    ("limit", "applied"),
    [((), [160, -160, 3]), ((5.0,), [5, -5, 3]), ((0.0, 7.0, 1.0), [500, -7, 1])],
)
def test_efforts_are_clipped(delta, limit, applied):
    plant, twin = plant_of(delta, effort_limit=limit), mb.Simulator(delta)
    plant.command(np.array([500.0, -500, 3]))
    plant.advance()
    twin.step(applied, 0.001)
    assert list(plant.measured[2, delta.mechanism.actuated]) == applied
    assert_allclose(plant.truth[1], twin.velocities, atol=1e-9)
    assert plant.drives.saturated == 1


def test_noise_is_seeded_and_of_its_size_and_leaves_the_motion_alone(delta):
    sizes = np.array([[1e-3, 2e-3, 0], [0.1] * 3, [0.5] * 3])
    noise = {"position_noise": tuple(sizes[0]), "velocity_noise": (0.1,), "effort_noise": (0.5,)}
    (truth, measured), again, other = (
        history(plant_of(delta, **noise, seed=seed), steps)
        for seed, steps in ((1, 1000), (1, 10), (2, 10))
    )
    errors = (measured - truth)[:, :, delta.mechanism.actuated]
    assert_allclose(errors.std(axis=0), sizes, rtol=0.1)
    assert np.all(np.abs(errors.mean(axis=0)) <= 0.15 * sizes)
    assert np.count_nonzero(measured - truth) == np.count_nonzero(errors), "only actuators"
    assert_array_equal(again[1], measured[:10])
    assert_array_equal(other[0], truth[:10])
    assert not np.array_equal(other[1], measured[:10])


def test_an_encoder_gives_the_nearest_count(delta):
    plant = plant_of(delta, encoder_resolution=(1e-3, 0.0, 1e-2))
    plant.command(EFFORT)
    truth, measured = history(plant, 100)[:, :, 0][..., delta.mechanism.actuated]
    assert_allclose(measured[:, 0], truth[:, 0].round(3), atol=1e-15)
    assert_array_equal(measured[:, 1], truth[:, 1])
    assert_allclose(measured[:, 2], truth[:, 2].round(2), atol=1e-15)
    assert len(set(measured[:, 2])) > 2


def test_the_payload_mass_counts_from_the_start(delta):
    plant, twin = plant_of(delta, payload_mass=2.0), mb.Simulator(delta)
    twin.payload = 2.0
    plant.command(EFFORT)
    plant.advance()
    twin.step(EFFORT, 0.001)
    assert_allclose(plant.truth[1], twin.velocities, atol=1e-9)
    with pytest.raises(ValueError, match="check the clocks"):
        plant.carry(mb.Payload(1.0), 1_700_000_000 * 10**9)


@pytest.mark.parametrize(
    ("parameters", "reason"),
    [
        ({"effort_noise": (1.0, 2.0)}, "effort_noise has 2 values"),
        ({"physics_step": 1e-10}, "physics_step must be 0, or at least"),
        ({"drive_mode": "position", "drive_position_gain": (1.0, 2.0)}, "gain has 2 values"),
        ({"payload_mass": 1.0}, "needs a task link"),
        ({"physics": "gazebo", "step": 0.0011}, "step must be a multiple of physics_step"),
        ({"physics": "gazebo", "command_delay": 1e-4}, "command_delay must be a multiple"),
    ],
)
def test_parameters_that_do_not_fit_are_refused(parameters, reason):
    robot = mb.load(Path(__file__).parents[1] / "data" / "four_bar" / "robot.urdf")
    with pytest.raises(ValueError, match=reason):
        plant_of(robot, **parameters)


def test_a_robot_without_actuators_falls():
    robot = mb.load(Path(__file__).parents[1] / "data" / "triple_pendulum" / "robot.urdf")
    plant, twin = plant_of(robot, position_noise=(1.0,)), mb.Simulator(robot)
    assert not robot.actuators
    plant.advance()
    twin.step([], 0.001)
    assert_allclose(plant.measured[:2], [twin.positions, twin.velocities], atol=1e-12)
