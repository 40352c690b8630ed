"""The efforts, against references and against what can be worked out by hand."""

from itertools import pairwise

import numpy as np
import pytest

import mb_dynamics as mb
from support import DATA, assert_same_efforts, columns, robot_named, sway, table
from support.designs import Design, X, Y, Z
from support.families import delta, four_bar
from support.oracle import Oracle
from support.snippets import BOB_INERTIA, BOB_WEIGHT, arm, pendulum, two_link_arm, urdf

STILL = np.zeros(3)


@pytest.mark.parametrize(
    ("case", "share"),
    [(case, 1e-10) for case in ("delta", "irsbot2", "five_bar", "four_bar", "stewart")]
    + [("delta_ball_joints", 1e-7)],
)
def test_the_reference_efforts(case, share):
    robot = robot_named(f"{case}/")
    motion, expected = table(DATA / case / "motion.csv"), table(DATA / case / "efforts.csv")
    x, v, a = (columns(motion, robot.coordinates, rate) for rate in ("", "_vel", "_acc"))
    found = mb.Feedforward(robot).actuators_along(x, v, a)
    assert_same_efforts(found.efforts, columns(expected, robot.actuators, "_effort"), share)
    np.testing.assert_allclose(found.positions, columns(expected, robot.actuators), atol=1e-10)


@pytest.mark.parametrize("name", ["delta", "irsbot2", "delta4", "delta_ball_joints/"])
def test_the_efforts_drive_the_simulator_along_the_motion(name):
    robot, step = robot_named(name), 1e-4
    motion = sway(robot.home_coordinates, 0.1, np.arange(1001) * step)
    planned = mb.Feedforward(robot).actuators_along(*motion, payload=0.5)
    simulator = mb.Simulator(robot)
    simulator.payload = 0.5
    for first, last in zip(planned.efforts, planned.efforts[1:], strict=False):
        simulator.step(first, step, final_effort=last)
    reached = simulator.positions[robot.mechanism.actuated]
    np.testing.assert_allclose(reached, planned.positions[-1], rtol=0, atol=1e-7)


@pytest.mark.parametrize(
    ("velocity", "friction_velocity", "sliding"),
    [(2.0, 0, 1.0), (-1e-20, 0, -1.0), (0.0, 0, 0.0), (0.05, 0.1, np.tanh(0.5))],
)
def test_rotor_damping_and_friction(velocity, friction_velocity, sliding):
    settings = '<actuator joint="hinge" gear_ratio="30" rotor_inertia="1e-4"/>'
    robot = mb.load(pendulum('<dynamics damping="0.4" friction="1.5"/>', settings))
    found = mb.Feedforward(robot, friction_velocity=friction_velocity)([0.0], [velocity], [3.0])
    expected = BOB_WEIGHT + 3 * (BOB_INERTIA + 0.09) + 0.4 * velocity + 1.5 * sliding
    assert found == pytest.approx([expected], abs=1e-13)


def test_a_joint_that_stands_still_in_a_moving_mechanism_has_no_friction():
    bare = robot_named("delta")
    axis = '<axis xyz="0 0 1"/><limit'
    assert axis in bare.urdf
    rubbing = mb.load(bare.urdf.replace(axis, '<dynamics friction="5"/>' + axis))
    straight_down = [0, 0, -0.8], [0, 0, -1.0], STILL
    assert_same_efforts(
        mb.Feedforward(rubbing)(*straight_down), mb.Feedforward(bare)(*straight_down)
    )


def test_a_mimic_joint_is_a_gear():
    follower = arm("follower", extras='<mimic joint="hinge" multiplier="-2.5" offset="0.2"/>')
    robot = mb.load(urdf(arm("hinge"), follower, settings='<actuator joint="hinge"/>'))
    weights = BOB_WEIGHT * (np.cos(0.7) - 2.5 * np.cos(0.2 - 2.5 * 0.7))
    expected = weights + 3 * BOB_INERTIA * (1 + 2.5**2)
    assert mb.Feedforward(robot)([0.7], [1.0], [3.0]) == pytest.approx([expected], abs=1e-12)


