"""The filter is chosen so that noise in the positions and their stamps does not bias the fit."""

import numpy as np
import pytest
from identification.recordings import (
    efforts_along,
    measured,
    real_urdf,
    wandering,
    worst_relative_error,
)
from scipy.signal import butter, filtfilt, lfilter

import mb_dynamics as mb
from mb_dynamics.identification.force_distribution import MotionSolver
from mb_dynamics.identification.regressor import Regressor
from support import DATA, columns, robot_named, table
from support.snippets import two_link_arm
from support.sweeps import sampled

CASE = DATA / "cases/polled-log"


def test_a_log_that_a_timer_polled():
    robot, expected = mb.load(CASE / "robot.urdf"), table(CASE / "expected.csv")
    found = mb.identify(robot, CASE / "log.csv")
    *motion, efforts = (
        columns(expected, robot.actuators, suffix) for suffix in ("", "_vel", "_acc", "_effort")
    )
    assert worst_relative_error(efforts_along(mb.load(found.urdf), motion), efforts) < 0.015
    assert not found.warnings
    assert "<friction" not in found.urdf


def test_a_cutoff_that_lets_the_noise_through_is_blamed_and_not_the_gear_ratio():
    warnings = mb.identify(mb.load(CASE / "robot.urdf"), CASE / "log.csv", cutoff=8).warnings
    assert "below the cutoff of 8 Hz, noise in the positions" in warnings[0]
    assert not any("times the description's" in warning for warning in warnings)


def least_squares(robot, log, cutoff, motion):
    """Predict `motion` by ordinary least squares on the log, after a Butterworth filter."""
    times, positions, efforts = log
    regressor, low_pass = Regressor(robot), butter(4, cutoff, fs=1 / times[1])
    losses = ("rotor_inertia", "damping", "friction")
    free = [regressor.joint_column(each, j) for each in losses for j in robot.mechanism.actuated]
    free += range(regressor.joint_column("rotor_inertia", 0))

    def matrix(*motion):
        return regressor(MotionSolver(robot, robot.actuators).along(*motion))[0][..., free]

    x = filtfilt(*low_pass, positions, axis=0)
    v = np.gradient(x, times, axis=0)
    inner = (times > 1) & (times < times[-1] - 1)
    rows = matrix(x, v, np.gradient(v, times, axis=0))[inner].reshape(-1, len(free))
    target = filtfilt(*low_pass, efforts, axis=0)[inner].ravel()
    return matrix(*motion) @ np.linalg.lstsq(rows, target, rcond=1e-8)[0]


@pytest.mark.parametrize(
    ("name", "amplitude", "frequency", "rate", "lateness", "memory"),
    sampled(
        [
            ("arm", 0.8, 0.7, 100, 0.005, 0.05),
            ("arm", 0.8, 1.5, 1000, 0.001, 0.003),
            ("delta", 0.35, 2.0, 250, 0.003, 0.03),
            ("delta", 0.35, 1.0, 100, 0.008, 0.2),
            ("irsbot2", 0.25, 1.5, 500, 0.003, 0.02),
        ]
    ),
)
def test_late_samples_fit_as_well_as_by_least_squares_on_a_smoothed_log(
    name, amplitude, frequency, rate, lateness, memory
):
    robot = mb.load(two_link_arm()) if name == "arm" else robot_named(name)
    truth, times = mb.load(real_urdf(robot)), np.arange(20 * rate) / rate
    kept, steps = np.exp(-1 / rate / memory), np.random.default_rng(0).normal(size=len(times))
    late = lateness * np.abs(lfilter([np.sqrt(1 - kept**2)], [1, -kept], steps))
    motion = wandering(robot, times - late, amplitude, frequency)
    log = measured((times, motion[0], efforts_along(truth, motion)), step=1e-5, noise=0.01)
    found = mb.identify(robot, log)

    other = wandering(robot, times[::10], amplitude, frequency, seed=1)
    expected = efforts_along(truth, other)
    error = worst_relative_error(efforts_along(mb.load(found.urdf), other), expected)
    peer = least_squares(robot, log, 3 * frequency, other)
    assert error < min(0.01, worst_relative_error(peer, expected))
    assert not any("likely" in warning or "misses the" in warning for warning in found.warnings)
