"""An exported world, read as a description again. These need no Gazebo."""

import re

import numpy as np
import pytest
from gazebo.samples import SAMPLES, World, held_gripper, sample

import mb_dynamics as mb
from mb_dynamics.description.source import bundled_robots
from support import assert_same_efforts, robot_named
from support.sameness import numbers_of
from support.snippets import arm as urdf_arm
from support.snippets import pendulum, urdf
from support.sweeps import long_test, sampled

EXPORTABLE = sorted(set(SAMPLES) - {"remote_mimic"})


def exported(robot):
    return World(robot, step=1e-6).text


def edited(text):
    """Gazebo changes a file in this way when it saves it, among others."""
    return text.replace("<![CDATA[", "").replace("]]>", "")


def efforts(robot, like):
    state = like.home_coordinates + 0.01, *np.outer([0.3, 2], np.ones(len(like.coordinates)))
    return mb.Feedforward(robot)(*state)


@pytest.mark.parametrize("name", sampled(["held", "four_bar", *EXPORTABLE, *bundled_robots()], 14))
def test_an_export_reads_back_as_the_same_robot(name):
    load = sample if name in SAMPLES else robot_named
    robot = held_gripper() if name == "held" else load(name)
    read = mb.load(exported(robot))
    assert numbers_of(read) == numbers_of(robot)
    assert len(read.warnings) == len(robot.warnings)


def test_what_load_overrode_is_read_back():
    robot = mb.load("delta", task="platform:z,y,x", actuators=["motor3", "motor1", "motor2"])
    assert numbers_of(mb.load(exported(robot))) == numbers_of(robot)


def test_an_export_takes_the_gravity_of_its_world_and_may_get_scenery_and_sensors():
    scenery = '<model name="floor"><static>true</static><link name="slab"/></model></world>'
    text = exported(robot_named("four_bar")).replace("</world>", scenery)
    text = text.replace("</inertial>", '</inertial><sensor name="imu" type="imu"/>', 1)
    read = mb.load(re.sub("<gravity>.*</gravity>", "<gravity>0 0 -1.6</gravity>", text))
    assert (read.warnings, read.mechanism.gravity.tolist()) == ([], [0, 0, -1.6])


@pytest.mark.filterwarnings("ignore::mb_dynamics.DescriptionWarning")
@pytest.mark.parametrize(
    "name",
    sampled(
        [
            "geared_off_zero",
            "delta",
            "delta4",
            "irsbot2",
            "slider_crank",
            "geared",
            "wobble",
            "rack",
        ]
    ),
)
def test_an_edited_export_keeps_its_zeros_motors_limits_and_efforts(name):
    robot = sample(name) if name in SAMPLES else robot_named(name)
    read = mb.load(edited(exported(robot)), trust=["inertia"])
    assert "this export was changed" in read.warnings[0]
    assert (read.actuators, read.coordinates) == (robot.actuators, robot.coordinates)
    for motor, own in zip(read.mechanism.actuators, robot.mechanism.actuators, strict=True):
        assert (motor.gear_ratio, motor.rotor_inertia) == (own.gear_ratio, 0)
        assert vars(read.limits[own.joint]) == pytest.approx(vars(robot.limits[own.joint]))
    # A gear's parts have 1e-4 of the inertia that they drive.
    assert_same_efforts(
        efforts(read, robot), efforts(robot, robot), 1e-3 if name == "rack" else 1e-6
    )


def test_a_changed_mass_counts():
    robot = sample("geared_off_zero")
    text = exported(robot)
    heavier = re.sub(
        "<mass>(.*?)</mass>", lambda found: f"<mass>{2 * float(found[1])}</mass>", text
    )
    masses = (
        sum(each.mechanism.links[name].mass for name in each.mechanism.carriers)
        for each in (mb.load(heavier), robot)
    )
    assert next(masses) == pytest.approx(2 * next(masses))


ROTORS = [
    '<actuator joint="hinge"/><rotor joint="hinge" inertia="0.5"/>',
    '<motor name="m" rotor_inertia="0.005"><joint name="hinge" ratio="10"/></motor>',
]


@pytest.mark.filterwarnings("ignore::mb_dynamics.DescriptionWarning")
@pytest.mark.parametrize("settings", [ROTORS[0], pytest.param(ROTORS[1], marks=long_test)])
def test_an_edited_export_counts_each_rotor_once(settings):
    robot = mb.load(pendulum(settings=settings))
    read = mb.load(edited(exported(robot)), trust=["inertia"])
    assert_same_efforts(efforts(read, robot), efforts(robot, robot), 1e-3)


def test_a_placement_frame_is_an_edit():
    text = exported(mb.load(pendulum())).replace("<model ", '<model placement_frame="hinge" ')
    assert "this export was changed" in mb.load(text).warnings[0]


@pytest.mark.parametrize("name", ["a--b", "a]]&gt;b", "Ärm 腕", "a&lt;!--b", "a::b"])
def test_odd_names_survive_in_the_record(name):
    robot = mb.load(urdf(urdf_arm(name), "<!-- ]]> -->"))
    read = mb.load(exported(robot))
    assert (read.joints, read.warnings) == (robot.joints, robot.warnings)
