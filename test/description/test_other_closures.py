"""Loops and couplings in URDF that are easy to drop or misread, and XML that others accept."""

import re

import numpy as np
import pytest

import mb_dynamics as mb
from support import DATA
from support.sdf_snippets import weld
from support.snippets import arm, pendulum, urdf

CASES = DATA / "cases"
#: From Pinocchio, for the lever of these cases at 0.3 rad, 2 rad/s and 15 rad/s².
LEVER_EFFORT = 0.2915802938
RAISIM = (CASES / "raisim_pin.urdf").read_text()
CONSTRAINTS = re.search("<constraints.*</constraints>", RAISIM)[0]
MIMICS = (CASES / "mimic_against_loop.urdf").read_text()


def effort(robot):
    return mb.Feedforward(robot)([0.3], [2.0], [15.0])[0]


def test_a_raisim_pin_and_an_odd_xml_version_give_the_efforts():
    for name in ("raisim_pin.urdf", "xml_version.urdf"):
        assert effort(mb.load(CASES / name)) == pytest.approx(LEVER_EFFORT)


def test_a_raisim_pin_closes_at_the_nominal_configuration_which_is_home():
    # The knee's zero moves, and it is written last, but it is the second joint depth first.
    knee = re.search('<joint name="knee".*?</joint>', RAISIM)[0]
    moved = knee.replace("0.574219408075466", "1.274219408075466")
    text = RAISIM.replace(knee, "").replace("<transmission", f"{moved}<transmission")
    robot = mb.load(text.replace('config="0 0 0"', 'config="0 0.7 0"'))
    assert robot.home == pytest.approx([0, 0, 0.7])
    assert robot.coordinates_at(robot.positions_at(["drive"], [0.3]), ["pivot"]) == pytest.approx(
        mb.load(RAISIM).positions_at(["drive"], [0.3])[2:]
    )
    assert "depth first: drive, knee, pivot" in robot.warnings[0]


def test_a_raisim_order_that_a_fixed_joint_leaves_in_doubt_is_stated():
    pin = (
        '<constraints nominal_config="0.1 0.2"><pin body1="a_link" body2="b_link" anchor="1 0 0"/>'
    )
    text = urdf(arm("f", kind="fixed"), arm("a", "f_link"), arm("b"), f"{pin}</constraints>")
    assert "depth first: a, b" in mb.load(text).warnings[0]


def test_a_raisim_ball_joint_takes_a_quaternion():
    # A right angle about y, where three hinges that count from the joint's zero would lock.
    pin = '<pin body1="base" body2="b_link" anchor="1 0 -1"/>'
    tags = f'<constraints nominal_config="0.7071 0 0.7071 0 -1.5">{pin}</constraints>'
    robot = mb.load(urdf(arm("a", kind="spherical"), arm("b", "a_link", xyz="1 0 0"), tags))
    assert (robot.joints, robot.mobility, robot.warnings) == (["a_x", "a_y", "a_z", "b"], 1, [])
    assert robot.home == pytest.approx([0, 0, 0, -1.5])
    anchor = robot.mechanism.loops[0].successor.origin.position
    assert anchor == pytest.approx([np.sin(1.5), 0, np.cos(1.5)])


def test_a_ball_joint_has_no_damping():
    assert mb.load(urdf(arm("a", extras='<dynamics damping="0"/>', kind="ball"))).mobility == 3
    with pytest.raises(mb.DescriptionError, match="a ball joint has no friction"):
        mb.load(pendulum('<dynamics damping="1"/>', "", "ball")).refuse_likely_mistakes()


def test_raisim_adds_a_rotor_and_a_spring_to_a_joint():
    dynamics = '<dynamics rotor_inertia="0.1" stiffness="2" spring_mount="0.5"/></joint>'
    robot = mb.load(RAISIM.replace("</joint>", dynamics, 1))
    for each in (robot, mb.load(robot.urdf)):
        assert effort(each) == pytest.approx(LEVER_EFFORT + 0.1 * 15 + 2 * (0.3 - 0.5))


