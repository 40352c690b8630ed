import numpy as np
import pytest

import mb_dynamics as mb
from support import DATA, columns, robot_named, table
from support.families import four_bar
from support.simulating import run
from support.snippets import BOB_INERTIA, BOB_WEIGHT, arm, pendulum, urdf

WEIGHTLESS = '<actuator joint="hinge"/><gravity xyz="0 0 0"/>'


@pytest.mark.parametrize("case", ["four_bar", "triple_pendulum"])
def test_a_free_fall_matches_the_reference(case):
    robot, expected = robot_named(f"{case}/"), table(DATA / case / "fall.csv")
    simulator = mb.Simulator(robot, tolerance=1e-12)
    found = [run(simulator, 0.01, 0.01).positions for _ in expected[1:]]
    np.testing.assert_allclose(found, columns(expected, robot.joints)[1:], rtol=0, atol=1e-9)


@pytest.mark.parametrize("name", ["delta", "irsbot2", "stewart/", "delta_ball_joints/"])
def test_fixed_steps_are_of_fourth_order_and_keep_the_loops_closed(name):
    robot = robot_named(name)
    exact = run(mb.Simulator(robot, tolerance=1e-13), 0.16, 0.16)
    coarse, fine = (run(mb.Simulator(robot), 0.16, step) for step in (8e-3, 4e-3))
    errors = [np.abs(each.positions - exact.positions).max() for each in (coarse, fine)]
    assert 12 < errors[0] / errors[1] < 20
    assert max(coarse.loop_gap, fine.loop_gap, exact.loop_gap) < 1e-12
    assert exact.energy == pytest.approx(mb.Simulator(robot).energy, abs=1e-10)


def test_it_starts_at_rest_at_home_and_keeps_exact_time():
    simulator = mb.Simulator(robot_named("four_bar/"))
    np.testing.assert_array_equal(simulator.positions, simulator.robot.home)
    assert (simulator.time, simulator.velocities.any()) == (0, False)
    assert run(simulator, 1.0, 1e-3).time == 1.0
    simulator.reset()
    assert (simulator.time, simulator.velocities.any()) == (0, False)


def test_a_step_that_is_far_too_long_is_split():
    robot = robot_named("four_bar/")
    exact = run(mb.Simulator(robot, tolerance=1e-12), 1.0, 1.0)
    np.testing.assert_allclose(
        run(mb.Simulator(robot), 1.0, 1.0).positions, exact.positions, atol=1e-4
    )


def test_stiff_damping_does_not_blow_up():
    simulator = mb.Simulator(mb.load(pendulum('<dynamics damping="6000"/>', WEIGHTLESS)))
    assert run(simulator, 0.05, 1e-3, [6000.0]).velocities == pytest.approx([1.0], abs=1e-3)


def test_friction_stops_a_joint_where_it_should_and_holds_it():
    simulator = mb.Simulator(mb.load(pendulum('<dynamics friction="1.7"/>', WEIGHTLESS)))
    simulator.reset(velocities={"hinge": 2.0})
    distance = BOB_INERTIA * 2.0**2 / (2 * 1.7)
    assert run(simulator, 1.0, 1e-2).positions == pytest.approx([distance], abs=1e-12)
    assert run(simulator, 1.0, 1e-2, [-1.69]).positions == pytest.approx([distance], abs=1e-12)
    assert run(simulator, 1.0, 1e-2, [-2.0]).velocities == pytest.approx([-0.3 / BOB_INERTIA])


def test_the_joints_of_a_loop_stick_together():
    design = four_bar()
    for pair in design.pairs[:3]:
        pair.extras = '<dynamics friction="0.1"/>'
    robot = mb.load(design.urdf())
    just_moving = mb.Feedforward(robot)([0.0], [1e-12], [0.0])
    assert not run(mb.Simulator(robot), 0.1, 1e-3, just_moving - 1e-4).velocities.any()
    assert run(mb.Simulator(robot), 0.1, 1e-3, just_moving + 1e-4).velocities[0] > 0


def test_a_joint_rests_on_its_stop_and_can_leave_it():
    limit = '<limit lower="-1" upper="0.4" effort="99" velocity="99"/>'
    simulator = run(mb.Simulator(mb.load(pendulum(limit, kind="revolute"))), 1.0, 1e-2)
    assert (*simulator.positions, *simulator.velocities) == pytest.approx((0.4, 0), abs=1e-10)
    assert run(simulator, 0.1, 1e-2, [1.1 * BOB_WEIGHT]).positions[0] < 0.39


