"""What the MJCF reader takes from a model and its files, and what it refuses."""

import sys
from math import inf, radians

import mujoco
import numpy as np
import pytest
import trimesh

import mb_dynamics as mb
from mb_dynamics.description.loading import document_of
from mb_dynamics.description.shapes import read_shapes
from mb_dynamics.model.spatial import rotation_from_rpy, unit
from support.snippets import MOTOR, ROD, arm, body, mjcf, urdf

SITES = '<site name="tip" pos="0.3 0 0"/>'
INERTIAL = '<inertial pos="0.1 0 0" mass="1" diaginertia="0.01 0.01 0.01"/>'
MESH = '<asset><mesh file="part.stl" scale="2 2 2" refpos="0.1 0 0" refquat="1 1 0 0"/></asset>'
DC_MOTOR = '<dcmotor joint="a" motorconst="0.1" resistance="1" {}/>'
NUT = '<geom type="sdf" mesh="nut"><plugin instance="nut"/></geom>'
NUT_MESH = '<asset><mesh name="nut"><plugin instance="nut"/></mesh></asset>'


def actuator(tag):
    return mjcf(body("a", SITES), f"<actuator>{tag}</actuator>")


def tendon(attributes, path='<joint joint="a" coef="1"/>', kind="fixed"):
    drum = '<site name="hook" pos="0 0 1"/><geom name="drum" pos="0.3 0 0.5" size="0.1"/>'
    tag = f'<tendon><{kind} name="t" {attributes}>{path}</{kind}></tendon>'
    return mjcf(drum + body("a", SITES), tag + MOTOR)


WRAPPED = '<site site="hook"/><geom geom="drum"/><site site="tip"/>'
OMITTED = {
    '<joint name="a">: a nonlinear stiffness': mjcf(body("a", joint='stiffness="1 2"')),
    '<joint name="a">: a nonlinear damping': mjcf(body("a", joint='damping="1 2"')),
    '<joint name="a">: a spring that yields': mjcf(
        body("a", joint='stiffness="1" springyield="1"')
    ),
    '<joint name="b">: a ball joint': mjcf(body("a", body("b", joint='type="ball" damping="1"'))),
    '<joint name="b">: a free joint\'s damping': mjcf(
        body("a") + body("b", joint='type="free" damping="1"'),
        '<equality><weld body1="a_link" body2="b_link"/></equality>',
    ),
    '<joint name="hung">: a free joint\'s damping': mjcf(
        '<site name="hook"/>' + body("hung", SITES, 'type="free" damping="1"'),
        '<tendon><spatial stiffness="1"><site site="hook"/><site site="tip"/></spatial></tendon>',
    ),
    '<body name="b_link">: gravcomp': mjcf(
        body("a")
        + body("b", joint='actuatorgravcomp="true"').replace("<body", '<body gravcomp="1"')
    ),
    "<dcmotor>: a motor's cogging": actuator(DC_MOTOR.format('cogging="0.1 6 0"')),
    "<dcmotor>: a motor's cogging or LuGre": actuator(
        DC_MOTOR.format('lugre="100 1 0.1 0.2 0.01"')
    ),
    '<body name="a_link">: gravcomp': mjcf(body("a")).replace("<body", '<body gravcomp="1"'),
    "<option>: the drag of a fluid": mjcf(body("a"), '<option viscosity="0.1"/>'),
    '<joint name="cam">: a polycoef that is not linear': mjcf(
        body("a", body("b")),
        '<equality><joint name="cam" joint1="a" joint2="b" polycoef="0 1 1 0 0"/></equality>',
    ),
    '<fixed name="t">: a spring with a dead band': tendon('stiffness="1" springlength="0 1"'),
    '<spatial name="t">: a spatial tendon that wraps': tendon('stiffness="1"', WRAPPED, "spatial"),
    '<motor name="m">: an actuator on a site': actuator('<motor name="m" site="tip"/>'),
    "<adhesion>: an actuator on a site": actuator('<adhesion body="a_link" ctrlrange="0 1"/>'),
    "<damper>: an actuator that cannot drive": actuator('<damper joint="a" ctrlrange="0 1"/>'),
    "<muscle>: a muscle": actuator('<muscle joint="a" lengthrange="0 1"/>'),
    "<motor>: an actuator with a nonlinear": actuator('<motor joint="a" damping="0 1"/>'),
    "<motor>: an actuator on a ball joint": mjcf(body("a", joint='type="ball"')),
    "<tendon>: in URDF, only connect": urdf(
        arm("a"), "<mujoco><equality><tendon/></equality></mujoco>"
    ),
    "<fixed>: a tendon is read only": urdf(arm("a"), "<mujoco><tendon><fixed/></tendon></mujoco>"),
}


