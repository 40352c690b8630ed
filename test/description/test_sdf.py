"""What an SDF file means. `test/gazebo` checks its poses and joints against real Gazebo too."""

import numpy as np
import pytest

import mb_dynamics as mb
from mb_dynamics.cli.main import main
from mb_dynamics.design.appearance import shapes_of
from mb_dynamics.gazebo.export import sdf_world
from mb_dynamics.model.mechanism import LinkFrame
from support import DATA, snippets
from support.sdf_snippets import MOUNT, RandomSdf, arm, joint, link, model, plugin, sdf, weld, world

LEVER = (DATA / "cases" / "lever.sdf").read_text()
#: From Pinocchio, at 0.3 rad, 2 rad/s and 15 rad/s².
LEVER_EFFORT = 0.2915802938
TURNED = f"<pose>0 0 0 0 0 {np.pi / 2}</pose>"


def changed(text, *pairs):
    for old, new in zip(pairs[::2], pairs[1::2], strict=True):
        assert old in text
        text = text.replace(old, new)
    return text


def ends(parent, child):
    return f"<parent>{parent}</parent><child>{child}</child>"


def fall(robot, joints):
    simulator = mb.Simulator(robot, tolerance=1e-11)
    simulator.step([3.0], 0.1)
    return simulator.positions[[robot.joints.index(name) for name in joints]]


def position_of(robot, name):
    return robot.home_configuration.pose(LinkFrame(name)).position


def test_the_commands_give_the_efforts_and_convert_the_file(tmp_path, capsys):
    (motion := tmp_path / "motion.csv").write_text("t,drive,drive_vel,drive_acc\n0,0.3,2,15\n")
    lever, converted = str(DATA / "cases" / "lever.sdf"), str(tmp_path / "lever.urdf")
    assert main(["torques", lever, str(motion)]) == 1
    assert "--actuators" in capsys.readouterr().err
    assert main(["export", lever, "--actuators", "drive", "--to", "urdf", "-o", converted]) == 0
    for robot in ([lever, "--actuators", "drive"], [converted]):
        assert main(["torques", *robot, str(motion)]) == 0
        output = capsys.readouterr()
        assert (float(output.out.split(",")[-1]), output.err) == (pytest.approx(LEVER_EFFORT), "")


CLOSING = '<joint name="closing" type="revolute">'
LEVERS = {
    "ball": changed(LEVER, CLOSING, '<joint name="closing" type="ball">'),
    "universal": changed(LEVER, CLOSING, '<joint name="closing" type="Universal">'),
    "revolute2": changed(LEVER, CLOSING, '<joint name="closing" type="revolute2">'),
    "against the tree": changed(
        LEVER,
        f"{ends('crank', 'coupler')}<axis><xyz>0 -1 0",
        f"{ends('coupler', 'crank')}<pose>0.1 0 0 0 0 0</pose><axis><xyz>0 1 0",
        f"{ends('ground', 'crank')}<axis><xyz>0 -1 0",
        f'{ends("crank", "world")}<pose frame="crank"/><axis><xyz>0 1 0',
    ),
    "welded": changed(
        LEVER,
        f"{CLOSING}{ends('coupler', 'rocker')}<pose>0.2 0 0 0 0 0</pose>",
        '<link name="stub"><pose relative_to="rocker">0.2 0 0 0 0 0</pose><inertial><mass>0</mass>'
        "<inertia><ixx>0</ixx><iyy>0</iyy><izz>0</izz></inertia></inertial></link>"
        f"{weld('rocker', 'stub')}{CLOSING}{ends('coupler', 'stub')}",
    ),
    "plugin": LEVER[: LEVER.index(CLOSING)]
    + f'<plugin name="p" filename="libclosed_loop_plugin.so">{ends("coupler", "rocker")}'
    "<position>0.2 0 0</position></plugin></model></sdf>",
    "drake": LEVER[: LEVER.index(CLOSING)]
    + "<drake:ball_constraint>{}</drake:ball_constraint></model></sdf>".format(
        "".join(
            f"<drake:ball_constraint_{tag}>{text}</drake:ball_constraint_{tag}>"
            for tag, text in zip(
                ("body_A", "p_AP", "body_B", "p_BQ"),
                ("coupler", "0.28 0 0", "rocker", "0.2 0 0"),
                strict=True,
            )
        )
    ),
}


