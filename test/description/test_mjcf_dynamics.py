"""MJCF gives the efforts that MuJoCo's own matrices give."""

import mujoco
import numpy as np
import pytest

import mb_dynamics as mb
from mb_dynamics.description.writing import standalone_urdf
from mb_dynamics.solver.inverse import actuator_efforts, random_rates, tree_efforts
from support.mujoco_oracle import MujocoOracle
from support.random_mjcf import DRIVEN, random_mjcf
from support.snippets import MOTOR, arm, body, mjcf, urdf
from support.sweeps import seeds


def assert_agrees_with_mujoco(robot, text):
    """Compare at a random state near home, by the general solver, which needs no kernel."""
    random, driven = np.random.default_rng(0), robot.mechanism.actuated
    tangents = robot.home_configuration.tangents
    goal = robot.home_configuration.stepped(
        tangents @ random.uniform(-0.01, 0.01, robot.mobility)
    ).positions[driven]
    at = robot.system.at(robot.positions_at(robot.actuators, goal))
    velocities, accelerations = random_rates(at, random)
    efforts = actuator_efforts(at, tree_efforts(at, velocities, accelerations))
    oracle = MujocoOracle(mujoco.MjModel.from_xml_string(text), robot.actuators)
    expected = oracle.efforts(goal, velocities[driven], accelerations[driven])
    assert efforts == pytest.approx(expected, rel=0, abs=1e-7 * np.abs(expected).max())


@pytest.mark.parametrize("seed", seeds(3))
def test_a_random_model_and_its_export_agree_with_mujoco(seed):
    text = random_mjcf(seed)
    robot = mb.load(text)
    assert (robot.actuators, robot.mobility) == (DRIVEN, 4)
    assert [warning for warning in robot.warnings if "not active" not in warning] == []
    assert_agrees_with_mujoco(robot, text)
    assert_agrees_with_mujoco(mb.load(standalone_urdf(robot.urdf, robot.mechanism)), text)


def test_a_differential_has_coupled_motors():
    text = mjcf(
        body("pitch", body("roll", joint='axis="1 0 1" armature="0.02"'), 'armature="0.01"'),
        f"""<tendon><fixed name="sum" damping="0.2">{both(1, 1)}</fixed>
        <fixed name="difference">{both(1, -1)}</fixed></tendon>
        <actuator><motor name="left" tendon="sum" gear="10" ctrlrange="-2 2" armature="1e-4"/>
        <motor name="roll" tendon="difference" gear="-5" damping="0.01"/></actuator>""",
    )
    robot = mb.load(text)
    assert robot.actuators == ["pitch", "roll"]
    assert {motor.name: dict(motor.ratios) for motor in robot.mechanism.motors} == {
        "left": {"pitch": 10, "roll": 10},
        "roll_motor": {"pitch": -5, "roll": 5},
    }
    assert robot.limits["left_output"].effort == 20
    assert_agrees_with_mujoco(robot, text)
    assert_agrees_with_mujoco(mb.load(standalone_urdf(robot.urdf, robot.mechanism)), text)


def both(pitch, roll):
    return f'<joint joint="pitch" coef="{pitch}"/><joint joint="roll" coef="{roll}"/>'


@pytest.mark.parametrize("flag", ["gravity", "spring", "damper", "equality", "constraint"])
def test_a_disabled_feature_is_off(flag):
    text = mjcf(
        body("a", body("b"), 'damping="1" stiffness="2" springref="30"'),
        f'<option><flag {flag}="disable"/></option>'
        '<equality><joint joint1="a" joint2="b"/></equality>',
    )
    robot = mb.load(text, actuators=["a", "b"] if flag in ("equality", "constraint") else ["a"])
    assert_agrees_with_mujoco(robot, text)


@pytest.mark.parametrize("driven", ["a", "b"])
def test_armature_counts_whichever_joint_is_driven(driven):
    text = mjcf(
        body("a", body("b", joint='armature="0.3"'), 'armature="0.2"'),
        '<equality><joint joint1="a" joint2="b" polycoef="0 2 0 0 0"/></equality>' + MOTOR,
    )
    robot = mb.load(text, actuators=[driven])
    assert_agrees_with_mujoco(robot, text)
    assert_agrees_with_mujoco(mb.load(standalone_urdf(robot.urdf, robot.mechanism)), text)


def test_a_design_keeps_rotors_and_couplings():
    text = mjcf(
        body("a", body("b", joint='armature="0.3"')),
        '<equality><joint joint1="a" joint2="b" polycoef="0.1 2 0 0 0"/></equality>' + MOTOR,
    )
    (design := mb.Design()).attach(text)
    assert_agrees_with_mujoco(design.build(), text)


def test_a_cable_drives_by_its_length():
    text = mjcf(
        '<site name="winch" pos="0 0 1"/>' + body("a", '<site name="eye" pos="0.3 0 0"/>'),
        '<tendon><spatial name="cable"><site site="winch"/><site site="eye"/></spatial></tendon>'
        '<actuator><motor tendon="cable" ctrlrange="-50 0"/></actuator>',
    )
    robot = mb.load(text)
    assert robot.home_coordinates == pytest.approx([np.hypot(1, 0.6)])
    assert robot.limits["cable"].effort_range == pytest.approx((-50, 0), abs=1e-9)
    assert_agrees_with_mujoco(robot, text)


@pytest.mark.parametrize(
    "equality",
    [
        '<connect body1="b_link" body2="c_link" anchor="1 0 0.5"/>',
        '<weld body1="b_link" body2="c_link" anchor="0 0 1" torquescale="0"/>',
        '<weld body1="b_link" body2="c_link" anchor="0 0 1" relpose="0.9 0 0.5 1 0 0 0" '
        'torquescale="0"/>',
        '<connect body1="b_link" anchor="1 0 0.5"/><joint joint1="a" active="false"/>',
        '<weld body1="b_link" body2="a_link"/><joint joint1="c" joint2="a" polycoef="0.1 -2"/>',
    ],
)
def test_equalities_in_a_urdf_mean_what_they_do_in_mjcf(equality):
    places = {"a": ("base", "0 0 0"), "b": ("a_link", "0 0 0.5"), "c": ("base", "1 0 0")}
    tree = "".join(arm(name, parent, xyz=xyz) for name, (parent, xyz) in places.items())
    tags = f"<equality>{equality}</equality>"
    driven = ["a"] if "body2" in equality else ["c"]
    robot = mb.load(urdf(tree, f"<mujoco>{tags}</mujoco>"), actuators=driven, trust=["home"])
    spec = mujoco.MjSpec.from_string(urdf(tree))
    text = spec.to_xml().replace("</mujoco>", f"{tags}</mujoco>")
    assert robot.mobility == 1
    assert_agrees_with_mujoco(robot, text)
    assert "equality" not in robot.urdf
