"""What an exported world says. These need no Gazebo."""

import sys

import numpy as np
import pytest
from gazebo.samples import MOTOR, SAMPLES, World, light_wrist, sample
from lxml import etree
from scipy.spatial.transform import Rotation

import mb_dynamics as mb
from mb_dynamics.cli.main import main
from mb_dynamics.gazebo.physics import GazeboPhysics
from mb_dynamics.model.mechanism import LinkFrame
from mb_dynamics.model.spatial import Inertia, Pose
from support import robot_named
from support.families import four_bar
from support.snippets import arm, pendulum, urdf

NAMED = ["delta", "irsbot2", "delta4", "stewart/", "delta_rounded/"]


def assert_both_refuse(robot, message):
    with pytest.raises(mb.DescriptionError, match=message):
        World(robot)
    with pytest.raises(mb.DescriptionError, match=message):
        GazeboPhysics(robot, 2.5e-4)


def numbers(element, path, default=""):
    return np.array(element.findtext(path, default).split(), dtype=float)


def pose_of(element):
    xyz, rpy = numbers(element, "pose", "0 0 0 0 0 0").reshape(2, 3)
    return Pose(Rotation.from_euler("xyz", rpy).as_matrix(), xyz)


def inertia_of(link):
    inertial = link.find("inertial")
    names = [[f"inertia/i{min(a, b)}{max(a, b)}" for a in "xyz"] for b in "xyz"]
    moments = np.array([[float(inertial.findtext(name)) for name in row] for row in names])
    own = Inertia(float(inertial.findtext("mass")), np.zeros(3), moments)
    return own.moved(pose_of(link) @ pose_of(inertial))


@pytest.mark.parametrize("name", [*NAMED, *sorted(set(SAMPLES) - {"remote_mimic"})])
def test_a_model_is_a_tree_of_possible_bodies_with_names_of_their_own(name):
    world = World(sample(name) if name in SAMPLES else robot_named(name), step=1e-6)
    parents = {j.findtext("child"): j.findtext("parent") for j in world.joints.values()}
    assert len(parents) == len(world.joints)
    reached = ["world"]
    for link in reached:
        reached += [child for child, parent in parents.items() if parent == link]
    assert sorted(reached[1:]) == sorted(world.links)
    assert {link for weld in world.welds for link in weld} <= set(world.links)
    names = world.model.xpath("link/@name | joint/@name | frame/@name")
    assert len(set(names)) == len(names)
    for link in world.links.values():
        least, middle, most = np.linalg.eigvalsh(inertia_of(link).rotational)
        assert inertia_of(link).mass > 0
        assert least > 0
        assert least + middle >= most * (1 - 1e-12)


@pytest.mark.parametrize("name", ["delta", "irsbot2", "delta_ball_joints/", "delta_rounded/"])
def test_a_model_is_the_robot_assembled_with_its_actuators_at_zero(name):
    robot = robot_named(name)
    world, mechanism = World(robot), robot.mechanism
    configuration = robot.system.at([world.offset(joint) for joint in robot.joints])
    assert configuration.loop_gap < 1e-9
    assert not configuration.positions[mechanism.actuated].any()
    assert len(world.welds) == len(mechanism.loops)
    for joint in mechanism.moving_joints:
        element, expected = world.joints[joint.name], configuration.pose(LinkFrame(joint.child))
        pose = pose_of(world.links[element.findtext("child")]) @ pose_of(element)
        np.testing.assert_allclose(pose.position, expected.position, atol=1e-9)
        axis = pose.rotation @ numbers(element, "axis/xyz")
        np.testing.assert_allclose(axis, expected.rotation @ joint.axis, atol=1e-9)
    found = sum(map(inertia_of, list(world.links.values())[1:]), Inertia())
    moving = {link: own for link, own in mechanism.links.items() if link != mechanism.root}
    whole = sum(
        (own.moved(configuration.pose(LinkFrame(link))) for link, own in moving.items()), Inertia()
    )
    for part in ("mass", "center", "rotational"):
        np.testing.assert_allclose(getattr(found, part), getattr(whole, part), atol=1e-7)


def test_an_actuator_that_cannot_start_at_zero_is_reported_with_its_offset():
    assert not any("its zero" in warning for warning in World(sample("geared")).warnings)
    world = World(sample("geared_off_zero"))
    assert "'crank_pin' has an offset" in world.warnings[0]
    assert "add 0.7 " in world.warnings[0]
    tags = "limit/lower", "limit/upper", "limit/effort", "dynamics/spring_reference"
    found = [float(world.joints["crank_pin"].findtext(f"axis/{tag}")) for tag in tags]
    assert found == pytest.approx([0.2 - 0.7, 2 - 0.7, 50, 0.9 - 0.7])