@pytest.mark.parametrize("form", LEVERS)
def test_every_form_of_a_loop_moves_alike(form):
    joints = ["drive", "knee", "pivot"]
    robot, plain = mb.load(LEVERS[form], actuators=["drive"]), DATA / "cases" / "xml_version.urdf"
    assert (robot.mobility, robot.warnings) == (1, [])
    assert fall(robot, joints) == pytest.approx(fall(mb.load(plain), joints), abs=1e-9)


def test_the_joint_that_closes_a_loop_can_be_the_motor():
    assert mb.load(LEVER, actuators=["closing"]).freedoms.driven == 1


@pytest.mark.parametrize(
    ("version", "axis", "expected"),
    [
        ("1.4", "<xyz>0 1 0</xyz>", [1, 0, 0]),
        ("1.5", "<xyz>0 1 0</xyz>", [0, 1, 0]),
        ("1.6", "<xyz>0 1 0</xyz><use_parent_model_frame>1</use_parent_model_frame>", [1, 0, 0]),
        ("1.7", '<xyz expressed_in="__model__">0 2 0</xyz>', [1, 0, 0]),
        ("1.11", "", [0, 0, 1]),
    ],
)
def test_an_axis_is_in_the_frame_of_its_version(version, axis, expected):
    turned = changed(arm("a", inside=TURNED), "<xyz>0 1 0</xyz>", axis)
    robot = mb.load(sdf(model(turned), version=version))
    assert robot.mechanism.moving_joints[0].axis == pytest.approx(expected)


@pytest.mark.parametrize(
    "pose",
    [
        TURNED,
        '<pose degrees="true">0 0 0 0 0 90</pose>',
        '<pose rotation_format="quat_xyzw">0 0 0 0 0 1 1</pose>',
    ],
)
def test_frames_place_links_and_can_be_the_task(pose):
    frames = f'<frame name="f">{pose}</frame><frame name="tip" attached_to="a">'
    frames += "<pose>1 0 0 0 0 0</pose></frame>"
    placed = arm("a", inside='<pose relative_to="f">2 0 0 0 0 0</pose>')
    robot = mb.load(sdf(model("<pose>0 0 5 0 0 0</pose>", frames, placed)), task="tip:z")
    assert position_of(robot, "tip") == pytest.approx([0, 3, 5])
    assert robot.positions_at(["z"], [4.5]) == pytest.approx([np.pi / 6])


@pytest.mark.parametrize("minor", range(4, 12))
def test_a_random_file_keeps_its_meaning_as_urdf(minor):
    robot = mb.load(RandomSdf(minor, f"1.{minor}").text)
    converted = mb.load(robot.urdf)
    assert (robot.mobility, robot.warnings) == (9 + 2 * (minor >= 8), [])
    for name, inertia in robot.mechanism.links.items():
        assert converted.mechanism.links[name].rotational.tolist() == inertia.rotational.tolist()


@pytest.mark.parametrize(
    ("text", "gravity"),
    [
        (sdf(model(arm("a"))), [0, 0, -9.81]),
        (world(model(arm("a"))), [0, 0, -9.8]),
        (world("<gravity>1 2 3</gravity>", model(arm("a"))), [1, 2, 3]),
        (
            world("<physics><gravity>1 2 3</gravity></physics>", model(arm("a")), version="1.5"),
            [1, 2, 3],
        ),
    ],
)
def test_gravity_is_the_worlds(text, gravity):
    assert mb.load(text).mechanism.gravity.tolist() == gravity


def test_a_link_has_sdfs_default_inertia_with_a_warning():
    robot = mb.load(sdf(model(link("b", inertial=""), joint("a", "base", "b"))))
    inertia = robot.mechanism.links["b"]
    assert (inertia.mass, inertia.rotational.tolist()) == (1, np.eye(3).tolist())
    assert "missing in b, and is SDF's default" in robot.warnings[0]