@pytest.mark.parametrize("message", OMITTED)
def test_what_is_not_modelled_is_refused_by_name_until_trusted(message):
    if "yields" in message and not hasattr(mujoco.MjModel, "jnt_springyield"):
        pytest.skip("this MuJoCo has no springs that yield")
    with pytest.raises(mb.DescriptionError, match=rf"text:\d+: .*{message}.*--trust ignored"):
        mb.load(OMITTED[message]).refuse_likely_mistakes()
    mb.load(OMITTED[message], trust=["ignored"]).refuse_likely_mistakes()


@pytest.mark.parametrize(
    "text",
    [
        tendon("", WRAPPED, "spatial"),
        actuator(DC_MOTOR.format("")),
        mjcf(body("a"), f'<option gravity="0 0 0"/>{MOTOR}').replace("<body", '<body gravcomp="1"'),
        mjcf(body("a", geom=INERTIAL + NUT), NUT_MESH + MOTOR),
        mjcf(body("a", joint='actuatorgravcomp="true"')).replace("<body", '<body gravcomp="1"'),
        mjcf(
            '<geom type="hfield" hfield="hills"/><light/><camera name="eye"/>' + body("a"),
            """<size memory="900G"/><option collision="predefined"/>
            <extension><plugin plugin="unknown"/></extension><sensor><plugin/></sensor>
            <asset><texture name="wood" file="wood.png"/><material name="m" texture="wood"/>
            <hfield file="hills.png" size="1 1 1 1"/><mesh file="unused.obj"/></asset>"""
            + MOTOR,
        ),
    ],
)
def test_what_bears_on_no_effort_is_no_obstacle(text):
    robot = mb.load(text)
    assert (robot.joints, robot.warnings) == (["a"], [])


def speed_limit(joint):
    return f'<custom><numeric name="velocity_limit:{joint}" data="3"/></custom>'


def replicated(count, inside):
    return mjcf(body("a") + f'<replicate count="{count}">{inside}</replicate>')


DOUBLING = "".join(
    f'<body name="n{i + 1}"><attach body="n{i}" prefix="a"/><attach body="n{i}" prefix="b"/></body>'
    for i in range(40)
)
REFUSED = {
    'text:4: .*<joint name="a">: MuJoCo refuses it: .*unrecognized attribute: .dampng': mjcf(
        body("a", joint='dampng="1"')
    ),
    'text:3: .*<body name="a_link">: MuJoCo refuses it: mass': mjcf(body("a", geom="")),
    "<motor>: MuJoCo refuses it: unknown transmission target 'a'": mjcf(body("b")),
    "<plugin>: MuJoCo's plugins are not run": actuator('<plugin plugin="mujoco.pid" joint="a"/>'),
    "<geom>: a plugin, which is not run, shapes": mjcf(body("a", geom=NUT), NUT_MESH),
    '<flexcomp name="f">: deformable': mjcf(body("a") + '<flexcomp name="f"/>'),
    "<include>: XML text may not name other files": mjcf('<include file="a.xml"/>'),
    "unknown moving joint 'b'": mjcf(body("a"), speed_limit("b")),
    "<compiler>: with fusestatic": mjcf(
        f"<body>{ROD}</body>{body('a')}", '<compiler fusestatic="true" settotalmass="3"/>'
    ),
    "there is no moving joint": mjcf("", ""),
    "more moving joints than the limit of 1000": replicated(1001, body("b")),
    "more links than the limit of 5000": replicated(2000, "<body><body><body/></body></body>"),
    "more copies than the limit": replicated(100, '<replicate count="100"/>'),
    "more geoms and sites than the limit": replicated(4000, ROD * 6),
    "<composite>: there are more links": mjcf('<composite type="cable" count="9000 1 1"/>'),
    "<attach>: there are more links": mjcf(f'<body name="n0"/>{DOUBLING}'),
    "more loops than the limit of 250": mjcf(
        body("a"), "<equality>" + '<connect body1="a_link" anchor="0 0 0"/>' * 251 + "</equality>"
    ),
}


