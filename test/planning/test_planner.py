"""Planned moves, checked every 0.1 ms with `Feedforward` and the limits module."""

from functools import cache

import numpy as np
import pytest
from controller.cell import Cell

import mb_dynamics as mb
from mb_dynamics.dynamics.passive_joints import PassiveJoints
from support import robot_named
from support.redundant import cables, weak_delta
from support.snippets import pendulum
from support.sweeps import combinations, sampled, seeds

BOXES = {"delta": (0.3, 0.3, 0.1), "delta4": (0.3, 0.3, 0.1, 3.0), "irsbot2": (0.25, 0.08)}
A, B = np.array([-0.15, 0.05, -0.8]), np.array([0.2, -0.1, -0.72])


@cache
def with_friction():
    dynamics = '<dynamics damping="1.5" friction="12"/>'
    limit = '<limit effort="160" lower="-0.8" upper="1.65" velocity="15"/>'
    robot = mb.load(robot_named("delta").urdf.replace(limit, limit + dynamics))
    assert robot.system.tree.friction.sum() == 36
    return robot


def rows_of(move):
    times = np.append(np.arange(0, move.duration - 1e-5, 1e-4), move.duration)
    return times, *move.at(times)


def usage(robot, move, payload=None, rise_time=0.01):
    """Return each row's use of the limits on velocities, on efforts, and on their rates."""
    (times, x, v, a), limits = rows_of(move), robot.joint_limits
    feedforward = mb.Feedforward(robot, coordinates=move.coordinates)
    actuators = feedforward.actuators_along(x, v, a, payload=payload)
    demand = PassiveJoints(robot, move.coordinates).demand(x, v, actuators)
    assert not limits.violations(demand)
    rates = np.diff(actuators.efforts, axis=0) / np.diff(times)[:, None] / limits.effort_range[1]
    return *(each.max(axis=1) for each in limits.usage(demand)), np.abs(rates) * rise_time


def assert_within(robot, move, shares=(0.8, 1.0, 0.01), payload=None):
    effort, speed, rise_time = shares
    peaks = [each.max() for each in usage(robot, move, payload, rise_time)]
    assert (peaks <= 1.005 * np.array([speed, effort, 1.0])).all(), peaks
    times, x, v, a = rows_of(move)
    for value, rate in ((x, v), (v, a)):
        change = np.diff(times)[:, None] * (rate[1:] + rate[:-1]) / 2
        np.testing.assert_allclose(
            np.diff(value, axis=0), change, atol=2e-4 * np.abs(rate).max() * 1e-2 + 1e-12
        )


def distance_to(move, point):
    _, x, _, _ = rows_of(move)
    return np.linalg.norm(x - point, axis=1).min()


def random_points(name, seed, count):
    random, box = np.random.default_rng(seed), BOXES[name]
    return robot_named(name).home_coordinates + random.uniform(-1, 1, (count, len(box))) * box


@pytest.mark.parametrize(("name", "seed"), combinations(BOXES, seeds(3)))
def test_a_straight_move_is_nearly_time_optimal(name, seed):
    robot, (start, far) = robot_named(name), random_points(name, seed, 2)
    for fraction in (1.0, 0.3, 0.03, 1e-4):
        goal = start + fraction * (far - start)
        move = mb.Planner(robot, effort_share=1.0).move(start, goal)
        assert_within(robot, move, (1.0, 1.0, 0.01))
        optimum = mb.shortest_duration(robot, [start, goal]).duration
        assert optimum < move.duration < 1.1 * optimum + 0.02
        _, x, v, a = rows_of(move)
        assert np.array_equal(x[[0, -1]], [start, goal])
        assert not np.any([v[[0, -1]], a[[0, -1]]])
        assert np.linalg.matrix_rank(x - start, 1e-9) == 1


@pytest.mark.parametrize(
    ("name", "shares"),
    combinations(BOXES, [(0.8, 1.0, 0.01), (0.4, 0.3, 0.05), (1.0, 0.02, 0.002)]),
)
def test_any_route_keeps_its_shares_with_a_payload(name, shares):
    robot, points = robot_named(name), random_points(name, 1, 5)
    planner, payload = mb.Planner(robot, *shares), mb.Payload(1.5, [0.02, 0, -0.05], [1e-3] * 3)
    for move in (
        planner.move(points[0], points[1], via=points[2:], blend=0.03, payload=payload),
        planner.pick_place(points[0], points[1], payload=payload),
    ):
        assert_within(robot, move, shares, payload)


