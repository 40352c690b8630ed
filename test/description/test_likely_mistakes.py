"""What would make the efforts wrong refuses them, until it is corrected or trusted."""

import re

import pytest

import mb_dynamics as mb
from mb_dynamics.description.writing import standalone_urdf
from support.families import delta
from support.snippets import BOB, BOB_INERTIA, BOB_WEIGHT, arm, pendulum, urdf

SHAPE = '<geometry><box size="1 0.1 0.1"/></geometry>'


def changed(old, new):
    assert old in pendulum()
    return pendulum().replace(old, new)


def with_moments(ixx, iyy, izz):
    return changed('ixx="0.01" iyy="0.1" izz="0.1"', f'ixx="{ixx}" iyy="{iyy}" izz="{izz}"')


def beside(xml):
    return changed("<mb_dynamics>", f"{xml}<mb_dynamics>")


MISTAKEN = [
    ("inertia", "in kg cm²", with_moments(100, 1000, 1000)),
    ("inertia", "in kg mm²", with_moments(0.01, 1e5, 0.1)),
    ("inertia", "a placeholder", with_moments(1, 1, 1).replace('value="2"', 'value="0.05"')),
    ("inertia", "exceeds the sum", with_moments(0.01, 0.1, 0.5)),
    ("lengths", "origin is over 25 m", urdf(arm("a"), arm("b", "a_link", xyz="350 0 0"))),
    ("lengths", "origin is over 25 m", urdf(arm("a"), arm("b", xyz="350 0 0"))),
    ("lengths", "centre of mass is over 25 m", changed("0.5 0 0", "500 0 0")),
    (
        "lengths",
        "<home> is over",
        pendulum("", '<home joint="hinge" position="300"/>', "prismatic"),
    ),
    ("angles", "rpy exceeds a full turn", changed('xyz="0 0 0"', 'rpy="0 90 0"')),
    ("angles", "<inertial> <origin>: rpy", changed('0.5 0 0"', '0.5 0 0" rpy="90 0 0"')),
    (
        "angles",
        "two turns",
        pendulum(settings='<spring joint="hinge" stiffness="1" position="90"/>'),
    ),
    ("gravity", "must be in m/s²", pendulum(settings='<gravity xyz="0 0 -9810"/>')),
    (
        "roots",
        "world's origin: b_link",
        urdf(arm("a", "world"), f'<link name="b_link">{BOB}</link>'),
    ),
    ("ignored", "<visual> <inertial>: .* under <link>", changed(BOB, f"<visual>{BOB}</visual>")),
    ("ignored", "under <link>", changed(BOB, f"<collision>{SHAPE}{BOB}</collision>")),
    ("ignored", "under <link>", pendulum(BOB)),
    ("ignored", "element 'properties'", changed(BOB, f"<properties>{BOB}</properties>")),
    ("ignored", "under <link>", beside(BOB)),
    ("ignored", "did you mean 'inertial'", changed("inertial>", "Inertial>")),
    ("ignored", "did you mean 'inertial'", changed("inertial>", "intertial>")),
    ("ignored", "under <inertial>", changed(BOB, '<mass value="2"/>')),
    ("ignored", "under <inertial> or <joint>", changed(BOB, f'{BOB}<origin xyz="1 0 0"/>')),
    ("ignored", "element 'pose'", changed('<origin xyz="0.5 0 0"/>', "<pose>1 0 0 0 0 0</pose>")),
    ("ignored", "did you mean 'origin'", changed('<origin xyz="0 0 0"/>', '<orgin xyz="0 0 1"/>')),
    ("ignored", "did you mean 'axis'", changed("<axis ", "<axes ")),
    ("ignored", "attribute 'quat_xyzw'", changed('xyz="0 0 0"', 'quat_xyzw="0 1 0 0"')),
    ("ignored", "attribute 'unit'", changed('value="2"', 'value="2" unit="g"')),
    ("ignored", "attribute 'damping' is not read", changed("<joint ", '<joint damping="1" ')),
    ("ignored", "did you mean 'friction'", pendulum('<dynamics fricton="1"/>')),
    ("ignored", "did you mean 'effort'", pendulum('<limit efort="1"/>')),
    ("ignored", "attribute 'spring_stiffness'", pendulum('<dynamics spring_stiffness="1"/>')),
    ("ignored", "joint_properties", pendulum('<joint_properties friction="1"/>')),
    ("ignored", "takes attributes", pendulum("<dynamics><damping>2</damping></dynamics>")),
    ("ignored", "<axis> takes attributes", changed('0 1 0"/>', '0 1 0"><dynamics/></axis>')),
    ("ignored", "under <mb_dynamics>", beside('<gravity xyz="0 0 0"/>')),
    ("ignored", "did you mean 'mb_dynamics'", changed("mb_dynamics>", "mb_dynamic>")),
    ("ignored", "under <robot>", beside('<gazebo><loop name="pin"/></gazebo>')),
    ("ignored", "a bushing is a spring", beside("<drake:linear_bushing_rpy/>")),
    ("ignored", "spring_damper", beside("<drake:linear_spring_damper/>")),
    (
        "ignored",
        "unknown moving joint 'b'",
        beside('<gazebo reference="b"><springStiffness>4</springStiffness></gazebo>'),
    ),
    (
        "ignored",
        "rotor_inertia in an <actuator>",
        beside('<transmission><joint name="hinge"/><rotor_inertia value="1"/></transmission>'),
    ),
]


