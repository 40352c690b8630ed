"""A robot in MuJoCo, with its friction and stops. A stiff `connect` constraint holds each loop."""

from xml.etree import ElementTree

import mujoco
import numpy as np

import mb_dynamics as mb
from benchmarks.connections import connections
from mb_dynamics.model.mechanism import Joint, JointKind, LinkFrame


def mujoco_model(robot: mb.Robot, step: float) -> mujoco.MjModel:
    """All bodies keep the root's axes, with their joints at zero at home."""
    mechanism, home = robot.mechanism, robot.home_configuration
    root = ElementTree.Element("mujoco")
    _add(root, "compiler", angle="radian", boundmass=1e-6, boundinertia=1e-9)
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
            place = {"type": kind, "pos": pose.position, "axis": axis}
            _add(body, "joint", name=joint.name, **place, **_passive_terms(robot, joint))
    equalities, motors = _add(root, "equality"), _add(root, "actuator")
    for actuator in robot.actuators:
        _add(motors, "motor", joint=actuator)
    for first, second in connections(robot):
        stiff = {"solref": (2 * step, 1), "solimp": (0.999, 0.9999, 0.001)}
        ends = {"body1": first.link, "body2": second.link}
        _add(equalities, "connect", anchor=home.pose(second).position, **ends, **stiff)
    return mujoco.MjModel.from_xml_string(ElementTree.tostring(root, encoding="unicode"))


def _passive_terms(robot: mb.Robot, joint: Joint) -> dict[str, object]:
    home = robot.home[robot.joints.index(joint.name)]
    stops = np.array([joint.limits.lower, joint.limits.upper]) - home
    return {
        "armature": robot.mechanism.reflected_inertias.get(joint.name, 0.0),
        "damping": joint.damping,
        "frictionloss": joint.friction,
        "range": stops if np.isfinite(stops).all() else (0, 0),
    }


def _add(parent: ElementTree.Element, tag: str, **values: object) -> ElementTree.Element:
    texts = {name: " ".join(map(str, np.ravel(value))) for name, value in values.items()}
    return ElementTree.SubElement(parent, tag, texts)
