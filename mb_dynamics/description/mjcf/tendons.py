"""Writes each tendon that bears on the dynamics as a massless slider, at the tendon's length.

A coupling ties the slider to a fixed tendon's joints, or to a spatial tendon's straight spans. A
span is a massless telescopic leg: two hinges, a slider, and a ball joint that closes the loop.
"""

from collections.abc import Collection, Mapping

import numpy as np

from mb_dynamics.description.document import Element
from mb_dynamics.description.mjcf.actuators import Drive
from mb_dynamics.description.mjcf.moving_joints import make_moving
from mb_dynamics.description.mjcf.passive_terms import PassiveTerms, tendon_terms
from mb_dynamics.description.mjcf.routes import Span, route_of
from mb_dynamics.description.mjcf.scene import MjcfScene
from mb_dynamics.description.writing import add_coupling, add_loop
from mb_dynamics.model.mechanism import Coupling, LinkFrame, Loop, LoopKind
from mb_dynamics.model.spatial import X_AXIS, Y_AXIS, Z_AXIS, Pose, frame_along


def add_tendons(scene: MjcfScene, drives: Mapping[str, Drive], coupled: Collection[str]) -> None:
    """`coupled` names the tendons that an equality constrains."""
    target = scene.target
    for tendon, name in enumerate(scene.tendons):
        source, terms = scene.source("tendons", tendon), tendon_terms(scene, tendon)
        if not (terms.exerts_effort or terms.is_limited or name in drives or name in coupled):
            continue
        if (route := route_of(scene, tendon)) is None:
            continue
        if [span.weight for span in route.spans] == [1] and not route.constant:
            slider = _add_span(scene, name, route.spans[0], source)
        else:
            weights = {joint: -weight for joint, weight in route.joints.items()}
            for number, span in enumerate(route.spans, 1):
                part = target.name("joint", f"{name}_span{number}")
                leg = _add_span(scene, part, span, source)
                make_moving(target, leg, X_AXIS, PassiveTerms(), span.length)
                weights[part] = -span.weight
            link = target.massless_link(name, source)
            slider = target.joint(name, "prismatic", scene.links[0], link, Pose(), source)
            coupling = Coupling(target.name("coupling", name), {name: 1, **weights}, route.constant)
            add_coupling(target.root, coupling, source)
        make_moving(target, slider, X_AXIS, terms, scene.home.ten_length[tendon], drives.get(name))


def _add_span(scene: MjcfScene, name: str, span: Span, source: Element) -> Element:
    """Return the leg's slider, which is yet to be completed."""
    target, (start, end) = scene.target, map(scene.site_frame, (span.start, span.end))
    body = scene.home.xmat[scene.model.site_bodyid[span.start]].reshape(3, 3)
    along = np.roll(frame_along(body.T @ span.direction), 1, axis=1)
    parent, origin = start.link, Pose(along, start.origin.position)
    for suffix, axis in (("yaw", Z_AXIS), ("pitch", Y_AXIS)):
        hinge = target.name("joint", f"{name}_{suffix}")
        link = target.massless_link(hinge, source)
        joint = target.joint(hinge, "revolute", parent, link, origin, source)
        make_moving(target, joint, axis, PassiveTerms())
        parent, origin = link, Pose()
    tip = LinkFrame(target.massless_link(name, source))
    add_loop(target.document, Loop(target.name("loop", name), LoopKind.SPHERICAL, tip, end), source)
    scene.ties.append((start.link, end.link))
    return target.joint(name, "prismatic", parent, tip.link, origin, source)
