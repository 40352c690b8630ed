"""Finds values that are valid URDF, but probably in another unit than their author meant."""

from collections.abc import Iterator
from math import tau

import numpy as np

from mb_dynamics.core.arrays import Floats
from mb_dynamics.description.document import Document, Element
from mb_dynamics.description.inertias import implausible_inertias
from mb_dynamics.model.mechanism import Joint, JointKind, Mechanism

_LONGEST_LINK = 25.0
# In m/∛kg: a machine that is really larger is heavy too.
_LONGEST_FOR_MASS = 3.0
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
            document.flag_mistake(first, subject, message)
        else:
            document.warn(first, message)


def _implausible_values(
    document: Document, mechanism: Mechanism
) -> Iterator[tuple[Element, str, str]]:
    """Yield an element, the subject of the mistake, and a message. No subject affects no effort."""
    links, joints = document.named("link"), document.named("joint")
    for name, message in implausible_inertias(document, mechanism):
        yield links[name], "inertia", message
    moving = {name: mechanism.links[name] for name in mechanism.carriers}
    mass = sum(inertia.mass for inertia in moving.values())
    longest = max(_LONGEST_LINK, _LONGEST_FOR_MASS * mass ** (1 / 3))
    for name, inertia in moving.items():
        if inertia.mass and np.linalg.norm(inertia.center) > longest:
            yield links[name], "lengths", f"the centre of mass {_FAR}"
    for joint, offset in _offsets(mechanism):
        if np.linalg.norm(offset) > longest:
            yield joints[joint.name], "lengths", f"the origin {_FAR}"
    for joint in mechanism.moving_joints:
        findings = _check_positions(joint, mechanism, longest)
        yield from ((joints[joint.name], *finding) for finding in findings)
    for holder in ("joint", "link/{*}inertial", "loop/*"):
        for origin in document.root.iterfind(f"{{*}}{holder}/{{*}}origin[@rpy]"):
            if np.abs(document.numbers(origin, "rpy", 3)).max() > 1.01 * tau:
                yield origin, "angles", "rpy exceeds a full turn; is it in degrees?"
    if np.linalg.norm(mechanism.gravity) > _STRONGEST_GRAVITY:
        for element in document.root.iterfind("{*}mb_dynamics/{*}gravity"):
            yield element, "gravity", "it is over 50 times the Earth's; it must be in m/s²"


def _offsets(mechanism: Mechanism) -> Iterator[tuple[Joint, Floats]]:
    """Yield each joint's origin. The base may be anywhere, so its joints count from the first."""
    on_base = [j for j in mechanism.moving_joints if j.parent not in mechanism.carriers]
    points = [mechanism.poses_at_zero[joint.child].position for joint in on_base]
    yield from ((joint, point - points[0]) for joint, point in zip(on_base, points, strict=True))
    yield from ((j, j.origin.position) for j in mechanism.joints if j.parent in mechanism.carriers)


def _check_positions(
    joint: Joint, mechanism: Mechanism, longest: float
) -> Iterator[tuple[str, str]]:
    bounds = (joint.limits.lower, joint.limits.upper)
    is_round = all(abs(bound) <= 360 and bound % 5 == 0 for bound in bounds)
    # People write multiples of 50 to mean that there is no limit.
    if joint.kind is JointKind.HINGE and is_round and any(abs(b) >= 30 and b % 50 for b in bounds):
        yield "", "the limits look like degrees; they must be in radians"
    home = mechanism.home_guess.get(joint.name, 0.0)
    for name, position in (("<home>", home), ("<spring> position", joint.rest_position)):
        if joint.kind is JointKind.SLIDER and abs(position) > longest:
            yield "lengths", f"its {name} {_FAR}"
        is_wound = joint.kind is JointKind.HINGE and abs(position) > 2 * tau
        # A gear or a screw makes many turns.
        if is_wound and not any(joint.name in each.weights for each in mechanism.couplings):
            yield "angles", f"its {name} is over two turns; is it in degrees?"