def test_a_raisim_base_floats_with_its_nominal_orientation():
    text = RAISIM.replace('config="', 'config="0 0 1 0 0 1 0 ')
    with pytest.raises(mb.DescriptionError, match=r"'ground' floats freely.*--trust base"):
        mb.load(text).refuse_likely_mistakes()
    assert mb.load(text, trust=["base"]).mechanism.gravity == pytest.approx([0, 0, 9.81])
    with pytest.raises(mb.DescriptionError, match="nominal_config has 4 numbers"):
        mb.load(RAISIM.replace('config="', 'config="0 '))


def test_a_raisim_equality_along_one_axis_leaves_a_plane():
    rail = '<equality body1="base" body2="b_link" anchor="2 0 0"><axis xyz="0 0 1"/></equality>'
    tags = f'<constraints nominal_config="-0.5 1">{rail}</constraints>'
    robot = mb.load(urdf(arm("a"), arm("b", "a_link", xyz="1 0 0"), tags))
    assert (robot.mobility, robot.joints[2:]) == (1, ["equality1_1", "equality1_2"])
    # The point is 2 cos(0.5) along the second link from the base's anchor, less that link's start.
    point = np.array([2 - np.cos(0.5), -np.sin(0.5)]) @ [1, 1j] * np.exp(0.5j)
    a, b = robot.positions_at(["a"], [-0.6])[:2]
    assert (np.exp(-1j * a) + point * np.exp(-1j * (a + b))).imag == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize(
    "tag",
    [
        '<closed_chain from="x" to="y"/>',
        '<tie a="coupler" b="rocker" at="0 0 0"/>',
        "<bond><one>coupler</one><other>rocker</other></bond>",
        '<extras><weld body="rocker"/></extras>',
        '<drake:distance_constraint length="0"/>',
        '<gazebo><kinematic_loop a="coupler" b="rocker"/></gazebo>',
        '<gazebo><plugin filename="libtie.so"><parent_link>coupler</parent_link>'
        "<child_link>rocker</child_link></plugin></gazebo>",
        '<gazebo><plugin filename="libtie.so"><bodyA>lever::coupler</bodyA>'
        "<bodyB>lever::rocker</bodyB></plugin></gazebo>",
        '<gazebo><plugin filename="libloop_closure.so"/></gazebo>',
        '<gazebo><plugin filename="libmimic.so"><follower>knee</follower></plugin></gazebo>',
        '<gazebo><joint name="j"><link1>coupler</link1><link2>rocker</link2></joint></gazebo>',
        '<tie links="coupler,rocker"/>',
    ],
)
def test_an_unknown_closure_is_refused_by_name(tag):
    name = re.match(r"(?:<gazebo>)?<([\w:]+)", tag)[1]
    with pytest.raises(
        mb.DescriptionError, match=rf"text:10: .*<{name}[ >].*seems to (close|join)"
    ):
        mb.Feedforward(mb.load(RAISIM.replace(CONSTRAINTS, tag)))


@pytest.mark.parametrize(
    "tag",
    [
        '<disable_collisions link1="coupler" link2="rocker"/>',
        '<control_loop rate="100"/>',
        '<virtual_joint name="v" parent_frame="odom" child_link="ground"/>',
        '<gazebo><frame name="f" attached_to="crank"><pose relative_to="rocker"/></frame></gazebo>',
        "<gazebo><controller:p3d><body>crank</body><frame>ground</frame></controller:p3d></gazebo>",
        '<gazebo><plugin filename="t.so"><parent>map</parent><child>odom</child></plugin></gazebo>',
        '<gazebo><plugin filename="libp3d.so"><bodyName>rocker</bodyName>'
        "<frameName>ground</frameName></plugin></gazebo>",
    ],
)
def test_other_unknown_tags_do_not_block(tag):
    assert not mb.load(RAISIM.replace(CONSTRAINTS, CONSTRAINTS + tag)).mechanism.likely_mistakes