@pytest.mark.parametrize("message", REFUSED)
def test_an_error_names_its_cause(message):
    with pytest.raises(mb.DescriptionError, match=message):
        mb.load(REFUSED[message])


def test_without_mujoco_the_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "mujoco", None)
    for name in [name for name in sys.modules if name.startswith("mb_dynamics.description.mjcf.")]:
        monkeypatch.delitem(sys.modules, name)
    with pytest.raises(mb.DescriptionError, match=r"pip install 'mb_dynamics\[mjcf\]'"):
        mb.load(mjcf(body("a")))


@pytest.mark.parametrize(
    ("tags", "efforts"),
    [
        ('<motor joint="a"/>', (-inf, inf)),
        ('<motor joint="a" gear="-10" ctrlrange="-1 2"/>', (-20, 10)),
        ('<general joint="a" gainprm="3" ctrlrange="-1 2" forcerange="-5 5"/>', (-3, 5)),
        ('<cylinder joint="a" area="2" ctrlrange="0 3"/>', (0, 6)),
        ('<motor joint="a" gear="-2" ctrlrange="-1 inf"/>', (-1e9, 2)),
        ('<motor joint="a" ctrlrange="-1e30 1e20"/>', (-inf, inf)),
        ('<position joint="a" ctrlrange="-1 1"/>', (-inf, inf)),
        ('<position joint="a" forcerange="-1 1"/><motor joint="a" ctrlrange="0 2"/>', (-1, 3)),
        ('<general joint="a" dyntype="integrator" ctrlrange="-1 1" actrange="-4 4"/>', (-4, 4)),
    ],
)
def test_the_actuators_give_the_effort_limits(tags, efforts):
    assert mb.load(actuator(tags)).limits["a"].effort_range == efforts


def test_a_tendons_range_bounds_the_sum_of_its_actuators():
    motors = '<motor tendon="t" gear="2"/>' * 2
    text = tendon('actuatorfrcrange="-3 1"').replace('<motor joint="a"/>', motors)
    assert mb.load(text).limits["t"].effort_range == (-6, 2)


def test_a_least_tension_is_not_dropped_in_silence():
    text = actuator('<motor joint="a" ctrlrange="-3 -1"/>')
    with pytest.raises(mb.DescriptionError, match="always exerts a negative effort"):
        mb.Feedforward(mb.load(text))
    [warning] = mb.load(text, trust=["ignored"]).warnings
    assert warning.endswith("the upper bound -1 is taken as 0")


def test_a_joint_without_a_motor_keeps_within_both_of_its_bounds():
    text = mjcf(body("a", joint='actuatorfrcrange="-3 5" range="-inf 90"'), "")
    limits = mb.load(text, actuators=["a"]).limits["a"]
    assert (*limits.effort_range, limits.upper) == pytest.approx((-3, 3, radians(90)))


def test_a_joint_has_its_limits_and_starts_at_its_reference():
    joint = 'range="10 80" ref="45" actuatorfrcrange="-7 7"'
    robot = mb.load(mjcf(body("a", joint=joint), speed_limit("a")))
    limits = robot.limits["a"]
    assert (limits.lower, limits.upper, limits.effort) == pytest.approx(
        (radians(10), radians(80), 7)
    )
    assert (limits.velocity, *robot.home) == pytest.approx((3, radians(45)))


def test_an_actuator_of_a_disabled_group_is_no_motor():
    motors = '<actuator><motor joint="a"/><motor joint="b" group="2"/></actuator>'
    text = mjcf(body("a", body("b")), f'<option actuatorgroupdisable="2"/>{motors}')
    assert mb.load(text).actuators == ["a"]


@pytest.mark.parametrize(
    ("keys", "home"),
    [
        ('<key name="up" qpos="1 1"/>', 0),
        ('<key qpos="1 1"/><key name="home" qpos="2 2"/>', 2),
        ('<key name="home" qpos="2 0"/>', 0),
    ],
)
def test_the_key_home_is_home_if_it_meets_the_equalities(keys, home):
    sections = f'<equality><joint joint1="a" joint2="b"/></equality><keyframe>{keys}</keyframe>'
    assert mb.load(mjcf(body("a", body("b")), sections)).home == pytest.approx([home, home])


