"""The simulator node's brakes and servo drives, without a process."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from ros.plants import EFFORT, history, plant_of

import mb_dynamics as mb
from support.sweeps import combinations
from support.wrist import RATIOS, coupled


def moves(plant, robot, steps=1, heartbeat=None):
    """In each step, whether the actuators moved. If not, they must report no effort."""
    moved, actuated = [], robot.mechanism.actuated
    for _ in range(steps):
        if heartbeat is not None:
            plant.take_heartbeat(heartbeat)
        before = plant.truth[0, actuated]
        plant.advance()
        moved.append(bool(np.abs(plant.truth[0, actuated] - before).max() > 1e-10))
        assert plant.truth[2].any() == moved[-1]
    return moved


@pytest.mark.parametrize(("timeout", "steps"), [(0.05, 51), (0.0105, 11), (0.0, 4)])
def test_silence_closes_the_brakes_once_a_heartbeat_was_heard(delta, timeout, steps):
    plant = plant_of(delta, enable_timeout=timeout)
    assert plant.drives.enabled, "even before the first command"
    plant.command(EFFORT)
    assert all(moves(plant, delta, 60))
    plant.take_heartbeat(True)
    assert moves(plant, delta, steps + 2) == [True] * steps + [False] * 2
    assert not plant.drives.enabled
    plant.reset()
    plant.command(EFFORT)
    assert all(moves(plant, delta, 60))


def test_each_coupled_motor_clips_its_own_effort():
    plant, ratios = plant_of(coupled()), RATIOS["Differential"]
    plant.command(np.array([0.9, -0.1]) @ ratios)
    plant.advance()
    assert_allclose(plant.truth[2, :2], np.array([0.5, -0.1]) @ ratios)
    assert plant.drives.saturated == 1


def test_a_command_timeout_closes_the_brakes_until_the_next_command(delta):
    plant = plant_of(delta, command_timeout=0.003)
    for _ in range(2):
        plant.command(EFFORT)
        assert moves(plant, delta, 5) == [True] * 3 + [False] * 2


def test_a_stop_is_not_delayed_and_forgets_the_commands(delta):
    plant = plant_of(delta, command_delay=0.002)
    plant.command(EFFORT)
    assert moves(plant, delta, 3, heartbeat=True) == [False, False, True]
    for heartbeat in (True, False):
        plant.command(EFFORT)
        assert moves(plant, delta, heartbeat=heartbeat) == [heartbeat]
    assert not any(moves(plant, delta, 5, heartbeat=True))
    assert plant.drives.enabled
    plant.command(EFFORT)
    assert moves(plant, delta, 3, heartbeat=True) == [False, False, True]


@pytest.mark.parametrize(
    "events", ["false step command step true", "false step command true", "command false true"]
)
def test_the_brakes_open_with_a_heartbeat_and_a_command_since_they_closed(delta, events):
    plant = plant_of(delta)
    plant.command(EFFORT)
    assert all(moves(plant, delta, heartbeat=True))
    for event in events.split():
        if event == "command":
            plant.command(2 * EFFORT)
        elif event == "step":
            assert not any(moves(plant, delta, heartbeat=False))
        else:
            plant.take_heartbeat(event == "true")
    assert all(moves(plant, delta))
    assert_array_equal(plant.truth[2, delta.mechanism.actuated], 2 * EFFORT)


def test_when_power_returns_the_last_command_acts_if_the_heartbeat_permits(delta):
    plant = plant_of(delta)
    plant.command(EFFORT)
    for plant.drives.has_power in (True, False, True, False):
        assert moves(plant, delta, 3) == [plant.drives.has_power] * 3
        assert plant.drives.enabled == plant.drives.has_power
    plant.take_heartbeat(False)
    plant.drives.has_power = True
    plant.command(EFFORT)
    assert not any(moves(plant, delta, 3))
    assert not plant.drives.enabled


def stream(plant, robot, rows, every=1, offsets=None):
    """Command a row each `every` steps. The actuators' states after each step: (3, steps, n)."""
    states = []
    for index, row in enumerate(rows):
        if index % every == 0:
            plant.command(row, plant.drives.quantity)
            if offsets is not None:
                plant.command(offsets[index])
        plant.advance()
        states.append(plant.truth[:, robot.mechanism.actuated])
    return np.swapaxes(states, 0, 1)


