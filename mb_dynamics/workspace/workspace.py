"""`Workspace`: where a robot can get to, and how well it moves there."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike

from mb_dynamics.compiler.requirements import drivable_coordinates
from mb_dynamics.core.arrays import Floats
from mb_dynamics.core.errors import DescriptionError, listing
from mb_dynamics.dynamics.task_space import terms_at_rest
from mb_dynamics.kinematics.configurations import Configurations
from mb_dynamics.kinematics.coordinate_rates import times
from mb_dynamics.kinematics.joint_motion import JointSolver
from mb_dynamics.kinematics.limbs import Topology
from mb_dynamics.kinematics.rows import Answer, in_chunks
from mb_dynamics.kinematics.screws import Screws
from mb_dynamics.kinematics.singularities import SingularityMetric
from mb_dynamics.model.payload import Payload, carried_by
from mb_dynamics.solver.independent import independent_coordinates
from mb_dynamics.solver.robot import Robot
from mb_dynamics.workspace.flood_fill import HOME, Flood
from mb_dynamics.workspace.grids import Grids


class Workspace:
    """A grid of coordinates, with what a robot reaches from home within its joints' limits.

    The first three coordinates vary as far as the robot gets, and any others stay as at home.
    `ranges` changes that for some: to a number at which one stays, to a pair between which it
    varies, or to None for as far as the robot gets. Each that varies has `points` values.

    Every map has one axis for each coordinate that varies, and is NaN where the robot cannot get.
    """

    def __init__(
        self,
        robot: Robot,
        ranges: Mapping[str, ArrayLike | None] | None = None,
        *,
        points: int | None = None,
        payload: Payload | float | None = None,
        coordinates: Sequence[str] | None = None,
    ) -> None:
        if points is not None and not (isinstance(points, Integral) and points >= 2):
            raise ValueError(f"points is {points}; it must be a whole number, and at least 2")
        if not isinstance(ranges, Mapping | None):
            raise ValueError("ranges must be a dictionary by coordinate, such as {'z': (-1, 0)}")
        self._payload = carried_by(robot.mechanism, 0.0 if payload is None else payload)
        self.robot = robot
        #: The names of the entries of `x`.
        self.coordinates = _grid_coordinates(robot, coordinates)
        self._solver = JointSolver(robot, self.coordinates)
        self._screws = Screws(robot, Topology(robot.mechanism))
        self._gauge = SingularityMetric(robot, self._screws, self._solver.measure)
        is_length = np.concatenate([[True] * 3, [False] * 3, self._screws.slides])
        self._is_length = is_length[self._solver.measure.slots]

        flood = Flood(robot, self._solver, self._gauge)
        units = np.where(self._is_length, self._screws.length, 1.0)
        grids = Grids(flood, self.coordinates, ranges or {}, units, self._is_length)
        #: The values of each coordinate that varies, and all coordinates at each point.
        self.axes, self.x, self._flooded = grids.mapped(points)
        #: Those of all joints, along a last axis.
        self.positions = self._map(self._flooded.positions)
        self.reachable = ~np.isnan(self.positions[..., 0])

    def __repr__(self) -> str:
        return (
            f"<Workspace of {self.robot.name} over {listing(self.axes)}: "
            f"{self.reachable.sum()} of {self.reachable.size} points>"
        )

    @property
    def volume(self) -> float:
        """Of what is reachable, in the product of the units of the coordinates that vary."""
        inside = self.reachable.astype(float)
        for values in self.axes.values():
            inside = np.tensordot(np.diff(values), inside[1:] + inside[:-1], 1) / 2
        return float(inside)

    @cached_property
    def distance(self) -> Floats:
        """From the nearest singularity of any kind."""
        return self._map(self._at_each(self._gauge.at).distance)

    @cached_property
    def conditioning(self) -> Floats:
        """The least singular value of J_IK over the greatest: 1 if it moves alike in all ways."""
        actuated, length = self.robot.mechanism.actuated, self._screws.length
        jacobians = self._gearing[:, actuated] / self._screws.scale[actuated, None]
        unit_free = jacobians * np.where(self._is_length, length, 1.0)
        values = np.linalg.svd(unit_free, compute_uv=False)
        return self._map(values[:, -1] / np.maximum(values[:, 0], 1e-300))

    @cached_property
    def acceleration(self) -> Floats:
        """What the effort limits allow from rest in every direction, in m/s².

        Angles stay as they are meanwhile. If all coordinates are angles, it is theirs, in rad/s².
        """
        spare, inertias = self._efforts
        moved = inertias[:, :, self._is_length] if self._is_length.any() else inertias
        return self._map(_allowed(spare, np.linalg.norm(moved, axis=2)))

    @cached_property
    def axis_accelerations(self) -> Floats:
        """The same for each coordinate alone, forwards and backwards, along a last axis."""
        spare, inertias = self._efforts
        return self._map(_allowed(spare[:, :, None], np.abs(inertias)))

    def _map(self, values: Floats) -> Floats:
        """From one value for each point that was reached."""
        flat = np.full((self.x[..., 0].size, *values.shape[1:]), np.nan)
        flat[self._flooded.cells] = values
        return flat.reshape(self.x.shape[:-1] + values.shape[1:])

    @cached_property
    def _gearing(self) -> Floats:
        """The joints' rates by those of the coordinates; zero at a pole of the angles."""
        return np.nan_to_num(self._at_each(self._solver.twist_map))

    def _at_each(self, ask: Callable[[Configurations], Answer]) -> Answer:
        system = self._screws.system
        return in_chunks(system, lambda q: ask(Configurations(system, q)), self._flooded.positions)

    @cached_property
    def _efforts(self) -> tuple[Floats, Floats]:
        """What each actuator has to spare at rest, and what each unit acceleration takes of it."""
        robot, (cells, parents, _) = self.robot, self._flooded
        rows = np.full(self.reachable.size + 1, HOME)
        rows[cells] = np.arange(len(cells))
        x = self.x.reshape(-1, len(self.coordinates))[cells]
        terms = terms_at_rest(robot, self.coordinates, x, rows[parents], self._payload)
        holding, inertias = times(terms.distribution, terms.bias), terms.distribution @ terms.mass
        spare = robot.joint_limits.effort[: len(robot.actuators)] - np.abs(holding)
        if (friction := self._screws.system.tree.friction).any():
            # As if every joint's dry friction opposed each actuator at once.
            jacobians = self._gearing[:, robot.mechanism.actuated]
            spare -= friction @ np.abs(self._gearing @ np.linalg.pinv(jacobians))
            spare[~jacobians.any(axis=(1, 2))] = 0.0
        return spare, inertias


def _grid_coordinates(robot: Robot, given: Sequence[str] | None) -> list[str]:
    names = drivable_coordinates(robot, given).names
    if given is not None and len(names) > robot.freedoms.driven:
        raise DescriptionError(
            f"the coordinates ({listing(names)}) cannot vary each on its own: {robot.name} has "
            f"only {robot.freedoms.driven} freedoms"
        )
    return independent_coordinates(robot, names)


def _allowed(spare: Floats, costs: Floats) -> Floats:
    """Over the actuators, on axis 1. It is 0 where one of them cannot even hold the robot."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.asarray(np.where(spare > 0, spare / costs, 0.0).min(axis=1))
