"""The simulator node's drives, sensors and commands, without a process."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from rclpy.serialization import serialize_message
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64MultiArray, MultiArrayDimension

import mb_dynamics as mb
from mb_dynamics.ros.commands import ArrayReader, is_idle, read_joint_command
from mb_dynamics.ros.plant import Plant
from mb_dynamics.ros.simulator_parameters import SimulatorParameters

MOTORS, EFFORT = ["motor1", "motor2", "motor3"], np.array([1.0, -2.0, 3.0])


def plant_of(robot, **parameters):
    return Plant(robot, SimulatorParameters(**parameters))


def history(plant, steps):
    """The true and the measured states, each of shape (steps, 3, joints)."""
    rows = [plant.advance() or np.array([plant.truth, plant.measured]) for _ in range(steps)]
    return np.swapaxes(rows, 0, 1)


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


def moves(plant, robot, steps=1, heartbeat=None):
    """In each step, whether the actuators moved. If not, they must report no effort."""
    moved, actuated = [], robot.mechanism.actuated
    for _ in range(steps):
        if heartbeat is not None:
            plant.hear(heartbeat)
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
    plant.hear(True)
    assert moves(plant, delta, steps + 2) == [True] * steps + [False] * 2
    assert not plant.drives.enabled
    plant.reset()
    plant.command(EFFORT)
    assert all(moves(plant, delta, 60))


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
            plant.hear(event == "true")
    assert all(moves(plant, delta))
    assert_array_equal(plant.truth[2, delta.mechanism.actuated], 2 * EFFORT)


def test_when_power_returns_the_last_command_acts_if_the_heartbeat_permits(delta):
    plant = plant_of(delta)
    plant.command(EFFORT)
    for plant.drives.has_power in (True, False, True, False):
        assert moves(plant, delta, 3) == [plant.drives.has_power] * 3
        assert plant.drives.enabled == plant.drives.has_power
    plant.hear(False)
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


@pytest.mark.parametrize("name", ["delta", "delta4", "irsbot2", "four_bar", "slider_crank"])
@pytest.mark.parametrize("mode", ["position", "velocity"])
@pytest.mark.parametrize("step", [0.001, 0.003])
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
    assert (helped.saturated, clipped.saturated) == (0, 5)


@pytest.mark.parametrize("fault", ["power", "heartbeat"])
def test_a_position_drive_jumps_to_its_command_only_after_a_loss_of_power(delta, fault):
    plant, actuated = plant_of(delta, drive_mode="position"), delta.mechanism.actuated
    home = delta.home[actuated]
    stream(plant, delta, [home + 0.3])
    for is_well in (False, True):
        if fault == "power":
            plant.drives.has_power = is_well
        else:
            plant.hear(is_well)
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
    assert plant.saturated == 1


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


@pytest.mark.parametrize("labels", [[], [""], ["joints", "x"]])
def test_an_array_is_read_whatever_its_layout(labels):
    message, read = Float64MultiArray(data=EFFORT), ArrayReader(MOTORS)
    message.layout.dim = [MultiArrayDimension(label=label, size=3, stride=999) for label in labels]
    assert_array_equal(read(serialize_message(message)), EFFORT)
    with pytest.raises(ValueError, match="damaged"):
        read(serialize_message(message)[:-9])


def test_a_robot_without_actuators_falls():
    robot = mb.load(Path(__file__).parents[1] / "data" / "triple_pendulum" / "robot.urdf")
    plant, twin = plant_of(robot, position_noise=(1.0,)), mb.Simulator(robot)
    assert not robot.actuators
    plant.advance()
    twin.step([], 0.001)
    assert_allclose(plant.measured[:2], [twin.positions, twin.velocities], atol=1e-12)


@pytest.mark.parametrize(
    ("fields", "efforts"),
    [
        ({"name": ["motor3", "jaw", "motor1", "motor2"], "effort": [3, np.nan, 1, 2]}, [1, 2, 3]),
        ({"name": ["motor3", "elbow", "motor1", "motor2"], "effort": [3, 1, 2]}, [1, 2, 3]),
        ({"name": ["jaw", *MOTORS], "position": [9], "effort": [4, 5, 6]}, [4, 5, 6]),
        ({"name": ["motor2"], "effort": [5]}, [1, 5, 3]),
    ],
)
def test_joint_commands_are_matched_by_name(fields, efforts):
    assert commands_in(fields) == {"effort": efforts}


@pytest.mark.parametrize("followed", ["position", "velocity"])
@pytest.mark.parametrize(
    ("efforts", "offset"),
    [([], {}), ([9], {}), ([np.nan] * 2, {}), ([7, 8], {"effort": [8, -2, 7]})],
)
def test_joint_commands_give_a_servo_its_target_and_any_offset(followed, efforts, offset):
    fields = {"name": ["motor3", "jaw", "motor1"], followed: [4, 5, 6], "effort": efforts}
    assert commands_in(fields, followed) == {followed: [6, -2, 4], **offset}
    assert is_idle(joint_state(**{**fields, followed: [0, 0, 0]}), followed)


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"effort": [1, 2, 3]}, "it has 0 positions"),
        ({"position": [1, np.nan, 3]}, "position.* not finite"),
        ({"position": [1, 2, 3], "effort": [1, np.nan, 3]}, "effort.* not finite"),
        ({"position": [1, 2, 3], "effort": [1, 2]}, "it has 2 efforts"),
        ({"position": [1, 2, 3], "velocity": [1, 2, 3]}, "which take positions"),
    ],
)
def test_a_bad_joint_command_for_a_position_drive_is_refused(fields, reason):
    with pytest.raises(ValueError, match=reason):
        commands_in({"name": MOTORS, **fields}, "position")


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"name": ["wheel"], "effort": [1]}, "it names wheel"),
        ({"name": ["motor1", "motor1"], "effort": [1, 2]}, "once"),
        ({"name": MOTORS, "effort": [1, 2]}, "it has 2 efforts"),
        ({"name": MOTORS, "effort": [1, np.inf, 3]}, "not finite"),
        ({"name": MOTORS, "position": [0, 0, 0], "effort": [1, 2, 3]}, "efforts alone"),
        ({"name": MOTORS, "velocity": [0, 0, 0]}, "efforts alone"),
    ],
)
def test_a_bad_joint_command_is_refused(fields, reason):
    assert not is_idle(joint_state(**fields), "effort")
    with pytest.raises(ValueError, match=reason):
        commands_in(fields)


def commands_in(fields, followed="effort"):
    commands = read_joint_command(joint_state(**fields), MOTORS, followed, lambda _: EFFORT)
    return {quantity: list(values) for quantity, values in commands.items()}


def joint_state(name, **arrays):
    return JointState(name=name, **{key: list(map(float, row)) for key, row in arrays.items()})
