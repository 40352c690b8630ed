"""Joining links: trees, cuts, limbs and mistakes."""

import math

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import mb_dynamics as mb
from support import assert_same_efforts, robot_named, sway
from support.sameness import numbers_of, pose_of

BALL = mb.Sphere(0.05, mass=1.0)
TYPES = {
    "revolute": {"axis": (1, 2, 2)},
    "continuous": {"axis": "-y"},
    "prismatic": {"axis": (0, 3, 4)},
    "universal": {"axis": "z", "axis2": "x"},
    "spherical": {},
    "planar": {"axis": (1, 1, 0)},
    "fixed": {},
}
DEGREES_OF_FREEDOM = dict(zip(TYPES, (1, 1, 1, 2, 3, 3, 0), strict=True))


def rod(length, radius, mass):
    return mb.Cylinder.between((0, 0, 0), (length, 0, 0), radius, mass=mass)


def delta_design():
    delta = mb.Design("delta")
    d = delta.dimensions(arm_length=0.35, rod_length=0.8, rod_spacing=0.1)
    base = delta.link("base")
    platform = delta.link("platform", mb.Cylinder(0.045, 0.03, mass=1.1))
    limb, half = mb.Design("limb"), d.rod_spacing / 2
    shoulder, hand = limb.link("base"), limb.link("platform")
    arm = limb.link("arm", rod(d.arm_length, 0.03, 1.4))
    top, bottom = (
        limb.link(name, mb.Cylinder.between((0, -half, 0), (0, half, 0), 0.008, mass=mass))
        for name, mass in (("elbow_bar", 0.06), ("wrist_bar", 0.05))
    )
    limb.joint("motor", shoulder.at(0.2), arm, axis="y")
    limb.joint("elbow", arm.at(d.arm_length), top, axis="y")
    for side, y in (("a", half), ("b", -half)):
        link = limb.link(f"rod_{side}", rod(d.rod_length, 0.008, 0.14))
        limb.joint(f"top_{side}", top.at(y=y), link, axis="z")
        limb.joint(f"bottom_{side}", link.at(d.rod_length), bottom.at(y=y), axis="z")
    limb.joint("wrist", bottom, hand.at(0.045), axis="y")
    limb.actuator("motor")
    limb.home(motor=0.3, elbow=1.9, wrist=-2.2)
    for n, yaw in enumerate(np.radians([0, 120, 240]), 1):
        delta.attach(limb, {"base": base.at(yaw=yaw), "platform": platform.at(yaw=yaw)}, suffix=n)
    delta.task(platform, "x y z")
    return delta


def matrix(x, y, z, *rpy):
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = Rotation.from_euler("xyz", rpy).as_matrix(), (x, y, z)
    return pose


def test_a_delta_of_three_limbs_has_the_bundled_deltas_efforts():
    built, bundled = delta_design().build(), robot_named("delta")
    assert (built.warnings, built.actuators) == ([], bundled.actuators)
    motion = sway(bundled.home_coordinates, 0.2, np.linspace(0, 0.5, 50))
    assert_same_efforts(*(mb.Feedforward(robot).along(*motion) for robot in (built, bundled)))


@pytest.mark.parametrize("name", ["delta.urdf", "delta.urdf.xacro"])
def test_a_delta_loads_back_to_the_last_bit(name, tmp_path):
    design = delta_design()
    design.save(tmp_path / name)
    assert numbers_of(mb.load(tmp_path / name)) == numbers_of(design.build())


def test_the_parser_of_ros_reads_what_is_saved(five_bar, tmp_path):
    pinocchio = pytest.importorskip("pinocchio")
    slide = five_bar.link("slide", mb.Box((1, 1, 1), mass=2, color=(1, 0, 0)))
    five_bar.joint("table", "base", slide, "planar", axis="z")
    five_bar.save(path := str(tmp_path / "robot.urdf"))
    model = pinocchio.buildModelFromUrdf(path)
    masses = (link.mass for link in five_bar.build().mechanism.links.values())
    assert (model.nv, pinocchio.computeTotalMass(model)) == (7, pytest.approx(sum(masses)))


def test_loops_are_noticed_as_they_close(five_bar):
    assert five_bar.loops == ["tip"]
    five_bar.joint("guide", "base", "tool", "planar", axis="z")
    assert five_bar.loops == ["tip", "guide"]
    assert five_bar.build().mobility == 2