def test_a_payload_weighs_as_a_force_does_and_only_in_its_own_call():
    feedforward, x = mb.Feedforward(robot_named("delta")), np.array([0.1, 0.2, -0.8])
    bare = feedforward(x, STILL, STILL)
    pulled = feedforward(x, STILL, STILL, wrench=[0, 0, -2 * 9.81, 0, 0, 0])
    assert np.abs(pulled).sum() > np.abs(bare).sum() + 1
    for payload in (2, 2.0, np.float32(2), mb.Payload(2.0)):
        assert_same_efforts(feedforward(x, STILL, STILL, payload=payload), pulled)
    assert_same_efforts(feedforward(x, STILL, STILL), bare)


def test_task_coordinates_joints_and_a_mix_agree():
    robot = robot_named("delta")
    x, v, a = sway(robot.home_coordinates, 0.2, np.linspace(0, 0.5, 20))
    *joints, expected = mb.Feedforward(robot).actuators_along(x, v, a)
    assert_same_efforts(mb.Feedforward(robot, coordinates=robot.actuators).along(*joints), expected)
    mixed = [np.c_[own[:, 0], task[:, 1:]] for own, task in zip(joints, (x, v, a), strict=True)]
    found = mb.Feedforward(robot, coordinates=["motor1", "y", "z"]).along(*mixed)
    assert_same_efforts(found, expected)


def test_redundant_actuators_share_the_load_with_least_norm():
    design = delta(arms=(0.35, 0.33, 0.37, 0.35))
    robot, oracle = mb.load(design.urdf(cuts=1)), Oracle(design)
    motion = sway(robot.home_coordinates, 0.1, np.linspace(0, 0.3, 10))
    *joints, efforts = mb.Feedforward(robot).actuators_along(*motion)
    expected = [oracle.efforts(x[:3], v[:3], a[:3]) for x, v, a in zip(*joints, strict=True)]
    assert_same_efforts(efforts, expected)
    assert_same_efforts(mb.Feedforward(robot, coordinates=robot.actuators).along(*joints), expected)


def test_surplus_coordinates_pass_the_singularities_of_each_and_must_agree():
    design = four_bar()
    design.actuators["rocker_pin"] = ""
    robot = mb.load(design.urdf())
    turns = np.linspace(0, 14, 200)[:, None]
    crank = mb.Feedforward(robot, coordinates=["crank_pin"])
    *joints, expected = crank.actuators_along(turns, np.full_like(turns, 5), np.ones_like(turns))
    both = mb.Feedforward(robot)
    assert_same_efforts(both.along(*joints), expected)
    for wrong in np.eye(3):
        with pytest.raises(mb.UnreachableError, match="contradict"):
            both(*(rows[-1] + [0, 0.05 * share] for rows, share in zip(joints, wrong, strict=True)))


def test_spinning_rods_load_the_motors_as_rods_without_axial_inertia_do():
    robot = mb.load(delta(ball_joints=True).urdf(cuts=2, frames=2))
    assert robot.warnings == []
    design = delta(ball_joints=True)
    for name, body in design.bodies.items():
        if name.startswith("rod"):
            moments, axes = np.linalg.eigh(body.inertia)
            body.inertia = body.inertia - moments[0] * np.outer(axes[:, 0], axes[:, 0])
    motion = sway(robot.home_coordinates, 0.2, np.linspace(0, 0.4, 20))
    *joints, efforts = mb.Feedforward(robot).actuators_along(*motion)
    oracle = Oracle(design)
    assert_same_efforts(efforts, [oracle.efforts(*row) for row in zip(*joints, strict=True)])


def test_the_fourth_axis_turns_as_the_tool_does_and_feels_an_off_centre_payload():
    feedforward, still = mb.Feedforward(robot_named("delta4")), np.zeros(4)
    x, a = [0.2, -0.1, -0.8, 2.5 * np.pi], [10, 0, 0, 0]
    bare = feedforward(x, still, a)
    assert feedforward.positions[3] == pytest.approx(2.5 * np.pi, abs=1e-12)
    # At this yaw the payload lies along y, and the acceleration along x.
    loaded = feedforward(x, still, a, payload=mb.Payload(0.5, (0.04, 0, -0.05)))
    assert loaded[3] - bare[3] == pytest.approx(-0.04 * 0.5 * 10, abs=1e-12)


