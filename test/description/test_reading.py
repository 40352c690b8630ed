import shutil

import numpy as np
import pytest

import mb_dynamics as mb
from mb_dynamics.description.source import bundled_robots
from support import robot_named
from support.families import four_bar
from support.snippets import BOB, arm, pendulum, urdf

THREE_ARMS = arm("a") + arm("b") + arm("c")


def test_a_name_a_path_and_text_give_the_same_robot(tmp_path):
    robot = robot_named("delta")
    path = tmp_path / "plain.urdf"
    path.write_text(robot.urdf)
    for source in (path, str(path), robot.urdf, bundled_robots()["delta"]):
        again = mb.load(source)
        assert (again.joints, again.actuators) == (robot.joints, robot.actuators)
        np.testing.assert_array_equal(again.home, robot.home)


@pytest.mark.parametrize(
    ("name", "home"),
    [("delta", [0, 0, -0.75]), ("irsbot2", [0, -0.55]), ("delta4", [0, 0, -0.75, 0])],
)
def test_the_bundled_robots_are_whole(name, home):
    robot = robot_named(name)
    assert robot.warnings == []
    np.testing.assert_allclose(robot.home_coordinates, home, atol=1e-14)
    assert all(np.isfinite(robot.limits[motor].effort) for motor in robot.actuators)
    assert robot.urdf.count("<visual>") >= robot.urdf.count("<inertial>")


@pytest.mark.parametrize("name", ["delta", "irsbot2"])
def test_the_bundled_robots_close_with_other_dimensions(name):
    robot = mb.load(name, arguments={"arm_length": 0.3, "rod_length": 0.6, "home_depth": 0.65})
    assert robot.home_coordinates[-1] == pytest.approx(-0.65, abs=1e-13)
    assert robot.mobility == len(robot.actuators)


def test_actuators_come_in_file_order_and_count_once():
    control = (
        '<ros2_control name="r" type="system"><joint name="b"><command_interface name="effort"/>'
        '</joint><joint name="a"><state_interface name="position"/></joint></ros2_control>'
    )
    transmission = (
        '<transmission name="t"><joint name="c"/>'
        '<actuator name="m"><mechanicalReduction>50</mechanicalReduction></actuator></transmission>'
    )
    settings = '<actuator joint="c" rotor_inertia="1e-4"/><actuator joint="b" gear_ratio="3"/>'
    robot = mb.load(urdf(THREE_ARMS, transmission, control, settings=settings))
    assert robot.actuators == ["c", "b"]
    assert robot.mechanism.reflected_inertias == {"c": pytest.approx(0.25), "b": 0.0}


def test_named_actuators_keep_their_order_and_leave_a_gripper_at_home():
    settings = '<actuator joint="a"/><actuator joint="b"/><actuator joint="c"/>'
    settings += '<home joint="b" position="0.3"/>'
    robot = mb.load(urdf(THREE_ARMS, settings=settings), actuators=["c", "a"])
    assert (robot.actuators, robot.coordinates, robot.mobility) == (["c", "a"], ["c", "a"], 2)
    simulator = mb.Simulator(robot)
    simulator.step([0, 0], 0.1)
    assert simulator.positions[1] == pytest.approx(0.3, abs=1e-14)
    assert simulator.positions[0] > 0.01


def test_a_motor_that_is_left_out_of_a_loop_turns_freely():
    robot = mb.load(four_bar().urdf(), actuators=["rocker_pin"])
    assert (robot.mobility, robot.warnings) == (1, [])


@pytest.mark.parametrize(
    ("task", "coordinates"),
    [("arm1:x,motor2,motor3", ["x", "motor2", "motor3"]), ("arm1", ["motor1", "motor2", "motor3"])],
)
def test_the_task_can_be_overridden(task, coordinates):
    robot = mb.load("delta", task=task)
    assert (robot.mechanism.task.link, robot.coordinates) == ("arm1", coordinates)


def test_a_misspelt_part_is_not_passed_over_in_silence(capfd):
    robot = mb.load(
        pendulum('<dynamic damping="1"/>').replace('<origin xyz="0.5', '<origin xzy="0.5')
    )
    assert "'xzy' (did you mean 'xyz'?)" in robot.warnings[0]
    assert "'dynamic' (did you mean 'dynamics'?)" in robot.warnings[1]
    assert capfd.readouterr() == ("", "")


def loop(kind="revolute", link="hinge_link", more=""):
    ends = f'<predecessor link="base"/><successor link="{link}"/>'
    return urdf(arm("hinge"), f'<loop name="ring" type="{kind}">{ends}{more}</loop>')