def test_a_key_is_home_if_the_reference_is_beyond_a_limit():
    text = mjcf(body("a", joint='range="20 90"'), '<keyframe><key qpos="1"/></keyframe>')
    assert mb.load(text).home == pytest.approx([1])


def test_links_and_sites_lie_where_mujoco_has_them_at_home():
    key = '<keyframe><key name="home" qpos="0.4 0.5 0.1 0.7 0.5"/></keyframe>'
    text = mjcf(body("a", body("b", SITES, 'type="ball" pos="0.1 0.2 0"'), 'ref="20"'), key + MOTOR)
    data = mujoco.MjData(model := mujoco.MjModel.from_xml_string(text))
    data.qpos[:] = model.key("home").qpos
    mujoco.mj_kinematics(model, data)
    for link, position in (("tip", data.site("tip").xpos), ("b_link", data.body("b_link").xpos)):
        assert mb.load(text, task=f"{link}:x,y,z").home_coordinates == pytest.approx(position)


def test_unnamed_things_get_names_that_are_free():
    unnamed = (
        f'<body name="arm"><joint/><joint axis="1 0 0"/>{ROD}<body><joint/>{ROD}</body></body>'
    )
    robot = mb.load(mjcf(unnamed + body("arm_joint"), ""))
    assert robot.joints == ["arm_joint_2", "arm_joint_3", "body2_joint", "arm_joint"]


def test_onshapes_names_close_no_loop_in_mjcf():
    text = mjcf(body("a", '<site name="closing_x_1"/>') + body("b", '<site name="closing_x_2"/>'))
    assert mb.load(mb.load(text).urdf).mobility == 2


def test_a_scene_has_a_free_base_and_a_loose_object():
    text = mjcf(
        f'<body name="trunk"><freejoint/>{ROD}{body("a")}</body><body><freejoint/>{ROD}</body>'
    )
    with pytest.raises(mb.DescriptionError, match=r"text:3.*'trunk' floats freely.*--trust base"):
        mb.load(text).refuse_likely_mistakes()
    robot = mb.load(text, trust=["base"])
    robot.refuse_likely_mistakes()
    assert robot.joints == ["a"]


