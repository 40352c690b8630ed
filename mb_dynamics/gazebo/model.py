"""The links, joints and welds of a Gazebo model, in the model's frame with every joint at 0.

A cut joint ends in an extra link, its stub, which is welded to the joint's real child. Gazebo
solves a weld as six equations in the stub's frame, and regularizes each in proportion to its norm.
An equation that no joint can violate is pure rounding noise, which Gazebo then enforces: the
mechanism jams with no message. So some joint must be able to violate each equation.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from mb_dynamics.core.arrays import Floats
from mb_dynamics.model.mechanism import Joint
from mb_dynamics.model.spatial import Inertia, Pose, frame_along, rotation_from_rpy

# This rotation leaves no axis of a stub parallel or normal to the joint axes of a planar loop.
_OBLIQUE = rotation_from_rpy([0.6, 0.5, 0.4])


@dataclass(eq=False)
class SdfLink:
    """A rigid body, which may combine several links of the description."""

    name: str
    pose: Pose
    inertia: Inertia = field(default_factory=Inertia)
    #: The poses of those links, by name.
    links: dict[str, Pose] = field(default_factory=dict)


@dataclass(eq=False)
class SdfJoint:
    """A joint, called a kinematic `pair` to tell it from the description's. `kind` is its type."""

    name: str
    kind: str
    parent: SdfLink
    child: SdfLink
    point: Floats
    axes: tuple[Floats, ...] = ()
    #: The description's joint, if there is one, and its position when Gazebo reports 0.
    source: Joint | None = None
    zero: float = 0.0
    #: The pitch of a screw joint, in m/rad.
    pitch: float = 0.0

    def reverse(self) -> None:
        """Swap the parent and the child, and keep the sign of the position."""
        self.parent, self.child = self.child, self.parent
        self.axes = tuple(-axis for axis in reversed(self.axes))


@dataclass(eq=False)
class SdfModel:
    """A tree of bodies, with the root first, whose loops are closed by welds."""

    bodies: list[SdfLink]
    pairs: list[SdfJoint] = field(default_factory=list)
    #: Each weld is a body and the stub that is fixed to it.
    welds: list[tuple[SdfLink, SdfLink]] = field(default_factory=list)

    def add(self, body: SdfLink) -> SdfLink:
        self.bodies.append(body)
        return body

    def joints_in_loops(self) -> set[SdfJoint]:
        """Return the joints that cannot move alone without tearing a weld."""
        parent_joint = {pair.child: pair for pair in self.pairs}

        def path_to(body: SdfLink) -> Iterator[SdfJoint]:
            while pair := parent_joint.get(body):
                yield pair
                body = pair.parent

        return {pair for body, stub in self.welds for pair in {*path_to(body)} ^ {*path_to(stub)}}


def end_in_stub(linkage: SdfModel, pair: SdfJoint, inertia: Inertia) -> SdfLink:
    """Give `pair` a new stub as its child, and weld the stub to the old child."""
    rotation = (frame_along(pair.axes[0]) if pair.axes else np.eye(3)) @ _OBLIQUE
    stub = linkage.add(SdfLink(f"{pair.name}_stub", Pose(rotation, pair.point), inertia))
    linkage.welds.append((pair.child, stub))
    pair.child = stub
    return stub


def close_loop(linkage: SdfModel, cut: SdfJoint, others: Iterable[SdfJoint], size: float) -> None:
    """End `cut` in a stub with the inertia of its child. `others` are the rest of its loop."""
    around, inertia = [cut, *others], cut.child.inertia
    if all(pair.kind == "prismatic" for pair in around):
        # No joint of the loop can rotate, so add a hinge that can. The weld holds it at 0.
        carriage = linkage.add(SdfLink(f"{cut.name}_carriage", Pose(position=cut.point)))
        hinge = SdfJoint(f"{cut.name}_swivel", "revolute", carriage, cut.child, cut.point, cut.axes)
        linkage.pairs.append(hinge)
        cut.child, cut = carriage, hinge
    stub = end_in_stub(linkage, cut, inertia)
    if max(_lever_arm(pair, cut, size) for pair in around) < 1e-3 * size:
        # No joint can move the centre of a spherical loop, so put the weld beside it.
        stub.pose = replace(stub.pose, position=stub.pose.apply(np.full(3, 0.1 * size)))


def _lever_arm(pair: SdfJoint, cut: SdfJoint, size: float) -> float:
    """Return the speed of the point of `cut` per unit velocity of `pair`."""
    offset = cut.point - pair.point
    arm = np.cross(pair.axes[0], offset) if pair.kind == "revolute" else offset
    return size if pair.kind == "prismatic" else float(np.linalg.norm(arm))
