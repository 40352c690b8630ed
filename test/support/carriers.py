"""A robot on six driven joints, which is the reference for one on a moving base."""

from functools import cache
from xml.etree import ElementTree

import numpy as np

import mb_dynamics as mb

CARRIER = ["carry_x", "carry_y", "carry_z", "carry_yaw", "carry_pitch", "carry_roll"]
_AXES = ["1 0 0", "0 1 0", "0 0 1", "0 0 1", "0 1 0", "1 0 0"]


@cache
def carried(robot):
    """The carrier's joints are its first actuators, and its coordinates are all actuators."""
    root = ElementTree.fromstring(robot.urdf)
    links = ["world", *(f"{name}_link" for name in CARRIER[:-1]), robot.mechanism.root]
    for index, (name, axis) in enumerate(zip(CARRIER, _AXES, strict=True)):
        ElementTree.SubElement(root, "link", name=links[index])
        kind = "prismatic" if index < 3 else "revolute"
        joint = ElementTree.SubElement(root, "joint", name=name, type=kind)
        ElementTree.SubElement(joint, "parent", link=links[index])
        ElementTree.SubElement(joint, "child", link=links[index + 1])
        ElementTree.SubElement(joint, "axis", xyz=axis)
        ElementTree.SubElement(joint, "limit", lower="-9", upper="9", effort="1e4", velocity="99")
    for task in root.iter("task"):
        task.attrib.pop("coordinates", None)
    return mb.load(
        ElementTree.tostring(root, encoding="unicode"), actuators=CARRIER + robot.actuators
    )


def heaving(times):
    """The carrier's x, v and a: 0.3 m and 0.3 rad about an offset, at 1 Hz or so."""
    rates = np.array([5.0, 6.0, 7.0, 4.0, 6.5, 5.5])
    phases = np.multiply.outer(times, rates) + np.arange(6)
    sway = 0.3 * np.sin(phases)
    return 0.2 + sway, 0.3 * rates * np.cos(phases), -(rates**2) * sway


def base_of(x, v, a):
    """The `BaseMotion` of the carrier's end."""
    (yaw, pitch), zero = np.moveaxis(x[..., 3:5], -1, 0), 0 * x[..., 0]
    axes = [
        np.stack([zero, zero, zero + 1], -1),
        np.stack([-np.sin(yaw), np.cos(yaw), zero], -1),
        np.stack([np.cos(yaw) * np.cos(pitch), np.sin(yaw) * np.cos(pitch), -np.sin(pitch)], -1),
    ]
    omega = alpha = 0 * axes[0]
    for joint, axis in enumerate(axes, start=3):
        alpha = alpha + axis * a[..., [joint]] + np.cross(omega, axis * v[..., [joint]])
        omega = omega + axis * v[..., [joint]]
    rates = {"angular_velocity": omega, "angular_acceleration": alpha}
    return mb.BaseMotion(orientation=x[..., :2:-1], acceleration=a[..., :3], **rates)


def imu_reading(base, gravity, lever=(0, 0, 0)):
    """The angular velocity and the specific force at a point of the root, in the root's axes."""
    arm, omega = base.orientation @ lever, base.angular_velocity
    relative = np.cross(base.angular_acceleration, arm) + np.cross(omega, np.cross(omega, arm))
    return omega @ base.orientation, (base.acceleration + relative - gravity) @ base.orientation
