"""A mechanism as it is described: a tree of links and joints, and the loops that close it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum
from functools import cached_property
from math import inf

import numpy as np

from mb_dynamics.core.arrays import Floats
from mb_dynamics.model.spatial import X_AXIS, Y_AXIS, Inertia, Pose

POSE_COORDINATES = ("x", "y", "z", "roll", "pitch", "yaw")


class JointKind(Enum):
    HINGE = "revolute"
    SLIDER = "prismatic"
    FIXED = "fixed"


class LoopKind(Enum):
    REVOLUTE = "revolute"
    PRISMATIC = "prismatic"
    UNIVERSAL = "universal"
    SPHERICAL = "spherical"
    PLANAR = "planar"
    FIXED = "fixed"


@dataclass(frozen=True)
class Limits:
    """A joint's limits; those that the description leaves out are infinite."""

    lower: float = -inf
    upper: float = inf
    velocity: float = inf
    effort: float = inf
    #: An actuator's lower bound, if that is not −`effort`: 0 for a cable, which only pulls.
    min_effort: float | None = None
    #: The RMS effort that an actuator can sustain. It bounds no single motion.
    rated_effort: float = inf

    @property
    def effort_range(self) -> tuple[float, float]:
        return -self.effort if self.min_effort is None else self.min_effort, self.effort


@dataclass(frozen=True, eq=False)
class Joint:
    """A tree joint. `origin` is in the parent's frame, and the unit `axis` in the child's."""

    name: str
    kind: JointKind
    parent: str
    child: str
    origin: Pose = field(default_factory=Pose)
    axis: Floats = field(default_factory=lambda: X_AXIS)
    limits: Limits = Limits()
    damping: float = 0.0
    friction: float = 0.0
    #: A spring, which is slack at `rest_position`.
    stiffness: float = 0.0
    rest_position: float = 0.0
    #: The further terms of the friction law.
    effort_offset: float = 0.0
    damping_asymmetry: float = 0.0
    load_friction: float = 0.0

    @property
    def friction_law(self) -> tuple[float, float, float, float]:
        """The coefficients that `friction_effort` takes."""
        return self.damping, self.friction, self.damping_asymmetry, self.effort_offset


@dataclass(frozen=True, eq=False)
class LinkFrame:
    """A frame fixed in a link."""

    link: str
    origin: Pose = field(default_factory=Pose)


@dataclass(frozen=True, eq=False)
class Loop:
    """A joint that closes a loop. It has no position of its own, no friction and no motor."""

    name: str
    kind: LoopKind
    predecessor: LinkFrame
    successor: LinkFrame
    axis: Floats = field(default_factory=lambda: X_AXIS)
    axis2: Floats = field(default_factory=lambda: Y_AXIS)


@dataclass(frozen=True, eq=False)
class Coupling:
    """A linear constraint, such as a mimic joint: Σ weight · position = offset."""

    name: str
    weights: Mapping[str, float]
    offset: float = 0.0


@dataclass(frozen=True)
class Actuator:
    joint: str
    gear_ratio: float = 1.0
    rotor_inertia: float = 0.0

    @property
    def reflected_inertia(self) -> float:
        """The rotor's inertia reflected to the joint: gear_ratio² × rotor_inertia."""
        return self.gear_ratio**2 * self.rotor_inertia


@dataclass(frozen=True, eq=False)
class CoupledMotor:
    """A motor of a transmission that couples joints. Its angle is Σ ratio · position."""

    name: str
    ratios: Mapping[str, float]
    rotor_inertia: float = 0.0

    @property
    def gear_ratio(self) -> float:
        """The reduction from the motor to its shaft, which then turns about as fast as a joint."""
        return max(map(abs, self.ratios.values()))

    @property
    def shaft(self) -> str:
        """The name of the joint that has its rotor, friction and limits, if it has a <motor>."""
        return f"{self.name}_output"


@dataclass(frozen=True)
class Task:
    """The end effector's link, and the coordinates in which its motions are given."""

    link: str
    coordinates: tuple[str, ...]

    @property
    def wrench_components(self) -> list[int]:
        """Those along its pose coordinates, or else the forces: what the actuators can sense."""
        own = [index for index, name in enumerate(POSE_COORDINATES) if name in self.coordinates]
        return own or [0, 1, 2]