@pytest.fixture
def write(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write(name, text):
        (path := tmp_path / name).parent.mkdir(exist_ok=True)
        path.write_text(text)
        return name

    return write


def test_included_and_attached_files_are_read_and_named_in_errors(write):
    write("parts/inner.xml", f"<mujocoinclude>{body('a')}</mujocoinclude>")
    write("parts/outer.xml", '<mujoco><include file="inner.xml"/></mujoco>')
    write("parts/tool.xml", mjcf(body("a", joint='ref="10"')))
    bodies = '<include file="parts/outer.xml"/><attach model="tool" body="a_link" prefix="tool_"/>'
    top = write(
        "top.xml", mjcf(bodies, '<asset><model name="tool" file="parts/tool.xml"/></asset>')
    )
    robot = mb.load(top)
    assert (robot.name, robot.joints, robot.actuators) == ("top", ["a", "tool_a"], ["tool_a"])
    write("parts/tool.xml", mjcf(body("a", joint='stiffness="1 1"')))
    assert mb.load(top).warnings[0].startswith("parts/tool.xml:4: ")
    write("parts/inner.xml", f"<mujoco>{body('a', joint='type=' + repr('hing'))}</mujoco>")
    with pytest.raises(mb.DescriptionError, match=r"^parts/inner.xml:2: .*invalid keyword"):
        mb.load(top)


@pytest.mark.parametrize(
    ("message", "included"),
    [
        ("b.xml:1: <include>: 'a.xml' includes itself", '<include file="a.xml"/>'),
        ("there is no file 'd.xml'", '<include file="d.xml"/>'),
        ("exceed the limit of 250 files", '<include file="c.xml"/>' * 250),
        ("exceed the limit of 16 MiB", '<include file="large.xml"/>' * 9),
        ("nest deeper than the limit", "<body>" * 62 + "</body>" * 62),
    ],
    ids=lambda text: text[:20],
)
def test_the_limits_hold_for_all_files_together(write, message, included):
    write("c.xml", "<mujoco/>")
    write("large.xml", f"<mujoco>{' ' * 2**21}</mujoco>")
    write("b.xml", f"<mujoco>{included}</mujoco>")
    with pytest.raises(mb.DescriptionError, match=message):
        mb.load(write("a.xml", mjcf(body("a", '<include file="b.xml"/>'))))


@pytest.mark.parametrize(
    "geom",
    [
        INERTIAL + '<geom type="mesh" mesh="part"/>',
        ROD + '<geom type="mesh" mesh="part" density="0"/>',
        ROD + '<geom type="box" mesh="part" mass="0"/>',
        ROD + '<geom type="mesh" mesh="part" group="5"/>',
    ],
)
def test_a_missing_mesh_without_mass_is_no_obstacle(write, geom):
    text = mjcf(body("a", geom=geom), f'<compiler inertiagrouprange="0 4"/>{MESH}')
    plain = mb.load(
        mjcf(
            body("a", geom=geom.partition('<geom type="mesh"')[0].partition('<geom type="box"')[0])
        )
    )
    robot = mb.load(write("robot.xml", text))
    assert robot.mechanism.links["a_link"].mass == plain.mechanism.links["a_link"].mass


def test_a_missing_mesh_with_mass_is_refused_by_name(write):
    text = mjcf(body("a", geom='<geom type="mesh" mesh="part"/>'), MESH)
    with pytest.raises(
        mb.DescriptionError, match=r"robot.xml:5: .*'part' gives.*part.stl' is missing"
    ):
        mb.load(write("robot.xml", text))


@pytest.mark.parametrize("inertial", ["", INERTIAL])
def test_a_mesh_has_mujocos_mass_and_is_drawn_in_its_place(write, tmp_path, inertial):
    geom = (
        f'{inertial}<geom type="mesh" mesh="part" pos="0 0.1 0" euler="10 20 30" rgba="1 0 0 1"/>'
    )
    path = write(
        "model/robot.xml", mjcf(body("a", geom=geom), f'<compiler meshdir="../stl"/>{MESH}')
    )
    (tmp_path / "stl").mkdir()
    (box := trimesh.creation.box([0.1, 0.2, 0.3])).apply_translation([0.3, 0.1, 0.2])
    box.export("stl/part.stl")
    robot, model = mb.load(path), mujoco.MjModel.from_xml_path(path)
    assert robot.mechanism.links["a_link"].mass == model.body_mass[1]
    assert 'filename="../stl/part.stl"' in robot.urdf
    [shape] = read_shapes(document_of(robot), "visual")["a_link"]
    drawn = (box.vertices * shape.scale) @ rotation_from_rpy(shape.rpy).T + shape.xyz
    mujoco.mju_quat2Mat(rotation := np.empty(9), model.geom_quat[0])
    expected = model.mesh_vert @ rotation.reshape(3, 3).T + model.geom_pos[0]
    assert np.sort(drawn, axis=0) == pytest.approx(np.sort(expected, axis=0), abs=1e-6)
    assert list(shape.color) == [1, 0, 0, 1]


def test_mujocos_warnings_reach_the_user_and_no_log_file(write, tmp_path):
    path = write("robot.xml", mjcf(body("a", joint='damping="nan"')))
    with pytest.raises(mb.DescriptionError, match=r"robot\.xml:4"):
        mb.load(path)
    assert [each.name for each in tmp_path.iterdir()] == ["robot.xml"]


@pytest.mark.parametrize("axis", ["0 1 0", "0 0 1", "0 1 1"])
@pytest.mark.parametrize("shown_by", ["hinge", "key"])
def test_a_balls_wide_swing_is_its_yaw_which_cannot_lock(axis, shown_by):
    direction = unit(np.array(axis.split(), float))
    key = f'<keyframe><key name="home" qpos="0 1 {" ".join(map(str, direction))}"/></keyframe>'
    above = f'axis="{axis}"' if shown_by == "hinge" else 'type="slide"'
    text = mjcf(body("a", body("b", joint='type="ball"'), above), key * (shown_by == "key"))
    [yaw] = (joint for joint in mb.load(text).mechanism.joints if joint.name == "b_yaw")
    assert abs(yaw.axis @ direction) > 0.7
