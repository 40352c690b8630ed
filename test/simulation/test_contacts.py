"""Friction and stops where they are hard to see: at dead centres, and in the middle of a step."""

import numpy as np
import pytest

import mb_dynamics as mb
from support import robot_named
from support.families import four_bar
from support.five_bar import FiveBar
from support.simulating import run
from support.snippets import BOB_INERTIA, arm, pendulum, urdf

WEIGHTLESS = '<actuator joint="hinge"/><gravity xyz="0 0 0"/>'


def limit(lower, upper):
    return f'<limit lower="{lower}" upper="{upper}" effort="99" velocity="99"/>'


def hinge_with_friction(tolerance):
    robot = mb.load(pendulum('<dynamics friction="1"/>', WEIGHTLESS))
    return mb.Simulator(robot, tolerance=tolerance)


@pytest.mark.parametrize(("tolerance", "step"), [(1e-11, 1.0), (None, 1e-3)])
def test_a_rocker_with_friction_turns_back_at_its_dead_centres(tolerance, step):
    design = four_bar()
    design.gravity = np.zeros(3)
    design.pairs[2].extras = '<dynamics friction="0.01"/>'
    robot = mb.load(design.urdf())
    simulator = mb.Simulator(robot, tolerance=tolerance)
    simulator.reset(velocities={"crank_pin": 60.0})
    start = simulator.energy
    crank = run(simulator, 1.0, step).positions[0]
    rocker = [robot.home]
    for angle in np.linspace(0, crank % (2 * np.pi), 100):
        rocker.append(robot.positions_at(["crank_pin"], [angle], near=rocker[-1]))
    # The law of cosines, with crank and coupler in line.
    swing = np.ptp(np.arccos((0.3**2 + 0.4**2 - np.array([0.25, 0.45]) ** 2) / (2 * 0.3 * 0.4)))
    travel = 2 * swing * (crank // (2 * np.pi)) + np.abs(np.diff(np.array(rocker)[:, 1])).sum()
    assert crank > 10 * np.pi
    assert start - simulator.energy == pytest.approx(0.01 * travel, rel=1e-3)


def test_limits_at_the_ends_of_its_stroke_do_not_halt_a_crank():
    text = robot_named("slider_crank").urdf
    robot = mb.load(text.replace('lower="-1.6" upper="1.6"', 'lower="0.4" upper="0.8"'))
    assert robot.limits["slide"].upper == 0.8
    simulator = mb.Simulator(robot, tolerance=1e-12)
    simulator.reset({"crank_pin": -3e-6}, {"crank_pin": 20.0})
    assert simulator.velocities[0] == pytest.approx(20.0)
    start = simulator.energy
    assert run(simulator, 1.0).energy == pytest.approx(start, abs=1e-8)


@pytest.mark.parametrize("tolerance", [None, 1e-10])
def test_a_stop_is_met_though_the_step_would_end_clear_of_it(tolerance):
    slider = arm("lift", kind="prismatic", extras=limit(-99, 1))
    robot = mb.load(urdf(slider, settings='<actuator joint="lift"/><gravity xyz="0 -10 0"/>'))
    simulator = mb.Simulator(robot, tolerance=tolerance)
    simulator.reset(velocities={"lift": 5.0})
    hit = (5 - np.sqrt(5)) / 10
    assert run(simulator, 1.0).positions == pytest.approx([1 - 5 * (1 - hit) ** 2], abs=1e-9)


def test_a_joint_sticks_though_the_step_would_end_sliding():
    simulator = hinge_with_friction(None)
    simulator.reset(velocities={"hinge": 0.75 / BOB_INERTIA})
    # The net effort is 2 t - 2. It halts at t = 0.5, and breaks away at t = 1.
    simulator.step([-1.0], 2.0, final_effort=[3.0])
    assert simulator.velocities == pytest.approx([1 / BOB_INERTIA], rel=1e-3)


def test_a_joint_that_breaks_away_slows_down_in_the_same_step():
    simulator = hinge_with_friction(None)
    # The net effort is 1 - 2 t, until it halts at t = 1.
    simulator.step([2.0], 2.0, final_effort=[-2.0])
    back = 0.25 / BOB_INERTIA  # it breaks away again at t = 1.5
    assert simulator.velocities == pytest.approx([-back], rel=1e-2)
    assert simulator.positions == pytest.approx([(1 / 6 - 1 / 24) / BOB_INERTIA], rel=1e-2)


def test_a_stuck_joint_breaks_away_at_each_peak_of_an_effort_function():
    def effort(time, positions, velocities):
        return [1.05 * np.sin(7 * time) ** 2]

    one, three = (run(hinge_with_friction(1e-11), n * np.pi / 7, effort=effort) for n in (1, 3))
    assert one.positions[0] > 1e-4
    assert three.positions == pytest.approx(3 * one.positions, rel=1e-5)


def test_a_start_beyond_a_stop_is_refused():
    simulator = mb.Simulator(mb.load(pendulum(limit(-1, 0.4), kind="revolute")), tolerance=1e-9)
    simulator.reset({"hinge": 0.4})
    with pytest.raises(mb.UnreachableError, match="'hinge' would start at 1, beyond its stops"):
        simulator.reset({"hinge": 1.0})
    assert simulator.positions == pytest.approx([0.4])


def test_a_loop_whose_home_is_far_beyond_a_stop_is_refused():
    robot = FiveBar(stops=(0.2, 0.6)).robot
    with pytest.raises(mb.DescriptionError, match="'left' is at 0, far beyond its stops"):
        mb.Simulator(robot)


@pytest.mark.parametrize(("name", "tolerance"), [("delta", None), ("irsbot2", 1e-10)])
def test_a_symmetric_robot_falls_onto_its_stops_symmetrically(name, tolerance):
    robot = robot_named(name)
    simulator = run(mb.Simulator(robot, tolerance=tolerance), 0.4, 1e-3)
    assert simulator.energy < mb.Simulator(robot, tolerance=tolerance).energy - 1
    assert np.ptp(simulator.positions[robot.mechanism.actuated]) < 1e-5


def test_endless_chatter_raises_an_error():
    simulator = mb.Simulator(mb.load(pendulum()), tolerance=1e-9)
    with pytest.raises(mb.SingularityError, match="too short to continue"):
        simulator.step(lambda time, positions, velocities: -20 * np.sign(velocities), 0.01)
    assert simulator.time == 0
