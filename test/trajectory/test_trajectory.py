"""Motions, stops along them, and the pick-and-place path."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.interpolate import BPoly

from mb_dynamics.trajectory.pick_place import pick_and_place
from mb_dynamics.trajectory.spline import NEVER, SECOND, rest_time
from mb_dynamics.trajectory.waypoints import Waypoints, entered, interpolated, sampled, spliced

MILLISECOND = SECOND // 1000
A_DECADE = 10 * 365 * 86400 * SECOND


def random_motion(seed, start=0):
    random = np.random.default_rng(seed)
    times = start + np.cumsum(random.integers(30, 300, 6)) * MILLISECOND
    points = random.normal(size=(6, 3, 2))
    points[-1, 1:] = 0
    return interpolated(times, points, 3, 0)


def points_of(motion, times):
    return sampled(motion, times).knots


def assert_rates_are_derivatives(motion, times):
    before, at, after = (points_of(motion, times + shift) for shift in (-20_000, 0, 20_000))
    scale = np.abs(at[:, 1:]).max(axis=(0, 2))[:, None]
    assert_allclose((after - before)[:, :2] / 40e-6 / scale, at[:, 1:] / scale, atol=1e-3)


@pytest.mark.parametrize("start", [0, A_DECADE])
def test_knots_are_joined_by_quintics_however_late(start):
    motion = random_motion(0, start)
    quintics = BPoly.from_derivatives((motion.times[:-1] - start) / SECOND, motion.knots[:-1])
    times = np.arange(motion.times[0], motion.times[-1], 777_777)
    expected = np.stack([quintics((times - start) / SECOND, order) for order in range(3)], axis=1)
    assert_allclose(points_of(motion, times), expected, atol=1e-8)


def test_a_stop_stays_on_the_path_and_comes_to_rest():
    motion, free = random_motion(1), random_motion(1)
    start = motion.timing.stop_start = motion.times[1] + 5 * MILLISECOND
    duration = motion.timing.stop_duration = 200 * MILLISECOND
    assert rest_time(motion) == start + duration
    assert_rates_are_derivatives(motion, start + np.arange(-4, 210) * MILLISECOND)
    end = points_of(motion, [start + duration, NEVER])
    assert_allclose(end[:, 0], points_of(free, [start + duration // 2] * 2)[:, 0])
    assert not end[:, 1:].any()


@pytest.mark.parametrize("braking", [False, True])
def test_a_splice_keeps_the_old_motion_and_blends_into_the_new(braking):
    old, new = random_motion(2), random_motion(3)
    now, start = old.times[1] + 1234, old.times[1] + 70 * MILLISECOND
    if braking:
        old.timing.stop_start, old.timing.stop_duration = old.times[1], SECOND // 10
    whole = spliced(
        old, entered(new, start, points_of(old, [start])[0], 20 * MILLISECOND), now, MILLISECOND
    )
    before, after = np.arange(now, start, 99_999), start + np.arange(100, 900) * MILLISECOND
    assert_allclose(points_of(whole, before)[:, :2], points_of(old, before)[:, :2], atol=1e-4)
    assert_allclose(points_of(whole, [start])[:, :2], points_of(old, [start])[:, :2])
    assert_allclose(points_of(whole, after), points_of(new, after), atol=1e-8)


@pytest.mark.parametrize("given", [1, 2])
def test_a_repeated_position_is_a_pause(given):
    points = np.zeros((6, 3, 1))
    points[:, 0, 0] = [0, 1, 3, 3, 2, 0]
    path = Waypoints(["a"], np.arange(6) * SECOND, points, given)
    assert_allclose(path.at(path.times)[:, 0], points[:, 0], atol=1e-12)
    assert_allclose(path.at(np.arange(2000, 3001) * MILLISECOND), [[[3], [0], [0]]] * 1001)


def test_dense_positions_give_back_their_accelerations():
    seconds = np.linspace(0, 1, 101)
    points = np.zeros((101, 3, 1))
    points[:, 0, 0] = seconds - np.sin(2 * np.pi * seconds) / (2 * np.pi)
    path = Waypoints(["a"], np.arange(101) * 10 * MILLISECOND, points, 1)
    assert_allclose(path.evenly(101)[:, 2, 0], 2 * np.pi * np.sin(2 * np.pi * seconds), atol=1e-4)


def test_pick_and_place_is_the_standard_path_around_its_center():
    path = pick_and_place(["z", "yaw", "x"], np.array([-1, 0.3, 0.1]), 0.5, approach_time=2)
    z, yaw, x = path.evenly(1001)[:, 0].T
    assert list(path.times[[0, -1]]) == [2 * SECOND, 2.5 * SECOND]
    assert_allclose([x[0], x[500], x[-1]], 0.1 + 0.1525 * np.array([-1, 1, -1]))
    assert_allclose(
        [z[0], z[250], z[500], z.max(), z.min()], -1 + 0.0125 * np.array([-1, 1, -1, 1, -1])
    )
    assert_allclose(yaw, 0.3)
    assert_allclose(path.points[[0, -1], 1:], 0, atol=1e-12)
