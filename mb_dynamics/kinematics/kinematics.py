"""`Kinematics`: where a robot's joints and links are, how they move, and how near a singularity."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from mb_dynamics.compiler.structure.relations import Relations
from mb_dynamics.core.arrays import Floats, Integers, checked
from mb_dynamics.core.errors import DescriptionError, unknown_name
from mb_dynamics.kinematics.configurations import Configurations, LinkMotion
from mb_dynamics.kinematics.coordinate_rates import Gradients, times
from mb_dynamics.kinematics.joint_motion import JointSolver
from mb_dynamics.kinematics.limb_maps import Limb, LimbJacobians, LimbMaps
from mb_dynamics.kinematics.limbs import Topology
from mb_dynamics.kinematics.roles import completed, explicit_joints
from mb_dynamics.kinematics.rows import RowError, as_rows, in_chunks, like, naming_the_row
from mb_dynamics.kinematics.schemes import Scheme
from mb_dynamics.kinematics.screws import Screws
from mb_dynamics.kinematics.singularities import Singularities, SingularityMetric
from mb_dynamics.model.mechanism import LinkFrame
from mb_dynamics.model.spatial import Pose
from mb_dynamics.solver.constraints import constraint_names
from mb_dynamics.solver.coordinates import as_names
from mb_dynamics.solver.independent import idle_joints
from mb_dynamics.solver.robot import Robot

# Positions that were written with four decimals still count as a pose of the mechanism.
_WIDEST_GAP = 1e-3


class State(NamedTuple):
    """Of all `robot.joints`, and of the coordinates."""

    positions: Floats
    velocities: Floats
    accelerations: Floats
    x: Floats
    v: Floats
    a: Floats
    #: With a `scheme`: its outer steps, and its corrections of the loops inside the limbs.
    iterations: Integers | None = None
    corrections: Integers | None = None


class Jacobians(NamedTuple):
    #: (joints, driving): the loop map, from the driving joints' rates to those of all joints.
    H: Floats
    #: (actuators, coordinates): from the coordinates' rates to the actuators'.
    J_IK: Floats
    limbs: dict[str, LimbJacobians]


class Kinematics:
    """Every method takes one pose, or one in each row, and answers in kind.

    `coordinates` names others than the robot's own. `driving` names the joints that all others
    follow, by default the actuators. `limb_driving` names joints that drive their own limb.
    An object never changes, so threads may share it.
    """

    def __init__(
        self,
        robot: Robot,
        *,
        coordinates: Sequence[str] | None = None,
        driving: Sequence[str] | None = None,
        limb_driving: Sequence[str] = (),
    ) -> None:
        self.robot = robot
        self._system = robot.system
        driving = completed(robot, robot.actuators) if driving is None else as_names(driving)
        for name in driving:
            if name not in robot.joints:
                raise DescriptionError(unknown_name("joint", name, robot.joints))
        self._driving = [robot.mechanism.joint_index[name] for name in driving]
        self._by_driving = JointSolver(robot, driving, "driving joints")
        names = (
            completed(robot, robot.coordinates) if coordinates is None else as_names(coordinates)
        )
        self._by_coordinates = JointSolver(robot, names)
        self._screws = Screws(robot, Topology(robot.mechanism))
        self._maps = LimbMaps(robot, self._screws, as_names(limb_driving), self._driving)

    @property
    def coordinates(self) -> list[str]:
        """The names of the entries of `x`, `v` and `a`."""
        return list(self._by_coordinates.measure.names)

    @property
    def driving(self) -> list[str]:
        """The joints that `forward` takes, and the columns of `H`."""
        return list(self._by_driving.measure.names)

    @property
    def explicit(self) -> dict[str, dict[str, float]]:
        """For each joint that is linear in others, their weights; none for one that stays still."""
        names = self.robot.joints
        return {
            names[joint]: {names[other]: float(weight) for other, weight in weights.items()}
            for joint, weights in self._relations.items()
        }

    @property
    def implicit(self) -> list[str]:
        """The joints that only closing the loops can find."""
        others = {*self.driving, *self.explicit, *self.idle}
        return [name for name in self.robot.joints if name not in others]

    @property
    def idle(self) -> list[str]:
        """One joint for each idle spin. They stay as they are at home."""
        return [self.robot.joints[joint] for joint in idle_joints(self.robot)]

    @property
    def limbs(self) -> dict[str, Limb]:
        """Each is named after its first actuator, or else its first joint."""
        return self._maps.limbs

    def inverse(
        self,
        x: ArrayLike,
        v: ArrayLike | None = None,
        a: ArrayLike | None = None,
        *,
        scheme: str | None = None,
    ) -> State:
        """The motion of all joints, from that of the coordinates. Rates default to zero.

        The first row is reached from home, and each further one from the last. `scheme` may be
        "nested" or "compound", for a slower method that counts its iterations.
        """
        measure = self._by_coordinates.measure
        solver = None if scheme is None else Scheme(scheme, self._maps, measure)
        given = as_rows(len(self.coordinates), x=x, v=v, a=a)
        with naming_the_row(x):
            state = State(*self._by_coordinates.along(*given), given[0], given[1], given[2])
            if solver:
                positions, iterations, corrections = solver.follow(state.x, state.positions)
                state = State(positions, *state[1:6], iterations, corrections)
        return like(x, state)

    def forward(
        self,
        positions: ArrayLike,
        velocities: ArrayLike | None = None,
        accelerations: ArrayLike | None = None,
    ) -> State:
        """As `inverse`, from the motion of the driving joints."""
        given = as_rows(
            len(self._driving),
            positions=positions,
            velocities=velocities,
            accelerations=accelerations,
        )
        with naming_the_row(positions):
            joints = self._by_driving.along(*given)
            x = self._by_coordinates.measure.along(joints[0])
            return like(positions, in_chunks(self._system, self._measured, *joints, x))

    def link(
        self,
        name: str,
        positions: ArrayLike,
        velocities: ArrayLike | None = None,
        accelerations: ArrayLike | None = None,
        *,
        point: ArrayLike = (0.0, 0.0, 0.0),
    ) -> LinkMotion:
        """The motion of a link and of a `point` in its frame, from that of all joints."""
        if name not in self.robot.mechanism.links:
            raise DescriptionError(unknown_name("link", name, self.robot.mechanism.links))
        joints = as_rows(
            len(self.robot.joints),
            positions=positions,
            velocities=velocities,
            accelerations=accelerations,
        )
        frame = LinkFrame(name, Pose(position=checked("point", point, (3,))))
        motion = in_chunks(
            self._system, lambda *q: Configurations(self._system, *q).of(frame), *joints
        )
        return like(positions, motion)

    def jacobians(self, positions: ArrayLike) -> Jacobians:
        """At these positions of all joints."""
        (rows,) = as_rows(len(self.robot.joints), positions=positions)
        x = self._by_coordinates.measure.along(rows)
        with naming_the_row(positions):
            return like(positions, in_chunks(self._system, self._jacobians, rows, x))

    def singularities(self, positions: ArrayLike) -> Singularities:
        """The distances from each kind of singularity, at these positions of all joints."""
        (rows,) = as_rows(len(self.robot.joints), positions=positions)
        with naming_the_row(positions):
            distances = in_chunks(self._system, lambda q: self._gauge.at(self._closed(q)), rows)
        return like(positions, distances)

    @cached_property
    def _gauge(self) -> SingularityMetric:
        return SingularityMetric(self.robot, self._screws, self._by_coordinates.measure)

    @cached_property
    def _relations(self) -> Relations:
        limbs = list(self._screws.topology.limbs.values())
        return explicit_joints(self.robot, self._driving, limbs)

    def _measured(
        self, positions: Floats, velocities: Floats, accelerations: Floats, x: Floats
    ) -> State:
        coasting = Configurations(self._system, positions, velocities)
        gradients = Gradients(self._by_coordinates.measure, coasting, x)
        gradients.require_rates(
            in_rows=np.asarray(np.hstack([velocities, accelerations]).any(axis=1))
        )
        v, a = (times(gradients.jacobian, rates) for rates in (velocities, accelerations))
        return State(positions, velocities, accelerations, x, v, a + gradients.drift(coasting))

    def _jacobians(self, positions: Floats, x: Floats) -> Jacobians:
        configurations = self._closed(positions)
        by_coordinates = self._by_coordinates.loop_map(configurations, x)
        return Jacobians(
            self._by_driving.loop_map(configurations),
            by_coordinates[:, self.robot.mechanism.actuated],
            self._maps.jacobians(configurations, by_coordinates),
        )

    def _closed(self, positions: Floats) -> Configurations:
        configurations = Configurations(self._system, positions)
        for row, equation in np.argwhere(np.abs(configurations.residual) > _WIDEST_GAP)[:1]:
            loop = constraint_names(self.robot.mechanism)[self._system.constraints.owner[equation]]
            raise RowError(ValueError(f"these positions leave {loop} open"), int(row))
        return configurations
