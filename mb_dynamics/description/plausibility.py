"""Warns of values that are valid URDF, but hardly what their author meant."""

from collections.abc import Iterator
from math import tau

import numpy as np

from mb_dynamics.description.document import Document, Element
from mb_dynamics.model.mechanism import Joint, JointKind, Mechanism
from mb_dynamics.model.spatial import Inertia

_LONGEST_LINK = 25.0
_FAR = f"is over {_LONGEST_LINK:g} m away; is it in millimetres?"
_STRONGEST_GRAVITY = 500.0


def warn_of_implausible(document: Document, mechanism: Mechanism) -> None:
    """Each kind of doubt is said once, at its first place, with a count of the others."""
    doubts: dict[str, list[Element]] = {}
    for find in (_of_links, _of_joints, _of_angles, _of_gravity):
        for element, doubt in find(document, mechanism):
            doubts.setdefault(doubt, []).append(element)
    for doubt, (first, *others) in doubts.items():
        document.warn(first, doubt + (f" (and in {len(others)} more places)" if others else ""))


def _of_links(document: Document, mechanism: Mechanism) -> Iterator[tuple[Element, str]]:
    for name, link in document.named("link").items():
        if name != mechanism.root and (doubt := _of_inertia(mechanism.links[name])):
            yield link, doubt


def _of_inertia(inertia: Inertia) -> str | None:
    if inertia.mass and np.linalg.norm(inertia.center) > _LONGEST_LINK:
        return f"the centre of mass {_FAR}"
    if not inertia.rotational.any():
        return None
    least, middle, greatest = np.linalg.eigvalsh(inertia.rotational)
    if greatest > 1.01 * (least + middle):
        return "no body has this inertia: one principal moment exceeds the sum of the other two"
    if not inertia.mass:
        return "no body has an inertia but no mass"
    if greatest > inertia.mass * _LONGEST_LINK**2 and greatest > 1.0:
        return "the inertia is huge for the mass; is it in kg mm²? It must be in kg m²"
    return None


def _of_joints(document: Document, mechanism: Mechanism) -> Iterator[tuple[Element, str]]:
    elements = document.named("joint")
    for joint in mechanism.joints:
        element = elements[joint.name]
        is_placement = joint.parent == mechanism.root and joint.kind is JointKind.FIXED
        if np.linalg.norm(joint.origin.position) > _LONGEST_LINK and not is_placement:
            yield element, f"the origin {_FAR}"
        if joint.kind is JointKind.SLIDER:
            for what, position in _positions(mechanism, joint):
                if abs(position) > _LONGEST_LINK:
                    yield element, f"its {what} {_FAR}"
        if joint.kind is JointKind.HINGE:
            bounds = (joint.limits.lower, joint.limits.upper)
            is_round = all(abs(bound) <= 360 and bound % 5 == 0 for bound in bounds)
            # 50 and 100 are how people write that there is no limit.
            if is_round and any(abs(bound) >= 30 and bound % 50 for bound in bounds):
                yield element, "the limits look like degrees; they must be in radians"
            for what, position in _positions(mechanism, joint):
                if abs(position) > 2 * tau:
                    yield element, f"its {what} is over two turns; is it in degrees?"


def _positions(mechanism: Mechanism, joint: Joint) -> Iterator[tuple[str, float]]:
    yield "<home>", mechanism.home_guess.get(joint.name, 0.0)
    yield "<spring> position", joint.rest_position


def _of_angles(document: Document, _: Mechanism) -> Iterator[tuple[Element, str]]:
    for holder in ("joint", "link/{*}inertial", "loop/*"):
        for origin in document.root.iterfind(f"{{*}}{holder}/{{*}}origin[@rpy]"):
            if np.abs(document.numbers(origin, "rpy", 3)).max() > 1.01 * tau:
                yield origin, "rpy exceeds a full turn; is it in degrees? It must be in radians"


def _of_gravity(document: Document, mechanism: Mechanism) -> Iterator[tuple[Element, str]]:
    if np.linalg.norm(mechanism.gravity) > _STRONGEST_GRAVITY:
        for element in document.root.iterfind("{*}mb_dynamics/{*}gravity"):
            yield element, "it is over 50 times the Earth's; it must be in m/s²"
