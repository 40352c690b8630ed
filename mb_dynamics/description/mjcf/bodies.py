"""Writes the bodies, their joints and their sites. A hinge's or slider's position is its `qpos`.

A URDF joint lies at its child's origin, so a body whose joint has a `pos`, or that has several
joints, hangs on massless links.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import mujoco
import numpy as np

from mb_dynamics.core.arrays import Floats
from mb_dynamics.description.document import Element
from mb_dynamics.description.mjcf.actuators import Drive
from mb_dynamics.description.mjcf.frames import pose_of
from mb_dynamics.description.mjcf.moving_joints import make_moving
from mb_dynamics.description.mjcf.passive_terms import PassiveTerms, joint_terms
from mb_dynamics.description.mjcf.scene import MjcfScene
from mb_dynamics.description.mjcf.visuals import add_visuals
from mb_dynamics.description.writing import add_inertial
from mb_dynamics.model.mechanism import LinkFrame, Loop
from mb_dynamics.model.spatial import (
    X_AXIS,
    Inertia,
    Pose,
    frame_along,
    rotation_about,
    rpy_from_rotation,
    unit,
)

_JOINT = mujoco.mjtJoint
_FAR_SWING = np.sin(np.radians(30))


class _BodyStep(NamedTuple):
    name: str
    kind: str
    origin: Pose
    source: Element
    axis: Floats = X_AXIS
    terms: PassiveTerms = PassiveTerms()
    home: float = 0.0


def add_bodies(scene: MjcfScene, loops: Sequence[Loop], drives: Mapping[str, Drive]) -> None:
    model, target = scene.model, scene.target
    ends = [end for loop in loops for end in (loop.predecessor, loop.successor)]
    for body, name in enumerate(scene.links):
        source = scene.source("bodies", body)
        link = target.link(name, source)
        _add_inertial(scene, link, body)
        add_visuals(scene, link, body)
        steps = _steps(scene, body, ends) if body else []
        parent = scene.links[model.body_parentid[body]]
        for step in steps:
            child = name if step is steps[-1] else target.massless_link(step.name, step.source)
            joint = target.joint(step.name, step.kind, parent, child, step.origin, step.source)
            if step.kind in ("revolute", "prismatic"):
                make_moving(target, joint, step.axis, step.terms, step.home, drives.get(step.name))
            parent = child
    _add_sites(scene)


def _add_inertial(scene: MjcfScene, link: Element, body: int) -> None:
    model = scene.model
    principal = Inertia(model.body_mass[body], np.zeros(3), np.diag(model.body_inertia[body]))
    if not principal.is_zero:
        inertia = principal.moved(pose_of(model.body_ipos[body], model.body_iquat[body]))
        add_inertial(link, inertia.mass, Pose(position=inertia.center), inertia.rotational)


def _steps(scene: MjcfScene, body: int, loop_ends: Sequence[LinkFrame]) -> list[_BodyStep]:
    """Return the URDF joints from the body's parent to the body."""
    model, steps = scene.model, []
    # The body's frame in that of the last link.
    offset = pose_of(model.body_pos[body], model.body_quat[body])
    for joint in range(model.body_jntadr[body], model.body_jntadr[body] + model.body_jntnum[body]):
        name, source = scene.joints[joint], scene.source("joints", joint)
        start, axis = model.jnt_qposadr[joint], np.array(model.jnt_axis[joint])
        qpos, ref, kind = scene.home.qpos[start:], model.qpos0[start], _JOINT(model.jnt_type[joint])
        if kind == _JOINT.mjJNT_FREE:
            return [_BodyStep(name, "floating", pose_of(qpos[:3], qpos[3:7]), source)]
        if kind == _JOINT.mjJNT_SLIDE:
            origin, offset = offset @ pose_of(-ref * axis), Pose()
            terms = joint_terms(scene, joint)
            steps.append(_BodyStep(name, "prismatic", origin, source, axis, terms, qpos[0]))
            continue
        origin, offset = offset @ pose_of(model.jnt_pos[joint]), pose_of(-model.jnt_pos[joint])
        if kind == _JOINT.mjJNT_HINGE:
            origin, terms = origin @ Pose(rotation_about(axis, -ref)), joint_terms(scene, joint)
            steps.append(_BodyStep(name, "revolute", origin, source, axis, terms, qpos[0]))
        else:
            steps += _ball_steps(scene, joint, origin, _long_axis(scene, joint, loop_ends))
    if offset.position.any() or not steps:
        name = scene.target.name("joint", f"{scene.links[body]}_fixed")
        steps.append(_BodyStep(name, "fixed", offset, scene.source("bodies", body)))
    return steps


