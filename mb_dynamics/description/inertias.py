"""Finds rotational inertias that no body of the link's mass and size can have.

A wrong unit multiplies the radius of gyration √(I / m) by 100 (kg cm²) or more. A rotor that is
lumped into a link is no error: it adds to the moment about the joint's axis only.
"""

from collections.abc import Iterator

import numpy as np

from mb_dynamics.core.arrays import Floats
from mb_dynamics.description.document import Document
from mb_dynamics.description.shapes import read_shapes, sizes_of
from mb_dynamics.model.mechanism import Joint, LinkFrame, Mechanism
from mb_dynamics.model.shapes import Mesh

# A body may reach beyond its joints, so its radius of gyration may be this many times their span.
_OVERHANG = 3.0
# In m/∛kg. Even a tungsten ball in kg cm² has more, so a smaller radius is not due to a unit.
_LARGEST_COMPACT_RADIUS = 1.4
# A lumped rotor may multiply the largest plausible radius about the joint's axis by this.
_ROTOR_GAIN = 4.0
# Dummy links have token inertias. Those below this share of mass × length² of the robot pass.
_NEGLIGIBLE = 0.05

_TOO_LARGE = (
    "the inertia is far too large for the link's mass and size. Is it in kg cm², in kg mm² or "
    "g mm², or a placeholder? It must be in kg m²; a rotor's goes in <actuator rotor_inertia>"
)
_IMPOSSIBLE = "the inertia is impossible: a principal moment exceeds the sum of the other two"


def implausible_inertias(document: Document, mechanism: Mechanism) -> Iterator[tuple[str, str]]:
    """Yield each moving link whose inertia is implausible and large enough to matter, and why."""
    carriers, poses = mechanism.carriers, mechanism.poses_at_zero
    links = {name: mechanism.links[name].moved(poses[name]) for name in carriers}
    spans, masses = _spans(mechanism), dict.fromkeys(carriers.values(), 0.0)
    for name, joint in carriers.items():
        masses[joint] += links[name].mass
    negligible = _NEGLIGIBLE * sum(masses.values()) * max(spans.values()) ** 2
    shapes: dict[str, float] = {}
    for name, joint in carriers.items():
        inertia, axis = links[name], poses[joint.child].rotation @ joint.axis
        least, middle, greatest = np.linalg.eigvalsh(inertia.rotational)
        body = masses[joint]
        mass = inertia.mass or body
        radius = max(_OVERHANG * spans[joint], _LARGEST_COMPACT_RADIUS * mass ** (1 / 3))
        # An excess about the joint's axis is a rotor, or a planar model's only moment.
        is_axial = axis @ inertia.rotational @ axis > 0.99 * greatest
        outgrows_link = middle > max(negligible, mass * radius**2)
        outgrows_rotor = body and greatest > max(negligible, body * (_ROTOR_GAIN * radius) ** 2)
        if outgrows_link or outgrows_rotor:
            shapes = shapes or _shape_radii(document, mechanism)
            if greatest > mass * shapes[name] ** 2:
                yield name, _TOO_LARGE
        elif greatest - 1.01 * (least + middle) > negligible and not is_axial:
            yield name, _IMPOSSIBLE


def _spans(mechanism: Mechanism) -> dict[Joint, float]:
    """Return how far each rigid body's joints and centres of mass lie from its own joint."""
    carriers, poses = mechanism.carriers, mechanism.poses_at_zero
    points: list[tuple[str, Floats]] = [(j.parent, j.origin.position) for j in mechanism.joints]
    points += [(name, inertia.center) for name, inertia in mechanism.links.items()]
    ends: list[LinkFrame] = [
        e for loop in mechanism.loops for e in (loop.predecessor, loop.successor)
    ]
    points += [(end.link, end.origin.position) for end in ends]
    spans = dict.fromkeys(carriers.values(), 0.0)
    for link, point in points:
        if joint := carriers.get(link):
            offset = poses[link].apply(point) - poses[joint.child].position
            spans[joint] = max(spans[joint], float(np.linalg.norm(offset)))
    return spans


def _shape_radii(document: Document, mechanism: Mechanism) -> dict[str, float]:
    """Return a bound on how far each link's shapes, except meshes, are from its centre of mass."""
    radii = dict.fromkeys(mechanism.links, 0.0)
    for name, shapes in read_shapes(document, "visual", "collision").items():
        for shape in shapes:
            if shape and not isinstance(shape, Mesh):
                size = np.linalg.norm(np.concatenate(list(sizes_of(shape).values())).astype(float))
                offset = np.linalg.norm(shape.xyz - mechanism.links[name].center)
                radii[name] = max(radii[name], float(size + offset))
    return radii
