"""Stubs: the links in which cut joints end, each welded to the body that it stands for.

Gazebo solves a weld as six equations in the stub's frame, and softens each by a share of its own
size. An equation that no joint can violate has the size of rounding noise, and Gazebo enforces
that noise: the mechanism jams, with its loops closed and no message. So no equation may be idle.
"""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from mb_dynamics.gazebo.parts import SdfJoint, SdfLink, SdfModel
from mb_dynamics.model.spatial import Inertia, Pose, frame_along, rotation_from_rpy

# Turned so, a frame has no axis along or across the joint's, as those of a planar loop would be.
_ASKEW = rotation_from_rpy([0.6, 0.5, 0.4])


def end_in_stub(linkage: SdfModel, pair: SdfJoint, inertia: Inertia) -> SdfLink:
    """Give `pair` a new child, and weld that to the old one."""
    rotation = (frame_along(pair.axes[0]) if pair.axes else np.eye(3)) @ _ASKEW
    stub = linkage.add(SdfLink(f"{pair.name}_stub", Pose(rotation, pair.point), inertia))
    linkage.welds.append((pair.child, stub))
    pair.child = stub
    return stub


def close_loop(linkage: SdfModel, cut: SdfJoint, others: Iterable[SdfJoint], size: float) -> None:
    """End `cut` in a stub like its child. The `others` are the rest of its loop."""
    around, inertia = [cut, *others], cut.child.inertia
    if all(pair.kind == "prismatic" for pair in around):
        # Nothing here can turn, so add a hinge that can. The weld holds it at 0.
        carriage = linkage.add(SdfLink(f"{cut.name}_carriage", Pose(position=cut.point)))
        hinge = SdfJoint(f"{cut.name}_swivel", "revolute", carriage, cut.child, cut.point, cut.axes)
        linkage.pairs.append(hinge)
        cut.child, cut = carriage, hinge
    stub = end_in_stub(linkage, cut, inertia)
    if max(_lever(pair, cut, size) for pair in around) < 1e-3 * size:
        # The centre of a spherical loop cannot move, so weld beside it.
        stub.pose = replace(stub.pose, position=stub.pose.apply(np.full(3, 0.1 * size)))


def _lever(pair: SdfJoint, cut: SdfJoint, size: float) -> float:
    """How fast `pair` can move the point of `cut`."""
    if pair.kind == "prismatic":
        return size
    offset = cut.point - pair.point
    return float(
        np.linalg.norm(np.cross(pair.axes[0], offset) if pair.kind == "revolute" else offset)
    )
