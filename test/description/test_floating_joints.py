"""A floating joint carries a free base, a platform or a loose object."""

import pytest

import mb_dynamics as mb
from support.snippets import BOB, arm, urdf

MOTOR = '<actuator joint="hinge"/>'


def floating(link, parent="base", xyz="0 0 0"):
    return (
        f'<link name="{link}">{BOB}</link><joint name="{link}" type="floating">'
        f'<parent link="{parent}"/><child link="{link}"/><origin xyz="{xyz}"/></joint>'
    )


def weld(first, second):
    ends = f'<predecessor link="{first}"/><successor link="{second}"/>'
    return f'<loop name="weld" type="fixed">{ends}</loop>'


def test_a_free_base_is_held_only_when_asked():
    text = urdf(floating("trunk"), arm("hinge", "trunk"), settings=MOTOR)
    with pytest.raises(mb.DescriptionError, match=r"'trunk' floats freely.*--trust base"):
        mb.Feedforward(mb.load(text))
    robot = mb.load(text, trust=["base"])
    assert (robot.joints, robot.warnings) == (["hinge"], [])


def test_a_platform_gets_six_joints():
    robot = mb.load(
        urdf(arm("hinge"), floating("deck"), weld("hinge_link", "deck"), settings=MOTOR)
    )
    assert robot.joints[1:] == [f"deck_{name}" for name in ("x", "y", "z", "yaw", "pitch", "roll")]
    assert (robot.mobility, robot.warnings) == (1, [])


def test_of_two_free_bodies_the_one_with_joints_is_the_base():
    parts = floating("deck"), floating("trunk"), arm("hinge", "trunk"), weld("hinge_link", "deck")
    robot = mb.load(urdf(*parts, settings=MOTOR))
    assert len(robot.joints) == 7
    assert "'trunk' floats freely" in robot.warnings[0]


def test_a_loose_object_is_no_obstacle():
    robot = mb.load(urdf(arm("hinge"), floating("cube"), settings=MOTOR))
    robot.refuse_likely_mistakes()
    assert robot.joints == ["hinge"]
    assert "'cube' is a loose object" in robot.warnings[0]


def test_a_body_cannot_float_on_a_moving_link():
    with pytest.raises(mb.DescriptionError, match=r"'cube' floats freely on a moving link"):
        mb.load(urdf(arm("hinge"), floating("cube", "hinge_link"), settings=MOTOR))