@pytest.mark.parametrize("kind", TYPES)
def test_a_joint_means_the_same_whichever_end_is_nearer_the_base(kind):
    here, there = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6), (0.3, -0.1, 0.2, -1.0, 0.7, 2.0)
    poses = []
    for names in ("ab", "ba"):
        design = mb.Design()
        ground, links = design.link("ground"), {name: design.link(name, BALL) for name in names}
        design.joint("bolts", ground, names[0], "fixed")
        design.joint("it", links["a"].at(*here), links["b"].at(*there), kind, **TYPES[kind])
        design.joint("other", "a", design.link("c", BALL), axis="x")
        robot = design.build()
        assert robot.mobility == DEGREES_OF_FREEDOM[kind] + 1
        values = dict(zip(sorted(robot.joints), (0.3, -0.8, 1.1, 0.5), strict=False))
        for positions in (robot.home, [values[joint] for joint in robot.joints]):
            a, b = (pose_of(robot, link, positions) for link in "ab")
            poses.append(np.linalg.inv(a @ matrix(*here)) @ b @ matrix(*there))
    np.testing.assert_allclose(poses[0], np.eye(4), atol=1e-14)
    np.testing.assert_allclose(poses[:2], poses[2:], atol=1e-14)


@pytest.mark.parametrize("kind", TYPES)
def test_a_cut_joint_allows_just_the_motion_that_it_does_in_the_tree(kind):
    design = mb.Design()
    ends = design.link("a").at(0.1, 0.2, 0.3, 1, 1, 1), design.link("b", BALL).at(0.2, yaw=0.5)
    design.joint("other", "a", design.link("c", BALL), axis="x")
    for name in ("kept", "twin"):
        design.joint(name, *ends, kind, **TYPES[kind])
    robot = design.build()
    (loop,) = robot.mechanism.loops
    assert (loop.name, loop.kind.value) == ("twin", kind.replace("continuous", "revolute"))
    assert robot.mobility == DEGREES_OF_FREEDOM[kind] + 1


NEEDS = {
    "actuator": lambda design: design.actuator("tip"),
    "home": lambda design: design.home(tip=-1.5),
    "spring": lambda design: design.spring("tip", 2.0),
    "task": lambda design: design.task("tool", "x tip"),
    "annotation": lambda design: design.annotate("<calibration/>", joint="tip"),
    "mention": lambda design: design.annotate('<gazebo reference="tip"/>'),
}


@pytest.mark.parametrize("need", NEEDS)
def test_a_joint_that_is_needed_is_never_lost_to_a_cut(need, five_bar):
    NEEDS[need](five_bar)
    robot = five_bar.build()
    assert robot.joints == ["motor1", "elbow1", "motor2", "elbow2", "tip"]
    assert robot.mobility == 2


def four_bar(**options):
    design = mb.Design()
    base = design.link("base")
    links = [design.link(name, rod(1, 0.01, 1)) for name in ("crank", "coupler", "rocker")]
    design.joint("a", base, links[0], axis="y")
    design.joint("b", links[0].at(1), links[1], axis="y")
    design.joint("c", links[1].at(1), links[2], axis="y")
    design.joint("d", links[2].at(1), base.at(1.5), axis="y", **options)
    design.actuator("a")
    design.home(a=1.2, b=-1.2)
    return design


@pytest.mark.parametrize("options", [{"friction": 0.1}, {"damping": 1}, {"lower": -3, "upper": 3}])
def test_the_cut_moves_to_a_joint_that_needs_nothing(options):
    assert four_bar().loops == ["d"]
    assert four_bar(**options).loops == ["c"]


def test_settings_reach_the_robot():
    design = four_bar(lower=0.5, upper=3, effort=4, velocity=5, damping=0.1, friction=0.2)
    design.spring("d", 7.0, position=0.3)
    design.actuator("d", gear_ratio=10, rotor_inertia=1e-3)
    design.joint("e", "base", design.link("dial", BALL), "prismatic", axis="z")
    design.mimic("e", "a", 2.0, 0.5)
    design.gravity(0, 0, -1.6)
    robot = design.build()
    mechanism, home = robot.mechanism, dict(zip(robot.joints, robot.home, strict=True))
    d = mechanism.moving_joints[robot.joints.index("d")]
    assert list(vars(d.limits).values()) == [0.5, 3, 5, 4, None, np.inf]
    assert (d.damping, d.friction, d.stiffness, d.rest_position) == (0.1, 0.2, 7.0, 0.3)
    assert mechanism.reflected_inertias == {"a": 0.0, "d": 0.1}
    assert home["e"] == pytest.approx(2 * home["a"] + 0.5)
    assert mechanism.gravity.tolist() == [0, 0, -1.6]