def test_brakes_stop_and_hold_the_robot():
    simulator = run(mb.Simulator(robot_named("delta")), 0.05, 1e-3)
    simulator.braked, stopped_at = True, simulator.positions
    np.testing.assert_allclose(
        run(simulator, 0.5, 1e-3, [50, 0, 0]).positions, stopped_at, atol=1e-11
    )
    simulator.braked = False
    assert np.abs(run(simulator, 0.01, 1e-3).velocities).max() > 0.01


def test_given_values_are_made_consistent():
    robot = robot_named("delta")
    simulator, feedforward = mb.Simulator(robot), mb.Feedforward(robot)
    simulator.reset({"x": 0.2, "y": 0, "z": -0.8}, {"x": 1, "y": 0, "z": 2})
    feedforward([0.2, 0, -0.8], [1, 0, 2], [0, 0, 0])
    actuated = robot.mechanism.actuated
    np.testing.assert_allclose(simulator.positions[actuated], feedforward.positions, atol=1e-10)
    np.testing.assert_allclose(simulator.velocities[actuated], feedforward.velocities, atol=1e-9)
    with pytest.raises(mb.UnreachableError, match="do not allow the velocities"):
        simulator.reset(velocities={"yaw": 1.0})


@pytest.mark.parametrize(
    ("effort", "step", "error", "message"),
    [
        ([0, 0], 1e-3, ValueError, "effort must have shape"),
        (np.zeros(4), 1e-3, ValueError, "effort must have shape"),
        (np.array([0, np.nan, 0]), 1e-3, ValueError, r"effort\[1\] is nan"),
        (np.zeros(3), 0.0, ValueError, "dt is 0"),
        (np.zeros(3), np.nan, ValueError, "dt is nan"),
        (np.array([1e200, 0, 0]), 1e-3, mb.SingularityError, "diverges"),
    ],
)
def test_a_bad_step_is_refused_and_changes_nothing(effort, step, error, message):
    simulator, untouched = (run(mb.Simulator(robot_named("delta")), 0.01, 1e-3) for _ in range(2))
    with pytest.raises(error, match=message):
        simulator.step(effort, step)
    assert run(simulator, 0.01, 1e-3).time == run(untouched, 0.01, 1e-3).time
    np.testing.assert_array_equal(simulator.positions, untouched.positions)


def test_an_effort_on_a_massless_joint_is_refused():
    robot = mb.load(
        urdf(arm("heavy"), arm("empty", inertial=""), settings='<actuator joint="empty"/>')
    )
    simulator = run(mb.Simulator(robot), 0.01, 1e-3)
    with pytest.raises(mb.DescriptionError, match="moves no mass, at empty"):
        simulator.step([1.0], 1e-3)


def test_generated_steps_hand_over_at_a_change_point_and_take_over_again():
    robot = robot_named("irsbot2")
    generated, general = mb.Simulator(robot), mb.Simulator(robot, tolerance=1e-12)
    used = []
    for effort, duration in (([0, 0], 0.1), ([0, 0], 0.11), ([-60, -60], 0.3)):
        for simulator in (generated, general):
            run(simulator, duration, 1e-3, effort)
        used.append(generated._running is not None)
        np.testing.assert_allclose(generated.positions, general.positions, atol=1e-6)
    assert used == [True, False, True]


def test_generated_steps_stay_exact_where_the_crank_turns_back():
    robot = mb.load("four_bar", arguments={"crank": 0.8, "coupler": 0.5, "rocker": 0.6})
    simulator = mb.Simulator(robot)
    start = simulator.energy
    assert run(simulator, 1.0, 1e-3).energy == pytest.approx(start, abs=2e-5)


@pytest.mark.parametrize("tiny", [1e-8, 1e-14])
def test_a_tiny_wheel_on_a_heavy_arm_keeps_its_inertia(tiny):
    moments = f'ixx="{tiny}" iyy="{tiny}" izz="{tiny}" ixy="0" ixz="0" iyz="0"'
    inertial = f'<inertial><mass value="{tiny}"/><inertia {moments}/></inertial>'
    wheel = arm("wheel", "heavy_link", xyz="1 0 0", inertial=inertial)
    robot = mb.load(urdf(arm("heavy"), wheel, settings='<actuator joint="wheel"/>'))
    simulator = run(mb.Simulator(robot, tolerance=1e-12), 1.0, effort=[tiny])
    assert simulator.positions.sum() == pytest.approx(0.5, abs=1e-11)


def test_a_start_is_given_by_name():
    simulator = mb.Simulator(robot_named("four_bar/"))
    with pytest.raises(TypeError, match="takes values by name"):
        simulator.reset(simulator.positions)
