"""One four-bar, closed in every dialect."""

import numpy as np
import pytest

import mb_dynamics as mb
from mb_dynamics.description.writing import standalone_urdf
from support.snippets import BOB, arm, pendulum, urdf

# The rocker's frame is turned, so that an axis read in the wrong frame shows.
TREE = (
    arm("crank")
    + arm("coupler", "crank_link", xyz="0 0 0.5")
    + arm("rocker", xyz="2 0 0")
    .replace('xyz="2 0 0"', f'xyz="2 0 0" rpy="0 0 {np.pi / 2}"')
    .replace("0 1 0", "1 0 0")
)
ON_COUPLER, ON_ROCKER, UNTURNED = "2 0 0.5", "0 0 1", f"0 0 {-np.pi / 2}"
ENDS = (
    f'<predecessor link="coupler_link"><origin xyz="{ON_COUPLER}"/></predecessor>'
    f'<successor link="rocker_link"><origin xyz="{ON_ROCKER}" rpy="{UNTURNED}"/></successor>'
    '<axis xyz="0 1 0"/>'
)
PROPOSED = (
    f'<parent link="coupler_link"/><parent_origin xyz="{ON_COUPLER}"/><parent_axis xyz="0 1 0"/>'
    f'<child link="rocker_link"/><child_origin xyz="{ON_ROCKER}"/><child_axis xyz="1 0 0"/>'
)


def dummy(name, parent, xyz, rpy="0 0 0"):
    return (
        f'<link name="{name}"/><joint name="{name}_frame" type="fixed"><parent link="{parent}"/>'
        f'<child link="{name}"/><origin xyz="{xyz}" rpy="{rpy}"/></joint>'
    )


def in_gazebo(inside, kind="revolute"):
    return (
        f'<gazebo><joint name="pin" type="{kind}"><parent>coupler_link</parent>'
        f"<child>rocker_link</child>{inside}</joint></gazebo>"
    )


def hinged(name, parent="coupler_link"):
    return (
        f'<joint name="pin" type="continuous"><parent link="{parent}"/><child link="{name}"/>'
        f'<origin xyz="{ON_COUPLER}"/><axis xyz="0 1 0"/></joint>'
    )


POSE = f"<pose>{ON_ROCKER} 0 0 0</pose>"
POINTS = dummy("closing_a_1", "coupler_link", ON_COUPLER)
POINTS += dummy("closing_a_2", "rocker_link", ON_ROCKER)
DIALECTS = {
    "constraint": f'<constraint name="pin" type="revolute">{ENDS}</constraint>',
    "proposal": f'<constraint name="pin" type="revolute">{PROPOSED}</constraint>',
    "proposal as loop_joint": f'<loop_joint name="pin" type="spherical">{PROPOSED}</loop_joint>',
    "loop_joint": '<loop_joint name="pin" type="continuous"><axis xyz="0 1 0"/>'
    f'<link1 link="coupler_link" xyz="{ON_COUPLER}"/>'
    f'<link2 link="rocker_link" xyz="{ON_ROCKER}" rpy="{UNTURNED}"/></loop_joint>',
    "drake": '<drake:ball_constraint><drake:ball_constraint_body_A name="coupler_link"/>'
    f'<drake:ball_constraint_p_AP value="{ON_COUPLER}"/>'
    '<drake:ball_constraint_body_B name="rocker_link"/>'
    f'<drake:ball_constraint_p_BQ value="{ON_ROCKER}"/></drake:ball_constraint>',
    "gazebo": in_gazebo(f"{POSE}<axis><xyz>1 0 0</xyz></axis>"),
    "gazebo, model axes": in_gazebo(
        f"{POSE}<axis><xyz>0 1 0</xyz><use_parent_model_frame>true</use_parent_model_frame></axis>"
    ),
    "gazebo, relative": in_gazebo(
        '<pose relative_to="base">2 0 1 0 0 0</pose><axis><xyz>0 1 0</xyz></axis>'
    ),
    "gazebo, ball": in_gazebo(POSE, "ball"),
    "detachable": '<link name="end"/>' + hinged("end") + "<gazebo><plugin filename="
    '"gz-sim-detachable-joint-system"><parent_link>rocker_link</parent_link>'
    "<child_link>end</child_link></plugin></gazebo>",
    "closed-loop plugin": '<gazebo><plugin name="p" filename="libmy_closed_loop_plugin.so">'
    "<joint>pin</joint><parent>coupler_link</parent><child>rocker_link</child>"
    f"<position>{ON_ROCKER}</position><rotation>0 0 0</rotation></plugin></gazebo>",
    "raisim": '<constraints nominal_config="0 0 0">'
    f'<pin body1="coupler_link" body2="rocker_link" anchor="{ON_COUPLER}"/></constraints>',
    "raisim, in plane": '<constraints nominal_config="0 0 0">'
    f'<equality body1="rocker_link" body2="coupler_link" anchor="{ON_ROCKER}">'
    '<axis xyz="0 1 0"/><axis xyz="0 1 1"/></equality></constraints>',
    "onshape, point": POINTS,
    "onshape, hinge": POINTS
    + dummy("closing_a_1_z", "coupler_link", "2 0.1 0.5")
    + dummy("closing_a_2_z", "rocker_link", "0.1 0 1"),
    "two parents": dummy("end", "rocker_link", ON_ROCKER, UNTURNED) + hinged("end"),
}