BROKEN = {
    "not well-formed XML": pendulum()[:-3],
    "top element is <launch>": "<launch/>",
    "no moving joint": urdf(),
    r'text:4: <joint name="hinge"> <parent>: unknown link .bse. \(did you mean .base.': urdf(
        arm("hinge", "bse")
    ),
    "unknown joint type 'hinge'": pendulum(kind="hinge"),
    'xyz="0 1zzz 0" must be 3 numbers': pendulum().replace("0 1 0", "0 1zzz 0"),
    '"0.5 0 0" is given as text': pendulum().replace(' xyz="0.5 0 0"/>', ">0.5 0 0</origin>"),
    '<predecessor> <origin>: "1 0 0" is given as text': loop().replace(
        '<predecessor link="base"/>',
        '<predecessor link="base"><origin>1 0 0</origin></predecessor>',
    ),
    "<drake:gear_ratio>: the gear ratio is 0": urdf(
        arm("a"), '<transmission><joint name="a"/><drake:gear_ratio value="0"/></transmission>'
    ),
    "the axis is zero": pendulum().replace("0 1 0", "0 0 0"),
    'value="nan" is not finite': pendulum().replace('value="2"', 'value="nan"'),
    'xyz="inf 0 0" is not finite': pendulum().replace("0.5 0 0", "inf 0 0"),
    'value="-2" must not be negative': pendulum().replace('value="2"', 'value="-2"'),
    "negative moment": pendulum().replace('iyy="0.1"', 'iyy="-0.1"'),
    "'izz' is missing": pendulum().replace('izz="0.1"', ""),
    "<inertial> is given twice": pendulum().replace(BOB, BOB * 2),
    'damping="-1" must not be negative': pendulum('<dynamics damping="-1"/>'),
    "lower limit 1 is above": pendulum('<limit lower="1" upper="0"/>', kind="revolute"),
    "unknown moving joint 'other'": pendulum('<mimic joint="other"/>'),
    "mimics itself": pendulum('<mimic joint="hinge"/>'),
    "another link has this name": urdf(arm("a"), arm("a")),
    "have no parent joint: base, stray": urdf(arm("a"), '<link name="stray"/>'),
    "form a cycle": urdf(arm("a", "b_link"), arm("b", "a_link")),
    'loop name="ring"> <successor>: unknown link .nowhere.': loop(link="nowhere"),
    "unknown loop type 'ball'": loop("ball"),
    "both ends are on the link 'base'": loop(link="base"),
    "<axis2> is missing": loop("universal"),
    "unknown element 'axes'": loop(more="<axes/>"),
    "unknown attribute 'gear_raito'": pendulum(settings='<actuator joint="hinge" gear_raito="3"/>'),
    "gear ratio is 0": pendulum(settings='<actuator joint="hinge" gear_ratio="0"/>'),
    "unknown moving joint 'hing'": pendulum(settings='<actuator joint="hing"/>'),
    "unknown element 'gravty'": pendulum(settings='<gravty xyz="0 0 0"/>'),
    "unknown coordinate 'w'": pendulum(settings='<task link="hinge_link" coordinates="w"/>'),
    "has a <home> already": pendulum(settings='<home joint="hinge" position="1"/>' * 2),
    "has a <spring> already": pendulum(settings='<spring joint="hinge" stiffness="1"/>' * 2),
    '<spring>: stiffness="-1" must not': pendulum(
        settings='<spring joint="hinge" stiffness="-1"/>'
    ),
    "<spring>: the attribute 'stiffness' is": pendulum(settings='<spring joint="hinge"/>'),
    "<spring>: unknown moving joint 'hing'": pendulum(settings='<spring joint="hing"/>'),
    "<spring>: unknown attribute 'rest'": pendulum(settings='<spring joint="hinge" rest="1"/>'),
    '<spring>: position="nan" is not finite': pendulum(
        settings='<spring joint="hinge" stiffness="1" position="nan"/>'
    ),
    "<mb_dynamics>: unknown moving joint 'j'": pendulum().replace(
        "<mb_dynamics>", '<mb_dynamics actuators="j">'
    ),
    "not expanded by xacro": pendulum().replace('value="2"', 'value="${1 + 1}"'),
    "cannot read 'deltta'.*bundled robot: .*delta": "deltta",
}


@pytest.mark.parametrize("message", BROKEN)
def test_a_broken_description_is_refused_with_place_and_cause(message):
    with pytest.raises(mb.DescriptionError, match=message):
        mb.load(BROKEN[message])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"actuators": ["motor4"]}, "actuators: unknown moving joint 'motor4'"),
        ({"actuators": ["motor1", "motor1"]}, "named twice"),
        ({"task": "plate:x"}, "task: unknown link 'plate'"),
        ({"arguments": {"arm": 1}}, "unknown xacro argument 'arm'"),
        ({"arguments": {"arm_length": "long"}}, "xacro failed"),
    ],
)
def test_a_bad_override_is_refused(options, message):
    with pytest.raises(mb.DescriptionError, match=message):
        mb.load("delta", **options)


def test_a_xacro_file_finds_what_it_includes(tmp_path):
    shutil.copytree(bundled_robots()["delta"].parent, tmp_path / "a folder")
    assert mb.load(tmp_path / "a folder" / "delta.urdf.xacro").mobility == 3