@pytest.mark.parametrize(("name", "seed"), combinations(BOXES, seeds(3)))
def test_a_move_starts_and_ends_with_the_given_velocities(name, seed):
    robot, (start, goal) = robot_named(name), random_points(name, seed, 2)
    line = (goal - start) / np.linalg.norm(goal - start)
    first, last = np.random.default_rng(seed).uniform(-1.2, 1.2, (2, len(start)))
    for ends in ((first, last), (2 * line, line), (-2 * line, 0 * line), (1e-7 * line, -line)):
        move = mb.Planner(robot).move(start, goal, *ends)
        assert_within(robot, move)
        x, v, _ = move.at([0, move.duration, move.duration + 1])
        np.testing.assert_allclose(x, [start, goal, goal + ends[1]], atol=1e-12)
        np.testing.assert_allclose(v[:2], ends, atol=1e-12)


def test_a_goal_that_is_too_near_to_stop_at_is_passed_and_returned_to():
    robot = robot_named("delta")
    move = mb.Planner(robot).move(A, A + np.array([0.005, 0, 0]), start_velocity=[3, 0, 0])
    assert_within(robot, move)
    assert 0.03 < rows_of(move)[1][:, 0].max() - A[0] < 0.08


def test_a_start_above_the_speed_share_slows_down_to_it():
    robot = robot_named("delta")
    move = mb.Planner(robot, speed_share=0.1).move(A, B, start_velocity=[3, 0, 0])
    speeds = usage(robot, move)[0]
    assert speeds[0] > 0.3
    assert speeds[600:].max() <= 0.1


@pytest.mark.parametrize("blend", [0.0, 1e-4, 2e-3, 0.02])
def test_each_via_point_is_passed_within_the_blend(blend):
    robot, points = robot_named("delta"), random_points("delta", 2, 7)
    planner = mb.Planner(robot)
    move = planner.move(points[0], points[-1], via=points[1:-1], blend=blend)
    assert_within(robot, move)
    assert max(distance_to(move, point) for point in points) <= blend + 1e-9
    assert (
        blend < 0.01
        or move.duration < planner.move(*points[[0, -1]], via=points[1:-1]).duration - 0.05
    )


def test_a_point_on_the_way_costs_nothing_unless_it_is_repeated():
    planner, middle = mb.Planner(robot_named("delta")), (A + B) / 2
    assert planner.move(A, B, via=[middle]).duration < planner.move(A, B).duration + 0.01
    corner = middle + np.array([0, 0.1, 0])
    assert distance_to(planner.move(A, B, via=[corner, corner], blend=0.05), corner) < 1e-9


def test_an_arch_leaves_and_arrives_vertically_and_clears_both_ends():
    _, x, _, _ = rows_of(mb.Planner(robot_named("delta")).pick_place(A, B, lift=0.04))
    assert x[:, 2].max() == pytest.approx(B[2] + 0.04, abs=1e-9)
    sideways = np.min([np.linalg.norm((x - end)[:, :2], axis=1) for end in (A, B)], axis=0)
    assert sideways[x[:, 2] < B[2] + 0.02].max() < 2e-3
    assert sideways[x[:, 2] < B[2] + 0.002].max() < 1e-4


def test_staying_where_it_is_takes_almost_no_time():
    move = mb.Planner(robot_named("delta")).move(A, A)
    assert move.duration < 0.02
    assert np.array_equal(move.at(move.duration / 2), [A, 0 * A, 0 * A])


@pytest.mark.parametrize("seed", seeds(2))
def test_friction_counts_and_only_its_jumps_are_faster_than_the_rise_time(seed):
    robot, points = with_friction(), random_points("delta", seed, 2)
    planner = mb.Planner(robot, effort_share=1.0)
    for move in (planner.move(*points), planner.pick_place(*points)):
        _, efforts, rates = usage(robot, move)
        assert 0.9 < efforts.max() <= 1
        velocities = mb.Feedforward(robot).actuators_along(*rows_of(move)[1:]).velocities
        assert rates[velocities[1:] * velocities[:-1] > 0].max() < 1.005
    assert (
        planner.move(*points).duration < 1.1 * mb.shortest_duration(robot, points).duration + 0.02
    )


@pytest.mark.parametrize("robot", sampled([cables, lambda: weak_delta((20.0, 40.0, 40.0, 40.0))]))
def test_redundant_actuators_stay_within_their_limits(robot):
    robot = robot()
    ends = robot.home_coordinates + np.array([[0.0], [0.08]])
    move = mb.Planner(robot, effort_share=1.0).move(*ends)
    assert_within(robot, move, (1.0, 1.0, 0.01))
    assert move.duration < 1.1 * mb.shortest_duration(robot, ends).duration + 0.05


