"""Transmissions that couple joints, <motor> and <friction>."""

import numpy as np
import pytest

import mb_dynamics as mb
from mb_dynamics.description.writing import standalone_urdf
from support.wrist import DIFFERENTIAL, RATIOS, TRANSMISSION, arm, coupled, lossy, motor_tags

ROS_1 = """<transmission name="t"><type>transmission_interface/{kind}Transmission</type>
  <joint name="j2"><role>joint2</role><mechanicalReduction>3</mechanicalReduction></joint>
  <joint name="j1"><role>joint1</role><mechanicalReduction>2</mechanicalReduction></joint>
  <actuator name="a1"><role>actuator1</role><mechanicalReduction>10</mechanicalReduction></actuator>
  <actuator name="a2"><role> actuator2 </role><mechanicalReduction>-20</mechanicalReduction>
  </actuator></transmission>"""
TAKEN = """<link name="a1_output"/>
  <joint name="f" type="fixed"><parent link="b"/><child link="a1_output"/></joint>"""
ACTUATORS = '<actuator joint="j1"/><actuator joint="j2"/>'


def one_motor(name, *ratios):
    joints = (f'<joint name="j{i + 1}" ratio="{x}"/>' for i, x in enumerate(ratios))
    return f'<motor name="{name}">{"".join(joints)}</motor>'


def ratios_of(robot):
    motors = robot.mechanism.motors
    return {m.name: [m.ratios.get(joint, 0.0) for joint in ("j1", "j2")] for m in motors}


@pytest.mark.parametrize("kind", RATIOS)
@pytest.mark.parametrize("text", [TRANSMISSION, ROS_1, ROS_1 + TRANSMISSION])
def test_reductions_and_roles_give_the_ratios(text, kind):
    robot = mb.load(arm(text.format(kind=kind)))
    assert ratios_of(robot) == dict(zip(("a1", "a2"), RATIOS[kind].tolist(), strict=True))
    assert robot.joints == ["j1", "j2"]
    assert not robot.warnings


def test_motors_that_are_named_like_joints_get_columns_of_their_own():
    robot = mb.load(arm(DIFFERENTIAL.replace('name="a', 'name="j')))
    assert list(ratios_of(robot)) == ["t_j1", "t_j2"]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("Differential", "Cable", "CableTransmission"),
        ("joint2", "joint1", "roles"),
        (">3<", ">0<", "is 0"),
    ],
)
def test_a_transmission_that_cannot_be_read_leaves_the_joints_driven(old, new, cause):
    robot = mb.load(arm(DIFFERENTIAL.replace(old, new)))
    assert robot.actuators == ["j1", "j2"]
    assert not robot.mechanism.motors
    assert cause in robot.warnings[0]


def test_a_joint_that_is_named_like_a_shaft_keeps_its_rotor():
    text = arm(DIFFERENTIAL, '<actuator joint="j2" rotor_inertia="0.5"/>')
    robot = mb.load(text.replace("j2", "a1_output"))
    assert robot.system.tree.rotor_inertia.tolist() == [0.0, 0.5]


def test_transmissions_that_share_a_joint_are_named():
    robot = mb.load(
        arm(DIFFERENTIAL + ROS_1.replace('"j1"', '"f"').replace("{kind}", "Differential") + TAKEN)
    )
    assert any("shares a joint" in warning for warning in robot.warnings)


def test_motor_tags_need_no_transmission():
    tags = one_motor("a1", 45, 0) + one_motor("a2", 32, 32)
    robot = mb.load(arm(settings=tags))
    assert robot.actuators == ["j1", "j2"]
    assert robot.joints == ["j1", "j2", "a1_output", "a2_output"]
    assert ratios_of(robot) == {"a1": [45, 0], "a2": [32, 32]}


@pytest.mark.parametrize("make", [coupled, lossy])
def test_a_converted_file_is_the_same_robot(make):
    robot = make()
    again = mb.load(standalone_urdf(robot.urdf, robot.mechanism))
    assert (again.joints, again.limits, again.warnings) == (robot.joints, robot.limits, [])
    assert ratios_of(again) == ratios_of(robot)
    np.testing.assert_array_equal(again.system.tree.friction_law, robot.system.tree.friction_law)
    np.testing.assert_array_equal(again.system.tree.rotor_inertia, robot.system.tree.rotor_inertia)
    np.testing.assert_array_equal(again.gearboxes.load_friction, robot.gearboxes.load_friction)


def test_a_design_keeps_the_friction_terms_and_refuses_to_lose_a_motor():
    design = mb.Design()
    design.attach(lossy())
    built = design.build()
    np.testing.assert_array_equal(built.system.tree.friction_law, lossy().system.tree.friction_law)
    np.testing.assert_array_equal(built.gearboxes.load_friction, [0.15, 0.1])
    with pytest.raises(mb.DescriptionError, match="<motor> of a1, a2"):
        mb.Design().attach(coupled())


@pytest.mark.parametrize(
    ("transmission", "settings", "options", "cause"),
    [
        ("", '<motor name="a1"/>', {}, "no transmission couples"),
        ("", one_motor("a1", 1, 1), {}, "do not drive the joints j1, j2 independently"),
        ("", one_motor("a1", 1, 1) + one_motor("a2", 2, 2), {}, "independently"),
        ("", one_motor("j1", 1), {}, "a joint has this name"),
        (DIFFERENTIAL, '<motor name="a1"/><motor name="a1"/>', {}, "another motor"),
        (DIFFERENTIAL, '<motor name="a1" inertia="1"/>', {}, "rotor_inertia"),
        (DIFFERENTIAL, '<motor name="a1" effort="1" rated_effort="2"/>', {}, "rated_effort"),
        (
            DIFFERENTIAL + TAKEN,
            '<motor name="a1"/>',
            {},
            "rename",
        ),
        (DIFFERENTIAL, motor_tags(), {"lock": ["j2"]}, "only some joints"),
        (DIFFERENTIAL, motor_tags(), {"actuators": ["a1_output"]}, "name its joints, j1, j2"),
        (DIFFERENTIAL, '<friction joint="j1" load="0.1"/>', {}, "no motor of its own"),
        ("", '<actuator joint="j1"/><friction joint="j2" load="0.1"/>', {}, "no motor of its own"),
        ("", ACTUATORS + '<friction joint="j1" load="1"/>', {}, "below 1"),
        (
            "",
            ACTUATORS + '<friction joint="j1" damping_asymmetry="0.1"/>',
            {},
            "exceeds the damping",
        ),
    ],
)
def test_what_cannot_count_is_refused(transmission, settings, options, cause):
    with pytest.raises(mb.DescriptionError, match=cause):
        mb.load(arm(transmission, settings), **options)


def test_redundant_actuators_have_no_load_friction():
    text = arm(settings=ACTUATORS + '<friction joint="j1" load="0.1"/>')
    with pytest.raises(mb.DescriptionError, match="redundant actuators"):
        mb.load(text.replace('<child link="w"/>', '<child link="w"/><mimic joint="j1"/>'))
