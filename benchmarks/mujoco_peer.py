"""A robot in MuJoCo, with each loop held by a stiff `connect` constraint."""

from xml.etree import ElementTree

import mujoco
import numpy as np

import mb_dynamics as mb
from mb_dynamics.model.mechanism import JointKind, LinkFrame


def mujoco_model(robot: mb.Robot, step: float) -> mujoco.MjModel:
    """All bodies keep the root's axes, with their joints at zero at home."""
    mechanism, home = robot.mechanism, robot.home_configuration
    root = ElementTree.Element("mujoco")
    _add(root, "compiler", boundmass=1e-6, boundinertia=1e-9)
    _add(root, "option", timestep=step, gravity=mechanism.gravity)
    bodies = {mechanism.root: _add(root, "worldbody")}
    for joint in mechanism.outward_joints:
        pose = home.pose(LinkFrame(joint.child))
        inertia = mechanism.links[joint.child].moved(pose)
        bodies[joint.child] = body = _add(bodies[joint.parent], "body", name=joint.child)
        if inertia.mass:
            entries = inertia.rotational[[0, 1, 2, 0, 0, 1], [0, 1, 2, 1, 2, 2]]
            _add(body, "inertial", pos=inertia.center, mass=inertia.mass, fullinertia=entries)
        if joint.kind is not JointKind.FIXED:
            kind = "slide" if joint.kind is JointKind.SLIDER else "hinge"
            axis = pose.rotation @ joint.axis
            _add(body, "joint", name=joint.name, type=kind, pos=pose.position, axis=axis)
    equalities, motors = _add(root, "equality"), _add(root, "actuator")
    for loop in mechanism.loops:
        ends = {"body1": loop.predecessor.link, "body2": loop.successor.link}
        stiff = {"solref": (2 * step, 1), "solimp": (0.999, 0.9999, 0.001)}
        _add(equalities, "connect", anchor=home.pose(loop.successor).position, **ends, **stiff)
    for actuator in robot.actuators:
        _add(motors, "motor", joint=actuator)
    return mujoco.MjModel.from_xml_string(ElementTree.tostring(root, encoding="unicode"))


def _add(parent: ElementTree.Element, tag: str, **values: object) -> ElementTree.Element:
    texts = {name: " ".join(map(str, np.ravel(value))) for name, value in values.items()}
    return ElementTree.SubElement(parent, tag, texts)
