"""`Kinematics`: where a robot's joints and links are, how they move, and how near a singularity."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np
from numpy.typing import ArrayLike

from mb_dynamics.analysis.follower import Follower, RowError
from mb_dynamics.analysis.limb_maps import Limb, LimbJacobians, LimbMaps
from mb_dynamics.analysis.limbs import Topology
from mb_dynamics.analysis.measure import Gradients, as_names, times
from mb_dynamics.analysis.postures import LinkMotion, Postures, chunks
from mb_dynamics.analysis.roles import default_driving, explicit_joints, idle_joints
from mb_dynamics.analysis.schemes import Scheme
from mb_dynamics.analysis.screws import Screws
from mb_dynamics.analysis.singularities import Gauge, Singularities
from mb_dynamics.arrays import Floats, Integers, checked
from mb_dynamics.compiler.structure.relations import Relations
from mb_dynamics.control.along import located
from mb_dynamics.errors import DescriptionError, unknown_name
from mb_dynamics.model.mechanism import Frame
from mb_dynamics.model.spatial import Pose
from mb_dynamics.robot import Robot
from mb_dynamics.solver.constraints import owners

Result = TypeVar("Result")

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
        self._system = robot.home_posture.system
        driving = default_driving(robot) if driving is None else as_names(driving)
        for name in driving:
            if name not in robot.joints:
                raise DescriptionError(unknown_name("joint", name, robot.joints))
        self._driving = [robot.mechanism.joint_index[name] for name in driving]
        self._by_driving = Follower(robot, driving, "driving joints")
        if coordinates is None:
            is_driven = not robot.freedoms.uncontrolled.size
            coordinates = robot.coordinates if is_driven else default_driving(robot)
        self._by_coordinates = Follower(robot, as_names(coordinates), "coordinates")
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
        follower = self._by_coordinates
        solver = None if scheme is None else Scheme(scheme, self._maps, follower.measure)
        given = _rows(len(self.coordinates), x=x, v=v, a=a)
        with _located(x):
            joints = self._follow(follower, *given)
            state = State._make([*joints, *given, None, None])
            if solver:
                positions, iterations, corrections = solver.follow(state.x, state.positions)
                state = State(positions, *state[1:6], iterations, corrections)
        return _like(x, state)

    def forward(
        self,
        positions: ArrayLike,
        velocities: ArrayLike | None = None,
        accelerations: ArrayLike | None = None,
    ) -> State:
        """As `inverse`, from the motion of the driving joints."""
        given = _rows(
            len(self._driving),
            positions=positions,
            velocities=velocities,
            accelerations=accelerations,
        )
        with _located(positions):
            joints = self._follow(self._by_driving, *given)
        measure, coasting = self._by_coordinates.measure, Postures(self._system, *joints[:2])
        x = measure.values(coasting)
        gradients = Gradients(measure, coasting, measure.is_overturned(coasting, x))
        v, a = (times(gradients.jacobian, rates) for rates in joints[1:])
        return _like(positions, State(*joints, x, v, a + gradients.drift(coasting)))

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
        joints = _rows(
            len(self.robot.joints),
            positions=positions,
            velocities=velocities,
            accelerations=accelerations,
        )
        frame = Frame(name, Pose(position=checked("point", point, (3,))))
        return _like(positions, Postures(self._system, *joints).of(frame))

    def jacobians(self, positions: ArrayLike) -> Jacobians:
        """At these positions of all joints."""
        with _located(positions):
            postures = self._closed(positions)
            by_coordinates = self._by_coordinates.sensitivity(postures)
            jacobians = Jacobians(
                self._by_driving.sensitivity(postures),
                by_coordinates[:, self.robot.mechanism.actuated],
                self._maps.jacobians(postures, by_coordinates),
            )
        return _like(positions, jacobians)

    def singularities(self, positions: ArrayLike) -> Singularities:
        """The distances from each kind of singularity, at these positions of all joints."""
        with _located(positions):
            return _like(positions, self._gauge.at(self._closed(positions).positions))

    @cached_property
    def _gauge(self) -> Gauge:
        return Gauge(self.robot, self._screws, self._by_coordinates.measure)

    @cached_property
    def _relations(self) -> Relations:
        limbs = list(self._screws.topology.limbs.values())
        return explicit_joints(self.robot, self._driving, limbs)

    def _follow(
        self, follower: Follower, x: Floats, v: Floats, a: Floats
    ) -> tuple[Floats, Floats, Floats]:
        positions = follower.positions(x)
        velocities, accelerations = np.zeros((2, *positions.shape))
        size = positions.shape[1] * (positions.shape[1] + len(self._system.row_scale))
        for rows in chunks(len(x), size) if v.any() or a.any() else ():
            try:
                rates = follower.rates(positions[rows], x[rows], v[rows], a[rows])
            except RowError as error:
                raise RowError(error.cause, rows.start + error.row) from None
            velocities[rows], accelerations[rows] = rates
        return positions, velocities, accelerations

    def _closed(self, positions: ArrayLike) -> Postures:
        postures = Postures(self._system, *_rows(len(self.robot.joints), positions=positions))
        for row, equation in np.argwhere(np.abs(postures.residual) > _WIDEST_GAP)[:1]:
            loop = owners(self.robot.mechanism)[self._system.constraints.owner[equation]]
            raise RowError(ValueError(f"these positions leave {loop} open"), int(row))
        return postures


def _rows(width: int, **arrays: ArrayLike | None) -> list[Floats]:
    """Each as (rows, width). All must be shaped as the first is, or be None for zeros."""
    first = np.asarray(next(iter(arrays.values())), dtype=object)
    shape = (len(first), width) if first.ndim > 1 else (width,)
    if first.ndim == 0:
        raise ValueError(f"{next(iter(arrays))} must have shape {shape}, or one such row each")
    return [
        np.array(np.zeros(shape) if given is None else checked(name, given, shape), ndmin=2)
        for name, given in arrays.items()
    ]


def _like(given: ArrayLike, result: Result) -> Result:
    """The result's only row, if no rows were given."""

    def first_row(part: Any) -> Any:
        if isinstance(part, dict):
            return {name: first_row(value) for name, value in part.items()}
        if isinstance(part, tuple):
            return type(part)(*map(first_row, part))
        return None if part is None else part[0]

    return result if np.ndim(given) > 1 else cast(Result, first_row(result))


@contextmanager
def _located(given: ArrayLike) -> Iterator[None]:
    try:
        yield
    except RowError as error:
        raise located(error.cause, row=error.row) if np.ndim(given) > 1 else error.cause from None
