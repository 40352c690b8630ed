"""The generated steps take real robots' steps themselves, and agree with the general solver."""

import numpy as np
import pytest

import mb_dynamics as mb
from mb_dynamics.simulation import methods
from support import robot_named, rods
from support.families import FAMILIES, par4, random_design
from support.simulating import run, swaying_efforts, with_dynamics
from support.snippets import arm, urdf
from support.sweeps import combinations, sampled, seeds

BALLS = r"rod.*_(bend|sway|spin)"
ROBOTS = {
    "friction in the motors": lambda: with_dynamics("delta", "motor.", friction=1.0),
    "friction in all joints": lambda: with_dynamics("delta", ".*", friction=0.3),
    "spins": lambda: robot_named("delta4"),
    "stiff damping": lambda: with_dynamics("delta4", BALLS, damping=0.1),
    "friction and damping in balls": lambda: with_dynamics(
        "delta4", ".*", friction=0.01, damping=0.01
    ),
    "no task link": lambda: robot_named("stewart/"),
    "spins about no hinge": lambda: mb.load(rods.bent(rods.stewart(), 2e-5).urdf(cuts=1, frames=2)),
    "an articulated platform": lambda: mb.load(par4(ball_joints=True).urdf()),
}


def pair_of(robot):
    return mb.Simulator(robot), mb.Simulator(robot, tolerance=1e-11)


def assert_agree(simulators, efforts, tolerance=1e-8):
    generated, general = simulators
    for effort in efforts:
        for simulator in simulators:
            simulator.step(effort, 1e-3)
        assert generated._running
    np.testing.assert_allclose(generated.positions, general.positions, atol=tolerance)
    np.testing.assert_allclose(generated.velocities, general.velocities, atol=100 * tolerance)
    system = generated.robot.system
    closure = system.at(generated.positions).jacobian @ (generated.velocities / system.joint_scale)
    assert max(generated.loop_gap, system.size * np.abs(closure).max(initial=0)) < 1e-10


@pytest.mark.parametrize("name", sampled(ROBOTS, 4))
def test_they_agree_along_a_swaying_motion(name):
    robot = ROBOTS[name]()
    assert_agree(pair_of(robot), swaying_efforts(robot, 250, 0.4))


@pytest.mark.parametrize(("family", "seed"), sampled(combinations(list(FAMILIES), seeds(1))))
def test_they_agree_on_random_mechanisms(family, seed):
    robot = mb.load(random_design(family, seed).urdf(cuts=[seed, 0], frames=[seed, 0]))
    assert_agree(pair_of(robot), swaying_efforts(robot, 150, 0.2))


def test_a_stuck_motor_stays_exactly_where_it_is_while_the_others_move():
    robot = ROBOTS["friction in the motors"]()
    simulators, motor = pair_of(robot), robot.mechanism.actuated[0]
    efforts = swaying_efforts(robot, 200, np.array([0.0, 0.3, 0.3]))
    assert_agree(simulators, efforts)
    assert (simulators[0].positions[motor], simulators[0].velocities[motor]) == (
        robot.home[motor],
        0,
    )
    assert np.abs(simulators[0].positions - robot.home).max() > 1e-4


def test_they_agree_through_impacts_at_rest_on_stops_and_on_leaving_them():
    robot = robot_named("delta4")
    simulators, holding = pair_of(robot), swaying_efforts(robot, 1, 0.0)[0]
    assert_agree(simulators, [holding - [25, 25, 25, 0]] * 400, 1e-7)

    def stopped():
        ranges = [(robot.limits[joint].lower, robot.limits[joint].upper) for joint in robot.joints]
        return np.isclose(simulators[0].positions, np.transpose(ranges), rtol=0, atol=1e-9)

    resting = stopped()
    assert resting.any()
    assert np.abs(simulators[0].v[:3]).max() < 1e-9
    assert_agree(simulators, [np.add(holding, [25, 25, 15, 0])] * 100, 1e-7)
    assert (resting & ~stopped()).any()


