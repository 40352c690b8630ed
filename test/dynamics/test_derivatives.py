"""The derivatives, against eighth-order differences of efforts that Pinocchio has checked."""

import copy

import numpy as np
import pytest

import mb_dynamics as mb
from support import robot_named
from support.carriers import base_of, heaving
from support.families import FAMILIES, four_bar, random_design
from support.redundant import cables, weak_delta
from support.sweeps import combinations, sampled, seeds

LOADS = {
    "wrench": np.array([3.0, -8.0, 5.0, 0.4, 1.1, -0.7]),
    "payload": mb.Payload(0.7, (0.1, -0.05, 0.02), [0.02, 0.03, 0.04]),
}
WEIGHTS = {1: 4 / 5, 2: -1 / 5, 3: 4 / 105, 4: -1 / 280}


def differences(function, arguments, steps):
    """One matrix for each argument."""
    for index, step in enumerate(steps):

        def at(shift, index=index):
            return function(*arguments[:index], arguments[index] + shift, *arguments[index + 1 :])

        def difference(size, index=index):
            units = size * np.eye(len(arguments[index]))
            sums = [sum(w * (at(k * e) - at(-k * e)) for k, w in WEIGHTS.items()) for e in units]
            return np.transpose(sums) / size

        # Differences amplify the residual at which the loops count as closed, at some step sizes.
        yield np.median([difference(step * factor) for factor in np.geomspace(0.3, 2, 9)], axis=0)


def assert_close(found, expected):
    for own, other in zip(found, expected, strict=True):
        # A matrix that is zero has no scale of its own.
        scale = np.abs(other).max() if own.any() else max(np.abs(each).max() for each in found)
        np.testing.assert_allclose(own, other, rtol=0, atol=1e-8 * scale)


def set_point(feedforward, seed=0):
    robot, random = feedforward.robot, np.random.default_rng(seed)
    home = robot.coordinates_at(robot.home, feedforward.coordinates)
    x, v, a = random.normal(size=(3, len(home)))
    return home + 0.005 * x, v, 10 * a


def assert_exact(feedforward, point, **loads):
    def efforts(*point):
        return feedforward(*point, **loads)

    def accelerations(*state):
        return feedforward.acceleration_derivatives(*state, **loads).a

    expected = differences(efforts, point, (2e-3, 1e-3, 1e-1))
    assert_close(feedforward.derivatives(*point, **loads), expected)
    state = *point[:2], efforts(*point)
    found = feedforward.acceleration_derivatives(*state, **loads)
    assert_close(found, [point[2], *differences(accelerations, state, (2e-3, 1e-3, 1e-1))])


@pytest.mark.parametrize("name", sampled(["delta", "irsbot2", "delta4", "stewart/"], 2))
def test_the_bundled_robots(name):
    feedforward = mb.Feedforward(robot_named(name))
    assert_exact(feedforward, set_point(feedforward), **LOADS if "/" not in name else {})


@pytest.mark.parametrize(("family", "seed"), sampled(combinations(list(FAMILIES), seeds(1)), 2))
def test_random_mechanisms_with_friction_and_springs_in_their_actuators(family, seed):
    robot = mb.load(random_design(family, seed).urdf(cuts=[seed, 0], frames=[seed, 0]))
    feedforward = mb.Feedforward(robot, coordinates=robot.actuators, friction_velocity=seed % 2 / 2)
    assert_exact(feedforward, set_point(feedforward, seed), **LOADS)


def test_on_a_moving_base_with_smoothed_friction():
    design = four_bar()
    design.pairs[1].extras = '<dynamics damping="0.3" friction="0.2"/>'
    feedforward = mb.Feedforward(mb.load(design.urdf()), friction_velocity=0.5)
    point = set_point(feedforward)
    fixed = feedforward.derivatives(*point).by_x
    assert_exact(feedforward, point, base=base_of(*heaving(0.3)))
    assert_close([feedforward.derivatives(*point).by_x], [fixed])


@pytest.mark.parametrize("robot", sampled([cables, weak_delta]))
def test_redundant_actuators_of_which_some_are_at_a_limit(robot):
    feedforward = mb.Feedforward(robot())
    point = set_point(feedforward)
    assert np.isin(feedforward(*point), robot().joint_limits.effort_range).any()
    assert_exact(feedforward, point)
    with pytest.raises(mb.SingularityError, match="no reserve"):
        feedforward.derivatives(*point[:2], 1e4 * point[2])


def test_a_call_is_a_cycle_and_a_refused_one_changes_nothing():
    feedforward, rest = mb.Feedforward(robot_named("delta")), [0, 0, 0]
    twin, x = copy.copy(feedforward), [0.3, 0.1, -0.8]
    by_x, _, by_a = feedforward.derivatives(x, rest, rest)
    assert by_x.shape == by_a.shape == (3, 3)
    efforts = twin(x, rest, rest)
    np.testing.assert_allclose(feedforward.positions, twin.positions, atol=1e-12)
    for call, third in (
        (feedforward.derivatives, rest),
        (feedforward.acceleration_derivatives, efforts),
    ):
        with pytest.raises(mb.UnreachableError, match="out of reach"):
            call([0, 0, -2], rest, third)
        with pytest.raises(ValueError, match="must have shape"):
            call(np.array(x), np.zeros(3), np.zeros(4))
        with pytest.raises(ValueError, match="not finite"):
            call(np.array(x), np.zeros(3), np.full(3, np.nan))
    np.testing.assert_allclose(feedforward.positions, twin.positions, atol=1e-12)


def test_surplus_coordinates_and_massless_motions_are_refused():
    design = four_bar()
    surplus = mb.Feedforward(mb.load(design.urdf()), coordinates=["crank_pin", "rocker_pin"])
    with pytest.raises(mb.DescriptionError, match="derivatives need independent ones"):
        surplus.derivatives([0, 0], [0, 0], [0, 0])
    for body in design.bodies.values():
        body.mass, body.inertia = 0.0, 0 * body.inertia
    with pytest.raises(mb.DescriptionError, match="moves no mass"):
        mb.Feedforward(mb.load(design.urdf())).acceleration_derivatives([0], [0], [1])
