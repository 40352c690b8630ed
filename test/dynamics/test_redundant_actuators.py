"""Redundant actuators stay within their limits wherever some distribution can."""

from itertools import product

import numpy as np
import pytest
from scipy.optimize import linprog
from scipy.spatial import ConvexHull

import mb_dynamics as mb
from support import assert_same_efforts
from support.redundant import cables, weak_delta

ROBOTS = pytest.mark.parametrize("make", [weak_delta, cables])


def least_norm_within(jacobian, force, lower, upper):
    """Try every set of active limits. None if no efforts are feasible."""
    best = None
    for sides in map(np.array, product((0, 1, 2), repeat=len(lower))):
        efforts, free = np.choose(sides, [0.0, lower, upper]), sides == 0
        efforts[free] = np.linalg.pinv(jacobian[free].T) @ (force - jacobian.T @ efforts)
        is_within = (lower - 1e-9 <= efforts).all() and (efforts <= upper + 1e-9).all()
        is_better = best is None or efforts @ efforts < best @ best
        if is_within and is_better and np.allclose(jacobian.T @ efforts, force, 0, 1e-8):
            best = efforts
    return best


def greatest_factor(robot, terms, direction):
    """The greatest k for which the actuators can exert bias + k direction."""
    bounds = [*robot.joint_limits.effort_range.T, (None, None)]
    cost = np.r_[np.zeros(len(robot.actuators)), -1.0]
    return linprog(cost, A_eq=np.c_[terms.J_IK.T, -direction], b_eq=terms.bias, bounds=bounds).x[-1]


def set_points(robot, count, acceleration):
    spread = np.random.default_rng(0).uniform(-1, 1, (3, count, len(robot.coordinates)))
    return robot.home_coordinates + 0.15 * spread[0], spread[1], acceleration * spread[2]


def test_cables_only_pull():
    still = np.zeros(2)
    efforts = mb.Feedforward(cables())(still, still, still)
    np.testing.assert_allclose(efforts[:2], 2 * 9.81 / np.sqrt(2), rtol=1e-12)
    assert list(efforts[2:]) == [0, 0]


@ROBOTS
def test_efforts_have_the_least_norm_within_the_limits(make):
    robot, outcomes = make(), set()
    model, (lower, upper) = mb.TaskSpace(robot), robot.joint_limits.effort_range
    motion = set_points(robot, 40, 60.0 if make is weak_delta else 150.0)
    for x, v, a, efforts in zip(*motion, mb.Feedforward(robot).along(*motion), strict=True):
        terms = model(x, v)
        force = terms.mass @ a + terms.bias
        assert_same_efforts(terms.J_IK.T @ efforts, force)
        expected = least_norm_within(terms.J_IK, force, lower, upper)
        outcomes.add(expected is None)
        if expected is not None:
            assert_same_efforts(efforts, expected)
            assert ((lower <= efforts) & (efforts <= upper)).all()
            continue
        # Otherwise the overload is as small as it can be, and a cable still does not push.
        count = len(upper)
        overload = np.block([[np.eye(count), -upper[:, None]], [-np.eye(count), lower[:, None]]])
        equalities = np.c_[terms.J_IK.T, 0 * force], force
        least = linprog(
            np.eye(count + 1)[-1], overload, np.zeros(2 * count), *equalities, (None, None)
        )
        assert np.abs(efforts / upper).max() == pytest.approx(least.fun, rel=1e-7)
        assert (efforts[lower == 0] >= 0).all()
    assert outcomes == {False, True}


@ROBOTS
def test_all_calls_and_coordinates_agree(make):
    robot = make()
    motion, feedforward = set_points(robot, 30, 30.0), mb.Feedforward(robot)
    *joints, efforts = feedforward.actuators_along(*motion)
    assert_same_efforts([feedforward(*row) for row in zip(*motion, strict=True)], efforts)
    assert_same_efforts(feedforward.batch(*np.array(motion)[:, None])[0], efforts)
    by_actuators = mb.Feedforward(robot, coordinates=robot.actuators)
    assert_same_efforts(by_actuators.along(*joints), efforts, 1e-8)


@ROBOTS
def test_the_workspace_has_the_acceleration_of_the_best_distribution(make):
    robot = make()
    home, model = robot.home_coordinates, mb.TaskSpace(robot)
    ranges = {n: (x - 0.1, x + 0.1) for n, x in zip(robot.coordinates, home, strict=True)}
    workspace, corner = mb.Workspace(robot, ranges, points=2), (0,) * len(home)
    terms = model(workspace.x[corner], 0 * home)
    both_ways = [[greatest_factor(robot, terms, s * m) for s in (1, -1)] for m in terms.mass.T]
    np.testing.assert_allclose(workspace.axis_accelerations[corner], np.min(both_ways, 1), 1e-7)
    extremes = np.array(list(product(*robot.joint_limits.effort_range.T)))
    hull = ConvexHull(np.linalg.solve(terms.mass, (extremes @ terms.J_IK - terms.bias).T).T)
    assert workspace.acceleration[corner] == pytest.approx(-hull.equations[:, -1].max(), rel=1e-9)


@ROBOTS
def test_the_shortest_motion_needs_all_that_some_distribution_gives(make):
    robot = make()
    model, (lower, upper) = mb.TaskSpace(robot), robot.joint_limits.effort_range
    timing = mb.shortest_duration(robot, robot.home_coordinates + np.array([[-0.05], [0.08]]))
    assert (
        (1.005 * lower - 0.005 * upper <= timing.efforts) & (timing.efforts <= 1.005 * upper)
    ).all()
    for row in np.linspace(0.05, 0.95, 6) * len(timing.x):
        x, v, a = (part[int(row)] for part in (timing.x, timing.v, timing.a))
        terms = model(x, v)
        assert greatest_factor(robot, terms, terms.mass @ a) == pytest.approx(1, abs=0.01)


def test_a_path_on_which_a_cable_would_push_is_refused():
    with pytest.raises(mb.UnreachableError, match=r"'w\d' needs an effort of -.*its limit is 0$"):
        mb.shortest_duration(cables(), [[0, 0], [1.5, 0]])


def test_min_effort_must_be_below_the_effort_limit():
    with pytest.raises(mb.DescriptionError, match="min_effort must be below"):
        mb.load(cables().urdf.replace('min_effort="0"', 'min_effort="200"'))