@dataclass(frozen=True, eq=False)
class Mechanism:
    """Everything in a description that bears on the dynamics, in file order."""

    name: str
    links: Mapping[str, Inertia]
    joints: tuple[Joint, ...]
    loops: tuple[Loop, ...] = ()
    couplings: tuple[Coupling, ...] = ()
    actuators: tuple[Actuator, ...] = ()
    #: Motors that are fitted but not commanded. Their rotors turn all the same.
    unpowered: tuple[Actuator, ...] = ()
    #: The motors behind actuators that a transmission couples.
    motors: tuple[CoupledMotor, ...] = ()
    #: Joints that stay at home: the `locked` ones, and a gripper's left out of the actuators.
    held: tuple[str, ...] = ()
    locked: tuple[str, ...] = ()
    #: The actuators that only a <transmission> or <ros2_control> suggests. They may be passive.
    presumed: tuple[str, ...] = ()
    #: The joints that mimic another.
    followers: tuple[str, ...] = ()
    #: What the description probably does not mean, and the subjects on which its user trusts it.
    likely_mistakes: tuple[str, ...] = ()
    trusted: tuple[str, ...] = ()
    task: Task | None = None
    home_guess: Mapping[str, float] = field(default_factory=dict)
    gravity: Floats = field(default_factory=lambda: np.array([0.0, 0.0, -9.81]))

    @cached_property
    def moving_joints(self) -> tuple[Joint, ...]:
        """The joints that have a position. Every array over joints is in this order."""
        return tuple(joint for joint in self.joints if joint.kind is not JointKind.FIXED)

    @cached_property
    def joint_index(self) -> dict[str, int]:
        return {joint.name: index for index, joint in enumerate(self.moving_joints)}

    @cached_property
    def actuated(self) -> list[int]:
        """The index of each actuator's joint."""
        return [self.joint_index[actuator.joint] for actuator in self.actuators]

    @cached_property
    def reflected_inertias(self) -> dict[str, float]:
        """The inertia that rotors add, by joint name."""
        own = {motor.joint: motor.reflected_inertia for motor in self.actuators + self.unpowered}
        shafts = (motor for motor in self.motors if motor.shaft in self.joint_index)
        return own | {motor.shaft: motor.gear_ratio**2 * motor.rotor_inertia for motor in shafts}

    @cached_property
    def parent_joint(self) -> dict[str, Joint]:
        """The joint that carries each link but the root."""
        return {joint.child: joint for joint in self.joints}

    @cached_property
    def root(self) -> str:
        return next(link for link in self.links if link not in self.parent_joint)

    @cached_property
    def outward_joints(self) -> tuple[Joint, ...]:
        """All joints that hang from the root, each after the one that carries its parent."""
        children: dict[str, list[Joint]] = {link: [] for link in self.links}
        for joint in self.joints:
            children[joint.parent].append(joint)
        ordered = list(children[self.root])
        for joint in ordered:
            ordered += children[joint.child]
        return tuple(ordered)

    @cached_property
    def carriers(self) -> dict[str, Joint]:
        """The nearest moving joint above each link that is not fixed to the root."""
        found: dict[str, Joint] = {}
        for joint in self.outward_joints:
            if carrier := found.get(joint.parent) if joint.kind is JointKind.FIXED else joint:
                found[joint.child] = carrier
        return found

    @cached_property
    def joints_in_loops(self) -> set[str]:
        sides = (side for loop in self.loops for side in self.joints_around(loop))
        return {joint.name for side in sides for joint in side}

    @cached_property
    def constrained_joints(self) -> set[str]:
        """The joints that are in a loop or a coupling."""
        return self.joints_in_loops.union(*(coupling.weights for coupling in self.couplings))

    @cached_property
    def poses_at_zero(self) -> dict[str, Pose]:
        """Each link's pose in the root's frame, with every joint at 0."""
        poses = {self.root: Pose()}
        for joint in self.outward_joints:
            poses[joint.child] = poses[joint.parent] @ joint.origin
        return poses

    def link_named(self, name: str) -> str | None:
        """Return the link of this name, or else that joint's child, which shares its frame."""
        carried = (joint.child for joint in self.joints if joint.name == name)
        return name if name in self.links else next(carried, None)

    def pose_at_zero(self, frame: LinkFrame) -> Pose:
        """Return a frame's pose in the root's frame, with every joint at 0."""
        return self.poses_at_zero[frame.link] @ frame.origin

    def joints_above(self, link: str) -> list[Joint]:
        """Return the joints from the root down to `link`."""
        path = []
        while link in self.parent_joint:
            path.append(self.parent_joint[link])
            link = path[-1].parent
        return path[::-1]

    def joints_around(self, loop: Loop) -> tuple[list[Joint], list[Joint]]:
        return self.joints_between(loop.predecessor.link, loop.successor.link)

    def joints_between(self, link: str, other: str) -> tuple[list[Joint], list[Joint]]:
        """Return the joints from the common ancestor of two links down to each of them."""
        first, second = self.joints_above(link), self.joints_above(other)
        shared = sum(a is b for a, b in zip(first, second, strict=False))
        return first[shared:], second[shared:]
