"""`shortest_duration`, against closed forms, integration and `Feedforward`."""

from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.integrate import cumulative_trapezoid, solve_ivp
from scipy.optimize import brentq

import mb_dynamics as mb
from mb_dynamics.core.arrays import row_blocks
from mb_dynamics.trajectory.pick_place import pick_and_place
from support import robot_named, sway
from support.families import FAMILIES, random_design
from support.snippets import BOB_INERTIA, BOB_WEIGHT, pendulum, two_link_arm

LIMIT = '<limit effort="0" velocity="0.5"/>'  # an effort of 0 means none
NO_GRAVITY = '<gravity xyz="0 0 0"/>'


@cache
def driven(effort, velocity, extras="", settings=NO_GRAVITY):
    limit = f'<limit effort="{effort}" velocity="{velocity}"/>'
    return mb.load(pendulum(limit + extras, f'<actuator joint="hinge"/>{settings}'))


@cache
def cycle():
    """There and back in 1 s, as `x`, `v`, `a` and `times`."""
    robot = robot_named("delta")
    points = pick_and_place(robot.coordinates, robot.home_coordinates, 1.0).evenly(501)
    return *points.swapaxes(0, 1), np.linspace(0.0, 1.0, 501)


def usage(robot, timing, **loads):
    """(rows, 2, actuators): the shares of the effort and the velocity limits."""
    motion = mb.Feedforward(robot).actuators_along(timing.x, timing.v, timing.a, **loads)
    limits = [(robot.limits[name].effort, robot.limits[name].velocity) for name in robot.actuators]
    return np.abs(np.stack([motion.efforts, motion.velocities], axis=1)) / np.transpose(limits)


def assert_is_at_its_limits(robot, timing, **loads):
    """A motion that can be driven, and in which some motor is at a limit nearly throughout."""
    shares = usage(robot, timing, **loads).max(axis=(1, 2))
    assert shares.max() < 1 + 1e-8
    assert np.diff(timing.times)[shares[:-1] > 0.98].sum() > 0.97 * timing.duration
    travel = cumulative_trapezoid(timing.v, timing.times, axis=0, initial=0)
    assert_allclose(travel, timing.x - timing.x[0], atol=1e-4 * np.abs(travel).max())
    gained = np.cumsum(timing.a[:-1] * np.diff(timing.times)[:, None], axis=0)
    assert_allclose(gained, timing.v[1:], atol=0.02 * np.abs(timing.v).max())


def test_a_rotor_goes_bang_bang():
    timing = mb.shortest_duration(driven(6, 100), [[0.0], [2.0]])
    assert timing.duration == pytest.approx(2 * np.sqrt(2 * BOB_INERTIA / 6))
    assert timing.bottlenecks == [("hinge", "effort", 0.0, timing.duration, range(2))]


def test_a_rotor_cruises_at_its_speed_limit():
    timing, ramp = mb.shortest_duration(driven(6, 3), [[0.0], [2.0]]), 3 * BOB_INERTIA / 6
    assert timing.duration == pytest.approx(2 / 3 + ramp, 1e-6)
    assert [each.limit for each in timing.bottlenecks] == ["effort", "velocity", "effort"]
    assert_allclose(timing.bottlenecks[1][2:4], [ramp, 2 / 3], atol=0.01)


def test_a_pause_and_a_reversal_are_stops():
    one = mb.shortest_duration(driven(6, 100), [[0.0], [1.0]]).duration
    for rows, legs in (([0, 1, 1, 2], 2), ([0, 0, 1, 0, 0], 2), ([0, 0.3, 1, 1.5, 4], 2)):
        timing = mb.shortest_duration(driven(6, 100), np.array(rows)[:, None])
        assert timing.duration == pytest.approx(legs * one, 1e-6)