def test_far_set_points_keep_the_assembly_mode():
    feedforward, random = mb.Feedforward(mb.load(two_link_arm())), np.random.default_rng(0)
    for radius, angle in random.uniform((0.01, -np.pi), (1.9999, np.pi), (300, 2)):
        feedforward([radius * np.cos(angle), radius * np.sin(angle)], [0, 0], [0, 0])
        assert feedforward.positions[1] == pytest.approx(2 * np.arccos(radius / 2), abs=1e-8)


def test_a_motion_that_turns_back_at_full_reach_keeps_the_assembly_mode():
    radii = 2 - 1e-7 - np.abs(np.linspace(-0.01, 0.01, 201)) ** 2
    x = np.c_[radii, 0 * radii]
    found = mb.Feedforward(mb.load(two_link_arm())).actuators_along(x, 0 * x, 0 * x)
    np.testing.assert_allclose(found.positions[:, 1], 2 * np.arccos(radii / 2), atol=1e-9)


def test_a_parallelogram_passes_its_change_points():
    feedforward = mb.Feedforward(mb.load(four_bar(0.1, 0.4, 0.1, 0.4).urdf()))
    angles = np.linspace(0, 2 * np.pi, 9)[:, None]
    found = feedforward.along(angles - 1.0, 0 * angles, 0 * angles)
    np.testing.assert_allclose(found, 0.3 * 9.81 * (0.05 + 0.1 + 0.05) * np.cos(angles), atol=1e-12)


def test_a_crank_is_exact_after_many_turns():
    feedforward = mb.Feedforward(mb.load(four_bar().urdf()))
    expected = feedforward([0.5], [10.0], [1.0])
    for turns in range(1000, 30_001, 1000):
        found = feedforward([0.5 + 2 * np.pi * turns], [10.0], [1.0])
    assert_same_efforts(found, expected)


def test_a_motion_into_a_fold_is_refused_where_another_mode_would_go_on():
    """This arm is cuspidal: from home, its other solutions are reached with no singularity."""
    design = Design(task=("third", np.array([4.5, 1.0, 0.0]), "x y z"))
    joints = [("base", 0 * X, Z), ("first", X, Y), ("second", np.array([3.0, 1.0, 0.0]), Z)]
    for name, (parent, point, axis) in zip(("first", "second", "third"), joints, strict=True):
        design.drive("revolute", parent, design.rod(name, point, point + X), point, axis)
    home = (
        '<home joint="motor1" position="-0.7"/><home joint="motor2" position="2.2"/></mb_dynamics>'
    )
    robot, refused = mb.load(design.urdf().replace("</mb_dynamics>", home)), 0
    for corners in np.random.default_rng(0).uniform((0.5, 0, -2), (4, 0, 2), (40, 3, 3)):
        ends = [robot.home_coordinates, *corners]
        x = np.vstack([np.linspace(*leg, 2000) for leg in pairwise(ends)])
        try:
            positions = mb.Feedforward(robot).actuators_along(x, 0 * x, 0 * x).positions
        except mb.MechanismError as error:
            refused, x = refused + 1, x[: error.row]
            positions = mb.Feedforward(robot).actuators_along(x, 0 * x, 0 * x).positions
        assert np.abs(np.diff(positions, axis=0)).max() < 0.3
    assert 0 < refused < 40


def test_a_jump_across_a_hole_in_the_workspace_goes_round_by_home():
    robot = mb.load(
        two_link_arm().replace(
            '<child link="tool"/><origin xyz="1', '<child link="tool"/><origin xyz="0.6'
        )
    )
    feedforward, fresh, still = mb.Feedforward(robot), mb.Feedforward(robot), [0, 0]
    feedforward([0.5, 0.9], still, still)
    assert_same_efforts(feedforward([-0.5, -0.9], still, still), fresh([-0.5, -0.9], still, still))