@pytest.mark.parametrize(("subject", "cause", "text"), MISTAKEN, ids=[row[1] for row in MISTAKEN])
def test_a_likely_mistake_refuses_results_and_names_the_way_on(subject, cause, text):
    robot = mb.load(text)
    for use in (mb.Feedforward, mb.Simulator, mb.Design().attach):
        with pytest.raises(mb.DescriptionError, match=f"{cause}.*--trust {subject}"):
            use(robot)
    assert not mb.load(text, trust=[subject]).mechanism.likely_mistakes


@pytest.mark.parametrize("factor", [1e4, 1e9])
def test_any_one_link_of_a_delta_in_another_unit_is_named(factor):
    text = mb.load(delta().urdf()).urdf
    tags = list(re.finditer(r'<link name="(\w+)">\s*<inertial>.*?(<inertia .*?>)', text, re.DOTALL))
    for tag in tags[:: max(1, len(tags) // 3)]:
        scaled = re.sub(r'"(.*?)"', lambda number: f'"{float(number[1]) * factor}"', tag[2])
        robot = mb.load(text[: tag.start(2)] + scaled + text[tag.end(2) :])
        assert f'"{tag[1]}">: the inertia is far too large' in robot.mechanism.likely_mistakes[0]


DUMMY = '<inertial><mass value="1e-3"/><inertia ixx="1e-3" iyy="1e-3" izz="1e-3"/></inertial>'
HOOP = '<inertial><mass value="0.1"/><inertia ixx="0.2" iyy="0.4" izz="0.2"/></inertial>'
HOOP += '<visual><geometry><cylinder radius="2" length="0.01"/></geometry></visual>'
GOOD = {
    "a lumped rotor": with_moments(0.01, 30, 0.1),
    "a planar model": with_moments(0, 0.1, 0),
    "a dummy link": urdf(arm("a", inertial=DUMMY), arm("b", "a_link").replace("0 1 0", "0 0 1")),
    "a hoop": urdf(arm("a", inertial=HOOP)),
    "a flywheel": changed("0.5 0 0", "0 0 0"),
    "zeros": pendulum('<joint_properties friction="0.0"/>').replace(
        BOB, f'{BOB}<origin xyz="0 0 0"/>'
    ),
    "a base beside the world": urdf(arm("a"), arm("floor", "world", kind="fixed")),
    "a distant base": changed('xyz="0 0 0"', 'xyz="350 0 0"'),
    "a crane": changed("0.5 0 0", "40 0 0").replace('value="2"', 'value="9000"'),
    "a bare frame": urdf(arm("a", "world")),
    "a gear": urdf(
        arm("a"),
        arm("b", extras='<mimic joint="a" multiplier="50"/>'),
        settings='<home joint="a" position="1"/><home joint="b" position="50"/>',
    ),
}


@pytest.mark.parametrize("name", GOOD)
def test_a_good_description_is_not_flagged(name):
    assert mb.load(GOOD[name]).warnings == []


def test_what_is_trusted_is_used_as_written_and_stays_trusted():
    robot = mb.load(with_moments(100, 1000, 1000), trust="inertia")
    design = mb.Design()
    design.attach(robot)
    for each in (robot, mb.load(standalone_urdf(robot.urdf, robot.mechanism)), design.build()):
        expected = BOB_WEIGHT + BOB_INERTIA - 0.1 + 1000
        assert mb.Feedforward(each)([0], [0], [1]) == pytest.approx([expected])
    assert mb.load(robot.urdf, trust=["lengths"]).mechanism.likely_mistakes
    with pytest.raises(mb.DescriptionError, match="unknown subject 'inertias'"):
        mb.load(robot.urdf, trust=["inertias"])