def four_bar(closure, settings='<actuator joint="crank"/>'):
    return urdf(TREE, closure, settings=settings)


def fall(robot):
    simulator = mb.Simulator(robot, tolerance=1e-11)
    simulator.step([3.0], 0.2)
    return [simulator.positions[robot.joints.index(name)] for name in ("crank", "rocker")]


@pytest.fixture(scope="module")
def expected():
    angles = fall(mb.load(four_bar(f'<loop name="pin" type="revolute">{ENDS}</loop>')))
    assert np.abs(angles).min() > 0.01
    return pytest.approx(angles, abs=1e-9)


@pytest.mark.parametrize("dialect", DIALECTS)
def test_every_dialect_moves_alike_and_is_exported_as_one_loop(dialect, expected):
    robot = mb.load(four_bar(DIALECTS[dialect]))
    exported = standalone_urdf(robot.urdf, robot.mechanism)
    assert exported.count("<loop ") == 1
    for read in (robot, mb.load(exported)):
        assert (len(read.mechanism.loops), read.mobility) == (1, 1)
        assert fall(read) == expected
    assert all("taken as a" in warning for warning in robot.warnings)


def beside_yaml(tmp_path, yaml):
    frames = dummy("A", "coupler_link", ON_COUPLER) + dummy("B", "rocker_link", ON_ROCKER)
    (tmp_path / "robot.urdf").write_text(four_bar(frames, settings=""))
    (tmp_path / "robot.yaml").write_text(yaml)
    return tmp_path / "robot.urdf"


GEPETTO = "closed_loop: [[A, B_frame]]\ntype: ['3D']\nname_mot: [crank]\n"


def test_gepetto_reads_the_yaml_beside_the_file(tmp_path, expected):
    robot = mb.load(path := beside_yaml(tmp_path, GEPETTO))
    assert fall(robot) == expected
    path.write_text(standalone_urdf(robot.urdf, robot.mechanism))
    assert len(mb.load(path).mechanism.loops) == 1
    assert fall(mb.load(path.read_text())) == expected


@pytest.mark.parametrize(("kind", "mobility"), [("FIXED", 0), ("UJOINT_YZ", 1), ("SPHERICAL", 2)])
def test_gepetto_retypes_joints(tmp_path, kind, mobility):
    path = beside_yaml(tmp_path, f"{GEPETTO}joint_name: [coupler]\njoint_type: [{kind}]")
    assert mb.load(path).mobility == mobility


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("B_frame", "B_fram", "unknown link or joint 'B_fram'"),
        ("'3D'", "", "closed_loop has 1 entries, but type has 0"),
        ("3D", "4d", "unknown loop type '4d'"),
        ("[crank]", "[crank", "not valid YAML"),
    ],
)
def test_a_bad_yaml_is_named(tmp_path, old, new, message):
    with pytest.raises(mb.DescriptionError, match=f"robot.yaml.*{message}"):
        mb.load(beside_yaml(tmp_path, GEPETTO.replace(old, new)))


