"""Springs, wrenches, payloads, and efforts that are functions."""

import numpy as np
import pytest

import mb_dynamics as mb
from support import robot_named
from support.simulating import run
from support.snippets import BOB_INERTIA, pendulum

WEIGHTLESS = '<actuator joint="hinge"/><gravity xyz="0 0 0"/>'
WRENCH = np.array([3.0, -8.0, 5.0, 0.4, 1.1, -0.7])


@pytest.mark.parametrize("tolerance", [None, 1e-12])
def test_a_spring_swings_about_its_slack_position_over_many_turns(tolerance):
    settings = (
        '<spring joint="hinge" stiffness="3" position="9"/><home joint="hinge" position="1"/>'
    )
    robot = mb.load(pendulum(settings=WEIGHTLESS + settings))
    simulator = run(mb.Simulator(robot, tolerance=tolerance), 1.0, 1e-3)
    assert simulator.positions == pytest.approx(
        [9 - 8 * np.cos(np.sqrt(3 / BOB_INERTIA))], abs=1e-9
    )
    assert simulator.energy == pytest.approx(0.5 * 3 * 8**2)
    assert mb.Feedforward(robot)([20.0], [0], [0]) == pytest.approx([3 * 11])


def test_a_spring_on_a_passive_joint_winds_up_with_each_turn():
    bare = robot_named("four_bar")
    spring = '<spring joint="coupler_pin" stiffness="2" position="0.3"/></mb_dynamics>'
    robot, crank = mb.load(bare.urdf.replace("</mb_dynamics>", spring)), 15.0
    before, here, after = (
        robot.positions_at(["crank_pin"], [crank + d])[1] for d in (-1e-4, 0, 1e-4)
    )
    with_spring, without = (mb.Feedforward(each)([crank], [0], [0]) for each in (robot, bare))
    assert with_spring - without == pytest.approx([2 * (here - 0.3) * (after - before) / 2e-4])


def test_the_feedforward_holds_a_wrench_on_the_task_link():
    robot = robot_named("delta")
    effort = mb.Feedforward(robot)(robot.home_coordinates, [0] * 3, [0] * 3, wrench=WRENCH)
    simulator = mb.Simulator(robot)
    simulator.set_wrench(robot.mechanism.task.link, WRENCH)
    assert np.abs(run(simulator, 0.05, 1e-3, effort).velocities).max() < 1e-10
    simulator.set_wrench(robot.mechanism.task.link, None)
    assert np.abs(run(simulator, 0.05, 1e-3, effort).velocities).max() > 1e-2


def test_forces_on_any_link_do_their_work():
    simulator = mb.Simulator(robot_named("triple_pendulum"), tolerance=1e-12)
    simulator.set_wrench("middle", [4, 9, 7, 0, 0, 0], point=[0.5, 0, 0])
    simulator.set_wrench("lower", [0, 0, 0, 5, -2, 0])
    start = simulator.energy
    first, second, third = np.cumsum(run(simulator, 0.7).positions)
    reach, rise = (f(first) + 0.5 * f(second) for f in (np.cos, np.sin))
    assert simulator.energy - start == pytest.approx(4 * (reach - 1.5) + 7 * rise + 2 * third)


def test_a_wrench_can_turn_with_its_link():
    simulator = mb.Simulator(robot_named("four_bar"), tolerance=1e-12)
    simulator.set_wrench("crank", [50, 0, 30, 0, 0, 0], point=[0.4, 0, 0], turns_with_link=True)
    driven = run(mb.Simulator(simulator.robot, tolerance=1e-12), 1.0, effort=[0.4 * 30])
    np.testing.assert_allclose(run(simulator, 1.0).positions, driven.positions, atol=1e-9)


@pytest.mark.parametrize(("tolerance", "step"), [(None, 1e-3), (1e-12, 0.5)])
def test_functions_are_followed_within_a_step(tolerance, step):
    robot = mb.load(pendulum(settings=WEIGHTLESS))
    simulator = mb.Simulator(robot, tolerance=tolerance)
    link, axis = robot.mechanism.joints[0].child, robot.mechanism.joints[0].axis
    simulator.set_wrench(link, lambda t, q, v: np.r_[0, 0, 0, BOB_INERTIA * np.cos(t) * axis])
    # q̈ + 2 q̇ + q = cos t
    run(simulator, 1.0, step, lambda t, q, v: -BOB_INERTIA * (q + 2 * v))
    assert simulator.positions == pytest.approx([(np.sin(1) - np.exp(-1)) / 2], abs=1e-11)


def raising(t, q, v):
    if t > 0.015:
        raise KeyError("mine")
    return [0, 0, 0]


@pytest.mark.parametrize(
    ("function", "error", "message"),
    [
        (raising, KeyError, "mine"),
        (lambda t, q, v: [0, 0], ValueError, "t=0.01 s, effort must have shape"),
        (lambda t, q, v: [0, np.nan, 0], ValueError, "not finite"),
        (lambda t, q, v: None, ValueError, "effort must have shape"),
    ],
)
def test_a_function_that_fails_changes_nothing(function, error, message):
    simulator, untouched = (
        run(mb.Simulator(robot_named("delta"), tolerance=1e-12), 0.01) for _ in range(2)
    )
    with pytest.raises(error, match=message):
        simulator.step(function, 0.05)
    np.testing.assert_array_equal(run(simulator, 0.01).positions, run(untouched, 0.01).positions)


@pytest.mark.parametrize(
    ("link", "wrench", "message"),
    [("crnk", WRENCH, "did you mean 'crank'"), ("crank", [1, 2, 3], "wrench must have shape")],
)
def test_a_bad_wrench_is_refused(link, wrench, message):
    with pytest.raises(ValueError, match=message):
        mb.Simulator(robot_named("four_bar"), tolerance=1e-6).set_wrench(link, wrench)


def test_a_payload_is_picked_up_and_put_down_in_motion():
    robot = robot_named("slider_crank")
    generated, general = mb.Simulator(robot), mb.Simulator(robot, tolerance=1e-12)
    for mass in (2.0, 0.0):
        for simulator in (generated, general):
            before, gained = run(simulator, 0.3, 1e-3).energy, mass - simulator.payload.mass
            simulator.payload = mass
            kinetic = 0.5 * gained * simulator.velocities[2] ** 2
            assert run(simulator, 0.1, 1e-3).energy == pytest.approx(before + kinetic, abs=1e-7)
    np.testing.assert_allclose(generated.positions, general.positions, atol=1e-7)
