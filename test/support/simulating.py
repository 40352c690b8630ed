"""Runs a simulator."""

import re
from xml.etree import ElementTree

import numpy as np

import mb_dynamics as mb
from support import robot_named


def run(simulator, duration, step=None, effort=None):
    effort = np.zeros(len(simulator.robot.actuators)) if effort is None else effort
    for _ in range(round(duration / (step or duration))):
        simulator.step(effort, step or duration)
    return simulator


def with_dynamics(name, joints, **values):
    """The robot, with this `<dynamics>` in each joint whose whole name matches the pattern."""
    root = ElementTree.fromstring(robot_named(name).urdf)
    for joint in root.findall("joint"):
        if joint.get("type") != "fixed" and re.fullmatch(joints, joint.get("name")):
            ElementTree.SubElement(joint, "dynamics", {k: str(v) for k, v in values.items()})
    return mb.load(ElementTree.tostring(root, encoding="unicode"))


def swaying_efforts(robot, steps, share=0.5, dt=1e-3):
    """The efforts that hold it at home, and this share of them as cosines of 3 to 5 Hz."""
    still, count = np.zeros(len(robot.coordinates)), len(robot.actuators)
    holding = mb.Feedforward(robot)(robot.home_coordinates, still, still)
    phases = np.outer(np.arange(steps) * dt, 2 * np.pi * np.resize([5.0, 3.0, 4.0], count))
    return holding + share * np.maximum(abs(holding), 0.01 * abs(holding).max()) * np.cos(phases)