def test_a_start_away_from_home_is_reported():
    assert "not at home; drive it to crank_pin=0.7" in World(sample("geared")).warnings[0]
    assert not any("not at home" in text for text in World(sample("geared_off_zero")).warnings)


def test_only_actuators_keep_their_effort_and_velocity_limits():
    joints = World(sample("rack")).joints | {"motor": World(sample("finger")).joints["a"]}
    assert [tag.tag for tag in joints["b"].find("axis/limit")] == ["lower", "upper"]
    assert joints["motor"].findtext("axis/limit/velocity") == "100.0"


def test_a_start_beyond_a_stop_is_refused():
    limit = '<limit lower="0.3" upper="1" effort="9" velocity="9"/>'
    assert_both_refuse(mb.load(pendulum(limit, kind="revolute")), "beyond a limit of hinge")
    design = four_bar()
    design.pairs[1].extras = limit
    in_loop = design.urdf().replace('pin" type="continuous"', 'pin" type="revolute"')
    assert_both_refuse(mb.load(in_loop), f"{design.pairs[1].name}.*far beyond its stops")


def test_an_impossible_inertia_is_refused_unless_rounding_explains_it():
    def with_izz(izz):
        return mb.load(pendulum().replace('izz="0.1"', f'izz="{izz}"'))

    assert_both_refuse(with_izz(0.12), "impossible inertia of hinge_link")
    world = World(with_izz(0.111))
    assert not world.warnings
    moments = np.diag(inertia_of(world.links["hinge_link"]).rotational)
    assert moments == pytest.approx([0.0105, 0.1005, 0.111])


def test_a_lower_effort_bound_adds_no_tag_that_sdf_lacks():
    world = World(mb.load(pendulum(settings='<actuator joint="hinge" min_effort="0"/>')))
    assert not len(world.joints["hinge"].find("axis/limit"))


def test_a_damper_that_gazebo_gets_wrong_is_refused_with_a_step_that_will_do(tmp_path, capsys):
    # With the arm free the wrist has 3.5e-4 - 5.35e-3² / 0.71 kg m², and the step adds 2.5e-4.
    (path := tmp_path / "wrist.urdf").write_text(SAMPLES["damped_dry"]())
    export = ["export", str(path), "--to", "sdf", "-o", str(output := tmp_path / "wrist.sdf")]
    assert main(export) == 1
    error = capsys.readouterr().err
    assert "misses up to 45% of the efforts, damping and spring forces on b," in error
    assert error.endswith("set --step to 2e-06\n")
    assert main([*export, "--step", "0"]) == 1
    assert not output.exists()
    assert main([*export, "--step", "2e-06"]) == 0
    assert etree.parse(output).findtext("world/physics/max_step_size") == "2e-06"
    assert not World(mb.load(light_wrist('damping="1"', ""))).warnings
    with pytest.raises(mb.DescriptionError, match="too light for their dampers"):
        GazeboPhysics(sample("damped_dry"), 1e-3)


def test_only_a_coupling_that_cannot_be_built_is_refused():
    assert not World(sample("finger")).warnings
    assert_both_refuse(sample("remote_mimic"), r"cannot enforce the coupling of c\.")


def test_a_gear_that_could_turn_for_ever_on_a_moving_link_is_refused():
    follower = arm("b", "a_link", '<mimic joint="a"/>', xyz="1 0 0")
    assert_both_refuse(mb.load(urdf(arm("a"), follower, settings=MOTOR)), "needs limits")


@pytest.mark.parametrize(
    ("harmless", "lost"),
    [
        ("<turnGravityOff>False</turnGravityOff>", "<turnGravityOff>true</turnGravityOff>"),
        ("<gravity>1</gravity>", "<gravity>0</gravity>"),
        ("<dampingFactor>0.0</dampingFactor>", '<dampingFactor value="0.01"/>'),
        ('<plugin filename="gz-sim-imu-system"/>', '<plugin filename="gz-sim-lift-drag-system"/>'),
        (
            "<plugin><mimicJoint>b</mimicJoint></plugin>",
            "<plugin><mimicJoint>c</mimicJoint></plugin>",
        ),
    ],
)
def test_a_gazebo_tag_with_a_force_or_a_coupling_is_refused(harmless, lost):
    def world(tag):
        tags = f'{arm("c")}<gazebo reference="a_link">{tag}</gazebo></robot>'
        return World(mb.load(SAMPLES["gears"]().replace("</robot>", tags)))

    assert "<gazebo> tags are left out" in world(harmless).warnings[-1]
    with pytest.raises(mb.DescriptionError, match="the export would lose it"):
        world(lost)


