"""Reads the equalities: `connect` and `weld` as loops, `joint` and `tendon` as couplings."""

from collections.abc import Iterator

import mujoco

from mb_dynamics.description.document import Element
from mb_dynamics.description.mjcf.frames import pose_of
from mb_dynamics.description.mjcf.polynomials import linear_coupling
from mb_dynamics.description.mjcf.routes import route_of
from mb_dynamics.description.mjcf.scene import MjcfScene
from mb_dynamics.model.mechanism import Coupling, LinkFrame, Loop, LoopKind

_EQ = mujoco.mjtEq


def equalities(scene: MjcfScene) -> Iterator[tuple[Loop | Coupling, Element]]:
    model, target = scene.model, scene.target
    for index in range(model.neq):
        source, kind = scene.source("equalities", index), _EQ(model.eq_type[index])
        name = model.equality(index).name or f"{source.tag}{index}"
        found: Loop | Coupling | None = None
        if not (model.eq_active0[index] and scene.is_enabled("equality")):
            target.document.warn(source, "it is not active, so it is left out")
        elif kind in (_EQ.mjEQ_CONNECT, _EQ.mjEQ_WELD):
            found = _loop(scene, index, target.name("loop", name))
        elif kind in (_EQ.mjEQ_JOINT, _EQ.mjEQ_TENDON):
            found = _coupling(scene, index, target.name("coupling", name))
        else:
            target.omit(source, "this kind of equality is not modelled")
        if found:
            yield found, source


def _loop(scene: MjcfScene, index: int, name: str) -> Loop | None:
    """Return None for one within a rigid body, which constrains nothing."""
    model, data = scene.model, scene.model.eq_data[index]
    ends = bodies = [model.eq_obj1id[index], model.eq_obj2id[index]]
    is_weld = _EQ(model.eq_type[index]) == _EQ.mjEQ_WELD
    if mujoco.mjtObj(model.eq_objtype[index]) == mujoco.mjtObj.mjOBJ_SITE:
        first, second = map(scene.site_frame, ends)
        bodies = model.site_bodyid[ends]
    else:
        # A weld keeps the second body's anchor first, and then its pose in the first body.
        poses = [pose_of(data[:3]), pose_of(data[3:6])]
        poses = [pose_of(data[3:6], data[6:10]), poses[0]] if is_weld else poses
        first, second = (LinkFrame(scene.links[b], p) for b, p in zip(bodies, poses, strict=True))
    if len(set(model.body_weldid[bodies])) == 1:
        return None
    for body in model.body_rootid[bodies]:
        if model.body_mocapid[body] >= 0:
            reason = f"the mocap body '{scene.links[body]}' stays where it is, and holds the robot"
            scene.target.document.warn(scene.source("equalities", index), reason)
    scene.ties.append((first.link, second.link))
    holds_rotation = is_weld and data[10]  # Its torquescale may be 0.
    return Loop(name, LoopKind.FIXED if holds_rotation else LoopKind.SPHERICAL, first, second)


def _coupling(scene: MjcfScene, index: int, name: str) -> Coupling | None:
    model, source = scene.model, scene.source("equalities", index)
    ends = [each for each in (model.eq_obj1id[index], model.eq_obj2id[index]) if each >= 0]
    if _EQ(model.eq_type[index]) == _EQ.mjEQ_JOINT:
        references = {scene.joints[each]: model.qpos0[model.jnt_qposadr[each]] for each in ends}
    elif all(route_of(scene, each) for each in ends):
        references = {scene.tendons[each]: model.tendon_length0[each] for each in ends}
    else:
        return None
    return linear_coupling(
        scene.target.document, source, name, references, model.eq_data[index, :5]
    )