@pytest.mark.parametrize("tag", ["coupling", "constraint"])
def test_a_coupling_relates_sums_of_joints(tag):
    coupling = f'<{tag} name="belt"><predecessor link="b_link"/><successor link="rotor_link"/>'
    parts = arm("a"), arm("b", "a_link"), arm("rotor"), f'{coupling}<ratio value="6"/></{tag}>'
    assert mb.load(urdf(*parts)).positions_at(["a", "b"], [0.1, 0.2]) == pytest.approx(
        [0.1, 0.2, 1.8]
    )


def test_drake_gives_the_rotor():
    transmission = (
        '<transmission><joint name="hinge"/><actuator name="m"><drake:gear_ratio value="10"/>'
        '<drake:rotor_inertia value="0.002"/></actuator></transmission>'
    )
    robot = mb.load(urdf(arm("hinge"), transmission))
    for read in (robot, mb.load(standalone_urdf(robot.urdf, robot.mechanism))):
        assert read.mechanism.reflected_inertias == {"hinge": pytest.approx(0.2)}


def test_a_planar_joint_falls_freely_in_its_plane():
    robot = mb.load(pendulum(kind="planar", settings=""))
    simulator = mb.Simulator(robot)
    simulator.step([], 0.1)
    assert robot.joints == ["hinge_x", "hinge_y", "hinge_angle"]
    assert np.abs(simulator.positions) == pytest.approx([0, 9.81 * 0.1**2 / 2, 0])


def test_the_export_keeps_what_it_does_not_read():
    mesh = '<visual><geometry><mesh filename="package://p/é.stl"/></geometry></visual>'
    robot = mb.load(pendulum().replace(BOB, f'{BOB}{mesh}<own:tag a="1"/>'), task="hinge_link:z")
    exported = standalone_urdf(robot.urdf, robot.mechanism)
    assert '<mesh filename="package://p/é.stl"/>' in exported
    assert '<own:tag a="1"/>' in exported
    assert mb.load(exported).coordinates == ["z"]


PROPERTIES = (
    "<limit><lower>-0.02</lower><upper>1e16</upper><effort>-1</effort></limit><dynamics>"
    "<damping>2</damping><friction>0.1</friction><spring_stiffness>30</spring_stiffness>"
    "<spring_reference>0.2</spring_reference></dynamics>"
)


@pytest.mark.parametrize(("kind", "joint"), [("revolute", "pin"), ("universal", "pin_1")])
def test_a_gazebo_loop_joint_keeps_its_limits_losses_and_spring(kind, joint):
    inside = f"{POSE}<axis><xyz>1 0 0</xyz>{PROPERTIES}</axis><axis2><xyz>0 1 0</xyz></axis2>"
    robot = mb.load(four_bar(in_gazebo(inside, kind)))
    plain = DIALECTS["two parents"].replace('"continuous"', '"revolute"')
    plain = plain.removesuffix("</joint>") + '<limit lower="-0.02" upper="9"/>'
    plain += '<dynamics damping="2" friction="0.1"/></joint>'
    settings = '<actuator joint="crank"/><spring joint="pin" stiffness="30" position="0.2"/>'
    expected = pytest.approx(fall(mb.load(four_bar(plain, settings))), abs=1e-8)
    for each in (robot, mb.load(standalone_urdf(robot.urdf, robot.mechanism))):
        assert (each.warnings, each.limits[joint].lower) == ([], -0.02)
        assert fall(each) == expected


def test_a_gazebo_loop_joint_whose_limits_are_zero_is_locked():
    locked = "<axis><xyz>1 0 0</xyz><limit><lower>0</lower><upper>0</upper></limit></axis>"
    assert mb.load(four_bar(in_gazebo(POSE + locked))).mobility == 0


def sprung(joint, inside="<springStiffness>4</springStiffness>"):
    return f'<gazebo reference="{joint}">{inside}</gazebo>'


