"""One mechanism on another, and what users wrote in either."""

import numpy as np
import pytest
from lxml import etree

import mb_dynamics as mb
from mb_dynamics.design.appearance import shapes_of
from support import DATA, robot_named
from support.families import four_bar
from support.sameness import numbers_of, pose_of
from support.snippets import BOB, arm, urdf

GRIPPER = urdf(
    '<!-- by the maker --><material name="grey"><color rgba="0.5 0.5 0.5 1"/></material>',
    arm("jaw", extras='<my:serial number="7"/>', inertial=BOB + "<my:coating>PTFE</my:coating>"),
    arm("thumb", extras='<mimic joint="jaw" multiplier="-1" offset="0.25"/>'),
    '<gazebo reference="jaw_link"><plugin><config>$(find grip)/a.yaml</config>'
    "<jointName>jaw</jointName></plugin></gazebo>",
    '<transmission name="drive"><joint name="jaw"/>'
    "<actuator name='m'><mechanicalReduction>50</mechanicalReduction></actuator></transmission>",
    settings='<spring joint="thumb" stiffness="3"/><home joint="jaw" position="0.1"/>',
)


@pytest.mark.parametrize("name", ["delta4", "stewart/", "delta_rounded/"])
def test_a_loaded_robot_stays_the_same_where_it_is_placed(name):
    robot, design = robot_named(name), mb.Design()
    design.attach(robot)
    design.place(1, 2, 3, yaw=np.pi / 2)
    placed = design.build()
    for same in ("joints", "actuators", "coordinates", "mobility", "limits"):
        assert getattr(placed, same) == getattr(robot, same)
    assert not placed.warnings
    np.testing.assert_allclose(placed.home, robot.home, atol=1e-9)
    for link in robot.mechanism.links:
        (x, y, z), found = (pose_of(it, link, it.home)[:3, 3] for it in (robot, placed))
        np.testing.assert_allclose(found, (1 - y, 2 + x, 3 + z), atol=1e-9)
    assert numbers_of(placed)[0]["links"].items() > numbers_of(robot)[0]["links"].items()


def test_a_file_is_attached_with_its_arguments_and_its_task():
    cell = mb.Design()
    links = cell.attach(
        "delta", cell.link("gantry").at(z=2), prefix="a_", arguments={"home_depth": 0.7}
    )
    cell.attach(DATA / "triple_pendulum/robot.urdf", links["platform"].at(z=-0.1), prefix="b_")
    robot = cell.build()
    assert (robot.mobility, robot.mechanism.task.link) == (6, "a_platform")
    np.testing.assert_allclose(robot.home_coordinates, (0, 0, 1.3), atol=1e-12)


@pytest.mark.parametrize("file", ["cell.urdf", "cell.xacro"])
def test_annotations_survive_and_follow_their_names(file, five_bar, tmp_path):
    for prefix in ("left_", "right_"):
        five_bar.attach(GRIPPER, "tool", prefix=prefix)
    five_bar.annotate('<shop:part number="A-12"/>', link="arm1")
    five_bar.annotate('<safety_controller k_velocity="9"/>', joint="motor2")
    five_bar.annotate('<gazebo reference="tool"><mu1>0.3</mu1></gazebo>')
    five_bar.save(tmp_path / file)
    robot = mb.load(tmp_path / file)
    assert numbers_of(robot) == numbers_of(five_bar.build())
    root = etree.fromstring(robot.urdf)
    assert root.find("link[@name='arm1']/{urn:shop}part").get("number") == "A-12"
    assert root.find("joint[@name='motor2']/safety_controller") is not None
    assert root.findtext("gazebo[@reference='tool']/mu1") == "0.3"
    assert root.findtext("link[@name='left_jaw_link']/{urn:my}coating") == "PTFE"
    assert root.find("joint[@name='right_jaw']/{urn:my}serial").get("number") == "7"
    plugin = root.find("gazebo[@reference='right_jaw_link']/plugin")
    assert [tag.text for tag in plugin] == ["$(find grip)/a.yaml", "right_jaw"]
    assert [tag.get("name") for tag in root.iter("transmission")] == ["left_drive", "right_drive"]
    assert "<!-- by the maker -->" in robot.urdf

    assert robot.actuators == ["motor1", "motor2", "left_jaw", "right_jaw"]
    assert (robot.mobility, robot.mechanism.actuators[-1].gear_ratio) == (4, 50)
    assert robot.mechanism.moving_joints[-1].stiffness == 3
    assert robot.home[-2:].sum() == pytest.approx(0.25)