@pytest.mark.parametrize(
    ("name", "mode", "step"),
    combinations(
        ["delta", "delta4", "irsbot2", "four_bar", "slider_crank"],
        ["position", "velocity"],
        [0.003, 0.001],
    ),
)
def test_the_default_gains_are_stiff_and_stable(name, mode, step):
    robot = mb.load(name)
    home = robot.home[robot.mechanism.actuated]
    plant = plant_of(robot, drive_mode=mode, step=step, physics_step=step)
    # In a slow turn, a crank meets every inertia that it has.
    travel, steps = (2 * np.pi, 3000) if len(home) == 1 else (0.3, 400)
    shares = np.clip(np.arange(-200, steps + 400) / steps, 0, 1)[:, None]
    targets = home + travel * (shares - np.sin(2 * np.pi * shares) / (2 * np.pi))
    rates = np.gradient(targets, step, axis=0)
    states = stream(plant, robot, targets if mode == "position" else rates)
    positions, velocities, efforts = states[:, 200:]
    if mode == "position":
        assert_allclose(positions[:-1], targets[201:], rtol=0, atol=2e-3)
    assert_allclose(velocities, rates[200:], rtol=0, atol=0.1 * rates.max())
    assert np.abs(velocities[-50:]).max() < 1e-4
    assert np.abs(np.diff(efforts, 2, axis=0)).max() < 0.05 * np.abs(efforts).max(), "no chatter"


@pytest.mark.parametrize(("every", "delay", "lag"), [(1, 0, 0), (4, 0, 3), (1, 2.0, 2)])
def test_a_position_drive_follows_a_ramp_and_stands_at_its_end(delta, every, delay, lag):
    plant = plant_of(delta, drive_mode="position", command_delay=delay / 1000)
    ramp = delta.home[delta.mechanism.actuated] + np.outer(np.arange(401), [1e-3, -5e-4, 0])
    positions = stream(plant, delta, ramp, every)[0]
    # Without the velocity feedforward, it would be 10 mrad behind.
    assert_allclose(positions[300:400], ramp[301 - lag : 401 - lag], rtol=0, atol=5e-5)
    end = history(plant, 400)[0, -1, 0, delta.mechanism.actuated]
    assert_allclose(end, ramp[-1], rtol=0, atol=1e-6)


@pytest.mark.parametrize("mode", ["position", "velocity"])
def test_a_torque_offset_spares_a_servo_its_error_and_the_sum_is_clipped(delta, mode):
    actuated, x = delta.mechanism.actuated, delta.home_coordinates
    home, weight = delta.home[actuated], mb.Feedforward(delta)(x, 0 * x, 0 * x)
    rest = [home if mode == "position" else 0 * home] * 30
    bare, helped, clipped = (plant_of(delta, drive_mode=mode) for _ in range(3))
    assert np.abs(stream(bare, delta, rest)[0] - home).max() > 1e-4
    assert np.abs(stream(helped, delta, rest, offsets=[weight] * 30)[0] - home).max() < 1e-9
    clipped.command(np.full(3, 1e4))
    assert not history(clipped, 2)[0, :, 2].any(), "an offset alone opens no brake"
    assert_array_equal(stream(clipped, delta, rest[:5])[2], 160)
    assert (helped.drives.saturated, clipped.drives.saturated) == (0, 5)


@pytest.mark.parametrize("fault", ["power", "heartbeat"])
def test_a_position_drive_jumps_to_its_command_only_after_a_loss_of_power(delta, fault):
    plant, actuated = plant_of(delta, drive_mode="position"), delta.mechanism.actuated
    home = delta.home[actuated]
    stream(plant, delta, [home + 0.3])
    for is_well in (False, True):
        if fault == "power":
            plant.drives.has_power = is_well
        else:
            plant.take_heartbeat(is_well)
        positions = history(plant, 500 if is_well else 20)[0, :, 0][:, actuated]
        expected = home + 0.3 * (is_well and fault == "power")
        assert_allclose(positions[-1], expected, rtol=0, atol=1e-3)
        assert (positions < expected + 0.1).all(), "the integral does not wind up"


def test_a_robot_that_its_actuators_do_not_hold_needs_its_gain_given():
    robot = mb.load("triple_pendulum", actuators=["hinge1"])
    with pytest.raises(ValueError, match="drive_velocity_gain has no default"):
        plant_of(robot, drive_mode="velocity")
    plant = plant_of(robot, drive_mode="velocity", drive_velocity_gain=(200.0,))
    assert stream(plant, robot, [np.array([0.2])] * 200)[1, -1] == pytest.approx(0.2, abs=0.02)
