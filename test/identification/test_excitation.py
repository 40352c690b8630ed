"""The motion that `excite` makes, and the approach that `play` adds."""

import numpy as np
import pytest
from identification.recordings import exact_log, excitation, good_fit, measured, real

import mb_dynamics as mb
from mb_dynamics.identification.approach import with_approach
from mb_dynamics.identification.excitation import Excitation
from mb_dynamics.trajectory.pick_place import pick_and_place
from mb_dynamics.trajectory.spline import SECOND
from support import columns, robot_named, sway, table
from support.families import delta
from support.snippets import pendulum
from support.sweeps import sampled


@pytest.mark.parametrize("name", sampled(["delta", "irsbot2"]))
def test_it_is_large_within_the_limits_and_clear_of_singularities(name):
    robot, motion = robot_named(name), excitation(name)
    rows = motion.x, motion.v, motion.a
    actuators = mb.Feedforward(robot).actuators_along(*rows)
    kinematics = mb.Kinematics(robot)
    joints = kinematics.inverse(*(part[::20] for part in rows))
    lower, upper, fastest, strongest = np.array(
        [(j.lower, j.upper, j.velocity, j.effort) for j in robot.limits.values()]
    ).T
    assert ((lower < joints.positions) & (joints.positions < upper)).all()
    actuated = robot.mechanism.actuated
    assert (np.abs(actuators.velocities) <= 0.5 * fastest[actuated]).all()
    assert (np.abs(actuators.efforts) <= 0.55 * strongest[actuated]).all()
    assert (np.ptp(actuators.positions, axis=0) > 0.8).all()
    at_home = kinematics.singularities(robot.home).distance
    assert kinematics.singularities(joints.positions).distance.min() > 0.45 * at_home


def test_it_is_smooth_and_periodic_from_rest_to_rest():
    robot = mb.load(pendulum())
    motion = mb.excite(robot, duration=12, every=0.001)
    x, v, a = motion.x, motion.v, motion.a
    assert (motion.times[-1], motion.period) == (12, 6)
    np.testing.assert_allclose(x[:6001], x[6000:], atol=1e-9)
    assert not np.any([v[0], v[-1], a[0], a[-1], x[0] - x[-1]])
    for values, rates in ((x, v), (v, a)):
        found = np.gradient(values, 0.001, axis=0, edge_order=2)
        np.testing.assert_allclose(found, rates, atol=1e-3 * np.abs(rates).max())
    assert np.array_equal(x, mb.excite(robot, duration=12, every=0.001).x)
    assert not np.allclose(x, mb.excite(robot, duration=12, every=0.001, seed=1).x)


def test_it_determines_more_than_a_pick_and_place_cycle():
    robot = robot_named("delta")
    cycle = pick_and_place(robot.coordinates, robot.home_coordinates, 0.6, 0.305, 0.025, 0.1)
    times = np.arange(10_000) * 0.001
    points = cycle.at(cycle.times[0] + np.round(times % 0.6 * SECOND).astype(np.int64))
    motion = Excitation(robot.coordinates, times, *points.swapaxes(0, 1), 0.6)
    found = mb.identify(robot, measured(exact_log(real("delta"), motion)))
    assert good_fit("delta").determined > found.determined
    assert good_fit("delta").uncertainty < 0.7 * found.uncertainty


def test_a_home_at_the_end_of_the_range_is_left():
    limit = '<limit lower="0" upper="1" effort="30" velocity="2"/>'
    motion = mb.excite(mb.load(pendulum(limit, kind="revolute")), duration=4)
    assert 0.049 < motion.x.min() < 0.4
    assert 0.6 < motion.x.max() < 0.951


def without_task():
    design = delta((0.35,) * 4)
    design.task = None
    return mb.load(design.urdf())


def test_redundant_actuators_agree_along_it_and_on_the_way_to_it():
    robot = without_task()
    motion = mb.excite(robot, duration=2)
    assert motion.coordinates == robot.actuators
    points = np.stack([motion.x, motion.v, motion.a], axis=1)
    far = robot.positions_at(robot.actuators[:3], [0.5, -0.3, 0.1])
    waypoints, _ = with_approach(robot, far, robot.actuators, motion.times, points)
    mb.Feedforward(robot).along(*waypoints.points.swapaxes(0, 1))  # which refuses disagreement
    np.testing.assert_allclose(waypoints.points[0, 0], far[robot.mechanism.actuated], atol=1e-4)


def test_the_approach_is_slow_and_has_a_ramp():
    robot, times = robot_named("delta"), np.arange(100) * 0.01
    points = np.stack(sway(np.array([0.2, 0, -0.75]), 0.05, times + 0.1), axis=1)
    waypoints, first = with_approach(robot, robot.home, robot.coordinates, times, points)
    assert np.array_equal(waypoints.points[first:-1], points)
    assert not waypoints.points[[0, -1], 1:].any()
    way = robot.positions_at(robot.coordinates, waypoints.points[0, 0]) - robot.home
    assert 15 / 8 * np.abs(way).max() / (waypoints.times[0] / SECOND) == pytest.approx(0.5)
    peaks = np.abs(waypoints.evenly(5000)).max(axis=0) / np.abs(points).max(axis=0)
    assert (peaks[1:] < 1.5).all()


def test_the_command_keeps_to_bounds_that_exclude_home(command, tmp_path):
    path = tmp_path / "motion.csv"
    bounds = "z=-0.95:-0.8,motor1=:1"
    outcome = command("excite", "delta", "--duration", 2, "--bounds", bounds, "-o", path)
    assert (outcome.status, outcome.out) == (0, "")
    assert "obstacles" in outcome.err
    z = table(path)["z"]
    assert -0.95 <= z.min() < z.max() - 0.03 < z.max() <= -0.8
    efforts = command("torques", "delta", path)
    assert (efforts.status, efforts.err) == (0, "")
    assert columns(table(efforts.out.splitlines()), ["motor1"]).max() <= 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--duration", "0.5"], "2 s or more"),
        (["--duration", "nan"], "2 s or more"),
        (["--every", "1"], "a row every 1 s"),
        (["--share", "1.5"], "at most 1"),
        (["--bounds", "z"], "not NAME=LOW:HIGH"),
        (["--bounds", "zz=0:1"], "did you mean 'z'"),
        (["--bounds", "z=1:0"], "is not below"),
        (["--bounds", "z=-3:-2"], "cannot move near home"),
    ],
)
def test_the_command_refuses(command, options, message):
    outcome = command("excite", "delta", *options)
    assert outcome.status
    assert message in outcome.err
    assert not outcome.out


def test_an_actuator_that_is_too_weak():
    limit = '<limit lower="-0.3" upper="0.3" effort="5" velocity="2"/>'
    with pytest.raises(mb.UnreachableError, match="'hinge' cannot hold"):
        mb.excite(mb.load(pendulum(limit, kind="revolute")))