def _ball_steps(scene: MjcfScene, joint: int, origin: Pose, long_axis: Floats) -> list[_BodyStep]:
    """The last of the three hinges is along the link, so that a rod's spin never locks them."""
    source, terms = scene.source("joints", joint), joint_terms(scene, joint)
    if terms.exerts_effort:
        reason = (
            "a ball joint becomes three hinges, which cannot carry its damping, frictionloss, "
            "armature or stiffness exactly"
        )
        scene.target.omit(source, reason, "approximate these by the same value on each hinge")
    terms = terms._replace(lower=-terms.upper, rest=0.0)
    turn = pose_of(np.zeros(3), scene.home.qpos[scene.model.jnt_qposadr[joint] :][:4]).rotation
    # MuJoCo's dry friction acts about the body's own axes, so the yaw is the nearer of these.
    swing = frame_along(long_axis, *_swing_axes(scene, joint, turn, long_axis))[:, 0]
    yaw = max(frame_along(long_axis).T[:2], key=lambda axis: abs(axis @ swing))
    frame = np.column_stack([long_axis, np.cross(yaw, long_axis), yaw])
    angles = rpy_from_rotation(frame.T @ turn @ frame)
    steps = []
    for index, suffix in ((2, "yaw"), (1, "pitch"), (0, "roll")):
        name = scene.target.name("joint", f"{scene.joints[joint]}_{suffix}")
        home = round(angles[index], 15)
        steps.append(_BodyStep(name, "revolute", origin, source, frame[:, index], terms, home))
        origin = Pose()
    return steps


def _swing_axes(scene: MjcfScene, joint: int, turn: Floats, long_axis: Floats) -> Iterator[Floats]:
    """Yield the axes about which the link may swing far, for the yaw: a pitch of 90° locks.

    They are that of its `turn` from zero to home, and those of the hinges above it.
    """
    model, home = scene.model, scene.home
    if np.linalg.norm(swing := np.cross(long_axis, turn @ long_axis)) > _FAR_SWING:
        yield swing
    from_world = turn @ home.xmat[model.jnt_bodyid[joint]].reshape(3, 3).T
    dof = model.jnt_dofadr[joint]
    while (dof := model.dof_parentid[dof]) >= 0:
        if _JOINT(model.jnt_type[above := model.dof_jntid[dof]]) == _JOINT.mjJNT_HINGE:
            yield from_world @ home.xaxis[above]


def _long_axis(scene: MjcfScene, joint: int, loop_ends: Sequence[LinkFrame]) -> Floats:
    """Return the direction to the body's other joints, or else to its centre of mass."""
    model, home = scene.model, scene.home
    body = model.jnt_bodyid[joint]
    rigid = {scene.links[each]: each for each in np.flatnonzero(model.body_weldid == body)}
    points = [
        pose_of(home.xpos[rigid[end.link]], home.xquat[rigid[end.link]]).apply(end.origin.position)
        for end in loop_ends
        if end.link in rigid
    ]
    points += list(home.xanchor[model.body_weldid[model.body_parentid[model.jnt_bodyid]] == body])
    for point in (np.mean(points or [home.xipos[body]], axis=0), home.xipos[body]):
        if np.linalg.norm(point - home.xanchor[joint]) > 1e-9:
            return unit(pose_of(home.xanchor[joint], home.xquat[body]).inverse().apply(point))
    return np.array(X_AXIS)


def _add_sites(scene: MjcfScene) -> None:
    """A named site on a moving body becomes a link, so that it can be the task's."""
    model, target = scene.model, scene.target
    for site in range(model.nsite):
        if (given := model.site(site).name) and model.body_weldid[model.site_bodyid[site]]:
            frame, source = scene.site_frame(site), scene.source("sites", site)
            target.link(name := target.name("link", given), source)
            joint = target.name("joint", f"{name}_fixed")
            target.joint(joint, "fixed", frame.link, name, frame.origin, source)
