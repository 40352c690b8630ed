"""The inertia that rotors add to their joints, for which SDF has no element.

A hinge on the root turns its link about one fixed axis, so there the link can take the inertia.
Anywhere else the link would feel it in other motions too. There the rotor is a link of its own,
driven through screws, which are the only gears that Gazebo's dartsim has.
"""

from collections.abc import Mapping

import numpy as np

from mb_dynamics.gazebo.parts import SdfJoint, SdfLink, SdfModel
from mb_dynamics.gazebo.welds import end_in_stub
from mb_dynamics.model.spatial import Inertia, Pose

#: A gear's other parts have this share of the inertia, and its rotor is geared up by the inverse.
#: Both make errors of this order.
_FINENESS = 1e-4


def add_rotors(linkage: SdfModel, inertias: Mapping[str, float], size: float, trace: float) -> None:
    """`inertias` are as the joints feel them, by name. `trace` is a mass that counts as none."""
    root = linkage.bodies[0]
    grounded = {root, *(stub for body, stub in linkage.welds if body is root)}
    for pair in list(linkage.pairs):
        if not (pair.joint and (inertia := inertias.get(pair.joint.name))):
            continue
        if pair.kind == "revolute" and grounded & {pair.parent, pair.child}:
            turning = pair.child if pair.parent in grounded else pair.parent
            turning.inertia += Inertia(rotational=inertia * np.eye(3))
        else:
            _add_gear(linkage, pair, inertia, size, trace)


def _add_gear(linkage: SdfModel, pair: SdfJoint, inertia: float, size: float, trace: float) -> None:
    def ball(moment: float) -> Inertia:
        return Inertia(trace, pair.point, moment * np.eye(3))

    def join(part: str, kind: str, parent: SdfLink, moment: float, pitch: float = 0.0) -> SdfLink:
        child = SdfLink(f"{pair.name}_{part}", Pose(position=pair.point), ball(moment))
        name = f"{child.name}_joint"
        linkage.pairs.append(
            SdfJoint(name, kind, parent, child, pair.point, pair.axes, pitch=pitch)
        )
        return linkage.add(child)

    def weld(
        part: str, kind: str, parent: SdfLink, to: SdfLink, moment: float, pitch: float = 0.0
    ) -> None:
        cut = SdfJoint(f"{pair.name}_{part}", kind, parent, to, pair.point, pair.axes, pitch=pitch)
        end_in_stub(linkage, cut, ball(moment))
        linkage.pairs.append(cut)

    if pair.kind == "prismatic":
        pitch = _FINENESS * size
        rotor = join("rotor", "revolute", pair.parent, inertia * pitch**2)
        weld("screw", "screw", rotor, pair.child, inertia * pitch**2, pitch)
        return
    # The hinge's screw moves a nut, which its guide keeps from turning, and which spins the rotor.
    pitch = 0.01 * size
    rotor = join("rotor", "revolute", pair.parent, inertia * _FINENESS**2)
    nut = join("nut", "screw", rotor, inertia * _FINENESS, pitch * _FINENESS)
    weld("screw", "screw", nut, pair.child, inertia * _FINENESS, pitch)
    weld("guide", "prismatic", nut, pair.parent, inertia * _FINENESS)
