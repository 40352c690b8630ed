"""Mechanisms that each need something of their own in Gazebo, and a reader for exported worlds."""

from functools import cache

import numpy as np
from lxml import etree

import mb_dynamics as mb
from mb_dynamics.gazebo.export import sdf_world
from support.designs import Body, Design, X, Y, Z
from support.families import four_bar
from support.snippets import arm, urdf

LIMIT = '<limit lower="-3" upper="3" effort="500" velocity="100"/>'
GEARBOX = 'gear_ratio="100" rotor_inertia="2e-4"'
MOTOR = '<actuator joint="a"/>'
LIGHT = (
    '<inertial><origin xyz="0.05 0 0"/><mass value="0.1"/>'
    '<inertia ixx="1e-4" iyy="1e-4" izz="1e-4" ixy="0" ixz="0" iyz="0"/></inertial>'
)


def mimic(joint, multiplier, offset=0.0):
    return f'<mimic joint="{joint}" multiplier="{multiplier}" offset="{offset}"/>{LIMIT}'


def slider(name, parent="base", extras=LIMIT, xyz="0 0 0"):
    return arm(name, parent, extras, "prismatic", xyz).replace('"0 1 0"', '"1 0 0.3"')


def block(design, name, center):
    design.bodies[name] = Body(1.0, np.array(center, dtype=float), np.diag([0.01, 0.02, 0.025]))


def wedges():
    """A loop in which nothing turns."""
    design = Design()
    block(design, "wedge", 0 * X)
    block(design, "ram", 0.3 * Z)
    design.drive("prismatic", "base", "wedge", 0 * X, X)
    design.join("prismatic", "base", "ram", 0.3 * Z, Z)
    design.join("prismatic", "wedge", "ram", 0.1 * Z, X + Z)
    return design.urdf()


def wobble():
    """A spherical four-bar, with every joint at its centre."""
    design = Design()
    for name, center in (("a", 0.2 * X), ("b", 0.2 * Y), ("c", 0.2 * (X + Z))):
        block(design, name, center)
    design.drive("revolute", "base", "a", 0 * X, Y)
    design.join("revolute", "a", "b", 0 * X, X + Y)
    design.join("revolute", "b", "c", 0 * X, X + Z)
    design.join("revolute", "c", "base", 0 * X, Z + 0.3 * Y)
    return design.urdf()


def puck():
    """A telescopic crank pushes it over a slope, which is a planar loop."""
    design, tip = Design(), 0.3 * X - 0.2 * Z
    design.rod("crank", 0 * X, tip / 2)
    design.rod("ram", tip / 2, tip)
    block(design, "puck", tip + 0.05 * Y)
    design.drive("revolute", "base", "crank", 0 * X, Y)
    design.join("prismatic", "crank", "ram", tip / 2, tip)
    design.join("spherical", "ram", "puck", tip, tip)
    design.join("planar", "base", "puck", tip, Z + 0.3 * X)
    return design.urdf()


def massless_cut():
    """A four-bar whose loop joins two links without mass."""
    design = four_bar()
    design.bodies["coupler"].mass = design.bodies["rocker"].mass = 0.0
    design.bodies["coupler"].inertia = design.bodies["rocker"].inertia = np.zeros((3, 3))
    return design.urdf()


def point_masses():
    design = four_bar()
    for body in design.bodies.values():
        body.inertia = np.zeros((3, 3))
    return design.urdf()


def geared_four_bar(lower):
    """Its crank's zero is 0.7 rad from home, and `lower` may exclude it. It has every loss."""
    design = four_bar()
    design.actuators["crank_pin"] = 'gear_ratio="-10" rotor_inertia="1e-4"'
    design.pairs[0].extras = f'<limit lower="{lower}" upper="2" effort="50" velocity="90"/>'
    design.pairs[1].extras = '<dynamics damping="0.02" friction="0.01"/>'
    design.springs = {"crank_pin": (0.5, 0.9), "rocker_pin": (2.0, 0.1)}
    root = etree.fromstring(design.urdf())
    crank = root.find("joint[@name='crank_pin']")
    crank.set("type", "revolute")
    crank.find("origin").set("rpy", "0 0.7 0")
    etree.SubElement(root.find("mb_dynamics"), "home", joint="crank_pin", position="0.7")
    return etree.tostring(root, encoding="unicode")


