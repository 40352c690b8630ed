"""Warns of values that are valid URDF, but probably not what their author meant."""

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
    """Give each kind of warning once, at its first element, with a count of the others."""
    found: dict[str, list[Element]] = {}
    for element, message in _implausible_values(document, mechanism):
        found.setdefault(message, []).append(element)
    for message, (first, *others) in found.items():
        document.warn(first, message + (f" (and in {len(others)} more places)" if others else ""))


def _implausible_values(document: Document, mechanism: Mechanism) -> Iterator[tuple[Element, str]]:
    for name, link in document.named("link").items():
        if name != mechanism.root and (message := _check_inertia(mechanism.links[name])):
            yield link, message
    elements = document.named("joint")
    for joint in mechanism.joints:
        yield from ((elements[joint.name], message) for message in _check_joint(joint, mechanism))
    for holder in ("joint", "link/{*}inertial", "loop/*"):
        for origin in document.root.iterfind(f"{{*}}{holder}/{{*}}origin[@rpy]"):
            if np.abs(document.numbers(origin, "rpy", 3)).max() > 1.01 * tau:
                yield origin, "rpy exceeds a full turn; is it in degrees? It must be in radians"
    if np.linalg.norm(mechanism.gravity) > _STRONGEST_GRAVITY:
        for element in document.root.iterfind("{*}mb_dynamics/{*}gravity"):
            yield element, "it is over 50 times the Earth's; it must be in m/s²"


def _check_inertia(inertia: Inertia) -> str | None:
    if inertia.mass and np.linalg.norm(inertia.center) > _LONGEST_LINK:
        return f"the centre of mass {_FAR}"
    if not inertia.rotational.any():
        return None
    least, middle, greatest = np.linalg.eigvalsh(inertia.rotational)
    if greatest > 1.01 * (least + middle):
        return "the inertia is impossible: a principal moment exceeds the sum of the other two"
    if not inertia.mass:
        return "the link has a rotational inertia but no mass"
    if greatest > inertia.mass * _LONGEST_LINK**2 and greatest > 1.0:
        return "the inertia is huge for the mass; is it in kg mm²? It must be in kg m²"
    return None


def _check_joint(joint: Joint, mechanism: Mechanism) -> Iterator[str]:
    is_placement = joint.parent == mechanism.root and joint.kind is JointKind.FIXED
    if np.linalg.norm(joint.origin.position) > _LONGEST_LINK and not is_placement:
        yield f"the origin {_FAR}"
    bounds = (joint.limits.lower, joint.limits.upper)
    is_round = all(abs(bound) <= 360 and bound % 5 == 0 for bound in bounds)
    # People write multiples of 50 to mean that there is no limit.
    if joint.kind is JointKind.HINGE and is_round and any(abs(b) >= 30 and b % 50 for b in bounds):
        yield "the limits look like degrees; they must be in radians"
    home = mechanism.home_guess.get(joint.name, 0.0)
    for name, position in (("<home>", home), ("<spring> position", joint.rest_position)):
        if joint.kind is JointKind.SLIDER and abs(position) > _LONGEST_LINK:
            yield f"its {name} {_FAR}"
        if joint.kind is JointKind.HINGE and abs(position) > 2 * tau:
            yield f"its {name} is over two turns; is it in degrees?"
