"""`Kinematics`: inverse and forward kinematics, Jacobians and singularity distances."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from mb_dynamics.compiler.structure.relations import Relations
from mb_dynamics.core.arrays import Floats, Integers, checked
from mb_dynamics.core.errors import DescriptionError, unknown_name
from mb_dynamics.kinematics.analytic_jacobian import AnalyticJacobian
from mb_dynamics.kinematics.batch import (
    Configurations,
    LinkMotion,
    RowError,
    as_rows,
    in_chunks,
    naming_the_row,
    shaped_like,
)
from mb_dynamics.kinematics.driving import Limb, LimbJacobians, LimbMaps, completed, explicit_joints
from mb_dynamics.kinematics.joint_motion import JointSolver
from mb_dynamics.kinematics.limbs import Topology
from mb_dynamics.kinematics.schemes import NewtonScheme
from mb_dynamics.kinematics.screws import Screws
from mb_dynamics.kinematics.singularities import Singularities, SingularityMetric
from mb_dynamics.model.mechanism import LinkFrame
from mb_dynamics.model.spatial import Pose
from mb_dynamics.solver.constraints import constraint_names
from mb_dynamics.solver.coordinates import as_names
from mb_dynamics.solver.independent import idle_joints
from mb_dynamics.solver.robot import Robot

# The largest dimensionless loop residual accepted. It admits positions rounded to four decimals.
_MAX_RESIDUAL = 1e-3


class State(NamedTuple):
    """The motion of all `robot.joints`, and that of the coordinates."""

    positions: Floats
    velocities: Floats
    accelerations: Floats
    x: Floats
    v: Floats
    a: Floats
    #: With a `scheme`: the numbers of its outer steps and of its inner loop corrections.
    iterations: Integers | None = None
    corrections: Integers | None = None


class Jacobians(NamedTuple):
    #: (joints, driving): the loop map, with q̇ = H q̇_driving.
    H: Floats
    #: (actuators, coordinates): the inverse kinematic Jacobian, with q̇_actuators = J_IK v.
    J_IK: Floats
    limbs: dict[str, LimbJacobians]


class Kinematics:
    """A robot's kinematics. Each method takes one configuration, or an array with one per row.

    `coordinates` replaces the robot's own. `driving` names the joints that determine all others, by
    default the actuators. `limb_driving` names joints that must drive their own limb. The object is
    immutable, so threads may share it.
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
        names = completed(robot, robot.coordinates) if coordinates is None else coordinates
        self._by_coordinates = JointSolver(robot, as_names(names))
        self._coordinates = self._by_coordinates.coordinates
        self._screws = Screws(robot, Topology(robot.mechanism))
        self._maps = LimbMaps(robot, self._screws, as_names(limb_driving), self._driving)

    @property
    def coordinates(self) -> list[str]:
        """The names of the entries of `x`, `v` and `a`."""
        return list(self._coordinates.names)

    @property
    def driving(self) -> list[str]:
        """The joints that `forward` takes, and the columns of `H`."""
        return list(self._by_driving.coordinates.names)

    @property
    def explicit(self) -> dict[str, dict[str, float]]:
        """The weights of each joint that is linear in other joints; empty for a constant one."""
        names = self.robot.joints
        return {
            names[joint]: {names[other]: float(weight) for other, weight in weights.items()}
            for joint, weights in self._relations.items()
        }

    @property
    def implicit(self) -> list[str]:
        """The joints that can only be found by solving the loop closure equations."""
        others = {*self.driving, *self.explicit, *self.idle}
        return [name for name in self.robot.joints if name not in others]

    @property
    def idle(self) -> list[str]:
        """One joint for each idle degree of freedom. These joints keep their home positions."""
        return [self.robot.joints[joint] for joint in idle_joints(self.robot)]

    @property
    def limbs(self) -> dict[str, Limb]:
        """The limbs, each named after its first actuator, or else its first joint."""
        return self._maps.limbs

    def inverse(
        self,
        x: ArrayLike,
        v: ArrayLike | None = None,
        a: ArrayLike | None = None,
        *,
        scheme: str | None = None,
    ) -> State:
        """Return the motion of all joints, given that of the coordinates. Rates default to zero.

        The first row is reached from home, and each later row from the one before. `scheme` may be
        "nested" or "compound", which selects a slower method that counts its iterations.
        """
        solver = None if scheme is None else NewtonScheme(scheme, self._maps, self._coordinates)
        given = as_rows(len(self.coordinates), x=x, v=v, a=a)
        with naming_the_row(x):
            state = State(*self._by_coordinates.along(*given), given[0], given[1], given[2])
            if solver:
                positions, iterations, corrections = solver.follow(state.x, state.positions)
                state = State(positions, *state[1:6], iterations, corrections)
        return shaped_like(x, state)

    def forward(
        self,
        positions: ArrayLike,
        velocities: ArrayLike | None = None,
        accelerations: ArrayLike | None = None,
    ) -> State:
        """Return the same as `inverse`, given the motion of the driving joints."""
        rates = {"velocities": velocities, "accelerations": accelerations}
        given = as_rows(len(self._driving), positions=positions, **rates)
        with naming_the_row(positions):
            joints = self._by_driving.along(*given)
            x = self._coordinates.along(joints[0])
            return shaped_like(positions, in_chunks(self._system, self._state, x, *joints))

    def link(
        self,
        name: str,
        positions: ArrayLike,
        velocities: ArrayLike | None = None,
        accelerations: ArrayLike | None = None,
        *,
        point: ArrayLike = (0.0, 0.0, 0.0),
    ) -> LinkMotion:
        """Return the motion of a link and of a `point` in its frame, given that of all joints."""
        if name not in self.robot.mechanism.links:
            raise DescriptionError(unknown_name("link", name, self.robot.mechanism.links))
        rates = {"velocities": velocities, "accelerations": accelerations}
        joints = as_rows(len(self.robot.joints), positions=positions, **rates)
        frame = LinkFrame(name, Pose(position=checked("point", point, (3,))))
        system = self._system
        motion = in_chunks(system, lambda *q: Configurations(system, *q).of(frame), *joints)
        return shaped_like(positions, motion)

    def jacobians(self, positions: ArrayLike) -> Jacobians:
        """Return the Jacobians at these positions of all joints."""
        (rows,) = as_rows(len(self.robot.joints), positions=positions)
        x = self._coordinates.along(rows)
        with naming_the_row(positions):
            return shaped_like(positions, in_chunks(self._system, self._jacobians, rows, x))

    def singularities(self, positions: ArrayLike) -> Singularities:
        """Return the distances from each kind of singularity, at these positions of all joints."""
        (rows,) = as_rows(len(self.robot.joints), positions=positions)
        with naming_the_row(positions):
            distances = in_chunks(self._system, lambda q: self._metric.at(self._closed(q)), rows)
        return shaped_like(positions, distances)

    @cached_property
    def _metric(self) -> SingularityMetric:
        return SingularityMetric(self.robot, self._screws, self._coordinates)

    @cached_property
    def _relations(self) -> Relations:
        limbs = list(self._screws.topology.limbs.values())
        return explicit_joints(self.robot, self._driving, limbs)

    def _state(self, x: Floats, positions: Floats, *rates: Floats) -> State:
        velocities, accelerations = rates
        configurations = Configurations(self._system, positions, velocities)
        jacobian = AnalyticJacobian(self._coordinates, configurations, x)
        v, a = jacobian.rates(velocities, accelerations)
        return State(positions, velocities, accelerations, x, v, a)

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
        for row, equation in np.argwhere(np.abs(configurations.residual) > _MAX_RESIDUAL)[:1]:
            loop = constraint_names(self.robot.mechanism)[self._system.constraints.owner[equation]]
            raise RowError(ValueError(f"these positions leave {loop} open"), int(row))
        return configurations
