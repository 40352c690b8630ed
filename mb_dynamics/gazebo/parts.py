"""What a Gazebo model is made of. All geometry is in the model's frame, with every joint at 0."""

from __future__ import annotations

from dataclasses import dataclass, field

from mb_dynamics.core.arrays import Floats
from mb_dynamics.model.mechanism import Joint
from mb_dynamics.model.spatial import Inertia, Pose


@dataclass(eq=False)
class SdfLink:
    """An SDF link."""

    name: str
    pose: Pose
    inertia: Inertia = field(default_factory=Inertia)
    #: The poses of the description's links that it consists of.
    links: dict[str, Pose] = field(default_factory=dict)


@dataclass(eq=False)
class SdfJoint:
    """An SDF joint, whose `kind` is its type there."""

    name: str
    kind: str
    parent: SdfLink
    child: SdfLink
    point: Floats
    axes: tuple[Floats, ...] = ()
    #: The description's joint that it stands for, and that joint's position when the pair is at 0.
    joint: Joint | None = None
    zero: float = 0.0
    #: Of a screw, in m per rad.
    pitch: float = 0.0

    def reverse(self) -> None:
        """Swap its ends. Its position keeps its meaning."""
        self.parent, self.child = self.child, self.parent
        self.axes = tuple(-axis for axis in reversed(self.axes))


@dataclass(eq=False)
class SdfModel:
    """A tree of bodies, with the root first, whose loops are closed by welds."""

    bodies: list[SdfLink]
    pairs: list[SdfJoint] = field(default_factory=list)
    #: Each a body, and the stub that is held to it.
    welds: list[tuple[SdfLink, SdfLink]] = field(default_factory=list)
    #: How it differs from the description, in words for the user.
    losses: list[str] = field(default_factory=list)

    def add(self, body: SdfLink) -> SdfLink:
        self.bodies.append(body)
        return body