def test_gravity_damping_friction_and_a_spring_count():
    extras, spring = (
        '<dynamics damping="1.5" friction="2"/>',
        '<spring joint="hinge" stiffness="3"/>',
    )
    robot = driven(20, 100, extras, spring)

    def flat_out(start, effort, direction):
        """The time and the speed at each angle, from rest, forwards or backwards in time."""

        def rates(_, state):
            load = BOB_WEIGHT * np.cos(state[0]) + 3 * state[0] + 1.5 * state[1] + 2
            return direction * np.array([state[1], (effort - load) / BOB_INERTIA])

        motion = solve_ivp(
            rates, (0, 0.45), [start, 0], dense_output=True, rtol=1e-11, atol=1e-11
        ).sol

        def at(angle):
            time = brentq(lambda t: motion(t)[0] - angle, 0, 0.45)
            return time, motion(time)[1]

        return at

    speeding, braking = flat_out(-0.5, 20, 1), flat_out(1.5, -20, -1)
    switch = brentq(lambda angle: speeding(angle)[1] - braking(angle)[1], -0.4, 1.4)
    timing = mb.shortest_duration(robot, [[-0.5], [1.5]])
    assert timing.duration == pytest.approx(speeding(switch)[0] + braking(switch)[0], 1e-3)

    x, v, a = sway([0.0], 1.0, np.linspace(0.01, 1.0, 200))
    shares = usage(robot, mb.shortest_duration(robot, x, v, a, np.linspace(0.01, 1.0, 200)))
    assert shares.max() == pytest.approx(1.0)


def test_a_motion_keeps_its_shape_and_one_motor_binds():
    robot, (x, v, a, times) = robot_named("delta"), cycle()
    payload = np.where(times < 0.5, 3.0, 0.0)
    timing = mb.shortest_duration(robot, x, v, a, times, payload=payload)
    assert_allclose(timing.v * timing.duration, v)
    assert_allclose(timing.times, times * timing.duration)
    shares = usage(robot, timing, payload=payload)
    (bottleneck,) = timing.bottlenecks
    row = bottleneck.rows[0]
    kind, motor = ("effort", "velocity").index(bottleneck.limit), int(bottleneck.actuator[-1]) - 1
    assert shares[row, kind, motor] == pytest.approx(1.0) == shares.max()
    assert bottleneck.start == timing.times[row] < timing.duration / 2
    slow = mb.shortest_duration(robot, x, v / 1e6, a / 1e12, times * 1e6, payload=payload)
    assert slow.duration == pytest.approx(timing.duration, 1e-9)
    best = mb.shortest_duration(robot, x, payload=payload).duration
    assert mb.shortest_duration(robot, x).duration < best < timing.duration


def test_the_deltas_best_pace_is_at_its_limits_and_has_converged(monkeypatch):
    robot, loads = robot_named("delta"), {"payload": 0.1, "wrench": [2, 0, -3, 0, 0, 0]}
    timing = mb.shortest_duration(robot, cycle()[0], **loads)
    assert_is_at_its_limits(robot, timing, **loads)
    assert {each.limit for each in timing.bottlenecks} == {"effort", "velocity"}
    monkeypatch.setattr("mb_dynamics.trajectory.paths._STEPS", 32_000)
    finer = mb.shortest_duration(robot, cycle()[0], **loads)
    assert finer.duration == pytest.approx(timing.duration, 1e-3)


def test_rounding_does_not_pass_for_curvature():
    robot = robot_named("delta")
    x = pick_and_place(robot.coordinates, robot.home_coordinates + 0.0123, 1.0).evenly(3001)[:, 0]
    exact = mb.shortest_duration(robot, x).duration
    for rounded in (x.round(5), x.astype(np.float32)):
        assert mb.shortest_duration(robot, rounded).duration == pytest.approx(exact, 0.005)


def test_a_circle_is_followed_as_fast_as_the_motors_can_turn():
    robot, turns = (
        mb.load(two_link_arm().replace("</joint>", LIMIT + "</joint>", 2)),
        np.linspace(0, 1, 80),
    )
    timing = mb.shortest_duration(
        robot, np.column_stack([np.cos(turns), np.sin(turns)]) * np.sqrt(2)
    )
    assert_allclose(np.linalg.norm(timing.x, axis=1), np.sqrt(2), atol=1e-6)
    assert timing.duration == pytest.approx(1 / 0.5, 1e-3)
    assert ("shoulder", "velocity") in [each[:2] for each in timing.bottlenecks]


@pytest.mark.parametrize("family", FAMILIES)
def test_random_mechanisms_go_at_their_limits(family):
    design = random_design.__wrapped__(family, 0)
    for pair in design.pairs:
        if pair.name in design.actuators:
            pair.extras += '<limit lower="-9" upper="9" effort="400" velocity="1"/>'
    robot = mb.load(design.urdf())
    x, _, _ = sway(robot.home_coordinates, 0.02, np.linspace(0.0, 0.3, 30))
    assert_is_at_its_limits(robot, mb.shortest_duration(robot, x))