def test_placing_moves_the_task_and_leaves_gravity(five_bar):
    before = five_bar.build()
    five_bar.place(x=5)
    five_bar.place(1, 2, 3, roll=np.pi / 2)
    five_bar.task("tool", "x z")
    after = five_bar.build()
    np.testing.assert_allclose(after.home_coordinates, before.home_coordinates + np.array([1, 3]))
    assert (after.mechanism.root, after.mechanism.gravity[2]) == ("world", -9.81)


def test_a_ball_joint_that_would_lock_at_home_is_refused():
    def build(**axes):
        design = mb.Design()
        base, bob = design.link("base"), design.link("bob", rod(1, 0.01, 1))
        design.joint("ball", base, bob, "spherical", damping=0.1, **axes)
        design.joint("pin", bob.at(1), base.at(z=-1), "spherical")
        return design.build()

    with pytest.raises(mb.DescriptionError, match="ball joint 'ball' is three hinges"):
        build()
    assert build(axis="y", axis2="z").mobility == 1


MISTAKES = {
    "another link has this name": lambda it: it.link("tool"),
    "another joint has this name": lambda it: it.joint("tip", "base", "tool", axis="z"),
    "did you mean 'arm1'": lambda it: it.joint("j", "base", "arms1", axis="z"),
    "both ends": lambda it: it.joint("j", "base", it["base"].at(1), axis="z"),
    "needs an axis,": lambda it: it.joint("j", "base", "tool"),
    "needs an axis2": lambda it: it.joint("j", "base", "tool", "universal", axis="x"),
    "has no axis": lambda it: it.joint("j", "base", "tool", "fixed", axis="x"),
    "normal to": lambda it: it.joint("j", "base", "tool", "universal", axis="x", axis2=(1, 1, 0)),
    "axis is zero": lambda it: it.joint("j", "base", "tool", axis=(0, 0, 0)),
    "did you mean 'spherical'": lambda it: it.joint("j", "base", "tool", "sperical"),
    "both lower and upper": lambda it: it.joint("j", "base", "tool", axis="z", lower=1),
    "upper - lower must be": lambda it: it.joint("j", "base", "tool", axis="z", lower=1, upper=0),
    "must not be negative": lambda it: it.joint("j", "base", "tool", axis="z", friction=-1),
    "finite number": lambda it: it.home(motor1=0.1, motor2=math.nan),
    "unknown hinge or slider 'mount'": lambda it: it.actuator("mount"),
    "unknown coordinate 'w'": lambda it: it.task("tool", "x w"),
    "needs a link, not a frame": lambda it: it.task(it["tool"].at(1), "x y"),
    "not a Box": lambda it: it.link("extra", 1.5),
    "without spaces": lambda it: it.link("two words"),
    "give a prefix": lambda it: it.attach(it),
    "link of the part 'hand'": lambda it: it.attach(it, {"hand": "tool"}, suffix=2),
    "not well-formed": lambda it: it.annotate("<a>"),
    "writes <limit> itself": lambda it: it.annotate("<limit/>", joint="tip"),
    "did you mean 'forearm'": lambda it: it.build(forarm=1),
    "name a FILE.urdf": lambda it: it.save("robot.sdf"),
    "'tip' cannot close": lambda it: it.build(gap=2),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_a_mistake_is_named_and_changes_nothing(message, five_bar):
    before = five_bar.build().urdf
    with pytest.raises(mb.DescriptionError, match=f"design 'five_bar': .*{message}"):
        MISTAKES[message](five_bar)
    assert five_bar.build().urdf == before


def test_a_base_that_was_not_added_first_is_refused():
    design = mb.Design()
    bob = design.link("bob", BALL)
    design.joint("hinge", design.link("base"), bob, axis="x")
    with pytest.raises(mb.DescriptionError, match="add the base first"):
        design.build()


def test_a_loose_link_and_a_forgotten_density_are_refused(five_bar, tmp_path):
    five_bar.link("camera", mb.Box((0.1, 0.1, 0.1)))
    with pytest.raises(mb.DescriptionError, match="from the base 'base' to: camera"):
        five_bar.build()
    five_bar.joint("bracket", "tool", "camera", "fixed")
    with pytest.raises(mb.DescriptionError, match="a density or a mass: camera"):
        five_bar.save(tmp_path / "robot.urdf")
    assert not list(tmp_path.iterdir())