@pytest.mark.parametrize(
    ("parts", "settings", "expected"),
    [
        (sprung("a"), "", (4, 0)),
        (sprung("a") + sprung("a", '<springReference value="0.3"/>'), "", (4, 0.3)),
        (
            sprung("a", "<axis><dynamics><spring_stiffness>5</spring_stiffness></dynamics></axis>"),
            "",
            (5, 0),
        ),
        (sprung("a"), '<spring joint="a" stiffness="7" position="-1"/>', (7, -1)),
    ],
)
def test_gazebo_springs_count_unless_the_joint_has_ours(parts, settings, expected):
    robot = mb.load(urdf(arm("a"), parts, settings=settings))
    for each in (robot, mb.load(standalone_urdf(robot.urdf, robot.mechanism))):
        (joint,) = each.mechanism.joints
        assert (joint.stiffness, joint.rest_position) == expected


@pytest.mark.parametrize("chosen", [["b"], ["b", "a"], ["c", "a"], ["a", "b"], []])
def test_an_export_has_the_actuators_that_were_chosen(chosen):
    motors = '<transmission><joint name="a"/></transmission>'
    text = urdf(*map(arm, "abc"), motors, settings='<actuator joint="b" rotor_inertia="0.5"/>')
    robot = mb.load(text, actuators=chosen)
    exported = standalone_urdf(robot.urdf, robot.mechanism)
    assert ("actuators=" in exported) == (chosen != ["a", "b"])
    for part in ("actuators", "unpowered", "held"):
        assert getattr(mb.load(exported).mechanism, part) == getattr(robot.mechanism, part)
    assert mb.load(exported, actuators=["a"]).mechanism.held == ("b",)


DAMPED = f"{POSE}<axis><xyz>1 0 0</xyz><dynamics><damping>2</damping></dynamics></axis>"
SUSPICIOUS = {
    "1 joints are marked dependent": pendulum().replace("<joint ", '<joint independent="false" '),
    "limits look like degrees": pendulum('<limit lower="-90" upper="90"/>', kind="revolute"),
    "outside its limits": pendulum('<limit lower="1" upper="2"/>', kind="revolute"),
    "unknown attribute 'command_effort'": pendulum('<limit effort="9" command_effort="8"/>'),
    "unknown element 'marker'": pendulum().replace(BOB, f'{BOB}<marker xyz="1 0 0"/>'),
}


def test_friction_in_a_gazebo_ball_joint_is_not_dropped():
    with pytest.raises(mb.DescriptionError, match="a ball joint has no limits, friction"):
        mb.Feedforward(mb.load(four_bar(in_gazebo(DAMPED, "ball"))))


@pytest.mark.parametrize("message", SUSPICIOUS)
def test_a_suspicious_description_is_warned_of(message):
    (warning,) = mb.load(SUSPICIOUS[message]).warnings
    assert message in warning


@pytest.mark.parametrize(
    "inside",
    [
        f'<origin xyz="{ON_ROCKER}"/>',
        '<axis xyz="1 0 0"/>',
        "<axis>1 0 0</axis>",
        '<axis><xyz>1 0 0</xyz><dynamics damping="2"/></axis>',
        '<limit lower="0" upper="1"/>',
    ],
)
def test_a_gazebo_joint_that_is_spelt_as_urdf_is_refused(inside):
    with pytest.raises(mb.DescriptionError, match="is SDF, not URDF"):
        mb.load(four_bar(in_gazebo(inside)))


def test_a_closed_loop_plugins_axis_is_not_guessed_in_a_spatial_loop():
    def loaded(axis):
        ends = f"<parent>b_link</parent><child>base</child>{axis}"
        plugin = f'<gazebo><plugin filename="libclosed_loop_plugin.so">{ends}</plugin></gazebo>'
        tilted = arm("b", "a_link", xyz="1 0 0").replace('axis xyz="0 1 0"', 'axis xyz="0 0 1"')
        return mb.load(urdf(arm("a"), tilted, plugin))

    with pytest.raises(mb.DescriptionError, match="lacks its hinge's axis"):
        loaded("").refuse_likely_mistakes()
    assert not loaded("<axis>0 1 0</axis>").mechanism.likely_mistakes