def test_a_swing_needs_its_own_pace_and_a_creep_is_refused():
    """Its motor cannot hold it, but it nearly swings by itself."""
    robot, times = driven(3, 100, settings=""), np.linspace(0.0, 1.0, 101)
    phases = 2 * np.pi * times[:, None]
    x, v = np.pi / 2 + 0.5 * np.cos(phases), -np.pi * np.sin(phases)
    a = -2 * np.pi**2 * np.cos(phases)
    timing = mb.shortest_duration(robot, x, v, a, times)
    rate = np.sqrt((3 - BOB_WEIGHT * np.sin(0.5)) / (0.5 * BOB_INERTIA))
    assert timing.duration == pytest.approx(2 * np.pi / rate)
    with pytest.raises(mb.UnreachableError, match=r"'hinge' needs an effort of -4\.703") as caught:
        mb.shortest_duration(robot, x)
    assert caught.value.row in (0, 50, 100)
    with pytest.raises(mb.UnreachableError, match="its limit is -3"):
        mb.shortest_duration(robot, x - np.pi / 2, v, a, times)


def test_without_limits_there_is_no_shortest_duration():
    robot, line = mb.load(pendulum()), np.array([[0.0], [1.0]])
    for motion in ([line], [line, 0 * line + 1, 0 * line, [0.0, 1.0]]):
        with pytest.raises(mb.DescriptionError, match="give them a <limit>"):
            mb.shortest_duration(robot, *motion)


def test_a_spline_that_would_swing_far_out_is_refused():
    robot = robot_named("delta")
    half = np.array([[-0.15, 0, -0.8], [-0.15, 0, -0.775], [-0.145, 0, -0.77]])
    corners = np.vstack([half, half[::-1] * [-1, 1, 1]])
    with pytest.raises(ValueError, match="between rows 2 and 3 a smooth path swings out"):
        mb.shortest_duration(robot, corners)
    filled = np.vstack([corners[:2], np.linspace(*corners[2:4], 20), corners[4:]])
    assert mb.shortest_duration(robot, filled).x[:, 2].max() < -0.765


def test_a_path_out_of_reach_names_the_given_row():
    with pytest.raises(mb.UnreachableError, match=r"row 2: .*out of reach"):
        mb.shortest_duration(robot_named("delta"), [[0, 0, z] for z in (-0.7, -0.8, -0.9, -2)])


@pytest.mark.parametrize(
    ("motion", "message"),
    [
        ([[[1.0], [1.0]]], "no length"),
        ([[[1.0]]], "no length"),
        ([[0.0, 1.0]], "must have shape"),
        ([[[0.0], [np.nan]]], "not finite"),
        ([[[0.0], [1.0]], [[1.0], [1.0]]], "give v, a and times"),
        ([[[0.0], [1.0]], [[1.0], [1.0]], [[0.0], [0.0]], [1.0, 1.0]], "each later"),
        ([[[0.0], [0.0]], [[0.0], [0.0]], [[0.0], [0.0]], [0.0, 1.0]], "stands still"),
        ([[[0.0], [1.0]], [[1.0], [1.0]], [[0.0], [0.0]], [0.0, 1000.0]], "not the rates of x"),
        ([[[0.0], [1.0]], [[0.1], [0.1]], [[0.0], [0.0]], [0.0, 1.0]], "not the rates of x"),
    ],
)
def test_a_wrong_path_is_refused(motion, message):
    with pytest.raises(ValueError, match=message):
        mb.shortest_duration(driven(6, 100), *motion)


@pytest.mark.parametrize("loaded", [slice(0, 150), slice(350, None)])
def test_a_long_motion_is_scaled_block_by_block_as_it_is_whole(monkeypatch, loaded):
    robot, payload = robot_named("delta"), np.zeros(501)
    payload[loaded] = 3.0
    whole = mb.shortest_duration(robot, *cycle(), payload=payload)
    monkeypatch.setattr(row_blocks, "__defaults__", (37,))
    in_blocks = mb.shortest_duration(robot, *cycle(), payload=payload)
    assert in_blocks.duration == pytest.approx(whole.duration, 1e-12)
    assert in_blocks.bottlenecks[0].rows == whole.bottlenecks[0].rows
