"""Short logs with several flaws at once, and logs that no description should be fitted to."""

import numpy as np
import pytest
from identification.recordings import (
    efforts_along,
    measured,
    real,
    real_urdf,
    wandering,
    wandering_log,
    worst_relative_error,
    write_csv,
)
from identification.test_drives import FRICTION, MOTORS, terms_of, wrist
from scipy.signal import lfilter

import mb_dynamics as mb
from support.snippets import pendulum, two_link_arm
from support.sweeps import long_test, sampled


def polled(robot, rate, duration, lateness, frequency, seed):
    """Even stamps, and the motion at the wandering times when it was really sampled."""
    times, kept = np.arange(duration * rate) / rate, np.exp(-20 / rate)
    steps = np.random.default_rng(seed).normal(size=len(times))
    late = lateness * np.abs(lfilter([np.sqrt(1 - kept**2)], [1, -kept], steps))
    return times, wandering(robot, times - late, 1.2, frequency, seed)


def error_of(found, truth):
    other = wandering(truth, np.linspace(0, 10, 300), 1.2, 1.0, seed=9)
    return worst_relative_error(*(efforts_along(r, other) for r in (mb.load(found.urdf), truth)))


@pytest.mark.parametrize(
    "mixed",
    sampled(
        [
            np.random.default_rng(0).permutation,
            lambda efforts: efforts[::-1],
            lambda efforts: np.roll(efforts, 700, axis=0),
            lambda efforts: efforts[:, ::-1],
        ]
    ),
)
def test_efforts_that_do_not_belong_to_the_motion_are_rejected(mixed, command, tmp_path):
    (path := tmp_path / "arm.urdf").write_text(two_link_arm())
    robot = mb.load(path)
    times, positions, efforts = wandering_log(mb.load(real_urdf(robot)))
    log = write_csv(tmp_path / "log.csv", robot.actuators, (times, positions, mixed(efforts)))
    (output := tmp_path / "fitted.urdf").write_text("an earlier fit")
    outcome = command("identify", path, log, "-o", output)
    assert outcome.status == 1
    assert "No description was written" in outcome.err
    assert output.read_text() == "an earlier fit"


@long_test
def test_the_log_of_another_robot_is_rejected():
    found = mb.identify(real("irsbot2"), wandering_log(mb.load(two_link_arm()), 0.25, 1.5))
    assert "the log is of this robot" in found.rejection


@long_test
def test_the_steady_effort_of_a_slow_lift_is_not_rejected():
    lift = pendulum('<limit lower="-2" upper="2" effort="500" velocity="9"/>', kind="prismatic")
    lift = lift.replace('<axis xyz="0 1 0"/>', '<axis xyz="0 0 1"/>')
    log = wandering_log(mb.load(lift.replace('value="2"', 'value="3"')), 0.01, 0.2)
    assert not mb.identify(mb.load(lift), log).rejection


@long_test
@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("frequency", [0.5, 1.0])
def test_a_short_dense_log_with_late_samples(frequency, seed):
    robot, truth = mb.load(wrist()), mb.load(wrist(MOTORS))
    times, motion = polled(robot, 1000, 6, 0.004, frequency, seed)
    found = mb.identify(
        robot, measured((times, motion[0], efforts_along(truth, motion)), step=1e-5)
    )
    assert error_of(found, truth) < max(0.02, found.uncertainty)
    assert not any("likely" in warning for warning in found.warnings)


@long_test
@pytest.mark.parametrize("third", range(3))
def test_late_samples_do_not_hide_a_carried_part(third):
    robot = mb.load(two_link_arm())
    truth = mb.load(real_urdf(robot))
    times, motion = polled(robot, 500, 15, 0.002, 1.5, third)
    feedforward = mb.Feedforward(truth, coordinates=truth.actuators)
    efforts = [feedforward.along(*motion, payload=mass) for mass in (0.4, 0.0)]
    log = times, motion[0], np.where(times[:, None] // 5 == third, *efforts)
    found = mb.identify(robot, measured(log, step=1e-5))
    assert "carried a part" in found.warnings[0]
    assert error_of(found, truth) < 0.02


@long_test
def test_load_friction_is_found_in_a_dense_log_with_noisy_positions():
    robot = mb.load(two_link_arm())
    joint, times = robot.actuators[-1], np.arange(30000) / 5000
    settings = f"{FRICTION.format(joint)}</mb_dynamics>"
    truth = mb.load(real_urdf(robot).replace("</mb_dynamics>", settings))
    motion = wandering(robot, times, 1.5, 1.5)
    # Noise that is not white makes the closest knots look best.
    noise = lfilter([1e-5], [1, -0.8], np.random.default_rng(0).normal(size=(2, len(times)))).T
    log = measured((times, motion[0] + noise, efforts_along(truth, motion)), step=1e-7)
    assert terms_of(mb.identify(robot, log))[joint, "load_friction"] == pytest.approx(0.12, rel=0.1)


@long_test
def test_a_jolt_at_the_start_is_no_carried_part():
    robot = mb.load(pendulum())
    times, positions, efforts = wandering_log(robot)
    efforts *= np.where(times < 0.45, 1.5, 1.2)[:, None]
    assert not any("carried" in w for w in mb.identify(robot, (times, positions, efforts)).warnings)


@long_test
def test_heavy_coupled_rotors_are_no_wrong_gear_ratio():
    truth = mb.load(wrist(MOTORS.replace('"2e-4"', '"1e-3"')))
    warnings = mb.identify(mb.load(wrist()), wandering_log(truth, 1.5, 1.0, seed=4)).warnings
    assert not any("likely" in warning for warning in warnings)