def test_a_coupling_that_a_loop_enforces_adds_nothing():
    tie = '<axis xyz="0 1 0"/>'
    start, end = robot_named("irsbot2").urdf.split('<joint name="left_tie_pin"')
    end = end.replace(tie, f'{tie}<mimic joint="left_motor"/>', 1)
    robot = mb.load(f'{start}<joint name="left_tie_pin"{end}')
    world = World(robot)
    assert len(robot.mechanism.couplings) == 1
    assert len(world.welds) == len(robot.mechanism.loops)
    assert not any("coupling" in warning for warning in world.warnings)


def test_names_stay_text_and_a_joint_keeps_its_name_before_a_link():
    world = World(sample("awkward_names"))
    assert world.model.get("name") == "my__robot___1"
    assert {"world_2", "crank_pin_2", "a & </link>_-->", "model"} <= set(world.links)
    assert {"crank_pin", "rocker_pin"} <= set(world.joints)
    assert "'rocker::pin'; it is 'rocker_pin' there" in world.warnings[0]
    assert world.warnings[-1].endswith("topic /model/my__robot___1/joint/crank_pin/cmd_force")


def test_shapes_are_kept_and_what_is_left_out_is_reported():
    box = '<origin xyz="0.5 0 0"/><geometry><box size="1 0.1 0.2"/></geometry>'
    red = '<material name="red"><color rgba="1 0 0 1"/></material>'
    tip = (
        f'<link name="tip"><visual>{box}{red}</visual><collision>{box}</collision>'
        '<collision><geometry><mesh filename="gone.stl"/></geometry></collision></link>'
        '<joint name="mount" type="fixed"><parent link="a_link"/><child link="tip"/>'
        '<origin xyz="1 0 0"/></joint><gazebo reference="tip"><mu1>0.3</mu1></gazebo>'
    )
    world = World(mb.load(urdf(arm("a"), tip, settings=MOTOR)))
    for tag in ("visual", "collision"):
        (shape,) = world.links["a_link"].findall(f"{tag}/geometry/box/../..")
        assert pose_of(shape).position.tolist() == [1.5, 0, 0]
        assert numbers(shape, "geometry/box/size").tolist() == [1, 0.1, 0.2]
    assert "1.0 0.0 0.0 1.0" in world.model.xpath("link/visual/material/diffuse/text()")
    assert world.model.find("frame[@name='tip']").get("attached_to") == "a_link"
    causes = "<collision> of tip", "<gazebo>"
    assert all(cause in warning for cause, warning in zip(causes, world.warnings, strict=True))


def test_the_command_adds_ros2_control_on_request(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    hardware = (
        '<ros2_control name="sim" type="system"><hardware>'
        "<plugin>gz_ros2_control/GazeboSimSystem</plugin></hardware>"
        '<joint name="{}"><state_interface name="position">'
        '<param name="initial_value">{}</param></state_interface></joint></ros2_control></robot>'
    )

    def export(text, to="sdf"):
        (tmp_path / "robot.urdf").write_text(text)
        status = main(["export", "robot.urdf", "--to", to, "-o", "out", "--ros2-control", "c.yaml"])
        return status, capsys.readouterr().err

    assert export(pendulum()) == (1, "error: --ros2-control: there is no file 'c.yaml'\n")
    (tmp_path / "c.yaml").touch()
    assert export(pendulum(), "urdf") == (1, "error: --ros2-control is only for --to sdf\n")
    assert not (tmp_path / "out").exists()
    assert "no <ros2_control>" in export(pendulum())[1]
    for name, joint, value, cause in (
        ("geared", "crank_pin", 0.5, "initial_value of 'crank_pin'"),
        ("gears", "a", 0.5, "initial_value of 'a'"),
        ("geared", "rocker_pin", 0, "would read 0 where the robot starts at rocker_pin="),
        ("geared_off_zero", "crank_pin", 0, "must start at crank_pin=0.7"),
    ):
        status, error = export(SAMPLES[name]().replace("</robot>", hardware.format(joint, value)))
        assert status == 1
        assert cause in error
    assert export(SAMPLES["geared"]().replace("</robot>", hardware.format("crank_pin", 0)))[0] == 0
    assert export(pendulum().replace("</robot>", hardware.format("hinge", 0.5))) == (0, "")
    plugin = etree.parse("out").find("world/model/plugin[@filename='gz_ros2_control-system']")
    assert plugin.get("name") == "gz_ros2_control::GazeboSimROS2ControlPlugin"
    assert plugin.findtext("parameters") == str(tmp_path / "c.yaml")


def test_without_gazebo_the_physics_says_what_to_install(monkeypatch):
    for name in ("gz.sim", "gz.sim9", "gz.sim8"):
        monkeypatch.setitem(sys.modules, name, None)
    with pytest.raises(ImportError, match="Install gz-sim"):
        GazeboPhysics(robot_named("delta"), 1e-3)