@pytest.mark.parametrize(
    ("solid", "inside"),
    [
        ("<box><size>2 1 0.4</size></box>", lambda x, y, z: (abs(y) < 0.5) & (abs(z) < 0.2)),
        (
            "<ellipsoid><radii>1 0.5 0.8</radii></ellipsoid>",
            lambda x, y, z: x**2 + (y / 0.5) ** 2 + (z / 0.8) ** 2 < 1,
        ),
        (
            "<capsule><radius>0.6</radius><length>0.8</length></capsule>",
            lambda x, y, z: x**2 + y**2 + (abs(z) - 0.4).clip(0) ** 2 < 0.36,
        ),
        ("<cone><length>2</length></cone>", lambda x, y, z: np.hypot(x, y) < (1 - z) / 2),
    ],
)
def test_an_automatic_inertia_is_the_integral_over_the_collision(solid, inside):
    collision = f"<collision><pose>1 0 0 0 0 0</pose><geometry>{solid}</geometry></collision>"
    body = link("b", collision, '<inertial auto="true"><density>3</density></inertial>')
    inertia = mb.load(sdf(model(body, joint("a", "base", "b")))).mechanism.links["b"]
    grid = np.mgrid[-0.99:1:0.02, -0.99:1:0.02, -0.99:1:0.02].reshape(3, -1)
    points = grid[:, inside(*grid)]
    mass, moment = 3 * 0.02**3 * points.shape[1], np.cov(points)
    assert inertia.mass == pytest.approx(mass, rel=3e-3)
    assert inertia.center == pytest.approx(np.add(points.mean(axis=1), [1, 0, 0]), abs=1e-3)
    expected = mass * (np.trace(moment) * np.eye(3) - moment)
    assert inertia.rotational == pytest.approx(expected, rel=5e-3, abs=1e-9)


def test_limits_friction_and_springs_are_read_whichever_way_a_joint_points():
    axis = (
        "<limit><lower>-1</lower><upper>2</upper><effort>9</effort><velocity>-1</velocity></limit>"
        "<dynamics><damping>0.3</damping><friction/><spring_stiffness>4</spring_stiffness>"
        "<spring_reference>0.5</spring_reference></dynamics>"
    )
    twin = '<limit lower="-1" upper="2" effort="9"/><dynamics damping="0.3"/>'
    spring = '<actuator joint="hinge"/><spring joint="hinge" stiffness="4" position="0.5"/>'
    expected = mb.load(snippets.pendulum(twin, spring, "revolute"))
    for hinge in (("base", "b", "0 1 0"), ("b", "base", "0 -1 0")):
        parts = link("b"), joint("hinge", *hinge[:2], axis=axis, xyz=hinge[2])
        robot = mb.load(sdf(model(*parts)), actuators=["hinge"])
        assert robot.limits == expected.limits
        assert fall(robot, ["hinge"]) == pytest.approx(fall(expected, ["hinge"]))


def test_equal_limits_hold_a_joint():
    def held(name, at):
        return arm(name, axis=f"<limit><lower>{at}</lower><upper>{at}</upper></limit>")

    robot = mb.load(sdf(model(arm("a"), held("b", 0), held("c", 0.4))))
    assert (robot.joints, robot.mobility, robot.home.tolist()) == (["a", "c"], 1, [0, 0.4])


GEARBOX = "<gearbox_reference_body>base</gearbox_reference_body><gearbox_ratio>3</gearbox_ratio>"
MIMIC = '<mimic joint="a"><multiplier>2</multiplier><offset>1</offset>'
MIMIC += "<reference>0.5</reference></mimic>"


@pytest.mark.parametrize(
    ("parts", "follower"),
    [
        (arm("b", axis=MIMIC), 0.2),
        (link("c") + joint("b", "base", "c", '<drake:mimic joint="a" multiplier="-2"/>'), -0.2),
        (arm("b") + "<plugin><joint>a</joint><mimicJoint>b</mimicJoint></plugin>", 0.1),
        (
            arm("b", xyz="0 0 1") + joint("g", "a_link", "b_link", GEARBOX, "gearbox"),
            -0.3,
        ),
        (
            link("b_link")
            + joint("b", "b_link", "world", xyz="0 0 1")
            + joint("g", "a_link", "b_link", GEARBOX, "gearbox"),
            0.3,
        ),
    ],
)
def test_joints_are_coupled(parts, follower):
    robot = mb.load(sdf(model(arm("a"), parts)))
    assert robot.positions_at(["a"], [0.1]) == pytest.approx([0.1, follower])