def test_they_agree_under_wrenches_a_payload_and_brakes():
    robot = robot_named("delta4")
    simulators, efforts = pair_of(robot), swaying_efforts(robot, 50)
    for simulator in simulators:
        simulator.payload = mb.Payload(0.5, (0.05, 0, 0), [1e-3] * 3)
        simulator.set_wrench("tool", [3, -2, 1, 0.01, 0.02, 0.03])
        simulator.set_wrench(
            "rod1a", [0, 1, 1, 1e-4, 0, 0], point=(0.3, 0, 0), turns_with_link=True
        )
    assert_agree(simulators, efforts)
    for simulator in simulators:
        simulator.braked = True
        simulator.set_wrench("tool", None)
    assert_agree(simulators, efforts)
    spin = simulators[0].velocities[robot.joints.index("rod1a_spin")]
    assert abs(spin) > 1
    assert not simulators[0].velocities[robot.mechanism.actuated].any()


def test_the_implicit_method_is_of_fourth_order_and_forgets_stiff_motions():
    method = methods.implicit_damping()
    weights, nodes = method.weights[-1], method.nodes
    for first in (method.weights[:-1], method.damping_weights[:-1]):
        np.testing.assert_allclose(first.sum(axis=1), nodes, atol=1e-14)
        for second in (method.weights[:-1], method.damping_weights[:-1]):
            trees = [nodes**0, nodes, nodes**2, first @ nodes, nodes**3, nodes * (first @ nodes)]
            trees += [first @ nodes**2, first @ second @ nodes]
            np.testing.assert_allclose(
                1 / (trees @ weights), [1, 2, 3, 6, 4, 8, 12, 24], rtol=1e-12
            )
    stages = np.linalg.solve(np.eye(6) + 1e8 * method.damping_weights[:-1], np.ones(6))
    assert abs(1 - 1e8 * weights @ stages) < 1e-6


@pytest.mark.parametrize("tiny", [1e-8, 1e-14])
def test_a_tiny_free_wheel_keeps_its_heading(tiny):
    moments = f'ixx="{tiny}" iyy="{tiny}" izz="{tiny}" ixy="0" ixz="0" iyz="0"'
    inertial = f'<inertial><mass value="{tiny}"/><inertia {moments}/></inertial>'
    robot = mb.load(urdf(arm("heavy"), arm("wheel", "heavy_link", xyz="1 0 0", inertial=inertial)))
    simulator = run(mb.Simulator(robot), 0.2, 1e-3)
    assert abs(simulator.positions[0]) > 0.1
    assert simulator.positions.sum() == pytest.approx(0, abs=1e-10)


@pytest.mark.parametrize("names", ["coordinates", "actuators", "joints"])
def test_a_reset_is_the_general_solvers(names):
    robot = robot_named("delta4")
    simulators = pair_of(robot)
    state = mb.Kinematics(robot).inverse([0.2, -0.1, -0.9, 4.0], [1.0, 2.0, -1.0, 3.0])
    values = {"coordinates": state[3:5], "joints": state[:2]}
    values["actuators"] = [part[robot.mechanism.actuated] for part in state[:2]]
    given = [dict(zip(getattr(robot, names), part, strict=True)) for part in values[names]]
    driven = [not joint.endswith("spin") for joint in robot.joints]
    assert run(simulators[0], 0.01, 1e-3)._generated.start_at(*given)
    for simulator in simulators:
        simulator.reset(*given)
        assert simulator.time == 0
        found = np.array([simulator.positions, simulator.velocities])
        np.testing.assert_allclose(found[:, driven], np.array(state[:2])[:, driven], atol=1e-9)
        np.testing.assert_allclose([simulator.x, simulator.v], state[3:5], atol=1e-9)


def test_a_refused_reset_changes_nothing():
    simulator, untouched = (run(mb.Simulator(robot_named("delta")), 0.01, 1e-3) for _ in range(2))
    for positions, message in (
        ({"x": 0, "y": 0, "z": -2}, "out of reach"),
        (dict.fromkeys(simulator.robot.actuators, -1.2), "beyond its stops"),
    ):
        with pytest.raises(mb.UnreachableError, match=message):
            simulator.reset(positions)
    with pytest.raises(ValueError, match="not finite"):
        simulator.reset({"x": np.nan, "y": 0, "z": -0.8})
    ends = [run(each, 0.01, 1e-3).positions for each in (simulator, untouched)]
    np.testing.assert_array_equal(*ends)