def test_other_coordinates_give_a_move_that_is_straight_in_them():
    robot = robot_named("delta")
    move = mb.Planner(robot, coordinates=robot.actuators).move([0, 0.2, 0.4], [0.8, 0.1, 0.0])
    assert_within(robot, move)
    assert np.linalg.matrix_rank(rows_of(move)[1] - [0, 0.2, 0.4], 1e-9) == 1


@pytest.mark.parametrize(
    ("rise_time", "step"), [(0.01, 1e-3), (0.01, 1e-4), (0.001, 1e-3), (0.01, 0)]
)
def test_the_node_accepts_the_rows_of_a_move_at_full_effort(rise_time, step):
    cell, points = Cell("delta"), random_points("delta", 3, 4)
    planner, start = mb.Planner(cell.robot, 1.0, rise_time=rise_time), cell.robot.home_coordinates
    for move in (
        *(planner.move(start, goal) for goal in points),
        planner.pick_place(start, points[0]),
        planner.move(start, points[0], via=points[1:], blend=0.02),
    ):
        times = np.arange(0, move.duration + step, step) if step else move.times
        goal = cell.send(cell.robot.coordinates, *zip(times, *move.at(times), strict=True))
    assert cell.finish(goal) == "finished"


@pytest.mark.parametrize(
    ("arguments", "error", "cause"),
    [
        ({"goal": [0, 0, -2]}, mb.UnreachableError, "the goal is impossible: .* out of reach"),
        ({"goal": [0, 0, -1e200]}, mb.UnreachableError, "beyond the robot's reach"),
        ({"goal": [-0.6, 0, -0.8]}, mb.UnreachableError, "the goal .*position of .* its limit"),
        ({"start": [0, 0, -2]}, mb.UnreachableError, "the start is impossible"),
        ({"via": [A, [2, 0, 0]]}, mb.UnreachableError, "via point 1 is impossible"),
        ({"payload": 100.0}, mb.UnreachableError, r"'motor\d' needs an effort of .* lowest speed"),
        ({"start_velocity": [0, 0, 9]}, mb.UnreachableError, "start"),
        ({"goal_velocity": [0, 0, 6]}, mb.UnreachableError, "goal"),
        ({"goal": [0, 0]}, ValueError, "goal must have shape"),
        ({"via": [0, 0, -0.8]}, ValueError, "via must have shape"),
        ({"via": [A] * 5000}, ValueError, "at most 2000 points"),
        ({"goal": [0, np.nan, 0]}, ValueError, "not finite"),
        ({"blend": -1}, ValueError, "blend"),
        ({"payload": -1.0}, ValueError, "negative"),
    ],
)
def test_an_impossible_move_is_refused_with_its_cause(arguments, error, cause):
    with pytest.raises(error, match=cause):
        mb.Planner(robot_named("delta")).move(**{"start": A, "goal": B} | arguments)


@pytest.mark.parametrize(
    "shares", [{"effort_share": 80}, {"speed_share": 0}, {"rise_time": 0}, {"rise_time": np.nan}]
)
def test_shares_are_checked(shares):
    with pytest.raises(ValueError, match=next(iter(shares))):
        mb.Planner(robot_named("delta"), **shares)


def test_a_robot_without_limits_or_height_is_told_so():
    robot = mb.load(pendulum())
    with pytest.raises(mb.DescriptionError, match="give them a <limit>"):
        mb.Planner(robot).move([0], [1])
    with pytest.raises(ValueError, match="lifts along z"):
        mb.Planner(robot).pick_place([0], [1])


@pytest.mark.parametrize("robot", sampled([cables, weak_delta]))
def test_redundant_actuators_may_be_exactly_at_their_share(robot):
    robot = robot()
    move = mb.Planner(robot).move(robot.home_coordinates, robot.home_coordinates + 0.05)
    assert_within(robot, move, (1.0, 1.0, 0.01))


def test_a_slow_move_that_reverses_in_a_blend_is_quicker_than_one_that_stops():
    planner = mb.Planner(robot_named("delta"), speed_share=0.02)
    blended, sharp = (planner.move(A, A, via=[B], blend=blend) for blend in (0.1, 0.0))
    assert_within(planner.robot, blended, (0.8, 0.02, 0.01))
    assert blended.duration < sharp.duration