def test_each_copy_may_have_dimensions_of_its_own():
    limb, host = mb.Design("limb"), mb.Design("host")
    length = limb.dimensions(length=1.0).length
    base, bob = limb.link("base"), limb.link("bob", mb.Sphere(length / 10, density=1000))
    limb.joint("swing", base.at(length), bob, "universal", axis="x", axis2="y")
    limb.home(swing_2=0.5)
    long = host.dimensions(long=2.0).long
    host.link("base")
    for suffix, arguments in {"a": {}, "b": {"length": 1.5}, "c": {"length": 2 * long}}.items():
        host.attach(limb, suffix=suffix, arguments=arguments)
    robot = host.build(long=3.0, length=0.5)
    assert [pose_of(robot, f"bob{n}", robot.home)[0, 3] for n in "abc"] == [0.5, 1.5, 6.0]
    assert robot.mechanism.links["bobc"].mass == pytest.approx(4000 / 3 * np.pi * 0.6**3)
    assert robot.mechanism.home_guess == {f"swing{n}_2": 0.5 for n in "abc"}
    host.dimensions(length=0.7)
    with pytest.raises(mb.DescriptionError, match=r"'length' is 0\.7 here and 1 in the part"):
        host.attach(limb, suffix="d")


def test_what_attaching_would_change_unnoticed_is_refused(five_bar):
    with pytest.raises(mb.DescriptionError, match="motors crank_pin are left out"):
        five_bar.attach(mb.load(four_bar().urdf(), actuators=[]), suffix=1)
    with pytest.raises(mb.DescriptionError, match="gravity of its own"):
        five_bar.attach(urdf(arm("a"), settings='<gravity xyz="0 0 0"/>'), suffix=1)
    with pytest.raises(mb.DescriptionError, match="cannot be a formula"):
        five_bar.attach("delta", suffix=1, arguments={"arm_length": five_bar.dimensions().arm})
    gears = '<coupling name="c"><predecessor link="a_link"/><successor link="b_link"/>'
    gears = urdf(arm("a"), arm("b"), gears, '<ratio value="2"/></coupling>')
    five_bar.attach(gears, "tool", suffix=1)
    assert five_bar.build().mechanism.couplings[0].weights == {"a1": 2, "b1": -1}
    five_bar.attach(gears, {"a_link": "tool"}, suffix=2)
    with pytest.raises(mb.DescriptionError, match="<coupling> counts 'a2'"):
        five_bar.build()


def test_a_saved_urdf_has_shapes_for_links_that_had_none(tmp_path):
    design = mb.Design()
    design.attach(robot_named("four_bar/"))
    design.save(path := tmp_path / "robot.urdf")
    visuals = etree.parse(path).findall("link/visual")
    assert len(visuals) == sum(map(len, shapes_of(design.build()).values())) > 0


def test_a_files_order_of_actuators_does_not_lock_the_other_motors():
    part = urdf(arm("a"), arm("b"), settings='<actuator joint="a"/><actuator joint="b"/>')
    design = mb.Design()
    design.attach(part.replace("<mb_dynamics>", '<mb_dynamics actuators="b a">'))
    design.joint("c", "base", design.link("bob", mb.Sphere(0.1, mass=1)), axis="y")
    design.actuator("c")
    robot = design.build()
    assert (robot.actuators, robot.mobility) == (["b", "a", "c"], 3)


def test_two_copies_of_an_onshape_hinge_are_not_joined_to_each_other():
    def mark(name, parent, y=0):
        return arm(name, parent, kind="fixed", xyz=f"0 {y} 0", inertial="").replace(
            f"{name}_link", name
        )

    ends = {"closing_pin_1": "a_link", "closing_pin_2": "b_link"}
    marks = [mark(end, link) + mark(f"{end}_z", end, 0.1) for end, link in ends.items()]
    part, design = mb.load(urdf(arm("a"), arm("b"), *marks)), mb.Design()
    base = design.link("floor")
    for n in (1, 2):
        design.attach(part, base.at(n), suffix=f"_{n}")
    assert [loop.name for loop in design.build().mechanism.loops] == design.loops


def test_a_prefix_must_make_names(five_bar):
    with pytest.raises(mb.DescriptionError, match="without spaces"):
        mb.Design().attach(five_bar, prefix="left ")