def light_wrist(dynamics, motor):
    extras = f"<dynamics {dynamics}/>"
    wrist = arm("b", "a_link", extras, xyz="1 0 0", inertial=LIGHT)
    return urdf(arm("a"), wrist, settings=f'<actuator joint="b" {motor}/>')


SAMPLES = {
    "damped_dry": lambda: light_wrist('damping="1" friction="0.2"', ""),
    "damped_geared": lambda: light_wrist('damping="2"', 'gear_ratio="10" rotor_inertia="2e-4"'),
    "mimic_of_nothing": lambda: urdf(arm("a"), arm("b", extras=mimic("a", 0, 0.3)), settings=MOTOR),
    "wedges": wedges,
    "wobble": wobble,
    "puck": puck,
    "massless_cut": massless_cut,
    "point_masses": point_masses,
    "geared": lambda: geared_four_bar(lower=-0.5),
    "geared_off_zero": lambda: geared_four_bar(lower=0.2),
    "geared_elbow": lambda: urdf(
        arm("a"), arm("b", "a_link", xyz="1 0 0"), settings=f'<actuator joint="b" {GEARBOX}/>'
    ),
    "geared_slider": lambda: urdf(
        arm("a"), slider("b", "a_link"), settings=f'<actuator joint="b" {GEARBOX}/>'
    ),
    "gears": lambda: urdf(arm("a"), arm("b", extras=mimic("a", -2.5, 0.3)), settings=MOTOR),
    "rack": lambda: urdf(arm("a"), slider("b", extras=mimic("a", 0.05)), settings=MOTOR),
    "gripper": lambda: urdf(
        arm("wrist"),
        slider("a", "wrist_link"),
        slider("b", "wrist_link", mimic("a", -1), "0 0.1 0"),
        settings=MOTOR,
    ),
    # The tip shares no link with the joint that it mimics, but with one that does the same.
    "finger": lambda: urdf(
        arm("a", extras=LIMIT, kind="revolute"),
        arm("b", extras=mimic("a", -1), kind="revolute"),
        arm("tip", "b_link", mimic("a", 0.5), "revolute", "1 0 0"),
        settings=MOTOR,
    ),
    "remote_mimic": lambda: urdf(
        arm("a"),
        arm("b", "a_link", xyz="1 0 0"),
        arm("c", "b_link", mimic("a", 0.5), xyz="1 0 0"),
        settings=MOTOR,
    ),
    "awkward_names": lambda: (
        four_bar()
        .urdf()
        .replace('"design"', '"my &lt;robot&gt; @1"')
        .replace('"base"', '"world"')
        .replace('"crank"', '"crank_pin"')
        .replace('"coupler"', '"a &amp; &lt;/link&gt;  --&gt;"')
        .replace('"rocker"', '"__model__"')
        .replace('"rocker_pin"', '"rocker::pin"')
    ),
}


def held_gripper():
    """Its motor is left out, so the finger that mimics it stands still too."""
    text = SAMPLES["gripper"]().replace(MOTOR, f'<actuator joint="wrist"/>{MOTOR}')
    return mb.load(text, actuators=["wrist"])


@cache
def sample(name):
    return mb.load(SAMPLES[name]())


class World:
    """An exported world, read as its user would."""

    def __init__(self, robot, **options):
        self.text, self.warnings = sdf_world(robot, **options)
        self.model = etree.fromstring(self.text.encode()).find("world/model")
        self.links, self.joints = (
            {element.get("name"): element for element in self.model.findall(tag)}
            for tag in ("link", "joint")
        )
        self.welds = [
            (plugin.findtext("parent_link"), plugin.findtext("child_link"))
            for plugin in self.model.findall("plugin[@name='gz::sim::systems::DetachableJoint']")
        ]

    def offset(self, joint):
        notes = self.joints[joint].xpath("comment()")
        return float(notes[0].text.split()[1]) if notes else 0.0