@pytest.mark.parametrize(
    ("pitch", "travel"),
    [
        ("<screw_thread_pitch>0.01</screw_thread_pitch>", 0.01),
        ("<thread_pitch>100</thread_pitch>", -2 * np.pi / 100),
    ],
)
def test_a_screw_travels_by_its_pitch(pitch, travel):
    robot = mb.load(sdf(model(link("nut"), joint("a", "base", "nut", pitch, "screw"))))
    assert robot.joints == ["a", "a_travel"]
    assert robot.positions_at(["a"], [1.0]) == pytest.approx([1, travel / (2 * np.pi)])


def test_the_spin_of_a_rod_between_two_balls_is_one_joint():
    rod = link("rod", "<pose>0 0 0 0.3 0.4 0.5</pose>")
    far = joint("far", "world", "rod", "<pose>1 0 0 0 0 0</pose>", "ball")
    text = sdf(model(rod, joint("near", "base", "rod", kind="ball"), far, arm("a")))
    assert mb.load(text).mobility == 2
    assert mb.load(text, lock=["near_3"]).mobility == 1


def test_motors_come_from_plugins_and_from_our_settings():
    def driving(library, name, joints):
        return plugin(library, name, "".join(f"<joint_name>{j}</joint_name>" for j in joints))

    arms = "".join(map(arm, "abc"))
    plugins = driving("joint-state-publisher", "JointStatePublisher", "abc")
    plugins += driving("joint-position-controller", "JointPositionController", "c")
    plugins += driving("apply-joint-force", "ApplyJointForce", "a")
    assert mb.load(sdf(model(arms, plugins))).actuators == ["c", "a"]
    settings = '<mb_dynamics><actuator joint="b" rotor_inertia="2"/></mb_dynamics>'
    assert mb.load(sdf(model(arms, settings))).mechanism.reflected_inertias == {"b": 2}
    rotor = "<drake:rotor_inertia>2</drake:rotor_inertia><drake:gear_ratio>3</drake:gear_ratio>"
    geared = sdf(model(link("b"), joint("a", "base", "b", rotor)))
    assert mb.load(geared).mechanism.reflected_inertias == {"a": 18}


def test_a_free_base_is_held_only_when_asked():
    backward = link("tip") + joint("b", "tip", "a_link")
    text = sdf(changed(model(backward, arm("a")), MOUNT, "<pose>0 0 1 0 0 0</pose>"))
    with pytest.raises(mb.DescriptionError, match=r'text:2: .*<link name="base">.*--trust base'):
        mb.Feedforward(mb.load(text, actuators=["a", "b"]))
    robot = mb.load(text, trust=["base"])
    assert (robot.warnings, position_of(robot, "base").tolist()) == ([], [0, 0, 1])
    assert set(robot.mechanism.carriers) == {"a_link", "tip"}


def test_a_world_gives_the_models_that_move_and_what_is_joined_to_them():
    table = f'<model name="table"><static>true</static>{arm("drawer", "top")}{link("top")}</model>'
    boxes = [f'<model name="{name}">{link("body")}</model>' for name in ("held", "loose")]
    robot = model(arm("a"), weld("a_link", "body", "held")).replace(">world<", ">table::top<")
    read = mb.load(world(table, *boxes, robot))
    assert (read.name, read.joints, read.warnings) == ("sample", ["a"], [])
    assert set(read.mechanism.carriers) == {"a_link", "held::body"}
    assert mb.load(world(model(arm("a"), name="x"), model(arm("a")))).joints == [
        "x::a",
        "sample::a",
    ]


