"""Finds values that are valid URDF, but probably in another unit than their author meant."""

from collections.abc import Iterator
from math import tau

import numpy as np

from mb_dynamics.description.document import Document, Element
from mb_dynamics.description.inertias import implausible_inertias
from mb_dynamics.model.mechanism import Joint, JointKind, Mechanism

_LONGEST_LINK = 25.0
_FAR = f"is over {_LONGEST_LINK:g} m away; is it in millimetres?"
_STRONGEST_GRAVITY = 500.0


def check_plausibility(document: Document, mechanism: Mechanism) -> None:
    """Report each finding once, at its first element, with a count of the others."""
    found: dict[tuple[str, str], list[Element]] = {}
    for element, subject, message in _implausible_values(document, mechanism):
        found.setdefault((subject, message), []).append(element)
    for (subject, message), (first, *others) in found.items():
        message += f" (and in {len(others)} more places)" if others else ""
        if subject:
            document.doubt(first, subject, message)
        else:
            document.warn(first, message)


def _implausible_values(
    document: Document, mechanism: Mechanism
) -> Iterator[tuple[Element, str, str]]:
    """Yield an element, the subject of the doubt, and a message. No subject affects no effort."""
    links, joints = document.named("link"), document.named("joint")
    for name, message in implausible_inertias(document, mechanism):
        yield links[name], "inertia", message
    for name, inertia in mechanism.links.items():
        is_far = inertia.mass and np.linalg.norm(inertia.center) > _LONGEST_LINK
        if is_far and name != mechanism.root:
            yield links[name], "lengths", f"the centre of mass {_FAR}"
    for joint in mechanism.joints:
        yield from ((joints[joint.name], *finding) for finding in _check_joint(joint, mechanism))
    for holder in ("joint", "link/{*}inertial", "loop/*"):
        for origin in document.root.iterfind(f"{{*}}{holder}/{{*}}origin[@rpy]"):
            if np.abs(document.numbers(origin, "rpy", 3)).max() > 1.01 * tau:
                yield origin, "angles", "rpy exceeds a full turn; is it in degrees?"
    if np.linalg.norm(mechanism.gravity) > _STRONGEST_GRAVITY:
        for element in document.root.iterfind("{*}mb_dynamics/{*}gravity"):
            yield element, "gravity", "it is over 50 times the Earth's; it must be in m/s²"


def _check_joint(joint: Joint, mechanism: Mechanism) -> Iterator[tuple[str, str]]:
    is_placement = joint.parent == mechanism.root and joint.kind is JointKind.FIXED
    if np.linalg.norm(joint.origin.position) > _LONGEST_LINK and not is_placement:
        yield "lengths", f"the origin {_FAR}"
    bounds = (joint.limits.lower, joint.limits.upper)
    is_round = all(abs(bound) <= 360 and bound % 5 == 0 for bound in bounds)
    # People write multiples of 50 to mean that there is no limit.
    if joint.kind is JointKind.HINGE and is_round and any(abs(b) >= 30 and b % 50 for b in bounds):
        yield "", "the limits look like degrees; they must be in radians"
    home = mechanism.home_guess.get(joint.name, 0.0)
    for name, position in (("<home>", home), ("<spring> position", joint.rest_position)):
        if joint.kind is JointKind.SLIDER and abs(position) > _LONGEST_LINK:
            yield "lengths", f"its {name} {_FAR}"
        is_wound = joint.kind is JointKind.HINGE and abs(position) > 2 * tau
        # A gear or a screw makes many turns.
        if is_wound and not any(joint.name in each.weights for each in mechanism.couplings):
            yield "angles", f"its {name} is over two turns; is it in degrees?"
