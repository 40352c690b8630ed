import re

import numpy as np
import pytest

import mb_dynamics as mb
from support import robot_named
from support.designs import Design, X, Y, Z
from support.families import four_bar
from support.snippets import arm, pinned_arm, urdf


def with_home(text, **guess):
    lines = "".join(f'<home joint="{name}" position="{value}"/>' for name, value in guess.items())
    return re.sub("<home [^>]*>", "", text).replace("</mb_dynamics>", f"{lines}</mb_dynamics>")


@pytest.mark.parametrize(
    ("name", "mobility", "idle", "uncontrolled", "redundant"),
    [
        ("delta", 3, 0, 0, 12),
        ("irsbot2", 2, 0, 0, 8),
        ("delta_ball_joints/", 9, 6, 0, 0),
        ("irsbot2_underconstrained/", 3, 0, 1, 9),
        ("stewart/", 6, 0, 0, 0),
        ("four_bar/", 1, 0, 0, 3),
        ("triple_pendulum/", 3, 0, 3, 0),
    ],
)
def test_degrees_of_freedom_come_from_ranks(name, mobility, idle, uncontrolled, redundant):
    found = robot_named(name).freedoms
    counts = found.idle.shape[1], found.uncontrolled.shape[1], found.redundant_constraints
    assert (found.mobility, *counts) == (mobility, idle, uncontrolled, redundant)


def test_a_rough_guess_is_enough():
    guess = {f"elbow{limb}": 1.9 for limb in (1, 2, 3)}
    robot = mb.load(with_home(robot_named("delta").urdf, wrist1=-2, **guess))
    assert robot.home_configuration.loop_gap < 1e-13
    assert robot.mobility == 3
    assert robot.home_coordinates[2] < -0.4


def test_home_is_the_closed_configuration_nearest_the_guess():
    guess = {"crank_pin": 0.8, "coupler_pin": 0.1, "rocker_pin": -0.3}
    robot = mb.load(with_home(four_bar().urdf(), **guess))
    target = np.array([guess[joint] for joint in robot.joints])
    others = [
        robot.positions_at(["crank_pin"], [robot.home[0] + turn]) for turn in (-1, -1e-4, 1e-4, 1)
    ]
    assert np.linalg.norm(robot.home - target) < np.linalg.norm(others - target, axis=1).min()


def test_the_guess_selects_the_assembly_mode():
    text = four_bar().urdf()
    heights = []
    for guess in ({}, {"coupler_pin": -1.4, "rocker_pin": 2.2}):
        robot = mb.load(with_home(text, **guess), task="rocker:pitch")
        heights.append(robot.home_configuration.centers[robot.joints.index("rocker_pin"), 2])
    assert heights[0] > 0 > heights[1]


def test_axes_that_are_opposed_at_zero_are_brought_into_line():
    ends = (
        '<predecessor link="base"/><successor link="a_link"><origin rpy="0 3.141592653589793 0"/>'
    )
    robot = mb.load(urdf(arm("a"), f'<loop name="l" type="revolute">{ends}</successor></loop>'))
    assert abs(robot.home[0]) == pytest.approx(np.pi)


def test_a_loop_that_cannot_close_is_named_with_its_gap():
    with pytest.raises(mb.DescriptionError, match=r"loop 'far' cannot close.* open by 1 m"):
        mb.load(pinned_arm(3, "far"))


def test_a_singular_home_does_not_add_freedoms():
    robot = mb.load(four_bar(0.1, 0.4, 0.1, 0.4, angle=1e-9).urdf())
    assert robot.mobility == 1
    with pytest.raises(mb.SingularityError, match="give <home> positions"):
        mb.Feedforward(robot)


def test_a_triangle_is_rigid():
    design = Design()
    design.drive("revolute", "base", design.rod("left", 0 * X, Z), 0 * X, Y)
    design.join("revolute", "base", design.rod("right", X, Z), X, Y)
    design.join("revolute", "left", "right", Z, Y)
    with pytest.raises(mb.DescriptionError, match="rigid"):
        mb.Feedforward(mb.load(design.urdf()))


def test_positions_at_inverts_coordinates_at():
    robot, target = robot_named("delta"), [0.25, -0.1, -0.9]
    positions = robot.positions_at(robot.coordinates, target)
    np.testing.assert_allclose(robot.coordinates_at(positions), target, atol=1e-11)
    measured = robot.coordinates_at(positions, robot.actuators)
    np.testing.assert_allclose(robot.positions_at(robot.actuators, measured), positions, atol=1e-9)
    with pytest.raises(mb.UnreachableError, match="z=-2 is out of reach"):
        robot.positions_at(robot.coordinates, [0, 0, -2])


def test_task_angles_are_not_wrapped():
    robot = mb.load(urdf(arm("hinge")), task="hinge_link:pitch")
    assert robot.coordinates_at([8.0]) == pytest.approx([8.0])
    assert robot.positions_at(["pitch"], [-7.0]) == pytest.approx([-7.0])


def test_limits_of_another_assembly_mode_reveal_it_and_do_not_jam_this_one():
    design = four_bar()
    design.pairs[2].extras = '<limit lower="1.5" upper="3"/>'
    text = design.urdf().replace('"rocker_pin" type="continuous"', '"rocker_pin" type="revolute"')
    robot = mb.load(text)
    (other,) = robot.assembly.other_modes
    assert 1.5 < other[robot.joints.index("rocker_pin")] < 3
    with pytest.raises(mb.DescriptionError, match=r"far beyond its stops.*--trust home"):
        mb.Simulator(robot)
    for effort in (-5, 5):
        simulator = mb.Simulator(mb.load(text, trust=["home"]))
        simulator.step([effort], 0.02)
        assert simulator.velocities[0] * effort > 1


def test_both_assembly_modes_of_a_nearly_flat_loop_are_found():
    home = '<home joint="a" position="0.001"/>'
    robot = mb.load(pinned_arm(1.996, "pin", home))
    (other,) = robot.assembly.other_modes
    assert robot.home[0] == pytest.approx(np.arccos(0.998))
    assert other == pytest.approx(-robot.home)


def test_the_guess_selects_the_mode_of_each_of_many_loops():
    """Ten pinned arms have 1,024 modes, and the guess for each is near a singular pose."""
    parts, guess, random = [], {}, np.random.default_rng(1)
    for n in range(10):
        arms = pinned_arm(0.6, f"pin{n}").partition('"base"/>')[2].partition("<mb_")[0]
        parts.append(re.sub(r'"([ab])(_link)?"', rf'"\g<1>{n}\2"', arms))
        guess |= {f"a{n}": random.uniform(-3, 3), f"b{n}": random.uniform(-0.3, 0.3)}
    robot = mb.load(with_home(urdf(*parts), **guess))
    modes = np.arccos(0.3) * np.array([[1, -2], [-1, 2]])
    offsets = np.reshape(list(guess.values()), (10, 1, 2)) - modes
    least = np.linalg.norm((offsets + np.pi) % (2 * np.pi) - np.pi, axis=2).min(axis=1)
    assert np.linalg.norm(robot.home - list(guess.values())) == pytest.approx(np.linalg.norm(least))


def test_a_four_bar_that_only_just_reaches_is_rigid():
    design = Design()
    links = ["base", *(design.rod(f"link{n}", n * X, (n + 1) * X) for n in range(3)), "base"]
    for n in range(4):
        design.join("revolute", *links[n : n + 2], n * X, Y)
    robot = mb.load(design.urdf())
    assert robot.mobility == 0
    assert "rigid" in robot.warnings[0]