def test_an_unknown_gear_or_parameter_of_a_closing_plugin_is_refused():
    plugin = '<plugin filename="libclosed_loop.so"><parent>coupler</parent><child>rocker</child>'
    for name, tag in (
        ("gear", '<gear joint1="drive" joint2="knee" ratio="2"/>'),
        ("type", f"<gazebo>{plugin}<type>ball</type></plugin></gazebo>"),
    ):
        with pytest.raises(mb.DescriptionError, match=f"<{name}>: ignored"):
            mb.load(RAISIM.replace(CONSTRAINTS, tag)).refuse_likely_mistakes()


def test_a_weld_to_another_model_with_a_link_of_the_same_name_is_warned_of():
    text = urdf(arm("a"), arm("b"), f"<gazebo>{weld('a_link', 'base', 'box')}</gazebo>")
    assert "'box' is taken to be this robot" in mb.load(text).warnings[0]


@pytest.mark.parametrize("values", ['multiplier="0.3" offset="0.05"', 'multiplier="0" offset="2"'])
def test_a_mimic_that_moves_or_opens_a_loop_is_named(values):
    text = re.sub("<mimic[^>]*>", "", MIMICS, count=1).replace('multiplier="0.3048"', values)
    with pytest.raises(mb.DescriptionError, match="<mimic> or coupling of pivot"):
        mb.Feedforward(mb.load(text))


def test_a_mimic_against_a_loop_is_named():
    with pytest.raises(mb.DescriptionError, match="<mimic> or coupling of knee, pivot contradicts"):
        mb.Feedforward(mb.load(MIMICS))
    assert effort(mb.load(re.sub("<mimic[^>]*>", "", MIMICS))) == pytest.approx(LEVER_EFFORT)


def test_a_mimic_that_jams_only_a_part_is_named_too():
    text = MIMICS.replace(
        "<mb_dynamics>", f'{arm("a", "ground")}<mb_dynamics><actuator joint="a"/>'
    )
    with pytest.raises(mb.DescriptionError, match=r"knee, pivot contradicts.*these joints rigid"):
        mb.Feedforward(mb.load(text))


@pytest.mark.parametrize(
    "tag",
    [
        '<plugin filename="libmimic.so"><joint>a</joint><mimicJoint>b</mimicJoint>'
        "<multiplier>-3</multiplier></plugin>",
        '<joint name="g" type="gearbox"><parent>a_link</parent><child>b_link</child>'
        "<gearbox_reference_body>base</gearbox_reference_body><gearbox_ratio>3</gearbox_ratio>"
        "<axis><xyz>0 1 0</xyz></axis><axis2><xyz>0 1 0</xyz></axis2></joint>",
    ],
)
def test_a_coupling_in_a_gazebo_tag_is_read_once(tag):
    robot = mb.load(urdf(arm("a"), arm("b"), f"<gazebo>{tag}</gazebo>"))
    for each in (robot, mb.load(robot.urdf)):
        assert each.positions_at(["a"], [0.1]) == pytest.approx([0.1, -0.3])
        assert len(each.mechanism.couplings) == 1


@pytest.mark.parametrize(
    "start",
    [
        '<?xml version="0.0" ?>\n\n',
        "<?xml version='2' encoding='UTF-8'?>\n\n",
        '<?xml\nencoding="utf-8"?>\n',
        '<!-- <robot> licence -->\n<?xml version="1.0"?>\n',
        "<!------ a -- b\n------>\n",
    ],
)
def test_xml_that_urdfdom_accepts_keeps_its_line_numbers(start, tmp_path):
    (path := tmp_path / "r.urdf").write_text(start + pendulum(kind="hinged"))
    with pytest.raises(mb.DescriptionError, match=r"r\.urdf:6: .*unknown joint type"):
        mb.load(path)
