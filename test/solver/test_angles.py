"""The task link's angles where home is at or beyond a pitch of ±π/2."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import mb_dynamics as mb
from support.snippets import BOB_INERTIA, BOB_WEIGHT, arm, urdf


def with_tool(parts, last, rpy, coordinates, **homes):
    tool = f'<link name="tool"/><joint name="mount" type="fixed"><parent link="{last}_link"/>'
    tool += f'<child link="tool"/><origin xyz="1 0 0" rpy="{rpy}"/></joint>'
    settings = "".join(f'<home joint="{j}" position="{home}"/>' for j, home in homes.items())
    text = urdf(parts, tool, settings=settings)
    return mb.load(text, actuators=list(homes), task=f"tool:{coordinates}")


def about_z(name, **options):
    return arm(name, **options).replace('"0 1 0"', '"0 0 1"')


@pytest.mark.parametrize("home", [2.0, -2.5, np.pi, np.pi / 2, 1.5708, 1.0])
@pytest.mark.parametrize("roll", [0, 0.4, 1.5708, np.pi])
def test_a_pitch_follows_its_hinge(home, roll):
    robot = with_tool(arm("a"), "a", f"{roll} 0 0", "pitch", a=home)
    assert robot.home_coordinates == pytest.approx([home])
    assert robot.positions_at(["pitch"], [home + 0.3]) == pytest.approx([home + 0.3])


def test_a_pitch_beyond_a_right_angle_gives_the_hinges_effort():
    robot = with_tool(arm("a"), "a", "0 1.5 0", "pitch", a=0.5)
    expected = BOB_WEIGHT * np.cos(0.7) + 3 * BOB_INERTIA
    assert mb.Feedforward(robot)([2.2], [1.0], [3.0]) == pytest.approx([expected])
    assert_allclose(mb.Kinematics(robot).forward([0.7], [1.0], [3.0])[3:6], [[2.2], [1], [3]])
    assert with_tool(arm("a"), "a", "0 2 0", "pitch", a=0).home_coordinates == pytest.approx([2])


@pytest.mark.parametrize("pan", [0.3, 2.0])
def test_a_tilt_may_be_beyond_a_right_angle_but_a_tool_that_points_down_is_not_tilted(pan):
    head = about_z("pan") + arm("tilt", "pan_link")
    tilted = with_tool(head, "tilt", "0 0 0", "pitch,yaw", pan=pan, tilt=2.0)
    down = with_tool(head, "tilt", f"{np.pi} 0 0", "pitch,yaw", pan=pan, tilt=0.2)
    assert_allclose([tilted.home_coordinates, down.home_coordinates], [[2, pan], [0.2, pan]])


SCARA = about_z("a") + about_z("b", parent="a_link", xyz="1 0 0")
SCARA += about_z("c", parent="b_link", xyz="1 0 0")


@pytest.mark.parametrize("pitch", [np.pi / 2, -np.pi / 2, 1.5708, 1.570796, 1.57, 1.571])
def test_a_tool_that_is_pitched_by_a_right_angle_has_the_yaw_of_a_level_one(pitch):
    level, pitched = (
        with_tool(SCARA, "c", f"0 {each} 0", "x,y,yaw", a=0.2, b=1, c=-0.5) for each in (0, pitch)
    )
    for positions in (level.home, [0.5, 1.5, 4.0]):
        assert_allclose(pitched.coordinates_at(positions), level.coordinates_at(positions))
    at_most_upright = np.arcsin(np.sin(pitch))
    assert_allclose(pitched.coordinates_at(level.home, ["pitch"]), at_most_upright, atol=1e-5)


@pytest.mark.parametrize(("pi", "half"), [(np.pi, np.pi / 2), (3.14, 1.57), (3.142, 1.571)])
def test_rounding_does_not_choose_the_yaw_of_such_a_tool(pi, half):
    parts = SCARA.replace('<origin xyz="1 0 0"/>', f'<origin xyz="1 0 0" rpy="{pi} 0 0"/>', 1)
    robot = with_tool(parts, "c", f"0 {half} 0", "x,y,yaw", a=0.2, b=1, c=-0.5)
    assert robot.home_coordinates[2] == pytest.approx(0.2 - 1 + 0.5 + np.pi, abs=1e-4)


@pytest.mark.parametrize("flip", ["0 0 0", "3.1416 0 0"])
def test_such_a_tool_has_efforts_and_kinematics_even_on_rounded_axes(flip):
    parts = SCARA.replace('<origin xyz="1 0 0"/>', f'<origin xyz="1 0 0" rpy="{flip}"/>', 1)
    robot = with_tool(parts, "c", f"0 {np.pi / 2} 0", "x,y,yaw", a=0.2, b=1, c=-0.5)
    kinematics, motion = mb.Kinematics(robot), ([0.4, 1.2, 0.3], [1.0, -2.0, 3.0], [4.0, 5.0, -6.0])
    x, v, a = kinematics.forward(*motion)[3:6]
    assert_allclose([v[2], a[2]], [2, 3] if flip == "0 0 0" else [0, 5], atol=1e-3)
    expected = mb.Feedforward(robot, coordinates=robot.actuators)(*motion)
    assert_allclose(mb.Feedforward(robot)(x, v, a), expected, atol=1e-8)
    assert_allclose(kinematics.inverse(x, scheme="nested").positions, motion[0], atol=1e-8)
    assert_allclose(kinematics.jacobians(motion[0]).J_IK @ v, motion[1], atol=1e-8)