def test_included_models_are_found_placed_and_drawn(tmp_path, monkeypatch):
    (tool := tmp_path / "library" / "tool").mkdir(parents=True)
    (tool / "flap.stl").touch()
    (tool / "model.config").write_text(
        '<model><sdf version="1.4">old.sdf</sdf><sdf version="1.10">new.sdf</sdf></model>'
    )
    visuals = (
        "<visual><geometry><mesh><uri>model://tool/flap.stl</uri></mesh></geometry></visual>"
        "<visual><pose>1 0 0 0 0 0</pose><geometry><sphere><radius>0.1</radius></sphere></geometry>"
        "<material><diffuse>1 0 0</diffuse></material></visual>"
        "<visual><geometry><box><size>broken</size></box></geometry></visual>"
    )
    flange = '<frame name="flange"><pose>0 0 -0.2 0 0 0</pose></frame>'
    inside = link("body") + flange + arm("hinge", "body", visuals)
    (tool / "new.sdf").write_text(
        sdf(f'<model name="tool"><pose>9 9 9 0 0 0</pose>{inside}</model>')
    )
    include = (
        "<include><uri>model://tool</uri><name>hand</name><placement_frame>flange</placement_frame>"
        "<pose>1 0 0 0 0 0</pose></include>"
    )
    sun = "<include><uri>https://fuel.example/Sun</uri></include>"
    (path := tmp_path / "cell.sdf").write_text(
        world(sun, model(include, joint("a", "base", "hand")))
    )
    with pytest.raises(mb.DescriptionError, match=r"cell.sdf:4: .*cannot find 'model://tool'"):
        mb.load(path)
    monkeypatch.setenv("GZ_SIM_RESOURCE_PATH", str(tool.parent))
    robot = mb.load(path)
    assert robot.joints == ["hand::hinge", "a"]
    assert position_of(robot, "hand::body") == pytest.approx([1, 0, 0.2])
    assert [warning.split(": ")[2] for warning in robot.warnings] == ["left out"]
    mesh, sphere = shapes_of(robot)["hand::hinge_link"]
    assert (tool / "flap.stl").samefile(mesh.filename)
    assert (sphere.radius, sphere.xyz, sphere.color) == (0.1, (1, 0, 0), (1, 0, 0, 1))


def test_xacro_generates_sdf_and_errors_name_the_macro(tmp_path):
    macro = f'<xacro:macro name="arm" params="n">\n{arm("${n}", kind="$(arg kind)")}</xacro:macro>'
    text = sdf(macro, model('<xacro:arm n="a"/><xacro:arm n="b"/>'))
    (path := tmp_path / "r.sdf.xacro").write_text(text)
    assert mb.load(path, arguments={"kind": "revolute"}).joints == ["a", "b"]
    with pytest.raises(mb.DescriptionError, match=r'r.sdf.xacro:4: .*<joint name="a">.*\'hinge\''):
        mb.load(path, arguments={"kind": "hinge"})


def test_an_export_beside_another_robot_is_read_as_gazebo_simulates_it():
    exported, _ = sdf_world(mb.load(snippets.pendulum()))
    read = mb.load(exported.replace("</world>", f"{model(arm('a'), name='other')}</world>"))
    assert read.joints == ["sample::hinge", "other::a"]
    assert "joints counted from its start" in read.warnings[0]


def test_a_comment_within_a_value_does_not_hide_it():
    text = changed(LEVER, "<pose>", "<pose><!-- x y z r p y -->\n", "<mass>", "<mass><!-- 9 -->")
    robot = mb.load(text, actuators=["drive"])
    assert mb.Feedforward(robot)([0.3], [2.0], [15.0])[0] == pytest.approx(LEVER_EFFORT)


@pytest.mark.parametrize(("version", "is_read"), [("1.6", 1), ("1.7", 0)])
def test_the_older_ways_to_name_a_frame_end_with_version_1_6(version, is_read):
    in_model = "<use_parent_model_frame>true</use_parent_model_frame>"
    parts = (
        arm("a", inside=TURNED, axis=in_model),
        arm("b", inside='<pose frame="a_link">1 0 0 0 0 0</pose>'),
    )
    mechanism = mb.load(sdf(model(*parts), version=version), trust=["ignored"]).mechanism
    assert mechanism.moving_joints[0].axis == pytest.approx([is_read, 1 - is_read, 0])
    assert mechanism.poses_at_zero["b_link"].position == pytest.approx([1 - is_read, is_read, 0])
